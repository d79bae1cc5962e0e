from contextlib import ExitStack, closing

import cv2
import numpy as np
import pytest

from fluxglow.sources.camera.camera import Camera
from fluxglow.sources.camera.config import CameraConfig
from tests.support.cameras import Eos


@pytest.fixture
def grey():
    """A JPEG of one grey level. Its length is the same for levels under 160."""

    def jpeg(level):
        data = cv2.imencode(".jpg", np.full((32, 32), level, np.uint8))[1].tobytes()
        return data.ljust(1000 + max(level, 160), b"\0")

    return jpeg


@pytest.fixture
def eos(tmp_path, monkeypatch, grey):
    body = Eos(tmp_path)
    body.show(grey(50))
    for name, value in body.environment.items():
        monkeypatch.setenv(name, value)
    return body


@pytest.fixture
def open_camera(tmp_path):
    """The stand-in announces its frames at once unless told otherwise, so the wait for late ones is cut."""

    def opened(raw=False, **config):
        config = CameraConfig(**{"late_frame_s": 0.1} | config)
        return stack.enter_context(closing(Camera(config, tmp_path, prefer_raw=lambda: raw)))

    with ExitStack() as stack:
        yield opened
