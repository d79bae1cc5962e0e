"""The station's side of the OPC UA server: each public method is one that the server's process may call.

It has no sockets and no OPC UA types. All that it takes and gives is JSON.
"""

from dataclasses import asdict, replace
from typing import Any

from fluxglow.connectors.handshake import (
    DISPOSITIONS,
    Asked,
    Client,
    Handshake,
    Outputs,
    Refusal,
    Trigger,
    plc_facts,
    verdict_code,
)
from fluxglow.domain.api import StationApi
from fluxglow.domain.events import EventLog
from fluxglow.domain.identity import part_key, visible
from fluxglow.domain.process import ProcessFacts
from fluxglow.domain.result import Result

MAX_ID_CHARS = 255
MAX_RESULTS = 1000  # that a list is sought among
MAX_REASONS = 20
ALARM = "opcua"

Json = dict[str, Any]
# The flat variables that a client may write, with their first values.
INPUTS: Json = {
    **dict.fromkeys(("Trigger", "ResultAck"), False),
    **dict.fromkeys(("TriggerId", "View", "Recipe", "ResultAckId", "AskedRecipe"), 0),
    **dict.fromkeys(("PartId", "AskedPartId"), ""),
    **dict.fromkeys(("Lot", "DevelopedAt", "OtherFacts"), ""),
    "DevelopedSeconds": 0,
}
FACTS = ("Lot", "DevelopedAt", "OtherFacts", "DevelopedSeconds")  # in the order of `plc_facts`
# What a trigger asks for, in the order of `Asked`, each with the refusal for a value that was not taken.
TRIGGERED = {
    "TriggerId": Refusal.BAD_TRIGGER_ID,
    "PartId": Refusal.BAD_PART_ID,
    "View": Refusal.BAD_VIEW,
    "Recipe": Refusal.BAD_RECIPE,
}


