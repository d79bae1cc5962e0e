"""Measuring a flux-leakage model on labelled scans."""

from typing import Any

import numpy as np

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.finding import Finding
from fluxglow.domain.result import Box, Indication
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.mfl.settings import DIMENSIONS
from fluxglow.runtime.progress import track
from fluxglow_training.datasets.samples import MflDataset, MflLabel, MflSample
from fluxglow_training.evaluation import Crack, Evaluation, FalseCall, ImageOutcome, Sized
from fluxglow_training.labelled import labelled_flaw, recipe_allows
from fluxglow_training.mfl.figures import sizing_figures, sizing_line
from fluxglow_training.mfl.matching import Call, pair

SHOWN_PX = 48  # round a missed flaw that has no box


def _box_of(sample: MflSample, flaw: MflLabel) -> Box:
    rows, columns = sample.read().pixels.shape[:2]
    left, right, top, bottom = 0, columns, 0, rows
    if flaw.x_px is not None:
        half = (flaw.box_width_px or SHOWN_PX) / 2
        left, right = np.clip([flaw.x_px - half, flaw.x_px + half], (0, 1), (columns - 1, columns))
    if flaw.y_px is not None and flaw.box_height_px:
        half = flaw.box_height_px / 2
        top, bottom = np.clip([flaw.y_px - half, flaw.y_px + half], (0, 1), (rows - 1, rows))
    return int(left), int(top), max(1, round(right - left)), max(1, round(bottom - top))


def _sizes(flaw: MflLabel, found: Indication) -> dict[str, Sized]:
    sizes = {}
    for name in DIMENSIONS:
        true, said = getattr(flaw, f"{name}_mm"), getattr(found, f"{name}_mm")
        if true and said is not None and (interval := getattr(found.intervals_mm, name, None)):
            sizes[name] = (true, said, interval[0], interval[1])
    return sizes


def _crack(sample: MflSample, flaw: MflLabel, found: Indication | None) -> Crack:
    if found is None:
        return Crack(sample.image, _box_of(sample, flaw), flaw.depth_mm, 0.0, False, None)
    sizes = _sizes(flaw, found)
    return Crack(sample.image, found.box_px, flaw.depth_mm, found.score, True, found.depth_mm, sizes)


def _outcome(sample: MflSample, finding: Finding) -> tuple[list[Crack], list[FalseCall]]:
    scene, found = next(iter(finding.scenes), None), finding.indications
    flaws = [flaw.transposed() if scene and scene.transposed else flaw for flaw in sample.flaws]
    calls = [
        Call(each.x_px, each.y_px, each.score, (each.box_px[2] / 2, each.box_px[3] / 2)) for each in found
    ]
    period = scene.size_px[1] if scene and scene.wraps else None
    paired = pair(flaws, calls, period, scene.mm_per_px if scene else None)
    return (
        [
            _crack(sample, flaw, None if at is None else found[at])
            for flaw, at in zip(sample.flaws, paired.found, strict=True)
        ],
        [FalseCall(sample.image, found[at].box_px, found[at].score) for at in paired.false],
    )


def summarise(
    findings: list[tuple[MflSample, Finding]], recipe: Recipe | None = None, wall_mm: float | None = None
) -> Evaluation:
    """A flaw with no place in the labels is taken to be its scan's strongest indication."""
    outcomes = [_outcome(sample, finding) for sample, finding in findings]
    cracks = [crack for own, _ in outcomes for crack in own]
    false_calls = [call for _, own in outcomes for call in own]
    images = []
    for (sample, finding), (own, _) in zip(findings, outcomes, strict=True):
        flaws = [labelled_flaw(c.box_px, flaw, wall_mm) for c, flaw in zip(own, sample.flaws, strict=True)]
        allowed = recipe_allows(recipe, flaws, finding, "mfl")
        images.append(
            ImageOutcome(sample.image, bool(flaws), finding.verdict, finding.reasons, finding, allowed)
        )
    figures: dict[str, Any] = {
        "scans": len(images),
        "flaws": len(cracks),
        "flaws_found": sum(crack.found for crack in cracks),
        "flaws_to_review": sum(len(s.flaws) for s, finding in findings if finding.verdict == "review"),
        "wrong_passes": sum(image.wrong_pass for image in images),
        "sound_scans": sum(not image.cracked for image in images),
        "sound_held_up": sum(not image.cracked and image.verdict != "pass" for image in images),
        "false_calls": len(false_calls),
    }
    summary = [
        "Found {flaws_found} of {flaws} flaws; {flaws_to_review} go to review, {wrong_passes} wrongly pass.",
        "Held up {sound_held_up} of {sound_scans} scans of sound wall; {false_calls} false calls in all "
        "{scans} scans.",
    ]
    summary = [line.format(**figures) for line in summary]
    sizing = {name: [crack.sizes[name] for crack in cracks if name in crack.sizes] for name in DIMENSIONS}
    sizing = {name: rows for name, rows in sizing.items() if rows}
    for name, rows in sizing.items():
        figures[name] = sizing_figures(*np.array(rows).T)
        summary.append(sizing_line(name, figures[name]))
    return Evaluation(figures, summary, "mm", cracks, false_calls, images, sizing=sizing)


def evaluate_mfl(
    pipeline: InspectionPipeline, dataset: MflDataset, recipe: Recipe | None = None
) -> Evaluation:
    samples = track(dataset.samples, "Inspecting scans")
    findings = [(sample, pipeline.inspect_frame(sample.read(), recipe)) for sample in samples]
    return summarise(findings, recipe, dataset.wall_mm)
