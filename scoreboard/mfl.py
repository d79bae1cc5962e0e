"""The MFL figures, with each stage's gain. All but the welds are simulated."""

import os
import pickle
import runpy
import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.mfl import trained
from benchmarks.odd_flaws import ORDINARY, TIGHT, WALL, OddFlaw, draw
from benchmarks.odd_tubes import LENGTH_MM, Bench, library
from benchmarks.tube_limits import DEPOSIT_MM, HardCases
from fluxglow.acceptance.recipe import Recipe, load_recipe
from fluxglow.artifacts.model import parse_model
from fluxglow.domain.frame import Frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.mfl.tube.calibration import read_tube
from fluxglow.methods.mfl.tube.features import measure_local
from fluxglow.methods.mfl.tube.scan import prepare
from fluxglow.methods.mfl.tube.separation import patterns_of
from fluxglow.methods.mfl.tube.settings import TubeSettings
from fluxglow.runtime.progress import track
from fluxglow_training.datasets.load import load_mfl
from fluxglow_training.export import pack
from fluxglow_training.mfl.calibrate import FOLDS, specimen_folds
from fluxglow_training.mfl.evaluate import summarise
from fluxglow_training.mfl.sizers import SIGNAL, SizingExamples, boosted
from fluxglow_training.mfl.table import feature_table
from fluxglow_training.mfl.tube.sizer import TubeSizer, as_depth
from fluxglow_training.mfl.tube.train import fit_tubes

ROOT = Path(__file__).parents[1]
CACHE = ROOT / "build" / "scoreboard" / "mfl"
# Seed 1 of the other shapes, and the flaws that `make.py` trains on, were used to develop the method.
SEED = 2
HARD_SEED = 5  # for the places, pulls and thinning of the hard cases: those of seed 2 guided one check
FIRST_UNSEEN = 106  # of the other solver's flaws
EACH_SHAPE = 20  # shallow flaws, and half as many that are just over the limit
SHALLOW, JUST_OVER, LIMIT = (0.15, 0.24), (0.4, 0.45), 0.4


@dataclass(frozen=True)
class Tube:
    frame: Frame
    depth: float  # of its one flaw, as a share of the wall; 0 if it is sound


def _flaws(title: str, families: Iterable[str], depths: list[tuple[float, float]]) -> list[OddFlaw]:
    """One of each family in each range of depths. Kept on disk, since solving them takes a minute."""
    if not (path := CACHE / f"{title}-{SEED}.pickle").exists():
        rng = np.random.default_rng(SEED)
        jobs = track([(name, span) for name in families for span in depths], "Solving flaws")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(pickle.dumps([draw(name, rng.uniform(*span), rng) for name, span in jobs]))
    return pickle.loads(path.read_bytes())


def _pulled(bench: Bench, flaw: OddFlaw | int | None, by_hand: bool, lift_mm: float = 0.0) -> Tube:
    """A number is one of the other solver's flaws."""
    places, day = bench.pull(by_hand)
    if isinstance(flaw, OddFlaw):
        field, depth = bench.field(places, [bench.somewhere(flaw)], lift_mm), flaw.depth / WALL
    else:
        field, depth = bench.field(places, []), 0.0
    if isinstance(flaw, int):
        own = bench.tubes.flaw(flaw, bench.tubes.somewhere())
        field, depth = (
            field + bench.tubes.field(places, [own]) - bench.tubes.field(places, []),
            own["depth_mm"] / WALL,
        )
    return Tube(Frame(bench.tubes.scan(field, **day)), depth)


