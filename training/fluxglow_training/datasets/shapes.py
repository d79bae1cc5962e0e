"""Drawn labels, whichever tool drew them."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from fluxglow.domain.frame import MAX_PIXELS

LINE_PX = 3  # a polyline has no width of its own
_FAR = 1e6


@dataclass(frozen=True)
class Outline:
    label: str
    kind: Literal["polygon", "box", "line", "dots"]
    points: NDArray[np.float64]  # x and y; a box has two opposite corners

    def __post_init__(self) -> None:
        if not (np.abs(self.points) < _FAR).all():
            raise ValueError(f"a {self.kind} has a coordinate that is no position")
        needed = {"polygon": 3, "box": 2, "line": 2, "dots": 1}[self.kind]
        if len(self.points) < needed:
            raise ValueError(f"a {self.kind} has {len(self.points)} points, and needs {needed}")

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


@dataclass(frozen=True)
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


@dataclass(frozen=True)
class Drawing:
    """All the shapes on one image."""

    shapes: list[Shape]
    size: tuple[int, int] | None  # the height and width that the tool saw
    fractions: bool = False  # coordinates run from 0 to 1
    tagged_cracked: bool = False


def pairs(numbers: ArrayLike) -> NDArray[np.float64]:
    values = np.asarray(numbers, dtype=np.float64)
    if values.size % 2 or (values.ndim > 1 and values.shape[-1] != 2):
        raise ValueError("a shape's coordinates are not pairs of x and y")
    return values.reshape(-1, 2)


def turned(points: NDArray[np.float64], degrees: float) -> NDArray[np.float64]:
    """Clockwise on the screen, about their middle."""
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return np.asarray((points - centre) @ np.array([[cos, sin], [-sin, cos]]) + centre)


def ellipse(x: float, y: float, across: float, down: float) -> NDArray[np.float64]:
    angles = np.linspace(0, 2 * np.pi, 64, endpoint=False)
    return np.column_stack([x + across * np.cos(angles), y + down * np.sin(angles)])
