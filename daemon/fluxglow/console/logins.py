"""Who is logged in. Sessions live in memory, so a restart ends them all."""

import hmac
import secrets
import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from fastapi import HTTPException

from fluxglow.console.users import MAX_NAME, User, key_of, knows_password, read_users

WINDOW_S = 60
# Wrong passwords in that time: for one name from one address, from one address, and in all.
MAX_FOR_NAME, MAX_FOR_ADDRESS, MAX_IN_ALL = 5, 20, 100
MAX_SESSIONS = 1000


@dataclass(frozen=True)
class Session:
    user: User
    csrf: str
    ends: float


class Logins:
    def __init__(
        self, state_dir: Path, session_s: float, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._state_dir, self._session_s, self._clock = state_dir, session_s, clock
        self._sessions: dict[str, Session] = {}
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
            if len(self._sessions) >= MAX_SESSIONS:
                self.close(next(iter(self._sessions)))
            self._sessions[token] = Session(user, secrets.token_urlsafe(), self._clock() + self._session_s)
        return token

    def session(self, token: str) -> Session | None:
        """None once it has expired, or its user has been removed or given a new password."""
        session = self._sessions.get(token)
        if session is None or self._clock() >= session.ends:
            return None
        return session if session.user in read_users(self._state_dir).values() else None

    def close(self, token: str) -> None:
        self._sessions.pop(token, None)
