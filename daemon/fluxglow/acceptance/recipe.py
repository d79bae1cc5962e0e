"""A part number's acceptance limits and zones."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Self

import cv2
import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, model_validator

from fluxglow.acceptance.id_pattern import checked_pattern
from fluxglow.domain.errors import SettingsError, UnusableImageError
from fluxglow.domain.examination import Expectation, TubeLayout
from fluxglow.domain.result import RecipeRef, corners_of
from fluxglow.domain.strict import Strict
from fluxglow.imaging.decode import read_image_bytes
from fluxglow.imaging.layout import Columns
from fluxglow.runtime.files import read_limited
from fluxglow.runtime.settings import MAX_BYTES, parse_settings

NO_MODEL_FILE = "none"  # as a recipe's model: it has none yet, and the station's own must not judge its parts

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
    """An indication of this length or less is disregarded, except for its depth and as part of a group."""
    linear_mm: Size | None = None
    """The longest accepted indication that is over three times as long as it is wide."""
    rounded_mm: Size | None = None
    """The longest accepted indication of any other shape."""
    depth_mm: Size | None = None
    """The deepest accepted MFL flaw."""
    depth_percent: Size | None = Field(None, le=100)
    """The same, as a percentage of the wall."""
    group_gap_mm: Size | None = None
    """Neighbours this close, edge to edge, are also judged as one indication, by their overall length."""
    group_by_size: bool = False
    """The same holds for neighbours that are closer than the smaller one's length."""
    aligned: Aligned | None = None
    """`{ count = 4, gap_mm = 1.5 }` rejects so many relevant indications in a line that wanders by up to
    15 degrees."""
    density: Density | None = None
    """`{ count = 10, area_mm2 = 2500 }` rejects so many whose centres lie in one upright square of that
    area."""

    @property
    def on_neighbours(self) -> bool:
        return bool(self.group_gap_mm is not None or self.group_by_size or self.aligned or self.density)

    @property
    def on_pores(self) -> bool:
        return bool(self.rounded_mm is not None or self.aligned or self.density)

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
    """As results and reports will give it."""
    view: int | None = Field(None, ge=1)
    """Needed only if the part has several views."""
    box_px: tuple[Position, Position, Position, Position] | None = None
    """`[x, y, width, height]`, in pixels from the top left."""
    polygon_px: list[tuple[Position, Position]] | None = Field(None, min_length=3, max_length=1000)
    """Its corners, as `[[x, y], ...]`, in place of a box."""
    ignore: bool = False
    """Disregard what lies wholly inside it."""
    limits: Limits | None = None
    """Limits of its own, as `{ linear_mm = 0 }`. The others are those of `[limits]`."""
    covered_by: int | None = Field(None, ge=1, strict=True)
    """The view that inspects this surface, where this view cannot. It may not exclude a zone of this name."""

    @property
    def corners(self) -> list[tuple[int, int]]:
        """The outermost pixels that belong to it."""
        return corners_of(self.box_px) if self.box_px else self.polygon_px or []

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if (self.box_px is None) == (self.polygon_px is None):
            raise ValueError("give either box_px or polygon_px")
        if self.ignore and self.limits is not None:
            raise ValueError("give either ignore = true or limits")
        if not (self.ignore or self.limits is not None or self.covered_by):
            raise ValueError("give either ignore = true or limits, or covered_by")
        if not (all(self.box_px[2:]) if self.box_px else cv2.contourArea(np.array(self.corners, np.int32))):
            raise ValueError("has no area")
        return self


