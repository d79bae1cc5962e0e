"""The detector for whole tubes: a search at every scale between landmarks, and sizers from solved fields."""

from dataclasses import dataclass, replace

import numpy as np

from fluxglow.artifacts.model import Model
from fluxglow.domain.examination import Expectation
from fluxglow.domain.frame import Frame, PixelFormat
from fluxglow.domain.result import Kind
from fluxglow.domain.scene import Landmark
from fluxglow.methods.mfl.flaw import Flaw, Interval, Survey, scene_of
from fluxglow.methods.mfl.harmless import field_of
from fluxglow.methods.mfl.reference import require_same
from fluxglow.methods.mfl.tube.calibration import ScanCalibration, read_tube
from fluxglow.methods.mfl.tube.faint import faint_local, faint_rings, may_be_local
from fluxglow.methods.mfl.tube.features import WINDOW, Measured, offsets_round
from fluxglow.methods.mfl.tube.harmless import excerpt, is_harmless
from fluxglow.methods.mfl.tube.masking import local_masks, ring_masks
from fluxglow.methods.mfl.tube.reference import reference_values
from fluxglow.methods.mfl.tube.scan import prepare
from fluxglow.methods.mfl.tube.search import MOST_SIGNALS, OWN, Signal
from fluxglow.methods.mfl.tube.separation import patterns_of, tallest_plate
from fluxglow.methods.mfl.tube.settings import TubeSettings
from fluxglow.methods.mfl.tube.sizing import BOUNDS, SURELY_DEEP, GraphName, TubeEstimate, distance

REFERENCE_TOLERANCE = 0.01
LONGEST_LOCAL = 4.0  # walls: the scale of a signal that is too long for the local sizer's filters
WIDEST_PIT = 4.5  # walls: a wider flaw is thinning
END_WALLS = 2.0  # that must lie between a flaw's lobes and the tube's end
NEIGHBOUR = 0.1  # of a signal: another this strong within its window spoils its size
# The share of a ring's signal that the landmarks under it may put in doubt. Past it, simulated thinning was
# often deeper than its interval. Long thinning is sized by finer differences of shape, so it bears less.
SWAMPED, LONG_SWAMPED = 0.06, 0.02
TOO_FAINT = "the signal is too faint to be sized"
MASKING = "its signal may hide that of another flaw"
NEARBY = 0.25  # of the sensors: those to either side of a flaw that its size rests on
UNSIZED_ROWS = 3.0
ARRAY_EDGE = 1.5  # sensors


@dataclass(frozen=True)
class _Sized:
    graph: GraphName
    signal: Signal
    measured: Measured
    estimate: TubeEstimate | None = None
    doubt: str | None = None
    certain: bool = False  # whatever the doubt, it is no shallower than its interval


