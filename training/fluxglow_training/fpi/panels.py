"""Flat crack panels lend their cracks. They teach no shape, no frame and no harmless mark."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product

import cv2

from fluxglow.domain.errors import DataError, UnusableImageError
from fluxglow.domain.frame import PixelFormat, Pixels, conform
from fluxglow.methods.fpi.candidates import find_candidates
from fluxglow.methods.fpi.examiner import FpiExaminer
from fluxglow.methods.fpi.regions import Floats, grey_of
from fluxglow.methods.fpi.settings import ContrastSearch, sign_of
from fluxglow.runtime.progress import track
from fluxglow_training.datasets.samples import FpiDataset
from fluxglow_training.fpi.drawing import cut_out
from fluxglow_training.fpi.flaws import Appearance, appearances
from fluxglow_training.fpi.reading import read_whole
from fluxglow_training.fpi.truth import Truth

LONGEST_CUTTING = 200  # in the search's unit. A longer crack lends its middle, so that it fits on a part


@dataclass(frozen=True)
class Lent:
    """At the scale of each of the parts' views."""

    appearances: list[Appearance] = field(default_factory=list)
    cuttings: list[Floats] = field(default_factory=list)


def _panels(panels: FpiDataset, parts: FpiDataset, wanted: PixelFormat) -> Iterator[tuple[Pixels, Truth]]:
    """At the parts' scale."""
    if panels.polarity != parts.polarity:
        raise DataError(f"the panels' polarity is {panels.polarity}, and the parts' is {parts.polarity}")
    if panels.has_scale != parts.has_scale:
        raise DataError("give mm_per_px in dataset.toml for both the panels and the parts, or for neither")
    scales = sorted({parts.scale_of(sample.view) or 1 for sample in parts.samples})
    for sample, scale in track(list(product(panels.samples, scales)), "Reading panels"):
        zoom = (panels.scale_of(sample.view) or 1) / scale
        frame, mask = read_whole(sample)
        try:
            pixels = cv2.resize(conform(frame, wanted), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        except UnusableImageError as error:
            raise DataError(f"{sample.image}: {error}; photograph panels as the parts are") from None
        yield pixels, Truth(cv2.resize(mask * 255.0, pixels.shape[1::-1], interpolation=cv2.INTER_AREA) > 0)


def lend(panels: FpiDataset, parts: FpiDataset, search: ContrastSearch, wanted: PixelFormat) -> Lent:
    lent, sign, cell = Lent(), sign_of(search), search.cell
    for pixels, truth in _panels(panels, parts, wanted):
        found = find_candidates(pixels, grey_of(pixels), search)
        lent.appearances.extend(appearances(found, truth.hits(found.regions), truth, sign))
        for crack in range(len(truth.cracks)):
            points = truth.cracks.cells(crack)
            points = points[abs(points - points[len(points) // 2]) < LONGEST_CUTTING * search.unit / 2]
            lent.cuttings.append(
                cut_out(pixels, points.real // cell + 1j * (points.imag // cell), cell, sign)
            )
    if not lent.appearances:
        raise DataError(
            "no crack stands out on the panels; check their masks with `fluxglow dataset preview`"
        )
    return lent


@dataclass(frozen=True)
class PanelTrial:
    """A panel is not the part, so its cracks are only sought: no check is made, and no verdict given."""

    cracks: int
    found: int

    @property
    def summary(self) -> str:
        return f"On panels, {self.found} of {self.cracks} cracks were found. They count in no other figure."


def try_panels(examiner: FpiExaminer, panels: FpiDataset, parts: FpiDataset) -> PanelTrial:
    cracks = found = 0
    for pixels, truth in _panels(panels, parts, examiner.pixel_format):
        candidates = examiner.detector.candidates(pixels, grey_of(pixels), None)
        called = examiner.calls(candidates, examiner.detector.scores(candidates))[1]
        cracks += len(truth.cracks)
        found += len(set(truth.hits(candidates.regions).crack[called].tolist()) - {-1})
    return PanelTrial(cracks, found)
