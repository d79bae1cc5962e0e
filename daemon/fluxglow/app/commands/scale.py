"""`fluxglow scale`."""

import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from fluxglow.app.commands import new_app
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.frame import Pixels
from fluxglow.imaging.decode import read_frame
from fluxglow.imaging.target import measure_target
from fluxglow.runtime.progress import say

app = new_app()

TOLERANCE = 0.02

Ends = tuple[float, float, float, float]


def _from_target(pixels: Pixels, pitch: float) -> tuple[dict[str, Any], str, str | None]:
    scale = measure_target(pixels, pitch)
    warning = (
        f"the scale varies by {scale.spread:.1%} with place and direction, as from a tilt of about "
        f"{scale.tilt_degrees:.0f} degrees; set the target and the camera square to each other"
    )
    source = f"a {scale.target} with {scale.marks} marks; varies by {scale.spread:.1%} over it"
    return asdict(scale), source, warning if scale.spread > TOLERANCE else None


def _from_points(pixels: Pixels, ends: Ends, distance: float) -> tuple[dict[str, Any], str, str | None]:
    height, width = pixels.shape[:2]
    if not all(0 <= value <= limit for value, limit in zip(ends, (width, height) * 2, strict=True)):
        raise FluxglowError(f"--points must lie in the image, which is {width}x{height}")
    apart = math.dist(ends[:2], ends[2:])
    if apart < 1:
        raise FluxglowError("--points must be two different pixels")
    warning = f"one pixel's error changes the scale by {1 / apart:.1%}; choose points further apart"
    source = f"two points {apart:.1f} px apart, which cannot show a tilt"
    figures = {"mm_per_px": distance / apart, "target": "two points", "marks": 2}
    return figures, source, warning if 1 / apart > TOLERANCE / 2 else None


@app.command()
def scale(
    image: Annotated[Path, typer.Argument(help="The target, photographed where the part's surface will be.")],
    pitch: Annotated[
        float | None, typer.Option(metavar="MM", help="A checkerboard's square, or from dot to dot.")
    ] = None,
    points: Annotated[Ends | None, typer.Option(metavar="X1 Y1 X2 Y2", help="Two points, in pixels.")] = None,
    distance: Annotated[float | None, typer.Option(metavar="MM", help="Between the two points.")] = None,
    as_json: Annotated[bool, typer.Option("--json")] = False,
) -> None:
    """Derive mm per pixel from a photographed target, as a line for dataset.toml."""
    known = distance if points else pitch
    if known is None or (pitch is not None and distance is not None):
        raise FluxglowError("give either --pitch, or --points with --distance")
    if not 0 < known < math.inf:
        raise FluxglowError("--pitch or --distance must be a length above 0, in mm")
    pixels = read_frame(image).pixels
    figures, source, warning = _from_points(pixels, points, known) if points else _from_target(pixels, known)
    if warning:
        say(f"warning: {warning}")
    line = f"mm_per_px = {figures['mm_per_px']:.5g}  # from {source}"
    print(json.dumps(figures | {"warning": warning}) if as_json else line)
