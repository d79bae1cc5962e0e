"""`fluxglow evaluate`."""

import json
import os
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import Annotated

import typer

from fluxglow.acceptance.recipe import load_recipe
from fluxglow.app.commands import new_app
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.text import printable
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.runtime.progress import say
from fluxglow_training.cli.options import AsJson, Datasets, Model, Panels, Report, command_line
from fluxglow_training.qualification.assessment import Assessment, Options, assess

app = new_app()

FROC_RATES = (0.05, 0.1, 0.25, 0.5, 1)


def _lines(assessment: Assessment) -> Iterator[str]:
    evaluation = assessment.evaluation
    yield from assessment.summary()
    yield from (f"  {note}" for note in assessment.hit_miss.notes)
    yield from (
        f"Wrong pass: {os.path.normpath(image.image)}" for image in evaluation.images if image.wrong_pass
    )
    if evaluation.froc and evaluation.cracks:
        shares = (max((s for r, s, _ in evaluation.froc if r <= rate), default=0) for rate in FROC_RATES)
        points = ", ".join(f"{share:.0%} at {rate:g}" for share, rate in zip(shares, FROC_RATES, strict=True))
        yield f"FROC, cracks found at so many false calls an image: {points}."
    if assessment.zones:
        width = max(len(row.zone) for row in assessment.zones) + 2
        yield f"{'By zone':{width + 2}}{'flaws':>7}{'found':>7}{'wrongly passed':>16}{'false calls':>13}"
        for row in assessment.zones:
            yield f"  {row.zone:{width}}{row.flaws:7}{row.found:7}{row.wrongly_passed:16}{row.false_calls:13}"
    if assessment.challenge:
        yield from assessment.challenge.summary
    if compared := assessment.comparison:
        yield f"{'Against the old model':28}{'old':>8}{'new':>8}"
        yield from (f"  {name:26}{old:8.4g}{new:8.4g}" for name, old, new in compared.measures)
        for crack in compared.lost:
            size, (x, y) = assessment.size_of(crack), crack.box_px[:2]
            yield f"Found by the old model, missed by the new: {crack.image} at {x}, {y}, {size}"
        yield from (f"Held by the old model, passed by the new: {image}" for image in compared.newly_passed)
        yield compared.conclusion


@app.command()
def evaluate(
    model: Model,
    datasets: Datasets,
    recipe: Annotated[
        Path | None, typer.Option(help="Judge by its limits, and give figures by zone.")
    ] = None,
    challenge: Annotated[
        bool,
        typer.Option("--challenge", help="FPI: draw cracks into the sound images, and show any that pass."),
    ] = False,
    against: Annotated[
        Path | None, typer.Option(metavar="OLD_MODEL", help="Exit 1 if worse than it.")
    ] = None,
    decision: Annotated[
        float | None, typer.Option(help="For a-hat versus a: the measured size that counts as found.")
    ] = None,
    panels: Panels = None,
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """Measure a model on labelled images of specimens that it was not trained on."""
    if decision is not None and not 0 < decision < inf:
        raise FluxglowError("--decision must be a size above 0")
    old = InspectionPipeline.load(against) if against else None
    options = Options(load_recipe(recipe) if recipe else None, old, decision, challenge, panels or ())
    assessment = assess(InspectionPipeline.load(model), datasets, options)
    for warning in assessment.warnings:
        say(printable(f"warning: {warning}"))
    print(json.dumps(assessment.figures()) if as_json else "\n".join(map(printable, _lines(assessment))))
    if report:
        from fluxglow_training.reports.qualification import evaluation_report

        names = ", ".join(folder.resolve().name for folder in datasets)
        evaluation_report(assessment, f"Evaluation of {model.name} on {names}", command_line()).write(report)
        say(f"Wrote {report}")
    raise typer.Exit(1 if assessment.comparison and assessment.comparison.worse else 0)
