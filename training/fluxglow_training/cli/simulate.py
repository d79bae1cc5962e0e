"""`fluxglow simulate`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fluxglow.app.commands import new_app
from fluxglow.domain.errors import FluxglowError

app = new_app()


@app.command()
def simulate(
    kind: Annotated[Literal["fpi", "mfl"], typer.Argument(metavar="fpi|mfl", case_sensitive=False)],
    out: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1)] = 0,
    count: Annotated[int | None, typer.Option(min=1, max=100_000, help="How many specimens.")] = None,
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
    part_numbers: Annotated[
        int | None,
        typer.Option(min=1, max=50, help="FPI: a carousel of so many part numbers, each in its own folder."),
    ] = None,
    views: Annotated[
        int | None,
        typer.Option(min=1, max=6, help="A carousel's views, at differing distances; 2 if not given."),
    ] = None,
    curved: Annotated[
        bool, typer.Option("--curved", help="A carousel's parts have an end that is dim and soft in view 1.")
    ] = False,
    basket: Annotated[
        bool, typer.Option("--basket", help="A carousel's parts hang in lit and stained baskets.")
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
    if (views or curved or basket) and not part_numbers:
        raise FluxglowError(
            "--views, --curved and --basket are for a carousel; add --part-numbers 1, or more"
        )
    if part_numbers and (kind != "fpi" or part != "plate" or bleed_out):
        raise FluxglowError("--part-numbers is for `simulate fpi`, without --part and --bleed-out")
    counted = () if count is None else (count,)
    if part_numbers:
        from fluxglow_training.simulate.carousel import CarouselLine, write_carousel

        line = CarouselLine(views or CarouselLine.views, curved, basket)
        write_carousel(out, seed, *counted, part_numbers=part_numbers, line=line, single_crack=single_crack)
    elif kind == "fpi":
        from fluxglow_training.simulate import fpi, fpi_parts

        write = fpi.write_dataset if part == "plate" else fpi_parts.write_parts
        write(out, seed, *counted, part=part, bleed_out=bleed_out, single_crack=single_crack)
    else:
        from fluxglow_training.simulate import mfl
        from fluxglow_training.simulate import tubes as whole_tubes

        (whole_tubes if tubes else mfl).write_dataset(out, seed, *counted)
    print(f"Wrote a simulated {kind.upper()} data set to {out}")
