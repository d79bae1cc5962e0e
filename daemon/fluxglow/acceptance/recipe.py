"""A part number's acceptance limits and zones."""

import hashlib
from pathlib import Path
from typing import Annotated, Self

import cv2
import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from fluxglow.domain.examination import Expectation, TubeLayout
from fluxglow.domain.result import RecipeRef, corners_of
from fluxglow.errors import SettingsError
from fluxglow.files import read_limited
from fluxglow.settings import MAX_BYTES, Strict, parse_settings

# Strict, so that `true` is not taken for 1 mm.
Size = Annotated[float, Field(ge=0, strict=True)]
Position = Annotated[int, Field(ge=0, le=10**7)]


class Aligned(Strict):
    """This many relevant indications in a line are rejected."""

    count: int = Field(ge=2, le=100)
    gap_mm: Size


class Density(Strict):
    """This many relevant indications in a square of this area are rejected."""

    count: int = Field(ge=2)
    area_mm2: Size = Field(gt=0)


class Limits(Strict):
    """The largest sizes that are accepted."""

    relevant_mm: Size | None = None
    linear_mm: Size | None = None
    rounded_mm: Size | None = None
    depth_mm: Size | None = None
    depth_percent: Size | None = Field(None, le=100)
    group_gap_mm: Size | None = None
    group_by_size: bool = False
    aligned: Aligned | None = None
    density: Density | None = None

    @property
    def on_neighbours(self) -> bool:
        return bool(self.group_gap_mm is not None or self.group_by_size or self.aligned or self.density)

    @property
    def needs_scale(self) -> bool:
        lengths = (self.relevant_mm, self.linear_mm, self.rounded_mm)
        return self.on_neighbours or any(length is not None for length in lengths)

    @property
    def on_depth_alone(self) -> bool:
        lengths = (self.relevant_mm, self.linear_mm, self.rounded_mm, self.group_gap_mm)
        on_depth = self.depth_mm is not None or self.depth_percent is not None
        return on_depth and not self.group_by_size and all(length is None for length in lengths)

    def under(self, general: "Limits") -> "Limits":
        """These limits, and the `general` ones wherever these are silent."""
        return general.model_copy(update={key: getattr(self, key) for key in self.model_fields_set})


class Zone(Strict):
    name: str = Field(min_length=1, max_length=60)
    view: int | None = Field(None, ge=1)
    box_px: tuple[Position, Position, Position, Position] | None = None
    polygon_px: list[tuple[Position, Position]] | None = Field(None, min_length=3, max_length=1000)
    ignore: bool = False
    limits: Limits | None = None

    @property
    def corners(self) -> list[tuple[int, int]]:
        """The outermost pixels that belong to it."""
        return corners_of(self.box_px) if self.box_px else self.polygon_px or []

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.box_px is None) == (self.polygon_px is None):
            raise ValueError("give either box_px or polygon_px")
        if self.ignore == (self.limits is not None):
            raise ValueError("give either ignore = true or limits")
        if not (all(self.box_px[2:]) if self.box_px else cv2.contourArea(np.array(self.corners, np.int32))):
            raise ValueError("has no area")
        return self


class Tube(Strict):
    """What a whole scan of the tube must show."""

    length_mm: Size = Field(gt=0, le=10**6)
    landmarks_mm: list[Size] = Field([], max_length=1000)  # the centres of its sheets and supports

    @model_validator(mode="after")
    def _landmarks_lie_on_it(self) -> Self:
        if beyond := [place for place in self.landmarks_mm if place > self.length_mm]:
            raise ValueError(f"a landmark at {beyond[0]:g} mm lies beyond length_mm = {self.length_mm:g}")
        if len(set(self.landmarks_mm)) < len(self.landmarks_mm):
            raise ValueError("landmarks_mm gives one place twice")
        return self


class Recipe(Strict):
    part_number: str = Field(min_length=1, max_length=100)
    revision: str = Field("", max_length=100)
    procedure: str = Field("", max_length=200)
    approver: str = Field("", max_length=100)
    number: int | None = Field(None, ge=1, le=65535)  # by which a PLC asks for it
    views: int = Field(1, ge=1, le=32)
    limits: Limits = Limits()
    zones: list[Zone] = Field([], max_length=100)
    tube: Tube | None = None

    _source: bytes = PrivateAttr(b"")

    @model_validator(mode="after")
    def _zones_have_views(self) -> Self:
        for zone in self.zones:
            if (zone.view is None and self.views > 1) or (zone.view or 1) > self.views:
                raise ValueError(f"zone {zone.name!r} needs a view, from 1 to views = {self.views}")
        return self

    @model_validator(mode="after")
    def _limits_have_effect(self) -> Self:
        for limits in (self.limits, *(zone.limits.under(self.limits) for zone in self.zones if zone.limits)):
            for key in ("linear_mm", "rounded_mm"):
                if 0 < (getattr(limits, key) or 0) < (limits.relevant_mm or 0):
                    raise ValueError(
                        f"{key} = {getattr(limits, key):g} has no effect under relevant_mm = "
                        f"{limits.relevant_mm:g}; lower relevant_mm, or write 0 to reject any relevant one"
                    )
        return self

    def zones_of(self, view: int) -> list[Zone]:
        return [zone for zone in self.zones if (zone.view or 1) == view]

    def expectation(self, view: int) -> Expectation:
        tube = TubeLayout(self.tube.length_mm, tuple(sorted(self.tube.landmarks_mm))) if self.tube else None
        return Expectation(view, tube)

    @property
    def source(self) -> bytes:
        """The file as it was read, which a station keeps with its records."""
        return self._source

    @property
    def reference(self) -> RecipeRef:
        return RecipeRef(
            part_number=self.part_number,
            revision=self.revision,
            procedure=self.procedure,
            sha256=hashlib.sha256(self._source).hexdigest(),
        )


def load_recipe(path: Path) -> Recipe:
    data = read_limited(path, MAX_BYTES, SettingsError)
    recipe = parse_settings(data, Recipe, path)
    recipe._source = data
    return recipe
