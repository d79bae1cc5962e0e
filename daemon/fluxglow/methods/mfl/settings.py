"""What an MFL model file holds beside its graphs. Training learns all of it."""

from typing import Literal

from pydantic import AliasChoices, Field

from fluxglow.domain.result import Kind
from fluxglow.domain.strict import Strict

Range = tuple[float, float]
Sample = Literal["uint8", "uint16", "float32"]
DIMENSIONS = ("length", "width", "depth")
ACROSS = 1.5  # the detection filter is this much wider round the tube, where a crack is long
FINEST_ROWS = 0.7  # and at least this wide, so that a flaw between two sensors gives one peak


class UsableScan(Strict):
    """What a scan from a healthy probe is like."""

    sample: Sample
    sensors: int
    min_columns: int
    ranges: dict[str, Range]  # of each statistic in `health.Health`
    wraps: bool = True  # the last sensor lies beside the first


class Signature(Strict):
    """What a flaw's signal is like, and so how to look for one."""

    order: Literal[1, 2]  # two lobes, as the radial field has (1), or one hump, as the axial field has (2)
    sign: Literal[1, -1]
    scale_px: float = Field(gt=0)  # of the detection filter, along the tube
    half_columns: int = Field(ge=2)  # of the window that a flaw is sized from
    half_rows: int = Field(ge=1)
    rows_per_column: float = Field(1, gt=0)  # the pitch along the tube over the pitch round it

    @property
    def scale_rows(self) -> float:
        """Of the detection filter, round the tube."""
        return max(ACROSS * self.scale_px * self.rows_per_column, FINEST_ROWS)


class Harmless(Strict):
    """The field of a signal seen on sound wall, as a sum of products of a profile each way."""

    across: list[list[float]]
    along: list[list[float]]


class Detection(Strict):
    threshold: float = Field(gt=0)  # on the filter's response
    echo: float = Field(ge=0)  # a lesser peak under this share of a flaw near it is part of that flaw
    echo_columns: float = Field(ge=0)  # how near
    swell: float = Field(gt=0)  # how far the field of sound wall strays over a long stretch
    shapes: list[list[list[float]]]  # whose sums give any one flaw's response, as weights of `masked.waves`
    leftover: float = Field(ge=0)  # the share of a flaw's response that they may fail to fit
    ring_swell: float = Field(0, ge=0)  # how far the mean of all sensors strays on sound wall
    harmless: list[Harmless] = []
    harmless_leftover: float = Field(0, ge=0)  # the most over the threshold that one may leave unexplained


class Texture(Strict):
    span: float = Field(gt=0)
    levels: int = Field(ge=2, le=256)


class Spread(Strict):
    """A 90% interval reaches `factor * size**power * hypot(1, knee / strength)` to either side."""

    factor: float = Field(ge=0)
    power: float
    knee: float = Field(ge=0)


class Dimension(Strict):
    trained: Range  # the sizes in the training set
    trusted: Range  # the same, with a margin
    spread: Spread


class TrainingDomain(Strict):
    """The signals that the model has seen enough of to size."""

    strength: Range
    misfit: tuple[float, float]  # the most that a signal may depart from one flaw's symmetry
    centre: list[float]  # of the shape features
    axes: list[list[float]]  # on which they vary by one unit
    distance: float  # the most, on those axes


class MflSettings(Strict):
    usable: UsableScan
    signature: Signature
    detection: Detection
    texture: Texture
    features: list[str]
    reference: list[float]  # from `reference.reference_values`
    sizing_reference: list[float] = []  # from `reference.sizing_values`; format 1 has none
    domain: TrainingDomain = Field(validation_alias=AliasChoices("domain", "familiar"))  # format 1's name
    length: Dimension | None = None
    width: Dimension | None = None
    depth: Dimension | None = None
    wall_mm: float | None = Field(gt=0)
    mm_per_sensor: float | None = Field(None, gt=0)
    kinds: list[Kind] = ["crack"]  # of the training flaws

    @property
    def dimensions(self) -> dict[str, Dimension]:
        """Those that the model gives, in the order of `DIMENSIONS`."""
        return {name: dimension for name in DIMENSIONS if (dimension := getattr(self, name))}
