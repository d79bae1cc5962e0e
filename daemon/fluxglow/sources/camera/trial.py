"""The measures of a trial shot, by which a person sets the focus and the exposure."""

import cv2
import numpy as np
from pydantic import Field

from fluxglow.domain.frame import Pixels
from fluxglow.domain.message import Message
from fluxglow.imaging.decode import decode
from fluxglow.imaging.exposure import read_exif, spell

TILE = 64  # pixels each way
NOISE_BLUR_PX = 1.0
# Focus is the detail in the busiest tiles, less that in the quiet ones, which is the sensor's noise.
BUSY_SHARE, QUIET_QUANTILE = 0.02, 0.1
SAMPLE_STEP = 3
WHITE = 0.98
MOST_CLIPPED = 0.01  # indications may clip, but they are a smaller part of the frame than this
LEAST_PEAK = 0.2  # below this, the brightest marks use under a fifth of the range
PEAK_QUANTILE = 0.9999


class TrialShot(Message):
    """Levels run from 0 for black to 1 for white, in the green channel, where penetrant glows."""

    name: str
    size_px: tuple[int, int]
    focus: float = Field(description="Larger is sharper. Compare only shots of one scene under one light")
    level: float = Field(description="The mean")
    peak: float = Field(description="Of the brightest marks")
    clipped: float = Field(description="The share of pixels that are white")
    settings: list[str] = Field(description="From the frame's EXIF")
    advice: list[str]


def _tile_detail(band: Pixels, white: float) -> Pixels:
    smooth = cv2.GaussianBlur(band.astype(np.float32) / white, (0, 0), NOISE_BLUR_PX)
    across, down = (cv2.Sobel(smooth, cv2.CV_32F, *way, ksize=1) for way in ((1, 0), (0, 1)))
    tiles = max(band.shape[1] // TILE, 1), 1
    return cv2.resize(across**2 + down**2, tiles, interpolation=cv2.INTER_AREA).ravel()


def focus_of(green: Pixels, white: float) -> float:
    bands = np.array_split(green, max(len(green) // TILE, 1))
    detail = np.sort(np.concatenate([_tile_detail(band, white) for band in bands]))
    busy = detail[-max(round(len(detail) * BUSY_SHARE), 1) :].mean()
    return 1000 * float(np.sqrt(max(busy - np.quantile(detail, QUIET_QUANTILE), 0)))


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
        focus=round(focus_of(green, white), 2),
        level=round(float(levels.mean()), 4),
        peak=round(peak, 4),
        clipped=round(clipped, 5),
        settings=[spell(*each) for each in read_exif(data).items()],
        advice=advice,
    )
