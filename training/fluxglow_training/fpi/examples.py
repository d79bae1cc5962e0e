"""More to learn from: cracks drawn into the training images, and their harmless marks moved about."""

from contextlib import suppress
from dataclasses import dataclass, fields
from functools import partial
from itertools import chain

import numpy as np

from fluxglow.domain.frame import Pixels, conform
from fluxglow.errors import UnusableImageError
from fluxglow.methods.fpi.candidates import Candidates, find_candidates, find_regions
from fluxglow.methods.fpi.conspicuity import conspicuity
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.regions import Floats, Ints, grey_of
from fluxglow.methods.fpi.settings import ContrastSearch, sign_of
from fluxglow.methods.fpi.splitting import LEAST_PIECE
from fluxglow_training.datasets.samples import Mask
from fluxglow_training.fpi.crack_kinds import KINDS
from fluxglow_training.fpi.drawing import Canvas, DrawnCrack, cut_out
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.fpi.thresholds import worst_lines
from fluxglow_training.fpi.trees import Features, Labels
from fluxglow_training.fpi.truth import Truth

# Plain cracks are the hard ones to tell from harmless marks, so most are of that kind.
SHARES = dict.fromkeys(KINDS, 1) | {"plain": 16, "bled out": 3}
SHARES |= dict.fromkeys(("straight", "dotted", "from an edge", "along an edge"), 2)
# Where the outline is known, its edges and holes are where cracks are hardest to find.
SHAPED_SHARES = SHARES | {"plain": 7, "from an edge": 7, "along an edge": 12}
A_MEGAPIXEL, FEWEST, MOST = 200, 500, 4000  # cracks
# Beside a harmless mark's weight of 1. An unusual crack yields to harmless marks that are truly like it.
WEIGHT, UNUSUAL_WEIGHT, MARK_WEIGHT = 0.6, 0.1, 0.5
# But it weighs more if it outshines the harmless lines of this share of the images: a power, and its limit.
OUTSHONE, GLARE_POWER, MOST_GLARE = 0.85, 6, 40
MARKS_A_CRACK = 2.5  # with fewer, drawn cracks crowd out the few harmless lines that look like them
WHOLE = 0.6  # of an unusual crack; a shorter stretch of a straight one is just like a scratch
ROOM = 90  # the side of the square that one crack needs, in the search's unit
LEAST_ROOM, MOST_COPIES = 3, 24  # cracks in a copy of an image, and copies
CUTTINGS, LONGEST_MARK = 40, 250  # from one image; and in the search's unit
SLENDER = 4  # a mark whose span, squared, is this many times its area is a line
DROPS, REPEATS = 0.1, 5  # other marks are cut out less often than lines, and lines are scattered more often


@dataclass(frozen=True)
class Examples:
    """An entry for each candidate that lies on a drawn crack, or on a harmless mark that was moved."""

    features: Features
    image: Ints  # the index, in the table's frames, of the image that it was drawn into
    crack: Labels
    weight: Floats


def shares_of(cracks: Ints) -> Floats:
    """The candidates on one crack share its weight, or a tangled crack would count for several."""
    _, which, counts = np.unique(cracks, return_inverse=True, return_counts=True)
    return np.asarray(1 / counts[which])


def _harmless_marks(
    pixels: Pixels, mask: Mask, search: ContrastSearch, part: PlacedPart | None, rng: np.random.Generator
) -> list[Floats]:
    """Cuttings of an image's own marks, most of them lines. What its geometry explains stays where it is."""
    regions = find_regions(grey_of(pixels), search)
    free = ~part.explains(regions.centres) if part else np.ones(len(regions.x), bool)
    spans = np.hypot(*regions.boxes[:, 2:].T) / search.unit
    movable = ~Truth(mask).hits(regions).touches & (regions.mean(free) > 0.3) & (spans < LONGEST_MARK)
    chance = movable * np.where(
        spans**2 > SLENDER * regions.sizes * (search.cell / search.unit) ** 2, 1, DROPS
    )
    chance = chance * (regions.sizes >= LEAST_PIECE)
    count = min(int(np.count_nonzero(chance)), CUTTINGS)
    cuttings: list[Floats] = []
    if not count:
        return cuttings
    for index in rng.choice(len(regions), count, replace=False, p=chance / chance.sum()).tolist():
        cells = regions.cells(index)[free[regions.owner == index]]
        cuttings += [cut_out(pixels, cells, search.cell, sign_of(search))] * (
            1 if chance[index] < 1 else REPEATS
        )
    return cuttings


