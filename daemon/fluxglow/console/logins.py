"""Who is logged in. An inspector's session lives in memory, so a restart ends it."""

import hmac
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fastapi import HTTPException

from fluxglow.console.screens import Screens
from fluxglow.console.users import MAX_NAME, knows_password
from fluxglow.records.users import User, key_of, read_users

WINDOW_S = 60
# Wrong passwords in that time: for one name from one address, from one address, and in all.
MAX_FOR_NAME, MAX_FOR_ADDRESS, MAX_IN_ALL = 5, 20, 100
MAX_SESSIONS = 1000


@dataclass(frozen=True)
class Session:
    user: User
    token: str

    @property
    def csrf(self) -> str:
        """What its own pages' forms carry. Only a holder of the token can work it out."""
        return hmac.digest(self.token.encode(), b"forms", "sha256").hex()


class Logins:
    def __init__(
        self, state_dir: Path, session_s: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._state_dir, self._session_s, self._clock = state_dir, session_s, clock
        self._inspectors: dict[str, tuple[User, float]] = {}  # by token, with the time at which each ends
        self._screens = Screens(state_dir)
        self._failures: deque[tuple[float, str, str]] = deque()
        # Prometheus sends its password with every scrape, and scrypt is slow on purpose.
        self._secret = secrets.token_bytes()
        self._proven: dict[User, bytes] = {}
        self._lock = threading.Lock()  # also bounds scrypt's memory

    def verify(self, name: str, password: str, address: str) -> User | None:
        key = key_of(name[: 2 * MAX_NAME])
        with self._lock:
            self._throttle(address, key)
            user = read_users(self._state_dir).get(key)
            proof = hmac.digest(self._secret, password.encode(errors="replace"), "sha256")
            if user and hmac.compare_digest(self._proven.get(user, b""), proof):
                return user
            if knows_password(user, password) and user:
                self._proven[user] = proof
                return user
            self._failures.append((self._clock(), address, key))
            return None

    def _throttle(self, address: str, key: str) -> None:
        while self._failures and self._failures[0][0] < self._clock() - WINDOW_S:
            self._failures.popleft()
        names = [name for _, origin, name in self._failures if origin == address]
        if (
            names.count(key) >= MAX_FOR_NAME
            or len(names) >= MAX_FOR_ADDRESS
            or len(self._failures) >= MAX_IN_ALL
        ):
            raise HTTPException(
                429, "too many wrong passwords; wait a minute", {"Retry-After": str(WINDOW_S)}
            )

    def open(self, user: User) -> str:
        """The new session's token."""
        token = secrets.token_urlsafe()
        with self._lock:
            if user.view_only:
                self._screens.add(token, user)
            else:
                if len(self._inspectors) >= MAX_SESSIONS:
                    del self._inspectors[next(iter(self._inspectors))]
                self._inspectors[token] = user, self._clock() + self._session_s
        return token

    def session(self, token: str) -> Session | None:
        """None once it has expired, or its user has been removed or given a new password."""
        inspector, ends = self._inspectors.get(token, (None, 0))
        for user in read_users(self._state_dir).values() if token else ():
            if (user == inspector and self._clock() < ends) or self._screens.holds(token, user):
                return Session(user, token)
        return None

    def close(self, token: str) -> None:
        with self._lock:
            self._inspectors.pop(token, None)
            self._screens.remove(token)
