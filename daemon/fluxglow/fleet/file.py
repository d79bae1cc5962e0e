"""The watcher's JSON Lines file: one result a line, and all that is needed to resume."""

import fcntl
import json
import stat
from collections.abc import Iterator
from pathlib import Path

from pydantic import ValidationError

from fluxglow.connectors.mqtt.dispatch import MAX_MESSAGE_BYTES
from fluxglow.domain.errors import FluxglowError
from fluxglow.fleet.ledger import HeardResult
from fluxglow.runtime.progress import track

MAX_LINE_BYTES = 8 * MAX_MESSAGE_BYTES  # escapes lengthen a message


def as_line(payload: bytes) -> bytes:
    """Every field that was sent, in ASCII on one line. Raises `ValueError` if that would not be JSON."""
    return json.dumps(json.loads(payload), separators=(",", ":"), allow_nan=False).encode() + b"\n"


class ResultFile:
    def __init__(self, path: Path) -> None:
        if path.exists() and not stat.S_ISREG(path.stat().st_mode):
            raise FluxglowError(f"{path}: is not a file")
        self._path, self._file = path, path.open("a+b")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise FluxglowError(f"{path}: another `fluxglow watch` is writing to it") from None

    def earlier(self) -> Iterator[HeardResult]:
        """What it holds. A last line that a crash cut short is removed, and will be asked for again."""
        self._file.seek(0)
        line = b"\n"
        lines = iter(lambda: self._file.readline(MAX_LINE_BYTES), b"")
        for number, line in enumerate(track(lines, f"Reading {self._path.name}"), 1):
            try:
                if text := line.decode("utf-8-sig", "replace").strip():
                    yield HeardResult.model_validate_json(text)
            except ValidationError:
                ours = number > 1 or line.startswith(b'{"schema"') or b'{"schema"'.startswith(line)
                if line.endswith(b"\n") or self._file.read(1) or not ours:
                    raise FluxglowError(
                        f"{self._path}: line {number} is not a result; mend it, or name another file"
                    ) from None
                self._file.truncate(self._file.tell() - len(line))
                return
        if not line.endswith(b"\n"):
            self.append(b"\n")

    def append(self, line: bytes) -> None:
        self._file.write(line)
        self._file.flush()

    def close(self) -> None:
        self._file.close()
