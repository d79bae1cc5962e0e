"""Connected regions, held as flat arrays so that all of them are measured at once."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.causes import FLOODED

Ints = NDArray[np.int64]
Floats = NDArray[np.floating[Any]]
Flags = NDArray[np.bool_]

CLIPPED = 0.98  # of full scale
MAX_REGIONS = 20_000
MAX_LIT_SHARE = 0.4
MAX_LIT_CELLS = 2_000_000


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

    @cached_property
    def centres(self) -> NDArray[np.complex128]:
        """The middle of every cell, in pixels, as x + iy."""
        return np.asarray((self.x + 1j * self.y) * self.cell + (self.cell - 1) / 2 * (1 + 1j))

    def cells(self, index: int) -> NDArray[np.complex128]:
        """One region's cells, as x + iy."""
        span = slice(self.starts[index], self.starts[index] + self.sizes[index])
        return np.asarray(self.x[span] + 1j * self.y[span])

    def total(self, values: NDArray[Any]) -> Floats:
        return np.add.reduceat(values, self.starts, dtype=np.float64)

    def mean(self, values: NDArray[Any]) -> Floats:
        return self.total(values) / self.sizes

    def highest(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.maximum.reduceat(values, self.starts)

    def only(self, kept: NDArray[np.bool_]) -> "Regions":
        cells = kept[self.owner]
        return Regions(self.x[cells], self.y[cells], self.sizes[kept], self.cell)

    def emptied(self, chosen: Flags) -> "Regions":
        """The `chosen` regions keep their numbers, and lose their cells."""
        cells = ~chosen[self.owner]
        return Regions(self.x[cells], self.y[cells], self.sizes * ~chosen, self.cell)

    def regrouped(self, chosen: Flags) -> "Regions":
        """The regions that the `chosen` cells make by themselves."""
        x, y = self.x[chosen], self.y[chosen]
        by_rows = np.lexsort((x, y))
        return connected(x[by_rows], y[by_rows], self.cell)


def refuse_flood(count: int, limit: int) -> None:
    if count > limit:
        raise UnusableImageError(FLOODED(extent=f"{count} regions, over the limit of {limit}"))


def _roots(count: int, first: Ints, second: Ints) -> Ints:
    """For each of `count` nodes, the lowest node that the links from `first` to `second` join it to."""
    root = np.arange(count)
    while len(first):
        np.minimum.at(root, np.maximum(first, second), np.minimum(first, second))
        while ((above := root[root]) != root).any():
            root = above
        first, second = root[first], root[second]
        apart = first != second
        first, second = first[apart], second[apart]
    return root


def _touching(left: Ints, right: Ints, stride: int, reach: int) -> tuple[Ints, Ints]:
    """The pairs of runs that are up to `reach` apart. A run's ends are flat indexes, `stride` to a row."""
    below = stride * np.arange(1, reach + 1)[:, None]
    start, end = (left + below - reach).ravel(), (right + below + reach).ravel()
    # For each run and each row in reach below it, the next run from there. Most lie too far on.
    lower = right.searchsorted(start)
    tried, left = np.arange(len(start)), np.append(left, end[-1] + 1)
    uppers, lowers = [], []
    while len(tried):
        near = (left[lower] <= end[tried]).nonzero()[0]
        uppers.append(tried := tried[near])
        lowers.append(lower := lower[near])
        lower = lower + 1
    return np.concatenate(uppers) % len(right), np.concatenate(lowers)


def group(x: Ints, y: Ints, reach: int = 1) -> tuple[Ints, Ints]:
    """An order that brings each region's cells together, and the regions' sizes.

    Cells come row by row, and those up to `reach` apart are joined. This works on runs of lit cells, so
    unlike a labelled image it costs nothing for the dark part of a frame.
    """
    if not len(x):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    stride = int(x.max()) + 2 * reach + 1
    places = y * stride + x
    bounds = np.concatenate([[0], (places[1:] - places[:-1] > reach).nonzero()[0] + 1, [len(places)]])
    left, right = places[bounds[:-1]], places[bounds[1:] - 1]
    owner = _roots(len(left), *_touching(left, right, stride, reach)).repeat(bounds[1:] - bounds[:-1])
    sizes = np.bincount(owner)
    return owner.argsort(kind="stable"), sizes[sizes.nonzero()]


def connected(x: Ints, y: Ints, cell: int, reach: int = 1) -> Regions:
    order, sizes = group(x, y, reach)
    return Regions(x[order], y[order], sizes, cell)


def regions_at(lit: Ints, shape: tuple[int, ...], cell: int) -> tuple[Regions, Ints]:
    """The regions of an image of `shape`, from the flat indexes of its lit cells; and the cells' order."""
    share = len(lit) / (shape[0] * shape[1])
    if len(lit) > MAX_LIT_CELLS or share > MAX_LIT_SHARE:
        raise UnusableImageError(FLOODED(extent=f"{share:.0%} of it is lit"))
    y = lit // shape[1]
    x = lit - y * shape[1]
    order, sizes = group(x, y)
    return Regions(x[order], y[order], sizes, cell), order


def grey_of(pixels: Pixels, reuse: Pixels | None = None) -> Pixels:
    """If `reuse` has the right size, a colour image's grey is written over it."""
    return pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY, reuse)


def full_scale(pixels: Pixels) -> float:
    return float(np.iinfo(pixels.dtype).max)
