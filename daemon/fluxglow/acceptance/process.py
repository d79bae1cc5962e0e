"""From the facts that came with a part to its result's fields, and to why they keep it from passing."""

import math
from collections.abc import Sequence
from datetime import datetime

from fluxglow.acceptance import causes
from fluxglow.acceptance.recipe import Process, Recipe
from fluxglow.domain.cause import Cause
from fluxglow.domain.identity import part_key
from fluxglow.domain.process import ProcessFacts

CLOCK_SLACK_MINUTES = 1  # two clocks that are both kept right differ by less


def _out_of_range(rules: Process, minutes: Sequence[float]) -> Cause | None:
    """The figure that it gives is rounded away from the limit, so that it never reads as within it."""
    (least, most), low, high = rules.development_minutes, min(minutes), max(minutes)
    if low < -CLOCK_SLACK_MINUTES:
        return causes.CLOCKS_DISAGREE(minutes=round(-low, 1))
    if high > most:
        return causes.OVERDEVELOPED(minutes=math.ceil(10 * high) / 10, most=most)
    if max(low, 0) < least:
        return causes.UNDERDEVELOPED(minutes=math.floor(10 * max(low, 0)) / 10, least=least)
    return None


def judge_process(
    given: Sequence[ProcessFacts], taken: Sequence[str], recipe: Recipe | None
) -> tuple[dict[str, object], list[Cause]]:
    """`taken` are the times of a run's pictures. Each is held to every `developed_at` that was given."""
    lots = list({part_key(each.lot): each.lot for each in given if each.lot}.values())
    starts = sorted(each.developed_at for each in given if each.developed_at)
    minutes = [
        (datetime.fromisoformat(picture) - datetime.fromisoformat(start)).total_seconds() / 60
        for start in starts
        for picture in taken
    ]
    others: dict[str, dict[str, None]] = {}
    for name, value in (fact for each in given for fact in each.others.items()):
        others.setdefault(name, {})[value] = None
    fields: dict[str, object] = {
        "lot": lots[0] if lots else None,
        "developed_at": starts[0] if starts else None,
        "development_minutes": (round(min(minutes), 1), round(max(minutes), 1)) if minutes else None,
        "process": {name: ", ".join(values) for name, values in others.items()},
    }
    holds: list[Cause | None] = [causes.LOTS_DIFFER(one=lots[0], other=lots[1])] if len(lots) > 1 else []
    if recipe and recipe.process:
        fault = next((each.fault for each in given if each.fault), None)
        if fault:
            holds.append(causes.PROCESS_UNREADABLE(problem=fault))
        if minutes:
            holds.append(_out_of_range(recipe.process, minutes))
        elif not fault:
            holds.append(causes.DEVELOPMENT_UNKNOWN())
    return fields, [cause for cause in holds if cause]
