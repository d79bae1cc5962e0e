"""`fluxglow archive`."""

import json
from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from fluxglow.app.commands import new_app
from fluxglow.app.commands.lot_records import SerialsOption, listed_serials, write_record
from fluxglow.app.commands.selection import PartOption, SinceOption, UntilOption, moment
from fluxglow.audit.lot import LotRecord, LotRun
from fluxglow.domain.errors import FluxglowError
from fluxglow.runtime.extras import needing_extra
from fluxglow.runtime.settings import describe

app = new_app()


@app.command()
def archive(
    database: Annotated[str, typer.Option(metavar="URL", help="As given to `watch --database`.")],
    part: PartOption = "",
    lot: str | None = None,
    station: str | None = None,
    since: SinceOption = None,
    until: UntilOption = None,
    out: Annotated[
        Path | None, typer.Option(help="Write the printable record of --lot here instead.")
    ] = None,
    serials: SerialsOption = None,
) -> None:
    """Print results from the plant's archive as JSON Lines, with their decisions, dispositions and checks."""
    if (out or serials) and (not (out and lot) or part or station or since or until):
        raise FluxglowError("a lot's record is of the whole lot; give --lot and --out, and no other filter")
    with needing_extra("archive", "the archive"):
        from fluxglow.fleet.archive.database import ArchiveDatabase
        from fluxglow.fleet.archive.export import Wanted, doubts_about, exported, lotless_among, runs_of_lot

        opened = ArchiveDatabase(database, create=False)
    count, wanted = 0, Wanted(part, lot, station, moment(since), moment(until, end=True))
    with closing(opened):
        if out and lot:
            found = runs_of_lot(opened, lot)
            try:
                runs = [LotRun.model_validate(each) for each in found]
            except ValidationError as error:
                raise FluxglowError(
                    f"{opened.name} holds a result of this lot that no station made: {describe(error)}"
                ) from None
            known = doubts_about(opened, found), listed_serials(serials, lot), lotless_among(opened, lot)
            write_record(LotRecord(lot, runs, "the plant's archive", *known), out)
            return
        for result in exported(opened, wanted):
            print(json.dumps(result))
            count += 1
    if not count:
        raise FluxglowError(f"{opened.name} has no such result")
