"""The second run of a wipe test: which of the wiped marks have come back."""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import WIPE_TESTED, WIPED_TOO_LATELY
from fluxglow.domain.decision import Decision
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.finding import Finding
from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Box, Indication
from fluxglow.domain.wipe import Outcome, WipedMark
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.bleed_back import Matrix, grey, grown, moved, register, returned_share, search_px
from fluxglow.records.database import Database
from fluxglow.records.search import image_paths, result_for
from fluxglow.records.uptime import uptime
from fluxglow.records.wipes import wipe_rules

# Shares of a mark's first brightness. A crack bleeds back weaker, so little is taken for a return.
CAME_BACK, STAYED_AWAY = 0.2, 0.1
Laid = tuple[Pixels, Pixels, Matrix]


def _minutes_since(wipe: Decision, waited_s: float) -> float:
    """Until this run's pictures arrived. After a restart of the host, it is at least its time up."""
    now = uptime()
    seconds = now.since(*wipe.uptime) if wipe.uptime else None
    return max((now.seconds if seconds is None else seconds) - waited_s, 0) / 60


def _laid(before: Path | None, after: Path | None) -> Laid | None:
    with suppress(UnusableImageError):
        if before and after:
            old, new = (grey(read_frame(path).pixels) for path in (before, after))
            return None if (matrix := register(old, new)) is None else (old, new, matrix)
    return None


def _overlap(one: Box, other: Box) -> bool:
    """Most of the smaller lies in the larger. A neighbour whose box merely touches is another mark."""
    shared = (min(one[n] + one[n + 2], other[n] + other[n + 2]) - max(one[n], other[n]) for n in (0, 1))
    return 2 * math.prod(max(side, 0) for side in shared) > min(one[2] * one[3], other[2] * other[3])


def _compared(found: Indication, laid: Laid | None, finding: Finding, *, trusted: bool) -> dict[str, object]:
    """Only a sound picture, of this very part, can show that a mark has stayed away."""
    share = returned_share(*laid, found) if laid else None
    if laid is None or share is None:
        return {"outcome": "not_compared"}
    place = grown(moved(found.box_px, laid[2]), search_px(laid[0].shape))
    there = [
        (each.verdict != "pass", each.score, number)
        for number, each in enumerate(finding.indications, 1)
        if each.view == found.view and _overlap(each.box_px, place)
    ]
    absent: Outcome = "stayed_away" if trusted and share < STAYED_AWAY else "unclear"
    return {
        "outcome": "came_back" if there or share >= CAME_BACK else absent,
        "share": round(share, 2),
        "now": max(there)[2] if there else None,
        "box_px": place,
        "matrix": laid[2].round(5).tolist(),
    }


def judge_wipe(
    db: Database, wipe: Decision, finding: Finding, paths: Mapping[int, Path], waited_s: float
) -> tuple[list[WipedMark], Cause]:
    """Each wiped mark's outcome, and the cause that brings this run before an inspector."""
    first, minutes = result_for(db, wipe.sequence), _minutes_since(wipe, waited_s)
    rules, stored = wipe_rules(db, first), image_paths(db, first)
    early = rules.redevelop_minutes if rules and minutes < rules.redevelop_minutes else None
    wiped = [(n, found) for n, found in enumerate(first.indications, 1) if wipe.marks[n - 1].wiped]
    marks = []
    for view in sorted({found.view for _, found in wiped}):
        laid = _laid(stored.get(view), db.state_dir / paths[view] if view in paths else None)
        trusted = not any(cause.blames != "part" and cause.view in (None, view) for cause in finding.causes)
        for number, found in (each for each in wiped if each[1].view == view):
            seen = _compared(found, laid, finding, trusted=trusted) | (
                {"outcome": "too_soon"} if early else {}
            )
            own = {"result": first.sequence, "indication": number, "view": view, "minutes": round(minutes, 1)}
            marks.append(WipedMark.model_validate(own | seen))
    if early:
        return marks, WIPED_TOO_LATELY(minutes=round(minutes, 1), needed=early)
    count = Counter(mark.outcome for mark in marks)
    back, away = count["came_back"], count["stayed_away"]
    return marks, WIPE_TESTED(back=back, away=away, unknown=len(marks) - back - away)
