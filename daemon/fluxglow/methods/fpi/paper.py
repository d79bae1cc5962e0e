"""The regions and the 21 features of Shipway and others' random forest for penetrant inspection."""

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.regions import Floats, Regions, full_scale, grey_of, regions_at
from fluxglow.methods.fpi.settings import PaperSearch, sign_of

LEVEL = 1000 / 65535
CHANNELS = ("grey", "red", "green", "blue")
FEATURES = (
    "area",
    *(f"{channel}_{figure}" for channel in CHANNELS for figure in ("mean", "deviation", "peak")),
    *(f"{channel}_haar_{kind}" for channel in CHANNELS for kind in ("line", "centre")),
)
BACKGROUND_STEP = 8
NOISE_DEVIATIONS = 3.0
MIN_AREA = 3


def background_of(grey: Pixels) -> Pixels:
    """The median over about 40 pixels, at one point in `BACKGROUND_STEP` each way."""
    size = (max(1, grey.shape[1] // BACKGROUND_STEP), max(1, grey.shape[0] // BACKGROUND_STEP))
    return cv2.medianBlur(cv2.resize(grey, size, interpolation=cv2.INTER_AREA).astype(np.float32), 5)


def find_regions(grey: Pixels, search: PaperSearch) -> Regions:
    level = search.level * full_scale(grey)
    if search.local:
        contrast = grey - cv2.resize(background_of(grey), grey.shape[::-1])
        contrast = cv2.blur(contrast * sign_of(search), (3, 3))
        noise = 1.4826 * float(np.median(np.abs(contrast[::5, ::5])))
        lit = contrast > max(level, NOISE_DEVIATIONS * noise)
    else:
        lit = grey > int(level)
    regions, _ = regions_at(np.flatnonzero(lit), lit.shape, 1)
    return regions.only(regions.sizes >= MIN_AREA)


def _channels(pixels: Pixels) -> Floats:
    """Grey, red, green and blue on the last axis. A grey image has the same in all four."""
    planes = np.dstack([grey_of(pixels), *([pixels] * 3 if pixels.ndim == 2 else [pixels])])
    return planes.astype(np.float32)


def _haar(window: Pixels) -> Floats:
    """From thirds of the window: a middle band against its sides, and the centre against the rest."""
    ninths = _channels(cv2.resize(window, (3, 3), interpolation=cv2.INTER_AREA))
    whole = ninths.sum(axis=(0, 1))
    bands = np.array([ninths[1].sum(axis=0), ninths[:, 1].sum(axis=0)])
    line = np.abs(bands / 3 - (whole - bands) / 6).max(axis=0)
    return np.column_stack([line, ninths[1, 1] - (whole - ninths[1, 1]) / 8]).ravel()


def describe(pixels: Pixels, regions: Regions) -> Floats:
    values = _channels(pixels[regions.y, regions.x][None])[0].astype(np.float64)
    columns: list[Floats] = [regions.sizes.astype(np.float64)]
    for channel in values.T:
        mean = regions.mean(channel)
        deviation = np.sqrt(regions.mean((channel - mean[regions.owner]) ** 2))
        columns += [mean, deviation, regions.highest(channel)]
    haar = []
    for x, y, width, height in regions.boxes:
        side = max(width, height) + 4
        left, top = x - (side - width) // 2, y - (side - height) // 2
        haar.append(_haar(pixels[max(0, top) : top + side, max(0, left) : left + side]))
    return np.column_stack([*columns, np.array(haar)])
