"""Bundles with the flaws of `odd_flaws`: `python -m benchmarks.odd_tubes DATA/mfl-tubes OUT SEED`.

The tubes, their landmarks and their pulls are those of the data's `make.py`.
"""

import csv
import pickle
import runpy
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.odd_flaws import FAMILIES, WALL, OddFlaw, draw
from fluxglow.imaging.picture import png
from fluxglow.runtime.progress import track
from fluxglow_training.mfl.tube.solver import Floats

SHARES = (0.15, 0.25, 0.35, 0.45, 0.5, 0.5, 0.55, 0.65, 0.8)  # of the wall, for each family
SOUND = 40
SLACK_MM = 1.5  # a call this far outside a flaw still finds it
SENSORS, ROUND_MM, LENGTH_MM = 32, 42.1, 1200
PLACE = ("x_px", "y_px", "box_width_px", "box_height_px")
COLUMNS = ("image", "kind", *PLACE, "depth_mm", "side", "family", "position_mm")

Placed = tuple[OddFlaw, float, float]  # with its mm along the tube, and its sensor


def library(out: Path, seed: int) -> list[OddFlaw]:
    """Kept in `out`, since solving them takes some minutes."""
    if not (path := out / "flaws.pickle").exists():
        rng, jobs = np.random.default_rng(seed), [(name, share) for name in FAMILIES for share in SHARES]
        out.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps([draw(*job, rng) for job in track(jobs, "Solving flaws")]))
    return list(pickle.loads(path.read_bytes()))


class Bench:
    def __init__(self, data: Path, seed: int) -> None:
        make, self.rng = runpy.run_path(str(data / "make.py")), np.random.default_rng(seed)
        self.tubes, self.landmarks = make["Tubes"](data / "fields.npz", self.rng), make["LANDMARKS"]

    def pull(self, by_hand: bool) -> tuple[Floats, dict[str, float]]:
        """The probe's places, and the day's gain and magnet."""
        if not by_hand:
            return self.tubes.pull(), {}
        speed, gain, magnet = self.rng.uniform((0.8, 0.75, 0.7), (1.2, 1.3, 1.05))
        return self.tubes.pull(speed, 0.1), {"gain": gain, "magnet": magnet}

    def field(self, places: Floats, flaws: list[Placed], lift_mm: float = 0.0) -> Floats:
        things = [{"ring": kind, "position_mm": at + self.rng.normal()} for kind, at in self.landmarks]
        field: Floats = self.tubes.field(places, things)
        lift_off = self.rng.normal(0.5, 0.04) + lift_mm
        for flaw, at, sensor in flaws:
            round_ = ((np.arange(SENSORS) - sensor) / SENSORS + 0.5) % 1 * ROUND_MM - ROUND_MM / 2
            near = np.abs(places - at) < 40
            field[:, near] += flaw.counts(places[near] - at, round_, lift_off)
        return field

    def somewhere(self, flaw: OddFlaw) -> Placed:
        """In free span, at a support, at a sheet or near an end. One in four lies on the seam."""
        rng = self.rng
        spots = [
            rng.uniform(110, 1090),
            rng.choice([400, 800]) + rng.uniform(-10, 10),
            60 + rng.uniform(-25, 25),
            flaw.width / 2 + rng.uniform(5, 25),
        ]
        at = spots[rng.choice(4, p=(0.4, 0.3, 0.15, 0.15))]
        sensor = rng.uniform(-1, 0) % SENSORS if rng.random() < 0.25 else rng.uniform(0, SENSORS)
        return flaw, at if rng.random() < 0.5 else LENGTH_MM - at, sensor

    def pair(self, deep: OddFlaw, shallow: OddFlaw) -> list[Placed]:
        """From 2 to 12 mm of wall lies between them."""
        at, sensor, angle = self.rng.uniform((150, 0, 0), (1050, SENSORS, 2 * np.pi))
        gap = self.rng.uniform(2, 12)
        along = np.cos(angle) * (gap + (deep.width + shallow.width) / 2)
        round_ = np.sin(angle) * (gap + (deep.length + shallow.length) / 2)
        return [(deep, at, sensor), (shallow, at + along, (sensor + round_ * SENSORS / ROUND_MM) % SENSORS)]

    def write(self, folder: Path, bundle: list[list[Placed]], by_hand: bool) -> None:
        """Every second tube is pushed through, and not pulled."""
        folder.mkdir(exist_ok=True)
        facts = f"mm_per_px = 0.25\nmm_per_sensor = {ROUND_MM / SENSORS:.4f}\nwall_mm = {WALL}\n"
        (folder / "dataset.toml").write_text(facts + "simulated = true\n")
        with (folder / "labels.csv").open("w", newline="") as file:
            csv.writer(file).writerows([COLUMNS, *self._scans(folder, bundle, by_hand)])

    def _scans(self, folder: Path, bundle: list[list[Placed]], by_hand: bool) -> Iterator[list[Any]]:
        for number, flaws in enumerate(bundle):
            name, (places, day) = f"R{number // 14 + 1:02}C{number % 14 + 1:02}.png", self.pull(by_hand)
            places = places[::-1] if number % 2 else places
            (folder / name).write_bytes(png(self.tubes.scan(self.field(places, flaws), **day)))
            for flaw, at, sensor in flaws:
                away = np.abs(places - at)
                box = (
                    np.sum(away < flaw.width / 2 + SLACK_MM),
                    (flaw.length + 2 * SLACK_MM) * SENSORS / ROUND_MM,
                )
                yield [name, flaw.kind, away.argmin(), sensor, *box, flaw.depth, flaw.side, flaw.family, at]
            if not flaws:
                yield [name, "sound", *[""] * (len(COLUMNS) - 2)]


def main(data: Path, out: Path, seed: int) -> None:
    flaws, bench = library(out, seed), Bench(data, seed)
    deep, shallow = ([f for f in flaws if f.depth == share * WALL] for share in (0.5, 0.15))
    for name, by_hand in (("steady", False), ("by-hand", True)):
        bench.write(out / name, [[bench.somewhere(flaw)] for flaw in flaws] + [[]] * SOUND, by_hand)
    pairs = [bench.pair(flaw, shallow[bench.rng.integers(len(shallow))]) for flaw in deep]
    bench.write(out / "pairs", pairs, by_hand=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
