"""Proof that a command comes from whoever holds the station's key, since anyone may be able to publish."""

import hmac
import json
import secrets
from pathlib import Path
from typing import Any

from fluxglow.domain.errors import FluxglowError
from fluxglow.runtime.files import read_limited, write_atomic

KEY_FILE = "command.key"
KEY_BYTES = 32


def read_key(path: Path) -> bytes:
    key = read_limited(path, 1024, FluxglowError).strip()
    if len(key) < KEY_BYTES:
        raise FluxglowError(f"{path}: is no command key; if it is the station's own, delete it and restart")
    return key


def own_key(state_dir: Path) -> bytes:
    """The station's, which its first start makes. Its group may read it, as it may the records."""
    if not (path := state_dir / KEY_FILE).exists():
        write_atomic(path, secrets.token_hex(KEY_BYTES).encode() + b"\n", 0o640)
    return read_key(path)


def proof_of(fields: dict[str, Any], station: str, key: bytes) -> str:
    """It covers the command's id and expiry, so a proof that is overheard serves no second time."""
    signed = {name: value for name, value in fields.items() if name != "proof"} | {"station": station}
    return hmac.new(
        key, json.dumps(signed, sort_keys=True, separators=(",", ":")).encode(), "sha256"
    ).hexdigest()


def is_proven(payload: bytes, station: str, key: bytes) -> bool:
    """`payload` is a valid command."""
    fields = json.loads(payload)
    return hmac.compare_digest(str(fields.get("proof")).encode(), proof_of(fields, station, key).encode())
