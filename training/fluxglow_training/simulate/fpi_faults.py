"""Ways in which a photograph goes wrong, applied to a good one. No such frame may pass."""

from collections.abc import Callable

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.regions import full_scale


def like(pixels: Pixels, values: Pixels) -> Pixels:
    """`values` in the format of `pixels`."""
    return np.asarray(np.clip(np.round(values), 0, full_scale(pixels)), pixels.dtype)


def _filled(pixels: Pixels, where: tuple[slice, ...], share: float) -> Pixels:
    spoiled = pixels.copy()
    spoiled[where] = round(share * full_scale(pixels))
    return spoiled


def _half_shaded(pixels: Pixels) -> Pixels:
    spoiled = pixels.copy()
    spoiled[:, : pixels.shape[1] // 2] //= 5
    return spoiled


def _small_shadow(pixels: Pixels) -> Pixels:
    """As a gripper's finger would cast, over a fiftieth of the frame."""
    spoiled, (rows, columns) = pixels.copy(), np.array(pixels.shape[:2]) // 7
    spoiled[3 * rows : 4 * rows, 3 * columns : 4 * columns] //= 5
    return spoiled


def blurred_by_lens(pixels: Pixels, blur: Callable[[Pixels], Pixels]) -> Pixels:
    """Blurred before the sensor, which then adds the same noise as ever."""
    light = pixels.astype(np.float32)
    finest = np.diff(np.diff(light, 2, axis=0), 2, axis=1) / 6
    noise = 1.4826 * np.median(np.abs(finest), axis=(0, 1))
    return like(
        pixels, blur(light) + noise * np.random.default_rng(0).standard_normal(light.shape, np.float32)
    )


def _noise(pixels: Pixels) -> Pixels:
    return like(pixels, np.random.default_rng(0).uniform(0, full_scale(pixels), pixels.shape))


def _shuffled(pixels: Pixels) -> Pixels:
    """Noise with the very histogram of a good frame."""
    return np.random.default_rng(0).permutation(pixels.reshape(-1, *pixels.shape[2:])).reshape(pixels.shape)


def _other_scene(pixels: Pixels) -> Pixels:
    """Overlapping discs of many shades, exposed to the same mean level."""
    rng = np.random.default_rng(0)
    scene = np.ones(pixels.shape, np.float32)
    for _ in range(60):
        x, y, radius = rng.integers([pixels.shape[1], pixels.shape[0], min(pixels.shape[:2]) // 3]).tolist()
        cv2.circle(scene, (x, y), radius, (rng.uniform(0.2, 1.8) * rng.uniform(0.7, 1.3, 3)).tolist(), -1)
    return like(pixels, scene * rng.normal(1, 0.02, scene.shape) * pixels.mean() / scene.mean())


FAULTS: dict[str, Callable[[Pixels], Pixels]] = {
    "black": np.zeros_like,
    "half black": lambda pixels: _filled(pixels, np.s_[:, : pixels.shape[1] // 2], 0),
    "half shaded": _half_shaded,
    "small shadow": _small_shadow,
    "overexposed": lambda pixels: like(pixels, pixels * 6.0),
    "washed out": lambda pixels: like(pixels, 0.3 * pixels + 0.65 * full_scale(pixels)),
    "far too dim": lambda pixels: pixels // 5,
    "smoothed": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 2),
    "defocused": lambda pixels: blurred_by_lens(pixels, lambda light: cv2.GaussianBlur(light, (0, 0), 4)),
    "shaken": lambda pixels: blurred_by_lens(pixels, lambda light: cv2.blur(light, (1, 21))),
    "padded grey": lambda pixels: _filled(pixels, np.s_[-len(pixels) // 20 :, :], 0.5),
    "cut short": lambda pixels: pixels[: len(pixels) * 9 // 10],
    "half size": lambda pixels: cv2.resize(pixels, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "noise": _noise,
    "shuffled": _shuffled,
    "another scene": _other_scene,
}
