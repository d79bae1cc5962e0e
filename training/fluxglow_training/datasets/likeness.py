"""Telling an image that was saved again, resized, brightened, turned or trimmed from another one.

Two parts of one shape look alike, so shapes are no guide. What only copies share is their grain: whether
each small patch is lighter or darker than the patches round it.
"""

import base64
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.imaging.decode import read_frame
from fluxglow.imaging.layout import AS_STORED, ScanLayout

Square = NDArray[np.float32]

_SIDE = 96
_SPARSE = slice(1, None, 3)  # of a side: the cells that a model keeps. They stay so when it is turned
_FLAT = 1e-4  # of the thumbnail's range; a cell that differs less from its neighbours has no grain
_FAINT = 0.6  # this share of the cells is left out, since JPEG wipes the grain off a dark background
# Grain agrees from -1 to 1. Copies of photographs gave about 0.5 or more, and other parts 0.33 or less.
COPIED_PHOTOGRAPH = 0.45
COPIED_SCAN = 0.9  # one probe's scans of different welds gave up to 0.82
_CERTAIN = 0.95  # even where it does not stand out, since there may be many copies of one image
_STANDS_OUT = 0.25  # above the best tenth of the others, since many photographs share a fixture or backdrop
_MOST_TRIMMED = 0.12  # of a side, for a copy to be sought in a model's likenesses
_SHIFT_STEP = 0.6  # of a cell, between the places that are tried for a trimmed copy
_TRIED = 2  # of the photographs that look most alike, this many are laid over each other


class Thumbnail(NamedTuple):
    small: Square
    size: tuple[int, int]  # the image's width and height


@lru_cache(4096)
def _thumbnail(image: Path, scan: ScanLayout | None, version: tuple[int, int]) -> Thumbnail:
    pixels = read_frame(image, scan or AS_STORED).pixels
    # JPEG keeps brightness faithfully, but blurs each colour.
    grey = (pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)).astype(np.float32)
    small = cv2.resize(grey, np.minimum(grey.shape[::-1], _SIDE).tolist(), interpolation=cv2.INTER_AREA)
    small = cv2.resize(small, (_SIDE, _SIDE))  # by area, an enlargement would have flat blocks and no grain
    if scan:  # each sensor draws the same stripe in every scan
        small = small - small.mean(axis=0) - small.mean(axis=1, keepdims=True)
    small = np.asarray((small - small.min()) / (np.ptp(small) or 1), np.float32)
    return Thumbnail(small, (grey.shape[1], grey.shape[0]))


def thumbnail(image: Path, scan: ScanLayout | None = None) -> Thumbnail:
    """`scan` is the file's layout, if it is no photograph."""
    status = image.stat()
    return _thumbnail(image.resolve(), scan, (status.st_size, status.st_mtime_ns))


def _grain(small: Square) -> Square:
    detail = small - cv2.blur(small, (3, 3))
    strength = np.abs(detail)
    least = max(_FLAT, np.sort(strength, axis=None)[round(_FAINT * strength.size)])
    return np.asarray(np.sign(detail) * (strength > least), np.float32)


def _turns(square: Square) -> list[Square]:
    return [np.ascontiguousarray(np.rot90(side, turn)) for side in (square, square.T) for turn in range(4)]


def _directions(squares: Sequence[Square]) -> NDArray[np.float32]:
    flat = np.reshape(squares, (len(squares), -1))
    return np.asarray(flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-6), np.float32)


def _agreement(square: Square, others: NDArray[np.float32]) -> NDArray[np.float32]:
    """With each of the `_directions` of others, the cosine in each of the eight turns of `square`."""
    return others @ _directions(_turns(square)).T


def _kept_grain(small: Square) -> Square:
    return _grain(small)[_SPARSE, _SPARSE]


def likeness(image: Thumbnail) -> str:
    """An image's size and grain, for a model to keep."""
    grain = _kept_grain(image.small)
    packed = base64.b64encode(np.packbits([grain > 0, grain < 0]).tobytes()).decode()
    return f"{image.size[0]} {image.size[1]} {packed}"


