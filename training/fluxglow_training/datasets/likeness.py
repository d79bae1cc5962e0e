"""Telling an image that was saved again, resized, brightened, turned or trimmed from another one.

Two parts of one shape look alike, so shapes are no guide. What only copies share is their grain: whether
each small patch is lighter or darker than the patches round it.
"""

import base64
from collections.abc import Iterator, Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.imaging.decode import read_frame
from fluxglow.imaging.layout import AS_STORED, ScanLayout

Thumbnail = NDArray[np.float32]

_SIDE = 96
_SPARSE = slice(1, None, 3)  # of a side: the cells that a model keeps. They stay so when it is turned
_FLAT = 1e-4  # of the thumbnail's range; a cell that differs less from its neighbours has no grain
# Grain agrees from -1 to 1. On public photographs, copies gave 0.5 or more, and other parts under 0.2.
COPIED_PHOTOGRAPH = 0.45
COPIED_SCAN = 0.85  # one probe's scans of different welds gave under 0.8, and rounded copies over 0.9
_CERTAIN = 0.99
_STANDS_OUT = 0.25  # above the best tenth of the others, since many photographs share a fixture or backdrop
_TRIED = 2  # of the photographs that look most alike, this many are laid over each other


@lru_cache(4096)
def _thumbnail(image: Path, scan: ScanLayout | None, version: tuple[int, int]) -> Thumbnail:
    pixels = read_frame(image, scan or AS_STORED).pixels
    green = (pixels if pixels.ndim == 2 else pixels[..., 1]).astype(np.float32)
    small = cv2.resize(green, np.minimum(green.shape[::-1], _SIDE).tolist(), interpolation=cv2.INTER_AREA)
    small = cv2.resize(small, (_SIDE, _SIDE))  # by area, an enlargement would have flat blocks and no grain
    if scan:  # each sensor draws the same stripe in every scan
        small = small - small.mean(axis=0) - small.mean(axis=1, keepdims=True)
    return np.asarray((small - small.min()) / (np.ptp(small) or 1), np.float32)


def thumbnail(image: Path, scan: ScanLayout | None = None) -> Thumbnail:
    """`scan` is the file's layout, if it is no photograph."""
    status = image.stat()
    return _thumbnail(image.resolve(), scan, (status.st_size, status.st_mtime_ns))


def _grain(small: Thumbnail) -> Thumbnail:
    detail = small - cv2.blur(small, (3, 3))
    return np.asarray(np.sign(detail) * (np.abs(detail) > _FLAT), np.float32)


def _turns(square: Thumbnail) -> list[Thumbnail]:
    return [np.ascontiguousarray(np.rot90(side, turn)) for side in (square, square.T) for turn in range(4)]


def _directions(squares: Sequence[Thumbnail]) -> NDArray[np.float32]:
    flat = np.reshape(squares, (len(squares), -1))
    return np.asarray(flat / np.maximum(np.linalg.norm(flat, axis=1, keepdims=True), 1e-6), np.float32)


def _agreement(square: Thumbnail, others: NDArray[np.float32]) -> NDArray[np.float32]:
    """With each of the `_directions` of others, the cosine in each of the eight turns of `square`."""
    return others @ _directions(_turns(square)).T


def _kept_grain(small: Thumbnail) -> Thumbnail:
    return _grain(small)[_SPARSE, _SPARSE]


def likeness(small: Thumbnail) -> str:
    """An image's grain, for a model to keep."""
    grain = _kept_grain(small)
    return base64.b64encode(np.packbits([grain > 0, grain < 0]).tobytes()).decode()


def _stands_out(scores: NDArray[np.float32], copy: float) -> float:
    """The least that counts as a copy, among one image's scores."""
    rank = max(4, len(scores) // 10)
    usual = float(np.sort(scores)[-rank]) if len(scores) >= rank else 0
    return min(max(copy, usual + _STANDS_OUT), _CERTAIN)


def are_copies(thumbnails: Sequence[Thumbnail], likenesses: Sequence[str], copy: float) -> list[bool]:
    """Whether each agrees with one of the `likenesses` as a `copy` does. Trimmed ones are missed."""
    if not likenesses:
        return [False] * len(thumbnails)
    side = len(range(_SIDE)[_SPARSE])
    bits = np.unpackbits(np.frombuffer(b"".join(map(base64.b64decode, likenesses)), np.uint8))
    lighter, darker = bits.reshape(-1, 2, side, side).astype(np.float32).swapaxes(0, 1)
    known = _directions(list(lighter - darker))
    scores = (_agreement(_kept_grain(small), known).max(axis=1) for small in thumbnails)
    return [own.max() >= _stands_out(own, copy) for own in scores]


def _laid_over(moved: Thumbnail, fixed: Thumbnail) -> float:
    """The agreement of their grain, once the first is shifted and stretched to fit."""
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-4)
    try:
        _, warp = cv2.findTransformECC(fixed, moved, np.eye(2, 3, dtype=np.float32), cv2.MOTION_AFFINE, stop)
    except cv2.error:  # they do not fit at all
        return 0
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    fitted = cv2.warpAffine(moved, warp, fixed.shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    return float(_agreement(_grain(np.asarray(fitted, np.float32)), _directions([_grain(fixed)]))[0, 0])


def near_copies(
    thumbnails: Sequence[Thumbnail], specimens: Sequence[str], copy: float
) -> Iterator[tuple[int, int]]:
    """The pairs that are one image under two specimen names. A pair may come twice."""
    grains = list(map(_kept_grain, thumbnails))
    coarse = [cv2.resize(small, (24, 24), interpolation=cv2.INTER_AREA) for small in thumbnails]
    shapes = [np.asarray(small - cv2.blur(small, (9, 9)), np.float32) for small in coarse]
    all_grains, all_shapes, names = _directions(grains), _directions(shapes), np.array(specimens)
    for at, specimen in enumerate(specimens):
        by_grain, by_shape = (
            _agreement(grains[at], all_grains).max(axis=1),
            _agreement(shapes[at], all_shapes),
        )
        others = np.flatnonzero(names != specimen)
        least = _stands_out(by_grain[others], copy)
        yield from ((at, int(other)) for other in others[by_grain[others] >= least])
        for other in others[np.argsort(-by_shape[others].max(axis=1))[:_TRIED]]:
            turned = _turns(thumbnails[at])[by_shape[other].argmax()]
            if by_grain[other] < least <= _laid_over(turned, thumbnails[other]):
                yield at, int(other)
