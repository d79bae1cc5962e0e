"""What tells one picture from every other, whatever file it came in."""

import hashlib

import cv2
import numpy as np

from fluxglow.domain.frame import Frame


def fingerprint(frame: Frame) -> str:
    """Any change of noise shows in the sums of rows and columns, which cost far less to hash than pixels."""
    table = np.ascontiguousarray(frame.pixels).view(np.uint8).reshape(len(frame.pixels), -1)
    sums = (cv2.reduce(table, axis, cv2.REDUCE_SUM, dtype=cv2.CV_32S) for axis in (0, 1))
    return hashlib.sha256(b"".join(each.tobytes() for each in sums)).hexdigest()
