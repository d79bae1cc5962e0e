"""What a whole-tube model holds beside its graphs. Training learns all of it.

Signals are in the counts of the training scans, and signed so that metal loss reads high and then low.
"""

from typing import Literal

from pydantic import Field

from fluxglow.domain.scene import LandmarkKind
from fluxglow.domain.strict import Strict
from fluxglow.methods.mfl.settings import Harmless

VARIANT = "tube"  # in the manifest
USUAL_WALL_MM = 2.0  # sets the filters' sizes where the wall is not known


class Probe(Strict):
    """The probe, and how it read the training tubes."""

    sensors: int = Field(ge=1)
    wraps: bool
    mm_per_column: float = Field(gt=0)  # at the usual speed
    mm_per_sensor: float = Field(gt=0)
    wall_mm: float | None = Field(gt=0)
    polarity: Literal[1, -1]  # of the first lobe of metal loss, in the file
    start_sign: Literal[1, -1]  # of the tube's first end, in the file
    end_height: float = Field(gt=0)
    noise: float = Field(gt=0)
    removes_fins: bool = False  # models of format 2 and before do not
    finned: bool = False  # the training tubes had fins, so flaws under fins can be sized

    @property
    def unit_mm(self) -> float:
        """Signals grow with the wall, so lengths in the code are in walls."""
        return self.wall_mm or USUAL_WALL_MM

    @property
    def unit_px(self) -> float:
        return self.unit_mm / self.mm_per_column


class Template(Strict):
    """One kind of landmark's signal, a column at a time from its centre. The other half is its negative."""

    values: list[float] = Field(min_length=4)
    scatter: float = Field(ge=0)  # the share by which one of them may differ from this


class Background(Strict):
    """What sound wall is like. The lists hold a threshold for each scale of the search."""

    local: list[float] = []
    ring: list[float] = []
    leak: float = Field(0, ge=0)  # the share of a landmark's signal by which sensors differ


class Layout(Strict):
    length_mm: float
    landmarks_mm: list[float]


class TubeDomain(Strict):
    """The signals that a sizer knows."""

    centre: list[float]  # of the shape features
    axes: list[list[float]]
    spread: list[float]  # along each axis
    distance: float  # the most, in those spreads
    strongest_shallow: float  # the amplitude of any flaw that is not `sizing.SURELY_DEEP`
    lopsided: float  # the most


class Physics(Strict):
    """The solved fields behind the sizers, as the labelled flaws fixed them."""

    applied_ka_per_m: float
    knee_ka_per_m: float
    curved: bool
    lift_off_mm: float
    counts_per_mt: float
    misfit: float  # of the solved signals to the measured, as a share


class TubeSettings(Strict):
    probe: Probe
    templates: dict[LandmarkKind, Template]
    background: Background
    layouts: list[Layout]
    domains: dict[Literal["local", "ring"], TubeDomain]  # by graph; none if the model does not size
    physics: Physics | None
    # Sizers of the second kind learnt from lifted probes and lopsided signals too. Those of the first, in
    # models of format 2, did not.
    sizer_kind: Literal[1, 2] = 1
    harmless: dict[Literal["local", "ring"], list[Harmless]] = {}  # at the usual speed and gain
    reference: list[float] = []  # from `reference.reference_values`
    wall_mm: float | None
