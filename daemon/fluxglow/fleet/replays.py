"""Which missing results to ask for, and when. The pace keeps within a broker's queue for one client."""

from collections.abc import Iterator
from dataclasses import dataclass

from fluxglow.fleet.ledger import Ledger, WatchedStation

BATCH = 100
MAX_OUTSTANDING = 500  # mosquitto drops what is over 1000
GRACE_S = 1  # a missing result may merely be on its way
PATIENCE_S = 10


@dataclass
class _Request:
    numbers: range
    due: float
    asked: bool


class Replays:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._requests: dict[str, _Request] = {}
        # A station may have been reset while we were away, and have counted past where we stopped.
        # Only the id of a result that we already have can show that.
        self._unconfirmed = {name: each.newest for name, each in ledger.stations.items() if each.newest}

    def heard(self, name: str, sequence: int) -> None:
        if self._unconfirmed.get(name) == sequence:
            del self._unconfirmed[name]

    def _wanted(self, station: WatchedStation) -> list[range]:
        doubt = self._unconfirmed.get(station.name)
        probe = [range(doubt, doubt + 1)] if doubt and doubt <= (station.newest or 0) else []
        return probe + station.gaps.ranges

    def due(self, now: float) -> Iterator[tuple[str, range]]:
        """Each station to ask now, with the sequence numbers."""
        room = MAX_OUTSTANDING - sum(len(each.numbers) for each in self._requests.values() if each.asked)
        # Those that have waited longest go first, so that a station that never answers starves no other.
        for name in dict.fromkeys([*self._requests, *self._ledger.stations]):
            station, request = self._ledger.stations[name], self._requests.get(name)
            wanted = [] if station.gone else self._wanted(station)
            if not wanted:
                self._requests.pop(name, None)
            elif request is None:
                self._requests[name] = _Request(range(0), now + GRACE_S, False)
            elif request.asked:
                lacking = any(
                    gap.start < request.numbers.stop and request.numbers.start < gap.stop for gap in wanted
                )
                if now >= request.due or not lacking:
                    del self._requests[name]
                    self._requests[name] = _Request(request.numbers, now, False)
            elif now >= request.due:
                # On from the last request, so that one result that never comes holds up no other.
                later = (gap[max(request.numbers.stop - gap.start, 0) :] for gap in wanted)
                numbers = next(filter(None, later), wanted[0])[:BATCH]
                if len(numbers) <= room:
                    room -= len(numbers)
                    self._requests[name] = _Request(numbers, now + PATIENCE_S, True)
                    yield name, numbers
