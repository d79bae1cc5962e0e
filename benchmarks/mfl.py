"""Flux-leakage speed. Run as `python -m benchmarks.mfl`, it measures accuracy."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import typer
from scipy.interpolate import RegularGridInterpolator

from benchmarks import odd_tubes
from benchmarks.measure import Row, side_by_side
from fluxglow.acceptance.recipe import Limits, Recipe
from fluxglow.artifacts.model import parse_model
from fluxglow.domain.finding import Finding
from fluxglow.domain.frame import Frame, Pixels
from fluxglow.domain.result import Indication
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.mfl import glcm
from fluxglow.methods.mfl.locate import rows_apart
from fluxglow_training.datasets.load import load_mfl
from fluxglow_training.datasets.samples import MflDataset, MflSample
from fluxglow_training.export import pack
from fluxglow_training.mfl.calibrate import specimen_folds
from fluxglow_training.mfl.evaluate import summarise
from fluxglow_training.mfl.signature import GREY_LEVELS
from fluxglow_training.mfl.train import train_mfl
from fluxglow_training.simulate import mfl as simulator

Findings = list[tuple[MflSample, Finding]]
FADES = (1 / 3, 1 / 10, 1 / 20, 1 / 30, 1 / 50)
SMALL_MM = ((2, 0.2, 0.1), (1, 0.05, 0.1), (0.5, 0.1, 0.1), (1, 0.05, 0.05))
APART_PX = ((200, 0), (48, 0), (32, 0), (16, 0), (0, 48), (0, 36), (8, 24))
MASKED_PX = ((0, 48), (0, 36), (0, 24), (0, 12), (8, 48), (8, 24), (8, 0), (16, 0), (-30, 30))
DAYS = ((1, 1), (1, 0.85), (1, 0.7), (1.2, 1), (0.8, 1))  # the probe's speed, and the magnet's strength

app = typer.Typer(add_completion=False)


def trained(dataset: MflDataset, seed: int = 0, paper: bool = False) -> InspectionPipeline:
    return InspectionPipeline(parse_model(pack(train_mfl(dataset, seed, paper=paper), dataset, seed)))


def _tube(lengths: int) -> Frame:
    """A scan that many times the usual length, with as many flaws."""
    rng = np.random.default_rng(0)
    slots = [simulator.random_slot(rng) for _ in range(lengths)]
    slots = [replace(slot, x_px=slot.x_px + index * simulator.COLUMNS) for index, slot in enumerate(slots)]
    return Frame(simulator.render(rng, slots, lengths * simulator.COLUMNS))


def _texture_rows() -> Iterator[Row]:
    from mahotas.features import haralick

    field = _tube(1).pixels.astype(float) - simulator.ZERO
    grey = glcm.quantise(field, np.abs(field).max(), GREY_LEVELS).astype(np.uint8)
    for work, groups in (("merged", [glcm.NEIGHBOURS]), ("apart", [[step] for step in glcm.NEIGHBOURS])):
        ours, peer = side_by_side(
            lambda groups=groups: [glcm.haralick(glcm.cooccurrence(grey, GREY_LEVELS, g)) for g in groups],
            lambda: haralick(grey, compute_14th_feature=True),
            rounds=101,
        )
        yield Row(f"22 GLCM features, four directions {work}", ours, "mahotas's 14", peer, "ms", "1 or more")


def rows() -> Iterator[Row]:
    yield from _texture_rows()
    with tempfile.TemporaryDirectory() as folder:
        simulator.write_dataset(Path(folder), 0, 1300)
        large = load_mfl(Path(folder))
        small = replace(large, samples=large.samples[:130])
        pipeline = trained(small)
        ours, peer = side_by_side(lambda: trained(large), lambda: trained(small), rounds=1)
    yield Row("MFL training, 1300 scans", ours / 1000, "11 x 130 scans", 11 * peer / 1000, "s", "1 or more")
    for lengths in (1, 10):
        long, short = _tube(10 * lengths), _tube(lengths)
        ours, peer = side_by_side(
            lambda long=long: pipeline.inspect_frame(long),
            lambda short=short: pipeline.inspect_frame(short),
            rounds=21,
        )
        if lengths == 1:
            yield Row(
                "MFL, 96x96 scan of a flaw to verdict", peer, "budget to the ack", 50, "ms", "5 or more"
            )
        work = f"MFL scan of {long.pixels.shape[1]} columns and {10 * lengths} flaws"
        yield Row(work, ours, "11 x a tenth of it", 11 * peer, "ms", "1 or more")


def _stitched(pipeline: InspectionPipeline, samples: list[MflSample], rng: np.random.Generator) -> Findings:
    """The scans joined into one, each turned round the tube at random, and what was found in each."""
    tiles = [read_frame(sample.image).pixels for sample in samples]
    whole = pipeline.inspect_frame(Frame(np.hstack([np.roll(t, rng.integers(len(t)), 0) for t in tiles])))
    ends = np.cumsum([tile.shape[1] for tile in tiles])
    findings = []
    for index, sample in enumerate(samples):
        inside = [i for i in whole.indications if np.searchsorted(ends, i.x_px, "right") == index]
        verdicts = {i.verdict for i in inside} or {"pass" if whole.measures else "review"}
        findings.append((sample, Finding("fail" if "fail" in verdicts else verdicts.pop(), [], inside)))
    return findings


def _faded_passes(pipeline: InspectionPipeline, flaws: list[MflSample], sound: MflSample) -> list[int]:
    """For each fade, how many flaws pass when that share of their signal is laid on sound wall."""
    wall = read_frame(sound.image).pixels
    signals = [pixels - np.median(pixels) for pixels in (read_frame(flaw.image).pixels for flaw in flaws)]
    scans = [[(wall + fade * signal).astype(wall.dtype) for signal in signals] for fade in FADES]
    return [sum(pipeline.inspect_frame(Frame(s)).verdict == "pass" for s in faded) for faded in scans]


@app.command()
def cross_validate(folder: Path, folds: int = 10, repeats: int = 3, paper: bool = False) -> None:
    """Train from scratch without each fold of specimens, then inspect that fold as a station would."""
    dataset = load_mfl(folder)
    alone: Findings = []
    joined: Findings = []
    passes, faded = np.zeros(len(FADES), int), 0
    for seed in range(repeats):
        fold_of = specimen_folds([sample.specimen for sample in dataset.samples], folds, seed)
        for fold in np.unique(fold_of):
            unseen, seen = (
                [sample for sample, at in zip(dataset.samples, fold_of, strict=True) if (at == fold) == held]
                for held in (True, False)
            )
            pipeline = trained(replace(dataset, samples=seen), seed, paper)
            alone += [(sample, pipeline.inspect_file(sample.image)) for sample in unseen]
            joined += _stitched(pipeline, unseen, np.random.default_rng([seed, fold]))
            flaws = [sample for sample in unseen if not sample.sound]
            if sound := next((sample for sample in unseen if sample.sound), None):
                passes += _faded_passes(pipeline, flaws, sound)
                faded += len(flaws)
    for title, findings in (("Each scan alone", alone), ("Each fold joined into one long scan", joined)):
        print(f"{title}, over {repeats} repeats of {folds} folds:", *summarise(findings).summary, sep="\n  ")
    print(f"Refused {sum(not finding.measures for _, finding in alone)} of {len(alone)} scans as unusable.")
    for fade, count in zip(FADES, passes, strict=True):
        print(f"At 1/{1 / fade:.0f} of their signal, {count} of {faded} flaws pass.")


def _pairs(pipeline: InspectionPipeline, along: int, around: int, rng: np.random.Generator) -> str:
    errors, doubted, unexplained = [], 0, 0
    for _ in range(100):
        first = simulator.random_slot(rng)
        second = replace(simulator.random_slot(rng), x_px=first.x_px + along, y_px=first.y_px + around)
        examined = pipeline.examiner.examine(Frame(simulator.render(rng, [first, second], 320)))
        unexplained += bool(examined.doubts)
        for slot in (first, second):
            for seen in examined.indications:
                if np.hypot(seen.x_px - slot.x_px, rows_apart(seen.y_px, slot.y_px, simulator.SENSORS)) < 4:
                    errors.append(seen.depth_mm - slot.depth_mm)
                    doubted += seen.doubt is not None
    rmse = np.sqrt(np.mean(np.square(errors)))
    found = f"{len(errors)} of 200 found, {doubted} in doubt"
    return f"{found}, depth RMSE {rmse:.3f} mm; {unexplained} scans leave a signal unexplained"


def _signal(sample: MflSample, pipeline: InspectionPipeline) -> tuple[Pixels, Indication]:
    """A flaw's field, with most of the noise taken out so that two can be added, and where it lies."""
    frame = read_frame(sample.image)
    left, sizes, right = np.linalg.svd(frame.pixels - frame.pixels.mean(axis=1, keepdims=True))
    found = max(pipeline.inspect_frame(frame).indications, key=lambda indication: indication.score)
    return (left[:, :4] * sizes[:4]) @ right[:4], found


