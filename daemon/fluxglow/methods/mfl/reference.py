"""What this version makes of fixed scans. A model stores it, to tell whether that is still the same."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from fluxglow.domain.errors import ModelError
from fluxglow.methods.mfl import features, quality
from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.health import health
from fluxglow.methods.mfl.locate import flaw_response, peak_at, summits
from fluxglow.methods.mfl.search import Search
from fluxglow.methods.mfl.settings import DIMENSIONS, MflSettings, Signature, Texture
from fluxglow.methods.mfl.sizing import Regressor, Sizing

FULL_SCALE = 1000
ADVICE = "train the model again with this version"
FIRST_STATISTICS = 13  # of `quality.FAULTS`: those that models of format 1 know


def _flaw(shape: tuple[int, int], x: float, y: float, signature: Signature) -> Floats:
    rows, columns = np.mgrid[: shape[0], : shape[1]]
    t, u = (columns - x) / (2 * signature.scale_px), (rows - y) / (signature.half_rows / 3)
    return np.asarray((-t if signature.order == 1 else 1 - t**2 / 4) / (1 + t**2) ** 1.5 / (1 + u**4))


def counts_of(signal: Floats) -> Floats:
    """With a fixed noise, in whole counts, so that no CPU's rounding changes a reading's grey level."""
    y, x = np.mgrid[: signal.shape[0], : signal.shape[1]]
    return np.asarray(np.rint(0.9 * FULL_SCALE * signal) + (7 * x * x + 13 * y * x + 5 * y) % 11)


def reference_values(signature: Signature, texture: Texture) -> Floats:
    """The search, features and checks, on one flaw."""
    shape = (2 * signature.half_rows + 3, 2 * signature.half_columns + 9)
    counts = counts_of(_flaw(shape, signature.half_columns + 4.3, signature.half_rows + 1.2, signature))
    field = (signature.sign * counts * texture.span / FULL_SCALE).astype(np.float32)
    response = flaw_response(field, signature)
    peak = peak_at(response, *summits(response, 0)[0])
    signal = features.measure(field, peak, signature, texture, texture.span / FULL_SCALE)
    seen = health((counts + FULL_SCALE).astype(np.uint16))
    return np.concatenate(
        [
            signal.features,
            signal.misfit,
            [peak.x, peak.y, peak.strength / texture.span],
            [seen.statistics[name].mean() for name in list(quality.FAULTS)[:FIRST_STATISTICS]],
        ]
    )


def _smooth_regressor(size: float) -> Regressor:
    """Stands in for a graph, which has its own check vectors, and whose trees could flip on another CPU."""
    return lambda rows: size * np.exp(rows[:, features.SHAPE_COLUMNS].mean(axis=1, keepdims=True))


def sizing_values(settings: MflSettings) -> Floats:
    """The sizes, intervals and amplitudes of two flaws, each in the other's field."""
    signature, half = settings.signature, settings.signature.half_columns
    shape, y = (2 * signature.half_rows + 3, 4 * half + 9), signature.half_rows + 1.2
    places = (half + 4.3, 3 * half + 2.2)
    counts = counts_of(_flaw(shape, places[0], y, signature) + _flaw(shape, places[1], y, signature) / 2)
    unit = settings.texture.span / FULL_SCALE
    field = (signature.sign * counts * unit).astype(np.float32)
    response = flaw_response(field, signature)
    peaks = [peak_at(response, round(y), round(x)) for x in places]
    seen = Search(
        quality.Stretch(0, shape[0], field, unit, 1.0, gain_known=True, usual=True), field, peaks, []
    )
    regressors = {name: _smooth_regressor(each.trained[1] / 2) for name, each in settings.dimensions.items()}
    sizing = Sizing(settings.model_copy(update={"wall_mm": None}), regressors)
    values = [float(health((counts + FULL_SCALE).astype(np.uint16)).statistics["texture"].mean())]
    for peak in peaks:
        sized = sizing.size(peak, seen, dict.fromkeys(DIMENSIONS, np.inf))
        values += [*sized.sizes.values(), *np.ravel(list(sized.intervals.values())), sized.amplitude / unit]
    return np.array(values)


def require_same(computed: ArrayLike, stored: Sequence[float], what: str, tolerance: float = 1e-4) -> None:
    if np.size(computed) != len(stored) or not np.allclose(computed, stored, 1e-3, tolerance):
        raise ModelError(f"this version computes the model's {what} differently; {ADVICE}")


def verify(settings: MflSettings) -> None:
    if tuple(settings.features) != features.NAMES or not set(settings.usable.ranges) <= set(quality.FAULTS):
        raise ModelError(f"the model's features are not the ones that this version computes; {ADVICE}")
    require_same(reference_values(settings.signature, settings.texture), settings.reference, "features")
    if settings.sizing_reference:
        require_same(sizing_values(settings), settings.sizing_reference, "sizes", 1.5e-3)  # they are rounded