class Tube(Strict):
    """What a whole scan of the tube must show."""

    length_mm: Size | None = Field(None, gt=0, le=10**6)
    """The tube's length. Under a model that knows no landmarks, a scan must cover 99% of it."""
    landmarks_mm: list[Size] = Field([], max_length=1000)
    """The centres of all its tube sheets and supports, as built. Welds may be left out."""
    wall_mm: Size | None = Field(None, gt=0)
    """A model for a wall over 2% thicker or thinner is refused. This key may stand alone."""
    open_end: bool = False
    """The leg of a U-tube, which is scanned to `length_mm` and has no far end."""

    @property
    def layout(self) -> TubeLayout | None:
        if self.length_mm is None:
            return None
        return TubeLayout(self.length_mm, tuple(sorted(self.landmarks_mm)), self.open_end)

    @model_validator(mode="after")
    def _landmarks_lie_on_it(self) -> Self:
        if self.length_mm is None:
            if self.landmarks_mm or self.open_end or self.wall_mm is None:
                raise ValueError("length_mm is missing")
            return self
        if beyond := [place for place in self.landmarks_mm if place > self.length_mm]:
            raise ValueError(f"a landmark at {beyond[0]:g} mm lies beyond length_mm = {self.length_mm:g}")
        if len(set(self.landmarks_mm)) < len(self.landmarks_mm):
            raise ValueError("landmarks_mm gives one place twice")
        return self


class Wipe(Strict):
    """What the procedure allows of wiping a doubtful mark, to see whether it bleeds back."""

    redevelop_minutes: Size = Field(gt=0, le=1440)
    """The least time from a wipe to the part's next run."""
    most: int = Field(ge=1, le=10)
    """How often one part may be wiped."""


class Process(Strict):
    """What the procedure requires of a part before its picture is taken."""

    development_minutes: tuple[Size, Size]
    """The least and the most, from `developed_at` to each picture. A part with no such time is held."""

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.development_minutes[0] >= self.development_minutes[1]:
            raise ValueError("development_minutes gives the least and then the most, as in [10, 240]")
        return self


class Audit(Strict):
    """Keeps checking a qualified machine against the inspectors."""

    share: Size = Field(gt=0, le=1)
    """Of the passes, drawn by chance, that wait for an inspector's blind look. 0.05 is one in twenty."""


@dataclass(frozen=True)
class Drawing:
    """The picture on which a view's zones were drawn."""

    name: str
    data: bytes = field(repr=False)

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


def _listed(value: object) -> object:
    return [value] if isinstance(value, str) else value