class TubeDetector:
    knows_landmarks = True
    pixel_format = PixelFormat(channels=1, sample="uint16")

    def __init__(self, model: Model) -> None:
        self.settings = model.settings(TubeSettings)
        require_same(reference_values(), self.settings.reference, "features", REFERENCE_TOLERANCE)
        self.wall_mm = self.settings.wall_mm
        self._probe, self._patterns = self.settings.probe, patterns_of(self.settings.templates)
        self._tallest = tallest_plate(self._patterns)
        self._graphs = {name: model.graph(name) for name in self.settings.domains}

    def survey(self, frame: Frame, expected: Expectation) -> Survey:
        probe = self._probe
        pull = read_tube(prepare(frame, probe), self.settings, self._patterns, expected.tube)
        scan, sized = pull.seen.scan, [*self._flaws("ring", pull), *self._flaws("local", pull)]
        sized += self._faint(pull)
        sized.sort(key=lambda each: each.measured.column)
        step = probe.mm_per_column * pull.speed
        scene = scene_of(frame, scan.local.shape, step, probe.mm_per_sensor, probe.wraps)
        first, last = sorted(
            round(scan.stored_column(at)) for at in (scan.inside.start, scan.inside.stop - 1)
        )
        return Survey(
            scene.model_copy(update={"landmarks": _landmarks(pull) if pull.placed else []}),
            [self._placed(each, pull) for each in sized],
            [*pull.out_of_range, *pull.incomplete],
            pull.measures,
            pull.track.mm[:: -1 if scan.reversed else 1] if pull.placed else None,
            (first, last + 1),
        )

    def _flaws(self, graph: GraphName, pull: ScanCalibration) -> list[_Sized]:
        signals = (pull.seen.rings if graph == "ring" else pull.seen.local)[:MOST_SIGNALS]
        if examples := [field_of(example) for example in self.settings.harmless.get(graph, [])]:
            background = self.settings.background
            signals = [each for each in signals if not is_harmless(excerpt(each, pull, background), examples)]
        return [self._flaw(graph, signal, pull) for signal in signals]

    def _faint(self, pull: ScanCalibration) -> list[_Sized]:
        seen, probe, background = pull.seen, self._probe, self.settings.background
        rings = faint_rings(seen, probe, background, self._tallest)
        local = faint_local(seen, probe, background)
        return [
            *(_Sized("ring", each, pull.measure_ring(each), doubt=TOO_FAINT) for each in rings),
            *(_Sized("local", each, pull.measure_local(each), doubt=TOO_FAINT) for each in local),
        ]

    def _flaw(self, graph: GraphName, signal: Signal, pull: ScanCalibration) -> _Sized:
        flaw = _Sized(
            graph, signal, pull.measure_ring(signal) if graph == "ring" else pull.measure_local(signal)
        )
        if flaw.signal.response < 0:
            return replace(flaw, doubt="the signal is not that of a flaw or of a known landmark")
        if flaw.graph not in self._graphs:
            return replace(flaw, doubt="the model does not size")
        kind = self.settings.sizer_kind
        answer = self._graphs[flaw.graph].run(
            (flaw.measured.features if kind == 1 else flaw.measured.inputs)[None]
        )
        estimate = TubeEstimate.of(answer[0], self._probe.unit_mm, BOUNDS[kind])
        if pull.out_of_range:
            return replace(flaw, estimate=estimate.doubted(), doubt="the probe's gain or speed is in doubt")
        doubt = self._spoiled(flaw, pull) or self._unfamiliar(flaw)
        if doubt and flaw.measured.amplitude > self.settings.domains[flaw.graph].strongest_shallow:
            return replace(flaw, estimate=estimate.at_least(SURELY_DEEP), doubt=doubt, certain=True)
        if not doubt and (doubt := self._reads_shallow(flaw, pull)):
            return replace(flaw, estimate=replace(estimate, worst_depth=1), doubt=doubt, certain=True)
        return replace(flaw, estimate=estimate.doubted() if doubt else estimate, doubt=doubt)

    def _reads_shallow(self, flaw: _Sized, pull: ScanCalibration) -> str | None:
        """Why it may be far deeper than it reads. It is no shallower, so it can still fail."""
        signal, seen, probe, background = flaw.signal, pull.seen, self._probe, self.settings.background
        if flaw.graph == "local":
            if (np.abs(seen.scan.kinks - signal.column) < OWN * signal.scale).any():
                return "a sensor over it may have dropped out for a moment"
            return MASKING if local_masks(flaw.measured, seen, probe, background) else None
        if seen.welds_within(signal):
            return "a part of its signal may have been taken for a weld"
        is_long = signal.scale > LONGEST_LOCAL * probe.unit_px
        if pull.landmark_error(signal) > (LONG_SWAMPED if is_long else SWAMPED):
            return "a part of its signal may have been taken for that of a landmark"
        if may_be_local(signal, seen, probe, background):
            return TOO_FAINT
        return MASKING if ring_masks(flaw.measured, seen, probe, background, self._tallest) else None

    def _spoiled(self, flaw: _Sized, pull: ScanCalibration) -> str | None:
        """By what lies round it."""
        signal, probe = flaw.signal, self._probe
        reach = max(WINDOW * probe.unit_px, OWN * signal.scale)
        columns = slice(max(0, int(signal.column - reach)), int(signal.column + reach) + 1)
        faults = pull.seen.scan.faults
        if any(first < columns.stop and last > columns.start for first, last in pull.track.unseen):
            return "it hides a sheet or support, whose signal could not be taken away"
        inside, clear = pull.seen.scan.inside, END_WALLS * probe.unit_px + 2 * signal.scale
        if not inside.start + clear < signal.column < inside.stop - clear:
            return "the tube's end cuts its signal"
        if (fins := pull.seen.scan.fins) is not None:
            height, error = fins[:, columns].max(axis=1)
            if not probe.finned and height > pull.seen.scan.noise / 2:
                return "it lies under fins, and the model was trained on plain tubes"
            narrow = signal.scale <= LONGEST_LOCAL * probe.unit_px
            if flaw.graph == "ring" and narrow and error > NEIGHBOUR * signal.response:
                return "its signal cannot be told exactly from that of the fins"
        if flaw.graph == "ring" and not probe.wraps:
            return "it spans the array, so its extent is not known"
        if flaw.graph == "ring":
            lost = (f for f in faults if f.where[:, columns].any(axis=1).mean() > NEARBY)
            return next((f"the sensors over it are {fault.problem}" for fault in lost), None)
        sensors = np.abs(offsets_round(signal.sensor, probe)) <= NEARBY * probe.sensors
        if fault := next((fault for fault in faults if fault.where[sensors, columns].any()), None):
            return f"a sensor over it is {fault.problem}"
        if not probe.wraps and not ARRAY_EDGE < flaw.measured.sensor < probe.sensors - 1 - ARRAY_EDGE:
            return "it lies at the edge of the array, and may run on beyond it"
        for other in pull.seen.local:
            near = other is not signal and abs(other.column - signal.column) < reach + other.scale
            if near and abs(other.response) > NEIGHBOUR * signal.response:
                return "the signal overlaps another"
        return None

    def _unfamiliar(self, flaw: _Sized) -> str | None:
        domain = self.settings.domains[flaw.graph]
        if flaw.graph == "local" and flaw.signal.scale > LONGEST_LOCAL * self._probe.unit_px:
            return "thinning on one side of the tube cannot be sized"
        if not flaw.measured.lopsided <= domain.lopsided:
            return "the signal is lopsided, and may be from an oblique crack, tapered wear or several pits"
        if not distance(domain, flaw.measured) <= domain.distance:
            return "the signal's shape is unlike any that was trained on"
        return None

    def _kind(self, flaw: _Sized) -> Kind:
        if flaw.signal.response < 0:
            return "flaw"
        if flaw.signal.scale > LONGEST_LOCAL * self._probe.unit_px:
            return "thinning"
        if flaw.estimate is None or (flaw.graph == "local" and self._unfamiliar(flaw)):
            return "flaw"
        if flaw.estimate.width.value > WIDEST_PIT * self._probe.unit_mm:
            return "thinning"
        return "crack" if flaw.estimate.pit < 0.5 else "pit" if flaw.graph == "local" else "thinning"

    def _placed(self, flaw: _Sized, pull: ScanCalibration) -> Flaw:
        probe, scan, measured, estimate = self._probe, pull.seen.scan, flaw.measured, flaw.estimate
        span, step = probe.sensors * probe.mm_per_sensor, measured.pull.step_mm
        if estimate and flaw.graph == "ring":
            estimate = replace(estimate, length=Interval(span, span, span))
        rows, columns = probe.sensors if flaw.graph == "ring" else UNSIZED_ROWS, 2 * flaw.signal.scale
        if estimate:
            rows, columns = estimate.length.value / probe.mm_per_sensor, estimate.width.value / step
        found = Flaw(
            self._kind(flaw),
            scan.stored_column(measured.column),
            None if flaw.graph == "ring" else measured.sensor,
            extent_px=(columns, rows),
            box_px=(max(columns, 4 * flaw.signal.scale), rows + 2),
            score=flaw.signal.strength / (1 + flaw.signal.strength),
            amplitude=float(np.abs(measured.responses).max() * pull.seen.gain),
            doubt=flaw.doubt,
            certain=flaw.certain or not flaw.doubt,
        )
        if not (estimate and (wall := probe.wall_mm)):
            return found
        sizes = {"length": estimate.length, "width": estimate.width, "depth": estimate.depth.times(wall)}
        return replace(found, sizes=sizes, worst_depth=estimate.worst_depth * wall, side=estimate.side)


def _landmarks(pull: ScanCalibration) -> list[Landmark]:
    seen = pull.seen
    return [
        Landmark(
            kind=each.pattern.kind,
            x_px=round(seen.scan.stored_column(each.column)),
            position_mm=round(pull.track.position(each.column), 1),
        )
        for each in sorted([*seen.ends, *seen.sure_landmarks], key=lambda each: each.column)
    ]
