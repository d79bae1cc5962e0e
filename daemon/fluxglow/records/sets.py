"""Which tubes an analyst may decide from a list, without opening each."""

from functools import lru_cache
from pathlib import Path

from fluxglow.domain.causes import BLIND_LOOK
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import Indication, Result
from fluxglow.records.archive import archived_recipe
from fluxglow.records.blind import is_blind
from fluxglow.records.causes import other_causes
from fluxglow.records.database import Database
from fluxglow.records.parts import to_be_shown
from fluxglow.records.runs import runs_of

WHOLE_WALL = 98.0  # per cent, which allows for the rounding of a result's sizes


@lru_cache(16)
def _depth_limits(state_dir: Path, sha256: str) -> list[tuple[str, float]]:
    """Each as an indication's field and its limit. A flaw is held to those of every zone."""
    return [
        (name, limit)
        for limits in archived_recipe(state_dir, sha256).limits_of(1)
        for name in ("depth_percent", "depth_mm")
        if (limit := getattr(limits, name)) is not None
    ]


def _is_shallow(db: Database, result: Result, found: Indication) -> bool:
    if found.verdict == "pass":
        return True
    try:
        limits = _depth_limits(db.state_dir, result.recipe.sha256) if result.recipe else []
    except FluxglowError:
        return False
    interval = found.intervals_mm and found.intervals_mm.depth
    if found.verdict != "review" or found.doubt or not (limits and interval and found.depth_mm):
        return False
    if (found.worst_depth_mm or 0) / found.depth_mm * (found.depth_percent or 0) > WHOLE_WALL:
        return False  # nothing bounds it, as with a tight crack, whose interval may be far too shallow
    # The estimate alone will not do: a flaw just past the limit often reads under it.
    depths = [(getattr(found, name), limit) for name, limit in limits]
    return all(depth and depth * interval[1] / found.depth_mm < limit for depth, limit in depths)


def kept_from_sets(db: Database, result: Result, *, monitor: bool) -> str | None:
    """Why it must be decided on its own page. A list shows this run's sized flaws, and nothing else."""
    if result.method != "mfl" or result.verdict != "review":
        return "it is not a tube that waits for an analyst"
    if is_blind(db, result):
        return BLIND_LOOK().text
    if others := other_causes(result):
        return others[0].text
    if monitor and not (result.indications and all(_is_shallow(db, result, f) for f in result.indications)):
        return "only flaws that are surely sized, and under the recipe's depth limit, are monitored in a set"
    if not monitor and any(found.verdict != "pass" for found in result.indications):
        return "it has a flaw that does not pass"
    last = runs_of(db, result.sequence)[-1]
    if last.sequence != result.sequence:
        return "it has been pulled again"
    if last.ruling or last.hold:
        return "it has been decided"
    if last.suspicion:
        return last.suspicion.why.text
    return next((f"result {other} stands against it" for other in to_be_shown(db, result)), None)
