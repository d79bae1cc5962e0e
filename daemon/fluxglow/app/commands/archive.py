"""`fluxglow archive`."""

import json
from contextlib import closing
from typing import Annotated

import typer

from fluxglow.app.commands import new_app
from fluxglow.app.commands.selection import PartOption, SinceOption, UntilOption, moment
from fluxglow.domain.errors import FluxglowError
from fluxglow.runtime.extras import needing_extra

app = new_app()


@app.command()
def archive(
    database: Annotated[str, typer.Option(metavar="URL", help="As given to `watch --database`.")],
    part: PartOption = "",
    lot: str | None = None,
    station: str | None = None,
    since: SinceOption = None,
    until: UntilOption = None,
) -> None:
    """Print results from the plant's archive as JSON Lines, with their decisions, dispositions and checks."""
    with needing_extra("archive", "the archive"):
        from fluxglow.fleet.archive.database import ArchiveDatabase
        from fluxglow.fleet.archive.export import Wanted, exported

        opened = ArchiveDatabase(database, create=False)
    count, wanted = 0, Wanted(part, lot, station, moment(since), moment(until, end=True))
    with closing(opened):
        for result in exported(opened, wanted):
            print(json.dumps(result))
            count += 1
    if not count:
        raise FluxglowError(f"{opened.name} has no such result")
