"""Where the probe was at each column, and whether it passed all that the tube's layout has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fluxglow.domain.examination import TubeLayout
from fluxglow.methods.mfl.tube.scan import Floats

STEADY_MM = 80.0  # a hand holds its speed for about this far
SPEED_ERROR = 0.005  # of a speed read from a landmark
# How far a landmark may lie from its place: by the drawing's tolerance, by the error in the scale, and by
# a share for each share by which the speed is seen to wander. Past the most, a skipped stretch could hide.
PLACE_MM, SCALE_SHARE, PER_WANDER, MOST_SHARE = 4.0, 0.03, 3.0, 0.14
# A steady pull is held closer. With its scale taken from the layout, each gap must be within this many mm,
# and a share that grows as fast as this with any wander.
STEADY_PLACE_MM, STEADY_PER_WANDER = 8.0, 8.0
CUT_MM = 40.0  # a sheet or support whose centre is this near to where a scan stops cannot be recognised


@dataclass(frozen=True)
class Track:
    step: Floats  # mm from each column to the next
    blind: Floats  # 0 where a landmark shows the speed, up to 1 far from any
    wander: float  # of the speed, as a share
    mm: Floats  # of each column, from the first or, once it is known, from the tube's start
    unseen: tuple[tuple[float, float], ...] = ()  # columns between which a flaw hides a layout's landmark
    seen_mm: float = 0.0  # how much of a layout the scan shows, from the end at which it begins
    seen_error_mm: float = 0.0

    def flipped(self) -> "Track":
        """With its columns counted from the other end."""
        last = len(self.mm) - 1
        unseen = tuple((last - stop, last - first) for first, stop in self.unseen)
        return replace(self, step=self.step[::-1], blind=self.blind[::-1], mm=self.mm[::-1], unseen=unseen)

    def position(self, column: float) -> float:
        at = int(min(max(column, 0), len(self.mm) - 2))
        return float(self.mm[at] + (column - at) * (self.mm[at + 1] - self.mm[at]))

    def step_over(self, column: float, reach: float) -> tuple[float, float]:
        """The mean step within `reach` columns, and its likely error as a share."""
        near = slice(max(0, int(column - reach)), int(column + reach) + 1)
        return float(self.step[near].mean()), float(
            np.hypot(SPEED_ERROR, self.wander * self.blind[near].mean())
        )


@dataclass(frozen=True)
class TrackMark:
    column: float
    required: bool  # the layout must have it, as it must a plain support, and need not a weld


@dataclass(frozen=True)
class Departure:
    from_mm: float
    to_mm: float
    last: bool = False  # no landmark was seen after it, as when the probe has stuck


def follow(speeds: dict[float, float], columns: int, mm_per_column: float, origin: float) -> Track:
    """From the speeds seen at some columns. Between them it tends to their mean."""
    seen, logs = np.array(sorted((speeds or {-np.inf: 1.0}).items())).T
    logs, every = np.log(logs), np.arange(columns)
    after = np.searchsorted(seen, every)
    sides = np.clip([after - 1, after], 0, len(seen) - 1)
    near = np.exp(-(((every - seen[sides]) * mm_per_column / STEADY_MM) ** 2) / 2)
    near[1, sides[0] == sides[1]] = 0
    usual = logs.mean()
    local = usual + (near * (logs[sides] - usual)).sum(axis=0) / np.maximum(near.sum(axis=0), 1)
    step = mm_per_column * np.exp(local)
    wander = float(logs.std(ddof=1)) if len(logs) > 1 else MOST_SHARE
    track = Track(step, np.sqrt(1 - near.max(axis=0) ** 2), wander, np.cumsum(step))
    return replace(track, mm=track.mm - track.position(origin))


def _pinned(track: Track, pins: list[tuple[float, float]]) -> Track:
    """The track through `pins` of column and mm. The speed gives most where it was seen least."""
    step, gives, misses = track.step.copy(), track.blind + 0.1, []
    for (first, first_mm), (last, last_mm) in pairwise(pins):
        gap = slice(round(first), round(last))
        miss = last_mm - first_mm - (track.position(last) - track.position(first))
        # Landmarks stand a little off their drawn places, so the speed takes up only what wander explains.
        weight = (doubt := (track.wander * gives[gap].mean() * (last_mm - first_mm)) ** 2) / (doubt + 2)
        step[gap] += weight * miss * gives[gap] / gives[gap].sum()
        misses.append(max(abs(miss) - PLACE_MM / 2, 0) / (last_mm - first_mm))
    pinned = replace(
        track, step=step, mm=np.cumsum(step), wander=max(track.wander, float(np.max(misses)) / 2)
    )
    off = [mm - pinned.position(column) for column, mm in pins]
    return replace(
        pinned, mm=pinned.mm + np.interp(np.arange(len(step)), [column for column, _ in pins], off)
    )


def _odd_gap(track: Track, pins: list[tuple[float, float]]) -> Departure | None:
    """A short skip shortens one gap alone, where an error in the scale changes them all alike."""
    drawn, seen = np.diff([(mm, track.position(column)) for column, mm in pins], axis=0).T
    scale = np.quantile(seen / drawn, 0.5, weights=drawn, method="inverted_cdf")
    share = STEADY_PER_WANDER * max(track.wander - SPEED_ERROR, 0)
    excess = np.abs(seen - scale * drawn) - STEADY_PLACE_MM - share * drawn
    at = int(excess.argmax())
    return None if excess[at] <= 0 else Departure(pins[at][1], pins[at + 1][1])


@dataclass(frozen=True)
class Evidence:
    """What a scan shows of the tube's construction, in columns."""

    start: float
    stop: float  # the far end, or else the scan's last column
    far_end: bool
    marks: Sequence[TrackMark]
    hidden: Sequence[tuple[float, float]]  # spans in which a flaw's signal could hide a landmark

    def flipped(self, columns: int) -> "Evidence":
        last = columns - 1
        marks = [replace(mark, column=last - mark.column) for mark in self.marks]
        hidden = [(last - stop, last - first) for first, stop in self.hidden]
        return Evidence(last - self.stop, last - self.start, self.far_end, marks, hidden)


