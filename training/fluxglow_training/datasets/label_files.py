"""LabelMe, COCO, CVAT, Pascal VOC and YOLO files. A shape that cannot be read is an error."""

import base64
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal
from xml.etree import ElementTree

import numpy as np

from fluxglow.errors import DataError, UnusableImageError
from fluxglow.files import read_limited
from fluxglow.imaging.decode import decode
from fluxglow_training.datasets.paths import steps
from fluxglow_training.datasets.shapes import Drawing, Outline, Runs, Shape, ellipse, pairs, turned

SUFFIXES = (".json", ".xml", ".txt")
MAX_BYTES = 256 << 20

Entry = tuple[str, Drawing]  # by the image's name in the file

_KINDS: dict[str, Literal["polygon", "box", "line", "dots"]] = {
    "polygon": "polygon",
    "oriented_rectangle": "polygon",
    "rectangle": "box",
    "line": "line",
    "linestrip": "line",
    "polyline": "line",
    "point": "dots",
    "points": "dots",
}


def _outline(label: str, kind: str, points: Any) -> Outline:
    if kind not in _KINDS:
        raise ValueError(f"a shape of type {kind!r} is not known; draw it as a polygon or polyline")
    return Outline(label, _KINDS[kind], pairs(points))


def _size(height: Any, width: Any) -> tuple[int, int] | None:
    return (int(float(height)), int(float(width))) if height and width else None


def _says_cracked(tags: Iterable[str]) -> bool:
    return any(tag.strip().casefold() in ("crack", "cracks", "cracked") for tag in tags)


def _labelme_shape(shape: dict[str, Any]) -> Shape:
    label, kind, points = str(shape["label"]), shape.get("shape_type") or "polygon", pairs(shape["points"])
    if kind == "circle":
        centre, rim = points
        radius = float(np.linalg.norm(rim - centre))
        return Outline(label, "polygon", ellipse(centre[0], centre[1], radius, radius))
    if kind == "mask":
        patch = decode(base64.b64decode(shape["mask"])).pixels > 0
        edges = np.flatnonzero(np.diff(patch.ravel(), prepend=False))
        left, top = map(int, points.min(axis=0))
        lengths = np.diff(edges, prepend=0, append=patch.size)
        return Runs(label, lengths, (patch.shape[0], patch.shape[1]), "C", (left, top))
    return _outline(label, kind, points)


def _labelme(fields: dict[str, Any]) -> list[Entry]:
    shapes, image = [_labelme_shape(shape) for shape in fields["shapes"]], fields.get("imagePath") or ""
    cracked = _says_cracked(flag for flag, on in (fields.get("flags") or {}).items() if on)
    size = _size(fields.get("imageHeight"), fields.get("imageWidth"))
    return [(image, Drawing(shapes, size, tagged_cracked=cracked))]


def _coco_counts(text: str) -> list[int]:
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


def _coco_shapes(note: dict[str, Any], label: str, size: tuple[int, int] | None) -> list[Shape]:
    outline = note.get("segmentation")
    if isinstance(outline, dict):
        counts, (height, width) = outline["counts"], outline["size"]
        if size not in (None, (height, width)):
            raise ValueError("a run-length mask is not the size of its image")
        lengths = np.array(_coco_counts(counts) if isinstance(counts, str) else counts, dtype=np.int64)
        return [Runs(label, lengths, (height, width), "F")]
    if outline:
        rings = outline if isinstance(outline[0], list) else [outline]
        return [Outline(label, "polygon", pairs(ring)) for ring in rings]
    if line := note.get("polyline"):
        return [Outline(label, "line", pairs(np.ravel(line)))]
    if not any((note.get("bbox") or [])[2:]):
        raise ValueError(
            f"annotation {note.get('id')} has no outline and no box; did the export drop a line?"
        )
    x, y, across, down = map(float, note["bbox"])
    if max(x + across, y + down) <= 1:
        raise ValueError(f"annotation {note.get('id')} has a box in fractions; COCO's are in pixels")
    return [_box(label, x, y, x + across, y + down, (note.get("attributes") or {}).get("rotation", 0))]


def _coco(fields: dict[str, Any]) -> list[Entry]:
    names = {kind["id"]: str(kind["name"]) for kind in fields.get("categories", [])}
    entries = {
        image["id"]: (image["file_name"], Drawing([], _size(image.get("height"), image.get("width"))))
        for image in fields["images"]
    }
    if len(entries) < len(fields["images"]):
        raise ValueError("two images have one id")
    for note in fields["annotations"]:
        if note["image_id"] not in entries:
            raise ValueError(f"an annotation is for image {note['image_id']!r}, which is not listed")
        drawing, kind = entries[note["image_id"]][1], note["category_id"]
        drawing.shapes.extend(_coco_shapes(note, names.get(kind, str(kind)), drawing.size))
    return list(entries.values())


def _box(label: str, left: float, top: float, right: float, bottom: float, degrees: float = 0) -> Outline:
    corners = pairs([left, top, right, top, right, bottom, left, bottom])
    return Outline(label, "polygon", turned(corners, degrees)) if degrees else Outline(label, "box", corners)


