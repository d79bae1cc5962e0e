"""Drawn labels, whichever tool drew them."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import MAX_PIXELS
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.words import is_background, says_cracked, says_sound

LINE_PX = 3  # a polyline has no width of its own
PARTIAL_EXPORT = "Label Studio leaves brush strokes out of COCO and YOLO, and all but boxes out of VOC"
_GEOMETRY_ATTRIBUTES = ("rotation", "occluded", "track_id", "keyframe")  # which CVAT gives every shape
REMARKS = ("description", "text", "meta")  # the attributes that hold free text
_FAR = 1e6
_SNUG_PX = 4  # by which a box may be larger than the outline that it was made from
# What a file of the wrong shape makes its reader raise.
MALFORMED = (ValueError, TypeError, LookupError, AttributeError, ArithmeticError, RecursionError, SyntaxError)

Blank = Literal["sound", "unproven", "unlabelled", "partial"]
Kind = Literal["polygon", "box", "line", "dots"]
_KINDS: dict[str, Kind] = {
    "polygon": "polygon",
    "oriented_rectangle": "polygon",
    "rotation": "polygon",
    "quadrilateral": "polygon",
    "rectangle": "box",
    "line": "line",
    "linestrip": "line",
    "polyline": "line",
    "point": "dots",
    "points": "dots",
}


@dataclass(frozen=True, eq=False)
class Outline:
    label: str
    kind: Kind
    points: NDArray[np.float64]  # x and y; a box has two opposite corners
    may_be_pose: bool = False  # a YOLO line that could also be read as a box and key points

    def __post_init__(self) -> None:
        if not (np.abs(self.points) < _FAR).all():
            raise ValueError(f"a {self.kind} has a coordinate that is no position")
        needed = {"polygon": 3, "box": 2, "line": 2, "dots": 1}[self.kind]
        if len(self.points) < needed:
            raise ValueError(f"a {self.kind} has {len(self.points)} points, and needs {needed}")

    def bounds(self, marks: NDArray[np.uint8], scale: tuple[int, int]) -> bool:
        """Whether the marks within its reach span it from side to side."""
        points = np.maximum(np.rint(self.points * scale).astype(int), 0)
        (left, top), (right, bottom) = points.min(axis=0), points.max(axis=0)
        window = marks[top : bottom + 1, left : right + 1]
        if not window.any():
            return False
        return bool(np.subtract((right - left, bottom - top), cv2.boundingRect(window)[2:]).max() <= _SNUG_PX)

    def draw(self, canvas: NDArray[np.uint8], scale: tuple[int, int]) -> bool:
        """Tells whether any of it lies on the canvas."""
        points = np.rint(self.points * scale).astype(np.int32)
        low, high = points.min(axis=0), points.max(axis=0)
        if self.kind == "box":
            cv2.rectangle(canvas, low.tolist(), np.maximum(high - 1, low).tolist(), 1, cv2.FILLED)
        elif self.kind == "polygon":
            cv2.fillPoly(canvas, [points], 1)
        elif self.kind == "line":
            cv2.polylines(canvas, [points], False, 1, LINE_PX - 1)  # OpenCV draws one wider than asked
        else:
            for point in points:
                cv2.circle(canvas, point.tolist(), LINE_PX // 2, 1, cv2.FILLED)
        left, top = np.maximum(low - 1, 0)
        right, bottom = np.maximum(high + 2, 0)
        return bool(canvas[top:bottom, left:right].any())


@dataclass(frozen=True, eq=False)
class Runs:
    """A run-length coded patch. Runs of ground and of crack take turns, ground first."""

    label: str
    lengths: NDArray[np.int64]
    size: tuple[int, int]  # height, width
    order: Literal["C", "F"]  # along rows, or down columns
    corner: tuple[int, int] = (0, 0)  # x, y

    def __post_init__(self) -> None:
        area = self.size[0] * self.size[1]
        if min(self.size) < 1 or area > MAX_PIXELS or (self.lengths < 0).any() or self.lengths.sum() != area:
            raise ValueError("a run-length mask does not add up to its size")
        if min(self.corner) < 0:
            raise ValueError("a run-length mask starts outside the image")

    def draw(self, canvas: NDArray[np.uint8], scale: tuple[int, int]) -> bool:
        turns = (np.arange(len(self.lengths)) % 2).astype(np.uint8)
        patch = np.repeat(turns, self.lengths).reshape(self.size, order=self.order)
        x, y = self.corner
        window = canvas[y : y + self.size[0], x : x + self.size[1]]
        patch = patch[: window.shape[0], : window.shape[1]]
        window |= patch
        return bool(patch.any())


Shape = Outline | Runs


def fault_of(error: Exception) -> str:
    return f"an entry has no {error}" if isinstance(error, KeyError) else str(error)[:300]


class Attribute(NamedTuple):
    """Whatever a file says of a shape besides its label."""

    label: str
    name: str
    value: str

    @property
    def meaning(self) -> str:
        """A tick box means its own name if it is ticked, and nothing if it is not."""
        ticked = dict.fromkeys(("true", "yes", "1"), self.name) | dict.fromkeys(("false", "no", "0"), "")
        return ticked.get(self.value.casefold(), self.value)


@dataclass
class ImageShapes:
    """All the shapes on one image."""

    size: tuple[int, int] | None  # the height and width that the tool saw
    shapes: list[Shape] = field(default_factory=list)
    fractions: bool = False  # coordinates run from 0 to 1
    # What it shows when there are no shapes. Most tools export a sound image and one that nobody opened
    # alike ("unproven"). Some tell that nobody labelled it, and some exports leave shapes out ("partial").
    blank: Blank = "unproven"
    fault: str | None = None  # why it cannot be used; the file's other images still can
    tags: list[str] = field(default_factory=list)  # labels on the image as a whole
    attributes: set[Attribute] = field(default_factory=set)
    classes: frozenset[str] = frozenset()  # the labels that its file declares, used or not
    by_model: bool = False  # a model drew all the shapes, and nothing shows that anybody checked them
    unread: str | None = None  # marks that are no label, such as "a draft"
    cut_outs: dict[Shape, list[Shape]] = field(default_factory=dict)  # the background that lies over a shape

    @property
    def tagged_cracked(self) -> bool:
        return any(map(says_cracked, self.tags))

    @property
    def unknown_tags(self) -> list[str]:
        return [tag for tag in self.tags if not (says_sound(tag) or says_cracked(tag))]

    @property
    def marked(self) -> bool:
        return bool(self.shapes or self.fault or self.tagged_cracked)

    def tag(self, tags: Iterable[object]) -> None:
        self.tags += filter(None, (str(tag).strip() for tag in tags))
        if any(map(says_sound, self.tags)):
            self.blank = "sound"

    def describe(self, label: object, attributes: Iterable[tuple[str, object]]) -> None:
        self.attributes |= {
            Attribute(folded(str(label)), name, str(value).strip())
            for name, value in attributes
            if value not in (None, "") and name not in _GEOMETRY_ATTRIBUTES
        }

    def cut_out_background(self, layers: Sequence[float]) -> None:
        """A shape labelled `background` erases what lies under it. `layers` has each shape's height."""
        placed = list(zip(self.shapes, layers, strict=False))
        ground = [(shape, layer) for shape, layer in placed if is_background(shape.label)]
        if ground and not self.fault:
            self.shapes = [shape for shape in self.shapes if not is_background(shape.label)]
            self.cut_outs = {shape: [over for over, top in ground if top > layer] for shape, layer in placed}
            self.blank = self.blank if self.by_model else "sound"

    @contextmanager
    def reading(self, place: str) -> Iterator[list[Shape]]:
        """Add shapes inside this. One that cannot be read becomes the drawing's `fault`."""
        try:
            yield self.shapes
        except (*MALFORMED, UnusableImageError) as error:
            self.fault = self.fault or f"{place} cannot be read: {fault_of(error)}"


