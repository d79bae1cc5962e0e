"""From called candidates to whole indications."""

from collections.abc import Iterator

import numpy as np

from fluxglow.methods.fpi.part import RING, PlacedPart
from fluxglow.methods.fpi.regions import Flags, Ints, Regions
from fluxglow.methods.fpi.strokes import GAP, Points, bridged, carried_on, pieces

RIM = 3  # cells of a hole's ring that count with a crack that runs into it


def without_rings(regions: Regions, called: Flags, part: PlacedPart) -> Regions:
    """The part's own glow is no part of a crack's length. Uncalled regions may be left empty."""
    kept = np.where(
        called[regions.owner], part.glow_at(regions.centres) < RING, ~part.explains(regions.centres)
    )
    for call in np.flatnonzero(called).tolist():
        cells, own = regions.cells(call), kept[regions.starts[call] :][: regions.sizes[call]]
        if own.sum() < max(RIM, len(own) / 10):
            own[:] = True
        elif not own.all():
            own[~own] = np.abs(cells[~own, None] - cells[own][:: own.sum() // 400 + 1]).min(axis=1) <= RIM
    sizes = np.bincount(regions.owner[kept], minlength=len(regions))
    return Regions(regions.x[kept], regions.y[kept], sizes, regions.cell)


def joined(regions: Regions, called: Flags, calls: list[int]) -> Iterator[tuple[Points, Ints]]:
    """The cells of each indication that `calls` make, and which of the calls it holds.

    Calls that are close together are one indication, and so is what carries one on past its tip.
    """
    if not calls:
        return
    cells, also_called = [bridged(regions.cells(call)) for call in calls], regions.only(called)
    grown = [carried_on(piece, regions, also_called) for piece in pieces(np.concatenate(cells), GAP)]
    firsts = np.array([own[0] for own in cells])
    for piece in pieces(np.concatenate(grown), GAP):
        yield piece, np.array(calls)[np.isin(firsts, piece)]
