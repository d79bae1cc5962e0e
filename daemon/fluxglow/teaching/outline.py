"""A first guess at a part's outline, for a person to correct, and the mask of an outline."""

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.domain.scene import Polygon
from fluxglow.methods.fpi.silhouette import border_of, silhouette_of, small_picture, step_for

# Points of the small picture by which a side may depart from the edge. Less gives too many corners.
SLACK = 1.2
THINNEST = 0.04  # of the frame's longer side; what is thinner is a basket's wire or rim, or a glow
LEAST_HOLE = 40  # points of area; a smaller hole is too fine to drag
MOST_HOLES = 30


def offered_outline(pixels: Pixels) -> list[Polygon]:
    """The thickest area that stands out from the frame's border, with its holes."""
    step = step_for(pixels.shape)
    # Penetrant glows green beyond the edge, whereas the metal alone reflects the lamp's violet.
    small = small_picture(np.ascontiguousarray(pixels[..., -1]) if pixels.ndim == 3 else pixels, step)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (round(THINNEST * max(small.shape)) | 1,) * 2)
    opened = cv2.morphologyEx(cv2.blur(small, (3, 3)), cv2.MORPH_OPEN, disc)
    lighter = silhouette_of(opened, None, part_is_lighter=True).cover > 0.5
    body = (lighter != (border_of(lighter).mean() > 0.5)).view(np.uint8)
    areas = cv2.connectedComponents(body)[1]
    body &= areas == areas.flat[cv2.distanceTransform(body, cv2.DIST_L2, 3).argmax()]
    rings, tree = cv2.findContours(body, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    if not rings:
        return []
    outer = int(np.argmax([cv2.contourArea(ring) for ring in rings]))
    holes = [ring for ring, links in zip(rings, tree[0], strict=True) if links[3] == outer]
    holes = sorted((hole for hole in holes if cv2.contourArea(hole) >= LEAST_HOLE), key=cv2.contourArea)[
        -MOST_HOLES:
    ]
    simple = (cv2.approxPolyDP(ring, SLACK, True)[:, 0] * step + step // 2 for ring in (rings[outer], *holes))
    return [[(x, y) for x, y in ring.tolist()] for ring in simple if len(ring) >= 3]


def mask_of(outline: list[Polygon], shape: tuple[int, ...]) -> Pixels:
    mask = np.zeros(shape[:2], np.uint8)
    cv2.fillPoly(mask, [np.array(ring, np.int32) for ring in outline], (255,))  # a ring in another is a hole
    return mask
