"""Pseudo-colour pictures back to their levels. Greying one would fold high and low fields together."""

from functools import cache
from importlib.resources import files

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels
from fluxglow.errors import UnusableImageError

_OPENCV_MAPS = ("JET", "TURBO", "PARULA", "VIRIDIS", "PLASMA", "INFERNO", "MAGMA", "CIVIDIS")
_PROBES = 64
_SAME_LEVEL = 2  # two libraries' tables of one map differ by this much


def _packed(rgb: Pixels) -> NDArray[np.int32]:
    wide = rgb.astype(np.int32)
    return wide[..., 0] << 16 | wide[..., 1] << 8 | wide[..., 2]


def _tables() -> list[Pixels]:
    ramp = np.arange(256, dtype=np.uint8)
    ours = [cv2.applyColorMap(ramp, getattr(cv2, f"COLORMAP_{name}"))[..., ::-1] for name in _OPENCV_MAPS]
    lines = files(__package__).joinpath("matplotlib_maps.txt").read_text().splitlines()
    theirs = [np.frombuffer(bytes.fromhex(line.split()[1]), np.uint8) for line in lines if line[0] != "#"]
    return [table.reshape(256, 3) for table in ours + theirs]


@cache
def _maps() -> list[tuple[NDArray[np.int32], NDArray[np.uint8]]]:
    """Each map's colours, sorted, and their levels. A colour shared by several levels gets the middle."""
    maps = []
    for table in _tables():
        colours, first, count = np.unique(_packed(table), return_index=True, return_counts=True)
        maps.append((colours, (first + (count - 1) // 2).astype(np.uint8)))
    return maps


def _look_up(packed: Pixels, colours: NDArray[np.int32], levels: NDArray[np.uint8]) -> Pixels | None:
    at = np.minimum(np.searchsorted(colours, packed), len(colours) - 1)
    return levels[at] if np.array_equal(colours[at], packed) else None


def invert(rgb: Pixels) -> Pixels | None:
    """The 8-bit levels, if every pixel of `rgb` is exactly a colour of one known map."""
    flat = rgb.reshape(-1, 3)
    probes = _packed(flat[:: max(1, len(flat) // _PROBES)])
    likely = [each for each in _maps() if _look_up(probes, *each) is not None]
    if not likely:
        return None
    packed = _packed(rgb)
    readings = [levels for each in likely if (levels := _look_up(packed, *each)) is not None]
    if any(cv2.absdiff(readings[0], other).max() > _SAME_LEVEL for other in readings[1:]):
        raise UnusableImageError("the picture's few colours fit several colour maps; save it as grey")
    return readings[0] if readings else None
