"""One scan, taken apart: its landmarks, what they show of the pull, and the signals that remain."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from fluxglow.domain.scene import LandmarkKind
from fluxglow.methods.mfl.tube.landmarks import (
    CORE,
    LandmarkMatch,
    Pattern,
    any_weld,
    find_landmarks,
    find_under_flaw,
    fit_end,
)
from fluxglow.methods.mfl.tube.scan import Floats, TubeScan
from fluxglow.methods.mfl.tube.search import FINEST, OWN, Signal, find_signals
from fluxglow.methods.mfl.tube.settings import Background, Probe, Template

PLATES = ("sheet", "support")  # made to a drawing, so their signals can serve as references
SPEEDS = (0.55, 1.8)  # that are searched, against training
SPEED_SPREAD = 1.33  # a factor: a landmark's speed against that at the ends, so that no weld passes for one
WELD_WIDTHS = (0.4, 2.5)  # against the pattern's, as speeds
FAINTEST = 0.2  # of a landmark in training
FAINTEST_WELD = 8  # times the noise of the ring
OWN_GAIN = 1.25  # a factor: past it, what a landmark lacks or adds is left in the signal as a flaw
SHOULDER = 2.0  # times the usual gain: what looks like so strong a plate is the shoulder of a flaw's signal
DISTURBED = 0.05  # a landmark under a flaw's signal of this share of its own is a poor reference
SPILL = 3.0  # a flaw's signal on the far side of the tube, at most, against its mean size round the tube
SPILL_WALLS = 3.0  # over which that falls to half
TAIL_SCATTER = 0.3  # of a landmark's tail, which is learnt less well than its lobes
WELD_TAIL, WELD_TAIL_WALLS = 0.04, 13  # of its height, and over which that falls to half
LEFT_SHARE, LEFT_WALLS = 0.005, 20  # the height and length of what taking a landmark away may leave
WELD_SHARE, WELD_ALONE = 0.3, 4  # of the strongest signal within so many of its half widths: a weld's least
BEND_WALLS = 0.7  # over which a landmark's edge turns the ring
ROUNDS = 3  # of fitting a plate and the weld beside it, each without the other
MOST_SCALES = 24
FIN_SHARE = 0.2  # of the tallest plate: the most that is put down to fins. A deep crack all round gives more
FIN_NOISES = 3  # deviations of the noise of the ring, which show in the error of any fin

Patterns = dict[LandmarkKind, Pattern]
Columns = tuple[float, float]


@dataclass(frozen=True)
class SeparatedScan:
    scan: TubeScan
    ends: list[LandmarkMatch]
    landmarks: list[LandmarkMatch]  # sheets, supports and welds, in order
    references: list[
        LandmarkMatch
    ]  # the sheets and supports that show the gain and speed best, or else the ends
    gain: float
    local: list[Signal]
    rings: list[Signal]
    allowance: Floats  # how much of the ring may be put down to landmarks and to local flaws
    residue: Floats  # the ring without the landmarks or that

    def welds_within(self, *rings: Signal) -> list[LandmarkMatch]:
        """The flanks of thinning look like welds, so any of these may be a part of the flaw's own signal."""
        return [
            each
            for each in self.landmarks
            if each.pattern.kind == "weld"
            and any(abs(each.column - ring.column) < OWN * ring.scale for ring in rings)
        ]

    @property
    def sure_landmarks(self) -> list[LandmarkMatch]:
        doubtful = self.welds_within(*self.rings)
        return [each for each in self.landmarks if each not in doubtful]


def patterns_of(templates: dict[LandmarkKind, Template]) -> Patterns:
    return {kind: Pattern(kind, np.array(each.values), each.scatter) for kind, each in templates.items()}


def shrunk(values: Floats, allowance: Floats) -> Floats:
    within = np.minimum(values, allowance)  # in place from here, since a long tube's field is large
    return np.asarray(np.subtract(values, np.maximum(within, -allowance, out=within), out=within))


