"""Pascal VOC's XML, with the polygons and angles that tools add to it."""

import re
from collections.abc import Iterator
from math import degrees
from xml.etree.ElementTree import Element

from fluxglow_training.datasets.shapes import Entry, ImageShapes, Shape, box, outline, size_of

_OUTLINES = {"polygon": "polygon", "segmentation": "polygon", "polyline": "line", "line": "line"}
_ANGLES = ("angle", "rotation", "theta")


def _numbers(element: Element, *names: str) -> list[float]:
    texts = {name: element.findtext(name) or element.get(name, "") for name in names}
    if missing := [name for name, text in texts.items() if not text]:
        raise ValueError(f"its <{element.tag}> has no <{missing[0]}>")
    return list(map(float, texts.values()))


def _points(element: Element) -> list[list[float]]:
    """Given as <x1>, <y1>, <x2> and so on, or as points that each have an x and a y."""
    places = sorted(int(child.tag[1:]) for child in element if re.fullmatch(r"x\d+", child.tag))
    return [_numbers(element, f"x{n}", f"y{n}") for n in places] or [
        _numbers(point, "x", "y") for point in (*element.findall("*[x]"), *element.findall("*[@x]"))
    ]


def _outline(label: str, element: Element) -> Iterator[Shape]:
    """Tools that have no tags for x and y list the numbers in order."""
    if points := _points(element) or re.findall(r"-?[\d.]+", " ".join(element.itertext())):
        yield outline(label, _OUTLINES[element.tag], points)


def _rotation(item: Element) -> float:
    """CVAT keeps it among the attributes, in degrees. Other tools' angles may be in radians."""
    attributes = {
        each.findtext("name", "").casefold(): each.findtext("value") for each in item.iter("attribute")
    }
    angles = [attributes.get("angle"), *(each.text for each in item.iter() if each.tag in _ANGLES)]
    if any(float(angle or 0) for angle in angles):
        raise ValueError("its box has an angle in no known unit; export it as a polygon")
    return float(attributes.get("rotation") or 0)


def _shapes(item: Element) -> list[Shape]:
    label = item.findtext("name", "").strip()
    if shapes := [shape for each in item if each.tag in _OUTLINES for shape in _outline(label, each)]:
        return shapes
    if (tilted := item.find("robndbox")) is not None:  # roLabelImg's, in radians
        x, y, width, height, angle = _numbers(tilted, "cx", "cy", "w", "h", "angle")
        return [box(label, (x - width / 2, y - height / 2, x + width / 2, y + height / 2), degrees(angle))]
    if (bounds := item.find("bndbox")) is None:
        raise ValueError("it has no <bndbox> or <polygon>")
    if corners := _points(bounds):
        return [outline(label, "polygon", corners)]
    return [box(label, _numbers(bounds, "xmin", "ymin", "xmax", "ymax"), _rotation(item))]


def read_voc(root: Element) -> list[Entry]:
    drawing = ImageShapes(size_of(root.findtext("size/height"), root.findtext("size/width")))
    if root.findtext("owner/name") == "Label Studio":
        drawing.blank = "partial"
    elif root.get("verified") == "yes":  # LabelImg's mark that somebody has looked
        drawing.blank = "sound"
    if root.findtext("segmented") == "1":
        drawing.unread = "word of a mask that is not here"
    # An object's <part> has a name and a box of its own.
    items = (each for each in root.iter() if each.tag == "object" or each.find("bndbox") is not None)
    for number, item in enumerate(items, 1):
        if item.findtext("deleted") != "1":
            with drawing.reading(f"object {number}") as shapes:
                shapes += _shapes(item)
            named = (
                (each.findtext("name", ""), each.findtext("value", "")) for each in item.iter("attribute")
            )
            drawing.describe(item.findtext("name", ""), named)
    return [(root.findtext("filename", "").strip(), drawing)]
