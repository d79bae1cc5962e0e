"""Cross-validation of the whole of training: `python -m fluxglow_training.fpi.crossvalidate DATASET`.

The search, the usable ranges, the forest and the thresholds all come from the training folds alone, and each
held-out image goes through the exported model as it would on a station.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fluxglow.artifacts.model import parse_model
from fluxglow.domain.errors import FluxglowError
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.runtime.progress import say
from fluxglow_training.datasets.load import load_fpi
from fluxglow_training.datasets.samples import FpiDataset, FpiSample
from fluxglow_training.export import pack
from fluxglow_training.fpi.backbone import DEFAULT_BACKBONE, Backbone, load_backbone
from fluxglow_training.fpi.evaluate import Outcome, figures_of, inspect_sample, summarise
from fluxglow_training.fpi.folds import FOLDS, deal
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.train import train_fpi
from fluxglow_training.inspections import inspections
from fluxglow_training.simulate.fpi_faults import FAULTS

SPOILED_A_FOLD = 5  # good frames, each spoiled in every way


def _spoiled_passes(pipeline: InspectionPipeline, sample: FpiSample) -> list[str]:
    frame = read_frame(sample.image)
    verdicts = {
        name: pipeline.inspect_frame(replace(frame, pixels=spoil(frame.pixels)), None, sample.view).verdict
        for name, spoil in FAULTS.items()
    }
    return [name for name, verdict in verdicts.items() if verdict == "pass"]


def cross_validate(
    dataset: FpiDataset, seed: int, *, paper: bool, backbone: Backbone | None = None
) -> dict[str, Any]:
    """The figures of `evaluate`, pooled over four folds by specimen, and what became of spoiled frames."""
    cracked = {sample.specimen for sample in dataset.samples if sample.read()[1].any()}
    folds = deal({sample.specimen: sample.specimen in cracked for sample in dataset.samples}, FOLDS, seed)
    outcomes: list[Outcome] = []
    tested: list[FpiSample] = []
    spoiled: list[list[str]] = []
    for number, fold in enumerate(folds, 1):
        say(f"Seed {seed}, fold {number} of {FOLDS}")
        rest = replace(dataset, samples=[s for s in dataset.samples if s.specimen not in fold])
        pipeline = InspectionPipeline(
            parse_model(pack(train_fpi(rest, seed, paper=paper, backbone=backbone), rest, seed))
        )
        held = [sample for sample in dataset.samples if sample.specimen in fold]
        own = list(each(partial(inspect_sample, pipeline, None, None), held, "Inspecting"))
        good = [sample for sample, outcome in zip(held, own, strict=True) if outcome.image.verdict == "pass"]
        some = good[:: max(1, len(good) // SPOILED_A_FOLD)][:SPOILED_A_FOLD]
        spoiled += each(partial(_spoiled_passes, pipeline), some, "Spoiling frames")
        outcomes += own
        tested += held
    passes = [name for names in spoiled for name in names]
    return figures_of(outcomes, inspections(tested)) | {
        "spoiled_frames": len(spoiled) * len(FAULTS),
        "spoiled_passes": passes,
    }


def main(
    dataset: Path,
    seeds: Annotated[int, typer.Option(min=1, help="How many different deals of the specimens.")] = 1,
    method: Literal["default", "paper"] = "default",
    backbone: str = DEFAULT_BACKBONE,
) -> None:
    """Train and measure a penetrant model in 4-fold cross-validation by specimen."""
    try:
        plates = load_fpi(dataset)
        network = None if method == "paper" or backbone == "none" else load_backbone(backbone)
        for seed in range(seeds):
            figures = cross_validate(plates, seed, paper=method == "paper", backbone=network)
            passes = figures["spoiled_passes"]
            which = f" ({', '.join(sorted(set(passes)))})" if passes else ""
            spoiled = f"Spoiled frames that passed: {len(passes)} of {figures['spoiled_frames']}{which}."
            print(f"Seed {seed}", *summarise(figures), spoiled, sep="\n  ", flush=True)
    except FluxglowError as error:
        say(str(error))
        raise typer.Exit(2) from None


if __name__ == "__main__":
    typer.run(main)
