"""A data set as the sizers see it: how to find its flaws, and the table of their features."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.errors import DataError, UnusableImageError
from fluxglow.methods.mfl import features, quality
from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.locate import Field, Peak, find_peaks, flaw_response, most_peaks
from fluxglow.methods.mfl.neighbours import isolate, neighbours_of
from fluxglow.methods.mfl.search import Search, search
from fluxglow.methods.mfl.settings import DIMENSIONS, Detection, Signature, Texture, UsableScan
from fluxglow.runtime.progress import track
from fluxglow_training.datasets.samples import MflDataset, MflLabel, MflSample
from fluxglow_training.mfl.calibrate import FOLDS
from fluxglow_training.mfl.detection import learn_detection
from fluxglow_training.mfl.harmless import learn_harmless
from fluxglow_training.mfl.matching import Call, Pairing, pair
from fluxglow_training.mfl.shapes import Lone, learn_shapes
from fluxglow_training.mfl.signature import learn_signature
from fluxglow_training.mfl.usable import healthy, learn_usable

MIN_FLAWS = 12  # counting each pull
LIFT = 0.12  # the lift-off error that sizing learns to ignore, as a share of the detection filter's scale
NEAR = 3  # half windows, within which a doubt concerns a flaw, and over which its field is continued upward


@dataclass(frozen=True)
class LabelledFlaw:
    sample: MflSample
    label: MflLabel

    def size(self, dimension: str) -> float:
        """NaN if the labels leave it out."""
        return getattr(self.label, f"{dimension}_mm") or np.nan


@dataclass
class Remarks:
    """What `train` has to say about the scans."""

    warnings: list[str]
    left_out: dict[MflSample, str] = field(default_factory=dict)  # with the cause
    missed: list[MflSample] = field(default_factory=list)  # for each flaw that shows no signal
    held_up: list[MflSample] = field(default_factory=list)  # sound wall that would not pass


@dataclass(frozen=True)
class FeatureTable:
    """A row for each labelled flaw that was found. Features are in the order of `features.NAMES`."""

    dataset: MflDataset
    usable: UsableScan
    signature: Signature
    detection: Detection
    texture: Texture
    flaws: list[LabelledFlaw]
    rows: Floats
    lift: Floats  # how a lift-off error changes each row
    strengths: Floats
    misfits: Floats
    measures: dict[str, list[float]]  # of each usable scan, as the examiner reports them
    remarks: Remarks

    @property
    def glcm(self) -> Floats:
        """The paper's 22 features, in the order of `glcm.NAMES`."""
        return self.rows[:, features.TEXTURE_COLUMNS]

    @property
    def samples(self) -> list[MflSample]:
        return [flaw.sample for flaw in self.flaws]

    @property
    def targets(self) -> dict[str, Floats]:
        return {name: np.array([flaw.size(name) for flaw in self.flaws]) for name in DIMENSIONS}

    @property
    def specimens(self) -> list[str]:
        return [flaw.sample.specimen for flaw in self.flaws]

    def only(self, kept: NDArray[np.intp]) -> "FeatureTable":
        columns = {name: getattr(self, name)[kept] for name in ("rows", "lift", "strengths", "misfits")}
        return replace(self, flaws=[self.flaws[row] for row in kept], **columns)


def labelled(dataset: MflDataset) -> list[LabelledFlaw]:
    """The flaws that can be sized. Thinning is too long for a window."""
    return [LabelledFlaw(s, label) for s in dataset.samples for label in s.flaws if label.kind != "thinning"]


def groups(flaws: list[LabelledFlaw]) -> list[str]:
    """What must not be split between folds: a specimen or, if those are too few, all pulls of one flaw."""
    specimens = [flaw.sample.specimen for flaw in flaws]
    if len(set(specimens)) >= FOLDS:
        return specimens
    return [str([flaw.size(name) for name in DIMENSIONS]) for flaw in flaws]


def why_unsized(flaws: list[LabelledFlaw], dimension: str) -> str | None:
    """Why that dimension cannot be learnt from these flaws."""
    given = [flaw for flaw in flaws if np.isfinite(flaw.size(dimension))]
    if not given:
        return f"no flaw has a {dimension}_mm"
    if len(given) < MIN_FLAWS or len(set(groups(given))) < FOLDS:
        return (
            f"too few flaws have a {dimension}_mm: {len(given)}, of which {len(set(groups(given)))} differ; "
            f"sizing needs {MIN_FLAWS}, counting each pull, of which {FOLDS} differ"
        )
    if len(sizes := {flaw.size(dimension) for flaw in given}) == 1:
        return f"{dimension}_mm is constant: every flaw has {sizes.pop()}"
    return None


def sizable(flaws: list[LabelledFlaw]) -> list[str]:
    return [name for name in DIMENSIONS if not why_unsized(flaws, name)]


def _require_enough(flaws: list[LabelledFlaw], which: str) -> None:
    if not flaws:
        raise DataError(f"the data set has no {which}; sizing needs at least {MIN_FLAWS} scans of flaws")
    if not sizable(flaws):
        raise DataError(f"the {which} cannot be sized: {why_unsized(flaws, 'depth')}")


def _paired(sample: MflSample, peaks: list[Peak], usable: UsableScan, signature: Signature) -> Pairing:
    reach = (signature.half_columns, signature.half_rows)
    calls = [Call(peak.x, peak.y, peak.strength, reach) for peak in peaks]
    return pair(sample.flaws, calls, usable.sensors if usable.wraps else None)


