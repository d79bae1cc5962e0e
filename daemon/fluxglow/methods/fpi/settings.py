"""Everything in a penetrant model but its graphs: how to search, when to call, and what a good frame is.

A model stores every field, so changing a default here changes only the models that are trained afterwards.
Formats 1 and 2 lack some fields, and take their defaults.
"""

import base64
from typing import Annotated, Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fluxglow.domain.frame import PixelFormat
from fluxglow.domain.planes import Packed
from fluxglow.domain.strict import Strict
from fluxglow.methods.fpi.released import from_format_1

Polarity = Literal["bright", "dark"]
Channel = Literal[0, 1, 2] | None  # red, green, blue, or grey
GRAPH, SUMMARY_GRAPH, NETWORK_GRAPH = "forest", "summary", "network"
LEAST_STRENGTH = 1.5  # noise alone seldom makes a stronger mark
SMEARED = (8, 1.6)  # the least width in pixels, and length over width, of simulated smears


class PaperSearch(Strict):
    """Regions over a brightness threshold, described by the paper's 21 features."""

    route: Literal["paper"] = "paper"
    polarity: Polarity
    level: float = Field(gt=0, lt=1)  # of full scale
    local: bool  # measured from the local background, not from black


class LineRule(Strict):
    """How a line's conspicuity is measured. Lengths are in the search's unit. Tuned on simulated plates."""

    shortest: float = 20  # a shorter mark is no line
    longest: float = 100  # more length than this adds nothing
    broadest: float = 7  # nor does more width, which would favour smears
    slenderness: float = 2.5  # length over width; a stouter mark is a drop
    quantile: float = 0.3  # of the light along the line, which is taken as its brightness
    least_dots: int = 6  # with so many dots in a row, the gaps between them do not count
    dotted_quantile: float = 0.75  # and this quantile is taken instead


class SizingRule(Strict):
    """How an indication's length and its interval are read. Tuned on simulated dirty blades."""

    longest_ring: float = 60  # in the search's unit: more of a usual glow is no ring round a hole
    length_weight: float = (
        1.5  # log-odds that a call gains, in the choice of a core, by being e times as long
    )
    tips: float = 1.25  # what lengthens a core by a smaller factor is its own faint tips
    # Nine cracks in ten lay between the first times the core's length and the second times the whole's.
    interval: tuple[float, float] = (0.75, 1.05)


class ContrastSearch(Strict):
    """Regions that stand out from the noise round them, described by their shape, profile and colour."""

    # `spots` is quick, and suits a quiet background. `lines` adds up faint contrast, for a rough one.
    # Models of formats 1 and 2 chose one of them, and later ones use both.
    route: Literal["spots", "lines", "both"]
    polarity: Polarity
    cell: Literal[1, 2, 4, 8]  # pixels are binned into squares of this side for the search
    least: float = Field(ge=0)  # a region of less strength is no candidate
    # That of the model's format, since a model is searched and described as it was in its training.
    # Revision 2 added strands, chains, `Context` and limits on lines. Revision 3 added the feature `source`,
    # and reads a length on an indication's core.
    revision: Literal[1, 2, 3] = 1
    lines: LineRule = LineRule()

    @property
    def unit(self) -> float:
        """The length, in pixels, by which the features measure: half a cell, or one pixel."""
        return max(1.0, self.cell / 2)


Search = Annotated[PaperSearch | ContrastSearch, Field(discriminator="route")]


class NetworkSettings(Strict):
    """Where the pretrained network looks, and what it proposes. Sizes are in points of its input."""

    backbone: str  # its name on Hugging Face, or its folder's
    weights_sha256: str
    reduction: Literal[1, 2, 4] = 1  # pixels to a point, each way
    whole_px: int = Field(1_100_000, ge=0, le=4_000_000)  # a part up to this is seen whole: 0.4 s and 200 MB
    most_windows: int = Field(32, ge=1, le=400)  # in which a larger one is seen: 0.1 s of one core
    window_px: int = Field(96, ge=32, le=96, multiple_of=32)
    proposal_level: float = 0.0  # log-odds over which an area becomes a candidate; set by training
    most_proposals: int = Field(24, ge=0, le=200)  # in one frame


def sign_of(search: Search) -> float:
    """Multiplied by this, an indication is brighter than its background."""
    return 1.0 if search.polarity == "bright" else -1.0


class ReferenceValues(Strict):
    """What training computed from a fixed picture. The features are in the forest's order."""

    features: dict[str, float]
    measures: dict[str, float]
    sizes: dict[str, float] = {}  # of a broken line, once joined. Format 1 has none


class CrackLook(Strict):
    """How a labelled crack looked."""

    length_px: float
    width_px: float  # at half its height
    height: float  # above its background as a share of full scale, or below it as a share of the background


