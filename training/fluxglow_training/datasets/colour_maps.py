"""From the `colour_map` of a dataset.toml to the tables that a model carries."""

import re

import cv2
import matplotlib
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.imaging.layout import LEVELS

# Two levels this far apart must differ in colour, or the map cannot be read backwards.
_DISTINCT_LEVELS = 16


def _named(name: str) -> list[Pixels]:
    """Matplotlib's table of that name, and OpenCV's. An ending of `_r` reverses either."""
    ramp, forward = np.arange(LEVELS, dtype=np.uint8), name.lower().removesuffix("_r")
    tables = [
        matplotlib.colormaps[known](ramp / (LEVELS - 1), bytes=True)[:, :3]
        for known in matplotlib.colormaps
        if known.lower() == forward
    ][:1]
    if (code := getattr(cv2, f"COLORMAP_{forward.upper()}", None)) is not None:
        tables.append(cv2.applyColorMap(ramp, code).reshape(LEVELS, 3)[:, ::-1])
    if not tables:
        raise ValueError(
            f"{name!r} is not a colour map of matplotlib or OpenCV; "
            'list its colours from low to high instead, as in ["#000080", "#00ff00", "#800000"]'
        )
    return tables if forward == name.lower() else [table[::-1] for table in tables]


def _blended(stops: list[str]) -> Pixels:
    if len(stops) < 2 or not all(re.fullmatch("#[0-9a-fA-F]{6}", stop) for stop in stops):
        raise ValueError('give at least two colours, each like "#00ff00"')
    colours = np.array([list(bytes.fromhex(stop[1:])) for stop in stops])
    places = np.linspace(0, LEVELS - 1, len(stops))
    return np.rint([np.interp(np.arange(LEVELS), places, channel) for channel in colours.T]).T


def colour_tables(colour_map: str | list[str]) -> tuple[str, ...]:
    """Raises `ValueError` if the map is unknown, or gives one colour to levels that lie far apart."""
    tables = _named(colour_map) if isinstance(colour_map, str) else [_blended(colour_map)]
    for table in tables:
        first, second = np.nonzero((table[:, None] == table[None]).all(axis=2))
        if np.abs(first - second).max() >= _DISTINCT_LEVELS:
            raise ValueError("gives one colour to levels that lie far apart, so it cannot be read back")
    return tuple(table.astype(np.uint8).tobytes().hex() for table in tables)