class Desk:
    """For one thread."""

    def __init__(self, station: StationApi, events: EventLog, trusted: set[str], *, fires: bool) -> None:
        """Unless it `fires` the camera, it shows no handshake, and refuses every trigger."""
        self._station, self._fires = station, fires
        self._handshake = Handshake(station, events, trusted.__contains__)
        self._clients: dict[int, Client] = {}
        self._inputs, self.halted = dict(INPUTS), False
        self._unknown: set[str] = set()  # the inputs whose last write was not taken
        self._exposing: list[Trigger] = []
        self._events: list[tuple[str, str]] = []  # each a kind, and the id of a job
        self._told = next((each.sequence for each in station.results(1)), 0)

    def report(self, fault: str | None) -> None:
        self._station.health.report(ALARM, fault)

    def connect(self, number: int, thumbprint: str) -> None:
        self._clients[number] = Client(thumbprint)

    def keep_only(self, numbers: list[int]) -> None:
        """The other clients have lost their connections."""
        for number in self._clients.keys() - set(numbers):
            self._clients.pop(number).connected = False

    def write(self, number: int, values: Json) -> None:
        """None is a value that was not taken. The one before it was another part's, so it must not serve."""
        client, inputs = self._clients[number], self._inputs
        self._unknown = (self._unknown - values.keys()) | {name for name in values if values[name] is None}
        values = {name: INPUTS[name] if value is None else value for name, value in values.items()}
        inputs |= values
        client.ack[:] = values.get("ResultAck", client.ack[0]), values.get("ResultAckId", client.ack[1])
        if inputs["Trigger"] and ("Trigger" in values or self._handshake.trigger):
            refusal = next((code for name, code in TRIGGERED.items() if name in self._unknown), Refusal.NONE)
            self._raise(client, replace(Asked(*(inputs[name] for name in TRIGGERED)), refusal=refusal))
        elif not self._job:
            self._handshake.set_trigger(client, None)
        if self._fires:
            self._handshake.hear(client)

    def start_job(self, number: int, part: str, view: int, recipe: str) -> tuple[str, int]:
        """A job is a trigger that falls by itself. Gives its id, and the refusal."""
        client = self._clients[number]
        if (job := self._job) and job.client is client and job.exposed:
            self._handshake.set_trigger(client, None)
        if self._handshake.trigger:
            return "", Refusal.NOT_READY
        job = self._raise(client, Asked(None, part, view, recipe or 0))
        if job.refusal:
            self._handshake.set_trigger(client, None)
        return job.result_id, job.refusal

    def let_go(self) -> None:
        """Whoever holds the part may move it."""
        if trigger := self._handshake.trigger:
            trigger.let_go()

    def halt(self, halted: bool) -> None:
        self.halted = halted
        if halted:
            self.let_go()

    def read(self, number: int | None, sees_exposure: bool) -> Json:
        """The flat variables and the states, as of one moment."""
        health, job = self._station.health, self._job
        if self._fires:
            out = self._handshake.read(self._clients.get(number or 0), sees_exposure=sees_exposure)
        else:  # the verdicts that wait are another connector's
            out = Outputs(False, health.fault, health.beats & 0xFFFF, trigger_refused=self._refusal())
        if job and job.exposed and (job.settled.is_set() or not job.part_there()):
            self._handshake.set_trigger(job.client, None)
        asked = self._inputs["AskedPartId"]
        is_clear = visible(asked) and "AskedRecipe" not in self._unknown
        disposition = self._station.disposition(asked, self._inputs["AskedRecipe"]) if is_clear else None
        exposing = out.trigger_ack and not out.exposure_complete
        usable = self._fires and out.fault.takes_parts and not self.halted
        return asdict(replace(out, ready=out.ready and usable)) | {
            "disposition": DISPOSITIONS[disposition],
            "answered_part": asked,
            "state": "Halted" if self.halted else "Operational" if out.fault.takes_parts else "Error",
            "mode": "SingleExecution" if exposing else "Ready" if usable else "Initialized",
        }

    def news(self) -> Json:
        """The events and the results since the last call, oldest first."""
        results = self._station.results(MAX_RESULTS, after=self._told)[::-1]
        self._told = results[-1].sequence if results else self._told
        for trigger in [each for each in self._exposing if each.exposed]:
            self._exposing.remove(trigger)
            self._events += [("AcquisitionDone", trigger.result_id), ("Ready", trigger.result_id)]
        events, self._events = self._events, []
        return {"events": events, "results": [self._summary(each) for each in results]}

    def result(self, key: str | None) -> Json | None:
        """By its id, or else the latest."""
        found = self._station.last_part() if key is None else self._station.result(key)
        return self._summary(found) if found else None

    def results(self, part: str, job: str) -> list[Json]:
        """The newest first, of that whole id or that job if one is given."""
        found = (
            filter(None, [self._station.result(job)])
            if job
            else self._station.results(MAX_RESULTS, part=part)
        )
        return [self._summary(each) for each in found if part_key(part) in ("", part_key(each.part))]

    @property
    def _job(self) -> Trigger | None:
        trigger = self._handshake.trigger
        return trigger if trigger and trigger.asked.trigger_id is None else None

    def _refusal(self) -> Refusal:
        return self._handshake.trigger.refusal if self._handshake.trigger else Refusal.NONE

    def _facts(self) -> ProcessFacts | None:
        lot, developed_at, others, seconds = (self._inputs[name] for name in FACTS)
        unknown = next((name for name in FACTS if name in self._unknown), None)
        fault = unknown and f"{unknown} was written with a wrong type or a bad status"
        return plc_facts(lot, developed_at, others, seconds, fault)

    def _raise(self, client: Client, asked: Asked) -> Trigger:
        if self.halted or not self._fires:
            asked = replace(asked, refusal=Refusal.NOT_READY)
        elif not visible(asked.part) or len(asked.part) > MAX_ID_CHARS:
            asked = replace(asked, refusal=Refusal.BAD_PART_ID)
        rises = self._handshake.trigger is None
        self._handshake.set_trigger(client, replace(asked, facts=self._facts() if rises else None))
        trigger = self._handshake.trigger
        assert trigger
        if rises and trigger.result_id:
            self._exposing.append(trigger)
            self._events.append(("JobStarted", trigger.result_id))
        return trigger

    def _summary(self, result: Result) -> Json:
        return result.model_dump(include={"id", "sequence", "time", "part", "simulated"}) | {
            "evaluation": verdict_code(self._station, result.verdict, result.sequence),
            "reasons": "; ".join(result.reasons[:MAX_REASONS]),
            "part_number": result.part_number or "",
            "recipe": result.recipe.sha256 if result.recipe else "",
            "model": result.model.sha256,
            "processing_ms": sum(result.timing_ms.values()),
        }
