"""Why a part did not pass: a code and parameters for programs, and a sentence made from them for people."""

from dataclasses import dataclass

from pydantic import Field

from fluxglow.domain.message import Message

Parameter = bool | int | float | str


class Cause(Message):
    """One reason why a part did not pass."""

    code: str = Field(description="Stable, and listed in the manual")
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
    template: str
    meaning: str  # for the manual: what it means, and what to do

    def __call__(self, **parameters: Parameter) -> Cause:
        return Cause(code=self.code, parameters=parameters, text=self.template.format(**parameters))
