"""Is this frame like those that the model learned from? If not, finding nothing in it proves nothing."""

from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.errors import UnusableImageError
from fluxglow.methods.fpi.regions import Floats, full_scale
from fluxglow.methods.fpi.settings import Search, Usable, sign_of

MIN_SIDE, MAX_SIDE = 64, 32_000  # OpenCV samples no larger image
THUMBNAIL_POINTS = 150_000
GRID = 12  # patches each way, in which the grain is measured
GRAIN_PATCH, MARK_PATCH = 16, 32
MARKS = 80  # patches on the strongest marks, in which the focus is measured
CLIPPED = 0.98
POOL = 24  # pixels across
TILES, RIM = 24, 2  # each way, in which a shadow is sought; and those at each edge, where a holder shows


@dataclass(frozen=True)
class Check:
    """What it means if a measure is too low or too high; None if that is no fault.

    With `floor` added to it, a measure may lie at least `slack` times beyond the training frames' range.
    """

    too_low: str | None
    too_high: str | None
    slack: float
    floor: float


_OTHER = "is unlike the parts that the model was trained on"
_COLOUR = "has another colour than the training images; check the lamp, filter and white balance"
_STREAKED = "is shaken, or its texture runs another way than in training"
_SHADE = "is partly dark; check the lamp, and that nothing blocks the view"

# Levels are shares of full scale. The first check that fails gives the cause.
CHECKS = {
    "blank_lines": Check(None, "is cut short or partly blank", 1.5, 0.002),
    "brightness": Check("is black or far too dim", "is washed out or far too bright", 1.3, 1e-4),
    "clipped": Check(None, "is washed out", 2.0, 0.02),
    "dimmest_half": Check(_SHADE, None, 1.2, 0.01),
    "dimmest_tile": Check(_SHADE, None, 1.4, 0.02),
    "brightest_tile": Check(None, "has a glare, or is flooded with penetrant", 1.4, 0.01),
    "blank_patches": Check(None, "is partly blank", 1.5, 0.02),
    "least_grain": Check("is defocused or smoothed", None, 1.4, 2e-5),
    "grain": Check(None, f"is noisy, or {_OTHER}", 1.5, 2e-5),
    # The floor is high because a little more blur costs a sharp image much, and a soft one little.
    "sharpness": Check("is defocused or shaken", None, 1.28, 0.055),
    "definition": Check("is defocused or shaken", _OTHER, 1.2, 0.01),
    "best_sharpness": Check("is defocused or shaken", None, 1.9, 0.002),
    "grain_lean": Check(_STREAKED, _STREAKED, 1.15, 1e-6),
    "grain_slant": Check(_STREAKED, _STREAKED, 1.15, 1e-6),
    "contrast": Check("is washed out, or shows no part", _OTHER, 1.6, 0.001),
    "red_share": Check(_COLOUR, _COLOUR, 1.2, 0.05),
    "blue_share": Check(_COLOUR, _COLOUR, 1.2, 0.05),
    "shadow": Check("is partly hidden, by a shadow, a glare or something in the way", None, 1.2, 0.01),
    "pool": Check(None, "shows a pool of penetrant, which may hide a crack or come from one", 1.8, 0.01),
}


