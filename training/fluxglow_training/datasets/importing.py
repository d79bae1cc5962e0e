"""Making a data set of a folder as a labelling tool left it. No image is copied or changed.

Whatever has to be worked out is worked out here, once. It is printed, and written to labels.csv and
dataset.toml, by which everything later reads the data set.
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fluxglow.domain.errors import DataError
from fluxglow.domain.result import Method
from fluxglow.domain.text import counted, printable
from fluxglow.imaging.decode import read_layers
from fluxglow.imaging.pseudocolour import map_name
from fluxglow.runtime.progress import say, track
from fluxglow_training.datasets import fpi_labels
from fluxglow_training.datasets.audit import Audit, audit
from fluxglow_training.datasets.crack_labels import (
    StatedLabels,
    UnchosenLabelsError,
    check_only_class,
    only_label,
)
from fluxglow_training.datasets.discovery import Discovery, examples
from fluxglow_training.datasets.evidence import (
    Selection,
    Unlabelled,
    check_tags,
    select,
    settle_unlabelled,
    warn_of_names,
)
from fluxglow_training.datasets.folder import FpiFacts, MflFacts, labels_file
from fluxglow_training.datasets.formats.yolo import YoloShapes, has_polygons
from fluxglow_training.datasets.load import load
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.scan_marks import kinds_by_label, scan_marks
from fluxglow_training.datasets.shapes import ImageShapes
from fluxglow_training.datasets.specimen_names import Names, name_specimens
from fluxglow_training.datasets.writing import NewFacts, all_or_nothing, path_from, write_dataset

Rows = Sequence[Mapping[str, object]]

_MFL_COLUMNS = ("image", "specimen", "kind", "x_px", "y_px", "box_width_px", "box_height_px")
_MAX_VIEWS = 32  # more are refused when the table is read back
_READ = ("photograph", "mask", "part mask", "label file", "settings file")  # files in other roles are named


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
    other_labels: Sequence[str] = ()  # which are no cracks, whatever their names suggest
    part_masks: Sequence[str] = ()  # patterns
    mm_per_px: Sequence[float] = ()  # for all views, or for each
    polarity: str | None = None


def _drawings(found: Discovery, chosen: Selection) -> list[ImageShapes]:
    return [drawing for image in chosen.labels for drawing in found.images[image].drawings.values()]


def _account(found: Discovery, chosen: Selection) -> None:
    """Prints what became of every file, tag and attribute."""
    roles = Counter(found.roles.values())
    say(f"Read {', '.join(counted(roles[role], role) for role in _READ if roles[role])}.")
    for role in (role for role in roles if role not in _READ):
        say(f"{'Skipped' if role == 'skipped' else f'Taken as {role}s'}: {examples(found.with_role(role))}")
    if found.passed_over:
        say(f"Passed over as hidden, or as a file server's own: {examples(found.passed_over)}")
    drawings = _drawings(found, chosen)
    if tags := Counter(tag[:40] for drawing in drawings for tag in drawing.tags):
        say(f"Tags: {examples(f'{tag} ({count})' for tag, count in tags.most_common())}")
    if names := sorted(
        {each.name for drawing in drawings for each in drawing.attributes} - {"supercategory"}
    ):
        say(f"These attributes of shapes are not read: {examples(names)}")
    if count := sum(drawing.by_model and drawing.marked for drawing in drawings):
        say(f"warning: the shapes on {counted(count, 'image')} are a model's, and may not have been checked")


def _fpi_rows(found: Discovery, out: Path, chosen: Selection, names: Names) -> Rows:
    def cell(file: Path | None) -> str:
        return path_from(out, found.root / file) if file else ""

    rows = []
    for image, files in chosen.labels.items():
        outline = (
            {"part_mask": cell(found.images[image].part_mask)} if "part mask" in found.roles.values() else {}
        )
        masks = list(map(cell, files)) or [fpi_labels.CLEAN]
        rows += [{"image": cell(image), "mask": mask} | names[image] | outline for mask in masks]
    return rows


def _scales(given: Sequence[float], names: Names) -> float | list[float] | None:
    """Views may be at different distances, so each has a scale of its own."""
    views = max(int(each.get("view", 1)) for each in names.values())
    if len(given) not in (0, 1, views):
        raise DataError(
            f"--mm-per-px is given {len(given)} times, but the images show {counted(views, 'view')}"
        )
    if len(given) == 1 < views <= _MAX_VIEWS:
        say(
            f"note: all {views} views get the one scale; if their distances differ, give --mm-per-px for each"
        )
        return [given[0]] * views
    return list(given) if len(given) > 1 else next(iter(given), None)


def _stated_labels(found: Discovery, cracks: Iterable[str], others: Iterable[str]) -> StatedLabels:
    return StatedLabels(frozenset(map(folded, cracks)), frozenset(map(folded, others)), found.legend.names)


def _fpi_facts(
    found: Discovery, chosen: Selection, cracks: Sequence[str], others: Sequence[str]
) -> dict[str, Any]:
    """What the labels show of themselves. `cracks` are the labels that the user has chosen."""
    drawings, facts = _drawings(found, chosen), dict[str, Any]()
    masks = [found.root / mask for image in chosen.labels for mask in found.images[image].masks]
    if cracks:
        stated = _stated_labels(found, cracks, others)
        stated.check_shapes(found.root, drawings)
        stated.check_masks(masks)
    else:
        check_only_class(found.root, masks, found.legend.names)
        label = only_label(found.root, drawings, found.legend.names)
        # A number would also choose among the classes of masks.
        if label and not found.with_role("mask"):
            facts["crack_labels"] = found.legend.with_codes([found.legend.names.get(label, label)])
    if found.yolo or has_polygons(drawings):
        facts["yolo_shapes"] = found.yolo or "polygons"
    return facts


def _mfl_rows(found: Discovery, out: Path, chosen: Selection, names: Names, options: ImportOptions) -> Rows:
    images = {image: found.images[image] for image in chosen.labels}
    kinds = kinds_by_label(found.root, images, found.legend, options.crack_labels)
    stated = _stated_labels(
        found, found.legend.with_codes(options.crack_labels), [*kinds, *options.other_labels]
    )
    stated.check_shapes(found.root, _drawings(found, chosen))
    return [
        dict(
            zip(
                _MFL_COLUMNS,
                (path_from(out, found.root / image), names[image]["specimen"], *mark),
                strict=True,
            )
        )
        for image, labels in track(images.items(), "Reading scans")
        for mark in list(scan_marks(found.root, image, labels, kinds)) or [("none", "", "", "", "")]
    ]


def _mfl_facts(root: Path, chosen: Selection) -> dict[str, Any]:
    name = map_name(read_layers(root / image).pixels for image in chosen.labels)
    return {"colour_map": name} if name else {}


def _check_copies(checked: Audit, root: Path, chosen: Selection) -> None:
    """An overlay or a reduced copy of a cracked part has no label of its own."""
    sound = {(root / image).resolve() for image in chosen.stated_sound}
    for pair in checked.copies:
        for cracked, other in (pair, pair[::-1]):
            if cracked in checked.flawed_images and other.resolve() in sound:
                raise DataError(
                    printable(
                        f"{other} is a copy of the cracked {cracked}, and is not sound; use --skip for it"
                    )
                )


def _check(found: Discovery, out: Path, chosen: Selection, sound: Sequence[str]) -> Audit:
    """Reads the new data set back, as training would."""
    checked = audit(load(out))
    _check_copies(checked, found.root, chosen)
    flawed = {image.resolve() for image in checked.flawed_images}
    cracked = {each for each in chosen.labels if (found.root / each).resolve() in flawed}
    uncracked = [each for each in chosen.labels if each not in cracked]
    check_tags(found, uncracked, sound)
    warn_of_names(found, sorted(cracked), uncracked)
    return checked


def _rows_and_facts(
    found: Discovery, out: Path, options: ImportOptions, facts: NewFacts
) -> tuple[Selection, Rows]:
    """Also gives `facts` what the options say and what the labels show."""
    given = found.legend.with_codes(options.crack_labels)
    cracks = given or list(map(str, facts.stated.get("crack_labels", ())))
    chosen = select(found, options.unlabelled, options.sound, cracks)
    names = name_specimens(chosen.labels, options.specimens)
    settle_unlabelled(found, chosen.unlabelled, options.unlabelled)
    facts.give(mm_per_px=_scales(options.mm_per_px, names))
    if options.method == "mfl":
        facts.infer(_mfl_facts(found.root, chosen))
        return chosen, _mfl_rows(found, out, chosen, names, options)
    facts.give(polarity=options.polarity, crack_labels=given, yolo_shapes=options.yolo_shapes)
    facts.infer(_fpi_facts(found, chosen, cracks, options.other_labels))
    return chosen, _fpi_rows(found, out, chosen, names)


def _import(out: Path, options: ImportOptions, facts: NewFacts, found: Discovery) -> None:
    chosen, rows = _rows_and_facts(found, out, options, facts)
    _account(found, chosen)
    with all_or_nothing(out, facts.path):
        facts.write()
        write_dataset(out, list(rows[0]), [list(row.values()) for row in rows], b"")
        checked = _check(found, out, chosen, options.sound)
        if checked.other_polarity and "polarity" not in facts:
            facts.infer({"polarity": checked.other_polarity})
            facts.write()
        else:
            checked.warn_of_polarity()
    checked.report()
    facts.report()


def import_folder(root: Path, out: Path, options: ImportOptions) -> None:
    """Write a labels.csv and a dataset.toml in `out`, if all the files in `root` can be placed."""
    if not root.is_dir():
        raise DataError(f"{root}: is not a folder")
    if existing := labels_file(out):
        raise DataError(
            f"{existing}: exists already; name another folder with --out, or delete it if import wrote it"
        )
    facts = NewFacts(root, out, FpiFacts if options.method == "fpi" else MflFacts)
    yolo = options.yolo_shapes or facts.stated.get("yolo_shapes")
    found = Discovery(root, options.masks, options.skip, yolo, options.part_masks)
    try:
        _import(out, options, facts, found)
    except UnchosenLabelsError as error:
        raise DataError(error.for_import(found.legend.names)) from None
