"""Decoding a 20 MP frame, beside OpenCV and rawpy."""

import io
from collections.abc import Iterator
from functools import partial

import cv2
import numpy as np
import rawpy
import tifffile

from benchmarks.measure import Row, side_by_side
from fluxglow.imaging.decode import decode
from tests.support.dng import dng

HEIGHT, WIDTH = 3648, 5472


def _scene() -> np.ndarray:
    """Linear light: a mottled dim ground, sensor noise, and bright lines."""
    rng = np.random.default_rng(0)
    light = cv2.resize(rng.uniform(0.02, 0.1, (57, 86, 3)).astype(np.float32), (WIDTH, HEIGHT))
    for x, y, across, down in rng.integers((0, 0, -80, -80), (WIDTH, HEIGHT, 80, 80), (300, 4)).tolist():
        cv2.line(light, (x, y), (x + across, y + down), (0.3, 0.8, 0.1), 2)
    light += rng.standard_normal(light.shape, np.float32) * 0.003
    return light.clip(0, 1, out=light)


def _tiff(pixels: np.ndarray, compression: str | None) -> bytes:
    file = io.BytesIO()
    tifffile.imwrite(file, pixels, photometric="rgb", compression=compression)
    return file.getvalue()


def _postprocess(data: bytes) -> object:
    with rawpy.imread(io.BytesIO(data)) as raw:
        return raw.postprocess()


def rows() -> Iterator[Row]:
    light = _scene()
    deep = (light * 65535).astype(np.uint16)
    files = {
        "JPEG": lambda: cv2.imencode(".jpg", (np.sqrt(light) * 255).astype(np.uint8))[1].tobytes(),
        "16-bit TIFF": lambda: _tiff(deep, None),
        "16-bit LZW TIFF": lambda: _tiff(deep, "lzw"),
        "16-bit PNG": lambda: cv2.imencode(".png", deep)[1].tobytes(),
    }
    for name, make in files.items():
        data = make()
        bare = partial(cv2.imdecode, np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
        ours, peer = side_by_side(partial(decode, data), bare, rounds=3)
        yield Row(f"Decode a 20 MP {name}", ours, "cv2.imdecode", peer, "ms", "1 or more")
    for name, compressed in (("lossless-JPEG", True), ("uncompressed", False)):
        data = dng(light, compressed=compressed)
        ours, peer = side_by_side(partial(decode, data), partial(_postprocess, data), rounds=11)
        yield Row(f"Decode a 20 MP {name} RAW (DNG)", ours, "rawpy postprocess", peer, "ms", "2 or more")
