"""Which of a model's views a frame shows, and whether it is fit to be judged."""

from dataclasses import dataclass

import cv2
import numpy as np

from fluxglow.domain.cause import Cause
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi import causes
from fluxglow.methods.fpi.identity import identity_fault, locate
from fluxglow.methods.fpi.part import PartTemplate, PlacedPart
from fluxglow.methods.fpi.regions import Flags, Regions
from fluxglow.methods.fpi.settings import Search, Usable, View, sign_of
from fluxglow.methods.fpi.usability import MARK_PATCH, measure_frame, other_size, takes_size, thumbnail_grid


@dataclass(frozen=True)
class PartMatch:
    view: View
    part: PlacedPart | None = None  # only if it was recognised
    identity_fault: Cause | None = None  # why this is not the part as training showed it

    @property
    def usable(self) -> Usable:
        return self.view.usable


class Views:
    def __init__(self, views: list[View]) -> None:
        self._views = [
            (view, PartTemplate(view.part, n) if view.part else None) for n, view in enumerate(views)
        ]

    def _locate(
        self, pixels: Pixels, views: list[tuple[View, PartTemplate | None]]
    ) -> tuple[View, PlacedPart]:
        part = locate(pixels, [template for _, template in views if template])
        return next(view for view, template in views if template is part.template), part

    def sight(self, pixels: Pixels, number: int) -> PartMatch:
        """`pixels` may be of any format. Raises `UnusableImageError` if no view is of their size."""
        own = [each for each in self._views if each[0].number in (None, number)]
        if not own:
            raise UnusableImageError(causes.UNKNOWN_VIEW(wanted=number))
        sized = [each for each in self._views if takes_size(each[0].usable, pixels.shape)]
        if not (ours := [each for each in sized if each[0].number in (None, number)]):
            raise UnusableImageError(other_size([view.usable for view, _ in own], pixels.shape))
        if not ours[0][1]:
            return PartMatch(ours[0][0])
        view, part = self._locate(pixels, ours)
        others = [each for each in sized if each[1] and each[0].number not in (None, number)]
        if identity_fault(part) and others:
            other, shown = self._locate(pixels, others)
            if not identity_fault(shown):
                return PartMatch(view, None, causes.OTHER_VIEW(shown=other.number or 0))
        return PartMatch(view, part if part.recognised else None, identity_fault(part))


def judged_area(
    shape: tuple[int, ...], part: PlacedPart | None, without: Regions | None = None
) -> Flags | None:
    """Where light and focus are judged: on the part, and clear of some regions. None is everywhere."""
    step, grid = thumbnail_grid(shape)
    area = part.surface(step, grid) if part else None
    if without is None:
        return area
    near = np.zeros(grid, np.uint8)
    near[without.y * without.cell // step, without.x * without.cell // step] = 1
    clear = cv2.dilate(near, np.ones((2 * (MARK_PATCH // step) + 1,) * 2, np.uint8)) == 0
    return np.asarray(clear if area is None else area & clear)


def measure_view(
    pixels: Pixels, grey: Pixels, search: Search, part: PlacedPart | None, marks: Regions
) -> dict[str, float]:
    """Of the frame, and of the part if it was recognised. Training learns its ranges from the same."""
    of_frame = measure_frame(pixels, grey, search, judged_area(grey.shape, part))
    return of_frame | (part.measures(pixels, marks, sign_of(search)) if part else {})
