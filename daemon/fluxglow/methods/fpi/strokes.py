"""Cells as a stroke: its course from end to end, and the fragments that carry it on.

Cells and points are complex numbers, x + iy.
"""

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.methods.fpi.regions import Regions, connected

Points = NDArray[np.complex128]

GAP = 6  # cells across which fragments are joined


def pieces(cells: Points, reach: int) -> list[Points]:
    """`cells`, split wherever they are more than `reach` apart."""
    places = np.sort(cells.imag.astype(np.int64) << 32 | cells.real.astype(np.int64))
    places = places[np.append(True, places[1:] != places[:-1])]
    found = connected(places & 0xFFFFFFFF, places >> 32, 1, reach)
    return [found.cells(index) for index in range(len(found))]


def bridged(cells: Points) -> Points:
    """With straight bridges that make one piece of them."""
    joined, *rest = sorted(pieces(cells, 1), key=len, reverse=True)
    while rest:
        # A sample of each piece is enough to place a bridge, and bounds the work.
        ours = joined[:: len(joined) // 400 + 1]
        samples = [piece[:: len(piece) // 400 + 1] for piece in rest]
        theirs = np.concatenate(samples)
        here, there = np.unravel_index(np.abs(ours[:, None] - theirs).argmin(), (len(ours), len(theirs)))
        nearest = int(np.searchsorted(np.cumsum([len(sample) for sample in samples]), there, side="right"))
        bridge = np.linspace(ours[here], theirs[there], 2 * int(abs(ours[here] - theirs[there])) + 2).round()
        joined = np.concatenate([joined, bridge, rest.pop(nearest)])
    return joined


def _farthest_path(places: list[int], start: int, stride: int) -> list[int]:
    """The shortest way back to `start` from the place that is farthest from it."""
    steps = (1, -1, stride, -stride, stride + 1, stride - 1, 1 - stride, -1 - stride)
    unreached, came_from, queue = set(places) - {start}, {}, [start]
    for place in queue:
        for step in steps:
            if place + step in unreached:
                unreached.remove(beside := place + step)
                came_from[beside] = place
                queue.append(beside)
    path = [queue[-1]]
    while path[-1] != start:
        path.append(came_from[path[-1]])
    return path


def course(cells: Points) -> Points:
    """The longest way through `cells`, round bends and over gaps."""
    spread = cells - cells.mean()
    axis = np.exp(0.5j * np.angle((spread**2).sum()))
    along = (spread / axis).real
    if np.ptp(along) < 2 * np.ptp((spread / axis).imag) + 4 and cv2.contourArea(_hull(cells)) < 1.2 * len(
        cells
    ):
        # A solid blob has no course but its long axis.
        return np.asarray(cells.mean() + axis * np.linspace(along.min() - 0.25, along.max() + 0.25, 3))
    whole = bridged(cells)
    stride = int(whole.real.max()) + 2
    places = (whole.imag * stride + whole.real).astype(np.int64).tolist()
    end = _farthest_path(places, places[0], stride)[0]
    y, x = np.divmod(_farthest_path(places, end, stride), stride)
    return np.asarray(x + 1j * y)


def _hull(cells: Points) -> NDArray[np.int32]:
    return np.asarray(cv2.convexHull(np.column_stack([cells.real, cells.imag]).astype(np.int32)), np.int32)


def _extended(path: Points, by: int) -> Points:
    """With `by` more points at each end, mirrored through that end. `np.pad` takes four times as long."""
    while by > 0:
        count = min(by, len(path) - 1)
        before, after = path[1 : count + 1][::-1], path[-count - 1 : -1][::-1]
        path, by = np.concatenate([2 * path[0] - before, path, 2 * path[-1] - after]), by - count
    return path


def evenly(path: Points, smoothing: float) -> Points:
    """`path` at steps of about 1, smoothed over `smoothing` steps with its ends kept in place."""
    reached = np.concatenate([[0], np.abs(path[1:] - path[:-1]).cumsum()])
    even = np.interp(np.linspace(0, reached[-1], int(reached[-1]) + 2), reached, path)
    half = int(3 * smoothing)
    bell = np.exp(-((np.arange(-half, half + 1) / smoothing) ** 2) / 2)
    return np.convolve(_extended(even, half), bell / bell.sum(), "valid")


def length_of(path: Points) -> float:
    return float(np.abs(path[1:] - path[:-1]).sum())


def _ahead(others: Regions, tip: complex, heading: complex, reach: int) -> Points:
    """The cells of `others` in a narrow fan beyond `tip`."""
    near = np.flatnonzero(
        (np.abs(others.x - int(tip.real)) <= reach) & (np.abs(others.y - int(tip.imag)) <= reach)
    )
    places = others.x[near] + 1j * others.y[near]
    ahead = (places - tip) * np.exp(-1j * np.angle(heading))
    return np.asarray(places[(ahead.real > 0) & (np.abs(ahead.imag) < 1.5 + 0.4 * ahead.real)])


def carried_on(cells: Points, marks: Regions, calls: Regions) -> Points:
    """`cells`, with those that lie straight ahead of either end.

    The faint tail of a crack is often one of the `marks` that are too slight to be called. Another of the
    `calls` is joined over a wider gap, the longer the crack is.
    """
    path = evenly(course(cells), 2)
    reach, added = max(len(path), GAP), [cells]
    for tip, inner in ((path[0], path[:11][-1]), (path[-1], path[-11:][0])):
        start = cells[np.abs(cells - tip).argmin()]
        for others, gap in ((marks, GAP), (calls, min(max(GAP, len(path) // 3), 4 * GAP))):
            if len(ahead := _ahead(others, tip, tip - inner, reach)):
                added += [bridged(piece) for piece in pieces(np.append(ahead, start), gap) if start in piece]
    return np.concatenate(added)
