"""A simulated part that is photographed again, after some of its marks have been wiped off."""

import cv2
import numpy as np

from fluxglow_training.simulate.fpi import render_plate
from fluxglow_training.simulate.fpi_parts import DESIGNS, render_part
from tests.support.fpi import BLADES, SMALL


def part_with_marks(seed, part="plate", cracks=2):
    """Its pixels with those marks, its pixels without, and the marks' mask."""

    def rendered(count):
        rng = np.random.default_rng(seed)
        if part == "plate":
            return render_plate(rng, cracks=count, **SMALL)
        return render_part(rng, DESIGNS[part], cracks=count, **BLADES)

    marked = rendered(cracks)
    return marked.pixels, rendered(0).pixels, marked.mask


def put_back(marked, bare, where, share, degrees=3.0, shift=(7, -5)):
    """The marks `where` have bled back to a `share` of their brightness, and the part lies differently."""
    weight = cv2.blur(cv2.dilate(where.astype(np.float32), np.ones((17, 17))), (5, 5))[..., None] * share
    pixels = bare + weight * (marked.astype(np.float32) - bare)
    size = bare.shape[1::-1]
    matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), degrees, 1)
    matrix[:, 2] += shift
    turned = cv2.warpAffine(pixels, matrix, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE)
    return turned.clip(0, 65535).astype(bare.dtype), matrix
