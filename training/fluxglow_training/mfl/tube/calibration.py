"""Fitting the solver to the user's probe: its gain and lift-off, and how far its magnet saturates the wall.

A few labelled flaws are solved again and again until their signals match those that were measured. A length
or width that the labels leave out is fitted with the rest.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from itertools import product

import numpy as np
from scipy.optimize import least_squares

from fluxglow.domain.result import Side
from fluxglow.methods.mfl.tube.features import from_far_side, local_filters, odd_filters, offsets_round
from fluxglow.methods.mfl.tube.settings import Probe
from fluxglow.runtime.progress import track
from fluxglow_training.mfl.tube.known import Known
from fluxglow_training.mfl.tube.leakage import Leakage, solve_bore
from fluxglow_training.mfl.tube.probe import some
from fluxglow_training.mfl.tube.rig import Rig
from fluxglow_training.mfl.tube.shapes import Shape, Wall
from fluxglow_training.mfl.tube.solver import Floats, Steel

MOST_PULLS = 3  # of each flaw
USUAL_STEEL = Steel(applied=16.0, knee=1.0)
USUAL_LIFT_OFF = 0.25  # walls
FLOORS = {"crack": ("slot", "thumbnail"), "pit": ("flat pit", "round pit", "dish")}
# Standard deviations, in logarithms, of what is expected before any signal is seen.
STEEL_SPREAD, LIFT_OFF_SPREAD, PULL_SPREAD, SIZE_SPREAD = (1.0, 0.7), 1.0, 0.1, 0.7
MISFIT = 0.03  # of a solved signal, as a share: larger errors count for less, as a wrong label's should
STEP = 0.02  # for derivatives: the solver's grid makes smaller ones ragged
ROUGH, COARSEST = 0.6, 0.5  # the first fits are made on a grid this much coarser, but no coarser than this
NUDGE = 0.2  # walls: a move round the tube over which a signal changes about linearly
RIVAL = 1.5  # a rough fit within this factor of the best may yet win on the fine grid
FLAT_IF = 0.75  # a tube is taken as flat only if that leaves under this share of the misfit
RUNGS = (4, 2)  # to an octave: the steel is rounded to these, so that another training finds it in the cache


@dataclass(frozen=True)
class Calibration:
    rig: Rig
    misfit: float  # the median share of a measured signal that the solved one misses
    flaws: int


@lru_cache(maxsize=256)
def _solved(shape: Shape, wall: Wall, steel: Steel, refinement: float) -> Leakage:
    return Leakage(shape, wall, solve_bore(shape, wall, steel, refinement))


@dataclass(frozen=True)
class _Flaw:
    pulls: list[Known]
    shape: Shape
    shifts: tuple[float, ...] = (0.0,) * MOST_PULLS  # in sensors, from where each pull's signal is centred

    @property
    def unknown(self) -> list[str]:
        label = self.pulls[0].label
        return [
            name for name, size in (("length", label.length_mm), ("width", label.width_mm)) if size is None
        ]


@dataclass(frozen=True)
class _Fit:
    rig: Rig
    flaws: list[_Flaw]
    refinement: float
    lift_offs: dict[object, float]  # of each scan, as the logarithm of a factor on the rig's

    def pair(self, flaw: _Flaw, number: int, shift: float) -> tuple[Floats, Floats]:
        """The filters' responses on every sensor in one pull, solved and measured, against the latter."""
        rig, probe, pull = self.rig, self.rig.probe, flaw.pulls[number]
        step = pull.measured.pull.step_mm
        field = _solved(flaw.shape, rig.wall(flaw.shape), rig.steel, self.refinement)
        lift_off = rig.lift_off * np.exp(self.lift_offs.get(pull.sample.image, 0))
        windows = rig.read(field, pull.offsets_mm, pull.measured.sensor + shift, lift_off), pull.window
        filters = odd_filters(pull.offsets_mm / step, local_filters(probe, step)[0])
        apart = offsets_round(round(pull.measured.sensor), probe)
        solved, measured = ((from_far_side(window, apart) @ filters.T).ravel() for window in windows)
        return solved / np.linalg.norm(measured), measured / np.linalg.norm(measured)

    def miss(self, flaw: _Flaw, number: int = 0) -> Floats:
        """The flaw's place between two sensors is not known exactly, so the best nearby is taken."""
        nudge = NUDGE * self.rig.probe.unit_mm / self.rig.probe.mm_per_sensor
        (solved, measured), (moved, _) = (
            self.pair(flaw, number, flaw.shifts[number] + by) for by in (0, nudge / 4)
        )
        miss, slope = solved - measured, 4 * (moved - solved)
        return np.asarray(miss - slope * np.clip(slope @ miss / (slope @ slope), -1, 1))

    def misfit(self, flaw: _Flaw) -> float:
        return float(np.linalg.norm(self.miss(flaw)))

    def usual_misfit(self) -> float:
        misses = [self.miss(flaw, number) for flaw in self.flaws for number in range(len(flaw.pulls))]
        return float(np.median(np.linalg.norm(misses, axis=1)))

    def unlikeness(self, flaw: _Flaw, number: int = 0, shift: float | None = None) -> float:
        """Of its shape alone, whatever the gain."""
        solved, measured = self.pair(flaw, number, flaw.shifts[number] if shift is None else shift)
        return float(1 - (solved @ measured) ** 2 / (solved @ solved))

    def placed(self, flaw: _Flaw) -> _Flaw:
        """Where sensors are far apart, a signal's centre is only a rough guide to the flaw's."""
        nudge = NUDGE * self.rig.probe.unit_mm / self.rig.probe.mm_per_sensor
        tried = (nudge * np.arange(-int(0.4 / nudge), int(0.4 / nudge) + 1)).tolist()
        return replace(
            flaw,
            shifts=tuple(min(tried, key=partial(self.unlikeness, flaw, n)) for n in range(len(flaw.pulls))),
        )


