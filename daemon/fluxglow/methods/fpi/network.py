"""A pretrained network's view of a frame: for each patch, the log-odds that it shows a crack.

The network sees the whole part if that is quick enough, and otherwise windows round the likeliest marks.
Training and the station both cut and level their windows here.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.artifacts.model import Graph
from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.contrast import Marks, binned
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.regions import Floats, Ints, Regions
from fluxglow.methods.fpi.sampling import values_at
from fluxglow.methods.fpi.settings import NetworkSettings
from fluxglow.runtime.cores import on_all_cores

Plane = NDArray[np.float32]

STRIDE = 8  # points of the network's input from one patch to the next
LEVEL_SAMPLES = 200  # each way, from which a frame's mean level is taken
BATCH = 8  # windows at a time, which stay in the processor's cache
POOLS = (3, 7)  # sides, in patches, of the squares over which evidence is averaged


@dataclass(frozen=True)
class Windows:
    """Rectangles of one size. Places and sizes are in patches."""

    corners: Ints  # the row and the column of each
    size: tuple[int, int]
    grid: tuple[int, int]  # of the whole frame
    patch_px: int

    def slices(self) -> Iterator[tuple[slice, slice]]:
        for row, column in self.corners.tolist():
            yield np.s_[row : row + self.size[0], column : column + self.size[1]]

    def crops(self, pixels: Pixels) -> Pixels:
        """In points of the network's input: windows by rows by columns by colours."""
        (rows, columns), side = self.size, self.patch_px
        crops = [
            binned(pixels[y : y + rows * side, x : x + columns * side], side // STRIDE)
            for y, x in (self.corners * side).tolist()
        ]
        return np.array(crops).reshape(len(crops), rows * STRIDE, columns * STRIDE, -1)

    def cut(self, pixels: Pixels) -> Plane:
        """The network's input, as windows by RGB by rows by columns.

        Levels are relative to the frame's mean, so that exposure does not matter. The inverse hyperbolic
        sine is linear in the shadows and logarithmic in a glow, and the mean becomes about 0.
        """
        step = max(1, min(pixels.shape[:2]) // LEVEL_SAMPLES)
        levels = np.moveaxis(self.crops(pixels), 3, 1).astype(np.float32, order="C")
        levels /= np.float32(pixels[::step, ::step].mean() + 1e-3)
        levels = np.float32(2.5) * (np.arcsinh(levels) - np.float32(np.arcsinh(1)))
        return np.ascontiguousarray(np.broadcast_to(levels, (len(levels), 3, *levels.shape[2:])))

    def seen_by(self, network: Graph, pixels: Pixels) -> "CrackMap":
        windows = self.cut(pixels)
        batches = np.array_split(windows, -(-len(windows) // BATCH))
        return self.paste(np.concatenate(on_all_cores(network.answer, batches)))

    def paste(self, answers: Sequence[Floats] | Floats) -> "CrackMap":
        """Where windows overlap, the higher answer stands."""
        log_odds = np.full(self.grid, np.nan, np.float32)
        for place, answer in zip(self.slices(), answers, strict=True):
            np.fmax(log_odds[place], answer.reshape(self.size), out=log_odds[place])
        return CrackMap(log_odds, self.patch_px)


def _round_marks(marks: Marks, grid: Ints, patch_px: int, settings: NetworkSettings) -> Ints:
    """The corners of windows round the marks that are strongest and most like lines."""
    regions, side = marks.regions, np.minimum(settings.window_px // STRIDE, grid)
    if not len(regions):
        return np.zeros((1, 2), np.int64)
    slenderness = np.hypot(*regions.boxes[:, 2:].T) ** 2 / regions.sizes
    middles = regions.centres[regions.starts + regions.sizes // 2] / patch_px
    places = np.minimum(np.column_stack([middles.imag, middles.real]).astype(np.int64), grid - 1)
    covered, corners = np.zeros(grid, bool), list[Ints]()
    for place in places[np.argsort(-slenderness * np.sqrt(marks.strength), kind="stable")]:
        if len(corners) == settings.most_windows:
            break
        if not covered[tuple(place)]:
            corners.append(np.clip(place - side // 2, 0, grid - side))
            (top, left), (bottom, right) = np.maximum(place - side // 4, 0), place + side // 4
            covered[top:bottom, left:right] = True
    return np.array(corners)


def choose_windows(
    shape: tuple[int, ...], marks: Callable[[], Marks], part: PlacedPart | None, settings: NetworkSettings
) -> Windows:
    """`marks` is asked only if the part is too large to be seen whole."""
    patch_px = STRIDE * settings.reduction
    grid = np.array(shape[:2]) // patch_px
    corner, end = np.zeros(2, np.int64), grid
    if part:
        points, margin = np.vstack(part.outline)[:, ::-1] // patch_px, settings.window_px // STRIDE // 4
        corner = np.clip(points.min(axis=0) - margin, 0, grid - 1)
        end = np.clip(points.max(axis=0) + margin + 1, corner + 1, grid)
    corners, size = corner[None], end - corner
    if size.prod() * STRIDE**2 > settings.whole_px:
        corners = _round_marks(marks(), grid, patch_px, settings)
        size = np.minimum(settings.window_px // STRIDE, grid)
    return Windows(corners, (int(size[0]), int(size[1])), (int(grid[0]), int(grid[1])), patch_px)


@dataclass(frozen=True)
class CrackMap:
    log_odds: Plane  # NaN where the network did not look
    patch_px: int

    @cached_property
    def _filled(self) -> Plane:
        return np.nan_to_num(self.log_odds, nan=float(np.nanmin(self.log_odds)))

    def _patches(self, regions: Regions) -> tuple[Ints, Ints]:
        """The row and the column of the patch in which each cell lies."""
        places, (rows, columns) = regions.centres / self.patch_px, self.log_odds.shape
        y, x = (np.round(axis).astype(np.int64) for axis in (places.imag, places.real))
        return np.minimum(y, rows - 1), np.minimum(x, columns - 1)

    def summits(self, regions: Regions) -> Floats:
        """For each region, the highest mean of two adjoining patches on it or next to it."""
        if not len(regions):
            return np.empty(0)
        around = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
        pairs = (self._filled + cv2.dilate(self._filled, around)) / 2
        return regions.highest(cv2.dilate(pairs, np.ones((3, 3), np.uint8))[self._patches(regions)])

    def describe(self, regions: Regions) -> dict[str, Floats]:
        """Each rises with the network's belief. A candidate that it did not see gets even odds."""
        filled, (y, x) = self._filled, self._patches(regions)
        looked = ~np.isnan(self.log_odds[y, x])
        along, count = values_at(filled, regions.centres / self.patch_px), regions.total(looked)
        columns = {
            "network_peak": regions.highest(along),
            "network_mean": regions.total(along * looked) / np.maximum(count, 1),
        }
        peak = regions.highest(np.arange(len(along)) * (along == columns["network_peak"][regions.owner]))
        for side in POOLS:
            # The mean of the likeliest patches nearby, as many as a line through the square would cross.
            near = np.lib.stride_tricks.sliding_window_view(
                np.pad(filled, side // 2, "reflect"), (side, side)
            )
            squares = near[y[peak], x[peak]].reshape(len(regions), -1)
            columns[f"network_nearby_{side}"] = np.sort(squares)[:, -2 * side :].mean(axis=1)
        return {name: np.where(count > 0, values, 0) for name, values in columns.items()}

    def hot_areas(self, level: float, most: int) -> Iterator[tuple[tuple[int, int], NDArray[np.uint8]]]:
        """The corner and the mask of each area over `level`, in patches, the likeliest first."""
        count, labels, boxes, _ = cv2.connectedComponentsWithStats((self.log_odds > level).view(np.uint8))
        peaks = np.full(count, -np.inf)
        np.maximum.at(peaks, labels[labels > 0].astype(np.int64), self.log_odds[labels > 0])
        for label in np.argsort(-peaks[1:], kind="stable")[:most] + 1:
            x, y, width, height = boxes[label, :4].tolist()
            yield (y, x), (labels[y : y + height, x : x + width] == label).view(np.uint8)
