"""From a file's bytes to a verdict. Whatever goes wrong on the way, the verdict is not `pass`."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from fluxglow.acceptance.causes import ZONES_CANNOT_FOLLOW
from fluxglow.acceptance.fit import image_misfits, model_misfits, wall_misfits
from fluxglow.acceptance.recipe import Drawing, Recipe
from fluxglow.acceptance.rules import judge
from fluxglow.acceptance.zones import place
from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import INSPECTION_FAILED, NOT_MEASURED, UNTRAINED_EXPOSURE
from fluxglow.domain.examination import Examination, Examiner, Expectation, Pose
from fluxglow.domain.finding import Finding, undecided
from fluxglow.domain.frame import Frame
from fluxglow.errors import ModelError, UnusableImageError
from fluxglow.imaging.decode import at_once, decode, read_image_bytes
from fluxglow.imaging.exposure import departures
from fluxglow.imaging.layout import ScanLayout
from fluxglow.inspection.fingerprint import fingerprint
from fluxglow.model import Model, parse_model, read_model_bytes

log = logging.getLogger(__name__)

OF_COLUMNS = {"columns", "step_mm", "skip_columns"}  # the keys of a layout that a recipe changes
KEPT_POSES = 64  # of `drawn_on` pictures: all the views of the recipes that a line is likely to run in turn


def _examiner_for(model: Model) -> Examiner:
    # Imported here so that a station loads its own method alone.
    if model.manifest.method == "fpi":
        from fluxglow.methods.fpi.examiner import FpiExaminer

        return FpiExaminer(model)
    from fluxglow.methods.mfl.examiner import MflExaminer

    return MflExaminer(model)


def failure(error: Exception) -> Finding:
    if isinstance(error, UnusableImageError):
        return undecided(error.cause)
    log.error("inspection failed", exc_info=error)
    return undecided(INSPECTION_FAILED(error=f"{type(error).__name__}: {error}"[:300]))


def _ms_since(start: float) -> float:
    return round((time.perf_counter() - start) * 1000, 1)


class InspectionPipeline:
    """A model, ready to use from any thread. The `inspect` methods do not raise."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.examiner = _examiner_for(model)
        self._knows_landmarks = model.manifest.method == "mfl" and not self.examiner.needs_system_check
        self._pose_in = lru_cache(KEPT_POSES)(self._find_pose)

    @classmethod
    def load(cls, path: Path) -> "InspectionPipeline":
        return cls.parse(read_model_bytes(path), path)

    @classmethod
    def parse(cls, data: bytes, path: Path) -> "InspectionPipeline":
        try:
            return cls(parse_model(data))
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from None

    def misfits(self, recipe: Recipe) -> list[Cause]:
        """Why no part could pass under this recipe with this model."""
        causes = []
        for view in range(1, recipe.views + 1):
            causes += self._misfits(recipe, view, self.model.manifest.mm_per_px)
            if isinstance(drawn := self._drawn(recipe, view), Cause):
                causes.append(drawn)
        return causes

    def _misfits(self, recipe: Recipe, view: int, mm_per_px: float | None) -> list[Cause]:
        manifest = self.model.manifest
        wall = manifest.settings.get("wall_mm")
        return [
            *model_misfits(recipe, view, manifest.method, mm_per_px, self._knows_landmarks),
            *wall_misfits(recipe, wall if isinstance(wall, int | float) else None),
        ]

    def layout_for(self, recipe: Recipe | None) -> ScanLayout:
        manifest = self.model.manifest
        return manifest.layout.with_columns(recipe.columns if recipe else None, manifest.mm_per_px)

    def _drawn(self, recipe: Recipe, view: int) -> Pose | Cause | None:
        drawing = recipe.drawings.get(view)
        return self._pose_in(drawing, view) if drawing and recipe.zones_of(view) else None

    def _find_pose(self, drawing: Drawing, view: int) -> Pose | Cause:
        try:
            seen = self.examiner.examine(decode(drawing.data, drawing.name), Expectation(view))
        except UnusableImageError as error:
            return ZONES_CANNOT_FOLLOW(picture=drawing.name, problem=str(error))
        if seen.pose:
            return seen.pose
        problem = seen.doubts[0].text if seen.doubts else "the model has not learnt this part's outline"
        return ZONES_CANNOT_FOLLOW(picture=drawing.name, problem=problem)

    def judge(self, seen: Examination, recipe: Recipe | None, view: int) -> Finding:
        """The verdict on what the examiner saw in one view."""
        scene, doubts = seen.scene.model_copy(update={"view": view}), list(seen.doubts)
        if recipe:
            drawn = self._drawn(recipe, view)
            if isinstance(drawn, Cause):
                doubts.append(drawn)
                drawn = None
            zones = [place(zone, seen.pose, drawn) for zone in recipe.zones_of(view)]
            read_as = (
                self.layout_for(recipe).model_dump(mode="json", include=OF_COLUMNS)
                if recipe.columns
                else None
            )
            scene = scene.model_copy(update={"zones": zones, "read_as": read_as})
            doubts += self._misfits(recipe, view, scene.mm_per_px)
            doubts += image_misfits(recipe, scene, self._knows_landmarks)
        found = [each.model_copy(update={"view": view}) for each in (*seen.indications, *seen.marks)]
        finding = judge(found, recipe, scene, self.model.manifest.method)
        measures = {name: value for name, value in seen.measures.items() if math.isfinite(value)}
        doubts += [NOT_MEASURED(measure=name) for name in seen.measures if name not in measures]
        return replace(finding, measures=measures).doubted(*doubts)

    def inspect_frame(self, frame: Frame, recipe: Recipe | None = None, view: int = 1) -> Finding:
        start = time.perf_counter()
        try:
            seen = self.examiner.examine(frame, recipe.expectation(view) if recipe else Expectation(view))
            finding = self.judge(seen, recipe, view)
        except Exception as error:
            finding = failure(error)
        unlike = departures(frame.exposure, self.model.manifest.training.exposure)
        finding = finding.doubted(*frame.causes, *(UNTRAINED_EXPOSURE(**each) for each in unlike))
        return replace(finding.in_view(view), timing_ms={"decode": 0.0, "inspect": _ms_since(start)})

    def inspect(
        self,
        data: bytes,
        name: str = "",
        recipe: Recipe | None = None,
        view: int = 1,
        *,
        fingerprinted: bool = False,
        await_memory: Callable[[], object] = at_once,
    ) -> Finding:
        start = time.perf_counter()

        def wait_off_the_clock() -> None:
            nonlocal start
            spent = time.perf_counter() - start
            await_memory()
            start = time.perf_counter() - spent

        try:
            frame = decode(data, name, self.layout_for(recipe), wait_off_the_clock)
        except Exception as error:
            return replace(failure(error), timing_ms={"decode": _ms_since(start), "inspect": 0.0})
        decoding = _ms_since(start)
        finding = self.inspect_frame(frame, recipe, view)
        timing_ms = finding.timing_ms | {"decode": decoding}
        return replace(finding, timing_ms=timing_ms, fingerprint=fingerprint(frame) if fingerprinted else "")

    def inspect_file(self, path: Path, recipe: Recipe | None = None, view: int = 1) -> Finding:
        try:
            return self.inspect(read_image_bytes(path), path.name, recipe, view)
        except UnusableImageError as error:
            return undecided(error.cause)
