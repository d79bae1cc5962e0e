"""Making a data set of a folder as a labelling tool left it. No image is copied or changed."""

import json
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal

from fluxglow.domain.result import Method
from fluxglow.errors import DataError
from fluxglow.files import distinct_stems
from fluxglow.progress import say, track
from fluxglow.settings import read_settings
from fluxglow.text import printable
from fluxglow_training.datasets import fpi_labels
from fluxglow_training.datasets.audit import audit
from fluxglow_training.datasets.crack_labels import UnchosenLabelsError, likeliest
from fluxglow_training.datasets.discovery import Discovery, Labels, examples
from fluxglow_training.datasets.folder import FACTS, FpiFacts, MflFacts, labels_file
from fluxglow_training.datasets.formats.yolo import YoloShapes
from fluxglow_training.datasets.load import load
from fluxglow_training.datasets.naming import is_sorting_folder, matches, original
from fluxglow_training.datasets.paths import Finder
from fluxglow_training.datasets.scan_marks import kinds_by_label, scan_marks
from fluxglow_training.datasets.shapes import PARTIAL_EXPORT
from fluxglow_training.datasets.writing import path_from, write_dataset

Unlabelled = Literal["refuse", "skip", "sound"]
Rows = Sequence[Mapping[str, object]]
Names = dict[Path, dict[str, str]]  # each image's specimen, and its view and site if those are told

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
    yolo_shapes: YoloShapes | None = None


def _by_folder(images: Collection[Path]) -> Names:
    """The outermost that tells images apart, so that `blade-1/front` and `blade-1/back` are one part."""
    own = {image: [name for name in image.parent.parts if not is_sorting_folder(name)] for image in images}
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
        stems = distinct_stems(list(set(map(original, images))))
        return {image: {"specimen": stems[original(image)]} for image in images}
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
        path = image.with_name(original(image).name)
        if not (found := pattern.fullmatch(str(path.with_suffix(""))) or pattern.fullmatch(str(path))):
            raise DataError(f"{image} does not fit --specimens {specimens!r}; leave it out with --skip")
        names[image] = found.groupdict()
    return names


def _labelled(found: Discovery, options: ImportOptions) -> dict[Path, Labels]:
    """Those that have marks, or that somebody has called sound."""
    images = found.images
    silent = [
        image
        for image, labels in images.items()
        if not (labels.marked or labels.called_sound or matches(image, options.sound))
    ]
    found.check_unlabelled(silent)
    if any(drawing.blank == "partial" for image in silent for drawing in images[image].drawings.values()):
        say(f"warning: {PARTIAL_EXPORT}, so an image with no label may be cracked. Export it as JSON")
    if silent and options.unlabelled == "refuse":
        raise DataError(
            f"{len(silent)} of {len(images)} images have no label, or an empty one that does not show that "
            f"anybody looked: {examples(silent)}. If they are all known to be sound, add --unlabelled sound; "
            "name the sound ones with --sound, as in --sound good; or leave them out with --unlabelled skip"
        )
    if silent:
        done = "taken as sound" if options.unlabelled == "sound" else "left out"
        say(f"Images with no label are {done} ({len(silent)}): {examples(silent)}")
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


def _mfl_rows(
    root: Path, out: Path, images: dict[Path, Labels], names: Names, kinds: Mapping[str, str]
) -> Rows:
    return [
        dict(zip(_MFL_COLUMNS, (path_from(out, root / image), names[image]["specimen"], *mark), strict=True))
        for image, labels in track(images.items(), "Reading scans")
        for mark in list(scan_marks(root, image, labels, kinds)) or [("none", "", "", "", "")]
    ]


def _facts(root: Path, out: Path, method: Method) -> tuple[Path | None, dict[str, Any]]:
    """The dataset.toml that the new data set has or inherits, and what it states."""
    if (path := Finder(out).find(FACTS) or Finder(root).find(FACTS)) is None:
        return None, {}
    return path, read_settings(path, FpiFacts if method == "fpi" else MflFacts).model_dump(exclude_unset=True)


def _write(out: Path, rows: Rows, facts: dict[str, Any]) -> None:
    """Write it and read it all back, as training would. If that fails, nothing is left."""
    text = "".join(f"{key} = {json.dumps(value, ensure_ascii=False)}\n" for key, value in facts.items())
    written = write_dataset(out, list(rows[0]), [list(row.values()) for row in rows], text.encode())
    try:
        audit(load(out)).report()
    except BaseException:
        for path in written:
            path.unlink()
        raise


def import_folder(root: Path, out: Path, options: ImportOptions, given: dict[str, Any]) -> None:
    """Write a labels.csv in `out`, and a dataset.toml with the `given` facts, if all labels can be read."""
    if not root.is_dir():
        raise DataError(f"{root}: is not a folder")
    if existing := labels_file(out):
        raise DataError(f"{existing}: exists already; delete it, or name another folder with --out")
    described, stated = _facts(root, out, options.method)
    found = Discovery(root, options.masks, options.skip, options.yolo_shapes or stated.get("yolo_shapes"))
    images = _labelled(found, options)
    names, cracks = _names(images, options.specimens), found.legend.with_codes(options.crack_labels)
    if options.method == "fpi":
        given = given | {"crack_labels": cracks, "yolo_shapes": found.yolo}
    facts = stated | {key: value for key, value in given.items() if value}
    if Finder(out).find(FACTS) and facts != stated:
        key = next(key for key in facts if facts[key] != stated.get(key))
        raise DataError(f"{described}: exists already, so put {key} = {json.dumps(facts[key])} in it")
    try:
        if options.method == "fpi":
            _write(out, _fpi_rows(root, out, images, names), facts)
        else:
            kinds = kinds_by_label(root, images, found.legend, options.crack_labels)
            _write(out, _mfl_rows(root, out, images, names, kinds), facts)
    except UnchosenLabelsError as error:
        labels = [found.legend.names.get(label, label) for label in error.labels]
        raise DataError(
            printable(
                f"{error.what} ({', '.join(labels)}); say which are cracks, "
                f"as in --crack-label {shlex.quote(likeliest(labels))} if that is the one"
            )
        ) from None
    if "mm_per_px" not in facts:
        say(f"note: sizes will be in pixels until you put mm_per_px in {printable(str(out / FACTS))}")