def _candidates(pull: Known, probe: Probe, fitted: Shape | None = None) -> list[Shape]:
    """The shapes that the label allows. Missing sizes are those `fitted`, or guesses from the signal."""
    label, wall = pull.label, probe.unit_mm
    assert label.depth_mm
    heights = np.ptp(from_far_side(pull.window, offsets_round(round(pull.measured.sensor), probe)), axis=1)
    across = max(np.count_nonzero(heights > heights.max() / 2) * probe.mm_per_sensor, wall / 2)
    length = min(
        label.length_mm or (fitted.length if fitted else across), 0.9 * probe.sensors * probe.mm_per_sensor
    )
    sides: Sequence[Side] = [label.side] if label.side else ["outer", "inner"]
    shapes = []
    for kind in [label.kind] if label.kind in FLOORS else FLOORS:
        same = fitted and fitted.floor in FLOORS[kind]
        width = label.width_mm or (fitted.width if fitted and same else length if kind == "pit" else wall / 6)
        shapes += [
            Shape(floor, length, width, label.depth_mm, side) for floor, side in product(FLOORS[kind], sides)
        ]
    return shapes


def _with_gain(fit: _Fit) -> _Fit:
    ratios = [np.linalg.norm(fit.pair(flaw, 0, flaw.shifts[0])[0]) for flaw in fit.flaws]
    return replace(fit, rig=replace(fit.rig, counts_per_mt=fit.rig.counts_per_mt / float(np.median(ratios))))


def _with_best_shapes(fit: _Fit, cost: Callable[[_Flaw], float]) -> _Fit:
    def best(flaw: _Flaw) -> _Flaw:
        shapes = _candidates(flaw.pulls[0], fit.rig.probe, flaw.shape)
        return min((fit.placed(replace(flaw, shape=shape)) for shape in shapes), key=cost)

    return replace(fit, flaws=[best(flaw) for flaw in fit.flaws])


