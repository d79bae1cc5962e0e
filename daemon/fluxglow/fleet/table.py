"""The watcher's table of stations. Every cell is `Text`, so nothing that was heard is taken for markup."""

from collections import Counter
from typing import get_args

from rich.table import Column, Table
from rich.text import Text

from fluxglow.domain.disposition import Disposition
from fluxglow.fleet.ledger import RECENT, WatchedStation
from fluxglow.fleet.watch import Watcher

STYLES = {"ready": "green", "stopped": "yellow", "unknown": "yellow"}
NUMBERS = (
    "Accepted",
    "Rejected",
    "Held",
    "Results",
    "A min",
    "Pass",
    "Fail",
    "Review",
    "Missing",
    "Backlog",
    "Heard",
)
# On a screen narrower than this, the columns about traffic give way to those about parts.
WIDE, TRAFFIC = 105, ("Results", "A min", "Backlog", "Heard")


def _cells(watcher: Watcher, station: WatchedStation, shown: list[str]) -> list[Text]:
    state, pace, count = watcher.state_of(station), watcher.parts_a_minute(station), len(station.verdicts)
    shares = [
        f"{station.verdicts.count(each) / count:.0%}" if count else "-" for each in ("pass", "fail", "review")
    ]
    numbers = [
        *(station.dispositions.get(each, "-") for each in get_args(Disposition)),
        *(station.results, "-" if pace is None else f"{pace:.0f}", *shares),
        *(station.gaps.count, station.backlog, f"{watcher.quiet_s(station):.0f}s"),
    ]
    return [
        Text(station.name),
        Text(state.replace("_", " "), STYLES.get(state, "bold red")),
        *(Text(str(number)) for name, number in zip(NUMBERS, numbers, strict=True) if name in shown),
        Text(", ".join(watcher.alarms_of(station)), "bold red"),
    ]


def summary(watcher: Watcher) -> Text:
    stations = watcher.ledger.stations.values()
    states = Counter(watcher.state_of(station).replace("_", " ") for station in stations)
    listed = ", ".join(f"{count} {state}" for state, count in states.most_common()) or "none heard yet"
    lacking = "NO BROKER. " * (not watcher.connected)
    lacking += "NO ARCHIVE. " * bool(watcher.collector and watcher.collector.fault)
    return Text(
        f"{lacking}Stations: {listed}. "
        f"{sum(s.results for s in stations)} results, {sum(s.gaps.count for s in stations)} missing, "
        f"{sum(s.duplicates for s in stations)} duplicates dropped, {watcher.ignored} bad messages ignored. "
        f"Rates are of the last {RECENT}."
    )


def table(watcher: Watcher, most: int | None = None, width: int = WIDE) -> Table:
    """Stations in trouble come first, so that they show on a screen too short for all."""

    def urgency(station: WatchedStation) -> tuple[bool, bool, str]:
        return watcher.state_of(station) == "ready", not watcher.alarms_of(station), station.name

    stations = sorted(watcher.ledger.stations.values(), key=urgency)
    shown = [name for name in NUMBERS if width >= WIDE or name not in TRAFFIC]
    columns = [Column(name, justify="right", no_wrap=True) for name in shown]
    names = [Column(name, no_wrap=True) for name in ("Station", "State")]
    grid = Table(*names, *columns, Column("Alarms", overflow="fold"), box=None)
    grid.padding, grid.caption_justify = (0, 1, 0, 0), "left"
    for station in stations[:most]:
        grid.add_row(*_cells(watcher, station, shown))
    if len(stations) > grid.row_count:
        grid.caption = f"and {len(stations) - grid.row_count} more"
    return grid
