"""LabelMe's JSON, a file for each image."""

import base64
from typing import Any

import numpy as np

from fluxglow.imaging.decode import decode
from fluxglow_training.datasets.shapes import Drawing, Entry, Runs, Shape, ellipse, outline, pairs, size_of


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
    # LabelMe writes no file for an image that nobody opened.
    drawing = Drawing(size_of(fields.get("imageHeight"), fields.get("imageWidth")), blank="sound")
    drawing.tag(flag for flag, on in (fields.get("flags") or {}).items() if on)
    for number, shape in enumerate(fields["shapes"], 1):
        with drawing.reading(f"shape {number}") as shapes:
            shapes.append(_shape(shape))
    return [(fields.get("imagePath") or "", drawing)]
