"""What a finder's model file holds beside its graph."""

from pydantic import Field

from fluxglow.domain.result import Kind
from fluxglow.domain.strict import Strict
from fluxglow.methods.mfl.settings import UsableScan

VARIANT = "finder"
GRAPH = "flaw"


class Cells(Strict):
    """A scan is averaged into cells, so that a flaw spans a few of them whatever the probe's pitch."""

    columns: int = Field(ge=1)  # in one cell
    rows: int = Field(ge=1)
    wraps: bool
    apart: int = Field(ge=1)  # two calls closer than this many cells are one


class SignalLimits(Strict):
    faintest: float = Field(ge=0)  # a cell with less energy is not shown to the classifier
    strongest: float = Field(gt=0)  # a cell with more is called whatever the classifier says
    swell: float = Field(gt=0)  # the most that the background strays from the scan's zero level


class FinderSettings(Strict):
    usable: UsableScan
    cells: Cells
    limits: SignalLimits
    threshold: float = Field(gt=0, le=1)  # the least score that is called
    sure: float = Field(gt=0)  # the least that is called with no doubt
    kind: Kind
    reference: list[float]  # from `calls.reference_values`
    wall_mm: float | None = Field(gt=0)
    mm_per_sensor: float | None = Field(gt=0)
