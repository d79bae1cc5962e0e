"""Finding cracks in a penetrant frame with a trained model."""

import math
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fluxglow.domain.cause import Cause
from fluxglow.domain.examination import ANY_PART, Examination, Expectation
from fluxglow.domain.frame import Frame, Pixels, conform
from fluxglow.domain.result import Indication, Intervals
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
from fluxglow.methods.fpi.views import Sighting, Views, judged_area, measure_view
from fluxglow.model import Model

MAX_CALLS, MAX_MARKS = 200, 2000  # that are sized and reported
GLARING = np.log(1.5)  # a line this far over the limit of conspicuity is a crack, whatever it scores
WATCHED = ("brightness", "grain", "sharpness")  # for drift, with the number of candidates


@dataclass(frozen=True)
class ScoredCandidates:
    """Every candidate in a frame that could be searched."""

    pixels: Pixels
    grey: Pixels
    candidates: Candidates
    scores: Floats
    excess: Floats  # of its conspicuity over the limit, as a logarithm
    called: Flags  # it is, or is part of, an indication
    measures: dict[str, float]
    doubt: Cause | None = None  # why the frame cannot pass, though what was found in it stands


def beyond_harmless(
    prominence: Floats, lines: Floats, thresholds: Thresholds, flaws: Flaws | None
) -> tuple[Floats, Flags]:
    """No score clears a line whose conspicuity exceeds its limit, or a mark larger or stronger than any."""
    (size, contrast), limits = prominence.T, np.array(thresholds.harmless)
    larger = np.all((size > limits[:, :1]) | (contrast > limits[:, 1:]), axis=0)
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
        self._spare_greys: list[Pixels] = []  # fresh memory would add a tenth to the time of a 20 MP frame
        self._mm_per_px = model.manifest.mm_per_px

    def score(self, frame: Frame, sighting: Sighting) -> ScoredCandidates:
        """Raises `UnusableImageError` if nothing that is found in the frame could be trusted."""
        thresholds, pixels = self.settings.thresholds, conform(frame, sighting.usable.format)
        if sighting.stranger:
            raise UnusableImageError(sighting.stranger)
        grey = self._grey(pixels)
        found = self._search(pixels, grey, sighting)
        # The forest runs without Python's lock, so on a second core it takes nothing from the measuring.
        with ThreadPoolExecutor(1) as beside:
            scoring = beside.submit(self._scores, found)
            measures = measure_view(pixels, grey, self.settings.search, sighting.part, found.regions)
        scores = scoring.result()
        excess, larger = beyond_harmless(found.prominence, found.lines, thresholds, self.settings.flaws)
        called = (scores >= thresholds.review) | (excess > 0) | larger
        watched = {name: measures[name] for name in WATCHED} | {"candidates": float(found.count)}
        seen = ScoredCandidates(pixels, grey, found, scores, excess, called, watched)
        return replace(seen, doubt=self._frame_doubt(seen, sighting, measures))

    def _grey(self, pixels: Pixels) -> Pixels:
        with suppress(IndexError):
            return grey_of(pixels, self._spare_greys.pop())
        return grey_of(pixels)

    def _search(self, pixels: Pixels, grey: Pixels, sighting: Sighting) -> Candidates:
        search, usable, part = self.settings.search, sighting.usable, sighting.part
        try:
            return find_candidates(pixels, grey, search, part, usable.regions)
        except UnusableImageError as flood:
            measures = measure_frame(pixels, grey, search, judged_area(grey.shape, part))
            raise UnusableImageError(fault_in(measures, usable.ranges) or flood.cause) from None

    def _scores(self, found: Candidates) -> Floats:
        return self._forest.run(found.features)[:, -1].clip(0, 1) if found.count else np.empty(0)

    def _frame_doubt(
        self, seen: ScoredCandidates, sighting: Sighting, measures: dict[str, float]
    ) -> Cause | None:
        """A fault that a gross crack may itself have caused, and that must not turn `fail` into `review`.

        Any other fault is raised, since then nothing that was found can be trusted.
        """
        part, ranges, regions = sighting.part, sighting.usable.ranges, seen.candidates.regions
        of_part = part and part_fault(measures, ranges)
        of_frame = fault_in(measures, ranges)
        if of_frame and of_part and of_part.code == causes.GLOW_FAINT.code:
            of_part = None  # poor light or focus dims the glows too, and is then the cause to name
        if of_part and not could_be_a_crack(of_part):
            raise UnusableImageError(of_part)
        # A pool hides only what lies under it, so a crack elsewhere stands.
        if of_frame and of_frame.code != causes.PENETRANT_POOL.code:
            rest = judged_area(seen.grey.shape, part, regions.only(seen.called))
            if not seen.called.any() or fault_in(
                measure_frame(seen.pixels, seen.grey, self.settings.search, rest), ranges
            ):
                raise UnusableImageError(of_part or of_frame)
        return of_part or of_frame

    def examine(self, frame: Frame, expected: Expectation = ANY_PART) -> Examination:
        sighting = self.views.sight(frame.pixels, expected.view)
        part, (height, width) = sighting.part, frame.pixels.shape[:2]
        scale = self._scale(sighting)
        scene = Scene(size_px=(width, height), mm_per_px=scale, outline_px=part.outline if part else [])
        nothing = Examination([], scene, pose=part.pose if part else None)
        try:
            seen = self.score(frame, sighting)
        except UnusableImageError as error:
            return replace(nothing, doubts=[error.cause])
        doubts = [seen.doubt] if seen.doubt else []
        indications = self._indications(seen, part, doubts)
        marks = self._marks(seen, part, indications, doubts) if expected.every_mark else []
        if seen.grey is not seen.pixels:
            self._spare_greys.append(seen.grey)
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
            mark.model_copy(update={"kind": "mark", "intervals_mm": None})
            for mark in marks
            if all(cv2.pointPolygonTest(ring, (mark.x_px, mark.y_px), False) < 0 for ring in outlines)
        ]

    def _sized(self, grey: Pixels, cells: Points, cell: int, score: float, doubt: str | None) -> Indication:
        size, scale = measure(grey, cells, cell, sign_of(self.settings.search)), self._mm_per_px
        low, high = (round(each * (scale or 0), 4) for each in size.crack_length)
        return Indication(
            x_px=round(size.middle.real),
            y_px=round(size.middle.imag),
            box_px=size.box,
            score=round(score, 4),
            length_px=round(size.length, 1),
            width_px=round(size.width, 1),
            length_mm=scale and round(size.length * scale, 4),
            width_mm=scale and round(size.width * scale, 4),
            intervals_mm=Intervals(length=(low, high)) if scale else None,
            doubt=doubt,
            outline_px=size.outline,
        )

    def _doubt(self, score: float, excess: float) -> str | None:
        thresholds = self.settings.thresholds
        if score >= thresholds.fail or excess > (0 if score >= thresholds.review else GLARING):
            return None
        if score >= thresholds.review:
            shown = math.floor(100 * score) / 100  # rounded up, it could read as the threshold does
            return f"may be a crack: it scores {shown:.2f}, and {thresholds.fail:.2f} would fail the part"
        if excess > 0:
            return "is a longer and brighter line than harmless marks were in the training images"
        return "is larger or stronger than any harmless mark in the training images"
