"""Obeying MQTT commands. Each gets a reply, and none can name a path or a program."""

import json
import logging
import queue
import threading
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from typing import Literal

from pydantic import JsonValue, ValidationError

from fluxglow.domain.result import timestamp
from fluxglow.errors import FluxglowError
from fluxglow.plant import messages
from fluxglow.plant.link import Link
from fluxglow.plant.messages import COMMAND, MAX_COMMAND_BYTES, MAX_REPLAY, Capture, Command, Reply
from fluxglow.records import journal, outbox
from fluxglow.records.database import STORAGE_FAULTS, Database
from fluxglow.records.system_checks import Readings, add_readings
from fluxglow.settings import describe
from fluxglow.station.intake import Request
from fluxglow.station.setup import RefusedError, Setups
from fluxglow.station.shutter import Shutter
from fluxglow.text import printable

log = logging.getLogger(__name__)

MAX_WAITING = 32


def _id_in(payload: bytes) -> str | None:
    """So that the sender of a malformed command can still find the reply."""
    with suppress(ValueError, KeyError, TypeError, RecursionError):
        return printable(str(json.loads(payload)["id"]))[:100]
    return None


class _Sender:
    """Holds the part until it hears `done`, or its command expires."""

    def __init__(self, command: Capture, link: Link) -> None:
        self._command, self._link = command, link
        self._in_time = False
        self._answered = threading.Event()
        self._details: dict[str, JsonValue] = {}

    def accepted(self, result_id: str) -> None:
        self._details = {"result": result_id}
        self._link.say("reply", Reply(id=self._command.id, state="accepted", details=self._details))
        self._answered.set()

    def part_there(self) -> bool:
        return datetime.now(UTC) < self._command.expires

    def release(self, fault: str | None) -> None:
        self._in_time = self.part_there()
        self._answered.wait(1)  # so that `done` never overtakes `accepted`
        details = self._details | {"exposed": fault is None}
        self._link.say(
            "reply", Reply(id=self._command.id, state="done", message=fault or "", details=details)
        )

    def confirm(self) -> str | None:
        return (
            None if self._in_time else "the command expired during the exposure, so the part may have moved"
        )


class Commands:
    def __init__(self, db: Database, link: Link, setups: Setups, shutter: Shutter | None) -> None:
        self._db, self._link, self._setups, self._shutter = db, link, setups, shutter
        self._waiting: queue.Queue[Callable[[], None]] = queue.Queue(MAX_WAITING)

    def hear(self, payload: bytes) -> None:
        """Called on the network's thread. A capture is accepted here, so that no model swap delays it."""
        if len(payload) > MAX_COMMAND_BYTES:
            self._refuse(None, f"a command may have at most {MAX_COMMAND_BYTES} bytes")
            return
        try:
            command = COMMAND.validate_json(payload)
        except ValidationError as error:
            self._refuse(_id_in(payload), describe(error))
            return
        if isinstance(command, Capture):
            self._obey(command)
            return
        try:
            self._waiting.put_nowait(partial(self._obey, command))
        except queue.Full:
            self._refuse(command.id, f"{MAX_WAITING} commands are already waiting; send it again later")

    def reload(self) -> None:
        """For SIGHUP."""
        with suppress(queue.Full):
            self._waiting.put_nowait(self._reload)

    def step(self) -> None:
        with suppress(queue.Empty):
            self._waiting.get(timeout=5)()

    def _reload(self) -> None:
        try:
            self._setups.reload()
            log.info("reloaded; the model is %s", self._setups.current.inspector.model.sha256[:12])
        except (FluxglowError, *STORAGE_FAULTS) as error:
            log.error("the reload changed nothing: %s", error)

    def _refuse(self, command_id: str | None, cause: str) -> None:
        cause = printable(cause)[:1000]
        log.warning("refused a command: %s", cause)
        self._link.say("reply", Reply(id=command_id, state="refused", message=cause))

    def _obey(self, command: Command) -> None:
        try:
            if datetime.now(UTC) >= command.expires:
                raise RefusedError(f"the command has expired; this station's time is {timestamp()}")
            if isinstance(command, Capture):
                self._capture(command)
                return
            if self._db.value("SELECT 1 FROM commands WHERE id = ?", command.id):
                raise RefusedError("a command with this id has been heard before; give each a new one")
            self._db.write(
                "INSERT INTO commands VALUES (?, ?, ?)", command.id, timestamp(), command.model_dump_json()
            )
            self._do(command)
        except (FluxglowError, *STORAGE_FAULTS) as error:
            self._refuse(command.id, str(error))
            return
        setup = self._setups.current
        details: dict[str, JsonValue] = {
            "model": setup.inspector.model.sha256,
            "shadow": setup.shadow.model.sha256 if setup.shadow else None,
            "recipes": [recipe.part_number for recipe in setup.recipes],
            "sequence": journal.last_sequence(self._db),
        }
        self._link.say("reply", Reply(id=command.id, state="done", details=details))

    def _capture(self, command: Capture) -> None:
        if self._shutter is None:
            raise RefusedError("this station watches a folder, or only its PLC may fire its camera")
        ticket = f"command {command.id}"
        if earlier := journal.shot_for(self._db, ticket):
            if (earlier.part.part, earlier.view) != (command.part, command.view):
                raise RefusedError("this id was used for another part or view; give each command a new one")
            state: Literal["accepted", "done"] = "accepted" if self._shutter.holds(ticket) else "done"
            repeat = Reply(
                id=command.id, state=state, message="a repeat", details={"result": earlier.part.id}
            )
            self._link.say("reply", repeat)
            return
        sender = _Sender(command, self._link)
        shot = self._shutter.order(Request(ticket, command.part, command.view, command.recipe), sender)
        sender.accepted(shot.part.id)

    def _do(self, command: Command) -> None:
        match command:
            case messages.Replay(first=first, last=last):
                if not 0 <= last - first < MAX_REPLAY:
                    raise RefusedError(
                        f"ask for 1 to {MAX_REPLAY} results at a time, the first before the last"
                    )
                outbox.post_again(self._db, first, last)
                self._link.retry_now()
            case messages.Reload():
                self._setups.reload()
            case messages.UseModel(name=name):
                self._setups.use_model(name)
            case messages.Shadow(name=candidate):
                self._setups.shadow(candidate)
            case messages.Rollback():
                self._setups.rollback()
            case messages.EnterReadings():
                add_readings(self._db, Readings(**command.model_dump(include=set(Readings.model_fields))))
