"""YOLO's text, a file for each image. Its lines do not say whether they are boxes, poses or polygons."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.errors import DataError
from fluxglow.tables.numerals import to_number
from fluxglow_training.datasets.shapes import Entry, ImageShapes, Outline, outline, pairs

YoloShapes = Literal["boxes", "polygons"]
Numbers = NDArray[np.float64]

_OVERHANG = 0.05  # of the image, by which a shape may pass its edge
_BOX_OVERHANG = 0.15  # the same for a box, whose corners some tools leave unclipped
_SLACK = 0.02  # of the image, by which a key point may lie outside its box
_POSES_BY_CHANCE = 0.1  # about 1% of the polygons drawn round real cracks look like poses


def _in_image(points: Numbers, overhang: float = _OVERHANG) -> bool:
    return bool(((points >= -overhang) & (points <= 1 + overhang)).all())


def _corners(numbers: Numbers) -> Numbers:
    centre, extent = pairs(numbers[:4])
    return np.array([centre - extent / 2, centre + extent / 2])


def _has_visibility_flags(rest: Numbers) -> bool:
    """Key points as x, y and a flag of 0, 1 or 2."""
    flags = set(rest[2::3].tolist())
    return len(rest) % 3 == 0 and 2 in flags and flags <= {0, 1, 2}


def _is_outline(numbers: Numbers) -> bool:
    """A sure polygon: its second and third points are neighbours, or its four form a parallelogram."""
    points = pairs(numbers[: len(numbers) // 2 * 2])
    skew = points[0] + points[2] - points[1] - points[3] if len(points) == 4 else 1
    return bool(min(np.abs(points[2] - points[1]).max(), np.abs(skew).max()) <= _SLACK)


def _may_be_pose(numbers: Numbers) -> bool:
    """Whether the line also makes sense as a box followed by key points.

    The points must lie in the box. They must also fill it, unless the box's size, read as a polygon's second
    corner, would be a spike far from the other corners.
    """
    centre, extent = pairs(numbers[:4])
    rest, spike = numbers[4:], (np.abs(extent - centre) > extent / 2).any()
    for step in (step for step in (2, 3) if len(rest) % step <= 1 and _in_image(_corners(numbers))):
        points = rest[: len(rest) // step * step].reshape(-1, step)[:, :2]
        if not len(points := points[points.any(axis=1)]):  # one that is not visible is at 0, 0
            return len(rest) >= step
        if (np.abs(points - centre) <= extent / 2 + _SLACK * (1 + spike)).all():
            middle, span = (points.min(axis=0) + points.max(axis=0)) / 2, np.ptp(points, axis=0)
            if spike or (
                span.max() >= extent.max() / 2 and np.abs(middle - centre).max() <= extent.max() / 5
            ):
                return True
    return False


def _shape(line: str, stated: YoloShapes | None) -> Outline:
    if "," in line:
        raise ValueError("it has commas; YOLO has spaces between numbers, and decimal points")
    number, *cells = line.split()
    if (kind := to_number(number)) is None or kind % 1 or len(cells) < 4:
        raise ValueError(f"{line[:40]!r} is not a class number and a box or polygon")
    label, numbers = f"{kind:.0f}", np.array(cells, dtype=np.float64)
    if len(cells) == 5 and not (0 <= numbers[4] <= 1 or cells[4].isdigit() or stated == "boxes"):
        raise ValueError(
            "its sixth number is no confidence. If it is an angle, export turned boxes as polygons; "
            'if it is to be left out, set yolo_shapes = "boxes" in dataset.toml'
        )
    tracked = len(cells) == 6 and cells[5].isdigit()  # a box, a confidence and a track's number, perhaps
    boxed = (
        stated == "boxes"
        or len(numbers) <= 5
        or (tracked and numbers[5] > 1)
        or _has_visibility_flags(numbers[4:])
    )
    # A number that is left over is a detector's confidence.
    points = _corners(numbers) if boxed else pairs(numbers[: len(numbers) // 2 * 2])
    if not _in_image(numbers[:4] if boxed else points):
        raise ValueError(f"{line[:40]!r} has a coordinate outside 0 to 1")
    if boxed and not _in_image(points, _BOX_OVERHANG):
        raise ValueError(f"{line[:40]!r} is a box that lies far outside the image; are its numbers in order?")
    if boxed:
        return Outline(label, "box", points)
    doubtful = stated is None and (tracked or (_may_be_pose(numbers) and not _is_outline(numbers)))
    return replace(outline(label, "polygon", points), may_be_pose=doubtful)


def read_yolo(text: str, stated: YoloShapes | None, from_label_studio: bool) -> list[Entry]:
    drawing = ImageShapes(None, fractions=True, blank="partial" if from_label_studio else "unproven")
    for number, line in enumerate(text.splitlines(), 1):
        if line.strip() and not line.startswith("#"):
            with drawing.reading(f"line {number}") as shapes:
                shapes.append(_shape(line, stated))
        if drawing.fault:
            break
    # A detector writes its confidence after each box or polygon.
    counts = {
        len(line.split()) % 2 for line in text.splitlines() if line.strip() and not line.startswith("#")
    }
    drawing.by_model = counts == {0} and stated != "boxes"
    return [("", drawing)]


def _polygons(drawing: ImageShapes) -> list[Outline]:
    return [
        each
        for each in drawing.shapes
        if drawing.fractions and isinstance(each, Outline) and each.kind != "box"
    ]


def has_polygons(drawings: Iterable[ImageShapes]) -> bool:
    """Whether there are any, and too few of them could be poses for that to be in doubt."""
    doubts = [shape.may_be_pose for drawing in drawings for shape in _polygons(drawing)]
    return bool(doubts) and sum(doubts) <= _POSES_BY_CHANCE * len(doubts)


def check_not_poses(drawings: Iterable[tuple[Path, ImageShapes]]) -> None:
    """A project has polygons or poses, so a doubtful line is a polygon if nearly all the others must be."""
    outlines = [(path, shape) for path, drawing in drawings for shape in _polygons(drawing)]
    doubtful = [path for path, shape in outlines if shape.may_be_pose]
    if len(doubtful) > _POSES_BY_CHANCE * len(outlines):
        raise DataError(
            f"{doubtful[0]}: may hold polygons, or boxes with key points; "
            'set yolo_shapes = "polygons" or "boxes" in dataset.toml, or import with --yolo-shapes'
        )
