"""Learning the signals that sound wall gives: a support plate, a weld, a spike of interference."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fluxglow.methods.mfl.harmless import best_match, events, explain, field_of
from fluxglow.methods.mfl.locate import Field, flaw_response
from fluxglow.methods.mfl.settings import Detection, Harmless, Signature, UsableScan
from fluxglow_training.datasets.samples import MflSample
from fluxglow_training.mfl.shapes import Lone
from fluxglow_training.mfl.usable import healthy, spread_over

CONSIDERED = 60  # signals, each of which is compared with all the others
COMPARED = 40  # flaws
KEPT = 30  # examples; a station tries each on every signal
LONGEST = 40  # half windows
RANK = 3  # products of profiles that an example may need
CLEAR = 1.3  # times what noise alone gives such a product
ALIKE = 0.8  # the correlation of two signals of one kind
FLAW_LIKE = 0.9  # with a labelled flaw: such a signal is never learnt as harmless
LEFTOVER = (0.25, 5)  # the most that may stay unexplained: of the weakest flaw's signal, and in thresholds


@dataclass(frozen=True)
class _Signal:
    specimen: str
    example: Harmless
    field: Field
    response: Field  # of the example


def example_of(field: Field, noise: float) -> Harmless:
    """Without the sensors' offsets, and with little of the noise."""
    levels = np.median(field, axis=1, keepdims=True)
    left, sizes, right = np.linalg.svd(field - levels + np.median(levels), full_matrices=False)
    rank = np.clip(np.count_nonzero(sizes > CLEAR * noise * np.sqrt(field.shape).sum()), 1, RANK)
    across, along = left[:, :rank].T * sizes[:rank, None], right[:rank]
    return Harmless(across=_short(across), along=_short(along))


def _short(profiles: Field) -> list[list[float]]:
    return [[float(f"{value:.4g}") for value in profile] for profile in profiles]


def _signals(
    samples: list[MflSample], usable: UsableScan, signature: Signature, threshold: float
) -> Iterator[_Signal]:
    """Those in scans of sound wall, and those that lie apart from every flaw in scans that locate theirs."""
    located = [s for s in samples if all(f.x_px is not None and f.kind != "thinning" for f in s.flaws)]
    for sample, stretch in healthy(located, usable):
        for event in events(flaw_response(stretch.field, signature), threshold, signature):
            start, stop = event.start - signature.half_columns, event.stop + signature.half_columns
            flawed = any(start <= (flaw.x_px or 0) < stop for flaw in sample.flaws)
            if not flawed and event.stop - event.start <= LONGEST * signature.half_columns:
                example = example_of(field := stretch.field[:, event], stretch.noise)
                yield _Signal(sample.specimen, example, field, flaw_response(field_of(example), signature))


def correlation(one: Field, other: Field) -> float:
    return best_match(one, other)[0] / float(np.linalg.norm(one) * np.linalg.norm(other))


def learn_harmless(
    samples: list[MflSample],
    flaws: list[Lone],
    usable: UsableScan,
    signature: Signature,
    detection: Detection,
) -> Detection:
    """A signal is learnt if another specimen shows its like and no flaw does, so one slip teaches none."""
    signals = spread_over(list(_signals(samples, usable, signature, detection.threshold)), CONSIDERED)
    weakest = min(flaw.peak.strength for flaw in flaws)
    leftover = min(LEFTOVER[0] * weakest, LEFTOVER[1] * detection.threshold)
    detection = detection.model_copy(update={"harmless_leftover": leftover})
    kept: list[Harmless] = []
    for signal in sorted(signals, key=lambda signal: -np.abs(signal.response).max()):
        others = (other.response for other in signals if other.specimen != signal.specimen)
        known = (flaw.response for flaw in spread_over(flaws, COMPARED))
        if (
            len(kept) < KEPT
            and any(correlation(other, signal.response) > ALIKE for other in others)
            and all(correlation(flaw, signal.response) < FLAW_LIKE for flaw in known)
            and (not kept or explain(signal.field, [*map(field_of, kept)], signature, detection) is None)
        ):
            kept.append(signal.example)
    return detection.model_copy(update={"harmless": kept})
