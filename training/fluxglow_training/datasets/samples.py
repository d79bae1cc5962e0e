"""A data set in memory: paths and labels. Pixels are read when they are needed."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Frame
from fluxglow.imaging.decode import read_frame
from fluxglow.model import TrainingData

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class FpiSample:
    image: Path
    specimen: str
    # Gives the crack mask for the decoded image. Picklable, so that samples can go to other processes.
    draw_mask: Callable[[Frame], Mask]

    def read(self) -> tuple[Frame, Mask]:
        frame = read_frame(self.image)
        return frame, self.draw_mask(frame)


@dataclass(frozen=True)
class MflSample:
    image: Path
    specimen: str  # the image's own name if the labels give none
    length_mm: float
    width_mm: float
    depth_mm: float

    @property
    def sound(self) -> bool:
        return self.depth_mm == 0


@dataclass(frozen=True)
class FpiDataset:
    samples: list[FpiSample]
    mm_per_px: float | None
    polarity: Literal["bright", "dark"]
    simulated: bool


@dataclass(frozen=True)
class MflDataset:
    samples: list[MflSample]
    mm_per_px: float | None
    wall_mm: float | None
    simulated: bool


def fingerprint(dataset: FpiDataset | MflDataset) -> TrainingData:
    """Names the data that a model was trained on."""
    images = sorted(hashlib.sha256(sample.image.read_bytes()).hexdigest() for sample in dataset.samples)
    return TrainingData(
        sha256=hashlib.sha256("".join(images).encode()).hexdigest(),
        images=images,
        specimens=sorted({sample.specimen for sample in dataset.samples}),
    )
