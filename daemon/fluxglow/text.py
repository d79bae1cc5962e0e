"""Users' text on its way to a terminal or a record."""


def printable(text: str) -> str:
    """Control characters, and the undecodable bytes of a file's name, spelled as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