def _laid(wall: Pixels, flaws: list[tuple[tuple[Pixels, Indication], int, int]]) -> Frame:
    scan = wall.astype(float)
    for (field, found), x, y in flaws:
        scan[:, x - found.x_px :][:, : field.shape[1]] += np.roll(field, y - found.y_px, axis=0)
    return Frame(scan.round().clip(0, 65535).astype(wall.dtype))


@app.command()
def masking(folder: Path) -> None:
    """Train on three scans in four. Lay a strong and a weak flaw of the rest on sound wall, 100 times."""
    dataset, rng = load_mfl(folder), np.random.default_rng(2)
    pipeline = trained(replace(dataset, samples=[s for n, s in enumerate(dataset.samples) if n % 4]))
    signals = [_signal(sample, pipeline) for sample in dataset.samples[::4] if not sample.sound]
    signals.sort(key=lambda signal: signal[1].score)
    third, walls = len(signals) // 3, [read_frame(s.image).pixels for s in dataset.samples if s.sound]
    for along, around in MASKED_PX:
        outcomes: Counter[str] = Counter()
        for _ in range(100):
            wall = np.hstack([walls[n] for n in rng.integers(len(walls), size=3)])
            x, y = wall.shape[1] // 2, rng.integers(len(wall))
            strong, weak = signals[-1 - rng.integers(third)], signals[rng.integers(third)]
            seen = pipeline.examiner.examine(_laid(wall, [(strong, x, y), (weak, x + along, y + around)]))
            doubted = seen.doubts or any(found.doubt for found in seen.indications)
            one = "one, in doubt" if doubted else "one, in no doubt"
            outcomes[{1: one, 2: "two"}.get(len(seen.indications), f"{len(seen.indications)} flaws")] += 1
        print(f"{along} columns and {around} rows apart:", dict(outcomes))