def smoothed(values: Floats, columns: float) -> Floats:
    """Along the last axis, by a running mean."""
    return np.asarray(
        cv2.blur(np.atleast_2d(values), (round(columns) | 1, 1)).reshape(values.shape), values.dtype
    )


def envelope(values: Floats, columns: float) -> Floats:
    """The size of `values`, bridged over their zero crossings."""
    return np.asarray(cv2.dilate(np.abs(values)[None], np.ones((1, 2 * round(columns) + 1)))[0])


def without_leak(local: Floats, ring: Floats, probe: Probe, leak: float) -> Floats:
    """The local signal, less what a probe off the tube's axis makes of a landmark."""
    return shrunk(local, leak * envelope(ring, probe.unit_px))


def find_local(scan: TubeScan, probe: Probe, background: Background) -> list[Signal]:
    # The gain is not known yet, and the noise follows it well enough to set a threshold.
    least = scan.noise / probe.noise * np.array(background.local or [0])
    return find_signals(
        without_leak(scan.local, scan.ring, probe, background.leak), scan.noise, least, probe.wraps
    )


def _far_side(signal: Signal, probe: Probe) -> Floats:
    """The weights of a mean over the third of the sensors that are furthest from it."""
    apart = np.abs(np.arange(probe.sensors) - signal.sensor)
    apart = np.minimum(apart, probe.sensors - apart) if probe.wraps else apart
    far = apart >= np.quantile(apart, 2 / 3)
    return np.asarray(far / far.sum())


def _around(column: float, half: float, columns: int) -> tuple[slice, Floats]:
    """The columns over which something that halves in `half` dies away, and their distances in those."""
    span = slice(max(0, int(column - 30 * half)), min(columns, int(column + 30 * half)))
    return span, np.abs(np.arange(span.start, span.stop) - column) / half


def quiet_ring(scan: TubeScan, probe: Probe, local: list[Signal]) -> tuple[Floats, Floats]:
    """The ring with as little as may be of the `local` flaws, and the most that can remain of them."""
    quiet, columns = scan.ring.astype(np.float64), len(scan.ring)
    spill, taken = np.zeros(columns), np.zeros(columns)
    for signal in local:
        half = max(SPILL_WALLS * probe.unit_px, 2 * signal.scale)
        span, away = _around(signal.column, half, columns)
        share = np.clip(3 - away, 0, 1 - taken[span])
        taken[span] += share
        quiet[span] += share * (_far_side(signal, probe) @ scan.local[:, span])
        own = smoothed(scan.local[:, span][:, away < 1], 2 * signal.scale)
        spill[span] += SPILL * np.abs(own).mean(axis=0).max() / (1 + away**2)
    return quiet, spill


def _without(ring: Floats, sightings: list[LandmarkMatch]) -> Floats:
    ring = ring.copy()
    for sighting in sightings:
        span = sighting.span(len(ring))
        ring[span] -= sighting.signal(span)
    return ring


def _without_ends(ring: Floats, ends: list[LandmarkMatch], scan: TubeScan) -> Floats:
    ring = _without(ring, ends)
    ring[: scan.inside.start] = ring[scan.inside.stop :] = 0
    for end in ends:
        top = end.pattern.top / end.speed
        ring[max(0, int(end.column - top)) : int(end.column + top) + 1] = 0
    return ring


def _scatter(sightings: list[LandmarkMatch], columns: int, probe: Probe) -> Floats:
    """How far the landmarks' signals may be from their patterns."""
    scatter = np.zeros(columns)
    for each in sightings:
        span = each.span(columns)
        size = envelope(each.signal(span), probe.unit_px)
        scatter[span] += np.maximum(
            each.pattern.scatter * size, TAIL_SCATTER * np.minimum(size, CORE * size.max())
        )
    return scatter


