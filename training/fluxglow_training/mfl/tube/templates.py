"""Learning the signal of each kind of landmark, whether or not the labels place them."""

from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from scipy import sparse
from scipy.interpolate import BSpline
from scipy.linalg import block_diag
from scipy.signal import find_peaks

from fluxglow.domain.scene import LandmarkKind
from fluxglow.methods.mfl.tube.features import mirror_centre, window_at
from fluxglow.methods.mfl.tube.landmarks import CORE, LIKENESS, LandmarkMatch, Pattern, fit_end, refined
from fluxglow.methods.mfl.tube.scan import Floats, Mask, TubeScan
from fluxglow.methods.mfl.tube.separation import (
    SPEEDS,
    SPILL,
    envelope,
    find_local,
    quiet_ring,
    smoothed,
)
from fluxglow.methods.mfl.tube.settings import Background, Probe, Template
from fluxglow_training.datasets.samples import MflSample
from fluxglow_training.mfl.tube.construction import CLEAR_LOBE, MARGIN, USUAL, sound_columns
from fluxglow_training.mfl.tube.probe import in_scan

REACH = 80  # walls: how far a landmark's signal is followed
ROUNDS = 3  # of fitting the signals to the places, and the places to the signals
WIDEST_PLATE = 60  # walls, from lobe to lobe
SAME_KIND = 1.35  # a factor, between the widths of landmarks that are not labelled
KNOT_GROWTH = 1.12  # beyond the lobes, where the signal is smooth and its noise would pass for thinning
TAIL_POWER = 3  # a tail is expected to fall as a dipole's field does
TAIL_MEMORY = 1.5  # in the logarithm of the distance: how slowly it may depart from that
LEAST_SCATTER: dict[LandmarkKind, float] = {"end": 0.15, "sheet": 0.08, "support": 0.08, "weld": 0.3}
MOST_SCATTER = 0.5
STRAY_NOISES, STRAY_WALLS = 6, 5  # the least height of a signal that is no landmark, and its reach


@dataclass
class _Lesson:
    scan: TubeScan
    ring: Floats
    weights: Floats  # low where flaws disturb the ring
    sightings: list[LandmarkMatch]

    def residue(self) -> Floats:
        ring = self.ring.copy()
        for sighting in self.sightings:
            span = sighting.span(len(ring))
            ring[span] -= sighting.signal(span)
        return ring - np.average(ring, weights=self.weights + 1e-12)

    def trusted(self, probe: Probe) -> Floats:
        """The weights, less where the patterns so far leave a signal, such as a weld that has no label."""
        residue, reach = self.residue(), STRAY_WALLS * probe.unit_px
        left = envelope(smoothed(residue, probe.unit_px) * (self.weights > 0), reach)
        allowed = STRAY_NOISES * self.scan.noise + MOST_SCATTER * envelope(self.ring - residue, probe.unit_px)
        return np.asarray(self.weights / (1 + (left / allowed) ** 4))


def _lobe_pairs(ring: Floats, scan: TubeScan, probe: Probe) -> list[tuple[float, float]]:
    """The centre and width of each low lobe that is followed by a like high one, as added metal gives."""
    line = smoothed(ring, probe.unit_px / 2)
    lobes = find_peaks(np.abs(line), prominence=CLEAR_LOBE * scan.noise)[0]
    lobes = lobes[(lobes > scan.inside.start) & (lobes < scan.inside.stop)]
    pairs, at = [], 0
    while at < len(lobes) - 1:
        first, second = lobes[at : at + 2]
        alike = 1 / 2 < -line[first] / line[second] < 2 and second - first < WIDEST_PLATE * probe.unit_px
        if alike and line[first] < 0:
            pairs.append(((first + second) / 2, float(second - first)))
        at += 2 if alike else 1
    return pairs


def _unlabelled(
    lessons: list[tuple[TubeScan, Floats, Mask]], probe: Probe
) -> list[list[tuple[LandmarkKind, float]]]:
    """Landmarks by their look. Of the two commonest widths, the one nearer the ends is the sheets'."""
    found = [
        (number, centre, width, min(centre - scan.inside.start, scan.inside.stop - centre))
        for number, (scan, ring, sound) in enumerate(lessons)
        for centre, width in _lobe_pairs(ring, scan, probe)
        if sound[round(centre)]
    ]
    groups: list[list[tuple[int, float, float, float]]] = []
    while found and len(groups) < 2:
        widths = np.log([width for _, _, width, _ in found])
        alike = np.abs(widths - widths[:, None]) < np.log(SAME_KIND)
        members = alike[alike.sum(axis=1).argmax()]
        groups.append([each for each, member in zip(found, members, strict=True) if member])
        found = [each for each, member in zip(found, members, strict=True) if not member]
    groups.sort(key=lambda group: np.median([from_end for *_, from_end in group]))
    kinds: list[LandmarkKind] = ["sheet", "support"]
    if groups and np.median([from_end for *_, from_end in groups[0]]) > WIDEST_PLATE * probe.unit_px:
        kinds = ["support"]
    places: list[list[tuple[LandmarkKind, float]]] = [[] for _ in lessons]
    for kind, group in zip(kinds, groups, strict=False):
        for number, centre, *_ in group:
            places[number].append((kind, centre))
    return places