@app.command()
def limits() -> None:
    """On simulated scans: good ones held up, the smallest flaws that do not pass, and crowded flaws."""
    with tempfile.TemporaryDirectory() as folder:
        simulator.write_dataset(Path(folder), 0)
        pipeline = trained(load_mfl(Path(folder)))
    rng = np.random.default_rng(1)

    def verdicts(scans: list[list[simulator.Slot]], columns: int = simulator.COLUMNS) -> dict[str, int]:
        frames = (Frame(simulator.render(rng, slots, columns)) for slots in scans)
        return dict(Counter(pipeline.inspect_frame(frame).verdict for frame in frames))

    print("Sound wall:", verdicts([[]] * 5000))
    print("Sound wall, 9600 columns:", verdicts([[]] * 50, 9600))
    print("Flaws like those trained on:", verdicts([[simulator.random_slot(rng)] for _ in range(1000)]))
    for sizes in SMALL_MM:
        slots = [[simulator.Slot(*rng.uniform(40, 56, 2), *sizes)] for _ in range(100)]
        print(f"Length, width and depth of {sizes} mm:", verdicts(slots))
    for along, around in APART_PX:
        print(f"Two flaws {along} columns and {around} rows apart:", _pairs(pipeline, along, around, rng))


def solved(library: dict[str, np.ndarray], number: int, speed: float, rng: np.random.Generator) -> np.ndarray:
    """A solved flaw's field in a 96 by 96 window at 0.25 mm a pixel, as in `mfl-field`."""
    y, x = (np.mgrid[:96, :96] - 47.5 + rng.uniform(-8, 8, (2, 1, 1))) * 0.25
    axes, lift_off = (library["axis"], library["axis"], library["lift_offs"]), rng.normal(0.5, 0.04)
    points = np.stack(np.broadcast_arrays(abs(x * speed), abs(y), np.clip(lift_off, 0.36, 0.7)), axis=-1)
    return np.sign(x) * RegularGridInterpolator(axes, library["fields"][number].astype(float))(points)


