"""The `[sparkplug]` table."""

from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from fluxglow.domain.strict import Strict


def _one_level(name: str) -> str:
    if not name.isprintable() or set(name) & set("/+#"):
        raise ValueError("is one level of a topic, so it cannot contain /, + or #")
    return name


Identifier = Annotated[str, Field(min_length=1, max_length=100), AfterValidator(_one_level)]


class SparkplugConfig(Strict):
    group: Identifier
    """The group id. The edge node's id is the station's name, and it has no devices."""
    primary_host: Identifier | None = None
    """A host id. The node is born only while that host is online, and dies when it goes offline."""

    @field_validator("group")
    @classmethod
    def _not_reserved(cls, group: str) -> str:
        if group == "STATE":
            raise ValueError("cannot be STATE, which Sparkplug keeps for its hosts")
        return group
