"""Labelled flaws, each with its signal."""

from dataclasses import dataclass, field

import numpy as np

from fluxglow.methods.mfl.tube.calibration import ScanCalibration
from fluxglow.methods.mfl.tube.features import LOPSIDED, Measured, local_filters, window_at
from fluxglow.methods.mfl.tube.harmless import Excerpt, excerpt
from fluxglow.methods.mfl.tube.scan import Floats, TubeScan
from fluxglow.methods.mfl.tube.search import Signal
from fluxglow.methods.mfl.tube.settings import Background
from fluxglow_training.datasets.samples import MflLabel, MflSample
from fluxglow_training.mfl.tube.construction import sound_columns
from fluxglow_training.mfl.tube.probe import in_scan

NEAR = 4  # walls, beyond half its width: how far from its label a flaw's signal may be centred


@dataclass(frozen=True)
class Known:
    sample: MflSample
    label: MflLabel
    identity: tuple[object, ...]  # the same in every pull of one flaw
    ring: bool
    measured: Measured
    window: Floats  # the sensors round a local flaw, at the usual gain
    offsets_mm: Floats  # of its columns from the flaw's centre
    excerpt: Excerpt


@dataclass(frozen=True, eq=False)
class Stray:
    """A signal that has no label."""

    sample: MflSample
    ring: bool
    excerpt: Excerpt
    may_be_flaw: bool  # it is like metal loss, or may belong to a labelled flaw


def _signal_of(label: MflLabel, signals: list[Signal], pull: ScanCalibration) -> Signal | None:
    if label.x_px is None:
        return max(signals, key=lambda signal: signal.strength, default=None)
    probe, column, sensor = pull.probe, label.x_px, label.y_px
    reach = NEAR * probe.unit_px + (label.width_mm or 0) / probe.mm_per_column / 2

    def distance(signal: Signal) -> float:
        rows = 0 if sensor is None or signal in pull.seen.rings else abs(signal.sensor - sensor)
        rows = min(rows, probe.sensors - rows) if probe.wraps else rows
        return float(np.hypot((signal.column - column) * probe.mm_per_column, rows * probe.mm_per_sensor))

    near = (signal for signal in signals if abs(signal.column - column) <= max(reach, signal.scale))
    return min(near, key=distance, default=None)


def _identity(sample: MflSample, label: MflLabel, scan: TubeScan) -> tuple[object, ...]:
    """Flaws of one tube that are described alike, as by a depth alone, are told apart by their order."""

    def described(flaw: MflLabel) -> tuple[object, ...]:
        return flaw.kind, flaw.side, flaw.length_mm, flaw.width_mm, flaw.depth_mm

    alike = [flaw for flaw in sample.flaws if described(flaw) == described(label)]
    alike.sort(key=lambda flaw: in_scan(flaw, scan).x_px or 0)
    return sample.specimen, *described(label), alike.index(label)


def _known(
    sample: MflSample, label: MflLabel, signal: Signal, pull: ScanCalibration, background: Background
) -> Known:
    seen, ring = pull.seen, signal in pull.seen.rings
    measured = pull.measure_ring(signal) if ring else pull.measure_local(signal)
    window, first = window_at(
        seen.scan.local, measured.column, local_filters(pull.probe, measured.pull.step_mm)[1]
    )
    offsets = (first + np.arange(window.shape[1]) - measured.column) * measured.pull.step_mm
    identity, own = _identity(sample, label, seen.scan), excerpt(signal, pull, background)
    return Known(sample, label, identity, ring, measured, window / seen.gain, offsets, own)


def _stray(sample: MflSample, signal: Signal, pull: ScanCalibration, background: Background) -> Stray:
    ring = signal in pull.seen.rings
    measured = pull.measure_ring(signal) if ring else pull.measure_local(signal)
    sound = sound_columns(sample, pull.seen.scan, pull.probe)
    like_loss = signal.response > 0 and measured.lopsided <= LOPSIDED
    may_be_flaw = like_loss or not sound.take(round(signal.column), mode="clip")
    return Stray(sample, ring, excerpt(signal, pull, background), may_be_flaw)


@dataclass
class Tally:
    """How the training scans' labels and signals agree."""

    known: list[Known] = field(default_factory=list)
    missed: list[MflSample] = field(default_factory=list)  # once for each labelled flaw that shows no signal
    unlabelled: list[Stray] = field(default_factory=list)
    doubted: dict[MflSample, str] = field(default_factory=dict)  # scans that a station would not pass

    def add(self, sample: MflSample, pull: ScanCalibration, background: Background) -> None:
        if doubts := [*pull.out_of_range, *pull.incomplete]:
            self.doubted[sample] = doubts[0].text
        if pull.out_of_range or pull.seen.scan.faults:
            return
        signals = [*pull.seen.local, *pull.seen.rings]
        for label in sample.flaws:
            if signal := _signal_of(in_scan(label, pull.seen.scan), signals, pull):
                signals.remove(signal)
                self.known.append(_known(sample, label, signal, pull, background))
            else:
                self.missed.append(sample)
        self.unlabelled += [_stray(sample, signal, pull, background) for signal in signals]
