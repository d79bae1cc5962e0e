"""Connected regions, held as flat arrays so that all of them are measured at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.errors import UnusableImageError
from fluxglow.imaging.frame import Pixels

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]

MAX_REGIONS = 20_000
MAX_LIT_SHARE = 0.3


@dataclass(frozen=True)
class Regions:
    """The cells of each region in turn. A cell is a square of `cell` pixels a side."""

    x: Ints
    y: Ints
    sizes: Ints
    cell: int

    def __len__(self) -> int:
        return len(self.sizes)

    @cached_property
    def starts(self) -> Ints:
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def owner(self) -> Ints:
        """The region of each cell."""
        return np.repeat(np.arange(len(self)), self.sizes)

    @cached_property
    def boxes(self) -> Ints:
        """Each region's x, y, width and height, in pixels."""
        left, top = -self.highest(-self.x), -self.highest(-self.y)
        right, bottom = self.highest(self.x) + 1, self.highest(self.y) + 1
        return np.column_stack([left, top, right - left, bottom - top]).astype(np.int64) * self.cell

    def cells(self, index: int) -> Ints:
        """One region's cells, as x and y."""
        span = slice(self.starts[index], self.starts[index] + self.sizes[index])
        return np.column_stack([self.x[span], self.y[span]])

    def total(self, values: NDArray[Any]) -> Floats:
        return np.add.reduceat(values, self.starts, dtype=np.float64)

    def mean(self, values: NDArray[Any]) -> Floats:
        return self.total(values) / self.sizes

    def highest(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(values, self.starts)

    def summits(self, values: NDArray[Any]) -> Ints:
        """For each region, the index of the cell with its highest value."""
        top = values == self.highest(values)[self.owner]
        return self.highest(np.where(top, np.arange(len(values)), 0))

    def only(self, kept: NDArray[np.bool_]) -> "Regions":
        cells = kept[self.owner]
        return Regions(self.x[cells], self.y[cells], self.sizes[kept], self.cell)


def refuse_flood(count: int, limit: int) -> None:
    if count > limit:
        raise UnusableImageError(
            f"the frame is flooded: {count} regions, over the limit of {limit}; wash the part again"
        )


def connected(lit: NDArray[np.bool_], cell: int, bridge: int = 0) -> Regions:
    """The regions of `lit`. Pieces with up to `bridge` cells between them are one region."""
    if np.count_nonzero(lit) > MAX_LIT_SHARE * lit.size:
        raise UnusableImageError("the frame is flooded: much of it stands out as an indication would")
    joined: Pixels = lit.view(np.uint8)
    if bridge:
        joined = cv2.dilate(joined, np.ones((bridge + 1, bridge + 1), np.uint8))
    count, labels = cv2.connectedComponents(joined)
    where = np.flatnonzero(lit)
    owner = labels.ravel()[where]
    y, x = np.divmod(where[np.argsort(owner, kind="stable")], lit.shape[1])
    return Regions(x, y, np.bincount(owner, minlength=count)[1:], cell)


def grey_of(pixels: Pixels) -> Pixels:
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)


def full_scale(pixels: Pixels) -> float:
    return float(np.iinfo(pixels.dtype).max)


def sample(pixels: Pixels, x: Floats, y: Floats) -> NDArray[np.float32]:
    """The pixels at `x` and `y`, which are matrices of one shape, interpolated."""
    maps = x.astype(np.float32, copy=False), y.astype(np.float32, copy=False)
    return cv2.remap(pixels, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT).astype(np.float32)
