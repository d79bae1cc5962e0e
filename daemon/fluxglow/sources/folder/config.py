"""The `[source]` table of a folder station."""

from typing import Literal

from pydantic import Field

from fluxglow.domain.strict import Strict
from fluxglow.runtime.settings import RelativePath


class FolderConfig(Strict):
    kind: Literal["folder"] = "folder"
    path: RelativePath
    """The inbox. The station moves every file out of it."""
    settle_s: float = Field(2, gt=0)
    """How long a file that is written in place must stay unchanged before it is taken."""
    patience_s: float = Field(15, gt=0)
    """The same for a file that is cut short, or of an unknown type. A part waits as long for its lot."""
