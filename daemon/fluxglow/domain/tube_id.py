"""Which tube an id names: its bundle, its place on the tube sheet, and its leg."""

import re
from typing import NamedTuple

MOST_ROWS = 300  # and columns; a large steam generator has about 130 by 200
OTHER_LEG = {"hot": "cold", "cold": "hot", "inlet": "outlet", "outlet": "inlet"}

_PLACE = re.compile(r"(?<![a-z])r(?:ow)?[ _-]?(\d{1,4})[ _.-]?c(?:ol)?[ _-]?(\d{1,4})(?!\d)")
_LEG = re.compile(rf"(?<![a-z])({'|'.join(OTHER_LEG)})(?:[ _-]?leg)?(?![a-z])")
# Words for another pull of the same leg. Any other word may name a leg, so it never replaces a pull.
_AGAIN = r"again|re-?(?:scan|pull|test|run|do|peat|try)|copy|pull|scan|run|try|second|third|new|png|csv|tiff?"
_AFTER_A_NAME = re.compile(rf"(?:[\W_]+(?:{_AGAIN})[ _-]?\d*| ?\(\d+\))+$")
_COPY_OF = re.compile(r"(?<![a-z])copy (\(\d+\) )?of ")


class Place(NamedTuple):
    row: int
    column: int

    def __str__(self) -> str:
        return f"R{self.row:02}C{self.column:02}"


class TubeId(NamedTuple):
    bundle: str  # the text before the place
    tube: Place | str  # a tube whose id gives no place is known by that id
    leg: str = ""


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text)


def tube_id(key: str, folder: str = "") -> TubeId:
    """Both are as `part_key` gives them. `sg1-r03c12-cold-again` is a pull of that tube's cold leg."""
    legs = _LEG.findall(f"{folder}/{key}")
    folder, key = _LEG.sub("", folder), _COPY_OF.sub("", _LEG.sub("", key))
    found = _PLACE.search(key)
    if not found or max(int(found[1]), int(found[2])) > MOST_ROWS:
        name = _AFTER_A_NAME.sub("", key.strip(" _./-")).strip(" _./-")
        return TubeId(" ".join(_words(folder)), name or key, " ".join(legs))
    after = re.sub(rf"(?<![a-z])(?:{_AGAIN})(?![a-z])|\d+(?:t\d+)?", " ", key[found.end() :])
    return TubeId(
        " ".join(_words(f"{folder}/{key[: found.start()]}")),
        Place(int(found[1]), int(found[2])),
        " ".join([*legs, *_words(after)]),
    )


def plain_spelling(key: str) -> str:
    """A tube's id as its bundle, its place and its hot or cold leg alone. Other ids stay as they are."""
    named, found = tube_id(key), _PLACE.search(key)
    # What has a serial number after its place is a part in a nest, and each number is another part.
    if not (found and isinstance(named.tube, Place)) or re.search(r"\d{3}", key[found.end() :]):
        return key
    legs = "".join(word for word in named.leg.split() if word in OTHER_LEG)
    return f"{named.bundle} r{named.tube.row}c{named.tube.column}{legs}"
