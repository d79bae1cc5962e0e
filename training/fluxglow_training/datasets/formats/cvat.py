"""The XML of "CVAT for images"."""

from xml.etree.ElementTree import Element

import numpy as np

from fluxglow_training.datasets.shapes import (
    Drawing,
    Entry,
    Runs,
    Shape,
    box,
    ellipse,
    outline,
    size_of,
    turned,
)


def _shape(element: Element) -> Shape:
    def numbers(*names: str) -> list[float]:
        return [float(element.attrib[name]) for name in names]

    label, degrees = element.attrib["label"], float(element.get("rotation", 0))
    if element.tag == "box":
        return box(label, numbers("xtl", "ytl", "xbr", "ybr"), degrees)
    if element.tag == "ellipse":
        return outline(label, "polygon", turned(ellipse(*numbers("cx", "cy", "rx", "ry")), degrees))
    if element.tag == "mask":
        left, top, width, height = map(int, numbers("left", "top", "width", "height"))
        lengths = np.array([int(count) for count in element.attrib["rle"].split(",")])
        return Runs(label, lengths, (height, width), "C", (left, top))
    points = [pair.split(",") for pair in element.get("points", "").split(";") if pair.strip()]
    return outline(label, element.tag, points)


def read_cvat(root: Element) -> list[Entry]:
    if root.find("track") is not None:
        raise ValueError('it has video tracks; export it as "CVAT for images"')
    entries = []
    for image in root.findall("image"):
        drawing = Drawing(size_of(image.get("height"), image.get("width")))
        drawing.tag(tag.attrib["label"] for tag in image.findall("tag"))
        for number, element in enumerate((each for each in image if each.tag != "tag"), 1):
            with drawing.reading(f"shape {number}") as shapes:
                shapes.append(_shape(element))
        entries.append((image.attrib["name"], drawing))
    return entries