Entry = tuple[str, ImageShapes]  # by the image's name in the file


def size_of(height: Any, width: Any) -> tuple[int, int] | None:
    size = int(float(height or 0)), int(float(width or 0))
    return size if all(size) else None


def pairs(numbers: ArrayLike) -> NDArray[np.float64]:
    values = np.asarray(numbers, dtype=np.float64)
    if values.size % 2 or (values.ndim > 1 and values.shape[-1] != 2):
        raise ValueError("a shape's coordinates are not pairs of x and y")
    return values.reshape(-1, 2)


def outline(label: str, kind: str, numbers: ArrayLike) -> Outline:
    """`kind` is a tool's word for it. Tools collapse a hairline's polygon to two points, or to one."""
    if kind not in _KINDS:
        raise ValueError(f"a shape of type {kind!r} is not known; draw it as a polygon or polyline")
    points = pairs(numbers)
    distinct = len(np.unique(points, axis=0))
    if _KINDS[kind] in ("polygon", "line") and distinct in (1, 2):
        return Outline(label, "line" if distinct == 2 else "dots", points)
    return Outline(label, _KINDS[kind], points)


def turned(
    points: NDArray[np.float64], degrees: float, pivot: ArrayLike | None = None
) -> NDArray[np.float64]:
    """Clockwise on the screen, by default about their middle."""
    centre = (points.min(axis=0) + points.max(axis=0)) / 2 if pivot is None else np.asarray(pivot)
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.asarray((points - centre) @ np.array([[cos, sin], [-sin, cos]]) + centre)


def box(label: str, sides: Iterable[float], degrees: float = 0, pivot: ArrayLike | None = None) -> Outline:
    """`sides` are the left, top, right and bottom, before it is turned."""
    left, top, right, bottom = sides
    corners = pairs([left, top, right, top, right, bottom, left, bottom])
    if degrees:
        return Outline(label, "polygon", turned(corners, degrees, pivot))
    return Outline(label, "box", corners)


def ellipse(x: float, y: float, across: float, down: float) -> NDArray[np.float64]:
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    return np.column_stack([x + across * np.cos(angles), y + down * np.sin(angles)])
