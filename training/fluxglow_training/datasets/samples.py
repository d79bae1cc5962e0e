"""A data set in memory: paths and labels. Pixels are read when they are needed."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np
from numpy.typing import NDArray

from fluxglow.artifacts.model import TrainingData
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Frame
from fluxglow.domain.result import Side
from fluxglow.imaging.decode import read_frame
from fluxglow.imaging.exposure import ranges_of, read_exposure
from fluxglow.imaging.layout import AS_STORED, ScanLayout
from fluxglow_training.datasets.likeness import COPIED_PHOTOGRAPH, COPIED_SCAN, Thumbnail, likeness, thumbnail

MOST_LIKENESSES = 5000  # of up to 10 KB each, so that a model stays under its limit of size

Mask = NDArray[np.bool_]
DrawnOn = Literal["upright", "stored", "raw"]
LabelKind = Literal["crack", "pit", "thinning", "flaw", "support", "sheet", "weld"]


@dataclass(frozen=True)
class FpiSample:
    image: Path
    specimen: str
    # Gives the crack mask for the decoded image. Picklable, so that samples can go to other processes.
    draw_mask: Callable[[Frame], Mask]
    view: int = 1  # which of the part's views it shows
    label_files: tuple[Path, ...] = ()
    site: str = ""  # images of different sites of a specimen show different cracks
    part_mask: Path | None = None  # a picture of where the part lies in this image, without its fixture
    labels_drawn_on: DrawnOn | None = None

    def read(self) -> tuple[Frame, Mask]:
        frame = read_frame(self.image)
        return frame, self.draw_mask(frame)

    def thumbnail(self) -> Thumbnail:
        return thumbnail(self.image)


@dataclass(frozen=True)
class MflLabel:
    """A flaw or a landmark in a scan. What the labels leave out is None."""

    kind: LabelKind = "flaw"
    side: Side | None = None
    length_mm: float | None = None  # across the field: round a tube
    width_mm: float | None = None  # along the scan
    depth_mm: float | None = None
    x_px: float | None = None  # its centre, in the decoded scan, where x runs along the scan
    y_px: float | None = None
    box_width_px: float | None = None
    box_height_px: float | None = None

    @property
    def is_landmark(self) -> bool:
        return self.kind in ("support", "sheet", "weld")

    def transposed(self) -> "MflLabel":
        place = replace(self, x_px=self.y_px, y_px=self.x_px)
        return replace(place, box_width_px=self.box_height_px, box_height_px=self.box_width_px)


@dataclass(frozen=True)
class MflSample:
    image: Path
    specimen: str  # the image's own name if the labels give none
    flaws: tuple[MflLabel, ...] = ()
    landmarks: tuple[MflLabel, ...] = ()
    layout: ScanLayout = AS_STORED

    def read(self) -> Frame:
        return read_frame(self.image, self.layout)

    def thumbnail(self) -> Thumbnail:
        return thumbnail(self.image, self.layout)

    @property
    def unnamed(self) -> bool:
        """It goes by its file's name, which says nothing of the part."""
        return Path(self.specimen).name.casefold() == self.image.name.casefold()

    @property
    def sound(self) -> bool:
        return not self.flaws


@dataclass(frozen=True)
class FpiDataset:
    copy_agreement: ClassVar[float] = COPIED_PHOTOGRAPH
    samples: list[FpiSample]
    mm_per_px: float | None
    polarity: Literal["bright", "dark"]
    simulated: bool
    sources: tuple[Path, ...] = ()  # each folder's table and dataset.toml
    view_scales: dict[int, float] = field(default_factory=dict)  # in place of `mm_per_px`, with several views

    def scale_of(self, view: int) -> float | None:
        return self.view_scales.get(view, self.mm_per_px)

    @property
    def has_scale(self) -> bool:
        return bool(self.mm_per_px or self.view_scales)


@dataclass(frozen=True)
class MflDataset:
    copy_agreement: ClassVar[float] = COPIED_SCAN
    samples: list[MflSample]
    mm_per_px: float | None
    wall_mm: float | None
    simulated: bool
    mm_per_sensor: float | None = None  # the loader gives `mm_per_px` where dataset.toml has none
    wraps: bool = True  # the last sensor lies beside the first, as round a tube
    layout: ScanLayout = AS_STORED  # of the files that a station will get
    sources: tuple[Path, ...] = ()  # each folder's table and dataset.toml


Sample = FpiSample | MflSample
Dataset = FpiDataset | MflDataset


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(dataset: Dataset) -> TrainingData:
    """Names the data that a model was trained on."""
    images = sorted(file_sha256(sample.image) for sample in dataset.samples)
    likenesses = []
    for sample in dataset.samples[:: 1 + len(dataset.samples) // MOST_LIKENESSES]:
        with suppress(UnusableImageError):  # then nothing was learnt from it
            likenesses.append(likeness(sample.thumbnail()))
    return TrainingData(
        sha256=hashlib.sha256("".join(images).encode()).hexdigest(),
        images=images,
        specimens=sorted({sample.specimen for sample in dataset.samples}),
        likenesses=sorted(likenesses),
        exposure=ranges_of([read_exposure(sample.image.read_bytes()) for sample in dataset.samples]),
    )


def labelled_sha256(dataset: Dataset) -> str:
    """Changes with any image, label, specimen or fact of the data set."""
    files = [*dataset.sources, *(sample.image for sample in dataset.samples)]
    if isinstance(dataset, FpiDataset):
        files += [path for sample in dataset.samples for path in sample.label_files]
    return hashlib.sha256("".join(map(file_sha256, dict.fromkeys(files))).encode()).hexdigest()