def sensed(field: np.ndarray, rng: np.random.Generator) -> Frame:
    field = field * rng.normal(1, simulator.GAIN_ERROR, (len(field), 1))
    return Frame((simulator.render(rng, [], field.shape[1]) + field).round().astype(np.uint16))


@app.command()
def shapes(windows: Path, fields: Path, pulls: int = 3) -> None:
    """Train on the slots of `mfl-field`. Inspect the solved flaws of `mfl-tubes` against a limit of 40%."""
    pipeline, library, rng = trained(load_mfl(windows)), dict(np.load(fields)), np.random.default_rng(0)
    recipe, shares = Recipe(part_number="tube", limits=Limits(depth_percent=40)), library["share"]
    for speed, magnet in DAYS:
        passes: Counter[str] = Counter()
        scans: Counter[str] = Counter()
        under = 0
        for number in np.tile(np.arange(len(shares)), pulls):
            frame = sensed(magnet * solved(library, number, speed, rng), rng)
            finding, share = pipeline.inspect_frame(frame, recipe), shares[number]
            kind = "crack" if library["shape"][number] in ("slot", "thumbnail") else "pit"
            group = f"{kind}s {'over 40%' if share > 0.4 else 'of 30-40%' if share > 0.3 else 'up to 30%'}"
            scans[group] += 1
            passes[group] += finding.verdict == "pass"
            sure = [found.worst_depth_mm for found in finding.indications if not found.doubt]
            under += len(sure) == len(finding.indications) == 1 and sure[0] < share * simulator.WALL_MM
        counts = "; ".join(f"{passes[group]} of {scans[group]} {group}" for group in sorted(scans))
        print(f"Speed {speed}, magnet {magnet}: {counts} pass. {under} are deeper than their worst depth.")
    along = np.arange(-2400, 2400) * 0.25
    for name in (name for name in library if name.startswith("thinning")):
        ring = np.sign(along) * np.interp(abs(along), library["along"], library[name], right=0)
        print(f"{name}:", pipeline.inspect_frame(sensed(np.tile(ring, (96, 1)), rng), recipe).verdict)


@app.command()
def odd(windows: Path, solved_in: Path, seed: int) -> None:
    """Train on the slots of `mfl-field`. Inspect the flaws of `odd_tubes` against a limit of 40%."""
    pipeline, rng = trained(load_mfl(windows)), np.random.default_rng(0)
    recipe, window = Recipe(part_number="tube", limits=Limits(depth_percent=40)), np.arange(-48, 48) * 0.25
    deep = [flaw for flaw in odd_tubes.library(solved_in, seed) if flaw.depth > 0.4 * simulator.WALL_MM]
    for speed, magnet in DAYS:
        fields = (magnet * flaw.counts(speed * window, window, rng.normal(0.5, 0.04)) for flaw in deep)
        verdicts = Counter(pipeline.inspect_frame(sensed(field, rng), recipe).verdict for field in fields)
        print(f"Speed {speed}, magnet {magnet}, flaws over 40%: {dict(verdicts)}")


@app.command()
def find(folder: Path, folds: int = 5) -> None:
    """Cross-validate a data set that has places and no sizes, training from scratch for each fold."""
    dataset, findings = load_mfl(folder), []
    fold_of = specimen_folds([sample.specimen for sample in dataset.samples], folds, 0)
    for fold in range(folds):
        held = {sample for sample, at in zip(dataset.samples, fold_of, strict=True) if at == fold}
        pipeline = trained(replace(dataset, samples=[s for s in dataset.samples if s not in held]))
        findings += [(sample, pipeline.inspect_frame(sample.read())) for sample in held]
    print(*summarise(findings).summary, sep="\n")


if __name__ == "__main__":
    app()
