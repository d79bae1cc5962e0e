"""From called candidates to whole indications."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from fluxglow.methods.fpi.regions import Ints, Regions
from fluxglow.methods.fpi.strokes import GAP, Points, bridged, carried_on, pieces


def joined(regions: Regions, called: NDArray[np.bool_], calls: list[int]) -> Iterator[tuple[Points, Ints]]:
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
