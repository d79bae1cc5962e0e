"""`fluxglow study`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from fluxglow.app.commands import new_app
from fluxglow.domain.errors import FluxglowError
from fluxglow_training.datasets.load import load_fpi, load_mfl
from fluxglow_training.study.lab import open_lab

app = new_app()


@app.command()
def study(
    kind: Annotated[Literal["fpi", "mfl"], typer.Argument(metavar="fpi|mfl", case_sensitive=False)],
    dataset: Annotated[Path, typer.Argument(help="The data set's folder.")],
    out: Annotated[Path, typer.Option(help="The folder for the report. Name it again to resume.")],
    quick: Annotated[bool, typer.Option("--quick", help="Every stage, at a small size.")] = False,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on the Dask cluster at this address.")
    ] = None,
    runs: Annotated[
        int | None, typer.Option(min=2, max=200, help="MFL: runs of each optimiser; the paper makes 25.")
    ] = None,
    export: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="FPI: write this forest as a model too.")
    ] = None,
) -> None:
    """Rerun a paper's experiments on a data set, and write report.html, CSVs and models."""
    if out.exists() and not out.is_dir():
        raise FluxglowError(f"--out {out} is a file; name a folder")
    if (kind == "fpi" and runs) or (kind == "mfl" and export):
        raise FluxglowError("--runs is for the MFL study, and --export for the FPI study")
    if kind == "fpi":
        from fluxglow_training.study.fpi import rotation
        from fluxglow_training.study.fpi.run import run_study as study_plates

        plates, forests = load_fpi(dataset), rotation.QUICK if quick else rotation.PAPER
        with open_lab(out, scheduler) as lab:
            summary = study_plates(lab, plates, out, forests, seed, export or ())
    else:
        from fluxglow_training.study.mfl import experiments
        from fluxglow_training.study.mfl.run import run_study as study_scans

        scans, plan = load_mfl(dataset), experiments.QUICK if quick else experiments.PAPER
        with open_lab(out, scheduler) as lab:
            summary = study_scans(lab, scans, out, replace(plan, runs=runs or plan.runs), seed)
    print(*summary.lines(), f"Wrote {out / 'report.html'}", sep="\n")
