"""From an accepted shot's bytes to a recorded result.

Two images are stored and inspected at a time, while the source fetches the next. Results keep their order.
"""

import hashlib
import logging
import queue
import threading
from collections.abc import Container
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.finding import combine, undecided
from fluxglow.domain.health import Health
from fluxglow.domain.result import ImageRef
from fluxglow.domain.source import Acquisition, Shot, Traits
from fluxglow.domain.text import printable
from fluxglow.imaging.decode import at_once, read_image_bytes
from fluxglow.records import journal
from fluxglow.records.causes import is_panel
from fluxglow.records.database import Database
from fluxglow.runtime.workers import still_working
from fluxglow.station.causes import CRASHES_THE_STATION, IMAGE_LOST
from fluxglow.station.drift import Drifts
from fluxglow.station.inspector import Inspector
from fluxglow.station.intake import Intake, OpenPart, Seen
from fluxglow.station.repeats import Repeats, digests_of
from fluxglow.station.shadow import ShadowRunner
from fluxglow.station.storage import Storage
from fluxglow.station.verdicts import Verdicts

log = logging.getLogger(__name__)

# These bound the memory: the source waits while more than this is in hand.
MAX_SHOTS = 4
MAX_BYTES = 64 << 20
# A file this large that is no JPEG decodes to 16 bits, and two such frames would not fit at once.
# The next RAW file is unpacked meanwhile.
HEAVY_BYTES = 4 << 20
# An image that kills its decoder must not do so at every start.
MAX_RECOVERIES = 3
TICK_S = 0.2  # how often open parts are looked at for the end of their wait


class Processor:
    def __init__(
        self,
        db: Database,
        intake: Intake,
        inspector: Inspector,
        storage: Storage,
        verdicts: Verdicts,
        health: Health,
        shadow: ShadowRunner,
        traits: Traits,
        stopping: threading.Event,
    ) -> None:
        self._inspector, self._stopping = inspector, stopping
        self._db, self._intake, self._storage, self._verdicts = db, intake, storage, verdicts
        self._health, self._shadow, self._traits = health, shadow, traits
        self._pool = ThreadPoolExecutor(2, "inspect")
        self._in_order: queue.SimpleQueue[tuple[Shot, int, Future[Seen]]] = queue.SimpleQueue()
        self._repeats = Repeats(db, storage)
        self._drifts = Drifts(db.state_dir)
        self._shots = self._bytes = 0
        self._room = threading.Condition()
        self._heavy = threading.Lock()

    def deliver(self, acquisition: Acquisition) -> None:
        """Returns when there is room for another, or the station is stopping."""
        size = len(acquisition.data or b"")
        with self._room:
            self._shots, self._bytes = self._shots + 1, self._bytes + size
            self._in_order.put((acquisition.shot, size, self._pool.submit(self._see, acquisition)))
            while not self._room.wait_for(lambda: self._shots < MAX_SHOTS and self._bytes < MAX_BYTES, 1):
                if self._stopping.is_set():
                    return
                still_working()  # if the processor is stuck, its own thread shows it

    def recover(self, shots: list[Shot], coming: Container[str]) -> None:
        """Finish what a crash interrupted, but for the tickets that the source will yet deliver."""
        for shot in shots:
            if shot.ticket not in coming and not self._stopping.is_set():
                self.deliver(self._recovered(shot))

    def _recovered(self, shot: Shot) -> Acquisition:
        try:
            if (path := journal.stored_image(self._db, shot)) is None:
                raise UnusableImageError(IMAGE_LOST())
            shot, data = replace(shot, name=shot.name or path.name), read_image_bytes(path)
        except UnusableImageError as error:
            return Acquisition(replace(shot, doubt=shot.doubt or error.cause), None)
        with suppress(OSError):
            if journal.count_recovery(self._db, shot) > MAX_RECOVERIES:
                shot = replace(shot, doubt=CRASHES_THE_STATION())
        return Acquisition(shot, data)

    def wait_until_empty(self, timeout_s: float) -> None:
        with self._room:
            self._room.wait_for(lambda: not (self._shots or self._intake.lingering), timeout_s)

    def step(self) -> None:
        try:
            shot, size, future = self._in_order.get(timeout=1 if self._intake.idle else TICK_S)
        except queue.Empty:
            self._conclude_finished()
            return
        while True:
            try:
                seen = future.result(1)
                break
            except TimeoutError:
                if self._storage.fault:
                    still_working()
        opened = self._intake.part_of(shot)
        opened.seen[shot.view] = self._repeats.checked(opened.identity, shot, seen)
        self._conclude_finished()
        with self._room:
            self._shots, self._bytes = self._shots - 1, self._bytes - size
            self._room.notify_all()

    def _see(self, acquisition: Acquisition) -> Seen:
        data = acquisition.data
        shot = replace(acquisition.shot, doubt=acquisition.shot.doubt or acquisition.confirm())
        path = self._storage.retry_write(lambda: journal.store_image(self._db, shot, data))
        acquisition.on_stored()
        sha256 = None if data is None else hashlib.sha256(data).hexdigest()
        image = ImageRef(view=shot.view, name=shot.name, sha256=sha256)
        if data is None or shot.doubt == CRASHES_THE_STATION():
            return Seen(undecided(shot.doubt or IMAGE_LOST()), image, path)
        opened = self._intake.part_of(shot)
        heavy = len(data) > HEAVY_BYTES and data[:2] != b"\xff\xd8"
        with ExitStack() as held:
            await_memory = partial(held.enter_context, self._heavy) if heavy else at_once
            finding = self._inspector.inspect(opened, shot, data, await_memory)
        if shot.doubt:
            finding = finding.with_identity_doubt(shot.doubt)
        return Seen(finding, image, path, digests_of(str(sha256), finding, self._traits))

    def _conclude_finished(self) -> None:
        for opened in self._intake.take_finished():
            self._conclude(opened)
            with self._room:
                self._room.notify_all()

    def _conclude(self, opened: OpenPart) -> None:
        finding = combine({view: seen.finding for view, seen in sorted(opened.seen.items())}, opened.views)
        result = self._storage.retry_write(partial(self._verdicts.record, opened, finding))
        self._repeats.recorded(opened)
        log.info("%d %s: %s", result.sequence, printable(result.part), result.verdict)
        if is_panel(result):
            self._health.status()  # so that connectors show the right fault with the panel's verdict
        elif opened.service.model:
            self._health.report("drift", self._drifts.add(result.part_number, opened.service.model, finding))
        if opened.service.shadow:
            self._shadow.offer(result, opened.service.shadow)
