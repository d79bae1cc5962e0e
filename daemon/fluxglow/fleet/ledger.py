"""What a watcher knows of each station, and which results it still lacks. No sockets and no clock here."""

from collections import deque
from dataclasses import dataclass, field
from typing import Annotated, Literal, get_args

from pydantic import AliasPath, Field

from fluxglow.domain.causes import SYSTEM_CHECK_PANEL
from fluxglow.domain.disposition import Disposition
from fluxglow.domain.message import Message
from fluxglow.domain.result import Verdict
from fluxglow.domain.text import printable

MAX_STATIONS = 1000
MAX_GAPS = 200
MAX_ALARMS = 20
REMEMBERED_IDS = 250_000  # at least this many of the latest, and at most twice as many
RECENT = 100
MAX_EPOCHS = 1000


class HeardCause(Message):
    code: str


class InEpoch(Message):
    epoch: str | None = Field(None, max_length=64)
    epoch_start: int | None = Field(None, ge=1, lt=2**62)


class HeardResult(InEpoch):
    """The fields that a watcher needs. Anyone who may publish can send anything, so each is bounded."""

    id: str
    station: str = Field(max_length=64)
    sequence: int = Field(ge=1, lt=2**62, strict=True)
    time: str = Field(max_length=40)
    verdict: Verdict
    causes: list[HeardCause] = []

    @property
    def is_panel(self) -> bool:
        return any(cause.code == SYSTEM_CHECK_PANEL.code for cause in self.causes)


class HeardStatus(InEpoch):
    state: Literal["ready", "not_ready", "offline", "stopped"]
    time: str = Field("", max_length=40)
    sequence: int | None = Field(None, ge=0, lt=2**62)
    backlog: int = Field(0, ge=0, lt=2**62)
    alarms: dict[str, str] = {}
    dispositions: dict[str, Annotated[int, Field(ge=0, lt=2**62)]] = {}


class HeardDisposition(Message):
    id: str
    part: str = Field(max_length=1000)
    disposition: Disposition
    previous: Disposition | None = None
    why: str = Field("", validation_alias=AliasPath("why", "text"))


class HeardAlarm(Message):
    code: str
    active: bool
    message: str = ""


class Gaps:
    """Missing sequence numbers, as ordered ranges."""

    def __init__(self) -> None:
        self.ranges: list[range] = []

    def __contains__(self, sequence: int) -> bool:
        return any(sequence in gap for gap in self.ranges)

    @property
    def count(self) -> int:
        return sum(map(len, self.ranges))

    def append(self, gap: range) -> None:
        if gap and self.ranges and self.ranges[-1].stop == gap.start:
            gap = range(self.ranges.pop().start, gap.stop)
        self._keep([*self.ranges, gap])

    def cut_at(self, sequence: int) -> None:
        self._keep([gap[: max(sequence - gap.start, 0)] for gap in self.ranges])

    def fill(self, sequence: int) -> None:
        if sequence in self:
            halves = (
                (gap[: max(sequence - gap.start, 0)], gap[max(sequence + 1 - gap.start, 0) :])
                for gap in self.ranges
            )
            self._keep([half for pair in halves for half in pair])

    def _keep(self, ranges: list[range]) -> None:
        self.ranges = [gap for gap in ranges if gap]
        if len(self.ranges) > MAX_GAPS:  # asking again for a few that we have loses nothing
            self.ranges[-2:] = [range(self.ranges[-2].start, self.ranges[-1].stop)]


