"""Demosaicing that is quick, and keeps a hairline's contrast in green, where penetrant glows."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.imaging.orientation import upright
from fluxglow.runtime.cores import on_all_cores

# By the colours of the top left 2x2 sites. OpenCV names a pattern by the second row's second and third.
PATTERNS = {
    "RGGB": cv2.COLOR_BayerBG2RGB,
    "BGGR": cv2.COLOR_BayerRG2RGB,
    "GRBG": cv2.COLOR_BayerGB2RGB,
    "GBRG": cv2.COLOR_BayerGR2RGB,
}
_STRIP = 128  # rows; a strip stays in the processor's cache
_MARGIN = 8


def _green_along_lines(mosaic: Pixels, green: Pixels) -> None:
    """Mend `green` at the red and blue sites of a `mosaic` that starts with one, but not at its rim.

    Each takes the mean of two neighbours in the direction in which green changes least thereabouts.
    Judging by those neighbours alone, as OpenCV's edge-aware mode does, cannot tell along a line from across.
    """
    rows, columns = mosaic.shape[0] // 2 * 2, mosaic.shape[1] // 2 * 2
    upper, lower = mosaic[0:rows:2, 1:columns:2].copy(), mosaic[1:rows:2, 0:columns:2].copy()
    # Left, right, above and below: for the sites on even rows, then for those on odd rows.
    even = upper[1:-1, :-2], upper[1:-1, 1:-1], lower[:-2, 1:-1], lower[1:-1, 1:-1]
    odd = lower[1:-1, 1:-1], lower[1:-1, 2:], upper[1:-1, 1:-1], upper[2:, 1:-1]
    across, down = (
        cv2.blur(cv2.add(cv2.absdiff(*even[pair]), cv2.absdiff(*odd[pair])), (3, 3))
        for pair in (slice(0, 2), slice(2, 4))
    )
    upright = cv2.compare(down, across, cv2.CMP_LT)
    for phase, (left, right, above, below) in enumerate((even, odd)):
        mean = cv2.addWeighted(left, 0.5, right, 0.5, 0)
        cv2.copyTo(cv2.addWeighted(above, 0.5, below, 0.5, 0), upright, mean)
        green[2 + phase : rows - 2 : 2, 2 + phase : columns - 2 : 2] = mean


def develop(mosaic: Pixels, pattern: str, black: Pixels, gain: Pixels) -> Pixels:
    """16-bit RGB, less `black` and times `gain`, which have a value for each colour."""
    pixels = np.empty((*mosaic.shape, 3), np.uint16)
    levels = np.column_stack([np.diag(gain), -gain * black])
    skip = int(pattern[0] == "G")

    def develop_strip(top: int) -> None:
        start = max(0, top - _MARGIN)
        strip = mosaic[start : top + _STRIP + _MARGIN]
        rgb = cv2.cvtColor(strip, PATTERNS[pattern])
        _green_along_lines(strip[:, skip:], rgb[:, skip:, 1])
        cv2.transform(rgb[top - start :][:_STRIP], levels, dst=pixels[top : top + _STRIP])

    on_all_cores(develop_strip, range(0, len(mosaic), _STRIP))
    return pixels


@dataclass(frozen=True)
class Mosaic:
    """A sensor's counts. It takes a third of the memory of its picture, and gives any window of that."""

    counts: Pixels
    pattern: str
    black: Pixels
    gain: Pixels

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self.counts.shape, 3)

    def develop(self) -> Pixels:
        return develop(self.counts, self.pattern, self.black, self.gain)

    def __getitem__(self, window: tuple[slice, slice]) -> Pixels:
        (top, bottom, _), (left, right, _) = (
            span.indices(size) for span, size in zip(window, self.counts.shape, strict=True)
        )
        # An even start keeps the pattern.
        y, x = (max(0, start - _MARGIN) // 2 * 2 for start in (top, left))
        around = replace(self, counts=self.counts[y : bottom + _MARGIN, x : right + _MARGIN])
        return around.develop()[top - y : bottom - y, left - x : right - x]

    def upright(self, orientation: int) -> "Mosaic":
        """A copy, turned as a viewer shows it."""
        rows, columns = (2 + size % 2 for size in self.counts.shape)
        sites = np.tile(np.frombuffer(self.pattern.encode(), np.uint8).reshape(2, 2), (2, 2))[:rows, :columns]
        counts = upright(self.counts, orientation)
        return replace(
            self,
            counts=counts.copy() if counts is self.counts else counts,
            pattern=upright(sites, orientation)[:2, :2].tobytes().decode(),
        )
