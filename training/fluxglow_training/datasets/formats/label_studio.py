"""Label Studio's own JSON. Unlike its other exports, this has the brush strokes, and shows who looked."""

import io
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote

import numpy as np

from fluxglow_training.datasets.shapes import (
    Drawing,
    Entry,
    Runs,
    Shape,
    box,
    ellipse,
    outline,
    pairs,
    size_of,
    turned,
)

_NO_SHAPE = ("choices", "labels", "textarea", "rating", "number", "taxonomy", "relation")
_CHANNELS = 4  # a stroke is kept as RGBA, with alpha last


def _brush_runs(packed: list[int]) -> Iterator[tuple[int, int]]:
    """The end and value of each run of bytes. The code is a header, then runs that repeat or list values."""
    bits = io.StringIO("".join(f"{byte:08b}" for byte in bytes(packed)))

    def take(count: int) -> int:
        if len(taken := bits.read(count)) < count:
            raise ValueError("a brush stroke is cut short")
        return int(taken, 2)

    total, value_bits = take(32), take(5) + 1
    length_bits, at = [take(4) + 1 for _ in range(4)], 0
    while at < total:
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        for end in [at + length] if repeats else range(at + 1, at + length + 1):
            yield min(end, total), take(value_bits)
        at += length


def _brush(label: str, packed: list[int], size: tuple[int, int]) -> Runs:
    ends, values = np.array(list(_brush_runs(packed))).T
    pixels = np.diff(ends // _CHANNELS, prepend=0)
    alpha, ends = values[pixels > 0], ends[pixels > 0] // _CHANNELS
    painted = alpha > alpha.max() / 2
    starts = np.append(0, ends[:-1])[np.diff(painted, prepend=False)]
    return Runs(label, np.diff(starts, prepend=0, append=ends[-1]), size, "C")


def _shape(kind: str, label: str, value: dict[str, Any], size: tuple[int, int]) -> Shape:
    def place(across: str, down: str, of: dict[str, Any] = value) -> list[float]:
        return [of[across] * size[1] / 100, of[down] * size[0] / 100]

    degrees = value.get("rotation") or 0
    if "rle" in value:
        return _brush(label, value["rle"], size)
    if kind == "rectangle":
        corner = place("x", "y")
        return box(label, [*corner, *np.add(corner, place("width", "height"))], degrees, corner)
    if kind == "ellipse":
        return outline(
            label, "polygon", turned(ellipse(*place("x", "y"), *place("radiusX", "radiusY")), degrees)
        )
    if kind == "keypoint":
        return outline(label, "point", place("x", "y"))
    if kind == "vector":
        points = [place("x", "y", vertex) for vertex in value["vertices"]]
        return outline(label, "polygon" if value.get("closed") else "line", points)
    return outline(label, kind, pairs(value.get("points", [])) * size[::-1] / 100)


def _add(drawing: Drawing, results: list[dict[str, Any]]) -> None:
    # A region that was drawn with a plain tool has its label in a second result of the same id.
    labels = {each.get("id"): each["value"]["labels"] for each in results if each.get("type") == "labels"}
    for result in results:
        kind, value = result["type"], result.get("value", {})
        drawing.tag(value.get("choices", []))
        if kind not in _NO_SHAPE:
            with drawing.reading(f"region {result.get('id', '')}") as shapes:
                if (size := size_of(result["original_height"], result["original_width"])) is None:
                    raise ValueError("it gives no size for its image")
                drawing.size = size
                for label in value.get(kind) or labels.get(result.get("id")) or ["unnamed"]:
                    shapes.append(_shape(kind.removesuffix("labels"), str(label), value, size))


def read_label_studio(tasks: list[dict[str, Any]]) -> list[Entry]:
    entries = []
    for task in tasks:
        if "data" not in task:
            raise ValueError("it may be Label Studio's JSON-MIN; export the project as JSON")
        submitted = [each for each in task.get("annotations", []) if not each.get("was_cancelled")]
        drawing = Drawing(None, blank="sound" if submitted else "unlabelled")
        for annotation in submitted:
            _add(drawing, annotation["result"])
        address = str(task["data"].get("image") or next(iter(task["data"].values()), ""))
        entries.append((unquote(address.rpartition("?d=")[2].partition("?")[0]), drawing))
    return entries