@dataclass
class WatchedStation:
    name: str
    state: str = "unknown"
    backlog: int = 0
    alarms: dict[str, str] = field(default_factory=dict)
    dispositions: dict[str, int] = field(default_factory=dict)  # of all its parts, as its status gives them
    results: int = 0
    duplicates: int = 0
    resets: int = 0
    verdicts: deque[Verdict] = field(default_factory=lambda: deque(maxlen=RECENT))
    first: int = 1  # where following started
    newest: int | None = None  # the highest sequence number that is known to exist
    gaps: Gaps = field(default_factory=Gaps)
    # Every result from `remembered` to `newest` is either a gap, or has its id in the ledger.
    remembered: int = 1
    aging: int = 1  # what `remembered` becomes when the ledger next forgets
    latest_time: str = ""
    told: int = 0  # the sequence number in its last status
    epochs: set[str] = field(default_factory=set)  # all that it has been heard in
    reset_at: int = 1  # the first number that its last reset used again

    @property
    def gone(self) -> bool:
        return self.state in ("offline", "stopped")

    def reaches(self, sequence: int) -> None:
        """The first number that is heard is where following starts."""
        if self.newest is None:
            self.newest = sequence
            self.first = self.remembered = self.aging = sequence + 1
        elif sequence > self.newest:
            self.gaps.append(range(self.newest + 1, sequence + 1))
            self.newest = sequence

    def start_again(self) -> None:
        """Its records were reset or restored, so any number may now belong to a result that we lack."""
        self.newest, self.gaps, self.told, self.latest_time = 0, Gaps(), 0, ""
        self.first = self.remembered = self.aging = self.reset_at = 1
        self.resets += 1

    def hear_epoch(self, heard: InEpoch) -> None:
        """From the start of an epoch that is new to us, each number may belong to a result that we lack."""
        if not (heard.epoch and heard.epoch_start) or heard.epoch in self.epochs:
            return
        known, start = bool(self.epochs or self.results), heard.epoch_start
        if len(self.epochs) >= MAX_EPOCHS:
            self.epochs.clear()
        self.epochs.add(heard.epoch)
        self.told = 0
        if not known or self.newest is None:
            return
        if start <= self.newest:
            self.resets, self.reset_at = self.resets + 1, start
        # The result before it is asked for too. If that is of yet another new epoch, this happens again.
        asked_from = max(start - 1, min(self.first, start))
        if asked_from <= self.newest:
            self.gaps.cut_at(asked_from)
            self.newest, self.latest_time = asked_from - 1, ""
            self.first, self.aging = min(self.first, asked_from), min(self.aging, asked_from)
            self.remembered = min(self.remembered, asked_from)

    def set_alarm(self, code: str, message: str) -> None:
        if len(self.alarms) < MAX_ALARMS or printable(code[:40]) in self.alarms:
            self.alarms[printable(code[:40])] = printable(message[:300])

    def hear_alarm(self, alarm: HeardAlarm) -> None:
        if alarm.active:
            self.set_alarm(alarm.code, alarm.message)
        else:
            self.alarms.pop(printable(alarm.code[:40]), None)

    def hear_status(self, status: HeardStatus, *, retained: bool) -> None:
        self.state, self.backlog, self.alarms = status.state, status.backlog, {}
        for code, message in status.alarms.items():
            self.set_alarm(code, message)
        if status.sequence is None:
            return
        self.dispositions = {
            name: count for name, count in status.dispositions.items() if name in get_args(Disposition)
        }
        self.hear_epoch(status)
        # A status may be overtaken by a result, and a retained one may be of any age.
        behind = status.sequence < (self.newest or 0) and status.time > self.latest_time > ""
        if behind or (status.sequence < self.told and not retained):
            self.start_again()
        self.told = status.sequence
        # What is still in its backlog is on the way, and is no part of the past.
        self.reaches(max(status.sequence - status.backlog, 0) if self.newest is None else status.sequence)


class Ledger:
    def __init__(self, *, from_start: bool = False, capacity: int = REMEMBERED_IDS) -> None:
        self.stations: dict[str, WatchedStation] = {}
        self._from_start, self._capacity = from_start, capacity
        self._ids: set[int] = set()
        self._older_ids: set[int] = set()

    def station(self, name: str) -> WatchedStation | None:
        """None if there are too many."""
        if name not in self.stations and len(self.stations) < MAX_STATIONS:
            self.stations[name] = WatchedStation(name, newest=0 if self._from_start else None)
        return self.stations.get(name)

    def is_new(self, station: WatchedStation, result: HeardResult) -> bool:
        """Takes note of `result`. False for a duplicate."""
        key, sequence = hash((station.name, result.id)), result.sequence
        new = key not in self._ids and key not in self._older_ids
        station.hear_epoch(result)
        station.reaches(sequence - 1)
        if new and sequence <= (station.newest or 0) and sequence not in station.gaps:
            # We have had that number: under another id, or else too long ago to know the id.
            had = sequence >= station.first
            if had and (sequence >= station.remembered or result.time > station.latest_time):
                station.start_again()
            elif had:
                new = False
        station.reaches(sequence)
        station.gaps.fill(sequence)
        station.latest_time = max(station.latest_time, result.time)
        if new:
            station.results += 1
            if not result.is_panel:
                station.verdicts.append(result.verdict)
        else:
            station.duplicates += 1
        self._remember(key)
        return new

    def is_news(self, station: WatchedStation, change: HeardDisposition) -> bool:
        """True, once, if a part's disposition has changed. Its first follows from its result."""
        key = hash((station.name, change.id))
        new = change.previous is not None and key not in self._ids and key not in self._older_ids
        if new:
            self._remember(key)
        return new

    def _remember(self, key: int) -> None:
        self._ids.add(key)
        if len(self._ids) >= self._capacity:
            self._older_ids, self._ids = self._ids, set()
            for station in self.stations.values():
                station.remembered, station.aging = station.aging, (station.newest or 0) + 1