def _cvat_shape(element: ElementTree.Element) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    label, degrees = element.attrib["label"], float(element.get("rotation", 0))
    if element.tag == "box":
        return _box(label, *numbers("xtl", "ytl", "xbr", "ybr"), degrees)  # type: ignore[call-arg]
    if element.tag == "ellipse":
        return Outline(label, "polygon", turned(ellipse(*numbers("cx", "cy", "rx", "ry")), degrees))
    if element.tag == "mask":
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        lengths = np.array([int(count) for count in element.attrib["rle"].split(",")])
        return Runs(label, lengths, (height, width), "C", (left, top))
    points = [pair.split(",") for pair in element.get("points", "").split(";") if pair.strip()]
    return _outline(label, element.tag, points)


def _cvat(root: ElementTree.Element) -> list[Entry]:
    if root.find("track") is not None:
        raise ValueError('it has video tracks; export it as "CVAT for images"')
    entries = []
    for image in root.findall("image"):
        shapes = [_cvat_shape(element) for element in image if element.tag != "tag"]
        cracked = _says_cracked(tag.attrib["label"] for tag in image.findall("tag"))
        size = _size(image.get("height"), image.get("width"))
        entries.append((image.attrib["name"], Drawing(shapes, size, tagged_cracked=cracked)))
    return entries


def _voc(root: ElementTree.Element) -> list[Entry]:
    sides = ("xmin", "ymin", "xmax", "ymax")
    shapes: list[Shape] = [
        _box(item.findtext("name", ""), *(float(item.findtext(f"bndbox/{side}", "")) for side in sides))
        for item in root.iter("object")
    ]
    size = _size(root.findtext("size/height"), root.findtext("size/width"))
    return [(root.findtext("filename", ""), Drawing(shapes, size))]


def _yolo_shape(line: str) -> Shape:
    label, *cells = line.split()
    if not label.isdigit() or len(cells) < 4:
        raise ValueError(f"{line[:40]!r} is not a class number and a box or polygon")
    points = pairs(cells)
    if not ((points >= -0.05) & (points <= 1.05)).all():
        raise ValueError(f"{line[:40]!r} has a coordinate outside 0 to 1")
    if len(points) > 2:
        return Outline(label, "polygon", points)
    centre, extent = points
    return Outline(label, "box", np.array([centre - extent / 2, centre + extent / 2]))


def _entries(text: str, suffix: str) -> list[Entry]:
    if suffix == ".txt":
        return [("", Drawing([_yolo_shape(line) for line in text.splitlines() if line.strip()], None, True))]
    if suffix == ".xml":
        if "<!ENTITY" in text:
            raise ValueError("it defines XML entities")
        root = ElementTree.fromstring(text.strip())
        if root.tag in ("annotations", "annotation"):
            return _cvat(root) if root.tag == "annotations" else _voc(root)
    elif isinstance(fields := json.loads(text), dict) and ("shapes" in fields or "images" in fields):
        return _labelme(fields) if "shapes" in fields else _coco(fields)
    raise ValueError("it is not from LabelMe, CVAT, COCO or Pascal VOC")


def _stem(name: tuple[str, ...]) -> str:
    return Path(name[-1]).stem if name else ""


class LabelFile:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._by_stem: dict[str, list[tuple[tuple[str, ...], Drawing]]] = {}
        self._claimed: dict[tuple[str, ...], tuple[str, ...]] = {}
        try:
            entries = _entries(
                read_limited(path, MAX_BYTES, DataError).decode("utf-8-sig"), path.suffix.lower()
            )
            for name, drawing in entries:
                self._by_stem.setdefault(_stem(steps(name)), []).append((steps(name), drawing))
        except KeyError as error:
            raise DataError(f"{path}: cannot be read: an entry has no {error}") from None
        except (ValueError, TypeError, AttributeError, ArithmeticError, RecursionError, SyntaxError) as error:
            raise DataError(f"{path}: cannot be read: {error}") from None
        except UnusableImageError as error:
            raise DataError(f"{path}: has a mask that cannot be read: {error}") from None
        self._only = entries[0] if len(entries) == 1 else None

    def _candidates(self, wanted: tuple[str, ...]) -> list[tuple[tuple[str, ...], Drawing]]:
        """The entries that share the longest ending with `wanted`. Tools record paths from other roots."""

        def shared(name: tuple[str, ...]) -> int:
            return sum(name[-count:] == wanted[-count:] for count in range(1, len(wanted) + 1))

        alike = self._by_stem.get(_stem(wanted), [])
        best = max((shared(name) for name, _ in alike), default=0)
        if not alike and self._only:
            # A file of this image's own may have been renamed with it. But an empty one that names another
            # image is no proof that this one is clean.
            name, drawing = self._only
            if not name or (drawing.shapes and _stem(steps(self._path.name)) == _stem(wanted)):
                return [((), drawing)]
        return [entry for entry in alike if shared(entry[0]) == best]

    def drawing(self, image: str, where: str) -> Drawing:
        wanted = steps(image)
        found = self._candidates(wanted)
        if not found:
            raise DataError(f"{where}: {image} is not in {self._path}; label it, or leave its row out")
        name, drawing = found[0]
        shared_blank = not name and not drawing.shapes  # one empty YOLO file may serve every clean image
        if len(found) > 1 or (self._claimed.setdefault(name, wanted) != wanted and not shared_blank):
            raise DataError(f"{where}: {self._path} does not tell {image} from another image of that name")
        return drawing
