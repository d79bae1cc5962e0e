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
    part: Annotated[
        Literal["plate", "blade", "disc"],
        typer.Option(case_sensitive=False, help="FPI: what is photographed."),
    ] = "plate",
    bleed_out: Annotated[
        bool, typer.Option("--bleed-out", help="FPI: the cracks have bled out wide.")
    ] = False,
    single_crack: Annotated[
        bool, typer.Option("--single-crack", help="FPI: one crack on a cracked part.")
    ] = False,
    tubes: Annotated[bool, typer.Option("--tubes", help="MFL: whole tubes, and not short windows.")] = False,
) -> None:
    """Write a simulated data set: penetrant parts under UV, or flux-leakage scans."""
    if out.exists() and any(out.iterdir()):
        raise FluxglowError(f"{out} is not empty; name a new folder, so that no labels are overwritten")
    if kind != "fpi" and (part != "plate" or bleed_out or single_crack):
        raise FluxglowError("--part, --bleed-out and --single-crack are for `simulate fpi`")
    if kind != "mfl" and tubes:
        raise FluxglowError("--tubes is for `simulate mfl`")
    counted = () if count is None else (count,)
    if kind == "fpi":
        from fluxglow_training.simulate import fpi, fpi_parts

        write = fpi.write_dataset if part == "plate" else fpi_parts.write_parts
        write(out, seed, *counted, part=part, bleed_out=bleed_out, single_crack=single_crack)
    else:
        from fluxglow_training.simulate import mfl
        from fluxglow_training.simulate import tubes as whole_tubes

        (whole_tubes if tubes else mfl).write_dataset(out, seed, *counted)
    print(f"Wrote a simulated {kind.upper()} data set to {out}")
