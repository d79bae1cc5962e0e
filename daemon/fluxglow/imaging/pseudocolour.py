"""Pseudo-colour pictures back to their levels. Greying one would fold high and low fields together."""

from collections.abc import Iterable, Sequence
from functools import cache
from importlib.resources import files
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Pixels

_OPENCV_MAPS = ("JET", "TURBO", "PARULA", "VIRIDIS", "PLASMA", "INFERNO", "MAGMA", "CIVIDIS")
_PROBES = 64
# How far in RGB a pixel may lie from a stated map. JPEG strays about this far; axes and text, much farther.
_OFF_THE_MAP = 48
_COLOURS_AT_ONCE = 4096
_SAME_LEVEL = 2  # two libraries' tables of one map differ by this much


def _packed(rgb: Pixels) -> NDArray[np.int32]:
    wide = rgb.astype(np.int32)
    return wide[..., 0] << 16 | wide[..., 1] << 8 | wide[..., 2]


def _tables() -> list[tuple[str, Pixels]]:
    ramp = np.arange(256, dtype=np.uint8)
    opencv = [
        (name, cv2.applyColorMap(ramp, getattr(cv2, f"COLORMAP_{name}"))[..., ::-1]) for name in _OPENCV_MAPS
    ]
    lines = files(__package__).joinpath("matplotlib_maps.txt").read_text().splitlines()
    pairs = (line.split() for line in lines if line[0] != "#")
    matplotlib = [(name, np.frombuffer(bytes.fromhex(table), np.uint8)) for name, table in pairs]
    return [(name.lower(), table.reshape(256, 3)) for name, table in opencv + matplotlib]


class _ColourMap(NamedTuple):
    name: str
    colours: NDArray[np.int32]  # packed and sorted
    levels: NDArray[np.uint8]  # a colour that several levels share has the middle one

    def look_up(self, packed: Pixels) -> Pixels | None:
        at = np.minimum(np.searchsorted(self.colours, packed), len(self.colours) - 1)
        return self.levels[at] if np.array_equal(self.colours[at], packed) else None


@cache
def _maps() -> list[_ColourMap]:
    maps = []
    for name, table in _tables():
        colours, first, count = np.unique(_packed(table), return_index=True, return_counts=True)
        maps.append(_ColourMap(name, colours, (first + (count - 1) // 2).astype(np.uint8)))
    return maps


def _exact_readings(rgb: Pixels) -> dict[str, Pixels]:
    """By the name of each known map that has every colour of `rgb`. A photograph fails on a few probes."""
    flat = rgb.reshape(-1, 3)
    probes = _packed(flat[:: max(1, len(flat) // _PROBES)])
    likely = [each for each in _maps()[::-1] if each.look_up(probes) is not None]
    return {each.name: levels for each in likely if (levels := each.look_up(_packed(rgb))) is not None}


def map_name(pictures: Iterable[Pixels]) -> str | None:
    """That of the one known map in which all the pictures are exactly painted."""
    names = {each.name for each in _maps()}
    for pixels in pictures:
        coloured = pixels.ndim == 3 and pixels.shape[2] >= 3 and pixels.dtype == np.uint8
        if not (names := names.intersection(_exact_readings(pixels[..., :3]) if coloured else ())):
            break
    return names.pop() if len(names) == 1 else None


def invert(rgb: Pixels) -> Pixels | None:
    """The 8-bit levels, if every pixel of `rgb` is exactly a colour of one known map.

    Only models from before format 3 use this. See `layout.as_released`.
    """
    readings = list(_exact_readings(rgb).values())[::-1]
    if any(cv2.absdiff(readings[0], other).max() > _SAME_LEVEL for other in readings[1:]):
        raise UnusableImageError("the picture's few colours fit several colour maps; save it as grey")
    return readings[0] if readings else None


def _nearest(colours: Pixels, table: str) -> tuple[Pixels, Pixels]:
    """For each colour, the level of the nearest in the table (of equals, the middle), and how far that is."""
    known = np.frombuffer(bytes.fromhex(table), np.uint8).reshape(-1, 3).astype(np.float32)
    levels, distances = [], []
    for start in range(0, len(colours), _COLOURS_AT_ONCE):
        some = colours[start : start + _COLOURS_AT_ONCE].astype(np.float32)
        squares = (some**2).sum(axis=1)[:, None] - 2 * some @ known.T + (known**2).sum(axis=1)
        levels.append((squares.argmin(axis=1) + len(known) - 1 - squares[:, ::-1].argmin(axis=1)) // 2)
        distances.append(np.sqrt(squares.min(axis=1)))
    return np.concatenate(levels).astype(np.uint8), np.concatenate(distances)


def invert_stated(pixels: Pixels, tables: Sequence[str]) -> Pixels:
    """The 8-bit levels of a picture that is known to be painted in one of `tables`, if not exactly."""
    if pixels.dtype != np.uint8:
        raise UnusableImageError("the picture is not 8-bit, as one in the stated colour map would be")
    rgb = np.dstack([pixels] * 3) if pixels.ndim == 2 else pixels
    _, first, which = np.unique(_packed(rgb).ravel(), return_index=True, return_inverse=True)
    readings = [_nearest(rgb.reshape(-1, 3)[first], table) for table in tables]
    levels, distances = min(readings, key=lambda reading: reading[1].mean())
    if distances.max() > _OFF_THE_MAP:
        y, x = divmod(int(first[distances.argmax()]), rgb.shape[1])
        raise UnusableImageError(
            f"the pixel at {x}, {y} is #{rgb[y, x].tobytes().hex()}, which is not in the stated colour map; "
            "save the scan in that map, without axes, text or a legend"
        )
    return np.asarray(levels[which].reshape(rgb.shape[:2]))
