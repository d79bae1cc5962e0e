"""Why a part did not pass: a code and parameters for programs, and a sentence made from them for people."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from fluxglow.domain.message import Message

Parameter = bool | int | float | str
# Whatever may be a fact about the part itself blames the part, and no later run makes it go away.
Blame = Literal["image", "identity", "station", "part"]


class Cause(Message):
    """One reason why a part did not pass."""

    code: str = Field(description="Stable, and listed in the manual")
    blames: Blame | None = Field(None, description="What is at fault; null if recorded before version 0.3")
    view: int | None = Field(None, description="The view that it concerns; null for the part as a whole")
    parameters: dict[str, Parameter] = {}
    text: str = Field(description="For people. Its wording may change, so never parse it")

    def in_view(self, view: int) -> "Cause":
        return self.model_copy(update={"view": view})


@dataclass(frozen=True)
class CauseKind:
    """Call one with the parameters of its `template` to make a `Cause`.

    Each package declares its kinds in a module named `causes`, and the manual lists them from there.
    """

    code: str
    blames: Blame
    template: str
    meaning: str  # for the manual: what it means, and what to do

    def __call__(self, **parameters: Parameter) -> Cause:
        # A program knows a measure by its key, and a person by its words.
        text = self.template.format(
            **parameters | {"measure": str(parameters.get("measure")).replace("_", " ")}
        )
        return Cause(code=self.code, blames=self.blames, parameters=parameters, text=text)
