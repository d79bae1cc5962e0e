"""The features of one flaw's signal, shared by training and the station."""

from dataclasses import dataclass

import numpy as np

from fluxglow.mfl import glcm
from fluxglow.mfl.glcm import Floats
from fluxglow.mfl.locate import Field, Peak, peak_at, respond, summits
from fluxglow.mfl.settings import Signature, Texture

# Widths of the band filters, as shares of the window's half-size.
ALONG = (0.04, 0.07, 0.12, 0.2, 0.33)
ACROSS = (0.06, 0.12, 0.2, 0.3, 0.45)
BANDS = tuple(f"band_{i}_{j}" for i in range(len(ACROSS)) for j in range(len(ALONG)))
SIGNAL = ("log_amplitude", *BANDS)
PROFILE = ("log_peak_to_peak", "log_energy", "extent_along", "extent_across")
NAMES = (*glcm.NAMES, *SIGNAL, *PROFILE)
TEXTURE_COLUMNS = slice(0, len(glcm.NAMES))
SIGNAL_COLUMNS = slice(len(glcm.NAMES), len(glcm.NAMES) + len(SIGNAL))
SHAPE_COLUMNS = slice(SIGNAL_COLUMNS.start + 1, SIGNAL_COLUMNS.stop)
TINY = 1e-30


@dataclass(frozen=True)
class Signal:
    features: Floats  # in the order of `NAMES`
    misfit: float  # the share of the signal, above noise, that lacks one flaw's symmetry
    cut: bool  # by the scan's end


def _window(field: Field, peak: Peak, signature: Signature) -> tuple[Floats, Floats, Floats, bool]:
    """The field round `peak` less each sensor's offset, and how far its rows and columns lie from it."""
    rows = round(peak.y) + np.arange(-signature.half_rows, signature.half_rows + 1)
    columns = round(peak.x) + np.arange(-signature.half_columns, signature.half_columns + 1)
    inside = (columns >= 0) & (columns < field.shape[1])
    # What lies past the scan's end is taken from the flaw's other side.
    source = np.clip(np.where(inside, columns, round(2 * peak.x) - columns), 0, field.shape[1] - 1)
    window = field[np.ix_(rows % len(field), source)].astype(np.float64)
    if signature.order == 1:
        window[:, ~inside] = 2 * window[:, [signature.half_columns]] - window[:, ~inside]
    window -= window.mean(axis=1, keepdims=True)
    return signature.sign * window, rows - peak.y, columns - peak.x, not inside.all()


def _taper(offsets: Floats, half: int) -> Floats:
    """Falls to zero at the window's edge, so that features do not jump as a flaw moves by a pixel."""
    return np.clip(1 - (offsets / (half + 0.5)) ** 4, 0, None) ** 2


def _filters(dy: Floats, dx: Floats, signature: Signature) -> tuple[Floats, Floats]:
    """Filters round the tube and along it, one a row. A level and a slope, as a neighbour gives, pass none."""
    u = dy / np.maximum(np.array(ACROSS)[:, None] * signature.half_rows, 0.7)
    across = np.exp(-(u**2) / 2) * _taper(dy, signature.half_rows)
    t = dx / np.maximum(np.array(ALONG)[:, None] * signature.half_columns, 0.7)
    taper = _taper(dx, signature.half_columns)
    along = (-t if signature.order == 1 else 1) * np.exp(-(t**2) / 2)
    trend = np.stack([np.ones_like(dx), dx])
    along -= np.linalg.solve((trend * taper) @ trend.T, (trend * taper) @ along.T).T @ trend
    along *= taper
    return across / across.sum(axis=1, keepdims=True), along / np.abs(along).sum(axis=1, keepdims=True)


def _misfit(rows: Floats, dy: Floats, noise: float) -> float:
    """How far filtered rows differ from their mirror images, in units of the signal and its noise."""
    mirrored = np.interp(-dy, dy, rows)
    return float(np.sqrt(np.mean((rows - mirrored) ** 2)) / (np.abs(rows).max() + noise + TINY))


def _extent(profile: Floats, offsets: Floats) -> float:
    return float(np.sqrt(profile**2 @ offsets**2 / (profile @ profile + TINY)))


def measure(field: Field, peak: Peak, signature: Signature, texture: Texture, noise: float) -> Signal:
    window, dy, dx, cut = _window(field, peak, signature)
    across, along = _filters(dy, dx, signature)
    rows, columns = window @ along.T, across[1] @ window
    bands = across @ rows
    amplitude = np.sqrt(np.mean(bands**2)) + TINY
    features = np.concatenate(
        [
            glcm.texture(window, texture.span, texture.levels),
            [np.log(amplitude)],
            bands.ravel() / amplitude,
            np.log([np.ptp(columns) + TINY, np.mean(window**2) + TINY]),
            [_extent(columns, dx), _extent(rows[:, 1], dy)],
        ]
    )
    return Signal(features, _misfit(rows[:, 2], dy, 10 * noise), cut)


def reference_features(signature: Signature, texture: Texture) -> Floats:
    """The features of a fixed signal. A model stores them, to tell whether they are still computed alike."""
    y, x = np.mgrid[: 2 * signature.half_rows + 3, : 2 * signature.half_columns + 9]
    t = (x - signature.half_columns - 4.3) / (2 * signature.scale_px)
    u = (y - signature.half_rows - 1.2) / (signature.half_rows / 3)
    shape = (-t if signature.order == 1 else 1 - t**2 / 4) / (1 + t**2) ** 1.5 / (1 + u**4)
    # In whole steps of 1/1000 of the span, so that no CPU's rounding moves a pixel to another grey level.
    counts = np.rint(900 * shape) + (7 * x * x + 13 * y * x + 5 * y) % 11
    field = (signature.sign * counts * texture.span / 1000).astype(np.float32)
    response = signature.sign * respond(field, signature.order, signature.scale_px)
    peak = peak_at(response, *summits(response, 0)[0])
    signal = measure(field, peak, signature, texture, texture.span / 300)
    return np.concatenate([signal.features, [peak.x, peak.y, peak.strength / texture.span, signal.misfit]])
