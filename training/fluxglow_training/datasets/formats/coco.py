"""COCO's JSON."""

from typing import Any

import numpy as np

from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.shapes import (
    Entry,
    ImageShapes,
    Runs,
    Shape,
    box,
    outline,
    size_of,
)


def _counts(text: str) -> list[int]:
    """Five bits a character, low bits first; from the fourth on, a count is a step from the last but one."""
    counts: list[int] = []
    value = shift = 0
    for code in (ord(character) - 48 for character in text):
        if not 0 <= code < 64 or shift > 35:
            raise ValueError("a run-length mask holds a character that is no count")
        value |= (code & 31) << shift
        shift += 5
        if not code & 32:
            value -= (1 << shift) if code & 16 else 0
            counts.append(value + (counts[-2] if len(counts) > 2 else 0))
            value = shift = 0
    return counts


def _runs(label: str, coded: dict[str, Any], size: tuple[int, int] | None) -> Runs:
    counts, (height, width) = coded["counts"], coded["size"]
    if size not in (None, (height, width)):
        raise ValueError("a run-length mask is not the size of its image")
    lengths = np.array(_counts(counts) if isinstance(counts, str) else counts, dtype=np.int64)
    return Runs(label, lengths, (height, width), "F")


def _shapes(note: dict[str, Any], label: str, size: tuple[int, int] | None) -> list[Shape]:
    parts = note.get("segmentation") or []
    parts = parts if isinstance(parts, list) else [parts]
    if parts and all(isinstance(part, dict) for part in parts):
        return [_runs(label, part, size) for part in parts]
    # One outline may be given without its outer list, as numbers or as points.
    rings = [parts] if all(np.size(part) <= 2 for part in parts) else parts
    shapes = [outline(label, "polygon", ring) for ring in rings if np.size(ring)]
    if all(shape.kind == "dots" for shape in shapes) and any((note.get("bbox") or [])[2:]):
        shapes = []  # the box says more than an outline that has collapsed to a point
    if not shapes and note.get("polyline"):
        shapes = [outline(label, "line", np.ravel(note["polyline"]))]
    if not shapes:
        if not any((bounds := note.get("bbox") or [])[2:]):
            raise ValueError("it has no outline and no box; did the export drop a line?")
        if len(bounds) != 4:
            raise ValueError(f"its box has {len(bounds)} numbers, not 4; export a turned box as a polygon")
        x, y, across, down = map(float, bounds)
        degrees = float((note.get("attributes") or {}).get("rotation") or note.get("rotation") or 0)
        shapes = [box(label, (x, y, x + across, y + down), degrees)]
    if max(shape.points.max() for shape in shapes) <= 1:
        raise ValueError("it is given in fractions; COCO's places are in pixels")
    return [*shapes]


def _categories(kinds: list[dict[str, Any]]) -> tuple[dict[str, str], dict[str, str], frozenset[str]]:
    """Each id's name and wider class, and all the labels. Roboflow lists its project's name first."""
    names = {str(kind["id"]): str(kind["name"]) for kind in kinds}
    if any(names[str(kind["id"])] != str(kind["name"]) for kind in kinds):
        raise ValueError("two categories have one id")
    parents = {str(kind["id"]): str(kind.get("supercategory") or "") for kind in kinds}
    if len(kinds) > 1 and list(parents.values()) == ["none", *[str(kinds[0]["name"])] * (len(kinds) - 1)]:
        return names, {}, frozenset(folded(str(kind["name"])) for kind in kinds[1:])
    return names, parents, frozenset(map(folded, names.values()))


def _entry(image: dict[str, Any], classes: frozenset[str]) -> Entry:
    drawing = ImageShapes(size_of(image.get("height"), image.get("width")), classes=classes)
    if isinstance(extra := image.get("extra"), dict):  # Roboflow's
        drawing.tag(extra.get("user_tags") or ())
    return image["file_name"], drawing


def read_coco(fields: dict[str, Any]) -> list[Entry]:
    names, parents, classes = _categories(fields.get("categories", []))
    entries = {str(image["id"]): _entry(image, classes) for image in fields["images"]}
    if len(entries) < len(fields["images"]):
        raise ValueError("two images have one id")
    if "Label Studio" in str(fields.get("info")):
        for _, drawing in entries.values():
            drawing.blank = "partial"
    for number, note in enumerate(fields["annotations"], 1):
        place = f"annotation {note.get('id', number)}"
        if str(note["image_id"]) not in entries:
            raise ValueError(f"{place} is for image {note['image_id']!r}, which is not listed")
        drawing = entries[str(note["image_id"])][1]
        with drawing.reading(place) as shapes:
            kind, first = str(note["category_id"]), not shapes
            shapes += _shapes(note, names.get(kind, kind), drawing.size)
            drawing.by_model = "score" in note and (drawing.by_model or first)
            named = note["attributes"].items() if isinstance(note.get("attributes"), dict) else ()
            drawing.describe(names.get(kind, kind), [*named, ("supercategory", parents.get(kind))])
    return list(entries.values())
