"""Calibrates a scan on its landmarks, which also show that a working probe saw the whole tube."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fluxglow.domain.cause import Cause
from fluxglow.domain.examination import TubeLayout
from fluxglow.methods.mfl.causes import CHECK_NOT_MADE
from fluxglow.methods.mfl.tube import causes
from fluxglow.methods.mfl.tube.features import Measured, Pull, measure_local, measure_ring
from fluxglow.methods.mfl.tube.scan import SensorFault, TubeScan
from fluxglow.methods.mfl.tube.search import MOST_SIGNALS, OWN, Signal
from fluxglow.methods.mfl.tube.separation import Columns, Patterns, SeparatedScan, separate
from fluxglow.methods.mfl.tube.settings import Layout, Probe, TubeSettings
from fluxglow.methods.mfl.tube.standstill import up_to_standstill
from fluxglow.methods.mfl.tube.track import (
    Departure,
    Evidence,
    Track,
    TrackMark,
    follow,
    match,
    match_from_last,
)

# Against training. Inside these a pull is corrected, and outside them it cannot pass.
GAIN_RANGE = (0.4, 2.0)
MAGNET_RANGE = (0.65, 1.5)  # the gain of the landmarks over that of the noise
SPEED_RANGE = (0.65, 1.5)
UNSTEADY = 1.3  # a factor, between one landmark's gain and the scan's
GAIN_ERROR = 0.015  # at best
END_GAIN_ERROR = 0.08  # with no sheet or support to show it
MOST_RING_ERROR = 0.12  # that landmarks add to a ring over them: the sizer knows no more
PER_MAGNET = 0.2  # steel is not linear, so a weak magnet weakens flaws and landmarks by different shares


@dataclass(frozen=True)
class ScanCalibration:
    seen: SeparatedScan
    probe: Probe
    track: Track
    follows_layout: bool  # over the whole of it
    placed: bool  # the track counts from the tube's start
    magnet: float
    speed: float
    gain_error: float
    out_of_range: list[Cause]  # why no size in the scan can be trusted
    incomplete: list[Cause]  # why some of the tube may not have been inspected

    @property
    def measures(self) -> dict[str, float]:
        """Each against training."""
        measures = {"gain": self.seen.gain, "magnet": self.magnet, "speed": self.speed}
        return {name: round(value, 3) for name, value in measures.items()} if self.seen.references else {}

    def _pull(self, signal: Signal, noise: float, error: float = 0.0) -> Pull:
        step = self.track.step_over(signal.column, OWN * signal.scale)
        return Pull(*step, self.seen.gain, float(np.hypot(self.gain_error, error)), noise)

    def measure_local(self, signal: Signal) -> Measured:
        scan, pull = self.seen.scan, self._pull(signal, self.seen.scan.noise)
        return measure_local(scan.local, signal.column, signal.sensor, self.probe, pull, scan.inside)

    def landmark_error(self, signal: Signal) -> float:
        """As a share of a ring's signal. What was put down to landmarks under it may be its own."""
        near = slice(max(0, int(signal.column - 2 * signal.scale)), int(signal.column + 2 * signal.scale) + 1)
        return float(self.seen.allowance[near].mean() / abs(signal.response) / 4)

    def measure_ring(self, signal: Signal) -> Measured:
        error = min(self.landmark_error(signal), MOST_RING_ERROR)
        pull = self._pull(signal, self.seen.scan.noise / np.sqrt(self.probe.sensors), error)
        return measure_ring(self.seen.residue, signal.column, signal.scale, pull)


def _outside(value: float, limits: tuple[float, float]) -> bool:
    return not limits[0] <= value <= limits[1]


def _out_of_range(seen: SeparatedScan, magnet: float, speeds: list[float]) -> Iterator[Cause]:
    if not seen.references:
        yield causes.NO_TUBE()
        return
    if _outside(seen.gain, GAIN_RANGE):
        yield causes.GAIN_OUT_OF_RANGE(percent=round(100 * seen.gain))
    elif _outside(magnet, MAGNET_RANGE):
        yield causes.MAGNET_OUT_OF_RANGE(percent=round(100 * magnet))
    oddest = max(seen.references, key=lambda reference: abs(np.log(reference.gain / seen.gain)))
    if _outside(share := oddest.gain / seen.gain, (1 / UNSTEADY, UNSTEADY)):
        yield causes.GAIN_UNSTEADY(
            column=round(seen.scan.stored_column(oddest.column)), percent=round(100 * share)
        )
    if wild := [speed for speed in speeds if _outside(speed, SPEED_RANGE)]:
        yield causes.SPEED_OUT_OF_RANGE(percent=round(100 * wild[0]))


def _sensor_fault(fault: SensorFault, seen: SeparatedScan) -> Cause:
    sensors, columns = np.flatnonzero(fault.where.any(axis=1)), np.flatnonzero(fault.where.any(axis=0))
    first, last = sorted(round(seen.scan.stored_column(column)) for column in columns[[0, -1]])
    if fault.by_part:
        return causes.CLIPPED(first=first, last=last)
    named = f"sensor {sensors[0]}" + (f" and {len(sensors) - 1} more are" if len(sensors) > 1 else " is")
    return causes.SENSOR_FAULT(sensors=named, problem=fault.problem, first=first, last=last)


