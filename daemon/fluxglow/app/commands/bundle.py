"""`fluxglow bundle`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from fluxglow.app.commands import new_app
from fluxglow.app.commands.selection import PartOption, SinceOption, UntilOption, moment, open_records
from fluxglow.app.config import load_config
from fluxglow.bundle.inspection import choose, in_order, read_tube_list
from fluxglow.bundle.report import TITLE, Report
from fluxglow.bundle.scans import RecordedScan, read_scans, recorded_scans
from fluxglow.domain.identity import part_key
from fluxglow.domain.text import printable
from fluxglow.records.search import Query, every
from fluxglow.runtime.files import write_atomic
from fluxglow.runtime.progress import say, track

app = new_app()


def _starting(scans: Iterable[RecordedScan], part: str) -> Iterable[RecordedScan]:
    return (scan for scan in scans if scan.identity.part.startswith(part_key(part)))


def _summary(report: Report) -> Iterable[str]:
    to = report.by_state
    yield (
        f"{report.fit} tubes are fit for service, {len(to['plug'])} to plug, {len(to['decide'])} to decide, "
        f"{len(to['rescan'])} to scan again and {len(to['missing'])} missing."
    )
    yield f"Plug: {', '.join(tube.name for tube in to['plug']) or 'none'}"
    if to["restricted"]:
        yield f"Restricted, and not seen whole: {', '.join(tube.name for tube in to['restricted'])}"
    if to["plugged"]:
        yield f"Not scanned, and listed for plugging earlier: {', '.join(t.name for t in to['plugged'])}"
    if to["monitor"]:
        yield f"Of the fit tubes, {len(to['monitor'])} are on monitor."


@app.command()
def bundle(
    out: Annotated[Path, typer.Option(help="The folder for bundle.html, tube-states.csv and flaws.csv.")],
    results: Annotated[
        list[Path] | None,
        typer.Argument(help="Files from `inspect --json` or `records export --format json`.", readable=False),
    ] = None,
    config: Annotated[Path | None, typer.Option(help="Report on this station's records.")] = None,
    earlier: Annotated[Path | None, typer.Option(help="A file of an earlier inspection's results.")] = None,
    tubes: Annotated[Path | None, typer.Option(help="A table of all the tubes, in a column `tube`.")] = None,
    names: Annotated[
        list[str] | None,
        typer.Option("--bundle", metavar="NAME", help="Which bundle. Give it twice to join two names."),
    ] = None,
    part: PartOption = "",
    since: SinceOption = None,
    until: UntilOption = None,
    title: str = TITLE,
) -> None:
    """Report on a bundle of tubes: a map, the plugging list, the tubes to scan again, and growth.

    Results from before --since, or before the last pause of 30 days, count as an earlier inspection.
    """
    start, end = moment(since), moment(until, end=True)
    given = [scan for path in results or [] for scan in read_scans(path)]
    if config:
        db, console = open_records(config), load_config(config).console
        given += recorded_scans(db, track(every(db, Query(part)), "Reading"))
        tubes = tubes or (console.tubes if console else None)
    before = in_order(_starting(read_scans(earlier), part)) if earlier else None
    listed = read_tube_list(tubes) if tubes else None
    report = Report(choose(in_order(_starting(given, part), end), names or (), start, before, listed), end)
    files = {
        "bundle.html": report.page(title),
        "tube-states.csv": report.tube_table(),
        "flaws.csv": report.flaw_table(),
    }
    for name, data in files.items():
        write_atomic(out / name, data)
    for warning in report.warnings:
        say(f"note: {warning}")
    for line in _summary(report):
        print(printable(line))
    print(f"Wrote {out / 'bundle.html'}, {out / 'tube-states.csv'} and {out / 'flaws.csv'}")