def _lessons(scans: list[tuple[MflSample, TubeScan]], probe: Probe, background: Background) -> list[_Lesson]:
    reach = round(REACH * probe.unit_px)
    rings, lessons = [], []
    for sample, scan in scans:
        local = find_local(scan, probe, background)
        ring, spill = quiet_ring(scan, probe, local)
        sound = sound_columns(sample, scan, probe, ["thinning"])
        rings.append((scan, ring, sound))
        lessons.append(
            _Lesson(scan, ring, sound / (1 + probe.sensors * (spill / SPILL / scan.noise) ** 2) ** 2, [])
        )
    for (sample, scan), lesson, guessed in zip(scans, lessons, _unlabelled(rings, probe), strict=True):
        places = [
            (cast(LandmarkKind, label.kind), at)
            for label in sample.landmarks
            if (at := in_scan(label, scan).x_px) is not None
        ]
        labelled, near = {kind for kind, _ in places}, WIDEST_PLATE * probe.unit_px / 4
        places += [
            (k, at) for k, at in guessed if k not in labelled and all(abs(at - p) > near for _, p in places)
        ]
        for kind, column in places:
            window, first = window_at(lesson.ring[None], column, round(near))
            fading = np.hanning(window.shape[1])
            centre = first + mirror_centre(window[0] * fading, 2 * probe.unit_px)
            lesson.sightings.append(LandmarkMatch(Pattern(kind, np.zeros(reach), 0), centre, 1, 1, 1))
        lesson.sightings += [
            LandmarkMatch(Pattern("end", np.zeros(reach), 0), end.column, 1, 1, 1)
            for end in (scan.start, scan.finish)
            if end
        ]
    return lessons


def _first_look(kind: LandmarkKind, lessons: list[_Lesson]) -> Pattern:
    """The median of the ring round each sighting, where no other landmark or flaw is nearer."""
    halves = []
    for lesson in lessons:
        columns = np.arange(len(lesson.ring))
        for sighting in (each for each in lesson.sightings if each.pattern.kind == kind):
            offsets = np.arange(len(sighting.pattern.values))
            others = np.array([each.column for each in lesson.sightings if each is not sighting] or [np.inf])
            for side in (1, -1):
                places = sighting.column + side * offsets
                own = np.abs(places - others[:, None]).min(axis=0) > offsets
                weights = np.interp(places, columns, lesson.weights, left=0, right=0)
                own &= weights > min(0.5, weights[0] / 2)
                halves.append(np.ma.masked_where(~own, side * np.interp(places, columns, lesson.ring)))
    values = np.ma.median(np.ma.stack(halves), axis=0)  # type: ignore[no-untyped-call,unused-ignore]
    first = int(np.argmax(~np.ma.getmaskarray(values)))
    values[:first] = values[first]
    return Pattern(kind, values.filled(0), 0)


def _knots(pattern: Pattern) -> Floats:
    core, reach = pattern.half_width, len(pattern.values)
    steps = max(2, round(np.log(reach / core) / np.log(KNOT_GROWTH)))
    return np.unique(
        [*np.linspace(0, core, min(core, 100) + 1), *np.geomspace(core, max(reach, core), steps)]
    )


def _design(lesson: _Lesson, knots: dict[LandmarkKind, Floats]) -> sparse.csr_array:
    """The ring, as a linear function of the value at each knot of each kind."""
    columns, blocks = np.arange(len(lesson.ring)), []
    for kind, places in knots.items():
        block = sparse.csr_array((len(columns), len(places)))
        for each in (each for each in lesson.sightings if each.pattern.kind == kind):
            offsets = (columns - each.column) * each.speed
            hats = BSpline.design_matrix(
                np.minimum(np.abs(offsets), places[-1]), np.pad(places, 1, "edge"), 1
            )
            block += sparse.diags_array(each.gain * np.sign(offsets)) @ hats
        blocks.append(block[:, :-1])  # the signal is 0 at the last knot
    return sparse.hstack(blocks, "csr")


def _expected(pattern: Pattern, knots: Floats) -> Floats:
    """The inverse covariance of the values at `knots`. It carries a tail on through what flaws hide."""
    far = np.maximum(knots / pattern.half_width, 1)
    apart = np.abs(np.log(far) - np.log(far)[:, None]) / TAIL_MEMORY
    alike = np.where(np.outer(far > 1, far > 1), (1 + apart) * np.exp(-apart), 0)
    np.fill_diagonal(alike, 1 + 1e-6)
    size = pattern.height / far**TAIL_POWER
    return np.asarray(np.linalg.inv(alike) / np.outer(size, size))


