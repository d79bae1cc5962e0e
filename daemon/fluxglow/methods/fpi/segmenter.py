"""Telling a part from a fixture that is lit too, by a pixel classifier that was taught with part masks."""

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.settings import Segmenter
from fluxglow.methods.fpi.silhouette import Plane, Silhouette

WIDTHS = (7, 15, 27)  # points; what is narrower, such as a wire or a droplet, is opened or closed away
GRAIN_WINDOW = 7
LEVELS = 3 + 2 * len(WIDTHS) + 1  # the first so many features rise with the exposure


def point_features(small: Pixels, black: float) -> Plane:
    """Features by rows by columns: logarithms of the colours, the grey at several scales, and the grain."""
    colours = cv2.split(np.log(cv2.medianBlur(small, 3).astype(np.float32) + np.float32(black)))
    grey = np.asarray(sum(colours) / np.float32(len(colours)), np.float32)
    planes = [*colours, *colours, *colours][:3]
    for width in WIDTHS:
        square = np.ones((width, width), np.uint8)
        planes += [cv2.morphologyEx(grey, how, square) for how in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE)]
    grain = cv2.blur(cv2.absdiff(grey, cv2.blur(grey, (3, 3))), (GRAIN_WINDOW, GRAIN_WINDOW))
    return np.array([*planes, cv2.blur(grey, (WIDTHS[-1],) * 2), np.log(grain + 0.01)], np.float32)


def segmented(small: Pixels, segmenter: Segmenter) -> Silhouette:
    """Its `contrast` is the share of the picture that looks like the part."""
    features = point_features(small, segmenter.black)
    values = features.reshape(len(features), -1)
    for depth, (weights, biases) in enumerate(segmenter.layers):
        values = np.array(weights, np.float32).T @ (np.maximum(values, 0, out=values) if depth else values)
        values += np.array(biases, np.float32)[:, None]
    odds = cv2.medianBlur(values.reshape(features.shape[1:]), 5)
    cover = np.asarray(0.5 + 0.5 * np.tanh(odds / 2), np.float32)
    return Silhouette(cover, float(cover.mean()), small, features[1])
