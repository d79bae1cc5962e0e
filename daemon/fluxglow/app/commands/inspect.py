"""`fluxglow inspect`."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer

from fluxglow.acceptance.process import judge_process
from fluxglow.acceptance.recipe import load_recipe
from fluxglow.app.commands import new_app
from fluxglow.artifacts.model import Manifest
from fluxglow.domain.causes import UNUSABLE_IMAGE
from fluxglow.domain.errors import FluxglowError, UnusableImageError
from fluxglow.domain.finding import Finding, undecided
from fluxglow.domain.result import ImageRef, Result, timestamp
from fluxglow.domain.text import printable
from fluxglow.imaging.annotate import annotated
from fluxglow.imaging.decode import PHOTOGRAPH_SUFFIXES, SUFFIXES, decode, read_image_bytes
from fluxglow.imaging.picture import png
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.inspection.results import Judge, result_of
from fluxglow.runtime.files import distinct_stems, files_under, write_atomic
from fluxglow.runtime.progress import say, track
from fluxglow.sources.folder.facts import facts_beside

app = new_app()

ANNOTATED = ".annotated.png"


def summary(result: Result) -> str:
    reasons = f": {'; '.join(result.reasons)}" if result.reasons else ""
    return printable(f"{result.verdict.upper():6} {result.part}{reasons}")


def _images_in(folder: Path, manifest: Manifest) -> Iterator[Path]:
    suffixes = PHOTOGRAPH_SUFFIXES if manifest.method == "fpi" else SUFFIXES
    files = [path for path in files_under(folder) if not path.name.endswith(ANNOTATED)]
    others = [
        path for path in files if path.suffix.lower() not in suffixes or path.name.lower() == "labels.csv"
    ]
    if len(others) == len(files):
        hint = (
            "; to measure a model on a data set, use `fluxglow evaluate`" * (folder / "labels.csv").exists()
        )
        raise FluxglowError(f"{folder}: holds no images{hint}")
    if others:
        say(printable(f"note: files that are not images are left out ({len(others)}), such as {others[0]}"))
    yield from sorted(set(files).difference(others))


def _annotate(data: bytes, name: str, finding: Finding, manifest: Manifest, out: Path) -> None:
    out.unlink(missing_ok=True)  # an earlier run's must not stand for a file that can no longer be read
    with suppress(UnusableImageError):  # the result gives that cause
        pixels = decode(data, name, manifest.layout.of(next(iter(finding.scenes), None))).pixels
        if any(scene.transposed for scene in finding.scenes):
            pixels = pixels.swapaxes(0, 1)
        write_atomic(out, png(annotated(pixels, finding, field=manifest.method == "mfl")))


@app.command()
def inspect(
    images: Annotated[
        list[Path], typer.Argument(metavar="IMAGE...", help="Files, or folders of them.", readable=False)
    ],
    model: Annotated[
        Path | None, typer.Option(help="A model from `fluxglow train`; by default the recipe's.")
    ] = None,
    recipe: Annotated[Path | None, typer.Option(help="Acceptance limits; without, any crack fails.")] = None,
    view: Annotated[
        int, typer.Option(min=0, help="Which of the recipe's views the images show.", show_default=False)
    ] = 0,
    as_json: Annotated[bool, typer.Option("--json", help="Print one result a line.")] = False,
    annotate: Annotated[
        Path | None, typer.Option(metavar="DIR", help=f"Write each image here as <name>{ANNOTATED}.")
    ] = None,
) -> None:
    """Inspect image files. Exits 0 if all pass, 1 if any does not, and 2 if it could not start."""
    limits = load_recipe(recipe) if recipe else None
    if not (model := model or (limits.model_beside(recipe) if limits and recipe else None)):
        raise FluxglowError('give --model, or a --recipe that names its own, as in model = "pn1.model"')
    pipeline = InspectionPipeline.load(model)
    manifest = pipeline.model.manifest
    judge = Judge(manifest.method, pipeline.model.sha256, manifest.simulated)
    if limits and (view > limits.views or (not view and limits.views > 1)):
        raise FluxglowError(f"say which view the images show, with --view from 1 to {limits.views}")
    view = view or 1
    if manifest.simulated:
        say("note: this model was trained on simulated data")
    paths = [
        path for given in images for path in (_images_in(given, manifest) if given.is_dir() else [given])
    ]
    stems, named, verdicts = distinct_stems(paths), set(images), Counter[str]()
    for sequence, path in enumerate(track(paths, "Inspecting"), 1):
        try:
            data = read_image_bytes(path)
            digest = hashlib.sha256(data).hexdigest()
            finding = pipeline.inspect(data, path.name, limits, view)
        except UnusableImageError as error:
            data, digest, finding = b"", None, undecided(UNUSABLE_IMAGE(problem=printable(str(error))))
        # With no station to see it arrive, a picture is as old as its file.
        taken = [timestamp(datetime.fromtimestamp(path.stat().st_mtime, UTC))] if digest else []
        given = facts_beside(path)
        for fault in filter(None, (each.fault for each in given)):
            say(printable(f"note: the sidecar of {path}: {fault}"))
        process, untimely = judge_process(given, taken, limits if taken else None)
        finding = finding.doubted(*untimely)
        if annotate:
            _annotate(data, path.name, finding, manifest, annotate / f"{stems[path]}{ANNOTATED}")
        image = ImageRef(view=view, name=printable(str(path)), sha256=digest)
        part = printable(path.stem if path in named else stems[path])
        result = result_of(
            finding, judge, station="offline", sequence=sequence, part=part, images=[image], recipe=limits
        ).model_copy(update=process)
        print(result.model_dump_json() if as_json else summary(result), flush=True)
        verdicts[result.verdict] += 1
    if not named.issuperset(paths):
        say("In all: " + ", ".join(f"{verdicts[each]} {each}" for each in ("pass", "review", "fail")))
    raise typer.Exit(0 if verdicts["pass"] == len(paths) else 1)