def _weld_tails(welds: list[LandmarkMatch], columns: int, probe: Probe) -> Floats:
    """No two welds are alike, so no pattern foretells how far their signals reach."""
    tails, half = np.zeros(columns), WELD_TAIL_WALLS * probe.unit_px
    for weld in welds:
        span, away = _around(weld.column, half, columns)
        tails[span] += WELD_TAIL * weld.gain * weld.pattern.height / (1 + away**2)
    return tails


def _bridged(ring: Floats, allowance: Floats, scan: TubeScan, probe: Probe) -> Floats:
    """Long thinning runs on under landmarks, so what they may explain is measured from a line across them."""
    inside = np.zeros(len(ring), bool)
    inside[scan.inside] = True
    clear = inside & (allowance < scan.noise / np.sqrt(probe.sensors))
    if not clear.any():
        return np.asarray(shrunk(ring, allowance) * inside)
    ring = ring - np.median(ring[clear])
    reach = 8 * probe.unit_px
    level = smoothed(ring * clear, reach) / np.maximum(smoothed(1.0 * clear, reach), 1e-9)
    anchors = clear.copy()
    anchors[[scan.inside.start, scan.inside.stop - 1]] = True  # at 0, if they are not clear
    places = np.flatnonzero(anchors)
    line = np.interp(np.arange(len(ring)), places, level[places] * clear[places])
    return np.asarray(np.where(clear, ring, line + shrunk(ring - line, allowance)) * inside)


def _witnesses(plates: list[LandmarkMatch], ends: list[LandmarkMatch], spill: Floats) -> list[LandmarkMatch]:
    def undisturbed(sighting: LandmarkMatch) -> bool:
        reach = sighting.pattern.half_width
        near = spill[max(0, int(sighting.column - reach)) : int(sighting.column + reach)]
        return bool(near.max() < SPILL * DISTURBED * sighting.gain * sighting.pattern.height)

    return list(filter(undisturbed, plates)) or ends or plates


def _explains(plate: LandmarkMatch, ring: Floats, spill: Floats) -> bool:
    """A flaw's signal has a shoulder that can look like a support. Taking that away leaves more, not less."""
    reach = plate.pattern.half_width
    span = slice(max(0, int(plate.column - reach)), min(len(ring), int(plate.column + reach)))
    before, after = (shrunk(each, spill[span]) for each in (ring[span], ring[span] - plate.signal(span)))
    return bool(after @ after <= before @ before)


def tallest_plate(patterns: Patterns) -> float:
    heights = (pattern.height for kind, pattern in patterns.items() if kind in PLATES)
    return max(heights, default=CORE * patterns["end"].height)


def faintest_rings(background: Background, tallest: float, probe: Probe) -> Floats:
    """For each scale. What is left of a landmark is only so long, and so tells less at longer scales."""
    levels = np.arange(MOST_SCALES)
    learnt = np.array(background.ring or [0])[np.minimum(levels, max(len(background.ring) - 1, 0))]
    left = LEFT_SHARE * tallest * np.minimum(1, LEFT_WALLS * probe.unit_px / (FINEST * 2.0**levels))
    return np.asarray(np.maximum(learnt, left))


@dataclass(frozen=True)
class _Plates:
    ends: list[LandmarkMatch]
    seen: list[LandmarkMatch]
    references: list[LandmarkMatch]
    gain: float
    speed: float

    @property
    def bounded(self) -> list[LandmarkMatch]:
        limits = self.gain / OWN_GAIN, self.gain * OWN_GAIN
        return [replace(each, gain=float(np.clip(each.gain, *limits))) for each in self.seen]


