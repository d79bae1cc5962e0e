"""Faults of a photograph beyond the gross ones in `FAULTS`. Some are mild enough that a frame may pass."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.regions import full_scale
from fluxglow_training.simulate.fpi_faults import blurred_by_lens, like
from fluxglow_training.simulate.fpi_marks import PENETRANT

Fault = Callable[[Pixels], Pixels]
Field = Callable[[np.ndarray, np.ndarray], np.ndarray]  # of x and y, as shares of the frame


def _over(pixels: Pixels, field: Field) -> np.ndarray:
    y, x = np.mgrid[0 : 1 : pixels.shape[0] * 1j, 0 : 1 : pixels.shape[1] * 1j]
    return field(x, y).reshape(*x.shape, *[1] * (pixels.ndim - 2))


def _lit(gain: Field) -> Fault:
    return lambda pixels: like(pixels, pixels * _over(pixels, gain))


def _glare(pixels: Pixels) -> Pixels:
    bell = _over(pixels, lambda x, y: np.exp(-40 * ((x - 0.55) ** 2 + (y - 0.5) ** 2)))
    return like(pixels, pixels + 5 * pixels.mean() * bell)


def _tinted(gains: tuple[float, float, float], pixels: Pixels) -> Pixels:
    return like(pixels, pixels * gains) if pixels.ndim == 3 else np.zeros_like(pixels)


def _shaken(across: int, down: int, pixels: Pixels) -> Pixels:
    path = cv2.line(np.zeros((21, 21), np.float32), (10 - across, 10 - down), (10 + across, 10 + down), 1)
    return blurred_by_lens(pixels, lambda light: cv2.filter2D(light, -1, path / path.sum()))


def _replaced(where: Field, change: Fault) -> Fault:
    return lambda pixels: like(pixels, np.where(_over(pixels, where), change(pixels), pixels))


def _middle(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.maximum(abs(x - 0.5), abs(y - 0.5)) < 1 / 6


def _pool(radius: int, light: float, pixels: Pixels) -> Pixels:
    """Of penetrant on a colour image, and dark on a grey one. `light` is a share of full scale."""
    (height, width), disc = pixels.shape[:2], np.zeros(pixels.shape[:2], np.float32)
    cv2.circle(disc, (round(0.55 * width), height // 2), radius, 1, -1)
    if pixels.ndim == 2:
        return like(pixels, pixels * (1 - 0.85 * disc))
    return like(pixels, pixels + light * full_scale(pixels) * disc[..., None] * PENETRANT)


MORE_FAULTS: dict[str, Fault] = {
    "a third as bright": lambda pixels: pixels // 3,
    "three times as bright": lambda pixels: like(pixels, pixels * 3.0),
    "half dim": _lit(lambda x, _: np.where(x < 0.5, 0.4, 1)),
    "lit from one side": _lit(lambda x, _: 0.1 + 1.2 * x),
    "dark corner": _lit(lambda x, y: np.where((x > 0.72) & (y < 0.45), 0.15, 1)),
    "glare": _glare,
    "veiled": lambda pixels: like(pixels, pixels + pixels.mean()),
    "red cast": partial(_tinted, (2.5, 1, 1)),
    "violet cast": partial(_tinted, (1.5, 1, 2.2)),
    "a little defocused": partial(blurred_by_lens, blur=lambda light: cv2.GaussianBlur(light, (0, 0), 2.5)),
    "half smoothed": _replaced(lambda x, _: x > 0.5, lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 3)),
    "shaken across": partial(_shaken, 6, 0),
    "shaken down": partial(_shaken, 0, 5),
    "shaken aslant": partial(_shaken, 6, 6),
    "noisy": lambda pixels: like(pixels, np.random.default_rng(0).normal(pixels, pixels.mean() / 2)),
    "grey middle": _replaced(_middle, np.median),
    "white middle": _replaced(_middle, full_scale),
    "blot": partial(_pool, 11, 0.2),
    "small pool": partial(_pool, 20, 0.08),
    "wide pool": partial(_pool, 45, 0.05),
}
