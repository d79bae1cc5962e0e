"""The rows of an FPI labels.csv, and which of the marks in their label files are cracks."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

from fluxglow.errors import DataError
from fluxglow.imaging.decode import RAW_SUFFIXES
from fluxglow.progress import say, track
from fluxglow.tables import Row, to_number
from fluxglow.text import printable
from fluxglow_training.datasets import label_files
from fluxglow_training.datasets.folder import Folder, FpiFacts
from fluxglow_training.datasets.masks import DrawnLabel, PaintedLabel, united
from fluxglow_training.datasets.paint import MAX_CLASS, Paint, PaintClass
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.samples import FpiSample
from fluxglow_training.datasets.shapes import Drawing

COLUMNS = ("image", "mask", "specimen")
OPTIONAL = ("view", "site")
CLEAN = "none"  # in the mask column
EVERY_LABEL = "*"  # in crack_labels
_MAX_VIEWS = 32


class UnchosenLabelsError(DataError):
    """There are marks of several kinds, and nobody has said which are cracks."""

    def __init__(self, place: Path, what: str, example: str) -> None:
        self.what, self.example = printable(f"{place}: {what}"), example
        super().__init__(
            f"{self.what}; say which are cracks in dataset.toml, as in crack_labels = [{example}]"
        )


@dataclass
class _Image:
    """All the rows of one image."""

    view: int
    site: str
    clean: bool
    specimens: dict[str, None] = field(default_factory=dict)  # in order
    drawings: dict[Path, Drawing] = field(default_factory=dict)
    masks: dict[Path, None] = field(default_factory=dict)


def listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {label}" for label, count in counts.most_common(20))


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
        if clean:
            continue
        if (label := folder.files.require(mask, "mask", row.where)) == path:
            raise DataError(f"{row.where}: the mask is the image itself")
        if Path(label.stem).suffix.lower() in RAW_SUFFIXES and path.suffix.lower() not in RAW_SUFFIXES | {
            ".png"
        }:
            raise DataError(
                f"{row.where}: {label.name} was drawn on a RAW file, and does not fit {path.name}"
            )
        if label.suffix.lower() in label_files.SUFFIXES:
            image.drawings[label] = label_file(label).drawing(row.cells["image"], row.where)
        else:
            image.masks[label] = None
    return images


def crack_shapes(folder: Path, stated: set[str], labels: Iterable[str]) -> set[str]:
    """Of the shapes' `labels`, those that mean a crack."""
    drawn = Counter(map(folded, labels))
    if not stated and len(drawn) > 1:
        example = '"crack"' if not min(drawn).isdigit() else min(drawn)
        raise UnchosenLabelsError(folder, f"the shapes have several labels ({listed(drawn)})", example)
    if not stated or EVERY_LABEL in stated:
        return set(drawn)
    if drawn and stated.isdisjoint(drawn):
        raise DataError(printable(f"{folder}: no shape has one of crack_labels; there are {listed(drawn)}"))
    return stated


def _check_one_class(folder: Path, painted: dict[Path, list[PaintClass]]) -> None:
    """Masks may be white here and red there. But two class numbers are two classes, even in two files."""
    for path, classes in painted.items():
        if len(classes) > 1:
            what = f"the mask has several classes ({', '.join(map(str, classes[:20]))})"
            first = classes[0].palette_index or classes[0].colour
            raise UnchosenLabelsError(path, what, first if first.isdigit() else f'"{first}"')
    names = {name for classes in painted.values() for each in classes for name in each.names}
    if len(numbers := sorted(int(name) for name in names if name.isdigit() and int(name) < MAX_CLASS)) > 1:
        what = f"the masks have several classes ({', '.join(map(str, numbers))})"
        raise UnchosenLabelsError(folder, what, str(numbers[0]))


def _mask_classes(
    folder: Path, stated: set[str], masks: list[Path], counts: Counter[str]
) -> frozenset[str] | None:
    """Those that are cracks, or None for all. What was found is added to `counts`."""
    chosen = frozenset(name for name in stated if re.fullmatch(r"[1-9]\d*|#[0-9a-f]{6}", name))
    painted: dict[Path, list[PaintClass]] = {}
    for path in track(masks, "Reading masks"):
        paint = Paint(path)
        painted[path] = classes = paint.classes
        if chosen and paint.soft and len(classes) == 1 and chosen.isdisjoint(classes[0].names):
            raise DataError(f"{path}: has soft edges round {classes[0]}, which is not in crack_labels")
    every = EVERY_LABEL in stated or not chosen
    if every and EVERY_LABEL not in stated:
        _check_one_class(folder, painted)
    found = Counter(each for classes in painted.values() for each in classes)
    others = {each for each in found if not every and chosen.isdisjoint(each.names)}
    if found and others == set(found):
        raise DataError(f"{folder}: no mask has one of crack_labels; there are {', '.join(map(str, found))}")
    if spared := [path for path, classes in painted.items() if classes and others.issuperset(classes)]:
        say(printable(f"note: {len(spared)} masks, such as {spared[0]}, have marks but none of crack_labels"))
    if blank := sum(not classes for classes in painted.values()):
        counts["blank masks"] = blank
    counts.update(
        {f"masks marked {each}{' (not cracks)' * (each in others)}": n for each, n in found.items()}
    )
    return None if every else chosen


def read_samples(folder: Folder[FpiFacts]) -> tuple[list[FpiSample], Counter[str]]:
    """The samples, and a count of the labels for the user to check."""
    images, drawn_on = _images(folder), folder.facts.labels_drawn_on
    stated = {folded(str(label)) for label in folder.facts.crack_labels or ()}
    drawings = [drawing for image in images.values() for drawing in image.drawings.values()]
    drawn = Counter(folded(shape.label) for drawing in drawings for shape in drawing.shapes)
    cracks = crack_shapes(folder.path, stated, drawn.elements())
    counts = Counter(
        {f"shapes labelled {k}{' (not cracks)' * (k not in cracks)}": n for k, n in drawn.items()}
    )
    masks = list(dict.fromkeys(path for image in images.values() for path in image.masks))
    classes = _mask_classes(folder.path, stated, masks, counts)
    samples = []
    for path, image in images.items():
        labels: list[PaintedLabel | DrawnLabel] = [PaintedLabel(m, drawn_on, classes) for m in image.masks]
        marked = bool(labels)
        for file, drawing in image.drawings.items():
            shapes = [shape for shape in drawing.shapes if folded(shape.label) in cracks]
            on_preview = folded(file.stem) == folded(path.name) and not drawn_on  # as `part.cr2.txt` was
            labels.append(
                DrawnLabel(file, "raw" if on_preview else drawn_on, replace(drawing, shapes=shapes))
            )
            marked |= bool(shapes)
        if not marked:
            if tagged := [file for file, drawing in image.drawings.items() if drawing.tagged_cracked]:
                raise DataError(f"{tagged[0]}: {path.name} is tagged as cracked, but no crack is drawn on it")
            counts["images with no crack"] += 1
        files = tuple(label.path for label in labels)
        samples += [
            FpiSample(path, name, partial(united, labels), image.view, files, image.site)
            for name in image.specimens
        ]
    return samples, counts
