"""`fluxglow evaluate`."""

import json
from collections.abc import Iterator
from math import inf
from pathlib import Path
from typing import Annotated

import typer

from fluxglow.app.commands import new_app
from fluxglow.errors import FluxglowError
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.progress import say
from fluxglow.text import printable
from fluxglow_training.cli.options import AsJson, Report
from fluxglow_training.qualification.assessment import Assessment, assess

app = new_app()

FROC_RATES = (0.05, 0.1, 0.25, 0.5, 1)


def _lines(assessment: Assessment) -> Iterator[str]:
    evaluation, unit = assessment.evaluation, assessment.evaluation.size_unit
    yield from evaluation.summary
    if evaluation.froc and evaluation.cracks:
        shares = (max((s for r, s, _ in evaluation.froc if r <= rate), default=0) for rate in FROC_RATES)
        points = ", ".join(f"{share:.0%} at {rate:g}" for share, rate in zip(shares, FROC_RATES, strict=True))
        yield f"FROC, cracks found at so many false calls an image: {points}."
    yield f"Hit/miss POD by {assessment.dimension}: {assessment.hit_miss.line(unit)}."
    yield from (f"  {note}" for note in assessment.hit_miss.notes)
    if compared := assessment.comparison:
        yield f"{'Against the old model':28}{'old':>8}{'new':>8}"
        yield from (f"  {name:26}{old:8.4g}{new:8.4g}" for name, old, new in compared.measures)
        for crack in compared.lost:
            size, (x, y) = f"{assessment.dimension} {crack.size:.3g} {unit}", crack.box_px[:2]
            yield f"Found by the old model, missed by the new: {crack.image} at {x}, {y}, {size}"
        yield from (f"Held by the old model, passed by the new: {image}" for image in compared.newly_passed)
        yield compared.conclusion


@app.command()
def evaluate(
    model: Annotated[Path, typer.Argument(help="A model from `fluxglow train`.")],
    datasets: Annotated[list[Path], typer.Argument(metavar="DATASET...", help="Folders, taken together.")],
    as_json: AsJson = False,
    report: Report = None,
    against: Annotated[
        Path | None, typer.Option(metavar="OLD_MODEL", help="Exit 1 if worse than it.")
    ] = None,
    decision: Annotated[
        float | None, typer.Option(help="For a-hat versus a: the measured size that counts as found.")
    ] = None,
) -> None:
    """Measure a model on labelled images of specimens that it was not trained on."""
    if decision is not None and not 0 < decision < inf:
        raise FluxglowError("--decision must be a size above 0")
    assessment = assess(
        InspectionPipeline.load(model),
        datasets,
        InspectionPipeline.load(against) if against else None,
        decision,
    )
    for warning in assessment.warnings:
        say(printable(f"warning: {warning}"))
    print(json.dumps(assessment.figures()) if as_json else "\n".join(map(printable, _lines(assessment))))
    if report:
        from fluxglow_training.reports.qualification import write_report

        names = ", ".join(folder.resolve().name for folder in datasets)
        write_report(report, assessment, f"Evaluation of {model.name} on {names}")
        say(f"Wrote {report}")
    raise typer.Exit(1 if assessment.comparison and assessment.comparison.worse else 0)
