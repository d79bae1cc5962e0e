"""With no part mask: is the learnt outline the part's, or a lit fixture's? And a guard in case it is not."""

import cv2
import numpy as np

from fluxglow.methods.fpi.part import USUALLY_LIT, PartTemplate, near_to
from fluxglow.methods.fpi.settings import UsualLight
from fluxglow.methods.fpi.silhouette import Plane
from fluxglow.methods.fpi.usual_light import shortfall, stored
from fluxglow_training.fpi.survey import SurfaceMaps

WIRE = 0.03  # what is thinner than this share of the outline's length is wire
MOST_WIRE = 0.25  # the share of the outline's area that may be wire
MOST_OUTSIDE = 0.25  # as a share of the outline's area: what is often lit, and lies outside it
MOST_BORDER = 0.05  # of the frame's border, that the outline may take
LEAST_SOLID = 0.65  # of its convex hull
MOST_ADJOINING = 0.05  # of the surface
LEAST_IMAGES = 6
LEAST_SPREAD = 0.03  # of a logarithm: no tile is taken to be steadier
# Limits in deviations. In simulated baskets, dry parts lay 4.5 or more under, and most others 3 or less.
IN_DOUBT, OTHERWISE = 3.5, 6.0
MARGIN = 1.5  # with no doubt, the limit is also this far over the worst training image when that is left out


def _signs(template: PartTemplate, seen: SurfaceMaps) -> dict[str, bool]:
    body, area = template.body, template.area
    side = max(3, round(WIRE * max(cv2.boundingRect(body)[2:]))) | 1
    solid = cv2.morphologyEx(body, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (side, side)))
    outside = (template.shape.maps()[2] >= USUALLY_LIT) & (near_to(body, 6) == 0)
    border = np.concatenate([body[1], body[-2], body[:, 1], body[:, -2]])
    hull = cv2.contourArea(cv2.convexHull(cv2.findNonZero(body)))
    return {
        "much of what was taken for the part is as thin as a basket's wire": solid.sum()
        < (1 - MOST_WIRE) * area,
        "what was taken for the part is much open space, as a basket is": area < LEAST_SOLID * hull,
        "what was taken for the part runs out of the frame, as a fixture does": border.mean() > MOST_BORDER,
        "a dim area adjoins it, which may be the part's or a holder's": seen.unoutlined > MOST_ADJOINING,
        "much else is lit besides what was taken for the part": outside.sum() > MOST_OUTSIDE * area,
    }


def outline_doubt(template: PartTemplate | None, seen: SurfaceMaps) -> str | None:
    """Why what was learnt may not be the part, the whole part and no more."""
    if template:
        return next((sign for sign, shown in _signs(template, seen).items() if shown), None)
    return "something stands out from a dark surround, but no outline repeats" if seen.unoutlined else None


def _usual(tiles: Plane) -> tuple[Plane, Plane]:
    """A tile that some image does not show gets a spread that nothing exceeds."""
    shown = np.isfinite(tiles).all(axis=0)
    tiles = np.nan_to_num(tiles)
    return tiles.mean(axis=0), np.where(shown, np.maximum(tiles.std(axis=0, ddof=1), LEAST_SPREAD), 10)


def usual_light(seen: SurfaceMaps, *, in_doubt: bool) -> UsualLight | None:
    """None if there are too few images to tell."""
    if len(seen.tiles) < LEAST_IMAGES:
        return None
    worst = max(shortfall(own, *_usual(np.delete(seen.tiles, n, 0)))[0] for n, own in enumerate(seen.tiles))
    limit, (mean, spread) = IN_DOUBT if in_doubt else max(OTHERWISE, MARGIN * worst), _usual(seen.tiles)
    return UsualLight(mean=stored(mean), spread=stored(spread), limit=limit)
