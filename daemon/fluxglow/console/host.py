"""Keeps the console running in a process of its own, where it can neither delay nor crash an inspection.

The console reads the records itself. For anything else it calls the station over a private socket.
"""

import json
import logging
import os
import subprocess
import threading
import time
from concurrent.futures import Future
from multiprocessing.connection import Connection

from pydantic import JsonValue, ValidationError

from fluxglow.console.listener import url_of
from fluxglow.console.served import Served
from fluxglow.domain.api import StationApi
from fluxglow.domain.commands import new_command
from fluxglow.domain.decision import Proposal
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.job import Job
from fluxglow.domain.text import keys_in_words
from fluxglow.runtime.children import end, spawn
from fluxglow.runtime.settings import describe

log = logging.getLogger(__name__)

RESTART_S = 5
# A tenth of a core that the line also wants. At 19, a busy line would leave the pages unusable.
NICENESS = 10


class ConsoleHost:
    def __init__(self, config: Served, station: StationApi) -> None:
        self._config, self._station = config, station
        self._child: tuple[subprocess.Popen[bytes], Connection] | None = None
        self._closed = False
        self._trial: Future[dict[str, JsonValue]] | None = None

    def jobs(self) -> list[Job]:
        return [Job("console", self._step, vital=False)]

    def _step(self) -> None:
        try:
            if self._closed:
                raise EOFError
            if self._child is None:
                self._child = spawn("fluxglow.console.child")
                os.setpriority(os.PRIO_PROCESS, self._child[0].pid, os.nice(0) + NICENESS)
                self._child[1].send_bytes(self._config.model_dump_json().encode())
            link = self._child[1]
            if link.poll(5):
                name, argument = json.loads(link.recv_bytes())
                link.send_bytes(json.dumps(self._serve(name, argument)).encode())
        except (EOFError, OSError):
            if not self._closed:
                self._station.health.report(
                    "console", "the console has stopped, and is being restarted; see the log"
                )
                self._end()
            time.sleep(RESTART_S)

    def _serve(self, name: str, argument: JsonValue) -> dict[str, JsonValue]:
        try:
            return {"value": self._do(name, argument)}
        except ValidationError as error:
            return {"error": keys_in_words(describe(error))}
        except (FluxglowError, OSError) as error:
            return {"error": str(error)}
        except Exception:
            log.exception("the console's call of %s failed", name)
            return {"error": "the station could not do that; see its log"}

    def _do(self, name: str, argument: JsonValue) -> JsonValue:
        match name, argument:
            case "status", _:
                return self._station.health.status().model_dump(mode="json")
            case "decide", _:
                self._station.decide(Proposal.model_validate(argument))
            case "readings" | "clear" | "answer_miss" | "reload", dict(fields):
                self._station.command(new_command(name, fields))
            case "start_trial", _:
                if self._trial is None or self._trial.done():
                    self._trial = Future()
                    threading.Thread(target=self._take_trial, args=[self._trial], daemon=True).start()
            case "trial", _:  # None until it has been taken
                return self._trial.result() if self._trial and self._trial.done() else None
            case "report", str() | None as fault:  # why the console cannot start, or None once it has
                self._station.health.report("console", fault)
                if not fault:
                    log.info("the console is at %s", url_of(self._config.console))
            case _:
                raise FluxglowError(f"the station has no call named {name}")
        return None

    def _take_trial(self, trial: Future[dict[str, JsonValue]]) -> None:
        try:
            trial.set_result(self._station.command(new_command("trial_shot", {})))
        except Exception as error:  # `_serve` explains it
            trial.set_exception(error)

    def _end(self) -> None:
        if self._child:
            end(self._child[0])
            self._child[1].close()
        self._child = None

    def close(self) -> None:
        self._closed = True
        if self._child:
            end(self._child[0])
