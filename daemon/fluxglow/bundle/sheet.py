"""Tubes' places on the tube sheet, from ids such as R03C12."""

import re
from collections.abc import Collection
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

MOST_ROWS = 300  # and columns; a large steam generator has about 130 by 200
_ID = re.compile(r"(?<![a-z])r(?:ow)?[ _-]?(\d{1,4})[ _.-]?c(?:ol)?[ _-]?(\d{1,4})(?!\d)", re.IGNORECASE)


class Place(NamedTuple):
    row: int
    column: int

    def __str__(self) -> str:
        return f"R{self.row:02}C{self.column:02}"


def parse_id(part: str) -> tuple[str, Place | None]:
    """The text before the place, which names the bundle, and the place. Text after it names a rescan."""
    found = _ID.search(part)
    if not found or max(int(found[1]), int(found[2])) > MOST_ROWS:
        return "", None
    return part[: found.start()].strip(" _.-").casefold(), Place(int(found[1]), int(found[2]))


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
