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


@dataclass(frozen=True)
class Track:
    step: Floats  # mm from each column to the next
    blind: Floats  # 0 where a landmark shows the speed, up to 1 far from any
    wander: float  # of the speed, as a share
    mm: Floats  # of each column, from the first or, once it is known, from the tube's start
    unseen: tuple[tuple[float, float], ...] = ()  # columns between which a flaw hides a layout's landmark

    def position(self, column: float) -> float:
        at = int(np.clip(column, 0, len(self.mm) - 2))
        return float(self.mm[at] + (column - at) * (self.mm[at + 1] - self.mm[at]))

    def step_over(self, column: float, reach: float) -> tuple[float, float]:
        """The mean step within `reach` columns, and its likely error as a share."""
        near = slice(max(0, int(column - reach)), int(column + reach) + 1)
        return float(self.step[near].mean()), float(
            np.hypot(SPEED_ERROR, self.wander * self.blind[near].mean())
        )


@dataclass(frozen=True)
class Mark:
    column: float
    required: bool  # the layout must have it, as it must a plain support, and need not a weld


@dataclass(frozen=True)
class Departure:
    from_mm: float
    to_mm: float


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
        trust = (doubt := (track.wander * gives[gap].mean() * (last_mm - first_mm)) ** 2) / (doubt + 2)
        step[gap] += trust * miss * gives[gap] / gives[gap].sum()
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


def _walk(
    track: Track,
    ends: tuple[float, float],
    marks: Sequence[Mark],
    hidden: Sequence[tuple[float, float]],
    layout: TubeLayout,
) -> Track | Departure:
    share = min(SCALE_SHARE + PER_WANDER * track.wander, MOST_SHARE)
    places = np.array([track.position(mark.column) for mark in marks])
    required = np.array([mark.required and bool(layout.landmarks_mm) for mark in marks], bool)
    covered = np.array([[track.position(column) for column in span] for span in hidden]).reshape(-1, 2)
    pins, unseen = [(ends[0], 0.0)], []
    for wanted in (*layout.landmarks_mm, layout.length_mm):
        last, last_mm = track.position(pins[-1][0]), pins[-1][1]
        expected, room = last + wanted - last_mm, PLACE_MM + share * (wanted - last_mm)
        if wanted == layout.length_mm:
            column = ends[1]
        else:
            column = marks[int(np.abs(places - expected).argmin())].column if marks else np.inf
        if column > pins[-1][0] and column < np.inf and abs(track.position(column) - expected) <= room:
            if (required & (places > last) & (places < track.position(column))).any():
                return Departure(last_mm, wanted)
            pins.append((column, wanted))
        elif (
            wanted == layout.length_mm
            or not ((covered[:, 0] < expected + room) & (covered[:, 1] > expected - room)).any()
        ):
            return Departure(last_mm, wanted)
        else:
            first, final = np.searchsorted(track.mm, (expected - room, expected + room)).tolist()
            unseen.append((first, final))
    return _odd_gap(track, pins) or replace(_pinned(track, pins), unseen=tuple(unseen))


def match(
    track: Track,
    ends: tuple[float, float],
    marks: Sequence[Mark],
    hidden: Sequence[tuple[float, float]],
    layout: TubeLayout,
) -> Track | Departure:
    """The track that passes each landmark at its place, from either end, or where none does.

    A landmark is excused where it would be `hidden` by a flaw's signal, which are spans of columns.
    """
    forwards = _walk(track, ends, marks, hidden, layout)
    if isinstance(forwards, Track):
        return forwards
    length = layout.length_mm
    mirrored = TubeLayout(length, tuple(length - mm for mm in reversed(layout.landmarks_mm)))
    backwards = _walk(track, ends, marks, hidden, mirrored)
    return replace(backwards, mm=length - backwards.mm) if isinstance(backwards, Track) else forwards
