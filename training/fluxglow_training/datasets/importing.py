"""Making a data set of a folder as a labelling tool left it. No image is copied or changed."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np

from fluxglow.domain.result import Method
from fluxglow.errors import DataError
from fluxglow.files import distinct_stems
from fluxglow.imaging.decode import read_layers
from fluxglow.progress import say, track
from fluxglow.settings import read_settings
from fluxglow_training.datasets import fpi_labels
from fluxglow_training.datasets.discovery import Discovery, Labels, examples, matches
from fluxglow_training.datasets.folder import FACTS, FpiFacts, MflFacts, labels_file
from fluxglow_training.datasets.formats.yolo import YoloShapes
from fluxglow_training.datasets.masks import DrawnLabel, PaintedLabel
from fluxglow_training.datasets.mfl_labels import kind_named
from fluxglow_training.datasets.paths import Finder, folded
from fluxglow_training.datasets.writing import Rows, new_dataset, path_from

Unlabelled = Literal["refuse", "skip", "sound"]
Names = dict[Path, dict[str, str]]  # each image's specimen, and its view and site if those are told

# Folders that sort images by what they are for or what they show, and not by the part.
_NO_SPECIMEN = re.compile(
    r"(jpeg)?(images?|imgs?|photos?)|(train|val|valid|validation|test)(ing|\d{4})?|default|obj_\w+_data"
    r"|good|bad|ok|n?ok|ng|sound|(no[-_ ]?|un)?crack(s|ed)?|defect(s|ive)?|positive|negative"
)
_MFL_COLUMNS = ("image", "specimen", "kind", "x_px", "y_px", "box_width_px", "box_height_px")


@dataclass(frozen=True)
class ImportOptions:
    method: Method = "fpi"
    specimens: str = "folder"
    unlabelled: Unlabelled = "refuse"
    sound: Sequence[str] = ()  # patterns, as are the next two
    skip: Sequence[str] = ()
    masks: Sequence[str] = ()
    crack_labels: Sequence[str] = ()


def _by_folder(images: Collection[Path]) -> Names:
    """The outermost that tells images apart, so that `blade-1/front` and `blade-1/back` are one part."""
    own = {
        image: [name for name in image.parent.parts if not _NO_SPECIMEN.fullmatch(folded(name))]
        for image in images
    }
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, zip(*own.values(), strict=False))))
    if loose := [image for image in images if len(own[image]) == shared]:
        raise DataError(
            f"{loose[0]} is not in a folder of its own part. Say which images show one part, with "
            "--specimens '{specimen}_*' or the like, or with --specimens image if each shows another part"
        )
    return {image: {"specimen": own[image][shared]} for image in images}


def _names(images: Collection[Path], specimens: str) -> Names:
    if specimens.lower() in ("folder", "folders"):
        return _by_folder(images)
    if specimens.lower() in ("image", "images"):
        return {image: {"specimen": stem} for image, stem in distinct_stems(list(images)).items()}
    if specimens.count("{specimen}") != 1 or max(map(specimens.count, ("{view}", "{site}"))) > 1:
        raise DataError("--specimens is folder, image, or a pattern with {specimen} in it, as '{specimen}_*'")
    wildcards = {
        "{specimen}": "(?P<specimen>[^/]+?)",
        "{site}": "(?P<site>[^/]+?)",
        "{view}": r"(?P<view>\d+)",
        "*": "[^/]*",
        "?": "[^/]",
    }
    pieces = re.split(r"(\{specimen\}|\{site\}|\{view\}|\*|\?)", specimens.replace("\\", "/"))
    pattern = re.compile("(.*/)?" + "".join(wildcards.get(p, re.escape(p)) for p in pieces), re.IGNORECASE)
    names = {}
    for image in images:
        if not (found := pattern.fullmatch(str(image.with_suffix(""))) or pattern.fullmatch(str(image))):
            raise DataError(f"{image} does not fit --specimens {specimens!r}; leave it out with --skip")
        names[image] = found.groupdict()
    return names


def _labelled(images: dict[Path, Labels], options: ImportOptions) -> dict[Path, Labels]:
    """Those that have marks, or that somebody has called sound."""
    silent = [
        image
        for image, labels in images.items()
        if not (labels.marked or labels.called_sound or matches(image, options.sound))
    ]
    if silent and options.unlabelled == "refuse":
        raise DataError(
            f"{len(silent)} of {len(images)} images have no label, or an empty one that does not show that "
            f"anybody looked: {examples(silent)}. If they are all known to be sound, add --unlabelled sound; "
            "name the sound ones with --sound, as in --sound good; or leave them out with --unlabelled skip"
        )
    if silent:
        done = "taken as sound" if options.unlabelled == "sound" else "left out"
        say(f"{len(silent)} images with no label are {done}: {examples(silent)}")
    left_out = set(silent if options.unlabelled == "skip" else ())
    if len(left_out) == len(images):
        raise DataError("no image has a label")
    return {image: labels for image, labels in images.items() if image not in left_out}


def _fpi_rows(root: Path, out: Path, images: dict[Path, Labels], names: Names) -> Rows:
    return [
        {"image": path_from(out, root / image), "mask": mask} | names[image]
        for image, labels in images.items()
        for mask in [path_from(out, root / file) for file in labels.marked] or [fpi_labels.CLEAN]
    ]


def _scan_marks(root: Path, image: Path, labels: Labels, flaws: set[str]) -> Iterator[tuple[object, ...]]:
    """The kind, centre and extent of each mark on a picture of a scan."""
    frame = read_layers(root / image)
    marks = []
    for path in labels.masks:
        mask = PaintedLabel(root / path, None, None).mask(frame).view(np.uint8)
        marks += [("flaw", box[:4]) for box in cv2.connectedComponentsWithStats(mask)[2][1:].tolist()]
    for path, drawing in labels.drawings.items():
        if drawing.fault:
            raise DataError(f"{root / path}: for {image}, {drawing.fault}")
        for shape in drawing.shapes:
            if kind := kind_named(shape.label) or ("flaw" if folded(shape.label) in flaws else None):
                drawn = DrawnLabel(root / path, None, replace(drawing, shapes=[shape])).mask(frame)
                marks.append((kind, cv2.boundingRect(drawn.view(np.uint8))))
    for kind, (x, y, width, height) in marks:
        yield kind, x + (width - 1) / 2, y + (height - 1) / 2, width, height


def _mfl_rows(
    root: Path,
    out: Path,
    images: dict[Path, Labels],
    names: Names,
    stated: Sequence[str],
) -> Rows:
    drawn = [s.label for labels in images.values() for d in labels.drawings.values() for s in d.shapes]
    flaws = fpi_labels.crack_shapes(root, set(map(folded, stated)), (n for n in drawn if not kind_named(n)))
    return [
        dict(zip(_MFL_COLUMNS, (path_from(out, root / image), names[image]["specimen"], *mark), strict=True))
        for image, labels in track(images.items(), "Reading scans")
        for mark in list(_scan_marks(root, image, labels, flaws)) or [("none", "", "", "", "")]
    ]


def _yolo_shapes(root: Path) -> YoloShapes | None:
    """The data.yaml of a pose project has the key `kpt_shape`."""
    return "boxes" if any(b"kpt_shape" in path.read_bytes() for path in root.glob("*.yaml")) else None


def import_folder(root: Path, out: Path, options: ImportOptions, facts: dict[str, Any]) -> None:
    """Write a labels.csv in `out`, and a dataset.toml of the `facts`, unless any label cannot be read."""
    if not root.is_dir():
        raise DataError(f"{root}: is not a folder")
    if existing := labels_file(out):
        raise DataError(f"{existing}: exists already; delete it, or name another folder with --out")
    fpi = options.method == "fpi"
    described = Finder(out).find(FACTS) or Finder(root).find(FACTS)
    known = read_settings(described, FpiFacts if fpi else MflFacts) if described else None
    stated = known.model_dump(exclude_unset=True) if known else {}
    facts = facts | {"crack_labels": list(options.crack_labels) if fpi else None}
    yolo = facts.pop("yolo_shapes", None) or stated.get("yolo_shapes") or _yolo_shapes(root)
    facts = stated | {key: value for key, value in (facts | {"yolo_shapes": fpi and yolo}).items() if value}
    if Finder(out).find(FACTS) and facts != stated:
        key = next(key for key in facts if facts[key] != stated.get(key))
        raise DataError(f"{described}: exists already, so put {key} = {json.dumps(facts[key])} in it")
    images = _labelled(Discovery(root, options.masks, options.skip, yolo).images, options)
    names = _names(images, options.specimens)
    try:
        rows = (
            _fpi_rows(root, out, images, names)
            if fpi
            else _mfl_rows(root, out, images, names, options.crack_labels)
        )
        text = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in facts.items())
        new_dataset(out, rows, text.encode())
    except fpi_labels.UnchosenLabelsError as error:
        raise DataError(f"{error.what}; say which are cracks, as in --crack-label {error.example}") from None
