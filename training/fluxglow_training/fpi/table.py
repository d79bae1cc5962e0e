"""Every candidate region of a data set, with its features and its label."""

from dataclasses import dataclass, fields
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Frame, PixelFormat, conform
from fluxglow.errors import DataError, UnusableImageError
from fluxglow.methods.fpi.candidates import find_candidates
from fluxglow.methods.fpi.probe import take_probe
from fluxglow.methods.fpi.regions import Floats, Ints, grey_of
from fluxglow.methods.fpi.settings import Search
from fluxglow.methods.fpi.usability import MAX_SIDE, MIN_SIDE, measure_frame
from fluxglow_training.datasets.samples import FpiDataset, FpiSample, Mask
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.truth import Truth

NO_CRACKS = "no mask marks a crack; training needs images with cracks, whose masks are non-zero on them"


@dataclass(frozen=True)
class FrameFacts:
    sample: FpiSample
    size: tuple[int, int]  # width, height
    cracks: int
    candidates: int
    measures: dict[str, float]


@dataclass(frozen=True)
class Rows:
    """An entry for each region."""

    features: NDArray[np.float32]
    image: Ints  # its index in the table's `frames`
    crack: Ints  # which of its image's cracks it is a call on, or -1
    touches: NDArray[np.bool_]  # some of it lies on a crack
    family: Ints  # shared, within an image, by a mark and its parts
    prominence: Floats  # size and contrast


@dataclass(frozen=True)
class RegionTable(Rows):
    search: Search
    format: PixelFormat
    frames: list[FrameFacts]

    @cached_property
    def names(self) -> list[str]:
        return list(take_probe(self.search).features)

    @property
    def label(self) -> NDArray[np.bool_]:
        return self.crack >= 0

    @cached_property
    def specimen(self) -> NDArray[np.str_]:
        return np.array([frame.sample.specimen for frame in self.frames])[self.image]

    def of(self, specimens: set[str]) -> "RegionTable":
        """The part of the table that shows `specimens`, in the same order."""
        kept = np.array([frame.sample.specimen in specimens for frame in self.frames])
        rows = {field.name: getattr(self, field.name)[kept[self.image]] for field in fields(Rows)}
        rows["image"] = (np.cumsum(kept) - 1)[rows["image"]]
        frames = [frame for frame, keep in zip(self.frames, kept, strict=True) if keep]
        return RegionTable(**rows, search=self.search, format=self.format, frames=frames)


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


def _survey(search: Search, wanted: PixelFormat, item: tuple[int, FpiSample]) -> tuple[FrameFacts, Rows]:
    number, sample = item
    frame, mask = read_whole(sample)
    try:
        pixels = conform(frame, wanted)
    except UnusableImageError:
        raise DataError(
            f"{sample.image}: is {frame.format}, but the first image is {wanted}; all must have one format"
        ) from None
    grey = grey_of(pixels)
    try:
        found = find_candidates(pixels, grey, search)
    except UnusableImageError as error:
        raise DataError(f"{sample.image}: {error}, or take it out of the data set") from None
    truth = Truth(mask)
    hits = truth.hits(found.regions)
    size = (pixels.shape[1], pixels.shape[0])
    facts = FrameFacts(sample, size, len(truth.cracks), found.count, measure_frame(pixels, grey, search))
    image = np.full(len(found.regions), number)
    return facts, Rows(found.features, image, hits.crack, hits.touches, found.family, found.prominence)


def region_table(dataset: FpiDataset, search: Search) -> RegionTable:
    """Frames are read a few at a time, and only their rows are kept."""
    wanted = dataset.samples[0].read()[0].format
    surveys = list(
        each(partial(_survey, search, wanted), list(enumerate(dataset.samples)), "Finding regions")
    )
    frames, parts = [facts for facts, _ in surveys], [rows for facts, rows in surveys if facts.candidates]
    if not any(frame.cracks for frame in frames):
        raise DataError(NO_CRACKS)
    if not parts:
        raise DataError("nothing stands out in any image; check the polarity in dataset.toml")
    rows = {
        field.name: np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Rows)
    }
    return RegionTable(**rows, search=search, format=wanted, frames=frames)