def _find_plates(
    ring: Floats, spill: Floats, scan: TubeScan, probe: Probe, patterns: Patterns, unseen: Sequence[Columns]
) -> _Plates:
    def ends_in(ring: Floats) -> list[LandmarkMatch]:
        fits = (fit_end(ring, patterns["end"], end, SPEEDS) for end in (scan.start, scan.finish) if end)
        return [fit for fit in fits if fit.gain > 0]

    ends = ends_in(ring)
    speed = float(np.mean([end.speed for end in ends])) if ends else 1.0
    speeds = (speed / SPEED_SPREAD, speed * SPEED_SPREAD) if ends else SPEEDS
    kinds = [pattern for pattern in patterns.values() if pattern.kind in PLATES]
    plates = find_landmarks(_without_ends(ring, ends, scan), kinds, speeds, FAINTEST)
    plates = [each for each in plates if each.gain < SHOULDER * np.median([other.gain for other in plates])]
    ends = ends_in(_without(ring, plates))
    references = _witnesses(plates, ends, spill)
    gain = float(np.median([reference.gain for reference in references])) if references else 1.0
    plates = [each for each in plates if each in references or _explains(each, ring, spill)]
    for within in unseen:
        usual = float(np.median([reference.speed for reference in references] or [speed]))
        lag = max(1, round(BEND_WALLS * probe.unit_px))
        if plate := find_under_flaw(_without(ring, plates), kinds, within, usual, gain, lag):
            plates.append(plate)
    return _Plates(ends, plates, references, gain, speed)


def _find_welds(
    ring: Floats, allowance: Floats, noise: float, weld: Pattern, speed: float
) -> list[LandmarkMatch]:
    widths = (speed * WELD_WIDTHS[0], speed * WELD_WIDTHS[1])

    def stands_out(each: LandmarkMatch) -> bool:
        """The flank of thinning's signal has ripples that look like faint welds."""
        at, reach = round(each.column), WELD_ALONE * weld.half_width
        around = np.abs(ring[max(0, at - reach) : at + reach]).max()
        return bool(each.gain * weld.height > max(allowance[at], WELD_SHARE * around))

    return list(filter(stands_out, find_landmarks(ring, [weld], widths, FAINTEST_WELD * noise / weld.height)))


def separate(
    scan: TubeScan, probe: Probe, patterns: Patterns, background: Background, unseen: Sequence[Columns] = ()
) -> SeparatedScan:
    """`unseen` is where the layout has a sheet or support that an earlier look did not find."""
    local = find_local(scan, probe, background)
    quiet, spill = quiet_ring(scan, probe, local)
    noise = scan.noise / np.sqrt(probe.sensors)
    fins = 0 if scan.fins is None else np.minimum(scan.fins[1], FIN_SHARE * tallest_plate(patterns))
    fins = np.where(fins > FIN_NOISES * noise, fins, 0)
    weld = patterns.get("weld") or any_weld(probe.unit_px, probe.end_height)
    welds: list[LandmarkMatch] = []
    for _ in range(ROUNDS):
        plates = _find_plates(_without(quiet, welds), spill, scan, probe, patterns, unseen)
        ring = _without_ends(_without(quiet, plates.bounded), plates.ends, scan)
        allowance = spill + fins + _scatter(plates.ends + plates.bounded, len(ring), probe)
        welds = _find_welds(ring, allowance, noise, weld, plates.speed)
        if not any(_touch(one, other) for one, other in product(welds, plates.seen)):
            break
    allowance += _scatter(welds, len(ring), probe) + _weld_tails(welds, len(ring), probe)
    residue = _bridged(_without(ring, welds), allowance, scan, probe)
    least = plates.gain * faintest_rings(background, tallest_plate(patterns), probe)
    rings = find_signals(residue[None], noise, least, wraps=False)
    landmarks = sorted(plates.seen + welds, key=lambda each: each.column)
    return SeparatedScan(
        scan, plates.ends, landmarks, plates.references, plates.gain, local, rings, allowance, residue
    )


def _touch(one: LandmarkMatch, other: LandmarkMatch) -> bool:
    return abs(one.column - other.column) < one.pattern.half_width + other.pattern.half_width
