"""The XML of "CVAT for images"."""

from xml.etree.ElementTree import Element

import numpy as np

from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.shapes import (
    Entry,
    ImageShapes,
    Runs,
    Shape,
    box,
    ellipse,
    outline,
    size_of,
    turned,
)
from fluxglow_training.datasets.words import says_sound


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


def _attributes(element: Element) -> set[tuple[str, str]]:
    return {(each.get("name", ""), (each.text or "").strip()) for each in element.findall("attribute")}


def _tags(tag: Element) -> list[str]:
    """Its label, its ticked attributes, and the values of the others. A model's tag can only raise doubt."""
    values = [
        name if value == "true" else value for name, value in sorted(_attributes(tag)) if value != "false"
    ]
    return [
        each
        for each in (tag.attrib["label"], *values)
        if not (tag.get("source") == "auto" and says_sound(each))
    ]


def _drawing(image: Element, classes: frozenset[str]) -> ImageShapes:
    drawing = ImageShapes(size_of(image.get("height"), image.get("width")), classes=classes)
    drawing.tag(each for tag in image.findall("tag") for each in _tags(tag))
    elements = [each for each in image if each.tag != "tag"]
    for number, element in enumerate(elements, 1):
        with drawing.reading(f"shape {number}") as shapes:
            shapes.append(_shape(element))
        drawing.describe(element.get("label"), _attributes(element))
    drawing.by_model = {each.get("source") for each in elements} == {"auto"}
    drawing.cut_out_background([float(each.get("z_order", 0)) for each in elements])
    return drawing


def read_cvat(root: Element) -> list[Entry]:
    if root.find("track") is not None:
        raise ValueError('it has video tracks; export it as "CVAT for images"')
    if other := next((each.tag for each in root if each.tag not in ("version", "meta", "image")), None):
        raise ValueError(f'it has <{other}>, which "CVAT for images" has not')
    labels = (each for each in root.findall("meta/*/labels/label") if each.findtext("type") != "tag")
    classes = frozenset(folded(each.findtext("name", "")) for each in labels)
    # A project's export has a folder of images for each subset.
    return [
        ("/".join(filter(None, (image.get("subset"), image.attrib["name"]))), _drawing(image, classes))
        for image in root.findall("image")
    ]
