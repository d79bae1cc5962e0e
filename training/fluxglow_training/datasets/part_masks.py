"""The masks that say what in an image is the part, and what is its fixture."""

import numpy as np

from fluxglow.domain.errors import DataError
from fluxglow.domain.frame import Frame
from fluxglow.methods.fpi.silhouette import border_of
from fluxglow_training.datasets.masks import PaintedLabel
from fluxglow_training.datasets.samples import FpiSample, Mask

LEAST_PART = 0.002  # of the image
WHITE_BORDER = 0.98  # a mask with this much of its border white, and much else black, is inverted
FILLS_FRAME = 0.97


def read_part_mask(sample: FpiSample, frame: Frame, cracks: Mask) -> Mask:
    path = sample.part_mask
    assert path
    mask = PaintedLabel(path, sample.labels_drawn_on, None).painted(frame)
    how = "a part mask is white on the whole part, and black on its fixture and surround"
    if mask.mean() < LEAST_PART or not np.any(mask & ~cracks):
        raise DataError(f"{path}: marks next to nothing; {how}")
    if cracks.any() and mask[cracks].mean() < 0.1:
        raise DataError(f"{path}: the cracks of {sample.image.name} lie outside it; {how}")
    if border_of(mask).mean() > WHITE_BORDER and mask.mean() < FILLS_FRAME and not mask[cracks].any():
        raise DataError(f"{path}: is white all round a black shape; {how}")
    return mask
