"""Telling a part from its surround, in a small picture and however it is lit."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.regions import Floats, grey_of

Plane = NDArray[np.float32]

LONGEST_SIDE = 700  # of the small picture: fine enough for a cooling hole, and quick on a 20 MP frame
FIT_POINTS = 3000  # at which the lighting is fitted
FIT_ROUNDS = 3
BLACK = 0.08  # of the picture's bright level. It is added before the logarithm, to quieten the noise of black
SOFT_EDGE = 0.6  # the share of the step from surround to part over which `cover` rises from 0 to 1
HALO = 4  # points beyond a part's edge that its glow lights
SURROUND_ROUNDS = 6  # of fitting the surround's lighting
SURROUND_DEVIATIONS = 2.5  # a point that lies further from one round's fit is left out of the next
EVEN = 0.05  # of the step from surround to part: no surround is taken to vary less


@dataclass(frozen=True)
class Silhouette:
    cover: Plane  # 1 on the part, 0 on its surround
    contrast: float  # the logarithm of the ratio of their levels
    small: Pixels  # the picture that it was made from
    light: Plane  # its logarithm
    neighbours: NDArray[np.uint8] | None = None  # 1 on and about other parts, if any were left out of `cover`

    @cached_property
    def rise(self) -> Plane:
        """By how many of the surround's deviations each point is lighter than it. It shows dim areas."""
        light = np.asarray(cv2.blur(self.light, (3, 3)), np.float32)
        others = np.float32(0) if self.neighbours is None else self.neighbours.astype(np.float32)
        level, deviation = surround_level(light, self.cover + others, EVEN * self.contrast)
        return (light - level) / np.float32(deviation) * (1 - others)

    def without_neighbours(self) -> "Silhouette":
        """If the largest thing lies whole in the frame, what the frame's edge cuts is another part."""
        solid = (self.cover >= 0.5).view(np.uint8)
        if not border_of(solid).any():
            return self
        _, labels, stats, _ = cv2.connectedComponentsWithStats(solid)
        cut, largest = np.setdiff1d(border_of(labels), 0), 1 + stats[1:, cv2.CC_STAT_AREA].argmax()
        if largest in cut:
            return self
        others = np.isin(labels, cut)
        about = cv2.dilate(others.view(np.uint8), np.ones((2 * HALO + 1,) * 2, np.uint8)) > solid
        return replace(self, cover=self.cover * ~(others | about), neighbours=(others | about).view(np.uint8))


def border_of(plane: NDArray[Any]) -> NDArray[Any]:
    return np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])


def step_for(shape: tuple[int, ...]) -> int:
    """How many pixels each way make one point of the small picture."""
    return -(-max(shape[:2]) // LONGEST_SIDE)


def small_picture(pixels: Pixels, step: int) -> Pixels:
    height, width = pixels.shape[0] // step, pixels.shape[1] // step
    # This averages four pixels for each point. To average them all would read the whole frame.
    return cv2.resize(pixels[: height * step, : width * step], (width, height))


def _lighting_terms(x: Floats, y: Floats) -> Floats:
    return np.stack([np.ones_like(x), x, y, x * x, x * y, y * y], axis=-1)


def _axes(shape: tuple[int, ...]) -> list[Plane]:
    return [np.linspace(-1, 1, length, dtype=np.float32) for length in shape[::-1]]


def _sampled(plane: Plane) -> tuple[Floats, Floats]:
    """Some of its values, and the terms of the lighting at each."""
    stride = max(1, round((plane.size / FIT_POINTS) ** 0.5))
    values = plane[::stride, ::stride].ravel().astype(np.float64)
    places = np.meshgrid(*(axis[::stride] for axis in _axes(plane.shape)))
    return values, _lighting_terms(*places).reshape(len(values), -1)


def _surface(lighting: Floats, shape: tuple[int, ...]) -> Plane:
    (level, x, y, xx, xy, yy), (across, down) = np.array(lighting, np.float32), _axes(shape)
    surface = np.outer(xy * down, across)
    surface += level + across * (x + xx * across)
    surface += (down * (y + yy * down))[:, None]
    return surface


def surround_level(light: Plane, cover: Plane, least_deviation: float) -> tuple[Plane, float]:
    """The lamp's smooth pattern on what the part does not `cover`, and the deviation from it. NaN if none."""
    values, terms = _sampled(light)
    kept = surround = _sampled(cover)[0] < 0.5
    if surround.sum() <= terms.shape[1]:
        return np.full_like(light, np.nan), least_deviation
    for _ in range(SURROUND_ROUNDS):
        lighting = np.linalg.lstsq(terms[kept], values[kept])[0]
        rise = values - terms @ lighting
        deviation = max(least_deviation, 1.4826 * float(np.median(np.abs(rise[kept]))))
        kept = surround & (np.abs(rise) <= SURROUND_DEVIATIONS * deviation)
    return _surface(lighting, light.shape), deviation


def _split(values: Floats) -> Floats:
    """1 for the lighter values and 0 for the darker. Bright marks must not be taken for the lighter."""
    low, high = np.quantile(values, [0.01, 0.95])
    levels = (255 * np.clip((values - low) / (high - low + 1e-9), 0, 1)).astype(np.uint8)
    return np.asarray((levels > cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[0]).astype(np.float64))


def _fitted(values: Floats, terms: Floats, rise: Floats) -> tuple[float, Floats, float]:
    """The misfit, lighting and step of two levels, from a first guess at each value's `rise` between them."""
    for _ in range(FIT_ROUNDS):
        lighter = rise > 0.5
        plain = np.abs(rise - lighter) < 0.4
        design = np.column_stack([terms, lighter])[plain]
        solved = np.linalg.solve(design.T @ design + 1e-6 * np.eye(design.shape[1]), design.T @ values[plain])
        lighting, step = solved[:-1], max(float(solved[-1]), 1e-3)
        rise = (values - terms @ lighting) / step
    return float(np.abs(rise - (rise > 0.5)).mean()) * step, lighting, step


def _two_levels(light: Plane) -> tuple[Plane, float]:
    """The darker level at every point, as a quadratic, and the step up to the lighter one."""
    values, terms = _sampled(light)
    # Where the lamp's fall-off rivals the part's contrast, only a start without its slope finds the part.
    slope = terms[:, :3] @ np.linalg.solve(terms[:, :3].T @ terms[:, :3], terms[:, :3].T @ values)
    fits = (_fitted(values, terms, _split(start)) for start in (values, values - slope))
    _, lighting, step = min(fits, key=lambda fit: fit[0])
    return _surface(lighting, light.shape), step


def plane_of(pixels: Pixels, channel: int | None) -> Pixels:
    return grey_of(pixels) if channel is None or pixels.ndim == 2 else cv2.extractChannel(pixels, channel)


def silhouette_of(small: Pixels, channel: int | None, *, part_is_lighter: bool) -> Silhouette:
    """`channel` is the colour in which the part shows best, or None for grey."""
    light = cv2.medianBlur(plane_of(small, channel), 3).astype(np.float32)
    light += np.float32(BLACK * np.quantile(light[::8, ::8], 0.98) + 0.5)
    np.log(light, out=light)
    darker, step = _two_levels(light)
    gain = (1 if part_is_lighter else -1) / (step * SOFT_EDGE)
    cover = cv2.addWeighted(light, gain, darker, -gain, 0.5 - gain * step / 2)
    return Silhouette(np.clip(cover, 0, 1, out=cover).astype(np.float32, copy=False), step, small, light)
