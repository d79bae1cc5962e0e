"""The challenge: cracks of many kinds, drawn one at a time into sound images that a model passes.

The same code draws the cracks that a model is trained on. So a pass here shows a weakness, and no pass is not
proof that real cracks of these kinds will be found.
"""

from collections import Counter
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.frame import Pixels, conform
from fluxglow.domain.result import Box, Verdict
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.fpi.examiner import FpiExaminer
from fluxglow.methods.fpi.settings import ContrastSearch, Flaws, sign_of
from fluxglow_training.datasets.samples import FpiDataset, FpiSample
from fluxglow_training.fpi.crack_kinds import KINDS, glaring
from fluxglow_training.fpi.drawing import Canvas
from fluxglow_training.fpi.learning import table_flaws
from fluxglow_training.fpi.panels import Lent
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.search import default_search
from fluxglow_training.fpi.table import region_table

EACH_KIND = 6
MOST_IMAGES = 18
CROP_MARGIN = 40  # pixels


@dataclass(frozen=True)
class ChallengeTrial:
    image: Path
    kind: str
    box_px: Box
    length_px: float
    verdict: Verdict
    crop: Pixels | None  # the crack and what lies round it, if it passed


@dataclass(frozen=True)
class Challenge:
    trials: list[ChallengeTrial]
    hindrance: str = ""  # why there are none

    @property
    def passed(self) -> list[ChallengeTrial]:
        return [trial for trial in self.trials if trial.verdict == "pass"]

    @property
    def figures(self) -> dict[str, Any]:
        drawn, passed = (Counter(trial.kind for trial in trials) for trials in (self.trials, self.passed))
        return {
            "drawn": len(self.trials),
            "passed": len(self.passed),
            "by_kind": {
                kind: {"drawn": drawn[kind], "passed": passed[kind]} for kind in KINDS if drawn[kind]
            },
            "passes": [
                {
                    "image": str(each.image),
                    "kind": each.kind,
                    "box_px": list(each.box_px),
                    "length_px": each.length_px,
                }
                for each in self.passed
            ],
        }

    @property
    def summary(self) -> list[str]:
        if not self.trials:
            return [f"No challenge was run: {self.hindrance}."]
        return [
            f"Challenge: {len(self.passed)} of {len(self.trials)} cracks drawn into sound images passed.",
            *(
                f"  {trial.image.name}: {trial.kind}, {trial.length_px:.0f} px long, at {list(trial.box_px)}"
                for trial in self.passed
            ),
        ]


def _flaws(examiner: FpiExaminer, dataset: FpiDataset) -> Flaws:
    """From the model, or from the data set if the model did not keep them."""
    if examiner.settings.flaws:
        return examiner.settings.flaws
    search = default_search(dataset, 0)
    return table_flaws(region_table(dataset, search), search, Lent())


def _trials(
    pipeline: InspectionPipeline,
    recipe: Recipe | None,
    flaws: Flaws,
    item: tuple[FpiSample, list[str], list[int]],
) -> list[ChallengeTrial]:
    (sample, kinds, seed), examiner = item, pipeline.examiner
    assert isinstance(examiner, FpiExaminer)
    (frame, mask), search, rng = sample.read(), examiner.settings.search, np.random.default_rng(seed)
    pixels, part = conform(frame, examiner.pixel_format), examiner.views.sight(frame.pixels, sample.view).part
    unit, trials = search.unit if isinstance(search, ContrastSearch) else 1, []
    for kind in kinds:
        canvas = Canvas(pixels, mask, part, flaws, sign=sign_of(search), unit=unit)
        if crack := canvas.draw(rng, kind) or canvas.draw(rng, kind):
            verdict = pipeline.inspect_frame(
                replace(frame, pixels=canvas.pixels), recipe, sample.view
            ).verdict
            x, y, width, height = crack.box
            rows, columns = (
                slice(max(0, a - CROP_MARGIN), a + n + CROP_MARGIN) for a, n in ((y, height), (x, width))
            )
            crop = canvas.pixels[rows, columns].copy() if verdict == "pass" else None
            trials.append(ChallengeTrial(sample.image, kind, crack.box, crack.length, verdict, crop))
    return trials


def run_challenge(
    pipeline: InspectionPipeline, dataset: FpiDataset, recipe: Recipe | None = None, seed: int = 0
) -> Challenge:
    """Under a `recipe`, a crack within its limits or in an ignored zone passes, and is shown."""
    assert isinstance(pipeline.examiner, FpiExaminer)
    sound: list[FpiSample] = []
    for index in np.random.default_rng(seed).permutation(len(dataset.samples)):
        frame, mask = (sample := dataset.samples[index]).read()
        if not mask.any() and pipeline.inspect_frame(frame, recipe, sample.view).verdict == "pass":
            sound.append(sample)
        if len(sound) == MOST_IMAGES:
            break
    if not sound:
        return Challenge([], "the data set has no sound image that the model passes")
    flaws = _flaws(pipeline.examiner, dataset)
    kinds = [kind for kind in KINDS for _ in range(EACH_KIND)]
    items = [(sample, kinds[number :: len(sound)], [seed, number]) for number, sample in enumerate(sound)]
    done = each(partial(_trials, pipeline, recipe, glaring(flaws)), items, "Drawing cracks")
    return Challenge([trial for trials in done for trial in trials], "the images have no room for a crack")