def _along(
    seen: SeparatedScan, track: Track, layouts: list[TubeLayout]
) -> tuple[Track | Departure, TubeLayout]:
    """The track through the first of `layouts` that fits, or else how far the best of them does."""
    start, finish = seen.scan.start, seen.scan.finish
    evidence = Evidence(
        start.column if start else 0,
        finish.column if finish else len(track.mm) - 1,
        bool(start and finish),
        [TrackMark(each.column, each in seen.references) for each in seen.landmarks],
        [(s.column - OWN * s.scale, s.column + OWN * s.scale) for s in (*seen.local, *seen.rings)],
    )
    matches = [((match if start else match_from_last)(track, evidence, each), each) for each in layouts]
    return max(
        matches,
        key=lambda each: np.inf if isinstance(each[0], Track) else each[0].from_mm,
        default=(Departure(0, 0), TubeLayout(0, ())),
    )


def _coverage(scan: TubeScan, matched: Track | Departure, layout: TubeLayout, source: str) -> Iterator[Cause]:
    """Why the scan does not show the whole of `layout`. It shows at least one end."""
    seen_mm = round(matched.seen_mm if isinstance(matched, Track) else matched.from_mm)
    restricted = causes.RESTRICTED(seen_mm=seen_mm, length_mm=round(layout.length_mm))
    if not layout.open_end and not (scan.start and scan.finish):
        if scan.start:
            yield restricted
        yield causes.END_MISSING(end="far end" if scan.start else "first end", seen_mm=seen_mm)
    elif isinstance(matched, Departure):
        if layout.open_end and matched.last:
            yield restricted
        yield causes.LAYOUT_MISMATCH(source=source, from_mm=matched.from_mm, to_mm=matched.to_mm)
    elif not matched.seen_mm + matched.seen_error_mm >= layout.length_mm:
        yield restricted


def calibrate_scan(
    seen: SeparatedScan,
    probe: Probe,
    trained: list[Layout],
    expected: TubeLayout | None = None,
    *,
    trusts_welds: bool = True,
) -> ScanCalibration:
    """The scan must follow the `expected` layout or, with none, one of those `trained` on."""
    scan = seen.scan
    speeds = {each.column: each.speed for each in (*seen.ends, *seen.references)}
    track = follow(speeds, len(scan.ring), probe.mm_per_column, scan.start.column if scan.start else 0)
    incomplete = [_sensor_fault(fault, seen) for fault in scan.faults]
    if not scan.gains_known and seen.references:
        incomplete.append(CHECK_NOT_MADE(check="sensors' gains"))
    follows, placed = False, bool(scan.start)
    if scan.start or scan.finish:
        layouts = (
            [expected] if expected else [TubeLayout(t.length_mm, tuple(t.landmarks_mm)) for t in trained]
        )
        marked = seen if trusts_welds else replace(seen, landmarks=seen.sure_landmarks)
        matched, layout = _along(marked, track, layouts)
        source = "the recipe's tube" if expected else "the tubes that were trained on"
        if isinstance(matched, Track) and layout.open_end:
            matched = up_to_standstill(matched, scan, probe, layout)
        incomplete += (unseen := list(_coverage(scan, matched, layout, source)))
        if isinstance(matched, Track):
            track, follows, placed = matched, not unseen, True
    elif seen.references:
        incomplete.append(causes.END_MISSING(end="ends", seen_mm=0))
    if max(len(seen.local), len(seen.rings)) > MOST_SIGNALS:
        incomplete.append(causes.TOO_MANY_SIGNALS(count=MOST_SIGNALS))
    magnet = seen.gain * probe.noise * scan.sparseness / scan.noise
    logs = np.log([reference.gain for reference in seen.references] or [1])
    errors = [
        GAIN_ERROR,
        logs.std(),
        PER_MAGNET * np.log(magnet),
        END_GAIN_ERROR * any(reference.pattern.kind == "end" for reference in seen.references),
    ]
    return ScanCalibration(
        seen,
        probe,
        track,
        follows,
        placed,
        magnet,
        float(track.step.mean() / probe.mm_per_column),
        float(np.linalg.norm(errors)),
        list(_out_of_range(seen, magnet, list(speeds.values()))),
        incomplete,
    )


def read_tube(
    scan: TubeScan, settings: TubeSettings, patterns: Patterns, expected: TubeLayout | None = None
) -> ScanCalibration:
    """With a second look wherever the layout has a landmark that a flaw hides."""
    # Models of format 2 let any weld stand for a support. Their sizes rest on that, so they still do.
    probe, trusts_welds = settings.probe, settings.sizer_kind == 1

    def look(unseen: Sequence[Columns] = ()) -> ScanCalibration:
        seen = separate(scan, probe, patterns, settings.background, unseen)
        return calibrate_scan(seen, probe, settings.layouts, expected, trusts_welds=trusts_welds)

    pull = look()
    return look(pull.track.unseen) if pull.track.unseen else pull
