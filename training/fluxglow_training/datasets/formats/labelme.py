"""LabelMe's JSON, a file for each image, as X-AnyLabeling and others write it too."""

import base64
from typing import Any

import numpy as np

from fluxglow.imaging.decode import decode
from fluxglow_training.datasets.shapes import (
    Entry,
    ImageShapes,
    Runs,
    Shape,
    ellipse,
    outline,
    pairs,
    size_of,
)
from fluxglow_training.datasets.words import says_sound

_OWN_KEYS = {
    "version",
    "flags",
    "shapes",
    "imagePath",
    "imageData",
    "imageHeight",
    "imageWidth",
    "lineColor",
    "fillColor",
}
_REMARKS = ("description", "text")  # on a shape; in X-AnyLabeling and AnyLabeling, on the whole image too


def _shape(shape: dict[str, Any]) -> Shape:
    label, kind, points = str(shape["label"]), shape.get("shape_type") or "polygon", pairs(shape["points"])
    if kind == "circle":
        centre, rim = points
        radius = float(np.linalg.norm(rim - centre))
        return outline(label, "polygon", ellipse(centre[0], centre[1], radius, radius))
    if kind == "mask":
        patch = decode(base64.b64decode(shape["mask"])).pixels > 0
        edges = np.flatnonzero(np.diff(patch.ravel(), prepend=False))
        left, top = map(int, points.min(axis=0))
        lengths = np.diff(edges, prepend=0, append=patch.size)
        return Runs(label, lengths, (patch.shape[0], patch.shape[1]), "C", (left, top))
    return outline(label, kind, points)


def read_labelme(fields: dict[str, Any]) -> list[Entry]:
    drawing = ImageShapes(size_of(fields.get("imageHeight"), fields.get("imageWidth")))
    # LabelMe writes a file only when somebody saves it. Other programs add keys of their own, and some write
    # a file for every image that a model has run on.
    checked = fields.get("checked") is True
    drawing.blank = "sound" if checked or _OWN_KEYS.issuperset(fields) else "unlabelled"
    flags = fields.get("flags") or {}
    if drawing.blank == "sound" and any(map(says_sound, flags)):
        drawing.blank = "unproven"  # where there is a box to tick for a sound image, only the tick counts
    drawing.tag(flag for flag, on in flags.items() if on)
    drawing.tag(fields[key] for key in _REMARKS if fields.get(key))
    drawing.tag(
        key
        for key, value in fields.items()
        if key not in _OWN_KEYS and value and isinstance(value, list | dict)
    )
    for number, shape in enumerate(fields["shapes"], 1):
        with drawing.reading(f"shape {number}") as shapes:
            shapes.append(_shape(shape))
            remarks = {key: shape.get(key) for key in _REMARKS}
            named = remarks | (shape.get("attributes") or {}) | (shape.get("flags") or {})
            drawing.describe(shape["label"], named.items())
    if drawing.shapes and not drawing.fault:
        drawing.by_model = not checked and all(shape.get("score") is not None for shape in fields["shapes"])
    drawing.cut_out_background(range(len(drawing.shapes)))
    return [(fields.get("imagePath") or "", drawing)]
