"""Training a model that finds flaws and does not size them, from their places alone.

Whatever lies outside the labelled flaws is harmless, so a weld, a magnet's edge or an inspector's
"not a flaw" is learnt from the scans that show it.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import cast

import numpy as np
from numpy.typing import NDArray
from xgboost import XGBRegressor

from fluxglow.domain.errors import DataError
from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Kind
from fluxglow.methods.mfl import quality
from fluxglow.methods.mfl.finder.calls import Spot, reference_values, spots
from fluxglow.methods.mfl.finder.maps import Maps, in_cells
from fluxglow.methods.mfl.finder.settings import GRAPH, VARIANT, Cells, FinderSettings, SignalLimits
from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.health import health
from fluxglow.methods.mfl.locate import Field, rows_apart
from fluxglow.runtime.progress import track
from fluxglow_training.datasets.samples import MflDataset, MflLabel, MflSample
from fluxglow_training.export import Trained
from fluxglow_training.mfl.calibrate import specimen_folds
from fluxglow_training.mfl.matching import Call, pair
from fluxglow_training.mfl.sizers import OnColumns
from fluxglow_training.mfl.table import MIN_FLAWS
from fluxglow_training.mfl.usable import baseline, learn_usable, spread_over

FOLDS = 3
PIECES = 6  # that each scan is cut into for cross-validation, where specimens are too few
TAIL = 0.02  # measured scans vary far more than a probe's noise does, so few of them may count as faulty
BOX_CELLS = 7  # that the usual flaw's box spans
CELL_SIZES = (1, 2, 4, 8)  # in pixels, that are tried where flaws have no boxes
CORE = 1.5  # cells round a flaw's centre that are taught as flaw, or as much as this share of its box:
CORE_SHARE = 0.25
UNBOXED = 10  # cells round a flaw with no box are taught as neither
APART = (3, 4)  # cells between calls where flaws have boxes, which tell close ones apart, and where not
HARMLESS_CELLS = 60_000  # are drawn from all the scans, the busier the likelier
HARMLESS_SHARE = 0.15  # of their cells is enough, since neighbours are much alike
TREES = {"n_estimators": 160, "max_depth": 6, "learning_rate": 0.08, "min_child_weight": 8}
SAMPLING = {"max_bin": 64, "subsample": 0.7, "colsample_bytree": 0.5}

FAINTEST = 0.5  # of the energy at the faintest flaw
STRONGEST = 1.2  # times the greatest energy on harmless wall
SWELL = 1.5  # times the greatest swell there, in all but `TAIL` of the scans
LEAST_SCORE = 0.02
FALSE_CALLS = 0.22  # a scan, held out: the threshold goes no lower than gives these
MOST_MISSED = 0.1  # unless it would then miss more of the flaws than this, as a missed flaw passes
WEAKEST = (0.01, 0.5)  # nor lower than is needed: all but this share of flaws, with this factor to spare
SURE_FALSE_CALLS = 0.03  # a call is in doubt below the score that gives these


@dataclass(frozen=True)
class _MappedScan:
    sample: MflSample  # with every flaw located
    shape: tuple[int, ...]
    field: Field  # in cells
    maps: Maps
    flaw: NDArray[np.bool_]  # the cells at the core of one
    harmless: NDArray[np.bool_]


def _located(flaw: MflLabel, energy: Field, scale: Floats) -> MflLabel:
    """With the place of the strongest signal for whatever the labels leave out. `scale` is pixels a cell."""
    if flaw.x_px is not None and flaw.y_px is not None:
        return flaw
    column = energy.max(axis=0).argmax() if flaw.x_px is None else int(flaw.x_px / scale[1])
    row = energy[:, min(column, energy.shape[1] - 1)].argmax()
    y, x = (np.array([row, column]) + 0.5) * scale - 0.5
    return replace(flaw, x_px=x if flaw.x_px is None else flaw.x_px, y_px=y)


def _scan(sample: MflSample, grid: Pixels, cells: Cells) -> _MappedScan:
    field = in_cells(grid, cells)
    maps, scale = Maps.of(field, cells.wraps), np.divide(grid.shape, field.shape)
    y, x = ((np.arange(count) + 0.5) * step - 0.5 for count, step in zip(field.shape, scale, strict=True))
    flaws = tuple(_located(flaw, maps.energy, scale) for flaw in sample.flaws)
    core, near = np.zeros((2, *field.shape), bool)
    for flaw in flaws:
        assert flaw.x_px is not None and flaw.y_px is not None
        if flaw.x_px > grid.shape[1] or flaw.y_px > len(grid):
            raise DataError(
                f"{sample.image}: a flaw lies outside the scan, at ({flaw.x_px:g}, {flaw.y_px:g})"
            )
        dy = np.abs(rows_apart(flaw.y_px, y, len(grid)) if cells.wraps else y - flaw.y_px)[:, None] / scale[0]
        dx = np.abs(x - flaw.x_px) / scale[1]
        height, width = np.array([flaw.box_height_px or 0, flaw.box_width_px or 0]) / scale
        core |= (dy <= max(CORE, CORE_SHARE * height)) & (dx <= max(CORE, CORE_SHARE * width))
        near |= (dy <= (height / 2 or UNBOXED)) & (dx <= (width / 2 or UNBOXED))
    return _MappedScan(replace(sample, flaws=flaws), grid.shape, field, maps, core, ~(near | core))


def _cells(dataset: MflDataset) -> Cells:
    flawed = [sample for sample in dataset.samples if not sample.sound]
    boxes = [(f.box_width_px, f.box_height_px) for s in flawed for f in s.flaws]
    if boxes := [box for box in boxes if all(box)]:
        columns, rows = (
            np.rint(np.median(np.array(boxes), axis=0) / BOX_CELLS).clip(min=1).astype(int).tolist()
        )
        return Cells(columns=columns, rows=rows, wraps=dataset.wraps, apart=APART[0])

    def contrast(cells: Cells) -> float:
        scans = [_scan(s, quality.readings(s.read()), cells) for s in spread_over(flawed, MIN_FLAWS)]
        return float(
            np.median([s.maps.energy[s.flaw].max() / (np.median(s.maps.energy) + 1e-20) for s in scans])
        )

    ratio = dataset.mm_per_px / dataset.mm_per_sensor if dataset.mm_per_px and dataset.mm_per_sensor else 1
    sizes = [(size, max(1, round(size * ratio))) for size in CELL_SIZES]
    shape = flawed[0].read().pixels.shape
    sizes = [size for size in sizes if min(shape[1] / size[0], shape[0] / size[1]) > 2 * UNBOXED] or sizes[:1]
    return max(
        (Cells(columns=c, rows=r, wraps=dataset.wraps, apart=APART[1]) for c, r in sizes), key=contrast
    )


def _limits(scans: list[_MappedScan]) -> SignalLimits:
    at_flaws = [scan.maps.energy[scan.flaw].mean() for scan in scans if scan.flaw.any()]
    harmless = [scan.maps.energy[scan.harmless].max(initial=0) for scan in scans]
    swells = [np.abs(scan.maps.background).max() for scan in scans]
    return SignalLimits(
        faintest=FAINTEST * min(at_flaws),
        strongest=max(STRONGEST * max(harmless), 1e-20),
        swell=max(SWELL * float(np.quantile(swells, 1 - TAIL)), 1e-20),
    )


def _examples(scan: _MappedScan, cells: Cells, share: float, rng: np.random.Generator) -> tuple[Field, Field]:
    """Features and truths of its flaws' cells and of some others, also with the sensors in reverse order."""
    rows, truths = [], []
    for step in (1, -1):
        maps, flaw = Maps.of(scan.field[::step], cells.wraps), scan.flaw[::step]
        chance = share * maps.energy / (maps.energy.mean() + 1e-20)
        places = np.nonzero(flaw | (scan.harmless[::step] & (rng.random(flaw.shape) < chance)))
        rows.append(maps.features((places[0], places[1])))
        truths.append(flaw[places])
    return np.vstack(rows), np.concatenate(truths).astype(np.float32)