def _patches(grey: Pixels, x: Floats, y: Floats, side: int) -> Floats:
    """Squares of whole pixels about each point."""
    left, top = (
        np.clip(v - side // 2, 0, n - side).astype(int) for v, n in zip((x, y), grey.shape[::-1], strict=True)
    )
    windows = np.lib.stride_tricks.sliding_window_view(grey, (side, side))
    return np.asarray(windows[top, left], np.float32) / np.float32(full_scale(grey))


def _lighting(small: Floats) -> dict[str, float]:
    level = float(small.mean()) + 1e-6
    tiles = cv2.resize(small, (4, 4), interpolation=cv2.INTER_AREA) / level
    blank = [float(np.mean(np.ptp(small, axis=axis) == 0)) for axis in (0, 1)]
    return {
        "blank_lines": max(blank),
        "brightness": level,
        "clipped": float(np.mean(small > CLIPPED)),
        "dimmest_half": float(
            min(half.mean() for half in (tiles[:2], tiles[2:], tiles[:, :2], tiles[:, 2:]))
        ),
        "dimmest_tile": float(tiles.min()),
        "brightest_tile": float(tiles.max()),
        "contrast": float(np.abs(small - level).mean()) / level,
    }


def _spread_patches(grey: Pixels, side: int) -> Floats:
    x, y = np.meshgrid(*((np.arange(GRID) + 0.5) * length / GRID for length in grey.shape[::-1]))
    return _patches(grey, x, y, side)


def _streaks(grey: Pixels) -> dict[str, float]:
    """The ground's texture one way against the way across it. Shake smooths one and leaves the other."""
    wide = _spread_patches(grey, 2 * GRAIN_PATCH).reshape(-1, 2 * GRAIN_PATCH)
    # Binned by two, which halves the sensor's noise.
    p = cv2.resize(wide, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).reshape(-1, *[GRAIN_PATCH] * 2)
    steps = (
        np.diff(p, axis=1),
        np.diff(p, axis=2),
        p[:, 1:, 1:] - p[:, :-1, :-1],
        p[:, 1:, :-1] - p[:, :-1, 1:],
    )
    down, across, falling, rising = (
        np.abs(step).mean(axis=(1, 2)) + 0.25 / full_scale(grey) for step in steps
    )
    return {"grain_lean": float(np.median(down / across)), "grain_slant": float(np.median(falling / rising))}


def _grain(grey: Pixels) -> dict[str, float]:
    """The finest detail, in patches spread over the frame."""
    patches = _spread_patches(grey, GRAIN_PATCH)
    detail = sum(np.abs(np.diff(patches, 2, axis)).mean(axis=(2, 3)) for axis in (2, 3))
    quarters = np.median(np.reshape(detail, (2, GRID // 2, 2, GRID // 2)), axis=(1, 3))
    return {
        "blank_patches": float(np.mean((detail == 0) & (patches[..., 0, 0] < CLIPPED))),
        "least_grain": float(quarters.min()),
        "grain": float(np.median(detail)),
    }


def _strongest_marks(grey: Pixels, small: Floats, step: int) -> Floats:
    """Patches round the strongest point of each of the busiest blocks."""
    standing = np.abs(small - cv2.blur(small, (5, 5)))
    rows, columns = standing.shape[0] // 8, standing.shape[1] // 8
    blocks = standing[: rows * 8, : columns * 8].reshape(rows, 8, columns, 8).swapaxes(1, 2).reshape(-1, 64)
    places = blocks.argmax(axis=1)
    chosen = np.argsort(-blocks[np.arange(len(blocks)), places], kind="stable")[
        : min(MARKS, len(blocks) // 8)
    ]
    (row, column), (down, across) = np.divmod(chosen, columns), np.divmod(places[chosen], 8)
    return _patches(grey, (column * 8 + across) * step * 1.0, (row * 8 + down) * step * 1.0, MARK_PATCH)


@cache
def _bands() -> Floats:
    """Weights that average a spectrum, less its noise: by octave, coarsest first, and by direction."""
    waves = np.fft.rfftfreq(MARK_PATCH) + 1j * np.fft.fftfreq(MARK_PATCH)[:, None]
    noise = np.abs(waves) > 0.4
    bands = np.array(
        [
            [
                (np.abs(waves) >= low) * (np.abs(waves) < 2 * low) * np.cos(np.angle(waves) - way) ** 16
                for way in np.arange(4) * np.pi / 4
            ]
            for low in (0.031, 0.062, 0.124)
        ]
    )
    return np.asarray(bands / bands.sum(axis=(2, 3), keepdims=True) - noise / noise.sum())


def _focus(patches: Floats) -> dict[str, float]:
    """How much of the marks' contrast is left in the finer octaves, in the worst direction and the best.

    A lens that is out of focus leaves the sensor's noise as it was, so that is taken off first.
    """
    window = np.outer(*[np.hanning(MARK_PATCH + 2)[1:-1].astype(np.float32)] * 2)
    power = np.abs(np.fft.rfft2((patches - patches.mean(axis=(1, 2), keepdims=True)) * window)) ** 2
    spectrum = (power / (np.sqrt(power.sum(axis=(1, 2), keepdims=True)) + 1e-9)).sum(axis=0)
    coarse, middle, fine = np.sqrt(np.maximum(np.tensordot(_bands(), spectrum, 2), 0))
    whole = coarse.mean() + 1e-9
    return {
        "definition": float(middle.min() / whole),
        "sharpness": float(fine.min() / whole),
        "best_sharpness": float(fine.max() / whole),
    }


def _pool(small: Floats, step: int, sign: float) -> float:
    """The strongest indication that is too wide for the search to see, against the frame's mean level."""
    kernel = np.ones((max(2, POOL // step + 1),) * 2, np.uint8)
    if sign > 0:
        return float(cv2.erode(small, kernel).max() / (small.mean() + 1e-6))
    return float(small.mean() / (cv2.dilate(small, kernel).min() + 0.02))


def _shadow(small: Floats, sign: float) -> float:
    """The darkest tile against the usual one. A glare hides dark indications, so there it counts too."""
    tiles = cv2.resize(small, (TILES, TILES), interpolation=cv2.INTER_AREA)[RIM:-RIM, RIM:-RIM] + 1e-4
    levels = tiles / np.median(tiles)
    return float(np.minimum(levels, levels**sign).min())


def measure_frame(pixels: Pixels, grey: Pixels, search: Search) -> dict[str, float]:
    """A value for each of `CHECKS`. Only a sample of the pixels is read."""
    step = max(1, min(round((grey.size / THUMBNAIL_POINTS) ** 0.5), min(grey.shape) // MIN_SIDE))
    small = grey[::step, ::step].astype(np.float32) / np.float32(full_scale(grey))
    colour = (
        np.ones(3) if pixels.ndim == 2 else np.array(cv2.mean(pixels[:: 3 * step, :: 3 * step])[:3]) + 1e-6
    )
    return (
        _lighting(small)
        | _grain(grey)
        | _streaks(grey)
        | _focus(_strongest_marks(grey, small, step))
        | {
            "red_share": float(colour[0] / colour.sum()),
            "blue_share": float(colour[2] / colour.sum()),
            "shadow": _shadow(small, sign_of(search)),
            "pool": _pool(small, step, sign_of(search)),
        }
    )


def check_size(pixels: Pixels, usable: Usable) -> None:
    height, width = pixels.shape[:2]
    if not (usable.width[0] <= width <= usable.width[1] and usable.height[0] <= height <= usable.height[1]):
        wanted = " x ".join(str(a) if a == b else f"{a}-{b}" for a, b in (usable.width, usable.height))
        raise UnusableImageError(
            f"the image is of another size: {width} x {height} pixels, where the model takes {wanted}"
        )


def fault_in(measures: dict[str, float], ranges: dict[str, tuple[float, float]]) -> str | None:
    """Why a frame with these measures is unusable, if it is."""
    # A frame that is blank all over was not cut short: its level tells the cause.
    for name in ["brightness"] * (measures["blank_lines"] == 1) + list(CHECKS):
        check, value, (low, high) = CHECKS[name], measures[name], ranges[name]
        if check.too_low and value < low:
            return f"the frame {check.too_low} ({name} {value:.3g}, under {low:.3g})"
        if check.too_high and value > high:
            return f"the frame {check.too_high} ({name} {value:.3g}, over {high:.3g})"
    return None
