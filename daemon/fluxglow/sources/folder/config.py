"""The `[source]` table of a folder station."""

from typing import Literal

from pydantic import Field

from fluxglow.domain.strict import Strict
from fluxglow.runtime.settings import RelativePath


class FolderConfig(Strict):
    kind: Literal["folder"] = "folder"
    path: RelativePath
    settle_s: float = Field(2, gt=0)
    patience_s: float = Field(15, gt=0)
