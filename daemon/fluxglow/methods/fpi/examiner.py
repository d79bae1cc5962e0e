"""Finding cracks in a penetrant frame with a trained model."""

import threading
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.causes import UNUSABLE_IMAGE
from fluxglow.domain.examination import ANY_PART, Examination, Expectation
from fluxglow.domain.frame import Frame, Pixels, conform
from fluxglow.domain.result import Indication
from fluxglow.domain.scene import Scene
from fluxglow.errors import UnusableImageError
from fluxglow.methods.fpi.candidates import Candidates, find_candidates
from fluxglow.methods.fpi.probe import check_probe
from fluxglow.methods.fpi.regions import Floats, grey_of
from fluxglow.methods.fpi.settings import GRAPH, FpiSettings, sign_of
from fluxglow.methods.fpi.sizing import measure
from fluxglow.methods.fpi.strokes import GAP, Points, carried_on, pieces
from fluxglow.methods.fpi.usability import check_size, fault_in, measure_frame
from fluxglow.model import Model

MAX_CALLS = 200  # that are sized and reported
WATCHED = ("brightness", "grain", "sharpness")  # for drift, with the number of candidates


@dataclass(frozen=True)
class Survey:
    """Every candidate in a usable frame, with its score."""

    grey: Pixels  # good until this thread surveys another frame
    candidates: Candidates
    scores: Floats
    called: NDArray[np.bool_]  # it is, or is part of, an indication
    measures: dict[str, float]


class FpiExaminer:
    needs_system_check = False

    def __init__(self, model: Model) -> None:
        self.settings = model.settings(FpiSettings)
        self.pixel_format = self.settings.usable.format
        check_probe(self.settings.search, self.settings.probe)
        self._forest = model.graph(GRAPH)
        self._scratch = threading.local()
        self._mm_per_px = model.manifest.mm_per_px

    def survey(self, frame: Frame) -> Survey:
        search, usable, thresholds = self.settings.search, self.settings.usable, self.settings.thresholds
        check_size(frame.pixels, usable)
        pixels = conform(frame, usable.format)
        # Fresh memory for a 20 MP frame would cost a tenth of the whole inspection.
        grey = grey_of(pixels, getattr(self._scratch, "grey", None))
        self._scratch.grey = None if grey is pixels else grey
        measures = measure_frame(pixels, grey, search)
        if fault := fault_in(measures, usable.ranges):
            raise UnusableImageError(fault)
        found = find_candidates(pixels, grey, search, usable.regions)
        scores = self._forest.run(found.features)[:, -1].clip(0, 1) if found.count else np.empty(0)
        # A forest's answer means little for something far beyond all that it has seen.
        beyond = np.any(found.prominence[:, None] > np.array(thresholds.harmless), axis=2)
        called = (scores >= thresholds.review) | np.all(beyond, axis=1)
        watched = {name: measures[name] for name in WATCHED} | {"candidates": float(found.count)}
        return Survey(grey, found, scores, called, watched)

    def examine(self, frame: Frame, expected: Expectation = ANY_PART) -> Examination:
        seen = self.survey(frame)
        calls = np.flatnonzero(seen.called)
        calls = calls[np.argsort(-seen.scores[calls], kind="stable")]
        doubts = [f"only the first {MAX_CALLS} of {len(calls)} calls are listed"] * (len(calls) > MAX_CALLS)
        scene = Scene(size_px=(seen.grey.shape[1], seen.grey.shape[0]), mm_per_px=self._mm_per_px)
        causes = [UNUSABLE_IMAGE(problem=doubt) for doubt in doubts]
        return Examination(self._indications(seen, calls[:MAX_CALLS].tolist()), scene, causes, seen.measures)

    def _indications(self, seen: Survey, calls: list[int]) -> list[Indication]:
        """Calls that are close together are one indication, with the best of their scores."""
        if not calls:
            return []
        regions = seen.candidates.regions
        cells = [regions.cells(call) for call in calls]
        also_called = regions.only(seen.called)
        grown = [carried_on(piece, regions, also_called) for piece in pieces(np.concatenate(cells), GAP)]
        firsts = np.array([own[0] for own in cells])
        indications = [
            self._indication(seen, piece, float(seen.scores[calls][np.isin(firsts, piece)].max()))
            for piece in pieces(np.concatenate(grown), GAP)
        ]
        return sorted(indications, key=lambda indication: -indication.score)

    def _indication(self, seen: Survey, cells: Points, score: float) -> Indication:
        size = measure(seen.grey, cells, seen.candidates.regions.cell, sign_of(self.settings.search))
        scale = self._mm_per_px
        return Indication(
            x_px=round(size.middle.real),
            y_px=round(size.middle.imag),
            box_px=size.box,
            score=round(score, 4),
            length_px=round(size.length, 1),
            width_px=round(size.width, 1),
            length_mm=scale and round(size.length * scale, 4),
            width_mm=scale and round(size.width * scale, 4),
            doubt=self._doubt(score),
            outline_px=size.outline,
        )

    def _doubt(self, score: float) -> str | None:
        thresholds = self.settings.thresholds
        if score >= thresholds.fail:
            return None
        if score >= thresholds.review:
            return f"may be a crack: it scores {score:.2f}, and {thresholds.fail:.2f} would fail the part"
        return "is larger or stronger than any harmless mark in the training images"
