"""One survey of a data set: how to find its flaws, and the table of their features."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.stats import trim_mean

from fluxglow.errors import DataError, UnusableImageError
from fluxglow.methods.mfl import features, quality
from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.locate import (
    Field,
    Peak,
    find_peaks,
    flaw_response,
    kernels,
    peak_at,
    respond,
    summits,
    unexplained,
)
from fluxglow.methods.mfl.search import Search, search
from fluxglow.methods.mfl.settings import DIMENSIONS, Detection, Signature, Texture, Usable
from fluxglow.progress import track
from fluxglow_training.datasets.samples import MflDataset, MflSample
from fluxglow_training.mfl.shapes import Lone, learn_shapes
from fluxglow_training.mfl.usable import learn_usable

MIN_FLAWS = 12
MIN_SPECIMENS = 5
GREY_LEVELS = 64
SIGMAS = 7.0  # noise gives a false call at this threshold less than once in ten million short scans
LIFT = 0.12  # the lift-off error that sizing learns to ignore, as a share of the detection filter's scale
LEARN_FROM = 200  # scans of each kind are enough to learn the signal's outline


@dataclass(frozen=True)
class Survey:
    """A row for each labelled flaw that was found. Features are in the order of `features.NAMES`."""

    dataset: MflDataset
    usable: Usable
    signature: Signature
    detection: Detection
    texture: Texture
    samples: list[MflSample]
    rows: Floats
    lift: Floats  # how a lift-off error changes each row
    strengths: Floats
    misfits: Floats
    measures: dict[str, list[float]]  # of each usable scan, as the examiner reports them
    left_out: dict[MflSample, str]  # with the cause
    missed: list[MflSample]  # flaws whose scans would pass
    held_up: list[MflSample]  # sound wall whose scans would not

    @property
    def glcm(self) -> Floats:
        """The paper's 22 features, in the order of `glcm.NAMES`."""
        return self.rows[:, features.TEXTURE_COLUMNS]

    @property
    def targets(self) -> dict[str, Floats]:
        return {name: np.array([getattr(s, f"{name}_mm") for s in self.samples]) for name in DIMENSIONS}

    @property
    def specimens(self) -> list[str]:
        return [sample.specimen for sample in self.samples]

    def only(self, kept: NDArray[np.intp]) -> "Survey":
        columns = {name: getattr(self, name)[kept] for name in ("rows", "lift", "strengths", "misfits")}
        return replace(self, samples=[self.samples[row] for row in kept], **columns)


def _require_enough(flaws: list[MflSample], which: str) -> None:
    if not flaws:
        raise DataError(f"the data set has no {which}; sizing needs at least {MIN_FLAWS} scans of flaws")
    specimens = len({sample.specimen for sample in flaws})
    if len(flaws) < MIN_FLAWS or specimens < MIN_SPECIMENS:
        raise DataError(
            f"too few {which}: {len(flaws)} from {specimens} specimens; sizing needs at least {MIN_FLAWS} "
            f"from {MIN_SPECIMENS} specimens"
        )
    for name in DIMENSIONS:
        sizes = {getattr(sample, f"{name}_mm") for sample in flaws}
        if min(sizes) <= 0:
            raise DataError(f"a flaw has {name}_mm = {min(sizes)}; give all three sizes, or 0 for sound wall")
        if len(sizes) == 1:
            raise DataError(f"{name}_mm is constant: every flaw has {min(sizes)}; add flaws of other {name}s")


