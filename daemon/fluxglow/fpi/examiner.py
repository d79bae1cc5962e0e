"""Finding cracks in a penetrant frame with a trained model."""

from dataclasses import dataclass

import cv2
import numpy as np

from fluxglow.examination import Examination
from fluxglow.fpi.candidates import find_candidates
from fluxglow.fpi.probe import check_features
from fluxglow.fpi.regions import Floats, Regions
from fluxglow.fpi.settings import GRAPH, FpiSettings
from fluxglow.fpi.usability import check_measures, check_size, measure_frame
from fluxglow.imaging.frame import Frame, Pixels, conform
from fluxglow.model import Model
from fluxglow.result import Indication


@dataclass(frozen=True)
class Survey:
    """Every candidate in a usable frame, with its score."""

    pixels: Pixels
    regions: Regions
    scores: Floats
    measures: dict[str, float]


class FpiExaminer:
    def __init__(self, model: Model) -> None:
        self.settings = model.settings(FpiSettings)
        check_features(self.settings)
        self._forest = model.graph(GRAPH)
        self._mm_per_px = model.manifest.mm_per_px

    def survey(self, frame: Frame) -> Survey:
        usable = self.settings.usable
        check_size(frame.pixels, usable)
        pixels = conform(frame, usable.format)
        measures = measure_frame(pixels)
        check_measures(measures, usable)
        found = find_candidates(pixels, self.settings.search, usable.regions)
        scores = self._forest.run(found.features)[:, -1].clip(0, 1) if len(found.regions) else np.empty(0)
        return Survey(pixels, found.regions, scores, measures | {"candidates": len(scores)})

    def examine(self, frame: Frame) -> Examination:
        seen = self.survey(frame)
        called = np.flatnonzero(seen.scores >= self.settings.thresholds.review)
        return Examination([self._indication(seen, int(i)) for i in called], measures=seen.measures)

    def _indication(self, seen: Survey, index: int) -> Indication:
        cells = seen.regions.cells(index).astype(np.int32)
        length = max(cv2.minAreaRect(cells)[1]) + 1
        width, scale, score = len(cells) / length, self._mm_per_px, float(seen.scores[index])
        return Indication(
            x_px=int(cells[len(cells) // 2, 0]),
            y_px=int(cells[len(cells) // 2, 1]),
            box_px=seen.regions.boxes[index].tolist(),
            score=score,
            length_px=length,
            width_px=width,
            length_mm=scale and length * scale,
            width_mm=scale and width * scale,
            doubt=None if score >= self.settings.thresholds.fail else "may be a crack",
            outline_px=cv2.convexHull(cells)[:, 0].tolist(),
        )
