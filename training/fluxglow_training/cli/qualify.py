"""`fluxglow qualify`."""

import hashlib
import re
from pathlib import Path
from typing import Annotated

import typer

from fluxglow.acceptance.recipe import load_recipe
from fluxglow.app.commands import new_app
from fluxglow.artifacts.qualification import (
    FAILURES,
    GOLDEN,
    SUFFIX,
    Qualification,
    read_qualifications,
    records_of,
)
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import ModelRef
from fluxglow.domain.software import SOFTWARE
from fluxglow.domain.text import printable
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.runtime.files import make_folder, write_atomic
from fluxglow.runtime.progress import say
from fluxglow_training.cli.options import Datasets, Model, Panels, command_line
from fluxglow_training.qualification.assessment import Options, assess
from fluxglow_training.qualification.golden import golden_images
from fluxglow_training.qualification.plan import caveats, criteria, load_plan
from fluxglow_training.reports.qualification import conclusion, qualification_report

app = new_app()


@app.command()
def qualify(
    model: Model,
    datasets: Datasets,
    recipe: Annotated[Path, typer.Option(help="The recipe that the model will be used with.")],
    plan: Annotated[Path, typer.Option(help="The criteria, written before the trial.")],
    approver: Annotated[str, typer.Option(help="Who signs it off [default: the plan's approver].")] = "",
    out: Annotated[
        Path | None, typer.Option(help="The folder for the report and the record [default: the model's].")
    ] = None,
    panels: Panels = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the record.")] = False,
) -> None:
    """Judge a model against a plan, and write a report and a record. Exits 1 if the model falls short."""
    planned, limits, pipeline = load_plan(plan), load_recipe(recipe), InspectionPipeline.load(model)
    if not (approver := printable(" ".join((approver.strip() or planned.approver).split()))):
        raise FluxglowError(f'name the approver: put approver = "..." in {plan}, or give --approver')
    make_folder(out := out or model.parent)
    earlier = read_qualifications(out)
    assessment = assess(
        pipeline,
        datasets,
        Options(limits, challenge=planned.max_challenge_passes is not None, panels=panels or ()),
    )
    judged, notes = list(criteria(planned, assessment)), list(caveats(planned, assessment, earlier))
    report = qualification_report(
        assessment,
        planned,
        judged,
        model=model.name,
        part=limits.part_number,
        approver=approver,
        command=command_line(),
        caveats=notes,
    ).html()
    golden = golden_images(pipeline, limits, assessment.dataset) if all(c.met for c in judged) else []
    record = Qualification(
        time=assessment.time,
        approver=approver,
        software=SOFTWARE,
        model=ModelRef(sha256=pipeline.model.sha256),
        recipe=limits.reference,
        data_sha256=assessment.data_sha256,
        plan_sha256=planned.sha256,
        report_sha256=hashlib.sha256(report).hexdigest(),
        simulated=assessment.simulated,
        criteria=judged,
        follows=[r.reference.id for r in records_of(earlier, pipeline.model.sha256, limits.reference.sha256)],
        golden=[image.model_dump(mode="json") for image, _ in golden],
    )
    name = re.sub(r"[^\w-]+", "_", f"{model.stem[:40]}-{limits.part_number[:40]}")
    stem = f"{name}-{record.time:%Y-%m-%d}-{record.reference.id[:8]}"
    if not record.qualified:
        write_atomic(out / FAILURES / f"{stem}{SUFFIX}", record.to_bytes())
    for image, data in golden:
        write_atomic(out / GOLDEN / image.name, data)
    if golden:
        say(printable(f"Wrote {len(golden)} images to {out / GOLDEN}; keep that folder beside the record"))
    for path, data in ((out / f"{stem}.html", report), (out / f"{stem}{SUFFIX}", record.to_bytes())):
        write_atomic(path, data)
        say(printable(f"Wrote {path}"))
    for note in notes:
        say(f"warning: {note}")
    if as_json:
        print(record.to_bytes().decode(), end="")
    else:
        for each in judged:
            print(
                printable(
                    f"{'met' if each.met else 'NOT MET':9}{each.name} ({each.required}): {each.measured}"
                )
            )
        if assessment.panels:
            print(assessment.panels.summary)
        print(printable(conclusion(judged, approver)))
    raise typer.Exit(0 if record.qualified else 1)
