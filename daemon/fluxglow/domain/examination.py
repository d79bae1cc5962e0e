"""What the inspection needs from a method (FPI or MFL)."""

from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.cause import Cause
from fluxglow.domain.frame import Frame, PixelFormat
from fluxglow.domain.result import Indication
from fluxglow.domain.scene import Scene


@dataclass(frozen=True)
class TubeLayout:
    length_mm: float
    landmarks_mm: tuple[float, ...]  # the centres of its sheets and supports, in order
    open_end: bool = False  # it is scanned to that length, and shows no far end


@dataclass(frozen=True)
class Expectation:
    """What the recipe tells of an image before it is examined."""

    view: int = 1
    tube: TubeLayout | None = None
    wall_mm: float | None = None
    every_mark: bool = False  # its limits count marks that are not cracks, so fill `Examination.marks`


ANY_PART = Expectation()  # where there is no recipe


@dataclass(frozen=True)
class Variant:
    """Maps over an outline that was learnt from parts which differ in places."""

    cover: NDArray[np.float16]  # 1 where this image shows the part, and 0 where it shows none
    varying: NDArray[np.bool_]  # those places


@dataclass(frozen=True)
class Pose:
    """Where a shaped part lies in an image."""

    matrix: NDArray[np.float64]  # 2x3: from the part in its usual place, in pixels, to this image
    error_px: float  # how far from its true place that may put any point of the part
    wander_px: float  # how far from its usual place any point of the part lay in the training images
    shape: int = 0  # which of the model's outlines it has
    variant: Variant | None = None


@dataclass(frozen=True)
class Examination:
    indications: list[Indication]
    scene: Scene
    # Why the image as a whole cannot pass, though what was found in it stands.
    doubts: list[Cause] = field(default_factory=list)
    # Image statistics such as `brightness` and `candidates`; the manifest's baseline has their usual range.
    measures: dict[str, float] = field(default_factory=dict)
    # Marks as bright as a flaw that are not indications, of the kind `mark`: each may be a pore or a droplet.
    marks: list[Indication] = field(default_factory=list)
    pose: Pose | None = None  # None where the model knows no outline, as for plates and scans
    outline_in_doubt: bool = False  # training could not tell what in this view is the part


class Examiner(Protocol):
    """Built from a `Model`; raises `ModelError` if it cannot compute that model's features the same way."""

    @property
    def pixel_format(self) -> PixelFormat: ...

    @property
    def needs_system_check(self) -> bool:
        """A dead system gives an image like a sound part's, and nothing in the image shows it."""

    def examine(self, frame: Frame, expected: Expectation = ANY_PART) -> Examination:
        """Find and size indications, or raise `UnusableImageError`. May run in several threads at once."""
