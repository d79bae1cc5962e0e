"""The data sets of the penetrant scoreboard. Each is a folder with `train`, `test` and perhaps `panels`.

The real sets are found in $FLUXGLOW_DATA, and their test specimens are the same for every seed. No model is
trained on those, but results on them were seen while the method was developed. A seed changes which few
cracks are trained on, and all that is simulated.
"""

import csv
import os
import runpy
import shutil
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from fluxglow.imaging.decode import read_frame
from fluxglow.imaging.picture import png
from fluxglow_training.simulate.fpi_faults import FAULTS
from scoreboard import scenes

CACHE = Path(__file__).parents[1] / "build" / "scoreboard"
DATA = Path(os.environ.get("FLUXGLOW_DATA", Path(__file__).parents[2] / "shared" / "data"))
BLADE_SCRIPT = DATA.parent / "cases" / "dirty-blades" / "make_blade.py"
FEW = 4  # cracked images, each of its own specimen
KOLEKTOR_TEST = slice(2, None, 3)  # of the specimens, in order

Row = dict[str, str]


def rows_of(folder: Path) -> list[Row]:
    with (folder / "labels.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def is_cracked(folder: Path, row: Row) -> bool:
    if row["mask"] == "none" or row["mask"].endswith(".txt"):
        return row["mask"] != "none"
    return bool(cv2.imread(str(folder / row["mask"]), cv2.IMREAD_GRAYSCALE).any())


def _copy(source: Path, rows: Iterable[Row], out: Path) -> None:
    out.mkdir(parents=True)
    shutil.copy(source / "dataset.toml", out)
    lines = ["image,mask,specimen"]
    for row in rows:
        image, mask = (row[column].replace("/", "-") for column in ("image", "mask"))
        shutil.copy(source / row["image"], out / image)
        if mask != "none":
            shutil.copy(source / row["mask"], out / mask)
        lines.append(f"{image},{mask},{row['specimen']}")
    (out / "labels.csv").write_text("\n".join(lines) + "\n")


def _with_cracks(source: Path, rows: list[Row], count: int | None, seed: int) -> list[Row]:
    """The sound images, and `count` cracked ones of different specimens. None keeps them all."""
    if count is None:
        return rows
    cracked = [row for row in rows if is_cracked(source, row)]
    shuffled = (cracked[index] for index in np.random.default_rng(seed).permutation(len(cracked)))
    kept = list({row["specimen"]: row for row in shuffled}.values())[:count]
    return [row for row in rows if row in kept or row not in cracked]


def _published_split(name: str, out: Path, seed: int, cracks: int | None = None) -> None:
    train, test = DATA / name / "train", DATA / name / "test"
    _copy(train, _with_cracks(train, rows_of(train), cracks, seed), out / "train")
    _copy(test, rows_of(test), out / "test")


def _kolektor(out: Path, seed: int, cracks: int | None = None) -> None:
    source = DATA / "kolektor"
    rows = rows_of(source)
    held_back = sorted({row["specimen"] for row in rows})[KOLEKTOR_TEST]
    train = [row for row in rows if row["specimen"] not in held_back]
    _copy(source, _with_cracks(source, train, cracks, seed), out / "train")
    _copy(source, (row for row in rows if row["specimen"] in held_back), out / "test")


def _dirty_blades(out: Path, seed: int, *, sound_only: bool = False) -> None:
    write, first, places = runpy.run_path(str(BLADE_SCRIPT))["write"], 10_000 * seed, ["open", "hole", "edge"]
    cracked = [not sound_only and n % 4 != 3 for n in range(40)]
    write(f"{out}/train", [(f"a{n}", {"seed": first + n, "kinds": places * cracked[n]}) for n in range(40)])
    kinds = [[[*places, "along"][n % 4]] * (n < 120) for n in range(200)]
    write(f"{out}/test", [(f"b{n}", {"seed": first + 1000 + n, "kinds": kinds[n]}) for n in range(200)])
    faults = [{"part": fault} for fault in ("missing", "wrong", "noholes", "broken", "nodye")]
    faults += [{"pose": pose} for pose in ((0, 0, 180), (0, 0, 20), (190, 0, 0), (330, 0, 0))]
    write(f"{out}/wrong", [(f"c{n}", {"seed": first + 2000 + n} | each) for n, each in enumerate(faults * 2)])
    if sound_only:
        scenes.panels(out / "panels", seed)


def _spoil(source: Path, out: Path) -> None:
    """The first sound image, if there is one, with each fault."""
    if not (row := next((row for row in rows_of(source) if not is_cracked(source, row)), None)):
        return
    out.mkdir()
    pixels, lines = read_frame(source / row["image"]).pixels, ["image,view"]
    for name, fault in FAULTS.items():
        (out / f"{name}.png").write_bytes(png(fault(pixels)))
        lines.append(f"{name}.png,{row.get('view', 1)}")
    (out / "labels.csv").write_text("\n".join(lines) + "\n")


# For each set: what it needs from outside the project, and what writes it.
SETS: dict[str, tuple[Path | None, Callable[[Path, int], None]]] = {
    "cells": (DATA / "solar-cells", partial(_published_split, "solar-cells")),
    "cells-few": (DATA / "solar-cells", partial(_published_split, "solar-cells", cracks=FEW)),
    "cells-sound": (DATA / "solar-cells", partial(_published_split, "solar-cells", cracks=0)),
    "kolektor": (DATA / "kolektor", _kolektor),
    "kolektor-few": (DATA / "kolektor", partial(_kolektor, cracks=FEW)),
    "kolektor-sound": (DATA / "kolektor", partial(_kolektor, cracks=0)),
    "housings": (DATA / "housings", partial(_published_split, "housings")),
    "crackforest": (DATA / "crackforest", partial(_published_split, "crackforest")),
    "dirty-blades": (BLADE_SCRIPT, _dirty_blades),
    "dirty-blades-panels": (BLADE_SCRIPT, partial(_dirty_blades, sound_only=True)),
    "laid-in": (DATA / "crackforest", partial(scenes.laid_in, DATA / "crackforest" / "test")),
    "plates": (None, scenes.plates),
    "six-views": (None, scenes.six_views),
    "carousel": (None, scenes.carousel),
}


def built(name: str, seed: int, cache: Path) -> Path | None:
    """The set's folder, or None if its source is not on this machine."""
    source, write = SETS[name]
    if source and not source.exists():
        return None
    folder = cache / "sets" / f"{name}-{seed}"
    if not folder.exists():
        partial_folder = folder.with_suffix(".partial")
        shutil.rmtree(partial_folder, ignore_errors=True)
        write(partial_folder, seed)
        partial_folder.rename(folder)
    if not (folder / "spoiled").exists():
        _spoil(folder / "test", folder / "spoiled")
    return folder
