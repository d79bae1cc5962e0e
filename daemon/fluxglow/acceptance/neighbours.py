"""Rules on indications taken together: groups, lines and crowds. They can only make a verdict worse."""

from collections.abc import Iterator, Sequence
from math import sqrt

import numpy as np

from fluxglow.acceptance.geometry import Layout
from fluxglow.acceptance.recipe import Limits
from fluxglow.acceptance.sizes import Ruling, Size, Span, by_length
from fluxglow.domain.result import Verdict

Offence = tuple[Sequence[int], str, Ruling]  # who, what they are, and the ruling


def _groups(layout: Layout, sizes: list[Size], limits: Limits, mm_per_px: float) -> Iterator[Offence]:
    for members in layout.groups((limits.group_gap_mm or 0) / mm_per_px, limits.group_by_size):
        length, width = (side * mm_per_px for side in layout.extent(members))
        slack = max(sizes[member].length.high - sizes[member].length.value for member in members)
        size = Size(Span(length, length - slack, length + slack), Span.of(width), "mm", members=len(members))
        for ruling in by_length(size, limits):
            if ruling.verdict != "pass":
                yield members, size.wording(), ruling


def offences(layout: Layout, sizes: list[Size], limits: Limits, mm_per_px: float) -> Iterator[Offence]:
    if limits.group_gap_mm is not None or limits.group_by_size:
        yield from _groups(layout, sizes, limits, mm_per_px)
    relevance = np.array([size.length.against(limits.relevant_mm or 0) for size in sizes])
    # Where relevance is itself in doubt, a line or crowd that needs those indications is too.
    rounds: dict[Verdict, np.ndarray] = {"fail": relevance == "fail"}
    if "review" in relevance:
        rounds["review"] = relevance != "pass"
    for verdict, relevant in rounds.items():
        among, ruling = (
            np.flatnonzero(relevant),
            Ruling(verdict, "" if verdict == "fail" else "if all are relevant"),
        )
        if line := limits.aligned:
            what = f"{line.count} or more indications in a line, within {line.gap_mm:g} mm of each other"
            yield layout.aligned(among, line.count, line.gap_mm / mm_per_px).tolist(), what, ruling
        if crowd := limits.density:
            what = f"{crowd.count} or more indications in {crowd.area_mm2:g} mm2"
            yield layout.crowded(among, crowd.count, sqrt(crowd.area_mm2) / mm_per_px).tolist(), what, ruling
