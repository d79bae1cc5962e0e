"""Signals that training showed on sound wall. One is cleared only if taking it away leaves nothing."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.locate import ALLOWED, Field, Peak, flaw_response
from fluxglow.methods.mfl.settings import Detection, Harmless, Signature

GAIN = (0.3, 1.3)  # how much weaker or stronger than its example a harmless signal may be
# How far the example may be moved between pixels, and broadened. With more, it could take a flaw's shape.
NUDGE = np.array([0.7, 0.7, 1.5, 1.5])
TOGETHER = 3  # harmless signals may lie in one event
TRIED = 3  # of the examples that match best are fitted


@dataclass(frozen=True)
class TemplateFit:
    field: Field
    left: Field  # of the response


def events(response: Field, threshold: float, signature: Signature) -> list[slice]:
    """The stretches of columns that hold a signal of either sign, with half a window to each side."""
    loud = (np.abs(response).max(axis=0) > threshold).astype(np.uint8)
    near = cv2.dilate(loud[None], np.ones((1, 2 * signature.half_columns + 1), np.uint8))[0]
    edges = np.flatnonzero(np.diff(near, prepend=0, append=0))
    return [slice(int(start), int(stop)) for start, stop in edges.reshape(-1, 2)]


def field_of(example: Harmless) -> Field:
    return np.asarray(np.array(example.across).T @ np.array(example.along), np.float32)


def shifted(example: Field, down: int, right: int, columns: int) -> Field:
    """Past its ends, an example keeps its last readings."""
    source = np.clip(np.arange(columns) - right, 0, example.shape[1] - 1)
    return np.ascontiguousarray(np.roll(example, down, axis=0)[:, source])


def best_match(response: Field, example: Field) -> tuple[float, int, int]:
    """The greatest product of two responses, and the shift of `example`, down and right, that gives it."""
    shape = (len(response), cv2.getOptimalDFTSize(response.shape[1] + example.shape[1]))
    match = np.fft.irfft2(np.fft.rfft2(response, shape) * np.fft.rfft2(example, shape).conj(), shape)
    down, right = divmod(int(match.argmax()), shape[1])
    return float(match.max()), down, right if right < response.shape[1] else right - shape[1]


def _best_place(response: Field, example: Field) -> tuple[float, int, int]:
    """The most energy that `example` explains, and its shift there."""
    product, down, right = best_match(response, example)
    energy = float(np.sum(example**2))
    gain = float(np.clip(product / energy, *GAIN))
    return 2 * gain * product - gain**2 * energy, down, right


def _variations(placed: Field) -> Field:
    """The example, and how it changes when moved and when broadened, each way."""
    ring = np.concatenate([placed[-1:], placed, placed[:1]])
    along = np.gradient(placed, axis=1)
    across, bend = (ring[2:] - ring[:-2]) / 2, ring[2:] + ring[:-2] - 2 * placed
    return np.array([placed, along, across, np.gradient(along, axis=1), bend], np.float32)


def fitted(response: Field, placed: Field, respond: Callable[[Field], Field]) -> TemplateFit:
    """The example, moved and broadened a little, whose response comes nearest to this one."""
    fields = _variations(placed)
    basis: Floats = np.array([respond(field).ravel() for field in fields], np.float64)
    weights = np.linalg.lstsq(basis @ basis.T, basis @ response.ravel(), rcond=1e-8)[0]
    gain = np.clip(weights[0], *GAIN)
    weights = np.array([gain, *np.clip(weights[1:], -gain * NUDGE, gain * NUDGE)])
    left = response - (weights @ basis).reshape(response.shape)
    return TemplateFit(np.tensordot(weights, fields, 1).astype(np.float32), left.astype(np.float32))


def explain(field: Field, examples: list[Field], signature: Signature, detection: Detection) -> Field | None:
    """The harmless signals in `field`, which is one event, if they are all that it holds."""
    left, harmless = flaw_response(field, signature), np.zeros_like(field)
    limit = detection.threshold + min(ALLOWED * float(np.abs(left).max()), detection.harmless_leftover)
    respond = partial(flaw_response, signature=signature)
    responses = [respond(example) for example in examples]
    for _ in range(TOGETHER):
        places = sorted(((*_best_place(left, each), n) for n, each in enumerate(responses)), reverse=True)
        fits = [
            fitted(left, shifted(examples[n], down, right, field.shape[1]), respond)
            for _, down, right, n in places[:TRIED]
        ]
        best = min(fits, key=lambda fit: float(np.sum(fit.left**2)))
        # Each example must account for a whole signal, or several could be piled up into a flaw's shape.
        taken = left - best.left
        if np.abs(best.left[np.abs(taken) > np.abs(taken).max() / 2]).max(initial=0) > limit:
            return None
        left, harmless = best.left, harmless + best.field
        if np.abs(left).max() <= limit:
            return harmless
    return None


def without_harmless(
    field: Field, signature: Signature, detection: Detection
) -> tuple[Field, Field, list[Peak]]:
    """The field and its response with the harmless signals taken away, and where those lay."""
    response, cleared = flaw_response(field, signature), list[Peak]()
    examples = [field_of(example) for example in detection.harmless]
    if not examples or len(examples[0]) != len(field):
        return field, response, cleared
    field = field.copy()
    for event in events(response, detection.threshold, signature):
        harmless = explain(field[:, event], examples, signature, detection)
        if harmless is not None:
            cleared.append(Peak((event.start + event.stop) / 2, 0, float(np.abs(harmless).max()), len(field)))
            field[:, event] -= harmless
            response[:, event] = 0
            if event == slice(0, field.shape[1]):  # a signal that fills the scan has moved its zero level
                field -= np.median(field[field != 0])
    return field, response, cleared
