"""What an MFL model file holds beside its graphs. Training learns all of it."""

from typing import Literal

from pydantic import Field

from fluxglow.settings import Strict

Range = tuple[float, float]
Sample = Literal["uint8", "uint16", "float32"]
DIMENSIONS = ("length", "width", "depth")


class Usable(Strict):
    """What a scan from a healthy probe is like."""

    sample: Sample
    sensors: int
    min_columns: int
    ranges: dict[str, Range]  # of each statistic in `health.Health`


class Signature(Strict):
    """What a flaw's signal is like, and so how to look for one."""

    order: Literal[1, 2]  # two lobes, as the radial field has (1), or one hump, as the axial field has (2)
    sign: Literal[1, -1]
    scale_px: float = Field(gt=0)  # of the detection filter, along the tube
    half_columns: int = Field(ge=2)  # of the window that a flaw is sized from
    half_rows: int = Field(ge=1)


class Detection(Strict):
    threshold: float = Field(gt=0)  # on the filter's response
    echo: float = Field(ge=0)  # a lesser peak under this share of a flaw near it is part of that flaw
    echo_columns: float = Field(ge=0)  # how near
    swell: float = Field(gt=0)  # how far the field of sound wall strays over a long stretch
    shapes: list[list[list[float]]]  # whose sums give any one flaw's response, as weights of `masked.waves`
    leftover: float = Field(ge=0)  # the share of a flaw's response that they may fail to fit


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


class Familiar(Strict):
    """The signals that the model has seen enough of to size."""

    strength: Range
    misfit: tuple[float, float]  # the most that a signal may depart from one flaw's symmetry
    centre: list[float]  # of the shape features
    axes: list[list[float]]  # on which they vary by one unit
    distance: float  # the most, on those axes


class MflSettings(Strict):
    usable: Usable
    signature: Signature
    detection: Detection
    texture: Texture
    features: list[str]
    reference: list[float]  # from `reference.reference_values`
    familiar: Familiar
    length: Dimension
    width: Dimension
    depth: Dimension
    wall_mm: float | None = Field(gt=0)
