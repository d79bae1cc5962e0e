"""The line search: faint contrast, added up along each of several directions."""

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.regions import Floats, Ints
from fluxglow.methods.fpi.released import lines_by_convolution

# Lengths are in cells.
ACROSS, ALONG = 1.3, 8.0  # deviations of the line filter
ANGLES = np.arange(12) * np.pi / 12
LEVEL = 4.3  # times the mean response nearby
SURROUND = 61
LEAST_RESPONSE = 1e-3  # keeps a blank area from making much of nothing
# Adding a picture to itself, moved by each of these in turn, is close to a blur of `ALONG`.
STRIDES = (2, 4, 6, 8, 11)
FIRST_BLUR = 1.19  # with the differences and the rounded strides that follow, it makes `ACROSS`
TILE = 256  # so small a tile stays in the processor's cache
TILE_MARGIN = 24  # as far as the strides reach


def _strides(angle: float) -> list[tuple[int, int]]:
    """Whole steps across and down. They add up to an even step, so that the blur has a middle cell."""
    steps = np.round(np.outer(STRIDES, [np.cos(angle), np.sin(angle)])).astype(int)
    exact = STRIDES[-1] * np.array([np.cos(angle), np.sin(angle)])
    steps[-1] += steps.sum(axis=0) % 2 * np.where(exact >= steps[-1], 1, -1)
    return [(across, down) for across, down in steps.tolist()]


_STRIDES = [_strides(angle) for angle in ANGLES]
_GAIN = 2 * np.pi * ACROSS**3 * ALONG / 2 ** len(STRIDES)  # to the scale of a convolution with a ridge


def _tile_by_strides(tile: Floats) -> tuple[Floats, Floats]:
    """The best response of any direction, and the sum of all their sizes. Both are good only inside the
    margin. In a flat array, a move is an offset.
    """
    width = tile.shape[1]
    soft = cv2.GaussianBlur(tile, (0, 0), FIRST_BLUR)
    level, upright, slant = (
        cv2.Sobel(soft, -1, across, down, ksize=size, scale=-_GAIN * share).ravel()
        for across, down, size, share in ((2, 0, 1, 0.5), (0, 2, 1, 0.5), (1, 1, 3, 0.25))
    )
    mean, lean = level + upright, upright - level
    best, total = np.zeros((2, tile.size), np.float32)
    for angle, strides in zip(ANGLES, _STRIDES, strict=True):
        response = mean + cv2.addWeighted(lean, np.cos(2 * angle), slant, -np.sin(2 * angle), 0).ravel()
        for across, down in strides:
            offset = abs(down * width + across)
            response = response[offset:] + response[:-offset]
        middle = slice((tile.size - len(response)) // 2, (tile.size + len(response)) // 2)
        np.maximum(best[middle], response, out=best[middle])
        total[middle] += np.abs(response, out=response)
    return best.reshape(tile.shape), total.reshape(tile.shape)


def _by_strides(light: Floats) -> tuple[Floats, Floats]:
    padded = np.pad(light, TILE_MARGIN, "reflect")
    best, total = np.empty((2, *light.shape), np.float32)
    inner, side = np.s_[TILE_MARGIN:-TILE_MARGIN, TILE_MARGIN:-TILE_MARGIN], TILE + 2 * TILE_MARGIN
    for top in range(0, light.shape[0], TILE):
        for left in range(0, light.shape[1], TILE):
            own = _tile_by_strides(padded[top : top + side, left : left + side])
            best[top : top + TILE, left : left + TILE] = own[0][inner]
            total[top : top + TILE, left : left + TILE] = own[1][inner]
    return best, total


def line_response(cells: Pixels, sign: float, revision: int) -> tuple[Floats, Floats]:
    """For each cell: the response of the best direction, and the level over which it lies on a line."""
    # On a log scale a mark has one contrast however brightly it is lit.
    light = cells.astype(np.float32)
    light += np.float32(0.05 * cv2.mean(cells)[0] + 1)
    np.log(light, out=light)
    light *= sign
    best, total = (
        _by_strides(light) if revision > 1 else lines_by_convolution(light, ACROSS, ALONG, len(ANGLES))
    )
    level = np.asarray(cv2.blur(total, (SURROUND, SURROUND), light), np.float32)
    level *= LEVEL / len(ANGLES)
    level += LEVEL * LEAST_RESPONSE
    return best, level


def lit_lines(cells: Pixels, sign: float, revision: int) -> tuple[Ints, Floats]:
    """The flat index and the contrast of each cell that lies on a line."""
    best, level = line_response(cells, sign, revision)
    lit = np.flatnonzero(best > level)
    return lit, best.ravel()[lit] / level.ravel()[lit]
