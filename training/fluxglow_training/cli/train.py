"""`fluxglow train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fluxglow.app.commands import new_app
from fluxglow.errors import FluxglowError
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
) -> None:
    """Train a model, export it to ONNX, and say what to expect of it."""
    if out.is_dir():
        raise FluxglowError(f"--out {out} is a folder; name the model file to write")
    if kind == "fpi":
        from fluxglow_training.fpi.train import train_fpi

        plates = load_fpi(*datasets)
        trained, simulated = train_fpi(plates, seed, paper=method == "paper"), plates.simulated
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
