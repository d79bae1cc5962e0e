"""From a file's bytes to a verdict. Whatever goes wrong on the way, the verdict is not `pass`."""

import logging
import time
import uuid
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from fluxglow.acceptance.recipe import Recipe
from fluxglow.acceptance.rules import Judgement, judge
from fluxglow.domain.causes import INSPECTION_FAILED
from fluxglow.domain.examination import Examiner, Expectation
from fluxglow.domain.finding import Finding, undecided
from fluxglow.domain.frame import Frame
from fluxglow.domain.result import ImageRef, Indication, ModelRef, Result, timestamp
from fluxglow.errors import ModelError, UnusableImageError
from fluxglow.imaging.decode import decode, read_image_bytes
from fluxglow.model import Model, parse_model, read_model_bytes

log = logging.getLogger(__name__)


def _examiner_for(model: Model) -> Examiner:
    # Imported here so that a station loads its own method alone.
    if model.manifest.method == "fpi":
        from fluxglow.methods.fpi.examiner import FpiExaminer

        return FpiExaminer(model)
    from fluxglow.methods.mfl.examiner import MflExaminer

    return MflExaminer(model)


def _failure(error: Exception) -> Finding:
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

    @classmethod
    def load(cls, path: Path) -> "InspectionPipeline":
        return cls.parse(read_model_bytes(path), path)

    @classmethod
    def parse(cls, data: bytes, path: Path) -> "InspectionPipeline":
        try:
            return cls(parse_model(data))
        except ModelError as error:
            raise ModelError(f"{path}: {error}") from None

    def judge(
        self, found: list[Indication], recipe: Recipe | None, view: int, shape: tuple[int, int]
    ) -> Judgement:
        scale, in_mm = self.model.manifest.mm_per_px, self.model.manifest.method == "mfl"
        return judge(found, recipe, view=view, shape=shape, mm_per_px=scale, sized_in_mm=in_mm)

    def inspect_frame(self, frame: Frame, recipe: Recipe | None = None, view: int = 1) -> Finding:
        start = time.perf_counter()
        try:
            seen = self.examiner.examine(frame, recipe.expectation(view) if recipe else Expectation(view))
            found = [indication.model_copy(update={"view": view}) for indication in seen.indications]
            judged = self.judge(found, recipe, view, (frame.pixels.shape[0], frame.pixels.shape[1]))
            finding = Finding(
                judged.verdict,
                judged.causes,
                judged.indications,
                measures=seen.measures,
                scenes=[seen.scene.model_copy(update={"view": view})],
            )
            finding = finding.doubted(*seen.doubts)
        except Exception as error:
            finding = _failure(error)
        return replace(finding.in_view(view), timing_ms={"decode": 0.0, "inspect": _ms_since(start)})

    def inspect(self, data: bytes, name: str = "", recipe: Recipe | None = None, view: int = 1) -> Finding:
        start = time.perf_counter()
        try:
            frame = decode(data, name)
        except Exception as error:
            return replace(_failure(error), timing_ms={"decode": _ms_since(start), "inspect": 0.0})
        decoding = _ms_since(start)
        finding = self.inspect_frame(frame, recipe, view)
        return replace(finding, timing_ms=finding.timing_ms | {"decode": decoding})

    def inspect_file(self, path: Path, recipe: Recipe | None = None, view: int = 1) -> Finding:
        try:
            return self.inspect(read_image_bytes(path), path.name, recipe, view)
        except UnusableImageError as error:
            return undecided(error.cause)

    def result(
        self,
        finding: Finding,
        *,
        station: str,
        sequence: int,
        part: str,
        images: Sequence[ImageRef],
        recipe: Recipe | None,
    ) -> Result:
        manifest = self.model.manifest
        return Result(
            id=str(uuid.uuid4()),
            station=station,
            sequence=sequence,
            time=timestamp(),
            part=part,
            method=manifest.method,
            verdict=finding.verdict,
            reasons=finding.reasons,
            causes=finding.causes,
            scenes=finding.scenes,
            indications=finding.indications,
            model=ModelRef(sha256=self.model.sha256),
            simulated=manifest.simulated,
            timing_ms=finding.timing_ms,
            images=list(images),
            recipe=recipe.reference if recipe else None,
            measures=finding.measures,
        )
