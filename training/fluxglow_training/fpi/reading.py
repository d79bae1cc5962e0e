"""Reading the images that a penetrant model is trained on."""

from fluxglow.domain.errors import DataError
from fluxglow.domain.frame import Frame
from fluxglow.methods.fpi.usability import MAX_SIDE, MIN_SIDE
from fluxglow_training.datasets.samples import FpiSample, Mask


def read_whole(sample: FpiSample) -> tuple[Frame, Mask]:
    """Read a sample whose pixels a penetrant model can be trained on."""
    frame, mask = sample.read()
    if frame.format.sample == "float32":
        raise DataError(f"{sample.image}: is {frame.format}; penetrant images must be 8- or 16-bit")
    if min(mask.shape) < MIN_SIDE or max(mask.shape) > MAX_SIDE:
        raise DataError(
            f"{sample.image}: each side of a penetrant image must be {MIN_SIDE} to {MAX_SIDE} pixels"
        )
    return frame, mask
