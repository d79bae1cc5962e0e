"""The logins of wall screens. Nobody stands at one to log in again, so they outlast a restart."""

import hashlib
from contextlib import suppress
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from fluxglow.records.users import User
from fluxglow.runtime.files import write_atomic

FILE = "screens.json"
MAX_SCREENS = 200

_SALTS = TypeAdapter(dict[str, str])


def _digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


class Screens:
    """Keeps each token's hash beside its user's salt, which changes with the password."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / FILE
        self._salts: dict[str, str] = {}
        with suppress(OSError, ValidationError):  # the screens then log in again
            self._salts = _SALTS.validate_json(self._path.read_bytes())

    def _save(self) -> None:
        with suppress(OSError):  # on a full disk, a screen still stays logged in until the next restart
            write_atomic(self._path, _SALTS.dump_json(self._salts), 0o600)

    def add(self, token: str, user: User) -> None:
        self._salts = dict([*self._salts.items(), (_digest(token), user.salt)][-MAX_SCREENS:])
        self._save()

    def holds(self, token: str, user: User) -> bool:
        return user.view_only and self._salts.get(_digest(token)) == user.salt

    def remove(self, token: str) -> None:
        if self._salts.pop(_digest(token), None):
            self._save()
