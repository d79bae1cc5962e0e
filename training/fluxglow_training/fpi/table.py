"""Every candidate region of a data set, with its features and its label."""

from collections.abc import Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.cause import Cause
from fluxglow.domain.errors import DataError, UnusableImageError
from fluxglow.domain.frame import PixelFormat, Pixels, conform
from fluxglow.methods.fpi.candidates import Candidates, find_candidates
from fluxglow.methods.fpi.identity import identity_fault, locate
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.probe import take_probe
from fluxglow.methods.fpi.regions import Floats, Ints, grey_of
from fluxglow.methods.fpi.settings import Flaws, Search, sign_of
from fluxglow.methods.fpi.views import measure_view
from fluxglow_training.datasets.samples import FpiDataset, FpiSample, Mask
from fluxglow_training.fpi.flaws import Appearance, appearances
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.reading import read_whole
from fluxglow_training.fpi.shapes import Viewpoint, learn_viewpoints
from fluxglow_training.fpi.truth import Hits, Truth

NEAR = 8  # cells: two of the network's patches


@dataclass(frozen=True)
class FrameFacts:
    sample: FpiSample
    size: tuple[int, int]  # width, height
    cracks: int
    candidates: int
    measures: dict[str, float]  # of the frame, and of the part if its shape is known
    viewpoint: int | None  # its index in the table's; None if it does not show the part as the others do
    identity_fault: Cause | None  # and then why
    appearances: list[Appearance]
    spoiled: tuple[dict[str, float], ...] = ()  # the frame's measures with each of some faults put into it


@dataclass(frozen=True)
class Rows:
    """An entry for each region."""

    features: NDArray[np.float32]
    image: Ints  # its index in the table's `frames`
    crack: Ints  # which of its image's cracks it is a call on, or -1
    touches: NDArray[np.bool_]  # some of it lies on a crack
    near: NDArray[np.bool_]  # a crack is close enough to raise its score, so a good part has no such mark
    family: Ints  # shared, within an image, by a mark and its parts
    prominence: Floats  # size and contrast
    lines: Floats  # what its conspicuity is worked out from
    suspicion: Floats
    clean_positive: NDArray[np.bool_]  # it is a good example of a crack


@dataclass(frozen=True)
class RegionTable(Rows):
    search: Search
    format: PixelFormat
    frames: list[FrameFacts]
    viewpoints: list[Viewpoint]
    names: list[str]  # of the features
    flaws: Flaws | None = None  # what its cracks are taken to look like
    smear: float = 0  # as in `Thresholds`

    def part_in(self, facts: FrameFacts, pixels: Pixels) -> PlacedPart | None:
        template = None if facts.viewpoint is None else self.viewpoints[facts.viewpoint].template
        return locate(pixels, [template]) if template else None

    def read(self, facts: FrameFacts) -> tuple[Pixels, Mask, PlacedPart | None]:
        """One of its frames in the table's format, with its cracks and its part."""
        frame, mask = facts.sample.read()
        return conform(frame, self.format), mask, self.part_in(facts, frame.pixels)

    @property
    def label(self) -> NDArray[np.bool_]:
        return self.crack >= 0

    @property
    def view_count(self) -> int:
        return len({frame.sample.view for frame in self.frames})

    @cached_property
    def specimen(self) -> NDArray[np.str_]:
        return np.array([frame.sample.specimen for frame in self.frames])[self.image]

    def of(self, specimens: set[str]) -> "RegionTable":
        """The part of the table that shows `specimens`, in the same order."""
        kept = np.array([frame.sample.specimen in specimens for frame in self.frames])
        rows = {field.name: getattr(self, field.name)[kept[self.image]] for field in fields(Rows)}
        rows["image"] = (np.cumsum(kept) - 1)[rows["image"]]
        frames = [frame for frame, keep in zip(self.frames, kept, strict=True) if keep]
        return replace(self, **rows, frames=frames)


def _sight(
    viewpoints: list[Viewpoint], sample: FpiSample, pixels: Pixels
) -> tuple[int | None, PlacedPart | None, Cause | None]:
    own = [each for each in viewpoints if each.number in (None, sample.view)]
    if not own[0].template:
        return viewpoints.index(own[0]), None, None
    templates = [each.template for each in own if each.template and each.size == pixels.shape[:2]]
    if not templates:
        raise DataError(
            f"{sample.image}: the images of this part differ in size; take it out of the data set"
        )
    part = locate(pixels, templates)
    if cause := identity_fault(part):
        return None, part if part.recognised else None, cause
    return [each.template for each in viewpoints].index(part.template), part, None


def _rows_of(
    search: Search, wanted: PixelFormat, viewpoints: list[Viewpoint], item: tuple[int, FpiSample]
) -> tuple[FrameFacts, Rows]:
    number, sample = item
    frame, mask = read_whole(sample)
    try:
        pixels = conform(frame, wanted)
    except UnusableImageError:
        raise DataError(
            f"{sample.image}: is {frame.format}, but the first image is {wanted}; all must have one format"
        ) from None
    grey, (viewpoint, part, cause) = grey_of(pixels), _sight(viewpoints, sample, pixels)
    try:
        found = find_candidates(pixels, grey, search, part)
    except UnusableImageError as error:
        raise DataError(f"{sample.image}: {error}, or take it out of the data set") from None
    truth = Truth(mask)
    hits = truth.hits(found.regions)
    size = (pixels.shape[1], pixels.shape[0])
    measures = measure_view(pixels, grey, search, part, found.spots)
    seen = appearances(found, hits, truth, sign_of(search))
    facts = FrameFacts(sample, size, len(truth.cracks), found.count, measures, viewpoint, cause, seen)
    return facts, rows_of(found, truth, hits, number)


def rows_of(found: Candidates, truth: Truth, hits: Hits, image: int) -> Rows:
    images = np.full(len(found.regions), image)
    return Rows(
        found.features,
        images,
        hits.crack,
        hits.touches,
        truth.near(found.regions, NEAR * found.regions.cell),
        found.family,
        found.prominence,
        found.lines,
        found.suspicion,
        hits.clean_positive,
    )


def stacked(parts: Iterable[Rows], width: int) -> dict[str, Any]:
    """The fields of `Rows`, for all of `parts`. Each row has `width` features."""
    shaped = [replace(part, features=part.features.reshape(-1, width)) for part in parts]
    return {
        field.name: np.concatenate([getattr(part, field.name) for part in shaped]) for field in fields(Rows)
    }


def region_table(dataset: FpiDataset, search: Search) -> RegionTable:
    """Frames are read a few at a time, and only their rows are kept."""
    wanted, viewpoints = dataset.samples[0].read()[0].format, learn_viewpoints(dataset, search)
    work, names = partial(_rows_of, search, wanted, viewpoints), list(take_probe(search).features)
    frames, parts = zip(*each(work, list(enumerate(dataset.samples)), "Finding regions"), strict=True)
    rows = stacked(parts, len(names))
    return RegionTable(
        **rows, search=search, format=wanted, frames=list(frames), viewpoints=viewpoints, names=names
    )
