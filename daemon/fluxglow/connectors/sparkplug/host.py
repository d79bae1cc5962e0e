"""Whether the primary host is online, from its STATE messages."""

from contextlib import suppress

from pydantic import BaseModel, ValidationError


class _State(BaseModel):
    online: bool
    timestamp: int


class PrimaryHost:
    def __init__(self) -> None:
        self.online = False
        self._newest = 0

    def hear(self, payload: bytes | bytearray) -> None:
        with suppress(ValidationError):
            state = _State.model_validate_json(payload)
            # The will of a host's earlier session may arrive after its new birth.
            if state.timestamp >= self._newest:
                self.online, self._newest = state.online, state.timestamp
