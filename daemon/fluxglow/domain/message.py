"""The base of all that is stored or published as JSON."""

from pydantic import BaseModel, ConfigDict


class Message(BaseModel):
    """Unknown fields are ignored, so that a reader survives a newer writer."""

    model_config = ConfigDict(
        frozen=True,
        allow_inf_nan=False,
        serialize_by_alias=True,
        json_schema_serialization_defaults_required=True,
    )