def _fitted(rough: list[Pattern], lessons: list[_Lesson], probe: Probe) -> dict[LandmarkKind, Pattern]:
    """All kinds at once, by least squares, since a sheet's signal and an end's overlap in every scan."""
    knots = {pattern.kind: _knots(pattern) for pattern in rough}
    normal, right = block_diag(*(_expected(each, knots[each.kind][:-1]) for each in rough)), 0.0
    for lesson in lessons:
        design = _design(lesson, knots)
        weights = lesson.trusted(probe) * len(lesson.scan.local) / lesson.scan.noise**2
        sums, total = design.T @ weights, weights.sum() + 1e-30  # to take out the scan's own level
        normal += (design.T @ sparse.diags_array(weights) @ design).toarray() - np.outer(sums, sums) / total
        right += design.T @ (weights * lesson.ring) - sums * (weights @ lesson.ring) / total
    solved = np.split(
        np.linalg.solve(normal, right), np.cumsum([len(each) - 1 for each in knots.values()])[:-1]
    )
    patterns = {}
    for pattern, at_knots in zip(rough, solved, strict=True):
        values = np.interp(np.arange(len(pattern.values)), knots[pattern.kind], np.append(at_knots, 0))
        if pattern.kind == "end":  # its top lies outside the part of the scan that is weighed
            values[: pattern.top] = values[pattern.top]
        patterns[pattern.kind] = replace(pattern, values=values)
    return patterns


def _refitted(sighting: LandmarkMatch, lesson: _Lesson, residue: Floats) -> LandmarkMatch:
    ring, span = residue.copy(), sighting.span(len(residue))
    ring[span] += sighting.signal(span)
    if sighting.pattern.kind == "end":
        end = next(
            end for end in (lesson.scan.start, lesson.scan.finish) if end and end.column == sighting.column
        )
        fit: LandmarkMatch | None = fit_end(ring, sighting.pattern, end, SPEEDS)
    else:
        fit = refined(ring, sighting.pattern, sighting.column, sighting.speed)
    return fit if fit and fit.likeness >= LIKENESS else sighting


def _refit(lessons: list[_Lesson]) -> None:
    """Each sighting's place, speed and gain. The usual speed and gain of each kind are 1."""
    for lesson in lessons:
        residue = lesson.residue()
        lesson.sightings = [_refitted(each, lesson, residue) for each in lesson.sightings]
    every = [each for lesson in lessons for each in lesson.sightings]
    usual = {
        kind: np.median([(each.speed, each.gain) for each in every if each.pattern.kind == kind], axis=0)
        for kind in {each.pattern.kind for each in every}
    }
    for lesson in lessons:
        lesson.sightings = [
            replace(
                each,
                speed=each.speed / usual[each.pattern.kind][0],
                gain=each.gain / usual[each.pattern.kind][1],
            )
            for each in lesson.sightings
        ]


def _scatter(kind: LandmarkKind, lessons: list[_Lesson], probe: Probe) -> float:
    shares = []
    for lesson in lessons:
        weighed = lesson.weights > 0.5
        left = np.abs(smoothed(lesson.residue() * weighed, probe.unit_px))
        for sighting in (each for each in lesson.sightings if each.pattern.kind == kind):
            size = envelope(sighting.signal(span := sighting.span(len(left))), probe.unit_px)
            core = size > CORE * size.max()
            shares.append((left[span][core] / size[core]).max())
    return float(np.clip(MARGIN * np.quantile(shares, USUAL), LEAST_SCATTER[kind], MOST_SCATTER))


def _adopt(patterns: dict[LandmarkKind, Pattern], lessons: list[_Lesson]) -> None:
    for lesson in lessons:
        lesson.sightings = [replace(each, pattern=patterns[each.pattern.kind]) for each in lesson.sightings]


def learn_templates(
    scans: list[tuple[MflSample, TubeScan]], probe: Probe, background: Background
) -> dict[LandmarkKind, Template]:
    lessons = _lessons(scans, probe, background)
    kinds = sorted({each.pattern.kind for lesson in lessons for each in lesson.sightings})
    rough = [_first_look(kind, lessons) for kind in kinds]
    patterns = {pattern.kind: pattern for pattern in rough}
    _adopt(patterns, lessons)
    for round_ in range(ROUNDS):
        if round_:
            _refit(lessons)
        patterns = _fitted(rough, lessons, probe)
        _adopt(patterns, lessons)
    return {
        kind: Template(values=pattern.values.round(3).tolist(), scatter=_scatter(kind, lessons, probe))
        for kind, pattern in patterns.items()
    }
