"""A page of the event log as the replies to `read_log`: compressed, and in pieces that any broker carries."""

import base64
import zlib
from collections.abc import Iterator

from fluxglow.connectors.mqtt.messages import Reply
from fluxglow.domain.history import LogPage

PAGE_BYTES = 500_000  # a few hundred results
PIECE_CHARS = 60_000
MAX_PAGE_BYTES = 64 << 20


def replies_for(command_id: str, page: LogPage) -> Iterator[Reply]:
    """Each is `accepted`, but for the last, which is `done`."""
    text = base64.b64encode(zlib.compress(page.model_dump_json().encode(), 1)).decode()
    for start in range(0, len(text), PIECE_CHARS):
        piece, last = text[start : start + PIECE_CHARS], start + PIECE_CHARS >= len(text)
        yield Reply(id=command_id, state="done" if last else "accepted", details={"at": start, "text": piece})


class Pieces:
    def __init__(self) -> None:
        self._text = ""

    def add(self, reply: Reply) -> LogPage | None:
        """The page, once it is whole. Raises `ValueError` for what no station would send."""
        if reply.details.get("at") != len(self._text) or len(self._text) > MAX_PAGE_BYTES:
            return None  # a repeat, or one was lost and the page will be asked for again
        self._text += str(reply.details.get("text"))
        if reply.state != "done":
            return None
        try:
            text = zlib.decompressobj().decompress(base64.b64decode(self._text), MAX_PAGE_BYTES)
        except zlib.error as error:
            raise ValueError(error) from None
        return LogPage.model_validate_json(text)
