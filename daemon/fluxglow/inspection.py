"""From a file's bytes to a verdict. Whatever goes wrong on the way, the verdict is not `pass`."""

import logging
import time
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from statistics import fmean

from fluxglow.acceptance.recipe import Recipe
from fluxglow.acceptance.rules import Judgement, judge
from fluxglow.errors import ModelError, UnusableImageError
from fluxglow.examination import Examiner
from fluxglow.imaging.decode import decode, read_image_bytes
from fluxglow.imaging.frame import Frame
from fluxglow.model import Model, parse_model, read_model_bytes
from fluxglow.result import ImageRef, Indication, ModelRef, Result, Verdict, timestamp, worst

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Finding:
    """The verdict on one image, or on all the views of a part."""

    verdict: Verdict
    reasons: list[str]
    indications: list[Indication] = field(default_factory=list)
    timing_ms: dict[str, float] = field(default_factory=lambda: {"decode": 0.0, "inspect": 0.0})
    measures: dict[str, float] = field(default_factory=dict)

    def doubted(self, *reasons: str) -> "Finding":
        """This finding, unable to pass if there are `reasons`."""
        if not reasons:
            return self
        return replace(self, verdict=worst([self.verdict, "review"]), reasons=[*self.reasons, *reasons])

    def disowned(self, reason: str | None) -> "Finding":
        """If there is `reason` to think that the image shows another part, not even a crack fails this."""
        return replace(self, verdict="review", reasons=[reason, *self.reasons]) if reason else self


def undecided(reason: str) -> Finding:
    return Finding("review", [reason])


def combine(findings: dict[int, Finding], views: int) -> Finding:
    """A part passes only if each of its `views`, counted from 1, was taken and passes."""
    every = {view: undecided("no image was taken") for view in range(1, views + 1)} | findings
    if len(every) == 1:
        return every[1]
    timing: Counter[str] = Counter()
    for finding in every.values():
        timing.update(finding.timing_ms)
    names = sorted({name for finding in every.values() for name in finding.measures})
    return Finding(
        worst(finding.verdict for finding in every.values()),
        [f"view {view}: {reason}" for view, finding in every.items() for reason in finding.reasons],
        [indication for finding in every.values() for indication in finding.indications],
        {name: round(spent, 1) for name, spent in timing.items()},
        {name: fmean(f.measures[name] for f in every.values() if name in f.measures) for name in names},
    )


def _examiner_for(model: Model) -> Examiner:
    # Imported here so that a station loads its own method alone.
    if model.manifest.method == "fpi":
        from fluxglow.fpi.examiner import FpiExaminer

        return FpiExaminer(model)
    from fluxglow.mfl.examiner import MflExaminer

    return MflExaminer(model)


def _failure(error: Exception) -> Finding:
    if isinstance(error, UnusableImageError):
        return undecided(str(error))
    log.error("inspection failed", exc_info=error)
    return undecided(f"the inspection failed: {type(error).__name__}: {error}"[:300])


def _ms_since(start: float) -> float:
    return round((time.perf_counter() - start) * 1000, 1)


class Inspector:
    """A model, ready to use from any thread. The `inspect` methods do not raise."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.examiner = _examiner_for(model)

    @classmethod
    def load(cls, path: Path) -> "Inspector":
        return cls.parse(read_model_bytes(path), path)

    @classmethod
    def parse(cls, data: bytes, path: Path) -> "Inspector":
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
            seen = self.examiner.examine(frame)
            found = [indication.model_copy(update={"view": view}) for indication in seen.indications]
            judged = self.judge(found, recipe, view, (frame.pixels.shape[0], frame.pixels.shape[1]))
            finding = Finding(judged.verdict, judged.reasons, judged.indications, measures=seen.measures)
            finding = finding.doubted(*seen.doubts)
        except Exception as error:
            finding = _failure(error)
        return replace(finding, timing_ms={"decode": 0.0, "inspect": _ms_since(start)})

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
            return undecided(str(error))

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
            indications=finding.indications,
            model=ModelRef(sha256=self.model.sha256),
            simulated=manifest.simulated,
            timing_ms=finding.timing_ms,
            images=list(images),
            recipe=recipe.reference if recipe else None,
            measures=finding.measures,
        )
