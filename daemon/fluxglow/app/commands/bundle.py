"""`fluxglow bundle`."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from fluxglow.app.commands import new_app
from fluxglow.app.commands.selection import PartOption, SinceOption, UntilOption, moment, open_records
from fluxglow.bundle.report import flaw_table, page
from fluxglow.bundle.scans import Scan, latest_inspection, read_scans
from fluxglow.bundle.tubes import assess
from fluxglow.domain.identity import part_key
from fluxglow.errors import FluxglowError
from fluxglow.files import write_atomic
from fluxglow.progress import track
from fluxglow.records.dispositions import Fates
from fluxglow.records.export import with_decisions
from fluxglow.records.search import Query, every
from fluxglow.tables import read_table
from fluxglow.text import printable

app = new_app()


def _chosen(scans: Iterable[Scan], query: Query) -> list[Scan]:
    """Oldest first, and without the system check's runs of the reference tube."""
    named = (scan for scan in scans if part_key(scan.part).startswith(part_key(query.part)))
    timely = (scan for scan in named if query.until is None or scan.time < query.until)
    return sorted((scan for scan in timely if not scan.is_panel), key=lambda scan: scan.time)


@app.command()
def bundle(
    out: Annotated[Path, typer.Option(help="The folder for bundle.html and flaws.csv.")],
    results: Annotated[
        list[Path] | None,
        typer.Argument(help="Files from `inspect --json` or `records export --format json`.", readable=False),
    ] = None,
    config: Annotated[Path | None, typer.Option(help="Report on this station's records.")] = None,
    earlier: Annotated[Path | None, typer.Option(help="A file of an earlier inspection's results.")] = None,
    tubes: Annotated[Path | None, typer.Option(help="A table of all the tubes, in a column `tube`.")] = None,
    part: PartOption = "",
    since: SinceOption = None,
    until: UntilOption = None,
    title: str = "Tube bundle inspection",
) -> None:
    """Report on a bundle of tubes: a map, the plugging list, the tubes to scan again, and growth.

    Results from before --since, or before the last pause of 30 days, count as an earlier inspection.
    """
    wanted = Query(part, until=moment(until, end=True))
    given = [scan for path in results or [] for scan in read_scans(path)]
    if config:
        db = open_records(config)
        results_read, fate_of = track(every(db, wanted), "Reading"), Fates(db)
        given += [Scan.model_validate(with_decisions(db, each, fate_of(each))) for each in results_read]
    before, scans = latest_inspection(_chosen(given, wanted), moment(since))
    if not scans:
        raise FluxglowError("there are no results to report on; give a file of them, or a station's --config")
    before = _chosen(read_scans(earlier), wanted) if earlier else before
    listed = [row.cells["tube"] for row in read_table(tubes, ["tube"]).rows] if tubes else None
    assessed = assess(scans, before, listed)
    write_atomic(out / "bundle.html", page(assessed, title, compared=bool(before), listed=bool(tubes)))
    write_atomic(out / "flaws.csv", flaw_table(assessed))
    counts = Counter(tube.action for tube in assessed)
    print(
        f"{counts['keep']} tubes are fit for service, {counts['plug']} to plug, "
        f"{counts['decide']} to decide, {counts['rescan']} to scan again and {counts['missing']} missing."
    )
    print(printable(f"Plug: {', '.join(tube.name for tube in assessed if tube.action == 'plug') or 'none'}"))
    print(f"Wrote {out / 'bundle.html'} and {out / 'flaws.csv'}")
