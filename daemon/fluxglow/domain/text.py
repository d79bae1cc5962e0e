"""Users' text, to be shown or compared."""

import re


def printable(text: str) -> str:
    """Control characters, and the undecodable bytes of a file's name, spelled as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def as_key(name: str) -> str:
    """`Length (mm)` names the column `length_mm`."""
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))
