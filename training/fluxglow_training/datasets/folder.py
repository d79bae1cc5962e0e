"""A data set's folder: its table of labels, and the facts in its dataset.toml."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Generic, Literal, Self, TypeVar

from pydantic import AliasChoices, Field, TypeAdapter, field_validator, model_validator

from fluxglow.domain.errors import DataError
from fluxglow.domain.strict import Strict
from fluxglow.domain.text import printable
from fluxglow.imaging.layout import Columns, ScanLayout
from fluxglow.runtime.progress import say
from fluxglow.runtime.settings import AnyCase, read_settings
from fluxglow.tables.reader import Table, read_table
from fluxglow_training.datasets.colour_maps import colour_tables
from fluxglow_training.datasets.formats.yolo import YoloShapes
from fluxglow_training.datasets.paths import Finder
from fluxglow_training.datasets.samples import DrawnOn

LABELS = ("labels.csv", "labels.xlsx")
FACTS = "dataset.toml"

_Scale = Annotated[float, Field(gt=0, allow_inf_nan=False)]
_ONE_SCALE, _EACH_SCALE = TypeAdapter[float](_Scale), TypeAdapter(list[_Scale])


class Facts(Strict):
    simulated: bool = False
    """Marks every model that is trained on it."""


class FpiFacts(Facts):
    mm_per_px: float | list[float] | None = None
    """The scale, or a list with one for each view, as `[0.05, 0.085]`. With none, sizes are in pixels."""
    polarity: Annotated[Literal["bright", "dark"], AnyCase] = "bright"
    """`"bright"` for fluorescent penetrant, and `"dark"` for visible dye."""
    crack_labels: list[str | int] | None = Field(None, min_length=1)
    """The labels, class numbers or colours that are cracks, as `["crack", 1, "#ff0000"]`, or `"*"`. By
    default, the only one."""
    yolo_shapes: Annotated[YoloShapes | None, AnyCase] = None
    """For YOLO lines that could be a polygon, or a box with key points."""
    labels_drawn_on: Annotated[DrawnOn | None, AnyCase] = None
    """For labels whose size does not tell which way up, or on which frame, they were drawn."""

    @field_validator("mm_per_px", mode="before")
    @classmethod
    def _positive(cls, scales: object) -> object:
        """Checked as the kind that it is, or the message would list the faults of both kinds."""
        return (_EACH_SCALE if isinstance(scales, list) else _ONE_SCALE).validate_python(scales)

    @field_validator("crack_labels", mode="before")
    @classmethod
    def _listed(cls, labels: object) -> object:
        return [labels] if isinstance(labels, str | int) else labels


class MflFacts(Facts):
    mm_per_px: float | None = Field(None, gt=0)
    """The step along the scan, at the usual speed."""
    wall_mm: float | None = Field(None, gt=0)
    """The wall's thickness, for depth as a percentage."""
    mm_per_sensor: float | None = Field(None, gt=0)
    """The distance between neighbouring sensors, on the circle that they run on. By default, `mm_per_px`."""
    wraps: bool = True
    """`false` for a flat array, whose last sensor is not beside its first."""
    sensors_in: Annotated[Literal["rows", "columns"] | None, AnyCase] = None
    """By default rows, unless the scans' shapes, offsets and lobes clearly lie the other way."""
    skip_rows: int | None = Field(None, ge=0)
    """Leading lines of a file of plain numbers that are left out."""
    skip_columns: int | None = Field(None, ge=0)
    """The same, for its leading columns."""
    columns: Columns | None = None
    colour_map: str | list[str] | None = Field(
        None, validation_alias=AliasChoices("colour_map", "color_map", "colormap")
    )
    """The map that pictures of scans are painted in: a name, or its colours from low to high."""

    @field_validator("colour_map")
    @classmethod
    def _known(cls, colour_map: str | list[str]) -> str | list[str]:
        colour_tables(colour_map)
        return colour_map

    def layout(self, unstated: ScanLayout) -> ScanLayout:
        if self.model_fields_set.isdisjoint({"colour_map", *ScanLayout.model_fields}):
            return unstated
        return ScanLayout(
            sensors_in=self.sensors_in or unstated.sensors_in,  # which training may have told from the scans
            skip_rows=self.skip_rows,
            skip_columns=self.skip_columns,
            colour_tables=colour_tables(self.colour_map) if self.colour_map else (),
            any_known_map=unstated.any_known_map,
        ).with_columns(self.columns, self.mm_per_px)

    @model_validator(mode="after")
    def _columns_are_stated_once(self) -> Self:
        if self.columns and self.skip_columns is not None:
            raise ValueError("skip_columns cannot go with [columns]; name those columns under ignore")
        return self

    @property
    def sensor_pitch(self) -> float | None:
        return self.mm_per_sensor or self.mm_per_px


F = TypeVar("F", bound=Facts)


def labels_file(folder: Path) -> Path | None:
    return next(filter(None, map(Finder(folder).find, LABELS)), None)


def require_labels(folder: Path) -> Path:
    if (labels := labels_file(folder)) is None:
        raise DataError(f"{folder}: is not a folder with a labels.csv; `fluxglow dataset import` writes one")
    return labels


@dataclass(frozen=True)
class Folder(Generic[F]):
    path: Path
    files: Finder
    table: Table
    facts: F
    sources: tuple[Path, ...]  # the table's file, and the facts' if there is one

    @classmethod
    def open(cls, path: Path, facts: type[F], columns: Sequence[str], optional: Sequence[str]) -> "Folder[F]":
        files, labels = Finder(path), require_labels(path)
        if all(map(files.find, LABELS)):
            say(printable(f"note: {labels} is read, and not the labels.xlsx beside it"))
        table = read_table(labels, columns, optional)
        if unread := [name[:40] for name in table.unread() if name]:
            say(printable(f"note: these columns of {labels} are not read: {', '.join(unread[:20])}"))
        if files.find(f"{FACTS}.txt"):
            raise DataError(f"{path}: rename {FACTS}.txt to {FACTS}")
        if described := files.find(FACTS):
            return cls(path, files, table, read_settings(described, facts), (labels, described))
        return cls(path, files, table, facts(), (labels,))
