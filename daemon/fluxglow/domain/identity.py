"""Which part an id names. A part is its part number and its id."""

import re
import unicodedata
from dataclasses import dataclass, field

from fluxglow.domain.result import Result
from fluxglow.domain.tube_id import plain_spelling

# Unicode's other default-ignorable characters: fillers and selectors that are not in a control category.
_IGNORABLE = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u3164\ufe00-\ufe0f\uffa0]")
# Cyrillic and Greek letters whose capitals look Latin, and Latin letters that look like digits.
_CONFUSABLE = str.maketrans(
    "\u0430\u0432\u0435\u043a\u043c\u043d\u043e\u0440\u0441\u0442\u0443\u0445"
    "\u03b1\u03b2\u03b5\u03b7\u03b9\u03ba\u03bc\u03bd\u03bf\u03c1\u03c4\u03c7oil",
    "abekmh0pctyxabeh1kmn0ptx011",
)
# What file managers and people add to a name: `Copy of`, ` (2)`, ` - Copy`, ` copy 2`, or words after the
# last digit, as in `-again`. Two letters are left alone, since they are usually part of a serial number.
_ADDED = re.compile(
    r"^copy (\(\d+\) )?of | ?\(\d+\)$|[\W_]+copy( \d+)?$|(?<=\d)[\W_]+[^\W\d_]{3,}(?:[\W_]+[^\W\d_]+)*$"
)
_COPY_MARK = re.compile(r"( ?\(\d+\)| - \w+| copy( \d+)?){1,4}$", re.IGNORECASE)
LONGEST_STEM = 80
_EASTERN = r"[^\W\0-\u052f]"  # a letter that is not Latin, Greek or Cyrillic, and may need no space after it
# What may stand before an id, in any language: words and a copy's number, as in `Kopie (2) von `.
_LEADING_WORD = re.compile(rf"[\W_]*(?:\(\d+\)|{_EASTERN}+|[^\W\d_]+(?=[\W_]))[\W_]*?(?=\(\d|[^\W_])")
# As at the end of an id, two Latin letters are usually part of a serial number.
_A_WORD = re.compile(rf"[^\W\d_]{{3}}|{_EASTERN}")
_SEPARATOR = re.compile(r"(?<=\d)([\W_]+)(?=\d)|[\W_]+")
_LEADING_ZEROS = re.compile(r"(?<!\d)0+(?=\d)")


def visible(part: str) -> str:
    """Without what cannot be seen: control and format characters go, and any white space is one space."""
    if not (part.isascii() and part.isprintable()):
        part = "".join(c for c in part if c.isspace() or unicodedata.category(c) not in ("Cc", "Cf"))
        part = _IGNORABLE.sub("", part)
    return " ".join(part.split())


def part_key(part: str) -> str:
    """Ids are the same whatever their letter case, and however their accents were typed."""
    return unicodedata.normalize("NFC", visible(part).casefold())


def skeleton(part: str) -> str:
    """What near spellings of an id share, as `SN-0042`, `sn 42`, `SN-O042` and `SN-0042 (2)` do.

    The records store it, so a change here needs a migration.
    """
    text = "".join(c for c in unicodedata.normalize("NFKD", part_key(part)) if not unicodedata.combining(c))
    text = plain_spelling(text)
    while (shorter := _ADDED.sub("", text)) and shorter != text:
        text = shorter
    # A separator between digits stays, or tube 1-12 would be taken for tube 11-2.
    text = _SEPARATOR.sub(lambda match: "-" if match[1] else "", text)
    return _LEADING_ZEROS.sub("", text.translate(_CONFUSABLE))


def stems(part: str) -> set[str]:
    """The skeletons of the ids that it may be a second take of. Two takes of one id are no kin.

    Something is added after a digit, as in `SN-9b`, or after a separator, as in `SN-9A_1`. A stem has a
    digit, or `SN` would be kin to every serial number.
    """
    bones, key = skeleton(part)[:LONGEST_STEM], part_key(part)[:LONGEST_STEM]
    starts = (key[: match.start()] for match in re.finditer(r"[\W_]+(?=[^\W_])", key))
    return {bones[: match.end()] for match in re.finditer(r"\d(?=\D)", bones)} | {
        skeleton(start) for start in starts if has_digit(start)
    }


def tails(part: str) -> set[str]:
    """The skeletons and stems of the ids that it may be with words put before them, as in `Kopie von SN-9`.

    The records store them, so a change here needs a migration.
    """
    key, found, start = part_key(part), set(), 0
    while start < LONGEST_STEM and (word := _LEADING_WORD.match(key, start)):
        start = word.end()
        if _A_WORD.search(key, 0, start):
            found |= {skeleton(key[start:]), *stems(key[start:])}
    return found - {"", skeleton(part)}


def originals(part: str) -> set[str]:
    """The skeletons of every id that it may be a take of, its own among them."""
    return {skeleton(part), *stems(part), *tails(part)}


def has_digit(part: str) -> bool:
    return any(map(str.isdigit, part))


def without_copy_mark(name: str) -> str:
    return _COPY_MARK.sub("", name) or name


@dataclass(frozen=True)
class Identity:
    """Runs with equal identities are of one part. Make one with `named` or `of`."""

    part: str
    part_number: str = ""  # empty for a part that was run with no recipe
    folder: str = ""  # see `Result.folder`
    number_assumed: bool = field(default=False, compare=False)  # nothing chose its recipe

    @classmethod
    def named(cls, part: str, part_number: str | None = None, folder: str = "") -> "Identity":
        return cls(part_key(part), part_key(part_number or ""), part_key(folder))

    @classmethod
    def of(cls, result: Result) -> "Identity":
        return cls.named(result.part, result.part_number, result.folder)

    def resembles(self, other: "Identity") -> bool:
        """They may be one part. Only a plainly different id or part number shows that they are two."""
        is_near = skeleton(self.part) in originals(other.part) or skeleton(other.part) in originals(self.part)
        return is_near and (self._may_be_numbered(other) or other._may_be_numbered(self))

    def _may_be_numbered(self, other: "Identity") -> bool:
        # A folder may be named after a part number whose recipe came later.
        names = map(skeleton, (self.part_number, *self.folder.split("/")))
        return self.number_assumed or not self.part_number or skeleton(other.part_number) in set(names) - {""}

    def is_filed_apart(self, other: "Identity") -> bool:
        """Neither's folder lies in the other's, as with two bundles."""
        shorter, longer = sorted((f"{each.folder}/".lstrip("/") for each in (self, other)), key=len)
        return not longer.startswith(shorter)
