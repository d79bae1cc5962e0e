"""Small grey pictures of images, by which copies are found, and the text in which a model keeps them."""

import base64
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.errors import ModelError
from fluxglow.imaging.decode import read_frame
from fluxglow.imaging.layout import AS_STORED, ScanLayout

SIDE = 96
# The least partial correlation of two images of one surface. Other parts gave up to 0.36.
COPIED_PHOTOGRAPH = 0.5
COPIED_SCAN = 0.7  # a flaw's signal is smooth, so scans of different welds gave up to 0.61
_PREFIX = "png:"
_SIGNS_SIDE = SIDE // 3
_SIGNS_RATIO = 0.6  # of a copy's distance to that of the fourth nearest image, as in Lowe's ratio test


class Thumbnail(NamedTuple):
    levels: NDArray[np.uint8]  # each side is shrunk to `SIDE` if it is longer
    aspect: float = 1  # the image's width over its height
    contrast: float = 0  # the share of a photograph's full scale that the levels span; 0 for a scan

    @property
    def square(self) -> NDArray[np.float32]:
        return np.asarray(cv2.resize(self.levels.astype(np.float32), (SIDE, SIDE)), np.float32)


@lru_cache(4096)
def _thumbnail(image: Path, scan: ScanLayout | None, version: tuple[int, int]) -> Thumbnail:
    pixels = read_frame(image, scan or AS_STORED).pixels
    # JPEG keeps brightness faithfully, but blurs each colour.
    grey = (pixels if pixels.ndim == 2 else cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)).astype(np.float32)
    small = cv2.resize(grey, np.minimum(grey.shape[::-1], SIDE).tolist(), interpolation=cv2.INTER_AREA)
    if scan:  # each sensor draws the same stripe in every scan
        small = small - small.mean(axis=0) - small.mean(axis=1, keepdims=True)
    levels = np.rint((small - small.min()) / (np.ptp(small) or 1) * 255).astype(np.uint8)
    contrast = 0 if scan or pixels.dtype.kind != "u" else float(np.ptp(small)) / np.iinfo(pixels.dtype).max
    return Thumbnail(levels, grey.shape[1] / grey.shape[0], contrast)


def thumbnail(image: Path, scan: ScanLayout | None = None) -> Thumbnail:
    """`scan` is the file's layout, if it is no photograph."""
    status = image.stat()
    return _thumbnail(image.resolve(), scan, (status.st_size, status.st_mtime_ns))


def likeness(image: Thumbnail) -> str:
    """The thumbnail as a model keeps it."""
    packed = cv2.imencode(".png", image.levels, [cv2.IMWRITE_PNG_COMPRESSION, 9])[1]
    return _PREFIX + base64.b64encode(packed.tobytes()).decode()


def kept_thumbnails(likenesses: Sequence[str]) -> list[Thumbnail]:
    files = [base64.b64decode(each.removeprefix(_PREFIX)) for each in likenesses if each.startswith(_PREFIX)]
    pictures = [cv2.imdecode(np.frombuffer(file, np.uint8), cv2.IMREAD_GRAYSCALE) for file in files]
    if any(picture is None for picture in pictures):
        raise ModelError("the model's thumbnails of its training images are damaged")
    return [Thumbnail(np.asarray(picture, np.uint8)) for picture in pictures]


def match_kept_signs(images: Sequence[Thumbnail], likenesses: Sequence[str]) -> list[bool]:
    """For models of format 2, which keep no thumbnail, but the signs of its strongest detail.

    Parts of one design share most of those signs, so only a copy that was not tilted or trimmed can be told.
    """
    packed = [base64.b64decode(each.split()[2]) for each in likenesses if each.count(" ") == 2]
    if not packed:
        return [False] * len(images)
    bits = np.unpackbits(np.frombuffer(b"".join(packed), np.uint8)).reshape(-1, 2, _SIGNS_SIDE**2)
    known, found = bits[:, 0].astype(np.float32) - bits[:, 1], []
    for image in images:
        detail = (levels := image.square) - cv2.blur(levels, (3, 3))
        signs = (np.sign(detail) * (np.abs(detail) > np.quantile(np.abs(detail), 0.6)))[1::3, 1::3]
        turns = np.array([np.rot90(side, turn).ravel() for side in (signs, signs.T) for turn in range(4)])
        cosines = turns @ known.T / np.maximum(np.linalg.norm(signs) * np.linalg.norm(known, axis=1), 1)
        distances = np.sort(np.append(1 - cosines.max(axis=0), [1] * 3))
        found.append(bool(distances[0] <= _SIGNS_RATIO * distances[3]))
    return found
