"""What only the models of formats 1 and 2 need. Their features must never change, so neither may this.

They also lack what later revisions added, which `ContrastSearch.revision` lists.
"""

from functools import cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Plane = NDArray[np.floating[Any]]


def from_format_1(stored: Any) -> Any:
    """Its settings had one description of a usable frame, and no views."""
    if not isinstance(stored, dict) or "usable" not in stored:
        return stored
    rest = {key: value for key, value in stored.items() if key != "usable"}
    return rest | {"views": [{"usable": stored["usable"]}]}


@cache
def _line_filters(across: float, along: float, count: int) -> list[Plane]:
    reach = int(2.5 * along)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    filters = []
    for angle in np.arange(count) * np.pi / count:
        turned = (x + 1j * y) * np.exp(-1j * angle)
        u, v = (turned.real / along) ** 2, (turned.imag / across) ** 2
        ridge, wide = (1 - v) * np.exp(-(v + u) / 2), np.exp(-v / 8 - u / 2)
        filters.append((ridge - wide * ridge.sum() / wide.sum()).astype(np.float32))  # blind to a flat area
    return filters


def lines_by_convolution(light: Plane, across: float, along: float, count: int) -> tuple[Plane, Plane]:
    """Format 1's line search: the best response of `count` directions, and the sum of all their sizes."""
    best, total = np.zeros((2, *light.shape), np.float32)
    for kernel in _line_filters(across, along, count):
        response = cv2.filter2D(light, -1, kernel)
        np.maximum(best, response, out=best)
        total += np.abs(response)
    return best, total
