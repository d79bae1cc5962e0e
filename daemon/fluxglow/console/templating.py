"""The pages' templates, and how they write times, places and sentences."""

import hashlib
from datetime import datetime
from pathlib import Path
from urllib.parse import urlencode

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from fluxglow.console.queue import Depth
from fluxglow.console.views import box_round, scaled_views
from fluxglow.domain.result import Box
from fluxglow.domain.scene import Polygon
from fluxglow.domain.text import printable, without_codes
from fluxglow.records.parts import name_of

STATIC_FOLDER = Path(__file__).with_name("static")
# Their address changes with their content, so browsers may keep them, and an upgrade never mixes old and new.
_CONTENT = b"".join(path.read_bytes() for path in sorted(STATIC_FOLDER.iterdir()))
STATIC = f"/static/{hashlib.sha256(_CONTENT).hexdigest()[:12]}"


def _local(moment: str, form: str = "%Y-%m-%d %H:%M:%S") -> str:
    return datetime.fromisoformat(moment).astimezone().strftime(form)


def _sentence(text: str) -> str:
    """Of the station's own words, which may have been recorded by an earlier version."""
    text = without_codes(text)
    return text[:1].upper() + text[1:]


def _clock(degrees: float) -> str:
    """To the quarter hour, with the first sensor at 12:00."""
    hours, quarters = divmod(round(degrees / 360 * 48) % 48, 4)
    return f"{hours or 12}:{quarters * 15:02}"


def _points(polygon: Polygon) -> str:
    """For SVG, through the middles of the pixels."""
    return " ".join(f"{x + 0.5},{y + 0.5}" for x, y in polygon)


def _window(box: Box) -> str:
    return urlencode(dict(zip(("x", "y", "width", "height"), box, strict=True)))


TEMPLATES = Environment(
    loader=ChoiceLoader([PackageLoader("fluxglow.console"), PackageLoader("fluxglow.bundle")]),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.globals["static"] = STATIC
TEMPLATES.filters |= {
    "box_round": box_round,
    "clock": _clock,
    "counted": lambda count, noun: f"{count:,} {noun}{'' if count == 1 else 's'}",
    "depth": Depth.of,
    "local": _local,
    "named": name_of,
    "points": _points,
    "printable": printable,
    "scaled_views": scaled_views,
    "sentence": _sentence,
    "window": _window,
}
