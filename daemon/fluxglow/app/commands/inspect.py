"""`fluxglow inspect`."""

import hashlib
from pathlib import Path
from typing import Annotated

import typer

from fluxglow.acceptance.recipe import load_recipe
from fluxglow.app.commands import new_app
from fluxglow.domain.causes import UNUSABLE_IMAGE
from fluxglow.domain.finding import undecided
from fluxglow.domain.result import ImageRef, Result
from fluxglow.errors import FluxglowError, UnusableImageError
from fluxglow.imaging.decode import read_image_bytes
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.progress import say, track
from fluxglow.text import printable

app = new_app()


def summary(result: Result) -> str:
    reasons = f": {'; '.join(result.reasons)}" if result.reasons else ""
    return printable(f"{result.verdict.upper():6} {result.part}{reasons}")


@app.command()
def inspect(
    images: Annotated[list[Path], typer.Argument(metavar="IMAGE...", readable=False)],
    model: Annotated[Path, typer.Option(help="A model from `fluxglow train`.")],
    recipe: Annotated[Path | None, typer.Option(help="Acceptance limits; without, any crack fails.")] = None,
    view: Annotated[
        int, typer.Option(min=0, help="Which of the recipe's views the images show.", show_default=False)
    ] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one result a line.")] = False,
) -> None:
    """Inspect image files. Exits 0 if all pass, 1 if any does not, and 2 if it could not start."""
    inspector = InspectionPipeline.load(model)
    limits = load_recipe(recipe) if recipe else None
    if limits and (view > limits.views or (not view and limits.views > 1)):
        raise FluxglowError(f"say which view the images show, with --view from 1 to {limits.views}")
    view = view or 1
    if inspector.model.manifest.simulated:
        say("note: this model was trained on simulated data")
    all_pass = True
    for sequence, path in enumerate(track(images, "Inspecting"), 1):
        try:
            data = read_image_bytes(path)
            digest, finding = (
                hashlib.sha256(data).hexdigest(),
                inspector.inspect(data, path.name, limits, view),
            )
        except UnusableImageError as error:
            digest, finding = None, undecided(UNUSABLE_IMAGE(problem=printable(str(error))))
        image = ImageRef(view=view, name=printable(str(path)), sha256=digest)
        part = printable(path.stem)
        result = inspector.result(
            finding, station="offline", sequence=sequence, part=part, images=[image], recipe=limits
        )
        print(result.model_dump_json() if as_json else summary(result), flush=True)
        all_pass &= result.verdict == "pass"
    raise typer.Exit(0 if all_pass else 1)
