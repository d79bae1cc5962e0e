"""Finding cracks in a penetrant frame with a trained model."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

import cv2
import numpy as np

from fluxglow.artifacts.model import Model
from fluxglow.domain.cause import Cause
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.examination import ANY_PART, Examination, Expectation
from fluxglow.domain.frame import Frame, Pixels, conform
from fluxglow.domain.result import Indication, Intervals
from fluxglow.domain.scene import Scene
from fluxglow.methods.fpi import causes
from fluxglow.methods.fpi.candidates import Candidates
from fluxglow.methods.fpi.detector import FpiDetector
from fluxglow.methods.fpi.guards import GuardCalls, guard_calls
from fluxglow.methods.fpi.identity import could_be_a_crack, part_faults
from fluxglow.methods.fpi.indications import IndicationSizer
from fluxglow.methods.fpi.marks import bright_marks, is_smeared
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.regions import Flags, Floats, grey_of
from fluxglow.methods.fpi.settings import FpiSettings, sign_of
from fluxglow.methods.fpi.sizing import StrokeSize, measure
from fluxglow.methods.fpi.usability import fault_in, faults_in, measure_frame
from fluxglow.methods.fpi.usual_light import dark_area
from fluxglow.methods.fpi.views import PartMatch, Views, judged_area, measure_view

MAX_CALLS, MAX_MARKS = 200, 2000  # that are sized and reported
IN_FAULTY_FRAME = "looks like a crack, in a frame that cannot be trusted"
WATCHED = ("brightness", "grain", "sharpness")  # for drift, with the number of candidates

# Fresh memory would add a tenth to the time of a 20 MP frame. All models share these, one to a frame in work.
_SPARE_GREYS: list[Pixels] = []


@dataclass(frozen=True)
class ScoredCandidates:
    """Every candidate in a frame that could be searched."""

    pixels: Pixels
    grey: Pixels
    candidates: Candidates
    scores: Floats
    guards: GuardCalls
    called: Flags  # it is, or is part of, an indication
    measures: dict[str, float]
    faults: list[Cause]  # why the frame cannot pass
    trusted: bool = True  # what was found in it stands all the same


def _worth_naming(faults: list[Cause]) -> list[Cause]:
    """The likeliest cause, and all that may be facts about the part, so that a second run cannot undo them.

    A spoiled image makes any surface look unfamiliar, so that is no such fact unless it is the first.
    """
    of_part = (f for f in faults if f.blames == "part" and f.code != causes.FRAME_UNFAMILIAR.code)
    named: dict[str, Cause] = {}
    for fault in (*faults[:1], *of_part):
        named.setdefault(fault.code, fault)
    return list(named.values())


class FpiExaminer:
    needs_system_check = True

    def __init__(self, model: Model) -> None:
        self.settings = model.settings(FpiSettings)
        self.pixel_format = self.settings.views[0].usable.format
        self.detector = FpiDetector(model, self.settings)
        self.views = Views(self.settings.views)
        self._scale_of = model.manifest.scale_of

    def score(self, frame: Frame, sighting: PartMatch) -> ScoredCandidates | list[Cause]:
        """Or else why the frame cannot be searched."""
        search = self.settings.search
        usable, part, pixels = sighting.usable, sighting.part, conform(frame, sighting.usable.format)
        strangers = [sighting.identity_fault] if sighting.identity_fault else []
        if strangers and not part:
            return strangers
        grey = self._grey(pixels)
        try:
            found = self.detector.candidates(pixels, grey, part, usable.regions)
        except UnusableImageError as flood:
            measures = measure_frame(pixels, grey, search, judged_area(grey.shape, part))
            return _worth_naming([*strangers, *faults_in(measures, usable.ranges), flood.cause])
        # The forest runs without Python's lock, so on a second core it takes nothing from the measuring.
        with ThreadPoolExecutor(1) as beside:
            scoring = beside.submit(self.detector.scores, found)
            measures = measure_view(pixels, grey, search, part, found.spots)
        scores = scoring.result()
        guards, called = self.calls(found, scores)
        watched = {name: measures[name] for name in WATCHED} | {"candidates": float(found.count)}
        seen = ScoredCandidates(pixels, grey, found, scores, guards, called, watched, strangers)
        return self._checked(seen, sighting, measures)

    def calls(self, found: Candidates, scores: Floats) -> tuple[GuardCalls, Flags]:
        """What the guards make of each candidate, and whether it is called, by them or by its score."""
        guards = guard_calls(found, self.settings.thresholds, self.settings.flaws)
        return guards, guards.called | (scores >= self.settings.thresholds.review)

    def _grey(self, pixels: Pixels) -> Pixels:
        with suppress(IndexError):
            return grey_of(pixels, _SPARE_GREYS.pop())
        return grey_of(pixels)

    def _checked(
        self, seen: ScoredCandidates, sighting: PartMatch, measures: dict[str, float]
    ) -> ScoredCandidates:
        """A fault that a gross crack may itself have caused must not turn `fail` into `review`."""
        part, ranges = sighting.part, sighting.usable.ranges
        of_part, of_frame = (
            list(part_faults(measures, ranges)) if part else [],
            list(faults_in(measures, ranges)),
        )
        if of_frame:  # poor light or focus dims the glows too, and is then the cause to name
            of_part = [fault for fault in of_part if fault.code != causes.GLOW_FAINT.code]
        trusted = not seen.faults and all(map(could_be_a_crack, of_part[:1]))
        # A pool hides only what lies under it, so a crack elsewhere stands.
        if trusted and of_frame and of_frame[0].code != causes.PENETRANT_POOL.code:
            rest = judged_area(seen.grey.shape, part, seen.candidates.regions.only(seen.called))
            trusted = bool(seen.called.any()) and not fault_in(
                measure_frame(seen.pixels, seen.grey, self.settings.search, rest), ranges
            )
        faults, light = _worth_naming([*seen.faults, *of_part, *of_frame]), sighting.view.light
        if light and not faults and (dark := dark_area(seen.pixels, part, light)):
            faults = [causes.AREA_DARK(x_px=dark[0], y_px=dark[1])]
        return replace(seen, faults=faults, trusted=trusted)

    def examine(self, frame: Frame, expected: Expectation = ANY_PART) -> Examination:
        sighting = self.views.sight(frame.pixels, expected.view)
        part, (height, width) = sighting.part, frame.pixels.shape[:2]
        scale = self._scale_of(expected.view)
        # A part that looks larger or smaller than it should shows that the scale has changed.
        moved = part and part.scale_error > sighting.usable.ranges["scale_error"][1]
        outline = part.outline if part else []
        scene = Scene(size_px=(width, height), mm_per_px=None if moved else scale, outline_px=outline)
        nothing = Examination(
            [], scene, pose=part.pose if part else None, outline_in_doubt=sighting.view.outline_in_doubt
        )
        try:
            seen = self.score(frame, sighting)
        except UnusableImageError as error:
            seen = [error.cause]
        if isinstance(seen, list):
            return replace(nothing, doubts=seen)
        doubts = list(seen.faults)
        indications = self._indications(seen, part, scale, doubts)
        if not seen.trusted:
            return replace(nothing, indications=indications, doubts=doubts)
        marks = self._marks(seen, part, scale, indications, doubts) if expected.every_mark else []
        if seen.grey is not seen.pixels:
            _SPARE_GREYS.append(seen.grey)
        return replace(nothing, indications=indications, doubts=doubts, measures=seen.measures, marks=marks)

    def _indications(
        self, seen: ScoredCandidates, part: PlacedPart | None, scale: float | None, doubts: list[Cause]
    ) -> list[Indication]:
        """In a frame that is not trusted, only plain cracks are listed, and none is certain."""
        called = seen.called
        if not seen.trusted:
            called = seen.guards.plain(seen.scores, self.settings.thresholds)
        calls = np.flatnonzero(called)
        calls = calls[np.argsort(-seen.scores[calls], kind="stable")]
        if len(calls) > MAX_CALLS and seen.trusted:
            doubts.append(causes.TOO_MANY_MARKS(listed=MAX_CALLS, count=len(calls), what="calls"))
        sizer, indications = IndicationSizer(seen.grey, self.settings.search, part, self.settings.sizing), []
        for size, own in sizer.indications(seen.candidates, seen.scores, called, calls[:MAX_CALLS]):
            score = float(seen.scores[own].max())
            doubt = (
                seen.guards.doubt(own, score, self.settings.thresholds) if seen.trusted else IN_FAULTY_FRAME
            )
            indications.append(self._sized(size, scale, score, doubt))
        return sorted(indications, key=lambda indication: -indication.score)

    def _marks(
        self,
        seen: ScoredCandidates,
        part: PlacedPart | None,
        scale: float | None,
        indications: list[Indication],
        doubts: list[Cause],
    ) -> list[Indication]:
        found = bright_marks(seen.pixels, seen.grey, self.settings.search, self.settings.flaws, part)
        if len(found) > MAX_MARKS:
            doubts.append(causes.TOO_MANY_MARKS(listed=MAX_MARKS, count=len(found), what="marks"))
        outlines = [np.array(indication.outline_px, np.int32) for indication in indications]
        sign = sign_of(self.settings.search)
        sizes = (measure(seen.grey, cells, cell, sign) for cells, cell in found[:MAX_MARKS])
        thresholds = self.settings.thresholds
        marks = (
            self._sized(size, scale, 0, None)
            for size in sizes
            if not (is_smeared(size, thresholds.smeared) and size.height <= thresholds.smear)
        )
        return [
            mark.model_copy(update={"kind": "mark", "intervals_mm": None})
            for mark in marks
            if all(cv2.pointPolygonTest(ring, (mark.x_px, mark.y_px), False) < 0 for ring in outlines)
        ]

    def _sized(self, size: StrokeSize, scale: float | None, score: float, doubt: str | None) -> Indication:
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
