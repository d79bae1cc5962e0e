"""`python -m scoreboard.checks [SET ...]`: which faults each check of frame or part is alone in catching.

A check that is never alone can go. This needs only the usable ranges, so no forest is trained.
"""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.candidates import find_regions
from fluxglow.methods.fpi.identity import PART_CHECKS
from fluxglow.methods.fpi.regions import grey_of
from fluxglow.methods.fpi.settings import Search
from fluxglow.methods.fpi.usability import CHECKS, out_of_range
from fluxglow.methods.fpi.views import Views, measure_view
from fluxglow_training.datasets.load import load_fpi
from fluxglow_training.fpi.envelope import learn_views
from fluxglow_training.fpi.search import default_search
from fluxglow_training.fpi.spoiling import with_spoiled
from fluxglow_training.fpi.table import region_table
from fluxglow_training.simulate.fpi_faults import FAULTS
from scoreboard.faults import MORE_FAULTS
from scoreboard.sets import CACHE, built

DEFAULT_SETS = ("cells", "kolektor", "dirty-blades", "laid-in", "plates", "six-views")
GOOD_FRAMES = 5  # of each set, which are spoiled in every way


def _failed(views: Views, search: Search, pixels: Pixels, view: int) -> list[str]:
    grey = grey_of(pixels)
    try:
        seen, marks = views.sight(pixels, view), find_regions(grey, search)
    except UnusableImageError:
        return ["size or flood"]
    if seen.identity_fault:
        return ["identity"]
    measures = measure_view(pixels, grey, search, seen.part, marks)
    return [
        name for name, limits in seen.usable.ranges.items() if out_of_range(name, measures[name], *limits)
    ]


def _bad_frames(folder: Path) -> Iterator[tuple[str, Pixels, int]]:
    good = [sample for sample in load_fpi(folder / "test").samples if not sample.read()[1].any()]
    for sample in good[:: max(1, len(good) // GOOD_FRAMES)][:GOOD_FRAMES]:
        pixels = sample.read()[0].pixels
        yield from ((name, fault(pixels), sample.view) for name, fault in (FAULTS | MORE_FAULTS).items())
    if (folder / "wrong").exists():
        yield from (("wrong part", each.read()[0].pixels, 1) for each in load_fpi(folder / "wrong").samples)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.most_common()) or "none"


def main(names: list[str]) -> None:
    alone = defaultdict[str, Counter[str]](Counter)
    for name in names:
        if not (folder := built(name, 1, CACHE)):
            continue
        dataset = load_fpi(folder / "train")
        search, uncaught = default_search(dataset, 0), Counter[str]()
        views = Views(learn_views(with_spoiled(region_table(dataset, search))))
        for fault, pixels, view in _bad_frames(folder):
            if not (failed := _failed(views, search, pixels, view)):
                uncaught[fault] += 1
            elif len(failed) == 1:
                alone[failed[0]][fault] += 1
        print(f"{name}: no check caught, of {GOOD_FRAMES} each: {_listed(uncaught)}", flush=True)
    for check in (*CHECKS, *PART_CHECKS):
        print(f"{check} alone caught: {_listed(alone[check])}")


if __name__ == "__main__":
    main(sys.argv[1:] or list(DEFAULT_SETS))
