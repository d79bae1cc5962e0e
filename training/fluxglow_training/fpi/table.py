"""Every candidate region of a data set, with its features and its label."""

from dataclasses import dataclass, fields
from functools import partial

import numpy as np
from numpy.typing import NDArray

from fluxglow.errors import DataError, UnusableImageError
from fluxglow.fpi.candidates import feature_names, find_candidates
from fluxglow.fpi.regions import Ints
from fluxglow.fpi.settings import Search
from fluxglow.fpi.usability import measure_frame
from fluxglow.imaging.frame import PixelFormat, conform
from fluxglow_training.datasets.samples import FpiDataset, FpiSample
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.truth import Truth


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


@dataclass(frozen=True)
class RegionTable(Rows):
    search: Search
    format: PixelFormat
    frames: list[FrameFacts]

    @property
    def names(self) -> list[str]:
        return feature_names(self.search)

    @property
    def label(self) -> NDArray[np.bool_]:
        return self.crack >= 0

    @property
    def specimen(self) -> NDArray[np.str_]:
        return np.array([frame.sample.specimen for frame in self.frames])[self.image]

    def of(self, specimens: set[str]) -> "RegionTable":
        """The part of the table that shows `specimens`, in the same order."""
        kept = np.array([frame.sample.specimen in specimens for frame in self.frames])
        rows = {field.name: getattr(self, field.name)[kept[self.image]] for field in fields(Rows)}
        rows["image"] = (np.cumsum(kept) - 1)[rows["image"]]
        frames = [frame for frame, keep in zip(self.frames, kept, strict=True) if keep]
        return RegionTable(**rows, search=self.search, format=self.format, frames=frames)


def _survey(search: Search, wanted: PixelFormat, item: tuple[int, FpiSample]) -> tuple[FrameFacts, Rows]:
    number, sample = item
    frame, mask = sample.read()
    try:
        pixels = conform(frame, wanted)
        found = find_candidates(pixels, search)
    except UnusableImageError as error:
        raise DataError(f"{sample.image}: {error}; take it out of the data set") from None
    truth = Truth(mask)
    hits = truth.hits(found.regions)
    size, count = (pixels.shape[1], pixels.shape[0]), len(found.regions)
    facts = FrameFacts(sample, size, len(truth.cracks), count, measure_frame(pixels))
    return facts, Rows(found.features, np.full(count, number), hits.crack, hits.touches)


def region_table(dataset: FpiDataset, search: Search) -> RegionTable:
    """Frames are read one at a time, and only their rows are kept."""
    wanted = dataset.samples[0].read()[0].format
    surveys = list(
        each(partial(_survey, search, wanted), list(enumerate(dataset.samples)), "Finding regions")
    )
    rows = {f.name: np.concatenate([getattr(part, f.name) for _, part in surveys]) for f in fields(Rows)}
    return RegionTable(**rows, search=search, format=wanted, frames=[facts for facts, _ in surveys])
