"""More to learn from: cracks drawn into the training images, and their harmless marks moved about."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields

import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.candidates import Candidates, find_regions
from fluxglow.methods.fpi.conspicuity import conspicuity
from fluxglow.methods.fpi.part import PlacedPart
from fluxglow.methods.fpi.regions import Floats, Ints, grey_of
from fluxglow.methods.fpi.settings import ContrastSearch, Flaws, sign_of
from fluxglow.methods.fpi.splitting import LEAST_PIECE
from fluxglow_training.datasets.samples import Mask
from fluxglow_training.fpi.crack_kinds import KINDS
from fluxglow_training.fpi.drawing import Canvas, DrawnCrack, cut_out
from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.fpi.trees import Features, Labels
from fluxglow_training.fpi.truth import Truth

# Plain cracks are the hard ones to tell from harmless marks, so most are of that kind.
SHARES = dict.fromkeys(KINDS, 1) | {"plain": 20, "bled out": 3, "ragged": 4, "a smooth arc": 2}
SHARES |= dict.fromkeys(("straight", "dotted", "from an edge", "along an edge"), 2)
# Where the outline is known, its edges and holes are where cracks are hardest to find.
SHAPED_SHARES = SHARES | {"plain": 9, "from an edge": 7, "along an edge": 12}
A_MEGAPIXEL = 200  # cracks that are drawn for each megapixel of the data set
FEWEST, MOST = 500, 2400  # cracks in all
# The weights of a plain drawn crack, an unusual one and a moved mark, where a real harmless mark weighs 1.
# An unusual crack weighs little, so that it yields to harmless marks that are truly like it.
WEIGHT, UNUSUAL_WEIGHT, MARK_WEIGHT = 0.6, 0.1, 0.5
# If it outshines the harmless lines in the share OUTSHONE of the images, its weight is multiplied by that
# ratio to the GLARE_POWER, up to MOST_GLARE.
OUTSHONE, GLARE_POWER, MOST_GLARE = 0.95, 6, 40
MARKS_A_CRACK = 2.5  # with fewer, drawn cracks crowd out the few harmless lines that look like them
WHOLE = 0.6  # of an unusual crack; a shorter stretch of a straight one is just like a scratch
ROOM = 110  # the side of the square that one crack needs, in the search's unit
LEAST_ROOM, MOST_ROOM = 3, 100  # cracks in a copy of an image
LENT_SHARE = 0.25  # of the cracks in a copy, which are cut from panels if there are any
CUTTINGS = 40  # harmless marks that are cut out of one image
LONGEST_MARK = 250  # of those, in the search's unit
SLENDER = 4  # a mark whose span, squared, is this many times its area is a line
DROPS = 0.1  # the chance that another mark is cut out, beside a line's
REPEATS = 5  # a line that was cut out is scattered this many times as often as another mark


@dataclass(frozen=True)
class Examples:
    """An entry for each candidate that lies on a drawn crack, or on a harmless mark that was moved."""

    features: Features
    image: Ints  # the index, in the table's frames, of the image that it was drawn into
    crack: Labels
    weight: Floats

    def only(self, kept: Labels) -> "Examples":
        return Examples(*(getattr(self, field.name)[kept] for field in fields(self)))

    @staticmethod
    def together(parts: Sequence["Examples"]) -> "Examples":
        return Examples(
            *(np.concatenate([getattr(p, field.name) for p in parts]) for field in fields(Examples))
        )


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


def examples_in(
    canvas: Canvas, drawn: list[DrawnCrack], mask: Mask, found: Candidates, image: int, *, usual: Floats
) -> Examples:
    """`usual` is the conspicuity that harmless lines seldom exceed, by each of its measures."""
    truth, regions = Truth(canvas.mask > 0), found.regions
    hits, unusual = truth.hits(regions), np.zeros(len(truth.cracks) + 1, bool)
    unusual[[truth.crack_at(crack.paths[0][0]) for crack in drawn if KINDS[crack.kind].unusual]] = True
    odd = unusual[hits.crack]
    cracks = hits.clean_positive & ~(odd & (hits.span < WHOLE))
    moved = np.concatenate([np.empty(0), *canvas.scattered])
    places = (moved.imag // regions.cell).astype(np.int64) << 32 | (moved.real // regions.cell).astype(
        np.int64
    )
    on_labelled = mask[regions.centres.imag.astype(int), regions.centres.real.astype(int)]
    marks = regions.highest(np.isin(regions.y << 32 | regions.x, places)) & ~regions.highest(on_labelled)
    kept = cracks | (marks & ~hits.touches)
    glare = np.exp(GLARE_POWER * (conspicuity(found.lines, canvas.flaws) - usual)[:, ::2].max(axis=1))
    weights = np.where(odd, UNUSUAL_WEIGHT * glare.clip(1, MOST_GLARE), WEIGHT)
    weights[cracks] *= shares_of(hits.crack[cracks])
    weights[~cracks] = MARK_WEIGHT
    return Examples(found.features[kept], np.full(kept.sum(), image), cracks[kept], weights[kept])


def _room(table: RegionTable, image: int, unit: float) -> int:
    facts = table.frames[image]
    template = None if facts.viewpoint is None else table.viewpoints[facts.viewpoint].template
    area = template.area * template.shape.step**2 if template else facts.size[0] * facts.size[1]
    return int(np.clip(round(area / (ROOM * unit) ** 2), LEAST_ROOM, MOST_ROOM))


@dataclass(frozen=True)
class Copier:
    """Makes the altered copies of a table's images. It makes the same ones each time, so none is kept."""

    search: ContrastSearch
    flaws: Flaws
    lent: Sequence[Floats]  # cracks that were cut out of panels
    rooms: list[int]  # for each image, the cracks in a copy
    counts: Ints  # and its copies
    seed: int

    @classmethod
    def of(cls, table: RegionTable, lent: Sequence[Floats], seed: int) -> "Copier":
        assert isinstance(table.search, ContrastSearch) and table.flaws
        rooms = [_room(table, image, table.search.unit) for image in range(len(table.frames))]
        usable = [image for image, facts in enumerate(table.frames) if facts.viewpoint is not None]
        wanted = np.clip(A_MEGAPIXEL * sum(np.prod(table.frames[n].size) for n in usable) / 1e6, FEWEST, MOST)
        order = np.random.default_rng(seed).permutation(usable)
        chosen = np.resize(order, round(wanted / np.mean([rooms[image] for image in usable])))
        return cls(table.search, table.flaws, lent, rooms, np.bincount(chosen, minlength=len(rooms)), seed)

    def copies(
        self, image: int, pixels: Pixels, mask: Mask, part: PlacedPart | None
    ) -> Iterator[tuple[Canvas, list[DrawnCrack]]]:
        rng, search, room = np.random.default_rng([self.seed, image]), self.search, self.rooms[image]
        shares = np.array(list((SHAPED_SHARES if part else SHARES).values()))
        # What glows is loose, and may lie anywhere. A dark line is mostly the part's own, and is
        # harmless only where it is.
        loose = self.counts[image] and search.polarity == "bright"
        cuttings = _harmless_marks(pixels, mask, search, part, rng) if loose else []
        for _ in range(self.counts[image]):
            canvas = Canvas(pixels, mask, part, self.flaws, sign=sign_of(search), unit=search.unit)
            lent = rng.binomial(room, LENT_SHARE) if self.lent else 0
            for _ in range(lent):
                canvas.scatter(rng, self.lent[int(rng.integers(len(self.lent)))], crack=True)
            kinds = rng.choice(list(KINDS), room - lent, p=shares / shares.sum())
            drawn = [crack for name in kinds if (crack := canvas.draw(rng, str(name)))]
            for _ in range(round(MARKS_A_CRACK * room) if cuttings else 0):
                canvas.scatter(rng, cuttings[rng.integers(len(cuttings))])
            yield canvas, drawn