class Recipe(Strict):
    part_number: str = Field(min_length=1, max_length=100)
    """With its id, this names a part."""
    revision: str = Field("", max_length=100)
    """Text for the record."""
    procedure: str = Field("", max_length=200)
    """Text for the record."""
    approver: str = Field("", max_length=100)
    """Text for the record."""
    number: int | None = Field(None, ge=1, le=65535)
    """From 1 to 65535. A PLC asks for the recipe by it."""
    model: str | None = Field(None, min_length=1, max_length=255)
    """This part number's model file, beside the recipe. `inspect --recipe` then needs no `--model`."""
    id_pattern: Annotated[str, AfterValidator(checked_pattern)] | None = Field(
        None, min_length=1, max_length=500
    )
    """A regular expression, as `'SN-[0-9]{4}'`. The whole id must match, in any letter case, or the part
    cannot pass."""
    views: int = Field(1, ge=1, le=32)
    """How many images make one part. With more than one, `inspect` needs `--view`."""
    one_scale: bool = False
    """Every view is at the same distance, so a penetrant model that has just one scale may size them all."""
    limits: Limits = Limits()
    zones: list[Zone] = Field([], max_length=100)
    tube: Tube | None = None
    wipe: Wipe | None = None
    process: Process | None = None
    audit: Audit | None = None
    columns: Columns | None = None  # of a scan in text. It takes the place of the model's table
    drawn_on: Annotated[list[str], BeforeValidator(_listed)] = []
    """The picture of this part on which the zones were drawn, or a list by view, with `""` for none."""
    drawn_on_sha256: dict[int, str] = {}  # by view, added on loading

    _source: bytes = PrivateAttr(b"")
    _drawings: dict[int, Drawing] = PrivateAttr({})

    @model_validator(mode="after")
    def _drawn_on_each_view(self) -> Self:
        if self.drawn_on and len(self.drawn_on) != self.views:
            raise ValueError(
                f"drawn_on names {len(self.drawn_on)} pictures, but views = {self.views}; "
                'give one for each view, in order, and "" for a view whose zones stay fixed'
            )
        return self

    @model_validator(mode="after")
    def _zones_have_views(self) -> Self:
        for zone in self.zones:
            if (zone.view is None and self.views > 1) or (zone.view or 1) > self.views:
                raise ValueError(f"zone {zone.name!r} needs a view, from 1 to views = {self.views}")
            if zone.covered_by and (zone.covered_by == (zone.view or 1) or zone.covered_by > self.views):
                raise ValueError(
                    f"zone {zone.name!r}: covered_by must be another of the recipe's {self.views} views"
                )
        return self

    @model_validator(mode="after")
    def _covering_views_inspect(self) -> Self:
        """Only a zone's name tells that two views show one surface."""
        left_out = {(z.view, z.name.casefold()) for z in self.zones if z.ignore or z.covered_by}
        for zone in self.zones:
            if zone.covered_by and (zone.covered_by, zone.name.casefold()) in left_out:
                raise ValueError(
                    f"zone {zone.name!r} is left to view {zone.covered_by}, which does not inspect it "
                    "either; name a view that does, or if these are two surfaces give them two names"
                )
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

    def model_beside(self, path: Path) -> Path | None:
        """Its own model's file, given its own."""
        named = self.model and self.model.casefold() != NO_MODEL_FILE
        return path.parent / self.model.replace("\\", "/") if self.model and named else None

    def zones_of(self, view: int) -> list[Zone]:
        return [zone for zone in self.zones if (zone.view or 1) == view]

    def limits_of(self, view: int) -> list[Limits]:
        return [self.limits, *(zone.limits for zone in self.zones_of(view) if zone.limits)]

    def expectation(self, view: int) -> Expectation:
        layout, wall = (self.tube.layout, self.tube.wall_mm) if self.tube else (None, None)
        return Expectation(view, layout, wall, every_mark=any(each.on_pores for each in self.limits_of(view)))

    @property
    def drawings(self) -> dict[int, Drawing]:
        return self._drawings

    @property
    def source(self) -> bytes:
        """The file as it was read, with its pictures' hashes. A station keeps it with its records."""
        return self._source

    @property
    def reference(self) -> RecipeRef:
        return RecipeRef(
            part_number=self.part_number,
            revision=self.revision,
            procedure=self.procedure,
            sha256=hashlib.sha256(self._source).hexdigest(),
        )


def _read_drawing(recipe: Path, name: str) -> bytes:
    try:
        return read_image_bytes(recipe.parent / name.replace("\\", "/"))
    except UnusableImageError as error:
        raise SettingsError(f"{recipe}: drawn_on: {name}: {error}") from None


def load_recipe(path: Path, picture_by_hash: Callable[[str], bytes] | None = None) -> Recipe:
    """`drawn_on` names pictures beside the file, unless it is a kept copy and they are found by hash."""
    return parse_recipe(read_limited(path, MAX_BYTES, SettingsError), path, picture_by_hash)


def parse_recipe(data: bytes, path: Path, picture_by_hash: Callable[[str], bytes] | None = None) -> Recipe:
    """As if `data` stood in the file `path`."""
    recipe = parse_settings(data, Recipe, path)
    pinned = recipe.drawn_on_sha256
    drawings = {
        view: Drawing(name, picture_by_hash(pinned[view]) if picture_by_hash else _read_drawing(path, name))
        for view, name in enumerate(recipe.drawn_on, 1)
        if name
    }
    hashes = {view: drawing.sha256 for view, drawing in drawings.items()}
    if pinned and pinned != hashes:
        raise SettingsError(f"{path}: drawn_on_sha256 is not that of the pictures in drawn_on; remove it")
    if hashes and not pinned:
        # Another picture under the same name moves the zones, so it must change the recipe's hash.
        data += "".join(["\n[drawn_on_sha256]\n", *(f'{v} = "{h}"\n' for v, h in hashes.items())]).encode()
    recipe._source, recipe._drawings = data, drawings
    return recipe
