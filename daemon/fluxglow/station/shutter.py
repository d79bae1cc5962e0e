"""The camera as a source: one accepted shot at a time, and a keep-awake poll in between."""

import queue
import time
from contextlib import suppress
from dataclasses import replace
from typing import Protocol

from fluxglow.plant.alarms import Alarms
from fluxglow.records.journal import Shot
from fluxglow.sources.camera.camera import Camera, PartGoneError
from fluxglow.sources.camera.faults import CameraError
from fluxglow.station.intake import Intake, Request
from fluxglow.station.line import Delivery, Line
from fluxglow.station.setup import RefusedError

POLL_S = 5
MAX_ORDERS = 32
LOW_BATTERY = ("Low", "0%", "25%")


class Holder(Protocol):
    """Whoever holds the part before the camera: the PLC, or the sender of a command."""

    def part_there(self) -> bool: ...

    def release(self, fault: str | None) -> None:
        """The camera has done with the part, having taken it or not."""

    def confirm(self) -> str | None:
        """After `release`: a reason to think that the part left too early. May wait a few seconds."""


class Shutter:
    def __init__(self, camera: Camera, intake: Intake, line: Line, alarms: Alarms) -> None:
        self.camera = camera
        self.ready = False
        self._intake, self._line, self._alarms = intake, line, alarms
        self._orders: queue.Queue[tuple[Shot, Holder]] = queue.Queue()
        self._newest = self._released = ""  # tickets
        self._poll_at = 0.0

    def order(self, request: Request, holder: Holder) -> Shot:
        """Accept a shot. Even with the camera at fault, so that the part gets its `review`."""
        if self._orders.qsize() >= MAX_ORDERS:
            raise RefusedError(f"{MAX_ORDERS} shots are already waiting for the camera")
        shot = self._intake.accept(request)
        self._newest = shot.ticket
        self._orders.put((shot, holder))
        return shot

    def holds(self, ticket: str) -> bool:
        """Is the camera yet to release this shot's part?"""
        return self._newest == ticket != self._released

    def recover(self, shots: list[Shot]) -> None:
        self._line.recover(shots, coming=())  # a frame is never taken again: the part may have moved

    def step(self) -> None:
        if time.monotonic() >= self._poll_at and self._orders.empty():
            self._poll()
        with suppress(queue.Empty):
            self._line.deliver(self._take(*self._orders.get(timeout=1)))

    def _poll(self) -> None:
        try:
            self.camera.poll()
            self._report(None)
        except CameraError as error:
            self._report(error)

    def _take(self, shot: Shot, holder: Holder) -> Delivery:
        # Only one part stands before the camera, so a later order means that this one has moved on.
        fault = None
        try:
            self.camera.expose(lambda: self._newest == shot.ticket and holder.part_there())
        except CameraError as error:
            fault = error
        if self._newest != shot.ticket:
            shot = replace(shot, doubt="the next shot was asked for before this one was exposed")
        self._released = shot.ticket
        holder.release(str(fault) if fault else None)
        if fault is None:
            try:
                name, data = self.camera.download()
                self._report(None)
                return Delivery(replace(shot, name=name), data, holder.confirm)
            except CameraError as error:
                fault = error
        if not isinstance(fault, PartGoneError):
            self._report(fault)
            self._poll_at = 0
        return Delivery(replace(shot, doubt=f"no image: {shot.doubt or fault}"), None)

    def _report(self, fault: CameraError | None) -> None:
        self.ready, self._poll_at = fault is None, time.monotonic() + POLL_S
        self._alarms.update("camera", str(fault) if fault else None)
        low = self.camera.state.get("battery") in LOW_BATTERY
        self._alarms.update("battery", "the camera's battery is low; fit its mains adapter" if low else None)
