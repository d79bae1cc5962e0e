"""Measuring a flux-leakage model on labelled scans."""

from typing import Any

import numpy as np

from fluxglow.domain.finding import Finding
from fluxglow.domain.result import Box, Indication
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.mfl.settings import DIMENSIONS
from fluxglow.progress import track
from fluxglow_training.datasets.samples import MflDataset, MflSample
from fluxglow_training.evaluation import Crack, Evaluation, FalseCall, ImageOutcome
from fluxglow_training.mfl.figures import sizing_figures, sizing_line

Sized = tuple[float, float, float, float]  # true, estimated, low, high


def _whole(sample: MflSample) -> Box:
    rows, columns = sample.read().pixels.shape[:2]
    return 0, 0, columns, rows


def _crack(sample: MflSample, main: Indication | None) -> Crack:
    if main is None:
        return Crack(sample.image, _whole(sample), sample.depth_mm, 0.0, False, None)
    return Crack(sample.image, main.box_px, sample.depth_mm, main.score, True, main.depth_mm)


def _sized(sample: MflSample, main: Indication, name: str) -> Sized:
    low, high = getattr(main.intervals_mm, name)
    return getattr(sample, f"{name}_mm"), getattr(main, f"{name}_mm"), low, high


def summarise(findings: list[tuple[MflSample, Finding]]) -> Evaluation:
    """Labels give no position, so a scan's strongest indication is its flaw and the rest are false calls."""
    cracks, false_calls = [], []
    sizing: dict[str, list[Sized]] = {name: [] for name in DIMENSIONS}
    for sample, finding in findings:
        calls = sorted(finding.indications, key=lambda indication: indication.score)
        if not sample.sound:
            main = calls.pop() if calls else None
            cracks.append(_crack(sample, main))
            for name in DIMENSIONS:
                sizing[name] += [_sized(sample, main, name)] if main else []
        false_calls += [FalseCall(sample.image, call.box_px, call.score) for call in calls]
    images = [ImageOutcome(s.image, not s.sound, f.verdict, f.reasons) for s, f in findings]
    sizing = {name: rows for name, rows in sizing.items() if rows}
    figures: dict[str, Any] = {
        "scans": len(images),
        "flaws": len(cracks),
        "flaws_found": sum(crack.found for crack in cracks),
        "flaws_to_review": sum(image.cracked and image.verdict == "review" for image in images),
        "wrong_passes": sum(image.cracked and image.verdict == "pass" for image in images),
        "sound_scans": len(images) - len(cracks),
        "sound_held_up": sum(not image.cracked and image.verdict != "pass" for image in images),
        "false_calls": len(false_calls),
    }
    summary = [
        "Found {flaws_found} of {flaws} flaws; {flaws_to_review} go to review, {wrong_passes} wrongly pass.",
        "Held up {sound_held_up} of {sound_scans} scans of sound wall; {false_calls} false calls in all.",
    ]
    summary = [line.format(**figures) for line in summary]
    for name, rows in sizing.items():
        figures[name] = sizing_figures(*np.array(rows).T)
        summary.append(sizing_line(name, figures[name]))
    return Evaluation(figures, summary, "mm", cracks, false_calls, images, sizing=sizing)


def evaluate_mfl(inspector: InspectionPipeline, dataset: MflDataset) -> Evaluation:
    samples = track(dataset.samples, "Inspecting scans")
    return summarise([(sample, inspector.inspect_frame(sample.read())) for sample in samples])
