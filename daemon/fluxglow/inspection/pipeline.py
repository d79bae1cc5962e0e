"""From a file's bytes to a verdict. Whatever goes wrong on the way, the verdict is not `pass`."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from fluxglow.acceptance.causes import NOT_THE_DRAWN_PART, ZONES_CANNOT_FOLLOW
from fluxglow.acceptance.coverage import Coverage
from fluxglow.acceptance.fit import image_misfits, model_misfits, scale_doubts, wall_misfits
from fluxglow.acceptance.recipe import Drawing, Recipe
from fluxglow.acceptance.rules import judge
from fluxglow.acceptance.zones import is_other_part, place
from fluxglow.artifacts.model import Model, parse_model, read_model_bytes
from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import INSPECTION_FAILED, NOT_MEASURED, UNTRAINED_EXPOSURE
from fluxglow.domain.errors import ModelError, UnusableImageError
from fluxglow.domain.examination import Examination, Examiner, Expectation, Pose
from fluxglow.domain.finding import Finding, undecided
from fluxglow.domain.frame import Frame
from fluxglow.imaging.decode import at_once, decode, read_image_bytes
from fluxglow.imaging.exposure import departures
from fluxglow.imaging.layout import ScanLayout
from fluxglow.inspection.fingerprint import fingerprint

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


def _find_pose(examiner: Examiner, drawing: Drawing, view: int, zoned: bool) -> Pose | Cause | None:
    """With no zones to place, the picture only says which part this is. A plain surface has no need."""
    try:
        seen = examiner.examine(decode(drawing.data, drawing.name), Expectation(view))
    except UnusableImageError as error:
        return ZONES_CANNOT_FOLLOW(picture=drawing.name, problem=str(error))
    if seen.pose:
        return seen.pose
    if not (zoned or seen.outline_in_doubt or any(doubt.blames == "identity" for doubt in seen.doubts)):
        return None
    problem = seen.doubts[0].text if seen.doubts else "the model has not learnt this part's outline"
    return ZONES_CANNOT_FOLLOW(picture=drawing.name, problem=problem)


class InspectionPipeline:
    """A model, ready to use from any thread. The `inspect` methods do not raise."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.examiner = _examiner_for(model)
        self._knows_landmarks = model.manifest.method == "mfl" and not self.examiner.needs_system_check
        # A bound method would make a cycle, and a model that is dropped would keep its 35 MB for long.
        self._pose_in = lru_cache(KEPT_POSES)(partial(_find_pose, self.examiner))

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
            causes += self._misfits(recipe, view, self.model.manifest.scale_of(view))
            if isinstance(drawn := self._drawn(recipe, view), Cause):
                causes.append(drawn)
            causes += [
                gap.in_view(view) for each in self.coverage(recipe, view) for gap in self.gaps(each, recipe)
            ]
        return causes

    def scale_doubts(self, recipe: Recipe) -> list[Cause]:
        """Why no view in which something has to be sized could pass."""
        return list(scale_doubts(recipe, self.model.manifest.method, self.model.manifest.mm_per_px))

    def gaps(self, coverage: Coverage, recipe: Recipe | None) -> list[Cause]:
        """The surface of one view that no view inspects, and that is not excluded."""
        return [*coverage.causes(), *coverage.unmet_covers(partial(self.coverage, recipe))]

    def coverage(self, recipe: Recipe | None, view: int, pose: Pose | None = None) -> list[Coverage]:
        """For the outline of `pose`, or else the recipe's own, or else each that the view may show."""
        manifest, found = self.model.manifest, self._drawn(recipe, view) if recipe else None
        drawn = found if isinstance(found, Pose) else None
        shown = pose or drawn
        return [
            Coverage.of(each, recipe, view, manifest.scale_of(view), drawn)
            for each in manifest.coverage
            if each.view in (None, view) and (not shown or each.shape == shown.shape)
        ]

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
        zoned = bool(recipe.zones_of(view))
        wanted = zoned or self.model.manifest.method == "fpi"
        return self._pose_in(drawing, view, zoned) if drawing and wanted else None

    def judge(self, seen: Examination, recipe: Recipe | None, view: int) -> Finding:
        """The verdict on what the examiner saw in one view."""
        scene, doubts = seen.scene.model_copy(update={"view": view}), list(seen.doubts)
        strangers = []
        if recipe:
            drawn = self._drawn(recipe, view)
            if isinstance(drawn, Cause):
                doubts.append(drawn)
                drawn = None
            if seen.pose and drawn and is_other_part(seen.pose, drawn):
                strangers, drawn = [NOT_THE_DRAWN_PART(picture=recipe.drawings[view].name)], None
            zones = [place(zone, seen.pose, drawn) for zone in recipe.zones_of(view)]
            read_as = (
                self.layout_for(recipe).model_dump(mode="json", include=OF_COLUMNS)
                if recipe.columns
                else None
            )
            scene = scene.model_copy(update={"zones": zones, "read_as": read_as})
            doubts += self._misfits(recipe, view, scene.mm_per_px)
            doubts += image_misfits(recipe, scene, self._knows_landmarks)
            doubts += self.scale_doubts(recipe) if seen.indications or seen.marks else []
        for each in () if strangers else self.coverage(recipe, view, seen.pose):
            if seen.pose or each.map.shape is None:
                doubts += self.gaps(each, recipe)
        found = [each.model_copy(update={"view": view}) for each in (*seen.indications, *seen.marks)]
        finding = judge(found, recipe, scene, self.model.manifest.method)
        measures = {name: value for name, value in seen.measures.items() if math.isfinite(value)}
        doubts += [NOT_MEASURED(measure=name) for name in seen.measures if name not in measures]
        return replace(finding, measures=measures).doubted(*doubts).with_identity_doubt(*strangers)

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
