"""How commands choose among a station's records."""

from datetime import date, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from fluxglow.app.config import load_config
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import timestamp
from fluxglow.records.database import Database

PartOption = Annotated[str, typer.Option(help="The start of a part's id.")]
LotOption = Annotated[str, typer.Option(help="A lot's whole name, in any letter case.")]
SinceOption = Annotated[
    str | None, typer.Option(help="2027-01-04 or 2027-01-04T09:30; local unless it has a zone.")
]
UntilOption = Annotated[str | None, typer.Option(help="The same; a date includes its whole day.")]


def open_records(config: Path) -> Database:
    own = load_config(config).station
    return Database(own.state_dir, ids_reused=own.reuse_part_ids)


def moment(text: str | None, *, end: bool = False) -> str | None:
    if text is None:
        return None
    try:
        typed = datetime.fromisoformat(text.strip())
        whole_day = end and len(text.strip()) <= len(str(date.min))
        return timestamp(typed + timedelta(days=whole_day))
    except (ValueError, OverflowError):
        raise FluxglowError(f"{text!r} could be misread; write the year first, as in 2027-01-04") from None