class Flaws(Strict):
    """What the labelled cracks looked like."""

    colour: tuple[float, float, float]  # the shares of red, green and blue in the light that they add
    faint: float  # a mark of less height, as a share of full scale, is not as bright as a flaw
    examples: list[CrackLook] = Field(min_length=1)
    # How far a mark may differ and still count in full. Set between simulated cracks, lint and smears.
    colour_tolerance: float = Field(0.12, gt=0)  # a distance in the shares of red and blue
    blue_tolerance: float = Field(0.05, gt=0)  # for a fine line: in the share of blue
    width_tolerance: float = Field(0.5, gt=0)  # for a fine line: as a share of the cracks' usual width


class Thresholds(Strict):
    """When a candidate is called. Training sets each one whose origin is not given here."""

    review: float = Field(gt=0, le=1)
    fail: float = Field(gt=0, le=1)
    # Pairs of size and contrast. A candidate that fits under none of them goes to review whatever its score.
    harmless: list[tuple[float, float]] = Field(min_length=1)
    # No line that is more conspicuous is cleared: on the open surface, and where geometry may explain it.
    conspicuous: tuple[float, float] | None = None
    glaring: float = Field(1.5, ge=1)  # a line this many times over either limit is a crack; by judgement
    fine_line: float | None = None  # the limit on a line of the cracks' own width and colour
    suspicion: float | None = None  # log-odds over which the network's word alone makes a call
    smeared: tuple[float, float] = SMEARED
    smear: float = 0  # a smeared mark of no more height, as a share of full scale, is no pore


class Usable(Strict):
    """What the training frames were like, with a margin."""

    format: PixelFormat
    width: tuple[int, int]
    height: tuple[int, int]
    regions: int = Field(gt=0)  # more than this is a flood
    ranges: dict[str, tuple[float, float]]


class Segmenter(Strict):
    """A perceptron that tells each point of the part from its fixture."""

    black: float = Field(gt=0)  # in counts; it is added to every level before the logarithm
    layers: list[tuple[list[list[float]], list[float]]] = Field(min_length=1)  # weights and biases


class Masked(Strict):
    """What part masks have taught."""

    body: Packed  # 1 on the part
    segmenter: Segmenter


class PartShape(Strict):
    """A repeatable part in its usual place, in a picture that is `step` times smaller than the frame."""

    step: int = Field(ge=1)
    channel: Channel  # the colour in which its silhouette shows best
    lighter: bool  # than its surround
    least_contrast: float  # with less, there is no part
    degrees: tuple[float, float]  # the angles at which it may lie
    wander_px: float
    # By how much its tilt changes each of `Motion.stretches`. None if it does not tilt.
    stretches: tuple[float, float, float, float] | None = None
    # A PNG in base64 of three maps, one above another: how often each point was on the part, how often it
    # glowed, and how often it was plainly lighter than the surround.
    picture: str
    masked: Masked | None = None
    without_neighbours: bool = False  # other parts that reach into the frame are left out of its silhouette

    @staticmethod
    def picture_of(*maps: NDArray[np.float32]) -> str:
        levels = np.round(255 * np.vstack(maps)).astype(np.uint8)
        return base64.b64encode(cv2.imencode(".png", levels)[1].tobytes()).decode()

    def maps(self) -> list[NDArray[np.float32]]:
        return self.maps_in(self.picture)

    @staticmethod
    def maps_in(picture: str) -> list[NDArray[np.float32]]:
        levels = cv2.imdecode(np.frombuffer(base64.b64decode(picture), np.uint8), cv2.IMREAD_GRAYSCALE)
        if levels is None or levels[: len(levels) // 3].max(initial=0) < 128:
            raise ValueError("the picture of the part is damaged")
        return np.split((levels / 255).astype(np.float32), 3)

    @model_validator(mode="after")
    def _readable(self) -> "PartShape":
        self.maps()
        return self


class UsualLight(Strict):
    """How bright each tile of the training frames was."""

    mean: Packed
    spread: Packed
    limit: float  # deviations by which an area may be darker


class View(Strict):
    """One way in which the training frames showed a part."""

    number: int | None = None  # as the data set gave it; None stands for every view
    part: PartShape | None = None  # None where the surface fills the frame, or no shape repeats
    usable: Usable
    light: UsualLight | None = None  # where no mask says what is part
    outline_in_doubt: bool = False  # the frames show more than what was taken for the part


class FpiSettings(Strict):
    search: Search
    network: NetworkSettings | None = None
    probe: ReferenceValues
    thresholds: Thresholds
    views: list[View] = Field(min_length=1)
    flaws: Flaws | None = None  # format 1 did not keep them
    sizing: SizingRule = SizingRule()

    @model_validator(mode="before")
    @classmethod
    def _upgraded(cls, stored: Any) -> Any:
        return from_format_1(stored)
