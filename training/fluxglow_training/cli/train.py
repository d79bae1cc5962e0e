"""`fluxglow train`."""

import math
from pathlib import Path
from typing import Annotated, Literal

import typer

from fluxglow.app.commands import new_app
from fluxglow.errors import FluxglowError
from fluxglow_training.datasets.audit import find_copies
from fluxglow_training.datasets.load import load_fpi, load_mfl
from fluxglow_training.export import write_model

app = new_app()


@app.command()
def train(
    kind: Annotated[Literal["fpi", "mfl"], typer.Argument(metavar="fpi|mfl", case_sensitive=False)],
    datasets: Annotated[list[Path], typer.Argument(metavar="DATASET...", help="Folders, taken together.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    method: Annotated[
        Literal["default", "paper"], typer.Option(help="`paper` is the published method, for comparison.")
    ] = "default",
    false_calls: Annotated[
        float | None, typer.Option(min=0, max=100, help="FPI: work at this many false calls an image.")
    ] = None,
    detection: Annotated[
        float | None, typer.Option(min=0.5, max=1, help="FPI: work where this share of the cracks is found.")
    ] = None,
) -> None:
    """Train a model, export it to ONNX, and say what to expect of it."""
    if out.is_dir():
        raise FluxglowError(f"--out {out} is a folder; name the model file to write")
    chosen = [value for value in (false_calls, detection) if value is not None]
    if len(chosen) > (kind == "fpi") or any(map(math.isnan, chosen)):
        raise FluxglowError(
            "give a number for --false-calls or for --detection, not both, and only with `fpi`"
        )
    if kind == "fpi":
        from fluxglow_training.fpi.thresholds import OperatingPoint
        from fluxglow_training.fpi.train import train_fpi

        plates, point = load_fpi(*datasets), OperatingPoint(false_calls, detection)
        find_copies(plates)
        trained, simulated = train_fpi(plates, seed, paper=method == "paper", point=point), plates.simulated
        write_model(out, trained, plates, seed)
    else:
        from fluxglow_training.mfl.orientation import oriented
        from fluxglow_training.mfl.train import train_mfl

        scans = oriented(load_mfl(*datasets))
        trained, simulated = train_mfl(scans, seed, paper=method == "paper"), scans.simulated
        write_model(out, trained, scans, seed)
    print(*trained.summary, sep="\n")
    if simulated:
        print("The data is simulated: a station refuses this model unless accept_simulated is set.")
    print(f"Wrote {out}")
