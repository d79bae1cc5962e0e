"""How a probe's files hold its readings. A data set states it, and the model carries it to the station."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, PositiveFloat, ValidationInfo, field_validator

from fluxglow.domain.scene import Scene
from fluxglow.domain.strict import Strict

LEVELS = 256
ColourTable = Annotated[str, Field(pattern=f"^[0-9a-f]{{{6 * LEVELS}}}$")]  # RGB in hexadecimal, low to high
MM_PER_UNIT = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, "inch": 25.4, "ft": 304.8, "um": 0.001}


def _name(value: object) -> object:
    """A column with no heading goes by its number."""
    return str(value) if type(value) is int else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


Name = Annotated[str, BeforeValidator(_name), Field(min_length=1, max_length=100)]
Names = Annotated[tuple[Name, ...], BeforeValidator(_listed), Field(max_length=1000)]


class Columns(Strict):
    """What each column of a table is. A name may hold the wildcards `*` and `?`."""

    readings: Names = ()
    """The sensors, in the order of their numbers or of a list. By default, the file's one numbered series."""
    position_mm: Name | None = None
    """The encoder. The scan is resampled to `mm_per_px`, through pauses, reversals and any step size."""
    wall_mm: Name | None = None
    """An absolute channel. Loss of over 10% is reported as thinning, and adds to the depth of a flaw in
    it."""
    position_unit: PositiveFloat | str | None = None
    """`mm`, `cm`, `m`, `um`, `in`, `ft`, or the mm in one count. By default, the unit that the file
    gives, or mm."""
    wall_unit: PositiveFloat | str | None = None
    """The same, for the wall channel."""
    axial: Names = ()
    """Another component of the field. A signal that only it shows is reported, unsized."""
    circumferential: Names = ()
    """The same."""
    ignore: Names = ()
    """Columns that tell nothing of the tube."""

    @field_validator("position_unit", "wall_unit")
    @classmethod
    def _known(cls, unit: float | str | None) -> float | str | None:
        if isinstance(unit, str) and unit.casefold() not in MM_PER_UNIT:
            raise ValueError(f"write one of {', '.join(MM_PER_UNIT)}, or the mm in one count")
        return unit.casefold() if isinstance(unit, str) else unit

    @property
    def patterns(self) -> dict[str, tuple[str, ...]]:
        given = self.model_dump(exclude={"position_unit", "wall_unit"})
        return {key: (each,) if isinstance(each, str) else each or () for key, each in given.items()}


class ScanLayout(Strict):
    """Once decoded, a scan has a row for each sensor, whichever way its file lies."""

    sensors_in: Literal["rows", "columns"] = "rows"
    # Of a grid in text: the leading lines and columns that are left out unread.
    skip_rows: int | None = Field(None, ge=0)
    skip_columns: int | None = Field(None, ge=0)
    # The map that its pictures are painted in. Libraries differ a little over one map, so there may be two.
    colour_tables: tuple[ColourTable, ...] = Field((), max_length=2)
    any_known_map: bool = False  # see `as_released`
    columns: Columns | None = None
    step_mm: float | None = Field(None, gt=0)  # to which a table with an encoder is resampled

    @property
    def stated(self) -> "ScanLayout":
        """As its data set gave it."""
        return self.model_copy(update={"any_known_map": False})

    def with_columns(self, columns: Columns | None, step_mm: float | None) -> "ScanLayout":
        """A table that names every column leaves none to be skipped."""
        if columns is None:
            return self
        step = step_mm if columns.position_mm else None
        return self.model_copy(update={"columns": columns, "step_mm": step, "skip_columns": None})

    def of(self, scene: Scene | None) -> "ScanLayout":
        """As the image of that scene was read, since its recipe may have had columns of its own."""
        if scene is None or scene.read_as is None:
            return self
        return ScanLayout.model_validate(self.model_dump() | scene.read_as)


AS_STORED = ScanLayout()


def as_released(layout: ScanLayout, info: ValidationInfo) -> ScanLayout:
    """A model from before format 3 may have been trained on pictures in a map that it does not state."""
    unsaid = info.data.get("format", 3) < 3
    return layout.model_copy(update={"any_known_map": True}) if unsaid else layout


# A manifest's layout. Its `format` must come before it.
ModelLayout = Annotated[ScanLayout, AfterValidator(as_released), Field(validate_default=True)]
