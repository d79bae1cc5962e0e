"""What measuring a model on a data set yields, for either method."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from fluxglow.domain.finding import Finding
from fluxglow.domain.result import Box, Verdict

Sized = tuple[float, float, float, float]  # true, estimated, and the interval's low and high


@dataclass(frozen=True)
class Crack:
    """A labelled crack, and what the model made of it."""

    image: Path
    box_px: Box
    size: float | None  # true length for FPI, true depth for MFL; None if the labels do not give it
    score: float  # of the best candidate on it; 0 if there was none
    found: bool  # it was reported as an indication, sure or doubtful
    response: float | None  # its size as measured, for a-hat versus a
    sizes: dict[str, Sized] = field(default_factory=dict)  # MFL: by dimension, if labelled and estimated


@dataclass(frozen=True)
class FalseCall:
    image: Path
    box_px: Box
    score: float


@dataclass(frozen=True)
class ImageOutcome:
    image: Path
    cracked: bool
    verdict: Verdict  # as a station would give it
    reasons: list[str]
    finding: Finding | None = None
    allowed: bool = False  # it is cracked, but the recipe allows every flaw at its labelled size and place

    @property
    def wrong_pass(self) -> bool:
        return self.cracked and self.verdict == "pass" and not self.allowed


@dataclass(frozen=True)
class Evaluation:
    figures: dict[str, Any]  # ready for JSON
    summary: list[str]  # the same for a reader
    size_unit: Literal["mm", "px"]
    cracks: list[Crack]  # in the same order whichever model is measured
    false_calls: list[FalseCall]
    images: list[ImageOutcome]
    # FPI: false calls an image, share of cracks found, threshold.
    froc: list[tuple[float, float, float]] = field(default_factory=list)
    sizing: dict[str, list[Sized]] = field(default_factory=dict)  # MFL, by dimension
