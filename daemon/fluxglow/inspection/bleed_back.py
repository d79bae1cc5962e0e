"""Whether a mark that was wiped has come back: the new picture is laid on the old, and the two compared.

The numbers here are judgement, and have been tried on simulated parts alone. None of them releases a part.
"""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Box, Indication, corners_of

Matrix = NDArray[np.float64]  # 2x3: from the old picture's pixels to the new one's

REGISTERED_PX = 900  # the longer side at which pictures are compared
TURNS_DEG = sorted(range(-12, 13, 3), key=abs)  # from which a fit is started
# Of the pictures' detail. The lamp's smooth pattern is left out, since it does not move with the part.
LEAST_CORRELATION = 0.6
SEARCH_SHARE = 1 / 150  # of the longer side: how far from its expected place a mark is looked for


def grey(pixels: Pixels) -> Pixels:
    """Penetrant glows green."""
    return pixels if pixels.ndim == 2 else np.ascontiguousarray(pixels[..., 1])


def _detail(pixels: Pixels, scale: float) -> NDArray[np.float32]:
    small = cv2.resize(pixels, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA).astype(np.float32)
    small = np.sqrt(np.maximum(small, 0))
    detail = cv2.GaussianBlur(small, (0, 0), 1.5) - cv2.GaussianBlur(small, (0, 0), 12)
    # One bright mark, which may be the very one that was wiped, must not outweigh the rest of the part.
    most = float(np.quantile(np.abs(detail), 0.97))
    return np.asarray(np.clip(detail, -most, most), np.float32)


def _starts(old: NDArray[np.float32], new: NDArray[np.float32]) -> Iterator[tuple[float, Matrix]]:
    """For each turn, the best shift by phase correlation, and how clear that is."""
    size = old.shape[1], old.shape[0]
    window = cv2.createHanningWindow(size, cv2.CV_32F)
    for degrees in TURNS_DEG:
        matrix = np.asarray(cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), degrees, 1), np.float64)
        turned = cv2.warpAffine(old, matrix, size)
        shift, _ = cv2.phaseCorrelate(turned, new.copy(), window)
        matrix[:, 2] += shift
        yield float(np.vdot(cv2.warpAffine(old, matrix, size), new)), matrix


def register(before: Pixels, after: Pixels) -> Matrix | None:
    """By enhanced correlation (Evangelidis and Psarakis, 2008). None if the pictures do not match."""
    if before.shape != after.shape:
        return None
    scale = min(1, REGISTERED_PX / max(before.shape))
    old, new = _detail(before, scale), _detail(after, scale)
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 60, 1e-4)
    for _, start in sorted(_starts(old, new), key=lambda each: -each[0])[:2]:
        try:
            correlation, fitted = cv2.findTransformECC(
                old, new, start.astype(np.float32), cv2.MOTION_AFFINE, stop
            )
        except cv2.error:  # it did not converge
            continue
        if correlation >= LEAST_CORRELATION:
            matrix = np.asarray(fitted, np.float64)
            matrix[:, 2] /= scale
            return matrix
    return None


def moved(box: Box, matrix: Matrix) -> Box:
    """The box round its place in the new picture."""
    corners = np.array(corners_of(box)) @ matrix[:, :2].T + matrix[:, 2]
    low, high = np.floor(corners.min(axis=0)).astype(int), np.ceil(corners.max(axis=0)).astype(int)
    return int(low[0]), int(low[1]), int(high[0] - low[0] + 1), int(high[1] - low[1] + 1)


def laid_on(after: Pixels, matrix: Matrix, box: Box) -> Pixels:
    """What the new picture shows in the old one's `box`."""
    shifted = np.column_stack([matrix[:, :2], matrix @ (box[0], box[1], 1)])
    return cv2.warpAffine(after, shifted, box[2:], flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP)


def grown(box: Box, by: int) -> Box:
    return box[0] - by, box[1] - by, box[2] + 2 * by, box[3] + 2 * by


def search_px(shape: tuple[int, ...]) -> int:
    return max(3, round(SEARCH_SHARE * max(shape)))


def returned_share(before: Pixels, after: Pixels, matrix: Matrix, found: Indication) -> float | None:
    """How bright the mark is now, as a share of what it was. None if its place is out of the new picture."""
    x, y, width, height = moved(found.box_px, matrix)
    if min(x, y) < -1 or x + width > after.shape[1] + 1 or y + height > after.shape[0] + 1:
        return None
    side, search = 2 * round(found.width_px) + 9, search_px(before.shape)
    box, kernel = grown(found.box_px, side + search), np.ones((side, side), np.uint8)
    old, new = (laid_on(*each, box).astype(np.float32) for each in ((before, np.eye(2, 3)), (after, matrix)))
    mask = np.zeros(old.shape, np.uint8)
    cv2.fillPoly(mask, [np.array(found.outline_px or corners_of(found.box_px), np.int32) - box[:2]], 1)
    # A top hat keeps what is narrow, so the part's own edge beside a mark does not count as its return.
    hat = cv2.MORPH_TOPHAT if old[mask > 0].mean() >= np.median(old) else cv2.MORPH_BLACKHAT
    old, new = (cv2.morphologyEx(each, hat, kernel).astype(np.float32) for each in (old, new))
    old, new = old - np.median(old), new - np.median(new)
    mark = (np.maximum(old, 0) * mask)[search:-search, search:-search].astype(np.float32)
    energy = float(np.vdot(mark, mark))
    return max(float(cv2.matchTemplate(new, mark, cv2.TM_CCORR).max()) / energy, 0) if energy else None
