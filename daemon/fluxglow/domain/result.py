"""The result object, which is printed, stored and published alike."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import Literal

from pydantic import Field

from fluxglow.domain.cause import Cause
from fluxglow.domain.message import Message
from fluxglow.domain.scene import Scene
from fluxglow.domain.wipe import WipedMark

Verdict = Literal["pass", "fail", "review"]
Method = Literal["fpi", "mfl"]
Kind = Literal["crack", "pit", "thinning", "flaw", "mark"]
Side = Literal["inner", "outer"]
Box = tuple[int, int, int, int]  # x, y, width, height
NO_MODEL = ""  # in the place of a model's hash


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """`fail` over `review` over `pass`. Nothing to go on is `review`."""
    order: list[Verdict] = ["pass", "review", "fail"]
    return max(verdicts, key=order.index, default="review")


def corners_of(box: Box) -> list[tuple[int, int]]:
    """The outermost pixels that belong to it, clockwise from the top left."""
    x, y, width, height = box
    return [(x, y), (x + width - 1, y), (x + width - 1, y + height - 1), (x, y + height - 1)]


def timestamp(moment: datetime | None = None) -> str:
    """UTC to the millisecond, in a form that sorts as text."""
    return (moment or datetime.now(UTC)).astimezone(UTC).isoformat(timespec="milliseconds")[:-6] + "Z"


class Intervals(Message):
    """90% intervals, each as low and high. Null for a size that the model was not trained to give."""

    length: tuple[float, float] | None = None
    width: tuple[float, float] | None = None
    depth: tuple[float, float] | None = None


class Indication(Message):
    """What the model calls a crack, or cannot clear."""

    kind: Kind = Field("crack", description="`flaw` is of no known kind; `mark` may be a pore or a droplet")
    x_px: int
    y_px: int
    box_px: Box = Field(description="x, y, width, height")
    score: float = Field(ge=0, le=1)
    length_mm: float | None = None
    width_mm: float | None = None
    depth_mm: float | None = None
    intervals_mm: Intervals | None = None
    length_px: float
    width_px: float
    depth_percent: float | None = Field(None, description="Depth as a percentage of the wall")
    worst_depth_mm: float | None = Field(
        None, description="The deepest that a flaw of an untrained shape could be, and give this signal"
    )
    side: Side | None = Field(None, description="The side of a tube's wall; null if unknown")
    position_mm: float | None = Field(None, description="Along a tube, from its start")
    clock_deg: float | None = Field(None, description="Round a tube, from the first sensor")
    amplitude: float | None = Field(None, description="An MFL signal's height, with no gain taken out")
    doubt: str | None = Field(None, description="Why it cannot pass at any size, for people; null if it can")
    certain: bool = Field(
        default_factory=lambda given: not given.get("doubt"),
        description="It is surely a flaw, and its intervals hold, so its size can fail the part",
    )
    outline_px: list[tuple[int, int]] = Field(default=[], description="A polygon round it, if known")
    view: int = Field(1, description="Which of the part's images shows it, from 1")
    verdict: Verdict = Field("review", description="What the acceptance rules make of it")
    rule: str = Field("", description="The rule that gave that verdict")


class ModelRef(Message):
    sha256: str = Field(description="Empty if no model judged it, as for a penetrant panel")


class RecipeRef(Message):
    part_number: str
    revision: str
    procedure: str
    sha256: str


class QualificationRef(Message):
    """Names a qualification in a result or a status."""

    id: str = Field(description="The SHA-256 of the record's content")
    approver: str
    time: str


class ImageRef(Message):
    view: int
    name: str = Field(description="The file's name as it arrived")
    sha256: str | None = Field(description="Null if the file could not be read")


class Result(Message):
    """The verdict on one part."""

    schema_: Literal[1] = Field(1, alias="schema")
    id: str
    station: str
    sequence: int = Field(ge=1, description="Counts a station's results from 1, with no gaps")
    epoch: str | None = Field(None, description="Names this life of the records. A restore begins another")
    epoch_start: int | None = Field(None, description="The first sequence number of that epoch")
    time: str = Field(json_schema_extra={"format": "date-time"})
    part: str
    folder: str = Field("", description="The inbox's subfolder, less any that is a date or names the recipe")
    lot: str | None = Field(None, description="As it was given. Lots are the same whatever their letter case")
    developed_at: str | None = Field(None, description="When developer was applied, in UTC")
    development_minutes: tuple[float, float] | None = Field(
        None, description="From then to the first and to the last of its pictures"
    )
    process: dict[str, str] = Field(default={}, description="Other facts as given, such as a batch")
    method: Method
    verdict: Verdict
    reasons: list[str]
    causes: list[Cause] = Field(default=[], description="One for each of `reasons`")
    indications: list[Indication]
    abridged: bool = Field(False, description="To fit in a message, it lacks outlines or lesser indications")
    model: ModelRef
    simulated: bool = Field(description="The model was trained on simulated data, or the camera is virtual")
    timing_ms: dict[str, float]
    images: list[ImageRef] = []
    scenes: list[Scene] = Field(default=[], description="One for each view that could be examined")
    wipes: list[WipedMark] = Field(default=[], description="The marks that were wiped off before this run")
    recipe: RecipeRef | None = None
    qualification: QualificationRef | None = Field(None, description="In force for this model and recipe")
    system_check: str | None = Field(None, description="The id of the system check in force")
    measures: dict[str, float] = Field(default={}, description="Image statistics that are watched for drift")
    software: str | None = Field(None, description="The version that made it; null before 0.3")

    @property
    def part_number(self) -> str | None:
        return self.recipe.part_number if self.recipe else None
