"""The camera as a source: one accepted shot at a time, and a keep-awake poll in between."""

import math
import queue
import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import JsonValue

from fluxglow.domain.errors import RefusedError
from fluxglow.domain.job import Job
from fluxglow.domain.source import Acquisition, Holder, Request, Shot, Sink, Traits
from fluxglow.runtime.files import nearest_existing, write_atomic
from fluxglow.runtime.lock import is_running
from fluxglow.sources.camera.config import TriggeredConfig
from fluxglow.sources.camera.faults import CameraError
from fluxglow.sources.camera.recovery import PartGoneError, Photograph, RecoveringCamera
from fluxglow.sources.camera.trial import measure_trial
from fluxglow.sources.causes import NEXT_SHOT_TOO_SOON, NO_IMAGE

POLL_S = 5
MAX_ORDERS = 32
IDLE_BEFORE_TRIAL_S = 5  # a line that has sent a part this recently is running

Config = TypeVar("Config", bound=TriggeredConfig)
# From its table, a folder for the driver's own files, and whether the model in service wants RAW files.
NewCamera = Callable[[Config, Path, Callable[[], bool]], RecoveringCamera]


class CameraSource(Generic[Config]):
    name = "camera"

    def __init__(self, config: Config, state_dir: Path, new_camera: NewCamera[Config]) -> None:
        self.traits = Traits(triggered=True, resaved=False, virtual=config.is_virtual)
        self._config, self._state_dir, self._new_camera = config, state_dir, new_camera
        self._camera = new_camera(config, state_dir, lambda: bool(self._sink and self._sink.wants_raw))
        self._sink: Sink | None = None
        self._orders: queue.Queue[Callable[[Sink], None]] = queue.Queue()  # for the camera's thread
        self._newest = ""  # the ticket of the last order
        self._poll_at = self._trials_from = 0.0

    @property
    def device(self) -> dict[str, str]:
        return self._camera.state

    def check(self) -> str:
        if is_running(self._state_dir):
            return "not tried: the running station holds it, and its status tells how it is"
        gentle = self._config.model_copy(update={"power_cycle": []})
        with closing(self._new_camera(gentle, nearest_existing(self._state_dir), lambda: False)) as camera:
            camera.poll()
            found = camera.state | self._config.wanted
        return "virtual, " * self.traits.virtual + ", ".join(f"{key} {value}" for key, value in found.items())

    def recover(self, unfinished: list[Shot]) -> set[str]:
        return set()  # a frame is never taken again: the part may have moved

    def start(self, sink: Sink) -> Job:
        self._sink = sink
        return Job(self.name, lambda: self._step(sink), 2 * self._camera.longest_call_s)

    def trigger(self, request: Request, holder: Holder) -> Shot:
        """Even with the camera at fault, so that the part gets its `review`."""
        if self._sink is None:
            raise RefusedError("the station is still starting")
        if self._orders.qsize() >= MAX_ORDERS:
            raise RefusedError(f"{MAX_ORDERS} shots are already waiting for the camera")
        shot = self._sink.accept(request)
        self._newest = shot.ticket
        self._trials_from = math.inf
        self._orders.put(lambda sink: self._serve(sink, shot, holder))
        return shot

    def trial(self) -> dict[str, JsonValue]:
        if self._sink is None:
            raise RefusedError("the station is still starting")
        if not self._orders.empty() or time.monotonic() < self._trials_from:
            raise RefusedError("the camera is busy with parts; stop the line before taking trial shots")
        taken: Future[Photograph] = Future()
        self._orders.put(lambda _sink: self._take_trial(taken))
        try:
            name, data, doubt = taken.result(self._camera.longest_call_s)
        except TimeoutError:
            raise RefusedError("the camera did not take the trial shot") from None
        causes = [*([doubt] if doubt else []), *self._sink.objections(data, name)]
        trial = measure_trial(name, data, [cause.text for cause in causes])
        file = (self._state_dir / "trial").with_suffix(Path(name).suffix.lower()).resolve()
        write_atomic(file, data)
        return {"file": str(file), **trial.model_dump(mode="json")}

    def close(self) -> None:
        self._camera.close()

    def _step(self, sink: Sink) -> None:
        if time.monotonic() >= self._poll_at and self._orders.empty():
            self._poll(sink)
        with suppress(queue.Empty):
            self._orders.get(timeout=1)(sink)

    def _poll(self, sink: Sink) -> None:
        try:
            self._camera.poll()
            self._report(sink, None)
        except CameraError as error:
            self._report(sink, error)

    def _serve(self, sink: Sink, shot: Shot, holder: Holder) -> None:
        sink.deliver(self._take(sink, shot, holder))
        self._trials_from = time.monotonic() + IDLE_BEFORE_TRIAL_S

    def _take(self, sink: Sink, shot: Shot, holder: Holder) -> Acquisition:
        # Only one part stands before the camera, so a later order means that this one has moved on.
        fault = None
        try:
            self._camera.expose(lambda: self._newest == shot.ticket and holder.part_there())
        except CameraError as error:
            fault = error
        if self._newest != shot.ticket:
            shot = replace(shot, doubt=NEXT_SHOT_TOO_SOON())
        holder.release(str(fault) if fault else None)
        if fault is None:
            try:
                name, data, doubt = self._camera.download()
                self._report(sink, None)
                return Acquisition(replace(shot, name=name, doubt=shot.doubt or doubt), data, holder.confirm)
            except CameraError as error:
                fault = error
        if isinstance(fault, PartGoneError):
            shot = replace(shot, doubt=shot.doubt or holder.confirm())
        else:
            self._report(sink, fault)
            self._poll_at = 0
        return Acquisition(replace(shot, doubt=shot.doubt or NO_IMAGE(problem=str(fault))), None)

    def _take_trial(self, taken: Future[Photograph]) -> None:
        try:
            self._camera.expose(lambda: True)
            taken.set_result(self._camera.download())
        except CameraError as error:
            self._poll_at = 0
            taken.set_exception(error)

    def _report(self, sink: Sink, fault: CameraError | None) -> None:
        self._poll_at = time.monotonic() + POLL_S
        sink.health.report(self.name, str(fault) if fault else None)
        low = self._camera.battery_low
        sink.health.report("battery", "the camera's battery is low; fit its mains adapter" if low else None)