def _lone(
    dataset: MflDataset, usable: UsableScan, signature: Signature, detection: Detection
) -> Iterator[Lone]:
    for sample, stretch in healthy([sample for sample in dataset.samples if not sample.sound], usable):
        response = flaw_response(stretch.field, signature)
        peaks = find_peaks(response, signature, detection)
        if len(peaks) > most_peaks(response.shape[1]):
            continue
        found = zip(sample.flaws, _paired(sample, peaks, usable, signature).found, strict=True)
        flaws = [peaks[at] for label, at in found if at is not None and label.kind != "thinning"]
        for peak in flaws:
            if all(other is peak or abs(other.x - peak.x) > signature.half_columns for other in flaws):
                yield Lone.cut_from(response, peak, signature)


def _lift(scan: Field, peak: Peak, noise: float, signature: Signature, texture: Texture) -> Floats:
    """How the features change if the probe rides a little higher.

    In air each spatial frequency k of the field falls by exp(-k * height), so this needs no second scan.
    """
    start = max(0, round(peak.x) - NEAR * signature.half_columns)
    near = scan[:, start : round(peak.x) + NEAR * signature.half_columns]
    near = near - near.mean(axis=1, keepdims=True)
    mirrored = np.hstack([near, near[:, ::-1]])
    across = signature.rows_per_column * np.fft.fftfreq(len(near))[:, None]
    k = 2 * np.pi * np.hypot(across, np.fft.rfftfreq(mirrored.shape[1]))
    higher = np.fft.irfft2(np.fft.rfft2(mirrored) * np.exp(-k * LIFT * signature.scale_px), mirrored.shape)
    moved = replace(peak, x=peak.x - start)
    before, after = (
        features.measure(each[:, : near.shape[1]].astype(np.float32), moved, signature, texture, noise)
        for each in (near, higher)
    )
    return after.features - before.features


def _found(
    sample: MflSample, seen: Search, usable: UsableScan, signature: Signature, remarks: Remarks
) -> Iterator[tuple[MflLabel, Peak]]:
    """The scan's flaws that are fit to learn from. The others go into `remarks`."""
    if sample.sound and (seen.peaks or seen.doubts):
        remarks.held_up.append(sample)
    for label, at in zip(sample.flaws, _paired(sample, seen.peaks, usable, signature).found, strict=True):
        peak = None if at is None else seen.peaks[at]
        doubts = [
            doubt
            for doubt in seen.doubts
            if not peak or abs(float(doubt.parameters["column"]) - peak.x) < NEAR * signature.half_columns
        ]
        if not peak and not doubts:
            remarks.missed.append(sample)
        elif label.kind == "thinning":
            continue
        elif peak and not doubts:
            yield label, peak
        else:
            remarks.left_out[sample] = doubts[0].text


def feature_table(dataset: MflDataset) -> FeatureTable:
    _require_enough(labelled(dataset), "flaws")
    usable = learn_usable(dataset)
    signature, texture = learn_signature(dataset, usable)
    detection, warnings = learn_detection(dataset.samples, usable, signature)
    lone = list(_lone(dataset, usable, signature, detection))
    if len(lone) < MIN_FLAWS:
        raise DataError(f"too few flaws with a usable signal: {len(lone)}; sizing needs at least {MIN_FLAWS}")
    detection = learn_shapes(lone, signature, detection)
    detection = learn_harmless(dataset.samples, lone, usable, signature, detection)
    measures: dict[str, list[float]] = {"noise": [], "level": [], "candidates": []}
    remarks, flaws, signals, lift, strengths = Remarks(warnings), [], [], [], []
    for sample in track(dataset.samples, "Measuring signals"):
        try:
            scan = quality.check(sample.read(), usable)
            if scan.doubts:
                raise UnusableImageError(scan.doubts[0])
            seen = search(scan.stretches[0], signature, detection)
            if seen.doubts and "column" not in seen.doubts[0].parameters:  # it concerns the whole scan
                raise UnusableImageError(seen.doubts[0])
        except UnusableImageError as error:
            remarks.left_out[sample] = str(error)
            continue
        for name, value in zip(measures, (scan.noise, scan.level, len(seen.peaks)), strict=True):
            measures[name].append(value)
        for label, peak in _found(sample, seen, usable, signature, remarks):
            others = neighbours_of(peak, seen.peaks, signature)
            alone = isolate(seen.field, peak, others, signature) if others else (seen.field, peak)
            flaws.append(LabelledFlaw(sample, label))
            signals.append(features.measure(*alone, signature, texture, scan.noise))
            lift.append(_lift(*alone, scan.noise, signature, texture))
            strengths.append(alone[1].strength)
    _require_enough(flaws, "flaws with a usable signal")
    # As the graphs will see them.
    rows = np.array([signal.features for signal in signals], np.float32).astype(np.float64)
    if np.ptp(rows[:, features.SIGNAL_COLUMNS.start]) < 1e-6:
        raise DataError("every flaw has the same signal; is one scan listed under several names?")
    columns = rows, np.array(lift), np.array(strengths), np.array([signal.misfit for signal in signals])
    return FeatureTable(dataset, usable, signature, detection, texture, flaws, *columns, measures, remarks)
