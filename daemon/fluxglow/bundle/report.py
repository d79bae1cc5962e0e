"""The bundle's printable page, and its table of flaws."""

import io
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from importlib.metadata import version

from jinja2 import Environment, PackageLoader, StrictUndefined

from fluxglow.bundle.flaws import CLASSES, UNSIZED, Flaw
from fluxglow.bundle.tubes import Tube
from fluxglow.spreadsheet import write_csv

COLUMNS = (
    *("tube", "row", "column", "action", "kind", "side", "position_mm", "clock_deg", "length_mm", "width_mm"),
    *("depth_mm", "wall_loss_percent", "wall_loss_low", "wall_loss_high", "class", "verdict"),
    *("earlier_percent", "growth_percent", "new", "landmark", "note", "part", "time", "result"),
)
_OF_INDICATION = ("kind", "side", "position_mm", "clock_deg", "length_mm", "width_mm")
_PAGES = Environment(
    loader=PackageLoader("fluxglow.bundle"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)


def _row(tube: Tube, flaw: Flaw) -> list[object]:
    assert tube.scan
    return [
        *(tube.name, *(tube.place or (None, None)), tube.action),
        *(getattr(flaw.found, name, None) for name in _OF_INDICATION),
        *(flaw.depth_mm, flaw.loss, *(flaw.interval or (None, None)), flaw.loss_class),
        flaw.found and flaw.found.verdict,
        *(flaw.earlier and flaw.earlier.loss, flaw.growth, "yes" if flaw.new else None),
        *(flaw.landmark, flaw.note),
        *(tube.scan.part, tube.scan.time, tube.scan.id),
    ]


def flaw_table(tubes: Sequence[Tube]) -> bytes:
    text = io.StringIO(newline="")
    write_csv(text, COLUMNS, (_row(tube, flaw) for tube in tubes for flaw in tube.flaws))
    return text.getvalue().encode("utf-8-sig")  # without the byte order mark, Excel garbles accents


def page(tubes: Sequence[Tube], title: str, *, compared: bool, listed: bool) -> bytes:
    """`compared` with an earlier inspection; checked against a list of all its tubes if `listed`."""
    scans = [tube.scan for tube in tubes if tube.scan]
    days = sorted(scan.moment.astimezone().date() for scan in scans)
    html = _PAGES.get_template("bundle.html").render(
        title=title,
        tubes=tubes,
        scans=scans,
        days=list(dict.fromkeys([days[0], days[-1]])),
        classes=(*CLASSES, UNSIZED),
        tubes_in=Counter(tube.worst.loss_class for tube in tubes if tube.worst),
        flaws_in=Counter(flaw.loss_class for tube in tubes for flaw in tube.flaws),
        compared=compared,
        listed=listed,
        today=datetime.now().astimezone().date(),
        version=version("fluxglow"),
    )
    return html.encode()
