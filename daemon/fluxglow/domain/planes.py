"""Small maps that a model's manifest holds as text."""

import base64
from typing import Annotated, Any

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator


def packed(plane: NDArray[Any]) -> str:
    """A 16-bit PNG in base64. Values are rounded, and kept within its range."""
    levels = np.clip(np.round(plane.astype(np.float64)), 0, 65535).astype(np.uint16)
    return base64.b64encode(cv2.imencode(".png", levels)[1].tobytes()).decode()


def unpacked(text: str) -> NDArray[np.float32]:
    data = np.frombuffer(base64.b64decode(text), np.uint8)
    if not data.size or (levels := cv2.imdecode(data, cv2.IMREAD_ANYDEPTH)) is None:
        raise ValueError("the map is damaged")
    return levels.astype(np.float32)


def _readable(text: str) -> str:
    unpacked(text)
    return text


Packed = Annotated[str, AfterValidator(_readable)]
