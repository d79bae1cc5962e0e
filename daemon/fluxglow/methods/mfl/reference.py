"""What this version makes of a fixed scan. A model stores it, to tell whether that is still the same."""

import numpy as np

from fluxglow.methods.mfl import features, quality
from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.health import health
from fluxglow.methods.mfl.locate import flaw_response, peak_at, summits
from fluxglow.methods.mfl.settings import Signature, Texture

FULL_SCALE = 1000


def reference_values(signature: Signature, texture: Texture) -> Floats:
    y, x = np.mgrid[: 2 * signature.half_rows + 3, : 2 * signature.half_columns + 9]
    t = (x - signature.half_columns - 4.3) / (2 * signature.scale_px)
    u = (y - signature.half_rows - 1.2) / (signature.half_rows / 3)
    shape = (-t if signature.order == 1 else 1 - t**2 / 4) / (1 + t**2) ** 1.5 / (1 + u**4)
    # Whole counts, so that no CPU's rounding moves a reading to another grey level.
    counts = np.rint(0.9 * FULL_SCALE * shape) + (7 * x * x + 13 * y * x + 5 * y) % 11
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
            [seen.statistics[name].mean() for name in quality.CAUSES],
        ]
    )
