"""A result that is too large for one message, cut to fit. The records keep all of it."""

from collections.abc import Iterator

from fluxglow.domain.result import Indication, Result


def _gravity(found: Indication) -> tuple[bool, bool, float, float]:
    return found.verdict == "fail", found.verdict != "pass", found.depth_mm or 0, found.length_px


def _shorter(result: Result) -> Iterator[Result]:
    """Without outlines, and then with fewer and fewer indications: the gravest, in their own order."""
    bare = [found.model_copy(update={"outline_px": []}) for found in result.indications]
    ranked = sorted(range(len(bare)), key=lambda index: _gravity(bare[index]), reverse=True)
    count = len(bare)
    while count:
        kept = [bare[index] for index in sorted(ranked[:count])]
        yield result.model_copy(update={"indications": kept, "abridged": True})
        count = count * 3 // 4
    yield result.model_copy(update={"indications": [], "scenes": [], "abridged": True})


def abridged(payload: str, most_bytes: int) -> str:
    """As it is if it fits, or if nothing would make it fit."""
    if len(payload.encode()) <= most_bytes:
        return payload
    texts = (each.model_dump_json() for each in _shorter(Result.model_validate_json(payload)))
    return next((text for text in texts if len(text.encode()) <= most_bytes), payload)
