"""The measures of a trial shot, by which a person sets the focus and the exposure."""

import math

import cv2
import numpy as np
from pydantic import Field

from fluxglow.domain.frame import Pixels
from fluxglow.domain.message import Message
from fluxglow.imaging.decode import decode
from fluxglow.imaging.exposure import read_exif, spell

TILE = 64  # pixels each way
FINE_PX, COARSE_PX = 1.5, 4.5  # the two blurs, as Gaussian deviations. A finer one would let in the noise
# Focus is measured in the busiest tiles. What the quiet ones show is the sensor's noise, and is taken away.
BUSY_SHARE, QUIET_QUANTILE = 0.02, 0.1
ABOVE_NOISE = 6  # in frames of noise alone, the busiest tiles exceed the quiet by under 3 times their energy
LEAST_ENERGY = 0.01  # in squared levels; the blocks of a black JPEG come to less
SAMPLE_STEP = 3
WHITE = 0.98
MOST_CLIPPED = 0.01  # indications may clip, but they are a smaller part of the frame than this
LEAST_PEAK = 0.2  # below this, the brightest marks use under a fifth of the range
PEAK_QUANTILE = 0.9999


class TrialShot(Message):
    """Levels run from 0 for black to 1 for white, in the green channel, where penetrant glows."""

    name: str
    size_px: tuple[int, int]
    focus: float = Field(description="Larger is sharper; 0 with no mark in sight. Compare shots of one scene")
    level: float = Field(description="The mean")
    peak: float = Field(description="Of the brightest marks")
    clipped: float = Field(description="The share of pixels that are white")
    settings: list[str] = Field(description="From the frame's EXIF")
    advice: list[str]


def _tile_energy(band: Pixels, blur_px: float) -> Pixels:
    """The mean squared gradient in each tile, in levels of the file."""
    smooth = cv2.GaussianBlur(band, (0, 0), blur_px)
    across, down = (cv2.Sobel(smooth, cv2.CV_32F, *way, ksize=1) for way in ((1, 0), (0, 1)))
    tiles = max(band.shape[1] // TILE, 1), 1
    return cv2.resize(across**2 + down**2, tiles, interpolation=cv2.INTER_AREA).ravel()


def focus_of(green: Pixels, level: float) -> float:
    """By how much the gradient of the strongest marks falls when they are blurred again.

    A sharp mark loses most of it, and a blurred one little. As a ratio, that does not follow the light.
    `level` is the file's least step. 0 if nothing stands out of the noise.
    """
    bands = (band.astype(np.float32) / level for band in np.array_split(green, max(len(green) // TILE, 1)))
    energy = np.hstack([[_tile_energy(band, blur_px) for blur_px in (FINE_PX, COARSE_PX)] for band in bands])
    noise = np.quantile(energy, QUIET_QUANTILE, axis=1)
    busy = np.argsort(energy[1])[-max(round(energy.shape[1] * BUSY_SHARE), 1) :]
    fine, coarse = energy[:, busy].mean(axis=1) - noise
    if coarse <= max(ABOVE_NOISE * noise[1], LEAST_ENERGY):
        return 0
    hairline = (COARSE_PX / FINE_PX) ** 1.5  # the ratio for a line of no width
    return float(100 * max(math.sqrt(max(fine, 0) / coarse) - 1, 0) / (hairline - 1))


def measure_trial(name: str, data: bytes, remarks: list[str]) -> TrialShot:
    """`remarks` are what the camera or a model has against the frame."""
    frame = decode(data, name)
    pixels = frame.pixels
    green = pixels[..., 1] if pixels.ndim == 3 else pixels
    white = float(np.iinfo(green.dtype).max if green.dtype.kind == "u" else 1)
    levels = green[::SAMPLE_STEP, ::SAMPLE_STEP].astype(np.float32) / white
    clipped, peak = float(np.mean(levels > WHITE)), float(np.quantile(levels, PEAK_QUANTILE))
    advice = [*remarks]
    if clipped > MOST_CLIPPED:
        advice.append(f"{clipped:.0%} of the frame is white; shorten the exposure or lower the ISO")
    elif peak < LEAST_PEAK:
        advice.append(
            "nothing in the frame is bright; check the lamp and the lens cap, or lengthen the exposure"
        )
    return TrialShot(
        name=name,
        size_px=green.shape[::-1],
        focus=round(focus_of(green, 1 if green.dtype.kind == "u" else 2**-16), 2),
        level=round(float(levels.mean()), 4),
        peak=round(peak, 4),
        clipped=round(clipped, 5),
        settings=[spell(*each) for each in read_exif(data).items()],
        advice=advice,
    )