def _walk(track: Track, seen: Evidence, layout: TubeLayout) -> Track | Departure:
    """From landmark to landmark, until the layout or the scan ends."""
    share = min(SCALE_SHARE + PER_WANDER * track.wander, MOST_SHARE)
    places, stop = np.array([track.position(mark.column) for mark in seen.marks]), track.position(seen.stop)
    required = np.array([mark.required and bool(layout.landmarks_mm) for mark in seen.marks], bool)
    covered = np.array([[track.position(column) for column in span] for span in seen.hidden]).reshape(-1, 2)
    closed = seen.far_end and not layout.open_end
    pins, unseen, most = [(seen.start, 0.0)], [], layout.length_mm
    for number, wanted in enumerate((*layout.landmarks_mm, layout.length_mm)):
        last, last_mm = track.position(pins[-1][0]), pins[-1][1]
        expected, room = last + wanted - last_mm, PLACE_MM + share * (wanted - last_mm)
        is_end, ahead = number == len(layout.landmarks_mm), required & (places > last)
        departure = Departure(last_mm, wanted, last=not ahead.any())
        if is_end and not closed:
            # A leg's scan may run on as far as it likes. Any other tube's would have shown its far end.
            if (ahead & (places < expected - room)).any() or (stop > expected + room and not layout.open_end):
                return departure
            break
        nearest = seen.marks[int(np.abs(places - expected).argmin())].column if seen.marks else np.inf
        column = seen.stop if is_end else nearest
        if pins[-1][0] < column < np.inf and abs(track.position(column) - expected) <= room:
            if (ahead & (places < track.position(column))).any():
                return departure
            pins.append((column, wanted))
        elif not closed and stop < expected + room + CUT_MM and not ahead.any():
            most = wanted - 2 * PLACE_MM  # the scan has not shown that it came so far
            break
        elif is_end or not ((covered[:, 0] < expected + room) & (covered[:, 1] > expected - room)).any():
            return departure
        else:
            first, final = np.searchsorted(track.mm, (expected - room, expected + room)).tolist()
            unseen.append((first, final))
    if len(pins) > 1 and (odd := _odd_gap(track, pins)):
        return odd
    beyond = stop - track.position(pins[-1][0])
    return replace(
        _pinned(track, pins) if len(pins) > 1 else track,
        unseen=tuple(unseen),
        seen_mm=min(pins[-1][1] + beyond, most),
        seen_error_mm=PLACE_MM + min(track.wander, SCALE_SHARE) * beyond if most == layout.length_mm else 0,
    )


def match(track: Track, seen: Evidence, layout: TubeLayout) -> Track | Departure:
    """The track that passes each landmark at its place, from either end, or where none does."""
    forwards = _walk(track, seen, layout)
    if isinstance(forwards, Track) or layout.open_end:
        return forwards
    backwards = _walk(track, seen, _mirrored(layout))
    return (
        replace(backwards, mm=layout.length_mm - backwards.mm) if isinstance(backwards, Track) else forwards
    )


def _mirrored(layout: TubeLayout) -> TubeLayout:
    return replace(layout, landmarks_mm=tuple(layout.length_mm - mm for mm in reversed(layout.landmarks_mm)))


def match_from_last(track: Track, seen: Evidence, layout: TubeLayout) -> Track | Departure:
    """For a scan that shows an end only where it stops. A leg has but one end, so that is its start."""
    back = replace(track.flipped(), mm=track.position(seen.stop) - track.mm[::-1])
    own = layout if layout.open_end else _mirrored(layout)
    matched = match(back, seen.flipped(len(track.mm)), own)
    if isinstance(matched, Departure):
        return matched
    return replace(matched, mm=matched.mm if layout.open_end else layout.length_mm - matched.mm).flipped()
