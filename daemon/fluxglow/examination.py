"""What the inspection needs from a method (FPI or MFL)."""

from dataclasses import dataclass, field
from typing import Protocol

from fluxglow.imaging.frame import Frame, PixelFormat
from fluxglow.result import Indication


@dataclass(frozen=True)
class Examination:
    indications: list[Indication]
    # Reasons why the image as a whole cannot pass, though what was found in it stands.
    doubts: list[str] = field(default_factory=list)
    # Image statistics such as `brightness` and `candidates`; the manifest's baseline has their usual range.
    measures: dict[str, float] = field(default_factory=dict)


class Examiner(Protocol):
    """Built from a `Model`; raises `ModelError` if it cannot compute that model's features the same way."""

    @property
    def pixel_format(self) -> PixelFormat: ...

    def examine(self, frame: Frame) -> Examination:
        """Find and size indications, or raise `UnusableImageError`. May run in several threads at once."""
