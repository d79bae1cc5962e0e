"""The features of one flaw's signal, shared by training and the station."""

from dataclasses import dataclass

import numpy as np

from fluxglow.methods.mfl import glcm
from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.locate import Field, Peak
from fluxglow.methods.mfl.settings import Signature, Texture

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
FAINTEST_BAND = 0.02  # of the amplitude; one flaw's bands are all positive, and far above this
FAINT = 30  # at this many times the noise, noise and sensor gains are alike in making a signal lopsided
TINY = 1e-30


@dataclass(frozen=True)
class MeasuredSignal:
    features: Floats  # in the order of `NAMES`
    misfit: Floats  # the share of the signal that lacks one flaw's symmetry, round the tube and along it
    cut: bool  # by the scan's end
    amplitude: float  # in the broadest band, which lift-off changes least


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
    return signature.sign * window, np.subtract(rows, peak.y), np.subtract(columns, peak.x), not inside.all()


def _taper(offsets: Floats, half: int) -> Floats:
    """Falls to zero at the window's edge, so that features do not jump as a flaw moves by a pixel."""
    return np.clip(1 - (offsets / (half + 0.5)) ** 4, 0, None) ** 2


def _along(shapes: Floats, dx: Floats, half: int) -> Floats:
    """`shapes` as filters along the tube, one a row. None passes a level or a slope."""
    taper, trend = _taper(dx, half), np.stack([np.ones_like(dx), dx])
    fitted = np.linalg.solve((trend * taper) @ trend.T, (trend * taper) @ shapes.T).T @ trend
    filters = (shapes - fitted) * taper
    return np.asarray(filters / np.abs(filters).sum(axis=1, keepdims=True))


def _filters(dy: Floats, dx: Floats, signature: Signature) -> tuple[Floats, Floats, Floats]:
    """Filters round the tube; along it; and along it with the symmetry that a flaw's signal lacks."""
    u = dy / np.maximum(np.array(ACROSS)[:, None] * signature.half_rows, 0.7)
    across = np.exp(-(u**2) / 2) * _taper(dy, signature.half_rows)
    t = dx / np.maximum(np.array(ALONG)[:, None] * signature.half_columns, 0.7)
    even = np.exp(-(t**2) / 2)
    along, contrary = (_along(s, dx, signature.half_columns) for s in (-t * even, even))
    if signature.order == 2:
        along, contrary = contrary, along
    return across / across.sum(axis=1, keepdims=True), along, contrary


def _lopsided(profile: Floats, dy: Floats) -> float:
    """How far a profile round the tube differs from its mirror image."""
    return float(np.sqrt(np.mean((profile - np.interp(-dy, dy, profile)) ** 2)))


def _extent(profile: Floats, offsets: Floats) -> float:
    return float(np.sqrt(profile**2 @ offsets**2 / (profile @ profile + TINY)))


def measure(field: Field, peak: Peak, signature: Signature, texture: Texture, noise: float) -> MeasuredSignal:
    window, dy, dx, cut = _window(field, peak, signature)
    across, along, contrary = _filters(dy, dx, signature)
    rows, columns = window @ along.T, across[1] @ window
    bands = across @ rows
    amplitude = np.sqrt(np.mean(bands**2)) + TINY
    features = np.concatenate(
        [
            glcm.texture(window, texture.span, texture.levels),
            [np.log(amplitude)],
            np.log(np.maximum(bands.ravel() / amplitude, FAINTEST_BAND)),
            np.log([np.ptp(columns) + TINY, np.mean(window**2) + TINY]),
            [_extent(columns, dx), _extent(rows[:, 1], dy)],
        ]
    )
    asymmetry = np.array([_lopsided(rows[:, 2], dy), abs(across[2] @ window @ contrary[-1])])
    return MeasuredSignal(features, asymmetry / (amplitude + FAINT * noise), cut, float(abs(bands[-1, -1])))
