"""Is this frame like those that the model learned from? If not, finding nothing in it proves nothing."""

from dataclasses import dataclass

import cv2
import numpy as np

from fluxglow.errors import UnusableImageError
from fluxglow.fpi.regions import full_scale, grey_of
from fluxglow.fpi.settings import Usable
from fluxglow.imaging.frame import Pixels


@dataclass(frozen=True)
class Check:
    """A measure may lie `slack` times beyond the training frames' range, once `floor` is added to it."""

    too_low: str | None
    too_high: str | None
    slack: float
    floor: float


CHECKS = {
    "brightness": Check("is black or far too dim", "is washed out or far too bright", 1.5, 1e-4),
    "grain": Check("is defocused or smoothed", "is noisy", 1.5, 1e-5),
}


def measure_frame(pixels: Pixels) -> dict[str, float]:
    grey = grey_of(np.ascontiguousarray(pixels[::8])).astype(np.float32) / full_scale(pixels)
    return {
        "brightness": float(grey.mean()),
        "grain": float(np.abs(cv2.Sobel(grey, -1, 2, 0, ksize=1)).mean()),
    }


def check_size(pixels: Pixels, usable: Usable) -> None:
    height, width = pixels.shape[:2]
    if not (usable.width[0] <= width <= usable.width[1] and usable.height[0] <= height <= usable.height[1]):
        wanted = " x ".join(str(a) if a == b else f"{a}-{b}" for a, b in (usable.width, usable.height))
        raise UnusableImageError(
            f"the image is of another size: {width} x {height} pixels, where the model takes {wanted}"
        )


def check_measures(measures: dict[str, float], usable: Usable) -> None:
    for name, value in measures.items():
        low, high = usable.ranges[name]
        if not low <= value <= high:
            cause = CHECKS[name].too_low if value < low else CHECKS[name].too_high
            raise UnusableImageError(f"the frame {cause}: {name} is {value:.3g}, not {low:.3g} to {high:.3g}")
