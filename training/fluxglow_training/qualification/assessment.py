"""A model measured on a data set, with all that qualifies the figures."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import isclose
from pathlib import Path
from typing import Any

import numpy as np

from fluxglow.errors import DataError
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.model import Manifest, Model, TrainingData
from fluxglow_training.datasets.load import load_fpi, load_mfl
from fluxglow_training.datasets.samples import FpiDataset, MflDataset, fingerprint
from fluxglow_training.evaluation import Crack, Evaluation
from fluxglow_training.qualification.a_hat import fit_a_hat
from fluxglow_training.qualification.compare import Comparison, compare
from fluxglow_training.qualification.hit_miss import fit_hit_miss
from fluxglow_training.qualification.pod import Pod

Dataset = FpiDataset | MflDataset


@dataclass(frozen=True)
class Assessment:
    model: Model
    old_model: Model | None
    data: TrainingData  # of the images measured on
    simulated: bool
    warnings: list[str]
    evaluation: Evaluation
    hit_miss: Pod
    a_hat: Pod
    decision: float | None
    comparison: Comparison | None

    @property
    def misses(self) -> list[Crack]:
        return sorted((c for c in self.evaluation.cracks if not c.found), key=lambda crack: -crack.size)

    @property
    def dimension(self) -> str:
        """That by which POD is stated."""
        return "length" if self.model.manifest.method == "fpi" else "depth"

    def figures(self) -> dict[str, Any]:
        def listed(cracks: list[Crack]) -> list[dict[str, Any]]:
            return [
                {"image": str(c.image), "box_px": c.box_px, "size": c.size, "score": c.score} for c in cracks
            ]

        against = None
        if (compared := self.comparison) and self.old_model:
            against = {
                "model": {"sha256": self.old_model.sha256},
                "worse": bool(compared.worse),
                "reasons": compared.worse,
                "measures": {name: {"old": old, "new": new} for name, old, new in compared.measures},
                "lost": listed(compared.lost),
                "gained": listed(compared.gained),
                "newly_passed": [str(image) for image in compared.newly_passed],
            }
        return self.evaluation.figures | {
            "method": self.model.manifest.method,
            "model": {"sha256": self.model.sha256},
            "simulated": self.simulated,
            "warnings": self.warnings,
            "size_unit": self.evaluation.size_unit,
            "pod": {"hit_miss": self.hit_miss.figures(), "a_hat": self.a_hat.figures()},
            "misses": listed(self.misses),
            "against": against,
        }


def _overlap(trained: TrainingData, data: TrainingData, dataset: Dataset, who: str) -> Iterator[str]:
    known = set(trained.images)
    if seen := sum(image in known for image in data.images):
        yield (
            f"The data overlaps {who}'s training set: {seen} of {len(data.images)} images. "
            "Its figures flatter it; measure on other specimens."
        )
    # A scan with no specimen goes by its file's name, which says nothing of the part.
    named = {s.specimen for s in dataset.samples if Path(s.specimen).name != s.image.name}
    if not seen and (shared := sorted(named & set(trained.specimens))):
        yield (
            f"{len(shared)} specimens, such as {shared[0]}, have names from {who}'s training set. "
            "If they are the same parts, the data overlaps it, and the figures flatter it."
        )


def _trained_polarity(manifest: Manifest) -> object:
    search = manifest.settings.get("search")
    return search.get("polarity") if isinstance(search, dict) else None


def _mismatches(manifest: Manifest, dataset: Dataset, who: str) -> Iterator[str]:
    facts: dict[str, tuple[object, object]] = {"mm_per_px": (dataset.mm_per_px, manifest.mm_per_px)}
    if isinstance(dataset, FpiDataset):
        facts["polarity"] = dataset.polarity, _trained_polarity(manifest)
    else:
        facts["wall_mm"] = dataset.wall_mm, manifest.settings.get("wall_mm")
    for key, (ours, its) in facts.items():
        close = isinstance(ours, float) and isinstance(its, float) and isclose(ours, its, rel_tol=1e-3)
        if ours != its and not close:
            yield (
                f"The data's {key} is {ours or 'not given'}, but {who}'s is {its or 'not given'}. "
                "The model does not adapt, so its finds and sizes here may be wrong."
            )
    if manifest.simulated and not dataset.simulated:
        yield f"{who.capitalize()} was trained on simulated data."


def _evaluate(inspector: InspectionPipeline, dataset: Dataset) -> Evaluation:
    if isinstance(dataset, FpiDataset):
        from fluxglow_training.fpi.evaluate import evaluate_fpi

        return evaluate_fpi(inspector, dataset)
    from fluxglow_training.mfl.evaluate import evaluate_mfl

    return evaluate_mfl(inspector, dataset)


def _a_hat(cracks: list[Crack], decision: float | None, hit_miss: Pod) -> Pod:
    responses = [crack.response or np.nan for crack in cracks]
    least = min((crack.response for crack in cracks if crack.response), default=1.0)
    pod = fit_a_hat([crack.size for crack in cracks], responses, decision or least, log_response=True)
    if pod.curve and decision is None:
        note = "The decision threshold is the smallest size reported. Set your own with --decision."
        pod = replace(pod, notes=[*pod.notes, note])
    # A classifier can overlook a crack of any size, which a model of the response alone cannot express.
    missed = max((crack.size for crack in cracks if not crack.found), default=0)
    if pod.a90_95 and pod.a90_95 < (hit_miss.a90 or missed):
        note = "No a90/95: cracks are missed for other reasons than a small response. Go by hit/miss."
        pod = replace(pod, a90_95=None, notes=[*pod.notes, note])
    return pod


def assess(
    new: InspectionPipeline, folders: Sequence[Path], old: InspectionPipeline | None, decision: float | None
) -> Assessment:
    """`decision` is the measured size that counts as found in a-hat versus a; by default, any at all."""
    method = new.model.manifest.method
    if old and old.model.manifest.method != method:
        raise DataError("one model is for FPI and the other for MFL, so they cannot be compared")
    dataset = load_fpi(*folders) if method == "fpi" else load_mfl(*folders)
    data = fingerprint(dataset)
    warnings = ["The data is simulated: these figures say nothing certain of real parts."] * dataset.simulated
    for who, inspector in (
        {"the new model": new, "the old model": old} if old else {"the model": new}
    ).items():
        warnings += _overlap(inspector.model.manifest.training, data, dataset, who)
        warnings += _mismatches(inspector.model.manifest, dataset, who)
    evaluation = _evaluate(new, dataset)
    cracks = evaluation.cracks
    hit_miss = fit_hit_miss(
        [crack.size for crack in cracks], [crack.found for crack in cracks], log_size=None
    )
    return Assessment(
        new.model,
        old.model if old else None,
        data,
        dataset.simulated or new.model.manifest.simulated,
        warnings,
        evaluation,
        hit_miss,
        _a_hat(cracks, decision, hit_miss),
        decision,
        compare(_evaluate(old, dataset), evaluation) if old else None,
    )
