"""The logins in the state folder. The station reads them too, so no route gets round a certification."""

import unicodedata
from datetime import date
from pathlib import Path

from pydantic import Field, TypeAdapter, ValidationError

from fluxglow.domain.certification import Certification
from fluxglow.domain.errors import FluxglowError, RefusedError
from fluxglow.domain.identity import visible
from fluxglow.domain.strict import Strict
from fluxglow.runtime.files import read_limited
from fluxglow.runtime.settings import MAX_BYTES

FILE = "users.json"


class ScryptCost(Strict):
    """The defaults are those of the hashes that were stored without a cost, so they must never change."""

    n: int = Field(1 << 14, ge=2, le=1 << 17)
    r: int = Field(8, ge=1, le=8)
    p: int = Field(5, ge=1, le=16)


class User(Strict):
    name: str
    view_only: bool
    level: int | None = None  # of certification. A Level 3 may teach part numbers
    expires: date | None = None
    salt: str
    scrypt: str
    cost: ScryptCost = ScryptCost()

    @property
    def certification(self) -> Certification | None:
        return Certification(level=self.level, expires=self.expires) if self.level or self.expires else None

    @property
    def lapse(self) -> str | None:
        """For people, if the certification has run out."""
        lapsed = self.certification and self.certification.has_lapsed
        return (
            f"{self.name} may only view, since the certification ran out on {self.expires}"
            if lapsed
            else None
        )

    @property
    def may_act(self) -> bool:
        return not (self.view_only or self.lapse)


USERS = TypeAdapter(list[User])


def key_of(name: str) -> str:
    """Names are the same whatever their letter case, and however their accents were typed."""
    return unicodedata.normalize("NFKC", name).strip().casefold()


def read_users(state_dir: Path) -> dict[str, User]:
    path = state_dir / FILE
    if not path.exists():
        return {}
    try:
        users = USERS.validate_json(read_limited(path, MAX_BYTES, FluxglowError))
    except ValidationError:
        raise FluxglowError(f"{path} is damaged; delete it, and add the users again") from None
    return {key_of(user.name): user for user in users}


def certification_in_force(state_dir: Path, name: str) -> Certification | None:
    """That of the login with this name, if it has one. Raises `RefusedError` if it has lapsed."""
    user = read_users(state_dir).get(key_of(visible(name)))
    if user and user.lapse:
        raise RefusedError(f"{user.lapse}; renew it with `fluxglow users certify`")
    return user.certification if user else None