def _fields(samples: list[MflSample], usable: Usable) -> Iterator[tuple[Field, float]]:
    """The field and noise of some usable scans, spread over `samples`."""
    for sample in samples[:: len(samples) // LEARN_FROM + 1]:
        try:
            scan = quality.check(sample.read(), usable)
        except UnusableImageError:
            continue
        if not scan.doubts:
            yield scan.field, scan.noise


def _outline(field: Field) -> tuple[int, int, float, float]:
    """The strongest signal's order, sign, breadth in columns, and height."""
    centred = field - np.median(field, axis=1, keepdims=True)
    smooth = (centred + np.roll(centred, 1, axis=0) + np.roll(centred, -1, axis=0)) / 3
    line = smooth[np.ptp(smooth, axis=1).argmax()]
    high, low = int(line.argmax()), int(line.argmin())
    reach = float(np.abs(centred).max())
    if min(line[high], -line[low]) > 0.55 * max(line[high], -line[low]):
        return 1, 1 if high < low else -1, abs(high - low), reach
    sign = 1 if line[high] > -line[low] else -1
    return 2, sign, float(np.sum(sign * line > (sign * line).max() / 2)), reach


def _learn_signature(flaws: list[MflSample], usable: Usable) -> tuple[Signature, Texture]:
    outlines = [_outline(field) for field, _ in _fields(flaws, usable)]
    if not outlines:
        raise DataError("no scan of a flaw is usable: all are blank or faulty")
    (order, sign), _ = Counter(outline[:2] for outline in outlines).most_common(1)[0]
    if order == 2 and np.mean([_outline(field.T)[0] == 1 for field, _ in _fields(flaws, usable)]) > 0.5:
        raise DataError(
            "the flaws' two lobes lie one above the other; turn the scans, so that a row is a sensor"
        )
    spacing = float(trim_mean([outline[2] for outline in outlines], 0.2))
    scale = max(1.0, round(spacing / 3.5, 1))
    extents = []
    for field, _ in _fields(flaws, usable):
        response = sign * respond(field, order, scale)
        extents += [peak_at(response, *summit).extent for summit in summits(response, response.max() * 0.99)]
    if not extents:
        raise DataError("no scan of a flaw shows a signal along its rows; each row must be one sensor")
    signature = Signature.model_validate(
        {
            "order": order,
            "sign": sign,
            "scale_px": scale,
            "half_columns": max(4, min(round(3.5 * spacing), int(0.3 * usable.min_columns))),
            "half_rows": min(max(3, round(0.8 * np.quantile(extents, 0.95))), (usable.sensors - 1) // 2),
        }
    )
    return signature, Texture(span=max(outline[3] for outline in outlines), levels=GREY_LEVELS)


def _threshold(samples: list[MflSample], usable: Usable, signature: Signature) -> tuple[float, float]:
    """What the filter's response must pass, and the scans' usual noise."""
    noises, sound, flawed = [], list[float](), list[float]()
    for kind, peaks in ((True, sound), (False, flawed)):
        for field, noise in _fields([sample for sample in samples if sample.sound == kind], usable):
            noises.append(noise)
            peaks.append(float(np.abs(flaw_response(field, signature)).max()))
    noise = max(float(np.median(noises)), 0.0 if usable.sample == "float32" else 0.3)
    along, across = kernels(signature.order, signature.scale_px)
    white = SIGMAS * noise * float(np.linalg.norm(along) * np.linalg.norm(across))
    # Real wall is not white noise, so sound scans may raise the threshold, but never near to a known flaw.
    wall = min(1.75 * float(np.median(sound)), 0.5 * min(flawed)) if sound else 0.0
    return max(white, wall, 1e-3 * float(np.median(flawed))), noise


def _learn_detection(samples: list[MflSample], usable: Usable, signature: Signature) -> Detection:
    threshold, noise = _threshold(samples, usable, signature)
    bare = Detection(threshold=threshold, echo=0, echo_columns=0, swell=1, shapes=[], leftover=0)
    reach = signature.half_columns * signature.order  # a hump rings further along the tube than two lobes do
    echoes, swells = [(0.0, 0.0)], []
    for field, _ in _fields(samples, usable):
        response = flaw_response(field, signature)
        try:
            peaks = find_peaks(response, signature, bare)
        except UnusableImageError:
            continue
        swells.append(float(unexplained(field, response, peaks, signature)[1].max()))
        main = max(peaks, key=lambda peak: peak.strength, default=None)
        echoes += [
            (peak.strength / main.strength, abs(peak.x - main.x))
            for peak in peaks
            if main and peak.strength < 0.1 * main.strength and abs(peak.x - main.x) < reach
        ]
    shares, columns = np.array(echoes).T
    return Detection(
        threshold=threshold,
        echo=max(0.04, 1.3 * shares.max()),
        echo_columns=max(6 * signature.scale_px, 1.3 * columns.max()),
        swell=max(2 * float(np.quantile(swells or [0], 0.9)), 3 * noise, threshold),
        shapes=[],
        leftover=0,
    )


def _lone(
    flaws: list[MflSample], usable: Usable, signature: Signature, detection: Detection
) -> Iterator[Lone]:
    for field, _ in _fields(flaws, usable):
        response = flaw_response(field, signature)
        for summit in summits(response, detection.threshold)[:1]:
            yield Lone.cut_from(response, peak_at(response, *summit), signature)


def _lift(seen: Search, peak: Peak, signature: Signature, texture: Texture) -> Floats:
    """How the features change if the probe rides a little higher.

    In air each spatial frequency k of the field falls by exp(-k * height), so this needs no second scan.
    """
    start = max(0, round(peak.x) - 3 * signature.half_columns)
    near = seen.scan.field[:, start : round(peak.x) + 3 * signature.half_columns]
    near = near - near.mean(axis=1, keepdims=True)
    mirrored = np.hstack([near, near[:, ::-1]])
    k = 2 * np.pi * np.hypot(np.fft.fftfreq(len(near))[:, None], np.fft.rfftfreq(mirrored.shape[1]))
    higher = np.fft.irfft2(np.fft.rfft2(mirrored) * np.exp(-k * LIFT * signature.scale_px), mirrored.shape)
    moved = replace(peak, x=peak.x - start)
    before, after = (
        features.measure(
            field[:, : near.shape[1]].astype(np.float32), moved, signature, texture, seen.scan.noise
        )
        for field in (near, higher)
    )
    return after.features - before.features


def survey(dataset: MflDataset) -> Survey:
    flaws = [sample for sample in dataset.samples if not sample.sound]
    _require_enough(flaws, "flaws")
    usable = learn_usable(dataset.samples)
    signature, texture = _learn_signature(flaws, usable)
    detection = _learn_detection(dataset.samples, usable, signature)
    lone = list(_lone(flaws, usable, signature, detection))
    if len(lone) < MIN_FLAWS:
        raise DataError(f"too few flaws with a usable signal: {len(lone)}; sizing needs at least {MIN_FLAWS}")
    detection = learn_shapes(lone, signature, detection)
    measures: dict[str, list[float]] = {"noise": [], "level": [], "candidates": []}
    sized, lift, left_out, missed, held_up = [], [], {}, [], []
    for sample in track(dataset.samples, "Measuring signals"):
        try:
            seen = search(sample.read(), usable, signature, detection)
        except UnusableImageError as error:
            left_out[sample] = str(error)
            continue
        for name, value in seen.measures.items():
            measures[name].append(value)
        main = max(seen.peaks, key=lambda peak: peak.strength, default=None)
        if sample.sound:
            held_up += [sample] if main or seen.doubts else []
        elif seen.doubts:
            left_out[sample] = seen.doubts[0]
        elif main is None:
            missed.append(sample)
        else:
            sized.append(
                (sample, main, features.measure(seen.scan.field, main, signature, texture, seen.scan.noise))
            )
            lift.append(_lift(seen, main, signature, texture))
    samples = [sample for sample, _, _ in sized]
    _require_enough(samples, "flaws with a usable signal")
    # As the graphs will see them.
    rows = np.array([signal.features for _, _, signal in sized], np.float32).astype(np.float64)
    if np.ptp(rows[:, features.SIGNAL_COLUMNS.start]) < 1e-6:
        raise DataError("every flaw has the same signal; is one scan listed under several names?")
    strengths = np.array([peak.strength for _, peak, _ in sized])
    misfits = np.array([signal.misfit for _, _, signal in sized])
    learned = (dataset, usable, signature, detection, texture)
    return Survey(
        *learned, samples, rows, np.array(lift), strengths, misfits, measures, left_out, missed, held_up
    )
