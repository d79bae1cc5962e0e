"""What a tag, a class or a folder's name says of a part."""

import re
from itertools import pairwise

_FLAW = r"(crack|defect|flaw|anomal|damage|fault)"
_SOUND = re.compile(
    rf"sound|good|ok|clean|none|normal|intact|negative|pass(ed)?|accept(ed)?"
    rf"|(no|not|non|un|without) ?{_FLAW}\w*|{_FLAW} ?(free|less)"
)
_CRACKED = re.compile(
    r"(.* )?(crack(s|ed)?|defect(s|ive)?|flaw(s|ed)?)|anomal(y|ies|ous)|abnormal|damaged|faulty|positive"
    r"|bad|n ?ok|not ok|ng|fail(ed)?|reject(ed|s)?"
)


def _plain(text: str) -> str:
    return re.sub(r"[-_\s]+", " ", text).strip().casefold()


def says_sound(text: str) -> bool:
    return bool(_SOUND.fullmatch(_plain(text)))


def says_cracked(text: str) -> bool:
    return bool(_CRACKED.fullmatch(_plain(text))) and not says_sound(text)


def name_says_cracked(name: str) -> bool:
    """As `blade_17_cracked` does, and `blade_17_no_crack` does not."""
    words = _plain(name).split()
    pairs = map(" ".join, pairwise(words))
    return any(map(says_cracked, words)) and not any(map(says_sound, pairs))


def says_of_cracks(text: str) -> bool:
    """As `hairline crack` does, and `no_crack` does not."""
    return "crack" in text.casefold() and not says_sound(text)


def is_background(label: str) -> bool:
    return _plain(label) == "background"
