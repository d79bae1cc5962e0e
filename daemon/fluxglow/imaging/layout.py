"""How a probe's files hold its readings. A data set states it, and the model carries it to the station."""

from typing import Annotated, Literal

from pydantic import Field

from fluxglow.settings import Strict

LEVELS = 256
ColourTable = Annotated[str, Field(pattern=f"^[0-9a-f]{{{6 * LEVELS}}}$")]  # RGB in hexadecimal, low to high


class ScanLayout(Strict):
    """Once decoded, a scan has a row for each sensor, whichever way its file lies."""

    sensors_in: Literal["rows", "columns"] = "rows"
    # Of a grid in text: the leading lines and columns that are not readings. If None, headings, counts and
    # evenly spaced positions are recognised.
    skip_rows: int | None = Field(None, ge=0)
    skip_columns: int | None = Field(None, ge=0)
    # The map that its pictures are painted in. Libraries differ a little over one map, so there may be two.
    colour_tables: tuple[ColourTable, ...] = Field((), max_length=2)


AS_STORED = ScanLayout()
