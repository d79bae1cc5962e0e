"""Users' text, to be shown or compared."""

import re

_KEY_ENDINGS = {"uv_uw_cm2": "UV-A", "_lux": " light", "_mm": " in mm", "_px": "", "_percent": " in per cent"}


def printable(text: str) -> str:
    """Control characters, and the undecodable bytes of a file's name, spelled as escapes."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in text)


def css_string(text: str) -> str:
    """To stand between quotation marks in a style sheet."""
    return "".join(f"\\{ord(character):06x}" for character in text)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"


def as_key(name: str) -> str:
    """`Length (mm)` names the column `length_mm`."""
    return "_".join(re.findall(r"[^\W_]+", name.casefold()))


def without_codes(text: str) -> str:
    """Less the codes that the system, OpenSSL and libgphoto2 put round their own plain words."""
    return re.sub(r"\[(Errno -?\d+|-\d+|(SSL|X509|PEM)(: \w+)?)\] | \(_ssl\.c:\d+\)", "", text)


def keys_in_words(faults: str) -> str:
    """For someone who filled in a form, and has never seen the keys that `settings.describe` names."""

    def spelt(key: re.Match[str]) -> str:
        words = re.sub(r"\.(\d+)", lambda index: f" {int(index[1]) + 1}", key[0])
        for ending, meaning in _KEY_ENDINGS.items():
            words = re.sub(rf"{ending}\b", meaning, words)
        return words.replace(".", ", ").replace("_", " ")

    return re.sub(r"(?:^|(?<=; ))[a-z][\w.]*(?=: )|\b[a-z]\w*_(mm|px|percent)\b", spelt, faults)
