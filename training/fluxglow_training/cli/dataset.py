"""`fluxglow dataset`."""

from math import inf
from pathlib import Path
from typing import Annotated, Literal

import typer

from fluxglow.app.commands import new_app
from fluxglow.domain.errors import DataError, FluxglowError
from fluxglow.domain.text import counted, printable
from fluxglow.runtime.progress import say
from fluxglow_training.datasets import splitting
from fluxglow_training.datasets.audit import find_copies
from fluxglow_training.datasets.folder import labels_file
from fluxglow_training.datasets.importing import ImportOptions, import_folder
from fluxglow_training.datasets.load import load
from fluxglow_training.datasets.preview import MASK_SUFFIX, OVERLAY_SUFFIX, preview_dataset, preview_raw_files

app = new_app()


@app.callback(no_args_is_help=True)
def dataset() -> None:
    """Make a data set from labelled photographs, look at it, and split it."""


@app.command("import")
def import_(
    folder: Annotated[Path, typer.Argument(help="Images and their labels, in any subfolders.")],
    out: Annotated[Path | None, typer.Option(help="Where to write labels.csv [default: FOLDER].")] = None,
    specimens: Annotated[
        str,
        typer.Option(
            metavar="folder|image|PATTERN",
            help="What names the part: the image's folder, the image itself, or a pattern for its path, "
            "such as '{specimen}_*', '{specimen}-view{view}' or '{specimen}/{site}'.",
        ),
    ] = "folder",
    unlabelled: Annotated[
        Literal["refuse", "skip", "sound"],
        typer.Option("--unlabelled", "--unlabeled", help="What to do with images that have no label."),
    ] = "refuse",
    sound: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Folders, files or tags of sound images.")
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Folders or files to leave out.")
    ] = None,
    masks: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="The masks, as 'truth/*' or '{image}-red'.")
    ] = None,
    crack_label: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="A label, class or colour that means a crack.")
    ] = None,
    other_label: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="A label that is named like a crack, but is none."),
    ] = None,
    part_masks: Annotated[
        list[str] | None, typer.Option(metavar="PATTERN", help="Masks of the part without its fixture.")
    ] = None,
    mm_per_px: Annotated[
        list[float] | None, typer.Option(help="The scale, from `fluxglow scale`. Repeat it for each view.")
    ] = None,
    polarity: Annotated[
        Literal["bright", "dark"] | None,
        typer.Option(help="Whether cracks glow or are dark [default: bright]."),
    ] = None,
    yolo_shapes: Annotated[
        Literal["boxes", "polygons"] | None, typer.Option(help="For YOLO lines that could be either.")
    ] = None,
    method: Annotated[Literal["fpi", "mfl"], typer.Option(help="mfl is for pictures of scans.")] = "fpi",
) -> None:
    """Write labels.csv for a folder of masks, or of LabelMe, CVAT, COCO, YOLO, VOC or Label Studio labels."""
    if not all(0 < scale < inf for scale in mm_per_px or ()):
        raise FluxglowError("--mm-per-px must be a size above 0")
    if method == "mfl" and (polarity or part_masks):
        raise FluxglowError("--polarity and --part-masks are for photographs, and not for --method mfl")
    options = ImportOptions(
        method=method,
        specimens=specimens,
        unlabelled=unlabelled,
        sound=sound or (),
        skip=skip or (),
        masks=masks or (),
        crack_labels=crack_label or (),
        yolo_shapes=yolo_shapes,
        other_labels=other_label or (),
        part_masks=part_masks or (),
        mm_per_px=mm_per_px or (),
        polarity=polarity,
    )
    import_folder(folder, out or folder, options)
    print(printable(f"Wrote {labels_file(out or folder)}"))


@app.command()
def split(
    dataset: Annotated[Path, typer.Argument(help="A folder with a labels.csv.")],
    out: Annotated[
        Path | None, typer.Option(help="Gets the folders train and test [default: DATASET].")
    ] = None,
    test: Annotated[float, typer.Option(help="The share of the specimens that is kept for testing.")] = 0.3,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Divide a data set by specimen, so that no model is tested on a part that it was trained on."""
    if not 0 < test < 1:
        raise FluxglowError("--test must be a share between 0 and 1, such as 0.3")
    for line in splitting.split(dataset, out or dataset, test, seed):
        print(printable(line))


@app.command()
def preview(
    dataset: Annotated[Path, typer.Argument(help="A data set, or a folder of RAW files yet to be labelled.")],
    out: Annotated[Path, typer.Option(help="The folder for the pictures.")],
) -> None:
    """Draw each image's labels as they were read, and write RAW files as pictures that can be labelled."""
    if labels_file(dataset) is None and dataset.is_dir() and (count := preview_raw_files(dataset, out)):
        print(printable(f"Wrote {count} pictures of RAW files to {out}. Label them under those names."))
        return
    loaded = load(dataset)
    faults = list(preview_dataset(loaded, out))
    for fault in faults:
        say(printable(str(fault)))
    if faults:
        raise DataError(
            f"{counted(len(faults), 'image')} cannot be used; the others, and any RAW files, are in {out}"
        )
    find_copies(loaded)
    print(printable(f"Wrote *{MASK_SUFFIX} and *{OVERLAY_SUFFIX} for {len(loaded.samples)} images to {out}"))