def _solved() -> tuple[list[OddFlaw], list[OddFlaw], list[OddFlaw]]:
    """Flaws of other shapes, ordinary ones and tight cracks."""
    just_over = [JUST_OVER] * (EACH_SHAPE // 2)
    ordinary = _flaws("ordinary", ORDINARY, [SHALLOW] * EACH_SHAPE + just_over)
    return library(CACHE / f"odd-{SEED}", SEED), ordinary, _flaws("tight", TIGHT, just_over)


def _bundles(bench: Bench) -> Iterator[tuple[str, list[Tube]]]:
    """Each flaw is pulled steadily and by hand."""
    odd, ordinary, tight = _solved()
    sets = {
        "Sound": [None] * 30,
        "Another solver's flaws": [*range(FIRST_UNSEEN, len(bench.tubes.library["shape"]))] * 2,
        "Ordinary shapes, 15 to 24% deep": [flaw for flaw in ordinary if flaw.depth < LIMIT * WALL],
        "Ordinary shapes, 40 to 45% deep": [flaw for flaw in ordinary if flaw.depth >= LIMIT * WALL],
        "Other shapes": odd,
    }
    for name, flaws in sets.items():
        yield name, [_pulled(bench, flaw, by_hand) for flaw in flaws for by_hand in (False, True)]
    deep = [flaw for flaw in odd + ordinary if flaw.depth >= LIMIT * WALL]
    yield f"Under {DEPOSIT_MM} mm more lift-off", [_pulled(bench, flaw, False, DEPOSIT_MM) for flaw in deep]
    for lift_mm in (0, DEPOSIT_MM):
        pulls = [_pulled(bench, flaw, by_hand, lift_mm) for flaw in tight for by_hand in (False, True)]
        yield f"Tight cracks, 40 to 45% deep, under {lift_mm} mm more lift-off", pulls


def _hard_cases(bench: Bench) -> HardCases:
    odd, ordinary, tight = _solved()
    shallow = [flaw for flaw in ordinary if flaw.depth < LIMIT * WALL]
    return HardCases(bench, [flaw for flaw in odd if flaw.depth == WALL / 2], tight, shallow)


def _share(what: str, met: list[bool]) -> list[str]:
    return [f"{what} {sum(met)} of {len(met)} ({np.mean(met):.0%})"] if met else []


def _figures(pipeline: InspectionPipeline, recipe: Recipe, bundle: list[Tube]) -> str:
    """A flaw that is missed, or not sized, counts as sized wrongly."""
    close, held, passes, fails = [], [], {}, []
    for tube in bundle:
        finding = pipeline.inspect_frame(tube.frame, recipe)
        band = (
            "sound"
            if not tube.depth
            else "shallow"
            if tube.depth < 0.245
            else "deep"
            if tube.depth >= LIMIT
            else ""
        )
        passes.setdefault(band, []).append(finding.verdict == "pass")
        fails += [finding.verdict == "fail"] * int(tube.depth >= 0.5)
        if tube.depth:
            found = max(
                (each for each in finding.indications if each.depth_mm),
                key=lambda each: each.score,
                default=None,
            )
            low, high = found.intervals_mm.depth if found else (1, 0)
            close.append(bool(found) and abs(found.depth_mm / WALL - tube.depth) <= 0.1)
            held.append(low <= tube.depth * WALL <= high)
    cells = [
        cell for band in ("sound", "shallow", "deep") for cell in _share(f"{band} pass", passes.get(band, []))
    ]
    return "; ".join(
        cells
        + _share("50% or more fail", fails)
        + _share("depths within 10%", close)
        + _share("intervals hold", held)
    )


def _stages(sizer: TubeSizer, settings: TubeSettings, bundle: list[Tube]) -> Iterator[str]:
    """The depth of each tube's strongest local signal, after each stage."""
    probe, rows, true = settings.probe, [], []
    for tube in bundle:
        scan = prepare(tube.frame, probe)
        pull = read_tube(scan, settings, patterns_of(settings.templates))
        for signal in pull.seen.local[:1]:
            measured = pull.measure_local(signal)
            as_usual = replace(measured.pull, step_mm=probe.mm_per_column, gain=1.0)
            blind = measure_local(scan.local, signal.column, signal.sensor, probe, as_usual, scan.inside)
            rows.append((blind.inputs, measured.inputs))
            true.append(tube.depth)
    blind, inputs = np.swapaxes(rows, 0, 1)
    first = sizer.first(inputs)
    stages = {
        "networks, with no landmarks": as_depth(sizer.first(blind)[:, 0]),
        "+ gain and speed from landmarks": as_depth(first[:, 0]),
        "+ correction by labelled flaws": as_depth((first @ sizer.correction + sizer.offset)[:, 0]),
        "+ XGBoost": sizer.answer(inputs)[:, 0],
    }
    for name, said in stages.items():
        errors = np.abs(np.clip(said, 0, 1) - true)
        close, mean = np.mean(errors <= 0.1), errors.mean()
        yield f"{name:32} within 10%: {close:.0%}; mean error {mean:.1%} of the wall"
    value, low, high = sizer.answer(inputs)[:, :3].clip(0, 1).T
    holds = np.mean((low <= true) & (true <= high))
    fixed = 2 * np.quantile(np.abs(value - true), holds)
    wide = np.mean(high - low)
    yield f"XGBoost's intervals hold {holds:.0%} and are {wide:.0%} wide; a fixed width would be {fixed:.0%}"


def _tubes(data: Path) -> None:
    make, bench = runpy.run_path(str(data / "make.py")), Bench(data, SEED)
    with tempfile.TemporaryDirectory() as name:
        make["write"](folder := Path(name) / "reference", bench.tubes, make["reference"](bench.tubes))
        dataset, start = load_mfl(folder), time.monotonic()
        model, sizing = fit_tubes(dataset, 0)
        pipeline = InspectionPipeline(parse_model(pack(model, dataset, 0)))
        (path := folder / "recipe.toml").write_text(
            f'part_number = "HX"\n[limits]\ndepth_percent = {100 * LIMIT}\n'
            f"[tube]\nlength_mm = {LENGTH_MM}\nlandmarks_mm = {[at for _, at in bench.landmarks]}\n"
        )
        recipe = load_recipe(path)
    print(f"Whole tubes, trained in {time.monotonic() - start:.0f} s on one reference tube with six flaws")
    for title, bundle in _bundles(bench):
        print(f"  {title}: {_figures(pipeline, recipe, bundle)}", flush=True)
        if title.startswith(("Another", "Other")):
            print(
                *(f"    {line}" for line in _stages(sizing.checks["local"].sizer, model.settings, bundle)),
                sep="\n",
            )
    print("Where a deep loss can pass")
    for title, frames in _hard_cases(Bench(data, HARD_SEED)):
        passes = [pipeline.inspect_frame(frame, recipe).verdict == "pass" for frame in frames]
        print(f"  {title}:", *_share("pass", passes), flush=True)


def _windows(data: Path) -> None:
    table = feature_table(load_mfl(data))
    folds = specimen_folds(table.specimens, FOLDS, SEED)
    print(f"Windows: the RMSE in mm of {len(folds)} flaws, in {FOLDS} folds by specimen")
    for name, sizes in table.targets.items():
        examples, said = SizingExamples(table.rows, table.lift, sizes), {}
        for test in (folds == fold for fold in range(FOLDS)):
            sizers = boosted(0)(examples[~test])
            process = next(each.base for each in sizers.values() if each.base)
            estimates = {"Gaussian process": process.predict(table.rows[test][:, SIGNAL]) ** 2}
            for stage, values in (
                estimates | {n: each.predict(table.rows[test]) for n, each in sizers.items()}
            ).items():
                said.setdefault(stage, np.empty(len(sizes)))[test] = values
        print(
            f"  {name}:",
            "; ".join(f"{stage} {np.sqrt(np.mean((each - sizes) ** 2)):.4f}" for stage, each in said.items()),
        )


def _welds(data: Path) -> None:
    dataset, findings = load_mfl(data), []
    folds = specimen_folds([sample.specimen for sample in dataset.samples], 3, SEED)
    for fold in range(3):
        unseen = [sample for sample, at in zip(dataset.samples, folds, strict=True) if at == fold]
        pipeline = trained(replace(dataset, samples=[each for each in dataset.samples if each not in unseen]))
        findings += [(sample, pipeline.inspect_frame(sample.read())) for sample in unseen]
    print(
        "Measured welds, with places and no sizes, in 3 folds by specimen:",
        *summarise(findings).summary,
        sep="\n  ",
    )


def main() -> None:
    data = Path(os.environ.get("FLUXGLOW_DATA", ROOT.parent / "shared" / "data"))
    for name, report in (("mfl-tubes", _tubes), ("mfl-field", _windows), ("mfl-weld-flaws", _welds)):
        if (data / name).exists():
            report(data / name)
        else:
            print(f"{name}: skipped, since it is not in $FLUXGLOW_DATA")


if __name__ == "__main__":
    main()
