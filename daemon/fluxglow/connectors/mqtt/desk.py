"""Obeys the commands that come as JSON, by the broker or from this host. Each command gets a reply."""

import json
import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import JsonValue, ValidationError

from fluxglow.connectors.causes import HOLD_RAN_OUT
from fluxglow.connectors.mqtt.log_replies import PAGE_BYTES, replies_for
from fluxglow.connectors.mqtt.messages import MAX_COMMAND_BYTES, Reply
from fluxglow.connectors.mqtt.proof import is_proven
from fluxglow.domain.api import StationApi
from fluxglow.domain.cause import Cause
from fluxglow.domain.commands import COMMAND, Capture, Command, ReadLog, Replay
from fluxglow.domain.errors import FluxglowError, RefusedError, RepeatedError
from fluxglow.domain.job import Job
from fluxglow.domain.result import timestamp
from fluxglow.domain.source import Request
from fluxglow.domain.text import printable
from fluxglow.runtime.settings import describe

log = logging.getLogger(__name__)

MAX_WAITING = 32
IDLE_S = 5
COMMAND_LIMIT_S = 300  # a new model is verified and tried out
UNPROVEN = (
    "this command could release parts, so it needs proof; give it in the console, or with `fluxglow send` "
    "and this station's command.key"
)
Answer = Callable[[Reply], None]
Heard = queue.Queue[tuple[Command, float, Answer]]  # each with the monotonic time at which it came


def _id_in(payload: bytes) -> str | None:
    """So that the sender of a malformed command can still find the reply."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return printable(str(json.loads(payload)["id"]))[:100]
    return None


class _Sender:
    """Holds the part until it hears `done`, or its time is up."""

    def __init__(self, command: Capture, heard: float, hold_s: float, reply: Answer) -> None:
        self.id, self.holding = command.id, True
        # The clocks may differ, so `expires` can only shorten the hold, and no later jump can lengthen it.
        left_s = (command.expires - datetime.now(UTC)).total_seconds() + time.monotonic() - heard
        self._hold_s = min(left_s, command.hold_s or hold_s)
        self._until, self._reply = heard + self._hold_s, reply
        self._in_time = False
        self._answered = threading.Event()
        self._details: dict[str, JsonValue] = {}

    def accepted(self, result_id: str) -> None:
        self._details = {"result": result_id}
        self._reply(Reply(id=self.id, state="accepted", details=self._details))
        self._answered.set()

    def part_there(self) -> bool:
        return time.monotonic() < self._until

    def release(self, fault: str | None) -> None:
        self._in_time, self.holding = self.part_there(), False
        self._answered.wait(1)  # so that `done` never overtakes `accepted`
        details = self._details | {"exposed": fault is None}
        self._reply(Reply(id=self.id, state="done", message=fault or "", details=details))

    def confirm(self) -> Cause | None:
        return None if self._in_time else HOLD_RAN_OUT(hold_s=round(self._hold_s, 1))


def _refuse(reply: Answer, command_id: str | None, cause: str) -> None:
    cause = printable(cause)[:1000]
    log.warning("refused a command: %s", cause)
    reply(Reply(id=command_id, state="refused", message=cause))


class CommandDesk:
    def __init__(self, name: str, station: StationApi, capture_hold_s: float | None, key: bytes) -> None:
        """With no `capture_hold_s`, no command may fire the camera."""
        self.after_replay: Callable[[], None] = lambda: None
        self._station, self._capture_hold_s = station, capture_hold_s
        self._name, self._key = name, key
        # Captures have a thread of their own, so that no model swap delays one.
        self._captures: Heard = queue.Queue(MAX_WAITING)
        self._others: Heard = queue.Queue(MAX_WAITING)
        self._senders: list[_Sender] = []

    def jobs(self) -> list[Job]:
        return [
            Job("captures", lambda: self._obey_next(self._captures)),
            Job("commands", lambda: self._obey_next(self._others), COMMAND_LIMIT_S),
        ]

    def hear(self, payload: bytes, reply: Answer, *, always_proven: bool = False) -> None:
        """Only queues the command. With `always_proven`, even one that loosens nothing needs proof."""
        if len(payload) > MAX_COMMAND_BYTES:
            _refuse(reply, None, f"a command may have at most {MAX_COMMAND_BYTES} bytes")
            return
        try:
            command = COMMAND.validate_json(payload)
            if (command.loosens or always_proven) and not is_proven(payload, self._name, self._key):
                _refuse(reply, command.id, UNPROVEN if command.loosens else "it needs this station's key")
                return
            waiting = self._captures if isinstance(command, Capture) else self._others
            waiting.put_nowait((command, time.monotonic(), reply))
        except ValidationError as error:
            _refuse(reply, _id_in(payload), describe(error))
        except queue.Full:
            _refuse(reply, command.id, f"{MAX_WAITING} commands are already waiting; send it again later")

    def _obey_next(self, waiting: Heard) -> None:
        try:
            command, heard, reply = waiting.get(timeout=IDLE_S)
        except queue.Empty:
            return
        try:
            if datetime.now(UTC) >= command.expires:
                raise RefusedError(f"the command has expired; this station's time is {timestamp()}")
            if isinstance(command, Capture):
                self._capture(command, heard, reply)
                return
            if isinstance(command, ReadLog):
                self._read_log(command, reply)
                return
            reply(Reply(id=command.id, state="done", details=self._station.command(command)))
            if isinstance(command, Replay):
                self.after_replay()
        except FluxglowError as error:
            _refuse(reply, command.id, str(error))

    def _read_log(self, command: ReadLog, reply: Answer) -> None:
        try:
            page = self._station.log_page(command.after, PAGE_BYTES)
        except OSError as error:
            raise RefusedError(f"the station cannot read its records: {error.strerror}") from None
        for piece in replies_for(command.id, page):
            reply(piece)

    def _capture(self, command: Capture, heard: float, reply: Answer) -> None:
        if self._capture_hold_s is None:
            raise RefusedError("only this station's PLC may fire its camera")
        self._senders = [sender for sender in self._senders if sender.holding]
        sender = _Sender(command, heard, self._capture_hold_s, reply)
        try:
            request = Request(
                f"command {command.id}", command.part, command.view, command.recipe, facts=command.facts
            )
            shot = self._station.trigger(request, sender)
        except RepeatedError as earlier:
            holding = any(each.id == command.id and each.holding for each in self._senders)
            reply(
                Reply(
                    id=command.id,
                    state="accepted" if holding else "done",
                    message="a repeat",
                    details={"result": earlier.result_id},
                )
            )
            return
        self._senders.append(sender)
        sender.accepted(shot.part.id)