def _least_squares(start: _Fit, first: _Fit, *, steps: int, shapes_and_steel: bool = True) -> _Fit:
    """Each unknown is the logarithm of a factor on its value in `start`. `first` holds what was expected."""
    scans = list(dict.fromkeys(pull.sample.image for flaw in start.flaws for pull in flaw.pulls))
    sizes = [(at, name) for at, flaw in enumerate(start.flaws) for name in flaw.unknown if shapes_and_steel]
    longest = 0.9 * start.rig.span

    def varied(logs: Floats) -> _Fit:
        gain, lift_off, applied, knee = np.exp(logs[:4]).tolist()
        rig, flaws = start.rig, list(start.flaws)
        material = (
            Steel(rig.steel.applied * applied, rig.steel.knee * knee) if shapes_and_steel else rig.steel
        )
        for (at, name), log in zip(sizes, logs[4 + len(scans) :], strict=True):
            size = min(getattr(flaws[at].shape, name) * np.exp(log), longest)
            shape = flaws[at].shape
            shape = replace(shape, length=size) if name == "length" else replace(shape, width=size)
            flaws[at] = replace(flaws[at], shape=shape)
        rig = replace(
            rig, steel=material, lift_off=rig.lift_off * lift_off, counts_per_mt=rig.counts_per_mt * gain
        )
        return _Fit(rig, flaws, start.refinement, dict(zip(scans, logs[4:], strict=False)))

    @lru_cache(maxsize=512)
    def miss(rig: Rig, at: int, shape: Shape, pull: int, lift_off: float) -> Floats:
        flaw = replace(start.flaws[at], shape=shape)
        errors = (
            _Fit(rig, [], start.refinement, {flaw.pulls[pull].sample.image: lift_off}).miss(flaw, pull)
            / MISFIT
        )
        return np.asarray(errors / (1 + errors @ errors / 9) ** 0.25)

    def errors(logs: Floats) -> Floats:
        fit = varied(logs)
        now, then = fit.rig, first.rig
        prior_residuals = [
            np.log(now.steel.applied / then.steel.applied) / STEEL_SPREAD[0],
            np.log(now.steel.knee / then.steel.knee) / STEEL_SPREAD[1],
            np.log(now.lift_off / then.lift_off) / LIFT_OFF_SPREAD,
            *(logs[4 : 4 + len(scans)] / PULL_SPREAD),
            *(logs[4 + len(scans) :] / SIZE_SPREAD),
        ]
        misses = [
            miss(now, at, flaw.shape, number, fit.lift_offs[pull.sample.image])
            for at, flaw in enumerate(fit.flaws)
            for number, pull in enumerate(flaw.pulls)
        ]
        return np.concatenate([prior_residuals, *misses])

    def jacobian(logs: Floats) -> Floats:
        here = errors(logs)
        return np.transpose([(errors(logs + STEP * unit) - here) / STEP for unit in np.eye(len(logs))])

    zeros = np.zeros(4 + len(scans) + len(sizes))
    return varied(least_squares(errors, zeros, jacobian, bounds=(-1.5, 1.5), ftol=0.01, max_nfev=steps + 1).x)


def _on_rung(fit: _Fit) -> _Fit:
    steel = fit.rig.steel
    rounded = (
        2 ** (round(np.log2(v) * n) / n) for v, n in zip((steel.applied, steel.knee), RUNGS, strict=True)
    )
    return replace(fit, rig=replace(fit.rig, steel=Steel(*rounded)))


def _chosen(known: Sequence[Known], probe: Probe, most: int) -> list[_Flaw]:
    """Flaws with a depth: those that are fully described if there are enough, over the range of widths."""
    pulls: dict[object, list[Known]] = {}
    for each in known:
        pulls.setdefault(each.identity, []).append(each)
    flaws = [_Flaw(some(each, MOST_PULLS), _candidates(each[0], probe)[0]) for each in pulls.values()]
    described = [flaw for flaw in flaws if not flaw.unknown]
    return some(
        sorted(described if len(described) >= most / 2 else flaws, key=lambda flaw: flaw.shape.width), most
    )


def _rough_fit(first: _Fit) -> _Fit:
    fit = _least_squares(_with_gain(_with_best_shapes(first, first.unlikeness)), first, steps=3)
    fit = _with_best_shapes(fit, fit.misfit)
    return _least_squares(fit, first, steps=3)


def _fine_fit(rough: _Fit, first: _Fit, refinement: float) -> _Fit:
    fit = _with_gain(replace(rough, refinement=refinement))
    return _least_squares(_with_best_shapes(fit, fit.misfit), first, steps=2)


def calibrate(known: Sequence[Known], probe: Probe, most_flaws: int, refinement: float) -> Calibration:
    """From local flaws that have a depth. A probe may read them as in a tube, or as in its wall unrolled."""
    flaws, coarse = _chosen(known, probe, most_flaws), max(ROUGH * refinement, COARSEST)
    usual = Rig(probe, USUAL_STEEL, False, USUAL_LIFT_OFF * probe.unit_mm, 1.0)
    firsts = [
        _Fit(replace(usual, curved=curved), flaws, coarse, {}) for curved in (False, True)[: 1 + probe.wraps]
    ]
    fits = [_rough_fit(first) for first in track(firsts, "Fitting the solver to the labelled flaws")]
    if refinement > coarse:
        least = min(fit.usual_misfit() for fit in fits)
        fits = [_fine_fit(fit, firsts[0], refinement) for fit in fits if fit.usual_misfit() < RIVAL * least]
    fit = min(fits, key=lambda each: each.usual_misfit() / (1 if each.rig.curved else FLAT_IF))
    fit = _least_squares(_with_gain(_on_rung(fit)), firsts[0], steps=5, shapes_and_steel=False)
    misfit = fit.usual_misfit()
    _solved.cache_clear()
    return Calibration(fit.rig, misfit, len(flaws))
