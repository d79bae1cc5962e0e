"""Finding cracks in a penetrant frame with a trained model."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fluxglow.domain.cause import Cause
from fluxglow.domain.examination import ANY_PART, Examination, Expectation
from fluxglow.domain.frame import Frame, Pixels, conform
from fluxglow.domain.result import Indication
from fluxglow.domain.scene import Scene
from fluxglow.errors import UnusableImageError
from fluxglow.methods.fpi import causes
from fluxglow.methods.fpi.candidates import Candidates, find_candidates
from fluxglow.methods.fpi.conspicuity import conspicuity
from fluxglow.methods.fpi.identity import could_be_a_crack, part_fault
from fluxglow.methods.fpi.joining import joined, without_rings
from fluxglow.methods.fpi.marks import bright_marks
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.probe import check_probe
from fluxglow.methods.fpi.regions import Flags, Floats, grey_of
from fluxglow.methods.fpi.settings import GRAPH, Flaws, FpiSettings, Thresholds, sign_of
from fluxglow.methods.fpi.sizing import measure
from fluxglow.methods.fpi.strokes import Points
from fluxglow.methods.fpi.usability import fault_in, measure_frame
from fluxglow.methods.fpi.views import Sighting, Views, judged_area
from fluxglow.model import Model

MAX_CALLS, MAX_MARKS = 200, 2000  # that are sized and reported
GLARING = np.log(1.5)  # a line this far over the limit of conspicuity is a crack, whatever it scores
WATCHED = ("brightness", "grain", "sharpness")  # for drift, with the number of candidates


@dataclass(frozen=True)
class ScoredCandidates:
    """Every candidate in a frame that could be searched."""

    pixels: Pixels
    grey: Pixels  # good until this thread scores another frame
    candidates: Candidates
    scores: Floats
    excess: Floats  # of its conspicuity over the limit, as a logarithm
    called: Flags  # it is, or is part of, an indication
    measures: dict[str, float]
    doubt: Cause | None  # why the frame cannot pass, though what was found in it stands


def beyond_harmless(
    prominence: Floats, lines: Floats, thresholds: Thresholds, flaws: Flaws | None
) -> tuple[Floats, Flags]:
    """No score clears a line whose conspicuity exceeds its limit, or a mark larger or stronger than any."""
    larger = np.any(prominence[:, None] > np.array(thresholds.harmless), axis=2).all(axis=1)
    if not (flaws and thresholds.conspicuous):
        return np.full(len(larger), -np.inf), larger
    return np.max(conspicuity(lines, flaws.colour) - thresholds.conspicuous, axis=1), larger


class FpiExaminer:
    needs_system_check = False

    def __init__(self, model: Model) -> None:
        self.settings = model.settings(FpiSettings)
        self.pixel_format = self.settings.views[0].usable.format
        check_probe(self.settings.search, self.settings.probe)
        self.views = Views(self.settings.views)
        self._forest = model.graph(GRAPH)
        self._scratch = threading.local()
        self._mm_per_px = model.manifest.mm_per_px

    def score(self, frame: Frame, sighting: Sighting) -> ScoredCandidates:
        """Raises `UnusableImageError` if nothing that is found in the frame could be trusted."""
        search, thresholds = self.settings.search, self.settings.thresholds
        usable, part = sighting.usable, sighting.part
        pixels = conform(frame, usable.format)
        if sighting.stranger:
            raise UnusableImageError(sighting.stranger)
        # Fresh memory for a 20 MP frame would cost a tenth of the whole inspection.
        grey = grey_of(pixels, getattr(self._scratch, "grey", None))
        self._scratch.grey = None if grey is pixels else grey
        with ThreadPoolExecutor(1) as beside:
            measuring = beside.submit(measure_frame, pixels, grey, search, judged_area(grey.shape, part))
            try:
                found = find_candidates(pixels, grey, search, part, usable.regions)
            except UnusableImageError as flood:
                raise UnusableImageError(fault_in(measuring.result(), usable.ranges) or flood.cause) from None
        measures = measuring.result()
        fault = fault_in(measures, usable.ranges)
        scores = self._forest.run(found.features)[:, -1].clip(0, 1) if found.count else np.empty(0)
        excess, larger = beyond_harmless(found.prominence, found.lines, thresholds, self.settings.flaws)
        called = (scores >= thresholds.review) | (excess > 0) | larger
        doubt = part and part_fault(part.measures(found.regions), usable.ranges)
        if doubt and not could_be_a_crack(doubt):
            raise UnusableImageError(doubt)
        if fault:
            # A gross crack upsets the frame's measures by itself, and must not turn `fail` into `review`.
            rest = judged_area(grey.shape, part, found.regions.only(called))
            if not called.any() or fault_in(measure_frame(pixels, grey, search, rest), usable.ranges):
                raise UnusableImageError(doubt or fault)
        watched = {name: measures[name] for name in WATCHED} | {"candidates": float(found.count)}
        return ScoredCandidates(pixels, grey, found, scores, excess, called, watched, doubt or fault)

    def examine(self, frame: Frame, expected: Expectation = ANY_PART) -> Examination:
        sighting = self.views.sight(frame.pixels, expected.view)
        part, (height, width) = sighting.part, frame.pixels.shape[:2]
        scale = self._scale(sighting)
        scene = Scene(size_px=(width, height), mm_per_px=scale, outline_px=part.outline if part else [])
        nothing = Examination([], scene, pose=part and part.pose)
        try:
            seen = self.score(frame, sighting)
        except UnusableImageError as error:
            return replace(nothing, doubts=[error.cause])
        doubts = [seen.doubt] if seen.doubt else []
        indications = self._indications(seen, part, doubts)
        marks = self._marks(seen, part, indications, doubts) if expected.every_mark else []
        return replace(nothing, indications=indications, doubts=doubts, measures=seen.measures, marks=marks)

    def _scale(self, sighting: Sighting) -> float | None:
        """A part that looks larger or smaller than it should shows that the scale has changed."""
        if sighting.part and sighting.part.scale_error > sighting.usable.ranges["scale_error"][1]:
            return None
        return self._mm_per_px

    def _indications(
        self, seen: ScoredCandidates, part: PlacedPart | None, doubts: list[Cause]
    ) -> list[Indication]:
        calls, regions = np.flatnonzero(seen.called), seen.candidates.regions
        calls = calls[np.argsort(-seen.scores[calls], kind="stable")]
        if len(calls) > MAX_CALLS:
            doubts.append(causes.TOO_MANY_MARKS(listed=MAX_CALLS, count=len(calls), what="calls"))
        if part and len(calls):
            regions = without_rings(regions, seen.called, part)
        indications = []
        for cells, own in joined(regions, seen.called, calls[:MAX_CALLS].tolist()):
            score = float(seen.scores[own].max())
            doubt = self._doubt(score, float(seen.excess[own].max()))
            indications.append(self._sized(seen.grey, cells, regions.cell, score, doubt))
        return sorted(indications, key=lambda indication: -indication.score)

    def _marks(
        self,
        seen: ScoredCandidates,
        part: PlacedPart | None,
        indications: list[Indication],
        doubts: list[Cause],
    ) -> list[Indication]:
        found = bright_marks(seen.pixels, seen.grey, self.settings.search, self.settings.flaws, part)
        if len(found) > MAX_MARKS:
            doubts.append(causes.TOO_MANY_MARKS(listed=MAX_MARKS, count=len(found), what="marks"))
        outlines = [np.array(indication.outline_px, np.int32) for indication in indications]
        marks = (self._sized(seen.grey, cells, cell, 0, None) for cells, cell in found[:MAX_MARKS])
        return [
            mark.model_copy(update={"kind": "mark"})
            for mark in marks
            if all(cv2.pointPolygonTest(ring, (mark.x_px, mark.y_px), False) < 0 for ring in outlines)
        ]

    def _sized(self, grey: Pixels, cells: Points, cell: int, score: float, doubt: str | None) -> Indication:
        size, scale = measure(grey, cells, cell, sign_of(self.settings.search)), self._mm_per_px
        return Indication(
            x_px=round(size.middle.real),
            y_px=round(size.middle.imag),
            box_px=size.box,
            score=round(score, 4),
            length_px=round(size.length, 1),
            width_px=round(size.width, 1),
            length_mm=scale and round(size.length * scale, 4),
            width_mm=scale and round(size.width * scale, 4),
            doubt=doubt,
            outline_px=size.outline,
        )

    def _doubt(self, score: float, excess: float) -> str | None:
        thresholds = self.settings.thresholds
        if score >= thresholds.fail or excess > (0 if score >= thresholds.review else GLARING):
            return None
        if score >= thresholds.review:
            return f"may be a crack: it scores {score:.2f}, and {thresholds.fail:.2f} would fail the part"
        if excess > 0:
            return "is a longer and brighter line than harmless marks were in the training images"
        return "is larger or stronger than any harmless mark in the training images"