def _examples_in(
    canvas: Canvas, drawn: list[DrawnCrack], mask: Mask, found: Candidates, image: int, *, usual: float
) -> Examples:
    """`usual` is the conspicuity that harmless lines seldom exceed on the open surface."""
    truth, regions = Truth(canvas.mask > 0), found.regions
    hits, unusual = truth.hits(regions), np.zeros(len(truth.cracks) + 1, bool)
    unusual[[truth.crack_at(crack.paths[0][0]) for crack in drawn if KINDS[crack.kind].unusual]] = True
    odd = unusual[hits.crack]
    cracks = hits.telling & ~(odd & (hits.span < WHOLE))
    moved = np.concatenate([np.empty(0), *canvas.scattered])
    places = (moved.imag // regions.cell).astype(np.int64) << 32 | (moved.real // regions.cell).astype(
        np.int64
    )
    on_labelled = mask[regions.centres.imag.astype(int), regions.centres.real.astype(int)]
    marks = regions.highest(np.isin(regions.y << 32 | regions.x, places)) & ~regions.highest(on_labelled)
    kept = cracks | (marks & ~hits.touches)
    glare = np.exp(GLARE_POWER * (conspicuity(found.lines, canvas.flaws.colour)[:, 0] - usual))
    weights = np.where(odd, UNUSUAL_WEIGHT * glare.clip(1, MOST_GLARE), WEIGHT)
    weights[cracks] *= shares_of(hits.crack[cracks])
    weights[~cracks] = MARK_WEIGHT
    return Examples(found.features[kept], np.full(kept.sum(), image), cracks[kept], weights[kept])


def _drawn_into(table: RegionTable, usual: float, wanted: int, seed: int, number: int) -> list[Examples]:
    facts, search, rng = table.frames[number], table.search, np.random.default_rng([seed, number])
    assert isinstance(search, ContrastSearch) and table.flaws
    frame, mask = facts.sample.read()
    pixels, part = conform(frame, table.format), table.part_in(facts, frame.pixels)
    area = part.template.area * part.template.shape.step**2 if part else mask.size
    room = max(LEAST_ROOM, round(area / (ROOM * search.unit) ** 2))
    shares = np.array(list((SHAPED_SHARES if part else SHARES).values()))
    cuttings, examples = _harmless_marks(pixels, mask, search, part, rng), []
    for _ in range(MOST_COPIES):
        canvas = Canvas(pixels, mask, part, table.flaws, sign=sign_of(search), unit=search.unit)
        kinds = rng.choice(list(KINDS), min(room, wanted), p=shares / shares.sum())
        drawn = [crack for name in kinds if (crack := canvas.draw(rng, str(name)))]
        for index in rng.integers(len(cuttings), size=round(MARKS_A_CRACK * len(kinds))) if cuttings else ():
            canvas.scatter(rng, cuttings[index])
        with suppress(UnusableImageError):
            found = find_candidates(canvas.pixels, grey_of(canvas.pixels), search, part)
            examples += [_examples_in(canvas, drawn, mask, found, number, usual=usual)] if found.count else []
        wanted -= len(drawn)
        if wanted < len(kinds) / 2:
            break
    return examples


def drawn_examples(table: RegionTable, seed: int) -> Examples:
    numbers = [number for number, facts in enumerate(table.frames) if facts.viewpoint is not None]
    megapixels = sum(np.prod(table.frames[number].size) for number in numbers) / 1e6
    wanted = -(-int(np.clip(A_MEGAPIXEL * megapixels, FEWEST, MOST)) // len(numbers))
    usual = float(np.quantile(worst_lines(table)[:, 0], OUTSHONE))
    drawn = each(partial(_drawn_into, table, usual, wanted, seed), numbers, "Drawing cracks")
    none = Examples(table.features[:0], table.image[:0], table.label[:0], np.empty(0))
    parts = [none, *chain.from_iterable(drawn)]
    return Examples(
        *(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Examples))
    )
