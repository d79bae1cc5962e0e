"""What a tag, a class or a folder's name says of a part."""

import re

_FLAW = r"(crack|defect|flaw|anomal|damage|fault)"
_DENIAL = rf"(no|not|not an?|non|un|without) ?{_FLAW}\w*|{_FLAW} ?(free|less)"
_SOUND = re.compile(rf"sound|good|ok|clean|none|normal|intact|negative|pass(ed)?|accept(ed)?|{_DENIAL}")
_HASH = re.compile(r"(?<![^\W_])[0-9a-f]{4,}(?![^\W_])", re.IGNORECASE)  # which may spell `bad` by chance
_CRACKED = re.compile(
    r"(.* )?(crack(s|ed)?|defect(s|ive)?|flaw(s|ed)?)|anomal(y|ies|ous)|abnormal|damaged|faulty|positive"
    r"|bad|n ?ok|not ok|ko|n ?i ?o|ng|fail(ed)?|reject(ed|s)?"
)


def _plain(text: str) -> str:
    return re.sub(r"[-_\s]+", " ", text).strip().casefold()


def says_sound(text: str) -> bool:
    return bool(_SOUND.fullmatch(_plain(text)))


def says_cracked(text: str) -> bool:
    return bool(_CRACKED.fullmatch(_plain(text))) and not says_sound(text)


def name_says_cracked(name: str) -> bool:
    """As `blade17cracked`, `WithCracks` and `NG1` do, and `blade_17_no_crack` does not."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", _HASH.sub(" ", name))
    words = " ".join(re.findall(r"[^\W\d_]+", spaced)).casefold()
    return any(map(says_cracked, re.sub(rf"\b({_DENIAL})\b", "", words).split()))


def says_of_cracks(text: str) -> bool:
    """As `hairline crack` does, and `no_crack` does not."""
    return "crack" in text.casefold() and not says_sound(text)


def may_mean_a_crack(text: str) -> bool:
    return says_of_cracks(text) or says_cracked(text)


def is_background(label: str) -> bool:
    return _plain(label) == "background"
