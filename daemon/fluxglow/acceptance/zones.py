"""Where a recipe's zones lie in one image, given how the part has moved."""

from math import ceil

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.acceptance.recipe import Zone
from fluxglow.domain.examination import Pose
from fluxglow.domain.scene import PlacedZone

DECIDED = 0.9  # the difference in cover at which one picture shows part, and the other none
OTHER_FEATURE = 0.03  # of the part's length. A tilt moves an edge by less


def _square(pose: Pose) -> NDArray[np.float64]:
    return np.vstack([pose.matrix, (0, 0, 1)])


def _moved(points: NDArray[np.float64], matrix: NDArray[np.float64]) -> NDArray[np.float64]:
    return points @ matrix[:2, :2].T + matrix[:2, 2]


def is_other_part(pose: Pose, drawn: Pose) -> bool:
    """Whether it has another outline, or a hole or a lug far from anything like it in the `drawn` part."""
    if pose.shape != drawn.shape or not (pose.variant and drawn.variant):
        return pose.shape != drawn.shape
    one, other = pose.variant.cover, drawn.variant.cover
    differing = (pose.variant.varying & (np.abs(one - other) > DECIDED)).view(np.uint8)
    if not (solid := cv2.erode(differing, np.ones((2, 2), np.uint8)) > 0).any():
        return False
    sides = ((cover > 0.5 if on else cover <= 0.5).view(np.uint8) for cover in (one, other) for on in (0, 1))
    depth = np.max([cv2.distanceTransform(side, cv2.DIST_L2, 3) for side in sides], axis=0)
    return bool(depth[solid].max() > OTHER_FEATURE * max(cv2.boundingRect((other > 0.5).view(np.uint8))[2:]))


def place(zone: Zone, pose: Pose | None, drawn: Pose | None) -> PlacedZone:
    """`pose` is the part's in this image, and `drawn` its pose in the picture that the zone was drawn on."""
    corners, margin = np.array(zone.corners, np.float64), 0.0
    if pose and drawn:
        corners = _moved(corners, _square(pose) @ np.linalg.inv(_square(drawn)))
        margin = pose.error_px + drawn.error_px
    elif pose:
        # The zone stays put, since it may mark the fixture. It was drawn with the part anywhere in its usual
        # play, and this part lies off the middle of that play by a distance of its own.
        off = float(np.linalg.norm(_moved(corners, pose.matrix) - corners, axis=1).max())
        margin = off + pose.wander_px + pose.error_px
    polygon = [(round(x), round(y)) for x, y in corners.tolist()]
    return PlacedZone(name=zone.name, ignore=zone.ignore, polygon_px=polygon, margin_px=ceil(margin))
