"""Is this frame like those that the model learned from? If not, finding nothing in it proves nothing."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from fluxglow.domain.cause import Cause, CauseKind
from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi import causes
from fluxglow.methods.fpi.part import near_to
from fluxglow.methods.fpi.regions import CLIPPED, Flags, Floats, Ints, full_scale
from fluxglow.methods.fpi.settings import Search, Usable, sign_of

MIN_SIDE, MAX_SIDE = 64, 32_000  # OpenCV samples no larger image
THUMBNAIL_POINTS = 150_000
GRID = 12  # patches each way, in which the grain is measured
GRAIN_PATCH, MARK_PATCH = 16, 32
MARKS = 80  # patches on the strongest marks, in which the focus is measured
BLOCK = 8  # points of the thumbnail each way, of which the strongest may become such a patch
MARK_SURROUND = 5  # points across the area that a mark must stand out from
RING = 12  # points round a mark, from which the colour of its surround is taken
RIM_REACH = 6  # points from the judged surface to just past the glow of its edges
GREENER_MARKS = 0.75  # the quantile that stands for the dye, since lint is bluer and a clipped mark yellower
OCTAVES = (0.031, 0.124)  # cycles a pixel at which the coarse and the fine band start
NOISE_BAND = 0.4  # above this, a lens passes nothing and the spectrum is the sensor's noise
DIRECTIONS, DIRECTION_SHARPNESS = 4, 16
LIGHTING_TILES = 4
WHITE_TILES = 8  # each way, in which white light is sought
POOL = 24  # pixels across
BLOT = 12  # pixels across the smallest blot
BLOT_SURROUND = 200  # pixels across the background that a blot must stand out from
DARKEST_POOL = 0.02  # keeps a black area from dividing by nothing
TILES = 24  # each way, in which a shadow is sought
RIM = 2  # tiles at each edge that are left out, since a holder may show there


@dataclass(frozen=True, kw_only=True)
class Check:
    """What it means if a measure is too low or too high; None if that is no fault.

    With `floor` added to it, a measure may lie at least `slack` times beyond the training frames' range.
    `slack` is small for a measure that is steady from one good frame to the next, and `floor` is about the
    least change that matters, so that a measure near zero is not held to a ratio.
    """

    cause: CauseKind
    low: str | None = None
    high: str | None = None
    slack: float
    floor: float


_OTHER = "is unlike the parts that the model was trained on"
_COLOUR = "has another colour than the training images; check the lamp, filter and white balance"
_WHITE = "has white light in it; darken the booth, and clean the lens"
_STREAKED = "is shaken, or its texture runs another way than in training"
_SHADE = "is partly dark; check the lamp, and that nothing blocks the view"
_SOFT = "is defocused or shaken"
_POOL = "shows a pool of penetrant, which may hide a crack or come from one"
_BLANK, _LIGHT, _FOCUS = causes.FRAME_INCOMPLETE, causes.FRAME_LIGHTING, causes.FRAME_FOCUS

# Levels are shares of full scale. The first check that fails gives the cause.
CHECKS = {
    "blank_lines": Check(cause=_BLANK, high="is cut short or partly blank", slack=1.5, floor=0.002),
    "brightness": Check(
        cause=_LIGHT,
        low="is black or far too dim",
        high="is washed out or far too bright",
        slack=1.3,
        floor=1e-4,
    ),
    "clipped": Check(cause=_LIGHT, high="is washed out", slack=2.0, floor=0.02),
    "dimmest_half": Check(cause=_LIGHT, low=_SHADE, slack=1.2, floor=0.01),
    "dimmest_tile": Check(cause=_LIGHT, low=_SHADE, slack=1.4, floor=0.02),
    "brightest_tile": Check(
        cause=_LIGHT, high="has a glare, or is flooded with penetrant", slack=1.4, floor=0.01
    ),
    "blank_patches": Check(cause=_BLANK, high="is partly blank", slack=1.5, floor=0.02),
    # Before the focus, which a blot upsets.
    "blot": Check(cause=causes.PENETRANT_POOL, high=_POOL, slack=1.5, floor=0.002),
    "least_grain": Check(cause=_FOCUS, low="is defocused or smoothed", slack=1.4, floor=2e-5),
    "grain": Check(cause=causes.FRAME_UNFAMILIAR, high=f"is noisy, or {_OTHER}", slack=1.5, floor=2e-5),
    # The floor is high because a little more blur costs a sharp image much, and a soft one little.
    "sharpness": Check(cause=_FOCUS, low=_SOFT, slack=1.28, floor=0.055),
    "best_sharpness": Check(cause=_FOCUS, low=_SOFT, slack=1.9, floor=0.002),
    "grain_lean": Check(cause=_FOCUS, low=_STREAKED, high=_STREAKED, slack=1.15, floor=1e-6),
    "grain_slant": Check(cause=_FOCUS, low=_STREAKED, high=_STREAKED, slack=1.15, floor=1e-6),
    "contrast": Check(
        cause=causes.FRAME_UNFAMILIAR,
        low="is washed out, or shows no part",
        high=_OTHER,
        slack=1.6,
        floor=0.001,
    ),
    "red_share": Check(cause=_LIGHT, low=_COLOUR, high=_COLOUR, slack=1.2, floor=0.05),
    "blue_share": Check(cause=_LIGHT, low=_COLOUR, high=_COLOUR, slack=1.2, floor=0.05),
    # The mean colour varies with the film that washing leaves, but the dye's own does not. Under a cast that
    # only this shows, cracks have the colour of lint.
    "mark_colour": Check(cause=_LIGHT, low=_COLOUR, high=_COLOUR, slack=1.07, floor=0.01),
    # Good frames of the simulated sets vary by 7% in the first, and a glare adds a quarter or more.
    "glare": Check(cause=_LIGHT, high=_WHITE, slack=1.12, floor=0.01),
    "veil": Check(cause=_LIGHT, high=_WHITE, slack=1.15, floor=0.15),
    "shadow": Check(
        cause=_LIGHT,
        low="is partly hidden, by a shadow, a glare or something in the way",
        slack=1.2,
        floor=0.01,
    ),
    "pool": Check(cause=causes.PENETRANT_POOL, high=_POOL, slack=1.8, floor=0.01),
}


def _patches(grey: Pixels, x: Floats, y: Floats, side: int) -> Floats:
    """Squares of whole pixels about each point."""
    left, top = (
        np.clip(v - side // 2, 0, n - side).astype(int) for v, n in zip((x, y), grey.shape[::-1], strict=True)
    )
    windows = np.lib.stride_tricks.sliding_window_view(grey, (side, side))
    return np.asarray(windows[top, left], np.float32) / np.float32(full_scale(grey))


def _blank_lines(small: Floats, judged: Flags | None) -> float:
    """The share of the rows, or of the columns, that cross what is `judged` and have one level all along."""
    flat = (np.ptp(small, axis=axis) == 0 for axis in (0, 1))
    crossing = (slice(None) if judged is None else judged.any(axis=axis) for axis in (0, 1))
    return max(float(lines[own].mean()) for lines, own in zip(flat, crossing, strict=True))


def _lighting(small: Floats) -> dict[str, float]:
    level = float(small.mean()) + 1e-6
    tiles = cv2.resize(small, (LIGHTING_TILES,) * 2, interpolation=cv2.INTER_AREA) / level
    halves = (*np.split(tiles, 2), *np.split(tiles, 2, axis=1))
    return {
        "brightness": level,
        "clipped": float(np.mean(small > CLIPPED)),
        "dimmest_half": float(min(half.mean() for half in halves)),
        "dimmest_tile": float(tiles.min()),
        "brightest_tile": float(tiles.max()),
        "contrast": float(np.abs(small - level).mean()) / level,
    }


def _spread(shape: tuple[int, ...], step: int, judged: Flags | None) -> Floats:
    """The x and y of a grid of points, over the frame or over what is `judged` of it."""
    if judged is None:
        return np.array(np.meshgrid(*((np.arange(GRID) + 0.5) * length / GRID for length in shape[::-1])))
    y, x = np.nonzero(judged)
    # Bands of equal area, and in each of them points from left to right.
    picks = ((np.arange(GRID) + 0.5) / GRID * (len(x) // GRID)).astype(int)
    bands = np.array_split(np.arange(len(x)), GRID)
    chosen = np.array([band[np.argsort(x[band], kind="stable")[picks]] for band in bands])
    return np.asarray(np.array([x[chosen], y[chosen]], float) * step)


def _streaks(grey: Pixels, places: Floats) -> dict[str, float]:
    """The background's texture one way against the way across it. Shake smooths one and leaves the other."""
    wide = _patches(grey, places[0], places[1], 2 * GRAIN_PATCH).reshape(-1, 2 * GRAIN_PATCH)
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


