"""`fluxglow simulate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fluxglow.app.commands import new_app
from fluxglow.errors import FluxglowError

app = new_app()


@app.command()
def simulate(
    kind: Annotated[Literal["fpi", "mfl"], typer.Argument(metavar="fpi|mfl", case_sensitive=False)],
    out: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    count: Annotated[int | None, typer.Option(min=1, max=100_000, help="How many images.")] = None,
) -> None:
    """Write a simulated data set: penetrant plates under UV, or flux-leakage scans."""
    if out.exists() and any(out.iterdir()):
        raise FluxglowError(f"{out} is not empty; name a new folder, so that no labels are overwritten")
    if kind == "fpi":
        from fluxglow_training.simulate.fpi import write_dataset
    else:
        from fluxglow_training.simulate.mfl import write_dataset  # type: ignore[assignment,unused-ignore]
    if count is None:
        write_dataset(out, seed)
    else:
        write_dataset(out, seed, count)
    print(f"Wrote a simulated {kind.upper()} data set to {out}")
