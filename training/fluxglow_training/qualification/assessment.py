"""A model measured on a data set, with all that qualifies the figures."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fluxglow.acceptance.recipe import Recipe
from fluxglow.artifacts.model import Model
from fluxglow.domain.errors import DataError
from fluxglow.domain.result import timestamp
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow_training.datasets.audit import find_copies
from fluxglow_training.datasets.load import load_fpi, load_mfl
from fluxglow_training.datasets.samples import Dataset, FpiDataset, labelled_sha256
from fluxglow_training.evaluation import Crack, Evaluation
from fluxglow_training.labelled import labelled_crack, recipe_allows
from fluxglow_training.qualification.a_hat import fit_a_hat
from fluxglow_training.qualification.compare import Comparison, compare
from fluxglow_training.qualification.fairness import mismatches, overlaps
from fluxglow_training.qualification.flaws import TrialFlaw, physical_flaws
from fluxglow_training.qualification.hit_miss import fit_hit_miss
from fluxglow_training.qualification.pod import Pod
from fluxglow_training.qualification.zones import ZoneFigures, by_zone

if TYPE_CHECKING:  # each method's code is slow to import, so it is loaded when it is needed
    from fluxglow.inspection.coverage_maps import ViewCoverage
    from fluxglow_training.fpi.challenge import Challenge
    from fluxglow_training.fpi.panels import PanelTrial


@dataclass(frozen=True)
class Options:
    recipe: Recipe | None = None
    against: InspectionPipeline | None = None  # the model in service
    decision: float | None = None  # the measured size that counts as found in a-hat versus a; by default, any
    challenge: bool = False
    panels: Sequence[Path] = ()  # data sets of flat crack panels, whose flaws are reported apart


@dataclass(frozen=True)
class Assessment:
    time: datetime
    model: Model
    options: Options
    dataset: Dataset
    parts: dict[str, str]  # one name for the specimens that are one part
    data_sha256: str
    overlaps: list[str]  # with a model's training data
    misfits: list[str]  # ways in which the data, the recipe and a model do not belong together
    evaluation: Evaluation
    flaws: list[TrialFlaw]
    hit_miss: Pod
    a_hat: Pod
    zones: list[ZoneFigures]
    challenge: "Challenge | None"
    comparison: Comparison | None
    panels: "PanelTrial | None" = None
    coverage: "Sequence[ViewCoverage]" = ()

    @property
    def simulated(self) -> bool:
        return self.dataset.simulated or self.model.manifest.simulated

    @property
    def warnings(self) -> list[str]:
        what = (
            "The data is simulated" if self.dataset.simulated else "The model was trained on simulated data"
        )
        simulated = [f"{what}: these figures say nothing certain of real parts."] * self.simulated
        return [*simulated, *self.overlaps, *self.misfits]

    @property
    def misses(self) -> list[Crack]:
        return sorted(
            (c for c in self.evaluation.cracks if not c.found), key=lambda crack: -(crack.size or 0)
        )

    @property
    def dimension(self) -> str:
        """That by which POD is stated."""
        return "length" if self.model.manifest.method == "fpi" else "depth"

    def size_of(self, crack: Crack) -> str:
        return (
            f"{self.dimension} {crack.size:.3g} {self.evaluation.size_unit}" if crack.size else "size unknown"
        )

    def summary(self) -> Iterator[str]:
        yield from self.evaluation.summary
        if self.panels:
            yield self.panels.summary
        if allowed := sum(image.allowed for image in self.evaluation.images):
            yield f"In {allowed} images the recipe allows every labelled flaw, so a pass there is not wrong."
        if len(self.flaws) < len(self.evaluation.cracks):
            yield (
                f"The {len(self.evaluation.cracks)} labels count as {len(self.flaws)} physical flaws, "
                "since images of one specimen may show the same flaw."
            )
        yield from (line for each in self.coverage if each.covered is not None for line in each.lines)
        unit, run = self.evaluation.size_unit, self.hit_miss.demonstrated
        figures = f"a90/95 = {run:.3g} {unit}, by a run of hits" if run else self.hit_miss.line(unit)
        yield f"Hit/miss POD by {self.dimension}: {figures}."

    def figures(self) -> dict[str, Any]:
        def listed(cracks: list[Crack]) -> list[dict[str, Any]]:
            return [
                {"image": str(c.image), "box_px": c.box_px, "size": c.size, "score": c.score} for c in cracks
            ]

        against, recipe = None, self.options.recipe
        if (compared := self.comparison) and self.options.against:
            against = {
                "model": {"sha256": self.options.against.model.sha256},
                "worse": bool(compared.worse),
                "reasons": compared.worse,
                "measures": {name: {"old": old, "new": new} for name, old, new in compared.measures},
                "lost": listed(compared.lost),
                "gained": listed(compared.gained),
                "newly_passed": [str(image) for image in compared.newly_passed],
            }
        return self.evaluation.figures | {
            "time": timestamp(self.time),
            "software": version("fluxglow"),
            "method": self.model.manifest.method,
            "model": {"sha256": self.model.sha256},
            "data": {"sha256": self.data_sha256},
            "recipe": recipe.reference.model_dump() if recipe else None,
            "simulated": self.simulated,
            "warnings": self.warnings,
            "size_unit": self.evaluation.size_unit,
            "physical_flaws": len(self.flaws),
            "pod": {"hit_miss": self.hit_miss.figures(), "a_hat": self.a_hat.figures()},
            "misses": listed(self.misses),
            "wrongly_passed": [str(image.image) for image in self.evaluation.images if image.wrong_pass],
            "zones": [asdict(zone) for zone in self.zones],
            "coverage": [{"view": each.view, "covered": each.covered} for each in self.coverage],
            "challenge": self.challenge.figures if self.challenge else None,
            "panels": asdict(self.panels) if self.panels else None,
            "against": against,
        }


def _evaluate(pipeline: InspectionPipeline, dataset: Dataset, recipe: Recipe | None) -> Evaluation:
    if isinstance(dataset, FpiDataset):
        from fluxglow_training.fpi.evaluate import evaluate_fpi

        return evaluate_fpi(pipeline, dataset, recipe)
    from fluxglow_training.mfl.evaluate import evaluate_mfl

    return evaluate_mfl(pipeline, dataset, recipe)


def fit_pods(flaws: Sequence[TrialFlaw], decision: float | None) -> tuple[Pod, Pod]:
    """By hit and miss, and by a-hat versus a."""
    sized = [flaw for flaw in flaws if flaw.size]
    sizes = np.array([flaw.size for flaw in sized])
    hit_miss = fit_hit_miss(sizes, [flaw.found for flaw in sized], log_size=None)
    if len(sized) < len(flaws):
        note = f"{len(flaws) - len(sized)} flaws have no size in the labels, and are left out."
        hit_miss = replace(hit_miss, notes=[note, *hit_miss.notes])
    least = min((flaw.response for flaw in sized if flaw.response), default=1.0)
    pod = fit_a_hat(sizes, [flaw.response or np.nan for flaw in sized], decision or least, log_response=True)
    if pod.curve and decision is None:
        note = "The decision threshold is the smallest size reported. `evaluate --decision` sets another."
        pod = replace(pod, notes=[*pod.notes, note])
    # A classifier can overlook a crack of any size, which a model of the response alone cannot express.
    missed = max((flaw.size or 0 for flaw in sized if flaw.found < 1), default=0)
    if pod.a90_95 and pod.a90_95 < (hit_miss.a90 or missed):
        pod = pod.withheld("cracks are missed for other reasons than a small response. Go by hit/miss")
    return hit_miss, pod


def _challenge(
    pipeline: InspectionPipeline, plates: FpiDataset, recipe: Recipe | None, of: Evaluation
) -> "Challenge":
    """Without the drawn cracks that the recipe allows."""
    from fluxglow_training.fpi.challenge import Challenge, run_challenge

    drawn, views = run_challenge(pipeline, plates, recipe), {s.image: s.view for s in plates.samples}
    findings = {image.image: image.finding for image in of.images if image.finding}
    kept = []
    for trial in drawn.trials:
        scale = plates.scale_of(views[trial.image])
        crack = labelled_crack(trial.box_px, trial.length_px * (scale or 1), in_mm=bool(scale))
        if not recipe_allows(recipe, [crack], findings[trial.image], "fpi"):
            kept.append(trial)
    return Challenge(
        kept, "the recipe allows every crack that was drawn" if drawn.trials else drawn.hindrance
    )


def _panels(
    pipeline: InspectionPipeline, folders: Sequence[Path], parts: FpiDataset
) -> tuple["PanelTrial", list[str]]:
    """And how they overlap with the training data."""
    from fluxglow.methods.fpi.examiner import FpiExaminer
    from fluxglow_training.fpi.panels import try_panels

    assert isinstance(pipeline.examiner, FpiExaminer)
    panels = load_fpi(*folders)
    seen = overlaps(pipeline.model.manifest.training, panels, "the model")
    return try_panels(pipeline.examiner, panels, parts), [f"Of the panels: {line}" for line in seen]


def _coverage(pipeline: InspectionPipeline, recipe: Recipe | None) -> "list[ViewCoverage]":
    from fluxglow.inspection.coverage_maps import coverage_of

    return list(coverage_of(pipeline, recipe))


def _recipe_misfits(pipeline: InspectionPipeline, dataset: Dataset, recipe: Recipe) -> Iterator[str]:
    for cause in pipeline.misfits(recipe):
        where = f" in view {cause.view}" if cause.view else ""
        yield f"The recipe does not suit the model{where}: {cause.text}."
    shown = {sample.view for sample in dataset.samples} if isinstance(dataset, FpiDataset) else {1}
    if shown != set(range(1, recipe.views + 1)):
        views = ", ".join(map(str, sorted(shown)))
        yield f"The recipe has views = {recipe.views}, but the view column of the data has only {views}."


def assess(pipeline: InspectionPipeline, folders: Sequence[Path], options: Options) -> Assessment:
    manifest, old, recipe = pipeline.model.manifest, options.against, options.recipe
    if old and old.model.manifest.method != manifest.method:
        raise DataError("one model is for FPI and the other for MFL, so they cannot be compared")
    if options.challenge and manifest.method != "fpi":
        raise DataError("the challenge draws cracks into photographs, so it is for FPI models only")
    if options.panels and manifest.method != "fpi":
        raise DataError("crack panels are for FPI models only")
    layout = pipeline.layout_for(recipe)  # a recipe's columns override the model's
    dataset = load_fpi(*folders) if manifest.method == "fpi" else load_mfl(*folders, unstated=layout)
    manifest = manifest.model_copy(update={"layout": layout})
    data_sha256, evaluation = labelled_sha256(dataset), _evaluate(pipeline, dataset, recipe)
    models = {"the model": manifest}
    if old:
        models = {"the new model": manifest, "the old model": old.model.manifest}
    misfits = [line for who, its in models.items() for line in mismatches(its, dataset, who)]
    parts = find_copies(dataset)
    flaws = physical_flaws(dataset, evaluation.cracks, parts)
    challenge = None
    if options.challenge and isinstance(dataset, FpiDataset):
        challenge = _challenge(pipeline, dataset, recipe, evaluation)
    seen, panels = (
        [line for who, its in models.items() for line in overlaps(its.training, dataset, who)],
        None,
    )
    if options.panels and isinstance(dataset, FpiDataset):
        panels, seen_panels = _panels(pipeline, options.panels, dataset)
        seen += seen_panels
    return Assessment(
        datetime.now(UTC),
        pipeline.model,
        options,
        dataset,
        parts,
        data_sha256,
        seen,
        [*misfits, *(_recipe_misfits(pipeline, dataset, recipe) if recipe else ())],
        evaluation,
        flaws,
        *fit_pods(flaws, options.decision),
        by_zone(evaluation, recipe, manifest.method),
        challenge,
        compare(_evaluate(old, dataset, recipe), evaluation) if old else None,
        panels,
        _coverage(pipeline, recipe) if manifest.method == "fpi" else [],
    )
