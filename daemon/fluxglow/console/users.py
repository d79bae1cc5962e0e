"""Editing the console's logins, and checking their passwords against salted scrypt hashes."""

import fcntl
import hashlib
import hmac
import os
import secrets
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date
from pathlib import Path

from fluxglow.domain.errors import FluxglowError
from fluxglow.records.users import FILE, USERS, ScryptCost, User, key_of, read_users
from fluxglow.runtime.files import make_folder, write_atomic

MAX_NAME = 64
PASSWORD_LENGTHS = range(8, 257)
COST = ScryptCost(n=1 << 14, r=8, p=5)  # of new hashes: OWASP's least, at 16 MB
MAX_SCRYPT_BYTES = 160 << 20  # enough for the highest cost that can be stored


def _scrypt(password: str, salt: str, cost: ScryptCost) -> str:
    typed = unicodedata.normalize("NFKC", password).encode(errors="replace")
    return hashlib.scrypt(
        typed, salt=salt.encode(), n=cost.n, r=cost.r, p=cost.p, maxmem=MAX_SCRYPT_BYTES, dklen=32
    ).hex()


def knows_password(user: User | None, password: str) -> bool:
    """Takes as long for an unknown name as for a known one."""
    given = _scrypt(password, user.salt, user.cost) if user else _scrypt(password, "nobody", COST)
    return user is not None and hmac.compare_digest(given, user.scrypt)


@contextmanager
def _editing(state_dir: Path) -> Iterator[dict[str, User]]:
    new = [folder for folder in (state_dir, *state_dir.parents) if not folder.exists()]
    owner = (new[-1].parent if new else state_dir).stat()
    make_folder(state_dir)
    folder = os.open(state_dir, os.O_RDONLY)
    try:
        fcntl.flock(folder, fcntl.LOCK_EX)
        users = read_users(state_dir)
        yield users
        write_atomic(state_dir / FILE, USERS.dump_json(list(users.values()), indent=2), 0o600)
    finally:
        os.close(folder)
    # What root makes must still be the station's to read.
    for path in (*new, state_dir / FILE) if os.geteuid() == 0 else ():
        os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)


def add_user(
    state_dir: Path,
    name: str,
    password: str,
    *,
    view_only: bool | None = None,
    level: int | None = None,
    expires: date | None = None,
) -> User:
    """Add a login, or change its password. Unless told, it keeps its rights, and a new one may decide."""
    name = name.strip()
    if not 0 < len(name) <= MAX_NAME or not name.isprintable() or ":" in name:
        raise FluxglowError(f"a name has 1 to {MAX_NAME} printable characters, and no colon")
    if len(password) not in PASSWORD_LENGTHS:
        raise FluxglowError(f"a password has {PASSWORD_LENGTHS[0]} to {PASSWORD_LENGTHS[-1]} characters")
    salt = secrets.token_hex(16)
    with _editing(state_dir) as users:
        old = users.get(key_of(name))
        user = users[key_of(name)] = User(
            name=old.name if old else name,  # as it stands in the records
            view_only=bool(old and old.view_only) if view_only is None else view_only,
            level=(old.level if old else None) if level is None else level or None,
            expires=expires or (old.expires if old else None),
            salt=salt,
            scrypt=_scrypt(password, salt, COST),
            cost=COST,
        )
    return user


def _require_user(state_dir: Path, name: str) -> None:
    if key_of(name) not in read_users(state_dir):
        raise FluxglowError(f"there is no user {name!r}; `fluxglow users list` shows them")


def certify_user(state_dir: Path, name: str, level: int | None, expires: date | None) -> User:
    """What is not given stays as it is."""
    _require_user(state_dir, name)
    given = {key: value for key, value in {"level": level, "expires": expires}.items() if value}
    with _editing(state_dir) as users:
        user = users[key_of(name)] = users[key_of(name)].model_copy(update=given)
    return user


def remove_user(state_dir: Path, name: str) -> None:
    _require_user(state_dir, name)
    with _editing(state_dir) as users:
        users.pop(key_of(name), None)
