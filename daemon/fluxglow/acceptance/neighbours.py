"""Rules on indications taken together: groups, lines and crowds. They can only make a verdict worse."""

from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np

from fluxglow.acceptance.geometry import Hulls
from fluxglow.acceptance.recipe import Limits
from fluxglow.acceptance.sizes import Size, SizeRuling, Span, as_either_kind, by_length

Offence = tuple[Sequence[int], str, SizeRuling]  # who, what they are, and the ruling

# A group of n has up to 2^n chains in it. A larger one must meet the limits of both kinds instead.
MOST_CHAINED = 8


def _as_one(layout: Hulls, sizes: list[Size], members: Sequence[int]) -> Size:
    length, width = layout.extent_mm(members)
    slack = max(sizes[member].length.high - sizes[member].length.value for member in members)
    span, bleeds = Span(length, length - slack, length + slack), any(sizes[m].bleeds for m in members)
    return Size(span, Span.of(width), "mm", members=len(members), bleeds=bleeds)


def groups(layout: Hulls, sizes: list[Size], sure: list[int], limits: Limits) -> Iterator[Offence]:
    """Every chain of neighbours is judged as one, so that a further neighbour cannot round it off."""
    if limits.group_gap_mm is None and not limits.group_by_size:
        return
    for group in layout.groups(sure, limits.group_gap_mm or 0, limits.group_by_size):
        whole = _as_one(layout, sizes, group.members)
        at_worst = as_either_kind(whole, limits)
        if at_worst.verdict == "pass":
            continue
        if len(group.members) > MOST_CHAINED:
            yield group.members, whole.wording(), at_worst
            continue
        for chain in group.chains():
            size = _as_one(layout, sizes, chain)
            yield from ((chain, size.wording(), r) for r in by_length(size, limits) if r.verdict != "pass")


def lines_and_crowds(
    layout: Hulls, sizes: list[Size], sure: list[int], every: list[int], limits: Limits
) -> Iterator[Offence]:
    """Those that are `sure` and surely relevant can fail the part. With the others, they can hold it."""
    relevance = {index: sizes[index].length.against(limits.relevant_mm or 0) for index in every}
    certain = [index for index in sure if relevance[index] == "fail"]
    possible = [index for index in every if relevance[index] != "pass"]
    rounds = [(certain, SizeRuling("fail", ""))]
    if len(possible) > len(certain):
        rounds.append((possible, SizeRuling("review", "if all are relevant flaws")))
    for members, ruling in rounds:
        among = np.array(members, np.intp)
        if line := limits.aligned:
            what = f"{line.count} or more indications in a line, within {line.gap_mm:g} mm of each other"
            yield layout.aligned(among, line.count, line.gap_mm).tolist(), what, ruling
        if crowd := limits.density:
            what = f"{crowd.count} or more indications in {crowd.area_mm2:g} mm2"
            yield layout.crowded(among, crowd.count, sqrt(crowd.area_mm2)).tolist(), what, ruling