def _grain(grey: Pixels, places: Floats) -> dict[str, float]:
    """The finest detail, in patches spread over the frame."""
    patches = _patches(grey, places[0], places[1], GRAIN_PATCH)
    detail = sum(np.abs(np.diff(patches, 2, axis)).mean(axis=(2, 3)) for axis in (2, 3))
    quarters = np.median(np.reshape(detail, (2, GRID // 2, 2, GRID // 2)), axis=(1, 3))
    return {
        "blank_patches": float(np.mean((detail == 0) & (patches[..., 0, 0] < CLIPPED))),
        "least_grain": float(quarters.min()),
        "grain": float(np.median(detail)),
    }


def _strongest_marks(small: Floats, step: int, judged: Flags | None) -> tuple[Ints, Ints]:
    """The x and y of the strongest point of each of the busiest blocks."""
    standing = np.abs(small - cv2.blur(small, (MARK_SURROUND,) * 2))
    share = 1.0
    if judged is not None:
        standing, share = standing * judged, float(judged.mean())
    rows, columns = standing.shape[0] // BLOCK, standing.shape[1] // BLOCK
    blocks = standing[: rows * BLOCK, : columns * BLOCK].reshape(rows, BLOCK, columns, BLOCK)
    blocks = blocks.swapaxes(1, 2).reshape(-1, BLOCK**2)
    places = blocks.argmax(axis=1)
    count = int(np.clip(share * len(blocks) // BLOCK, 1, MARKS))
    chosen = np.argsort(-blocks[np.arange(len(blocks)), places], kind="stable")[:count]
    (row, column), (down, across) = np.divmod(chosen, columns), np.divmod(places[chosen], BLOCK)
    return (column * BLOCK + across) * step, (row * BLOCK + down) * step


def _mark_colour(pixels: Pixels, x: Ints, y: Ints) -> float:
    """Green's share of the light by which the marks at `x` and `y` differ from their surround."""
    if pixels.ndim == 2:
        return 1 / 3
    ring = MARK_PATCH / 2 * np.exp(2j * np.pi * np.arange(RING) / RING)[:, None] + x + 1j * y
    rows = ring.imag.astype(int).clip(0, pixels.shape[0] - 1)
    columns = ring.real.astype(int).clip(0, pixels.shape[1] - 1)
    added = np.abs(pixels[y, x] - np.median(pixels[rows, columns], axis=0)) + 1e-6
    return float(np.quantile(added[:, 1] / added.sum(axis=1), GREENER_MARKS))


def _white_light(colours: Pixels) -> dict[str, float]:
    """In the whitest tile and the least white. Neither the lamp's violet nor the dye's green is white.

    A tile's weakest colour is set against its strongest, and the frame's level keeps a black tile near 0.
    """
    if colours.ndim == 2:
        return {"glare": 0.0, "veil": 0.0}
    rows, columns = np.array(colours.shape[:2]) // WHITE_TILES
    tiled = colours[: rows * WHITE_TILES, : columns * WHITE_TILES]
    tiles = np.median(tiled.reshape(WHITE_TILES, rows, WHITE_TILES, columns, 3), axis=(1, 3))
    weakest, strongest = tiles.min(axis=2), tiles.max(axis=2)
    white = weakest / (strongest + strongest.mean() + 1)
    return {"glare": float(white.max()), "veil": float(white.min())}


@cache
def _bands() -> Floats:
    """Weights that average a spectrum, less its noise: by octave, coarsest first, and by direction."""
    waves = np.fft.rfftfreq(MARK_PATCH) + 1j * np.fft.fftfreq(MARK_PATCH)[:, None]
    noise = np.abs(waves) > NOISE_BAND
    ways = [
        np.cos(np.angle(waves) - way * np.pi / DIRECTIONS) ** DIRECTION_SHARPNESS for way in range(DIRECTIONS)
    ]
    octaves = [(np.abs(waves) >= low) & (np.abs(waves) < 2 * low) for low in OCTAVES]
    bands = np.array([[octave * way for way in ways] for octave in octaves])
    return np.asarray(bands / bands.sum(axis=(2, 3), keepdims=True) - noise / noise.sum())


def _focus(patches: Floats) -> dict[str, float]:
    """How much of the marks' contrast is left in the fine octave, in the worst direction and the best.

    A lens that is out of focus leaves the sensor's noise as it was, so that is taken off first.
    """
    window = np.outer(*[np.hanning(MARK_PATCH + 2)[1:-1].astype(np.float32)] * 2)
    power = np.abs(np.fft.rfft2((patches - patches.mean(axis=(1, 2), keepdims=True)) * window)) ** 2
    spectrum = (power / (np.sqrt(power.sum(axis=(1, 2), keepdims=True)) + 1e-9)).sum(axis=0)
    coarse, fine = np.sqrt(np.maximum(np.tensordot(_bands(), spectrum, 2), 0))
    whole = coarse.mean() + 1e-9
    return {
        "sharpness": float(fine.min() / whole),
        "best_sharpness": float(fine.max() / whole),
    }


def _pool(small: Floats, step: int, sign: float) -> float:
    """The strongest indication that is too wide for the search to see, against the frame's mean level."""
    kernel = np.ones((max(2, POOL // step + 1),) * 2, np.uint8)
    if sign > 0:
        return float(cv2.erode(small, kernel).max() / (small.mean() + 1e-6))
    return float(small.mean() / (cv2.dilate(small, kernel).min() + DARKEST_POOL))


def _blot(small: Floats, step: int, sign: float) -> float:
    """The most light that a broad patch adds. On a background that glows itself, `_pool` hardly sees it.

    A dark patch takes a share of the light, and so `_pool` measures it well.
    """
    if sign < 0:
        return 0.0
    broad, wide = (np.ones((max(2, side // step + 1),) * 2, np.uint8) for side in (BLOT, BLOT_SURROUND))
    held = cv2.erode(small, broad)
    return float(cv2.morphologyEx(held, cv2.MORPH_TOPHAT, wide).max())


def _shadow(small: Floats, sign: float) -> float:
    """The darkest tile against the usual one. A glare hides dark indications, so there it counts too."""
    tiles = cv2.resize(small, (TILES, TILES), interpolation=cv2.INTER_AREA)[RIM:-RIM, RIM:-RIM] + 1e-4
    levels = tiles / np.median(tiles)
    return float(np.minimum(levels, levels**sign).min())


def thumbnail_grid(shape: tuple[int, ...]) -> tuple[int, tuple[int, int]]:
    """The step between the pixels by which a frame of `shape` is judged, and their rows and columns."""
    height, width = shape[:2]
    step = max(1, min(round((height * width / THUMBNAIL_POINTS) ** 0.5), min(height, width) // MIN_SIDE))
    return step, (-(-height // step), -(-width // step))


def _only(small: Floats, judged: Flags) -> Floats:
    """Cropped to what is `judged`, and with the rest at that area's usual level."""
    x, y, width, height = cv2.boundingRect(judged.view(np.uint8))
    filled = np.where(judged, small, np.median(small[::3, ::3][judged[::3, ::3]]))
    return filled[y : y + height, x : x + width]


def measure_frame(
    pixels: Pixels, grey: Pixels, search: Search, judged: Flags | None = None
) -> dict[str, float]:
    """A value for each of `CHECKS`, from the pixels of `thumbnail_grid` that are `judged`, or from all."""
    step, sign = thumbnail_grid(grey.shape)[0], sign_of(search)
    if judged is not None and judged[::3, ::3].sum() < GRID**2:
        judged = None
    small = grey[::step, ::step].astype(np.float32) / np.float32(full_scale(grey))
    surface, places = small if judged is None else _only(small, judged), _spread(grey.shape, step, judged)
    colour, (x, y) = np.ones(3), _strongest_marks(small, step, judged)
    dyed = x, y
    if pixels.ndim == 3:
        if judged is not None:  # a clean face has few marks, but the dye shows at its edges and holes too
            dyed = _strongest_marks(small, step, near_to(judged.view(np.uint8), RIM_REACH) > 0)
        counted = None if judged is None else judged[::3, ::3].astype(np.uint8)
        colour = np.array(cv2.mean(pixels[:: 3 * step, :: 3 * step], counted)[:3]) + 1e-6
    return (
        {"blank_lines": _blank_lines(small, judged)}
        | _lighting(surface)
        | _white_light(pixels[:: 3 * step, :: 3 * step])
        | _grain(grey, places)
        | _streaks(grey, places)
        | _focus(_patches(grey, x * 1.0, y * 1.0, MARK_PATCH))
        | {
            "red_share": float(colour[0] / colour.sum()),
            "blue_share": float(colour[2] / colour.sum()),
            "mark_colour": _mark_colour(pixels, *dyed),
            "shadow": _shadow(surface, sign),
            "pool": _pool(surface, step, sign),
            "blot": _blot(surface, step, sign),
        }
    )


def takes_size(usable: Usable, shape: tuple[int, ...]) -> bool:
    return usable.width[0] <= shape[1] <= usable.width[1] and usable.height[0] <= shape[0] <= usable.height[1]


def other_size(usables: list[Usable], shape: tuple[int, ...]) -> Cause:
    sizes = (" x ".join(str(a) if a == b else f"{a}-{b}" for a, b in (u.width, u.height)) for u in usables)
    return causes.OTHER_SIZE(width=shape[1], height=shape[0], wanted=" or ".join(dict.fromkeys(sizes)))


def out_of_range(name: str, value: float, low: float, high: float) -> bool:
    """On a side where that is a fault. A value that is no number is in no range."""
    check = CHECKS.get(name)
    return (
        not (low if not check or check.low else -np.inf)
        <= value
        <= (high if not check or check.high else np.inf)
    )


def faults_in(measures: dict[str, float], ranges: dict[str, tuple[float, float]]) -> Iterator[Cause]:
    """Why a frame with these measures is unusable, the likeliest cause first. Format 1 lacks some ranges."""
    # A frame that is blank all over was not cut short: its level tells the cause.
    for name in ["brightness"] * (measures["blank_lines"] == 1) + [each for each in CHECKS if each in ranges]:
        check, value, (low, high) = CHECKS[name], measures[name], ranges[name]
        if not np.isfinite(value):
            yield causes.NOT_MEASURED(measure=name)
        elif out_of_range(name, value, low, high):
            problem, side, limit = (check.low, "under", low) if value < low else (check.high, "over", high)
            yield check.cause(problem=str(problem), measure=name, value=value, side=side, limit=limit)


def fault_in(measures: dict[str, float], ranges: dict[str, tuple[float, float]]) -> Cause | None:
    return next(faults_in(measures, ranges), None)
