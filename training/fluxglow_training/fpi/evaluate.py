"""Measuring a penetrant model on labelled images."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.result import Box, Indication, worst
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.fpi.examiner import FpiExaminer, ScoredCandidates
from fluxglow.methods.fpi.regions import Floats
from fluxglow_training.datasets.samples import FpiDataset, FpiSample
from fluxglow_training.evaluation import Crack, Evaluation, FalseCall, ImageOutcome
from fluxglow_training.fpi.froc import Scores, best_of_each
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.truth import Truth
from fluxglow_training.inspections import inspections
from fluxglow_training.labelled import labelled_crack, recipe_allows


@dataclass(frozen=True)
class Outcome:
    """What a model made of one image."""

    image: ImageOutcome
    usable: bool
    cracks: list[Crack]
    false_calls: list[FalseCall]
    harmless_scores: Floats  # of every candidate that is no call on a crack


def _overlap(a: Box, b: Box) -> int:
    across, down = (min(a[i] + a[i + 2], b[i] + b[i + 2]) - max(a[i], b[i]) for i in (0, 1))
    return max(0, across) * max(0, down)


def _length_on(box: Box, indications: list[Indication]) -> float | None:
    best = max(indications, key=lambda found: _overlap(found.box_px, box), default=None)
    return best.length_px if best and _overlap(best.box_px, box) else None


def _crack(sample: FpiSample, truth: Truth, number: int, scale: float) -> Crack:
    """A crack that nothing was found on."""
    box = tuple(truth.cracks.boxes[number].tolist())
    return Crack(sample.image, box, truth.length(number) * scale, 0.0, False, None)


def inspect_sample(
    pipeline: InspectionPipeline, recipe: Recipe | None, mm_per_px: float | None, sample: FpiSample
) -> Outcome:
    """Sizes are in mm, or in pixels if there is no scale."""
    examiner, scale = pipeline.examiner, mm_per_px or 1.0
    assert isinstance(examiner, FpiExaminer)
    frame, mask = sample.read()
    truth, finding = Truth(mask), pipeline.inspect_frame(frame, recipe, sample.view)
    cracks = [_crack(sample, truth, number, scale) for number in range(len(truth.cracks))]
    labelled = [labelled_crack(crack.box_px, crack.size or 0, bool(mm_per_px)) for crack in cracks]
    allowed = recipe_allows(recipe, labelled, finding, "fpi")
    image = ImageOutcome(sample.image, bool(cracks), finding.verdict, finding.reasons, finding, allowed)
    if not finding.measures:
        return Outcome(image, False, cracks, [], np.empty(0))
    seen = examiner.score(frame, examiner.views.sight(frame.pixels, sample.view))
    assert isinstance(seen, ScoredCandidates)
    regions = seen.candidates.regions
    on = truth.hits(regions).crack
    for number, crack in enumerate(cracks):
        found = bool(seen.called[on == number].any())
        length = _length_on(crack.box_px, finding.indications) if found else None
        score = float(seen.scores[on == number].max(initial=0))
        cracks[number] = replace(crack, score=score, found=found, response=length and length * scale)
    harmless = np.flatnonzero(on < 0)
    harmless = harmless[best_of_each(seen.candidates.family[harmless], (seen.scores + seen.called)[harmless])]
    false_calls = [
        FalseCall(sample.image, tuple(regions.boxes[index].tolist()), float(seen.scores[index]))
        for index in harmless[seen.called[harmless]]
    ]
    return Outcome(image, True, cracks, false_calls, seen.scores[harmless])


def _scores(outcomes: list[Outcome]) -> Scores:
    best = [max([*(c.score for c in o.cracks), o.harmless_scores.max(initial=0)]) for o in outcomes]
    return Scores(
        np.array([crack.score for outcome in outcomes for crack in outcome.cracks]),
        np.concatenate([outcome.harmless_scores for outcome in outcomes]),
        np.array(best),
        np.array([outcome.image.cracked for outcome in outcomes]),
    )


def figures_of(outcomes: list[Outcome], runs: list[list[int]] | None = None) -> dict[str, Any]:
    """`runs` are the images of each part, as `inspections` gives them. By default each image is a part."""
    scores = _scores(outcomes)
    parts = [[outcomes[index].image for index in run] for run in runs or np.arange(len(outcomes))[:, None]]
    sound = [worst(each.verdict for each in part) for part in parts if not any(each.cracked for each in part)]
    passed = [part for part in parts if all(each.verdict == "pass" for each in part)]
    cracked = [o.image.verdict for o in outcomes if o.image.cracked]
    found = sum(crack.found for outcome in outcomes for crack in outcome.cracks)
    return {
        "images": len(outcomes),
        "cracked_images": len(cracked),
        "cracks": len(scores.cracks),
        "cracks_found": found,
        "cracks_missed": len(scores.cracks) - found,
        "false_calls_per_image": sum(len(outcome.false_calls) for outcome in outcomes) / len(outcomes),
        "cracks_found_at_0.1_false_calls": scores.found_at(0.1),
        "image_ap": scores.image_ap(),
        "wrong_passes": sum(outcome.image.wrong_pass for outcome in outcomes),
        "cracked_images_failed": cracked.count("fail"),
        "cracked_images_to_review": cracked.count("review"),
        "parts": len(parts),
        "good_parts": len(sound),
        "cracked_parts_passed": sum(any(each.wrong_pass for each in part) for part in passed),
        "good_parts_held_up": 1 - sound.count("pass") / len(sound) if sound else None,
        "good_parts_failed": sound.count("fail") / len(sound) if sound else None,
        "unusable_images": sum(not outcome.usable for outcome in outcomes),
        "froc": [
            {"false_calls_per_image": rate, "found": share, "threshold": threshold}
            for rate, share, threshold in scores.froc()
        ],
    }


def summarise(figures: dict[str, Any]) -> list[str]:
    lines = [
        f"Found {figures['cracks_found']} of {figures['cracks']} cracks in {figures['images']} images, "
        f"with {figures['false_calls_per_image']:.2f} false calls an image.",
        f"At 0.1 false calls an image: {figures['cracks_found_at_0.1_false_calls']} of {figures['cracks']}.",
        f"Wrong passes: {figures['wrong_passes']} of {figures['cracked_images']} cracked images "
        f"({figures['cracked_images_failed']} failed, {figures['cracked_images_to_review']} sent to review).",
    ]
    if figures["parts"] < figures["images"]:
        lines.append(
            f"By the part, with all its views: {figures['cracked_parts_passed']} of "
            f"{figures['parts'] - figures['good_parts']} cracked parts passed. "
            f"{figures['good_parts']} parts are good."
        )
    if figures["good_parts_held_up"] is not None:
        held, failed = figures["good_parts_held_up"], figures["good_parts_failed"]
        lines.append(f"Good parts held up: {held:.1%} ({failed:.1%} failed, the rest sent to review).")
    if figures["image_ap"] is not None:
        lines.append(f"Image-level average precision: {figures['image_ap']:.3f}.")
    if figures["unusable_images"]:
        lines.append(
            f"Unusable images, sent to review, their cracks counted as missed: {figures['unusable_images']}."
        )
    return lines


def evaluate_fpi(
    pipeline: InspectionPipeline, dataset: FpiDataset, recipe: Recipe | None = None
) -> Evaluation:
    """The verdicts are a station's under `recipe`; the FROC curve comes from every candidate's score."""

    def work(sample: FpiSample) -> Outcome:
        return inspect_sample(pipeline, recipe, dataset.scale_of(sample.view), sample)

    outcomes = list(each(work, dataset.samples, "Inspecting"))
    figures = figures_of(outcomes, inspections(dataset.samples))
    return Evaluation(
        figures,
        summarise(figures),
        "mm" if dataset.has_scale else "px",
        [crack for outcome in outcomes for crack in outcome.cracks],
        [call for outcome in outcomes for call in outcome.false_calls],
        [outcome.image for outcome in outcomes],
        _scores(outcomes).froc(),
    )
