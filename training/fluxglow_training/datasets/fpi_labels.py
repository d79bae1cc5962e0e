"""The rows of an FPI labels.csv."""

from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from fluxglow.domain.errors import DataError
from fluxglow.domain.text import counted
from fluxglow.imaging.decode import RAW_SUFFIXES
from fluxglow.tables.numerals import to_number
from fluxglow.tables.reader import Row
from fluxglow_training.datasets import label_files
from fluxglow_training.datasets.crack_labels import choose
from fluxglow_training.datasets.folder import Folder, FpiFacts
from fluxglow_training.datasets.formats.yolo import check_not_poses
from fluxglow_training.datasets.masks import DrawnLabel, PaintedLabel, united
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.samples import DrawnOn, FpiSample
from fluxglow_training.datasets.shapes import ImageShapes

COLUMNS = ("image", "mask", "specimen")
OPTIONAL = ("view", "site", "part_mask")
CLEAN = "none"  # in the mask column
_MAX_VIEWS = 32


@dataclass
class _Image:
    """All the rows of one image."""

    view: int
    site: str
    clean: bool
    part_mask: Path | None = None
    specimens: dict[str, None] = field(default_factory=dict)  # in order
    drawings: dict[Path, ImageShapes] = field(default_factory=dict)
    masks: dict[Path, None] = field(default_factory=dict)


def _view(row: Row) -> int:
    view = to_number(row.cells["view"].replace(",", ".") or "1")
    if view is None or view not in range(1, _MAX_VIEWS + 1):
        raise DataError(f"{row.where}: view is {row.cells['view'][:40]!r}; number the views from 1")
    return int(view)


def _images(folder: Folder[FpiFacts]) -> dict[Path, _Image]:
    """An image may have several rows, each with a part of its labels."""
    label_file = cache(partial(label_files.LabelFile, yolo_shapes=folder.facts.yolo_shapes))
    images: dict[Path, _Image] = {}
    for row in folder.table.rows:
        path, mask = folder.files.require(row.cells["image"], "image", row.where), row.cells["mask"]
        if not row.cells["specimen"]:
            raise DataError(f"{row.where}: specimen is empty; name the part that the image shows")
        if not mask:
            raise DataError(f"{row.where}: mask is empty; write {CLEAN} if the image shows no crack")
        view, site, clean = _view(row), folded(row.cells["site"]), mask.casefold() == CLEAN
        image = images.setdefault(path, _Image(view, site, clean))
        if (image.view, image.site, image.clean) != (view, site, clean):
            raise DataError(f"{row.where}: {path.name} has an earlier row that contradicts this one")
        image.specimens[row.cells["specimen"]] = None
        if (outlined := row.cells["part_mask"]) and outlined.casefold() != CLEAN:
            part_mask = folder.files.require(outlined, "part_mask", row.where)
            if part_mask == path:
                raise DataError(f"{row.where}: the part_mask is the image itself")
            if image.part_mask not in (None, part_mask):
                raise DataError(f"{row.where}: {path.name} has another part_mask on an earlier row")
            image.part_mask = part_mask
        if clean:
            continue
        if (label := folder.files.require(mask, "mask", row.where)) == path:
            raise DataError(f"{row.where}: the mask is the image itself")
        drawn_on_raw = Path(label.stem).suffix.lower() in RAW_SUFFIXES
        if drawn_on_raw and path.suffix.lower() not in (*RAW_SUFFIXES, ".png"):
            raise DataError(
                f"{row.where}: {label.name} was drawn on a RAW file, and does not fit {path.name}"
            )
        if label.suffix.lower() in label_files.SUFFIXES:
            image.drawings[label] = label_file(label).drawing(row.cells["image"], row.where)
        else:
            image.masks[label] = None
    return images


def _drawn_cracks(path: Path, image: _Image, cracks: set[str], drawn_on: DrawnOn | None) -> list[DrawnLabel]:
    labels = []
    for file, drawing in image.drawings.items():
        shapes = [shape for shape in drawing.shapes if folded(shape.label) in cracks]
        on_preview = folded(file.stem) == folded(path.name) and not drawn_on  # as `part.cr2.txt` was
        labels.append(DrawnLabel(file, "raw" if on_preview else drawn_on, replace(drawing, shapes=shapes)))
    return labels


def read_samples(folder: Folder[FpiFacts]) -> tuple[list[FpiSample], list[str]]:
    """The samples, and counts of the labels for the user to check."""
    images, drawn_on = _images(folder), folder.facts.labels_drawn_on
    drawings = [each for image in images.values() for each in image.drawings.items()]
    check_not_poses(drawings)
    shapes = (shape.label for _, drawing in drawings for shape in drawing.shapes)
    masks = {path: None for image in images.values() for path in image.masks}
    cracks = choose(folder.path, folder.facts.crack_labels or (), shapes, masks)
    samples, unmarked = [], 0
    for path, image in images.items():
        painted = [PaintedLabel(mask, drawn_on, cracks.classes) for mask in image.masks]
        drawn = _drawn_cracks(path, image, cracks.shapes, drawn_on)
        if not (painted or any(label.drawing.shapes for label in drawn)):
            if tagged := [label.path for label in drawn if label.drawing.tagged_cracked]:
                raise DataError(f"{tagged[0]}: {path.name} is tagged as cracked, but no crack is drawn on it")
            unmarked += 1
        files = (*image.masks, *image.drawings, *filter(None, [image.part_mask]))
        samples += [
            FpiSample(
                path,
                name,
                partial(united, painted, drawn),
                image.view,
                files,
                image.site,
                image.part_mask,
                drawn_on,
            )
            for name in image.specimens
        ]
    return samples, [*cracks.found, *[f"{counted(unmarked, 'image')} with no crack"] * (unmarked > 0)]
