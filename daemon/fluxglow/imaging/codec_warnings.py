"""The warnings of libtiff and libpng, which patch over bad data and go on. imagecodecs logs them."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_heard: ContextVar[list[str] | None] = ContextVar("heard", default=None)  # each thread has its own


def _divert(record: logging.LogRecord) -> bool:
    if (heard := _heard.get()) is not None:
        heard.append(record.getMessage())
    return heard is None


logging.getLogger("imagecodecs").setLevel(logging.WARNING)  # however quiet the program's own log is
logging.getLogger("imagecodecs").addFilter(_divert)


@contextmanager
def codec_warnings(harmless: re.Pattern[str]) -> Iterator[None]:
    """Raises `ValueError` for a warning in this thread, unless it is a `harmless` one."""
    heard: list[str] = []
    token = _heard.set(heard)
    try:
        yield
    finally:
        _heard.reset(token)
        # A warning says more than an error that follows from it.
        if warning := next((each for each in heard if not harmless.search(each)), None):
            raise ValueError(warning)
