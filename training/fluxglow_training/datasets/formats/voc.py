"""Pascal VOC's XML, with the polygons and angles that tools add to it."""

import re
from math import degrees
from xml.etree.ElementTree import Element

from fluxglow_training.datasets.shapes import Drawing, Entry, Shape, box, outline, size_of


def _numbers(element: Element, *names: str) -> list[float]:
    if missing := [name for name in names if not element.findtext(name)]:
        raise ValueError(f"its <{element.tag}> has no <{missing[0]}>")
    return [float(element.findtext(name, "")) for name in names]


def _points(element: Element) -> list[list[float]]:
    """Given as <x1>, <y1>, <x2> and so on, or as points that each hold an <x> and a <y>."""
    places = sorted(int(child.tag[1:]) for child in element if re.fullmatch(r"x\d+", child.tag))
    return [_numbers(element, f"x{n}", f"y{n}") for n in places] or [
        _numbers(point, "x", "y") for point in element.findall("*[x]")
    ]


def _shapes(item: Element) -> list[Shape]:
    label = item.findtext("name", "").strip()
    drawn = [(each.tag, _points(each)) for each in item if each.tag in ("polygon", "polyline", "line")]
    if shapes := [outline(label, kind, points) for kind, points in drawn if points]:
        return [*shapes]
    if (tilted := item.find("robndbox")) is not None:  # roLabelImg's, in radians
        x, y, width, height, angle = _numbers(tilted, "cx", "cy", "w", "h", "angle")
        return [box(label, (x - width / 2, y - height / 2, x + width / 2, y + height / 2), degrees(angle))]
    if (bounds := item.find("bndbox")) is None:
        raise ValueError("it has no <bndbox> or <polygon>")
    if corners := _points(bounds):
        return [outline(label, "polygon", corners)]
    if any(float(each.text or 0) for each in (*item, *bounds) if each.tag in ("angle", "rotation")):
        raise ValueError("its box has an angle in no known unit; export it as a polygon")
    rotation = float(item.findtext("attributes/attribute[name='rotation']/value") or 0)  # CVAT's
    return [box(label, _numbers(bounds, "xmin", "ymin", "xmax", "ymax"), rotation)]


def read_voc(root: Element) -> list[Entry]:
    drawing = Drawing(size_of(root.findtext("size/height"), root.findtext("size/width")))
    if root.findtext("owner/name") == "Label Studio":
        drawing.blank = "partial"
    for number, item in enumerate(root.iter("object"), 1):
        if item.findtext("deleted") != "1":
            with drawing.reading(f"object {number}") as shapes:
                shapes += _shapes(item)
    return [(root.findtext("filename", "").strip(), drawing)]
