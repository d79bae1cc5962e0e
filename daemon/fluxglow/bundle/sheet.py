"""The tube sheet."""

from collections.abc import Collection
from itertools import product

import cv2
import numpy as np

from fluxglow.domain.tube_id import Place


def gaps(places: Collection[Place]) -> set[Place]:
    """The places that lie among these and are not one of them."""
    if len(places) < 2:
        return set()
    points = np.array(list(places), np.int32)
    hull = cv2.convexHull(points)
    rows, columns = (range(low, high + 1) for low, high in zip(points.min(0), points.max(0), strict=True))
    # On a triangular pitch, rows hold odd and even columns in turn.
    parities = {sum(place) % 2 for place in places} if len(rows) > 1 and len(columns) > 1 else {0, 1}
    among = (Place(*place) for place in product(rows, columns) if sum(place) % 2 in parities)
    return {place for place in among if cv2.pointPolygonTest(hull, place, False) >= 0} - set(places)