def _fit(examples: list[tuple[Field, Field]], seed: int) -> XGBRegressor:
    rows, truths = (np.concatenate(each) for each in zip(*examples, strict=True))
    return XGBRegressor(**TREES | SAMPLING, random_state=seed, n_jobs=1).fit(rows, truths)


def _scored(scan: _MappedScan, found: list[Spot], cells: Cells) -> tuple[list[float], list[float]]:
    """The best score on each flaw, and the score of each false call."""
    reach = (UNBOXED * cells.columns, UNBOXED * cells.rows)
    calls, period = [Call(s.x, s.y, s.score, reach) for s in found], scan.shape[0] if cells.wraps else None
    on = np.array([[not pair([flaw], [call], period).false for call in calls] for flaw in scan.sample.flaws])
    on, scores = (
        on.reshape(len(scan.sample.flaws), len(calls)).astype(bool),
        np.array([c.score for c in calls]),
    )
    return [scores[own].max(initial=0) for own in on], scores[~on.any(axis=0)].tolist()


def _score_giving(false_calls: float, false: Floats) -> float:
    """The least threshold that lets through no more than that many of the `false` scores."""
    ranked = np.sort(false)[::-1]
    return float(ranked[int(false_calls)]) + 1e-6 if len(ranked) > int(false_calls) else LEAST_SCORE


def _pieces(sample: MflSample, count: int) -> Iterator[tuple[MflSample, Pixels]]:
    """The scan cut along its length. Each piece counts as a specimen, shared by every pull."""
    grid = quality.readings(sample.read())
    if count == 1:
        yield sample, grid
        return
    for index, (start, stop) in enumerate(pairwise(np.linspace(0, grid.shape[1], count + 1).astype(int))):
        own = [flaw for flaw in sample.flaws if start <= (flaw.x_px or 0) < stop]
        flaws = tuple(replace(flaw, x_px=(flaw.x_px or 0) - start) for flaw in own)
        yield replace(sample, specimen=f"{sample.specimen} {index}", flaws=flaws), grid[:, start:stop]


