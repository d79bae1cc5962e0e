"""From an accepted shot's bytes to a recorded result.

Two images are stored and inspected at a time, while the source fetches the next. Results keep their order.
"""

import hashlib
import logging
import queue
import threading
from collections.abc import Callable, Container
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from fluxglow.domain.finding import combine, undecided
from fluxglow.domain.result import ImageRef, Result
from fluxglow.errors import UnusableImageError
from fluxglow.imaging.decode import read_image_bytes
from fluxglow.records import journal
from fluxglow.records.database import STORAGE_FAULTS, Database
from fluxglow.records.journal import Shot
from fluxglow.station.causes import STATION_DOUBT
from fluxglow.station.intake import Intake, OpenPart, Seen
from fluxglow.station.storage import Storage
from fluxglow.station.system_check import SystemChecks
from fluxglow.station.workers import still_working
from fluxglow.text import printable

log = logging.getLogger(__name__)

# These bound the memory: the source waits while more than this is in hand.
MAX_SHOTS = 4
MAX_BYTES = 64 << 20
# A file this large that is no JPEG decodes to 16 bits, and two such frames would not fit at once.
HEAVY_BYTES = 4 << 20
# An image that kills its decoder must not do so at every start.
MAX_RECOVERIES = 3


@dataclass(frozen=True)
class Delivery:
    """A shot's image, or in `shot.doubt` the reason why there is none."""

    shot: Shot
    data: bytes | None
    # Asked before the image is stored: is there cause to doubt that it shows this part?
    confirm: Callable[[], str | None] = lambda: None
    on_stored: Callable[[], None] = lambda: None
    decode: bool = True


class Line:
    def __init__(
        self,
        station: str,
        db: Database,
        intake: Intake,
        storage: Storage,
        checks: SystemChecks,
        virtual: bool,
    ) -> None:
        self.on_result: Callable[[Result], None] = lambda _result: None
        self._station, self._virtual = station, virtual
        self._db, self._intake, self._storage, self._checks = db, intake, storage, checks
        self._pool = ThreadPoolExecutor(2, "inspect")
        self._in_order: queue.SimpleQueue[tuple[Shot, int, Future[Seen]]] = queue.SimpleQueue()
        self._shots = self._bytes = 0
        self._room = threading.Condition()
        self._heavy = threading.Lock()

    def deliver(self, delivery: Delivery) -> None:
        """Returns when there is room for another."""
        size = len(delivery.data or b"")
        with self._room:
            self._shots, self._bytes = self._shots + 1, self._bytes + size
            self._in_order.put((delivery.shot, size, self._pool.submit(self._see, delivery)))
            while not self._room.wait_for(lambda: self._shots < MAX_SHOTS and self._bytes < MAX_BYTES, 1):
                still_working()  # if the line is stuck, its own thread shows it

    def recover(self, shots: list[Shot], coming: Container[str]) -> set[str]:
        """Finish what a crash interrupted. Gives the tickets of `coming` that must be delivered again."""
        again = set()
        for shot in shots:
            path = journal.stored_image(self._db, shot)
            if path is None and shot.ticket in coming:
                again.add(shot.ticket)
                continue
            self.deliver(self._recovered(shot, path))
        return again

    def _recovered(self, shot: Shot, path: Path | None) -> Delivery:
        try:
            if path is None:
                raise UnusableImageError("the station stopped before the image was stored")
            shot, data = replace(shot, name=shot.name or path.name), read_image_bytes(path)
        except UnusableImageError as error:
            return Delivery(replace(shot, doubt=shot.doubt or str(error)), None)
        with suppress(*STORAGE_FAULTS):
            if journal.count_recovery(self._db, shot) > MAX_RECOVERIES:
                doubt = "the station crashed again and again with this image in hand"
                return Delivery(replace(shot, doubt=doubt), data, decode=False)
        return Delivery(shot, data)

    def wait_until_empty(self, timeout_s: float) -> None:
        with self._room:
            self._room.wait_for(lambda: not self._shots, timeout_s)

    def step(self) -> None:
        try:
            shot, size, future = self._in_order.get(timeout=1)
        except queue.Empty:
            self._conclude_finished()
            return
        while True:
            try:
                self._intake.part_of(shot).seen[shot.view] = future.result(1)
                break
            except TimeoutError:
                if self._storage.fault:
                    still_working()
        self._conclude_finished()
        with self._room:
            self._shots, self._bytes = self._shots - 1, self._bytes - size
            self._room.notify_all()

    def _see(self, delivery: Delivery) -> Seen:
        data = delivery.data
        shot = replace(delivery.shot, doubt=delivery.shot.doubt or delivery.confirm())
        path = self._storage.insist(lambda: journal.store_image(self._db, shot, data))
        delivery.on_stored()
        image = ImageRef(
            view=shot.view, name=shot.name, sha256=None if data is None else hashlib.sha256(data).hexdigest()
        )
        if data is None or not delivery.decode:
            return Seen(undecided(STATION_DOUBT(problem=shot.doubt or "there is no image")), image, path)
        opened = self._intake.part_of(shot)
        with self._heavy if len(data) > HEAVY_BYTES and data[:2] != b"\xff\xd8" else nullcontext():
            finding = opened.setup.inspector.inspect(data, shot.name, opened.recipe, shot.view)
        doubts = [STATION_DOUBT(problem=shot.doubt)] if shot.doubt else []
        return Seen(finding.with_identity_doubt(*doubts), image, path)

    def _conclude_finished(self) -> None:
        for opened in self._intake.take_finished():
            result = self._storage.insist(partial(self._conclude, opened))
            self.on_result(result)
            log.info("%d %s: %s", result.sequence, printable(result.part), result.verdict)

    def _conclude(self, opened: OpenPart) -> Result:
        inspector, seen = opened.setup.inspector, dict(sorted(opened.seen.items()))
        finding = combine({view: each.finding for view, each in seen.items()}, opened.views)
        panel = self._checks.is_panel(opened.part.part)
        with self._db.transaction():
            _, hold, check_id = self._checks.standing(inspector.model.sha256)
            if panel:
                hold, check_id = "this is the system check's panel", None
            elif check_id and journal.accepted_after(self._db, check_id, opened.part.id):
                hold, check_id = "it was begun before the system check in force", None
            result = inspector.result(
                finding.doubted(STATION_DOUBT(problem=hold)) if hold else finding,
                station=self._station,
                sequence=journal.last_sequence(self._db) + 1,
                part=opened.part.part,
                images=[each.image for each in seen.values()],
                recipe=opened.recipe,
            )
            simulated = result.simulated or self._virtual
            result = result.model_copy(
                update={"id": opened.part.id, "system_check": check_id, "simulated": simulated}
            )
            journal.conclude(self._db, result, {view: each.path for view, each in seen.items() if each.path})
            if panel:
                self._checks.record(result)
        return result
