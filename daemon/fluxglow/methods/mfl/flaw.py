"""What every detector hands to the rest of the pipeline."""

from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.cause import Cause
from fluxglow.domain.examination import Expectation
from fluxglow.domain.frame import Frame, PixelFormat
from fluxglow.domain.result import Kind, Side
from fluxglow.domain.scene import Scene

Floats = NDArray[np.floating[Any]]


class Interval(NamedTuple):
    """An estimate and its 90% interval."""

    value: float
    low: float
    high: float

    def widened(self, factor: float, least: float, most: float) -> "Interval":
        low, high = (self.value + factor * (end - self.value) for end in (self.low, self.high))
        return Interval(self.value, max(low, min(least, self.low)), min(high, most))

    def times(self, factor: float) -> "Interval":
        return Interval(*(each * factor for each in self))


@dataclass(frozen=True)
class Flaw:
    """A signal that is not known to be harmless. Pixels are the scene's, and sizes are in mm."""

    kind: Kind
    x: float
    y: float | None  # None if it goes all round the tube
    extent_px: tuple[float, float]  # the flaw's columns and rows
    box_px: tuple[float, float]  # its signal's
    score: float
    amplitude: float | None
    sizes: dict[str, Interval] = field(
        default_factory=dict
    )  # those of length, width and depth that are known
    worst_depth: float | None = None
    side: Side | None = None
    doubt: str | None = None  # why it cannot pass at any size
    certain: bool = True  # it is surely a flaw, and its intervals hold

    def doubted(self, doubt: str | None) -> "Flaw":
        """A doubt is only ever added, so that no worse scan reads better."""
        return replace(self, doubt=self.doubt or doubt)


@dataclass(frozen=True)
class Survey:
    """All that a detector made of one scan."""

    scene: Scene
    flaws: list[Flaw]
    causes: list[Cause]  # why the scan cannot pass, though its flaws stand
    measures: dict[str, float]
    # Where each column lies along the part, in mm. None if that is not known.
    positions: Floats | None
    inside: tuple[int, int] | None = None  # the columns between the tube's ends, if it looks for ends


class Detector(Protocol):
    """Checks the probe's health, finds the signals, clears the harmless ones and sizes the rest."""

    @property
    def pixel_format(self) -> PixelFormat: ...

    @property
    def wall_mm(self) -> float | None: ...

    @property
    def knows_landmarks(self) -> bool: ...

    def survey(self, frame: Frame, expected: Expectation) -> Survey:
        """Raises `UnusableImageError` only if nothing of the part can be seen."""


def scene_of(
    frame: Frame, shape: tuple[int, ...], mm_per_px: float | None, mm_per_sensor: float | None, wraps: bool
) -> Scene:
    """`shape` is the sensors and columns that `frame` was read as."""
    return Scene(
        size_px=(shape[1], shape[0]),
        mm_per_px=mm_per_px,
        mm_per_row=None if mm_per_sensor == mm_per_px else mm_per_sensor,
        wraps=wraps,
        transposed=len(frame.pixels) != shape[0],
    )


def even_positions(scene: Scene) -> Floats | None:
    return np.arange(scene.size_px[0]) * scene.mm_per_px if scene.mm_per_px else None
