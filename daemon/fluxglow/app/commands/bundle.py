"""`fluxglow bundle`."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from fluxglow.app.commands import new_app
from fluxglow.bundle.report import flaw_table, page
from fluxglow.bundle.scans import read_scans
from fluxglow.bundle.tubes import assess
from fluxglow.errors import FluxglowError
from fluxglow.files import write_atomic
from fluxglow.tables import read_table
from fluxglow.text import printable

app = new_app()


@app.command()
def bundle(
    out: Annotated[Path, typer.Option(help="The folder for bundle.html and flaws.csv.")],
    results: Annotated[
        list[Path] | None,
        typer.Argument(help="Files from `inspect --json` or `records export --format json`.", readable=False),
    ] = None,
    earlier: Annotated[Path | None, typer.Option(help="Such a file from an earlier inspection.")] = None,
    tubes: Annotated[Path | None, typer.Option(help="A table of all the tubes, in a column `tube`.")] = None,
    part: Annotated[str, typer.Option(help="Only ids that start so, such as SG1-.")] = "",
    title: str = "Tube bundle inspection",
) -> None:
    """Report on a bundle of tubes: a map, the plugging list, the tubes to scan again, and growth."""
    scans = [scan for path in results or [] for scan in read_scans(path)]
    before = list(read_scans(earlier)) if earlier else []
    scans, before = (
        [scan for scan in each if scan.part.casefold().startswith(part.casefold())]
        for each in (scans, before)
    )
    if not scans:
        raise FluxglowError("there are no results to report on; give a file of them, or --config")
    scans.sort(key=lambda scan: scan.time)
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