def _unpacked(fields: Sequence[list[str]]) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """The sizes of some likenesses, and the `_directions` of their grain."""
    side = len(range(_SIDE)[_SPARSE])
    bits = np.unpackbits(np.frombuffer(b"".join(base64.b64decode(each[2]) for each in fields), np.uint8))
    lighter, darker = bits.reshape(-1, 2, side, side).astype(np.float32).swapaxes(0, 1)
    return np.array([each[:2] for each in fields], np.int64), _directions(list(lighter - darker))


def _untrimmed(image: Thumbnail, whole: NDArray[np.int64]) -> Iterator[Square]:
    """Its grain, for each place at which it may have lain in an image of the `whole` size."""
    share = np.divide(image.size, whole)
    shifts = (np.linspace(0, gap, 1 + round(gap / _SHIFT_STEP)) for gap in (1 - share) * _SIDE)
    for shift in product(*shifts):
        yield _kept_grain(_warped(image.small, np.column_stack([np.diag(share), shift + (share - 1) / 2])))


def _stands_out(scores: NDArray[np.float32], copy: float) -> float:
    """The least that counts as a copy, among one image's scores."""
    rank = max(4, len(scores) // 10)
    usual = float(np.sort(scores)[-rank]) if len(scores) >= rank else 0
    return min(max(copy, usual + _STANDS_OUT), _CERTAIN)


def are_copies(images: Sequence[Thumbnail], likenesses: Sequence[str], copy: float) -> list[bool]:
    """Whether each agrees with one of the `likenesses` as a `copy` does."""
    if not (fields := [each for each in map(str.split, likenesses) if len(each) == 3]):
        return [False] * len(images)
    (sizes, known), found = _unpacked(fields), []
    for image in images:
        scores = _agreement(_kept_grain(image.small), known).max(axis=1)
        for whole in np.unique(sizes, axis=0):
            if 1 - _MOST_TRIMMED <= min(share := image.size / whole) < 1 and max(share) <= 1:
                own = (sizes == whole).all(axis=1)
                placed = known[own] @ _directions(list(_untrimmed(image, whole))).T
                scores[own] = np.maximum(scores[own], placed.max(axis=1))
        found.append(scores.max() >= _stands_out(scores, copy))
    return found


def _warped(small: Square, warp: cv2.typing.MatLike, flags: int = 0) -> Square:
    flags |= cv2.INTER_CUBIC
    return np.asarray(cv2.warpAffine(small, warp, small.shape, flags=flags, borderMode=cv2.BORDER_REPLICATE))


def _laid_over(moved: Square, fixed: Square) -> float:
    """The agreement of their grain, once the first is shifted and stretched to fit."""
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-4)
    try:
        _, warp = cv2.findTransformECC(fixed, moved, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, stop)
    except cv2.error:  # they do not fit at all
        return 0
    fitted = _warped(moved, warp, cv2.WARP_INVERSE_MAP)
    return float(_agreement(_grain(fitted), _directions([_grain(fixed)]))[0, 0])


def near_copies(
    images: Sequence[Thumbnail], specimens: Sequence[str], copy: float
) -> Iterator[tuple[int, int]]:
    """The pairs that are one image under two specimen names. A pair may come twice."""
    thumbnails = [image.small for image in images]
    grains = list(map(_kept_grain, thumbnails))
    coarse = [cv2.resize(small, (24, 24), interpolation=cv2.INTER_AREA) for small in thumbnails]
    shapes = [np.asarray(small - cv2.blur(small, (9, 9)), np.float32) for small in coarse]
    all_grains, all_shapes, names = _directions(grains), _directions(shapes), np.array(specimens)
    for at, specimen in enumerate(specimens):
        by_grain = _agreement(grains[at], all_grains).max(axis=1)
        by_shape = _agreement(shapes[at], all_shapes)
        others = np.flatnonzero(names != specimen)
        least = _stands_out(by_grain[others], copy)
        yield from ((at, int(other)) for other in others[by_grain[others] >= least])
        for other in others[np.argsort(-by_shape[others].max(axis=1))[:_TRIED]]:
            turned = _turns(thumbnails[at])[by_shape[other].argmax()]
            if by_grain[other] < least <= _laid_over(turned, thumbnails[other]):
                yield at, int(other)