def _folds(scans: list[_MappedScan], seed: int) -> NDArray[np.intp]:
    """Each fold has its share of the flawed specimens."""
    specimens = np.array([scan.sample.specimen for scan in scans])
    flawed = np.isin(specimens, [scan.sample.specimen for scan in scans if scan.sample.flaws])
    if len(set(specimens[flawed])) < FOLDS:
        raise DataError(f"the flaws all lie in one place; a model needs them on {FOLDS} specimens or more")
    folds = np.zeros(len(scans), np.intp)
    for kind in (flawed, ~flawed):
        folds[kind] = specimen_folds(specimens[kind].tolist(), FOLDS, seed)
    return folds


def _held_out(
    scans: list[_MappedScan],
    examples: list[tuple[Field, Field]],
    cells: Cells,
    limits: SignalLimits,
    seed: int,
) -> tuple[Floats, Floats]:
    """The scores of the flaws and of the false calls, each from a classifier that never saw its specimen."""
    folds, true, false = _folds(scans, seed), list[float](), list[float]()
    for fold in track(range(FOLDS), "Cross-validating"):
        classify = _fit([each for each, at in zip(examples, folds, strict=True) if at != fold], seed).predict
        for scan in (scan for scan, at in zip(scans, folds, strict=True) if at == fold):
            found = spots(scan.maps, scan.shape, classify, cells, limits, LEAST_SCORE)
            on_flaws, elsewhere = _scored(scan, found, cells)
            true, false = true + on_flaws, false + elsewhere
    return np.array(true), np.array(false)


def _threshold(true: Floats, false: Floats, scans: int) -> float:
    affordable = min(
        _score_giving(FALSE_CALLS * scans, false), np.quantile(true, MOST_MISSED, method="lower")
    )
    needed = WEAKEST[1] * np.quantile(true, WEAKEST[0])
    return float(np.clip(max(affordable, needed), LEAST_SCORE, 1))


def train_finder(dataset: MflDataset, seed: int) -> Trained:
    if (count := sum(len(sample.flaws) for sample in dataset.samples)) < MIN_FLAWS:
        raise DataError(f"too few flaws: {count}; a model needs at least {MIN_FLAWS}, counting each pull")
    usable, cells, rng = learn_usable(dataset, TAIL), _cells(dataset), np.random.default_rng(seed)
    by_specimen = len({sample.specimen for sample in dataset.samples if sample.flaws}) >= FOLDS
    scans = [
        _scan(*piece, cells)
        for sample in track(dataset.samples, "Measuring signals")
        for piece in _pieces(sample, 1 if by_specimen else PIECES)
    ]
    share = min(HARMLESS_SHARE, HARMLESS_CELLS / 2 / sum(scan.field.size for scan in scans))
    examples, limits = [_examples(scan, cells, share, rng) for scan in scans], _limits(scans)
    true, false = _held_out(scans, examples, cells, limits, seed)
    threshold = _threshold(true, false, len(dataset.samples))
    sure = max(_score_giving(SURE_FALSE_CALLS * len(dataset.samples), false), threshold)
    found, rate = float(np.mean(true >= threshold)), float(np.sum(false >= threshold)) / len(dataset.samples)
    kinds = {cast(Kind, flaw.kind) for sample in dataset.samples for flaw in sample.flaws}
    settings = FinderSettings(
        usable=usable,
        cells=cells,
        limits=limits,
        threshold=threshold,
        sure=sure,
        kind=kinds.pop() if len(kinds) == 1 else "flaw",
        reference=reference_values(cells).tolist(),
        wall_mm=dataset.wall_mm,
        mm_per_sensor=dataset.mm_per_sensor,
    )
    rows = np.vstack([rows for rows, _ in spread_over(examples, MIN_FLAWS)]).astype(np.float64)
    graph = OnColumns(_fit(examples, seed), range(rows.shape[1])).export(rows)
    healths = [health(quality.readings(sample.read().as_taken())) for sample in dataset.samples]
    measures = {"noise": [h.noise for h in healths], "level": [h.level for h in healths]}
    measures["candidates"] = [len(sample.flaws) for sample in dataset.samples]
    faulty = sum(bool(quality.faults(each, usable)) for each in healths)
    summary = [
        "This model finds flaws and does not size them: the labels give no sizes.",
        f"In {FOLDS}-fold cross-validation by {'specimen' if by_specimen else 'stretch'} it finds "
        f"{found:.1%} of {count} flaws, with {rate:.2f} false calls a scan.",
        "Those scans also chose its threshold; evaluate it on others.",
    ]
    if found < 1 - MOST_MISSED:
        summary.append(f"WARNING: it misses {1 - found:.0%} of the flaws, and those pass. Label more scans.")
    if faulty:
        summary.append(f"A station would send {faulty} of these scans to review as faulty.")
    return Trained(
        VARIANT,
        settings,
        {GRAPH: graph},
        baseline(measures, usable, faulty / len(healths) + rate),
        {"flaws": count, "found": found, "false_calls_a_scan": rate},
        summary,
    )
