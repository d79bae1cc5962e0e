"""Marks that touch are one region, and a dotted crack is many. So pieces and chains are candidates too."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.contrast import Marks
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.regions import Flags, Floats, Ints, Regions, group
from fluxglow.methods.fpi.settings import ContrastSearch, sign_of

Found = tuple[Marks, Ints]  # more candidates, and for each the whole mark that it belongs with

# In cells.
LEAST_TANGLE = 16  # a smaller mark is not split
LEAST_PIECE = 4
MOST_OF_WHOLE = 0.7  # a larger piece would only repeat its region
MOST_OF_EXPLAINED = 0.9  # but even a short stretch of a hole's ring spoils a crack's features
TWO_COLOURS = 0.12  # how much bluer than its least blue cell a region must be, on average
SHARP = 0.3  # of the region's sharpest crest
HEADINGS, HEADING_REACH = 4, np.radians(40)  # strands are sought in these directions, which overlap
ONE_HEADING = 0.8  # a region whose ridges agree this well is one strand already
LEAST_STRAND = 7
CHAIN_GAP = 8  # the widest gap between two marks of a chain
LEAST_LINKS = 4  # marks in a chain
LONGEST_LINK = 20  # a longer mark is no dot
BRIGHT_LINKS = (6, 16)  # contrasts above which dots are chained too, clear of fainter marks that touch them
CHAIN_SLENDERNESS = 2.2


class _Layer(NamedTuple):
    """Some cells of the tangled marks, and which of the regions that they make are worth a look."""

    chosen: Flags
    most_of_whole: float = MOST_OF_WHOLE
    least_span: int = 0


def _less_blue(marks: Marks, pixels: Pixels) -> Flags:
    regions = marks.regions
    places = (regions.y * pixels.shape[1] + regions.x) * regions.cell
    _, green, blue = pixels.reshape(-1, 3).take(places, axis=0).T.astype(np.float32, order="C") + 1
    share = blue / (green + blue)
    least = -regions.highest(-share)
    mixed = regions.total(share * marks.contrast) / regions.total(marks.contrast) > least + TWO_COLOURS
    return np.asarray(mixed[regions.owner] & (share < ((least + regions.highest(share)) / 2)[regions.owner]))


class _Neighbours:
    """The level at a fixed step from each cell of some regions."""

    def __init__(self, regions: Regions, cells: Pixels, sign: float) -> None:
        self._width, self._flat, self._sign = cells.shape[1], cells.ravel(), np.float32(sign)
        self._places = regions.y * self._width + regions.x

    def __call__(self, across: int, down: int) -> Floats:
        return np.asarray(
            self._flat.take(self._places + (down * self._width + across), mode="clip") * self._sign
        )


def _sharp(regions: Regions, at: _Neighbours) -> Flags:
    """Cells that stand well above both their neighbours in some direction."""
    sides = [np.maximum(at(x, y), at(-x, -y)) for x, y in ((2, 0), (0, 2), (2, 2), (-2, 2))]
    crest = at(0, 0) - np.min(sides, axis=0)
    return np.asarray(crest > SHARP * regions.highest(crest)[regions.owner])


def _strands(regions: Regions, at: _Neighbours) -> Iterator[Flags]:
    """In regions whose ridges run several ways, the cells on ridges that run about one way."""
    twice = 2 * at(0, 0)
    level, upright = twice - at(1, 0) - at(-1, 0), twice - at(0, 1) - at(0, -1)
    # The curvature across a ridge, at twice the ridge's angle.
    ridge = level - upright - 0.5j * (at(1, 1) + at(-1, -1) - at(1, -1) - at(-1, 1))
    steepness = np.abs(ridge) + 1e-6
    on_ridge = (level + upright > 0) & (steepness > 0.4 * (level + upright))
    heading = ridge / steepness * on_ridge
    mixed = np.abs(np.add.reduceat(heading, regions.starts)) < ONE_HEADING * regions.total(on_ridge)
    heading *= mixed[regions.owner]
    for turn in np.exp(2j * np.pi * np.arange(HEADINGS) / HEADINGS):
        yield (heading * turn).real > np.cos(2 * HEADING_REACH)


def _regrouped(marks: Marks, layers: list[Flags], reach: int = 1) -> tuple[Marks, Ints, Ints]:
    """The cells of each layer as regions of their own. Also each cell's old mark, and each region's layer."""
    whole = marks.regions
    by_rows = np.argsort(whole.y << 32 | whole.x, kind="stable")
    chosen = [by_rows.compress(own[by_rows]) for own in layers]
    layer, index = np.arange(len(layers)).repeat([len(own) for own in chosen]), np.concatenate(chosen)
    # Laid one below another, the layers are all grouped at once.
    order, sizes = group(whole.x[index], whole.y[index] + layer * (whole.y.max(initial=0) + reach + 1), reach)
    index = index[order]
    regions = Regions(whole.x[index], whole.y[index], sizes, whole.cell)
    return Marks(regions, marks.contrast[index]), whole.owner[index], layer[order[regions.starts]]


def _spans(regions: Regions) -> Floats:
    return np.asarray(np.hypot(*regions.boxes[:, 2:].T) / regions.cell)


def _pieces(marks: Marks, layers: list[_Layer], least: float) -> Found:
    chosen, most, span = zip(*layers, strict=True)
    pieces, sources, layer = _regrouped(marks, list(chosen))
    sizes, parent = pieces.regions.sizes, sources[pieces.regions.starts]
    kept = (sizes >= LEAST_PIECE) & (sizes < np.take(most, layer) * marks.regions.sizes[parent])
    kept &= (pieces.strength >= least) & (_spans(pieces.regions) >= np.take(span, layer))
    return pieces.only(kept), parent[kept]


def _chains(marks: Marks, free: Flags) -> Found:
    """Rows of short marks, such as a tight crack shows where it opens."""
    short = (_spans(marks.regions) <= LONGEST_LINK)[marks.regions.owner]
    layers = [free & short, *(free & (marks.contrast >= level) for level in BRIGHT_LINKS)]
    chains, sources, _ = _regrouped(marks, layers, CHAIN_GAP)
    regions = chains.regions
    links = np.bincount(np.unique(regions.owner << 32 | sources) >> 32, minlength=len(regions))
    places = (
        regions.centres - (np.add.reduceat(regions.centres, regions.starts) / regions.sizes)[regions.owner]
    )
    spread, lean = regions.total(np.abs(places) ** 2), np.abs(np.add.reduceat(places**2, regions.starts))
    kept = (links >= LEAST_LINKS) & (spread + lean > CHAIN_SLENDERNESS**2 * (spread - lean))
    return chains.only(kept), sources[regions.starts][kept]


def _further(
    marks: Marks, pixels: Pixels, cells: Pixels, search: ContrastSearch, part: PlacedPart | None
) -> Iterator[Found]:
    large = marks.regions.sizes >= LEAST_TANGLE
    tangles, whole = marks.only(large), np.flatnonzero(large)
    free = ~part.explains(marks.regions.centres) if part else np.ones(len(marks.contrast), bool)
    layers = [_Layer(free[large[marks.regions.owner]], MOST_OF_EXPLAINED)] if part else []
    if search.route != "lines":
        at = _Neighbours(tangles.regions, cells, sign_of(search))
        layers.append(_Layer(_sharp(tangles.regions, at)))
        if pixels.ndim == 3:
            layers.append(_Layer(_less_blue(tangles, pixels)))
        if search.revision > 1:
            layers += [_Layer(strand, least_span=LEAST_STRAND) for strand in _strands(tangles.regions, at)]
            yield _chains(marks, free)
    if layers:
        pieces, parent = _pieces(tangles, layers, search.least)
        yield pieces, whole[parent]


def with_pieces(
    marks: Marks, pixels: Pixels, cells: Pixels, search: ContrastSearch, part: PlacedPart | None
) -> Found:
    """The marks, and then their pieces and chains."""
    found = [(marks, np.arange(len(marks.regions))), *_further(marks, pixels, cells, search, part)]
    return Marks.together([own for own, _ in found]), np.concatenate([whole for _, whole in found])
