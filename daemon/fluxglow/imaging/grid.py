"""Flux-leakage scans that arrive as an array of numbers."""

import io
from dataclasses import replace

import numpy as np
from numpy.lib import format as npy

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Frame, Pixels, check_size
from fluxglow.imaging.causes import READINGS_MISSING


def as_grid(values: Pixels) -> Frame:
    if values.ndim != 2 or values.dtype.kind not in "biuf":
        raise UnusableImageError(f"the array is {values.dtype} of shape {values.shape}, not a 2-D grid")
    with np.errstate(invalid="ignore", over="ignore"):
        counts, numbers = values.astype(np.uint16, order="C"), values.astype(np.float32, order="C")
    if not np.isfinite(numbers).all():
        row, column = np.argwhere(~np.isfinite(numbers))[0] + 1
        raise UnusableImageError(f"the grid has no finite number in row {row}, column {column}")
    return Frame(counts if np.array_equal(counts, values) else numbers, grid=True)


def patched(values: Pixels, problem: str) -> Pixels:
    """Each missing reading repeats the last in its row, so that it reads as a sensor that stuck."""
    known = np.asarray(np.isfinite(values))
    if known.all():
        return values
    if not known.any():
        raise UnusableImageError(problem)
    last = np.maximum.accumulate(np.where(known, np.arange(values.shape[1]), -1), axis=1)
    last = np.where(last < 0, known.argmax(axis=1)[:, None], last)
    return np.where(
        known.any(axis=1, keepdims=True), np.take_along_axis(values, last, 1), np.median(values[known])
    )


def read_npy(data: bytes) -> Frame:
    file = io.BytesIO(data)
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    shape, fortran, dtype = read_header(file)
    sides = [side for side in shape if side != 1] if len(shape) > 2 else shape
    if len(sides) != 2 or dtype.kind not in "biuf":
        raise UnusableImageError(f"the array is {dtype} of shape {shape}, not a 2-D grid of numbers")
    check_size(sides[0], sides[1])
    values = np.frombuffer(data, dtype, sides[0] * sides[1], file.tell())
    values = values.reshape(sides, order="F" if fortran else "C")
    if (known := np.isfinite(values)).all():
        return as_grid(values)
    row, column = np.unravel_index(known.argmin(), known.shape)
    problem = f"the grid has no finite number in row {row + 1}, column {column + 1}"
    whole = patched(values, problem) if sides[0] <= sides[1] else patched(values.T, problem).T
    return replace(as_grid(whole), causes=(READINGS_MISSING(problem=problem),))
