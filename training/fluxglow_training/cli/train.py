"""`fluxglow train`."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer

from fluxglow.acceptance.recipe import load_recipe
from fluxglow.app.commands import new_app
from fluxglow.domain.errors import FluxglowError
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
    review_rate: Annotated[
        float | None,
        typer.Option(min=0.01, max=0.5, help="FPI: hold up this share of good parts [default: 0.125]."),
    ] = None,
    panels: Annotated[
        list[Path] | None,
        typer.Option(metavar="DATASET", help="FPI: flat crack panels, which lend their cracks."),
    ] = None,
    backbone: Annotated[
        str | None,
        typer.Option(
            metavar="NAME_OR_FOLDER",
            help="FPI: the pretrained network, on Hugging Face or on disk, or `none` "
            "[default: timm/resnet18.a1_in1k].",
        ),
    ] = None,
    recipe: Annotated[
        Path | None, typer.Option(help="FPI: the part number's recipe, under which the coverage is judged.")
    ] = None,
) -> None:
    """Train a model, export it to ONNX, and say what to expect of it."""
    if out.is_dir():
        raise FluxglowError(f"--out {out} is a folder; name the model file to write")
    chosen = [value for value in (false_calls, detection, review_rate) if value is not None]
    if len(chosen) > (kind == "fpi") or any(map(math.isnan, chosen)):
        raise FluxglowError(
            "give a number for just one of --false-calls, --detection and --review-rate, and only with `fpi`"
        )
    no_network = backbone is not None and backbone.casefold() == "none"
    if (panels or (backbone and not no_network)) and (kind != "fpi" or method == "paper"):
        raise FluxglowError("--panels and --backbone are for `fpi` with the default method")
    if recipe and kind != "fpi":
        raise FluxglowError("--recipe is for `train fpi`, which maps the coverage under it")
    limits = load_recipe(recipe) if recipe else None  # so that a slip in it is named before the long part
    if kind == "fpi":
        from fluxglow_training.fpi.backbone import DEFAULT_BACKBONE, load_backbone
        from fluxglow_training.fpi.thresholds import REVIEW_RATE, OperatingPoint
        from fluxglow_training.fpi.train import train_fpi

        parts, lending = load_fpi(*datasets), load_fpi(*panels) if panels else None
        if limits and limits.views > 1 and parts.mm_per_px:
            raise FluxglowError(
                f"{recipe} has {limits.views} views, but the data has one view and one scale. Give each "
                f"image's view, and a scale for each: mm_per_px = {[parts.mm_per_px] * limits.views}"
            )
        find_copies(parts)
        network = None if no_network or method == "paper" else load_backbone(backbone or DEFAULT_BACKBONE)
        point = OperatingPoint(false_calls, detection, review_rate or REVIEW_RATE)
        trained = train_fpi(
            parts, seed, paper=method == "paper", point=point, backbone=network, panels=lending
        )
        simulated = parts.simulated or bool(lending and lending.simulated)
        write_model(out, trained, replace(parts, simulated=simulated), seed, lending)
    else:
        from fluxglow_training.mfl.orientation import oriented
        from fluxglow_training.mfl.train import train_mfl

        scans = oriented(load_mfl(*datasets))
        trained, simulated = train_mfl(scans, seed, paper=method == "paper"), scans.simulated
        write_model(out, trained, scans, seed)
    print(*trained.summary, sep="\n")
    if kind == "fpi":
        from fluxglow.inspection.coverage_maps import write_coverage

        print(*write_coverage(out, limits, out.parent), sep="\n")
    if simulated:
        print("The data is simulated: a station refuses this model unless accept_simulated is set.")
    print(f"Wrote {out}")
