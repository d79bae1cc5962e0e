"""Label Studio's own JSON. Unlike its other exports, this has the brush strokes, and shows who looked."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np

from fluxglow_training.datasets.naming import is_picture
from fluxglow_training.datasets.shapes import (
    Blank,
    Entry,
    ImageShapes,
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
    return outline(label, kind, pairs(value.get("points", [])) * size[::-1] / 100)


def _vector(label: str, value: dict[str, Any], size: tuple[int, int]) -> list[Shape]:
    """Each vertex joins the one that it names as its previous, so a forked crack has several branches."""
    vertices = value["vertices"]
    if any(vertex.get("isBezier") for vertex in vertices):
        raise ValueError("it has a Bezier curve; draw it with straight segments")
    branches = [vertices]
    if any(vertex.get("prevPointId") for vertex in vertices):
        by_id, branches = {vertex["id"]: vertex for vertex in vertices}, []
        for vertex in (each for each in vertices if each.get("prevPointId")):
            if not branches or branches[-1][-1] is not by_id[vertex["prevPointId"]]:
                branches.append([by_id[vertex["prevPointId"]]])
            branches[-1].append(vertex)
        if value.get("closed") and len(branches) > 1:  # a vertex that was put in later is listed out of turn
            following = {each.get("prevPointId"): each for each in vertices}
            ring = [following.get(None, vertices[0])]
            for _ in vertices[1:]:
                ring.append(following[ring[-1]["id"]])
            branches = [ring]
    kind, scale = "polygon" if value.get("closed") else "line", np.divide(size[::-1], 100)
    return [outline(label, kind, pairs([[v["x"], v["y"]] for v in branch]) * scale) for branch in branches]


def _tags(kind: str, value: dict[str, Any]) -> list[object]:
    """What was chosen or typed, in any kind of field."""
    if kind == "taxonomy":
        return [step for path in value["taxonomy"] for step in path]
    if kind in ("rating", "number"):
        return [f"{kind} {value.get(kind)}"]
    typed = value.get("text", []) if kind == "textarea" else []
    return [*value.get("choices", []), *([typed] if isinstance(typed, str) else typed)]


def _add(drawing: ImageShapes, results: list[dict[str, Any]]) -> None:
    # A region that was drawn with a plain tool has its label in a second result of the same id.
    labels = {each.get("id"): each["value"]["labels"] for each in results if each.get("type") == "labels"}
    regions = {each.get("id") for each in results if each["type"] not in _NO_SHAPE}
    for result in results:
        kind, value = result["type"], result.get("value", {})
        if kind == "labels" and result.get("id") not in regions:
            drawing.fault = drawing.fault or f"region {result.get('id', '')} has a label, but no known shape"
        drawing.tag(_tags(kind, value))
        if kind not in _NO_SHAPE:
            with drawing.reading(f"region {result.get('id', '')}") as shapes:
                if (size := size_of(result["original_height"], result["original_width"])) is None:
                    raise ValueError("it gives no size for its image")
                drawing.size = size
                for label in value.get(kind) or labels.get(result.get("id")) or ["unnamed"]:
                    remarks = (result.get("meta") or {}).get("text") or ()
                    drawing.describe(label, (("meta", remark) for remark in remarks))
                    if (tool := kind.removesuffix("labels")) == "vector":
                        shapes += _vector(str(label), value, size)
                    else:
                        shapes.append(_shape(tool, str(label), value, size))


def _address(value: object) -> str:
    return unquote(str(value).rpartition("?d=")[2].partition("?")[0])


def _images(data: dict[str, Any]) -> dict[tuple[str, int], str]:
    """The task's images, by their field and their place in it. A field may list several."""
    every = {
        (key, at): _address(each)
        for key, value in data.items()
        for at, each in enumerate(value if isinstance(value, list) else [value])
    }
    pictures = {place: address for place, address in every.items() if is_picture(Path(address))}
    # A field may repeat the image's name, without its folder, for the annotator to read.
    shown = {place: address for place, address in pictures.items() if "/" in address.replace("\\", "/")}
    return shown or pictures or {("image", 0): _address(data.get("image") or next(iter(data.values()), ""))}


def _place(result: dict[str, Any], places: list[tuple[str, int]]) -> tuple[str, int] | None:
    """Which image a result is on. The export names the control that showed it, and not always its field."""
    fields = {key for key, _ in places}
    named = str(result.get("source", "")).removeprefix("$") or result.get("to_name", "")
    place = places[0][0] if len(fields) == 1 else named, result.get("item_index") or 0
    return places[0] if len(places) == 1 else place if place in places else None


def _entries(task: dict[str, Any]) -> list[Entry]:
    images, annotations = _images(task["data"]), task.get("annotations") or task.get("completions") or []
    submitted = [each for each in annotations if not (each.get("was_cancelled") or each.get("skipped"))]
    # Of several images, the annotator may have opened only one.
    blank: Blank = "unlabelled" if not submitted else "sound" if len(images) == 1 else "unproven"
    drawings = {place: ImageShapes(None, blank=blank) for place in images}
    for results in (annotation["result"] for annotation in submitted):
        places = [_place(result, list(images)) for result in results]
        for place, drawing in drawings.items():
            _add(drawing, [result for result, own in zip(results, places, strict=True) if own == place])
            if any(
                own is None and each["type"] != "relation" for each, own in zip(results, places, strict=True)
            ):
                drawing.fault = (
                    f"task {task.get('id', '')} shows several images, and not which its marks are on; "
                    "give each Image tag the name of its field, or give each image a task of its own"
                )
    # Whoever submitted a task has seen its predictions. A draft or a skipped annotation may be later work.
    others = [*(each for each in annotations if each not in submitted), *(task.get("drafts") or ())]
    others += () if submitted else task.get("predictions") or ()
    if any(not isinstance(each, dict) or each.get("result") for each in others):
        for drawing in drawings.values():
            drawing.unread = "a draft or a prediction that nobody has submitted"
            drawing.blank = "unproven" if submitted else drawing.blank
    return [(address, drawings[place]) for place, address in images.items()]


def read_label_studio(tasks: list[dict[str, Any]]) -> list[Entry]:
    if any("data" not in task for task in tasks):
        raise ValueError("it may be Label Studio's JSON-MIN; export the project as JSON")
    return [entry for task in tasks for entry in _entries(task)]
