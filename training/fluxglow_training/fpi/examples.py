"""More cracks to learn from, drawn into the training images."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fluxglow.domain.frame import conform
from fluxglow.errors import UnusableImageError
from fluxglow.methods.fpi.candidates import find_candidates
from fluxglow.methods.fpi.regions import Floats, Ints, grey_of
from fluxglow.methods.fpi.settings import ContrastSearch, sign_of
from fluxglow_training.fpi.drawing import KINDS, Canvas
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.fpi.trees import Features
from fluxglow_training.fpi.truth import Truth

# Plain cracks are the hard ones to tell from harmless marks, so most are of that kind.
SHARES = {name: {"plain": 9.0, "from an edge": 2.0, "along an edge": 2.0}.get(name, 1.0) for name in KINDS}
SHAPED_EDGES = 2.5  # times as many are drawn at the edges of a part whose outline is known
A_MEGAPIXEL, FEWEST, MOST = 200, 600, 3000  # cracks
# Beside a harmless mark's weight of 1. An unusual crack yields to harmless marks that are truly like it.
WEIGHT, UNUSUAL_WEIGHT = 0.3, 0.1
WHOLE = 0.6  # of an unusual crack; a shorter stretch of a straight one is just like a scratch
ROOM = 110  # the side of the square that one crack needs, in the search's unit
MOST_COPIES = 16  # of one image


@dataclass(frozen=True)
class Examples:
    """An entry for each candidate that lies on a drawn crack."""

    features: Features
    image: Ints  # the index, in the table's frames, of the image that it was drawn into
    weight: Floats


def _drawn_into(table: RegionTable, wanted: int, seed: int, number: int) -> list[tuple[Features, Floats]]:
    facts, search, rng = table.frames[number], table.search, np.random.default_rng([seed, number])
    assert isinstance(search, ContrastSearch) and table.flaws
    frame, mask = facts.sample.read()
    pixels, part = conform(frame, table.format), table.part_in(facts, frame.pixels)
    area = part.template.area * part.template.shape.step**2 if part else mask.size
    room = max(3, round(area / (ROOM * search.unit) ** 2))
    shares = np.array(
        [share * (SHAPED_EDGES if part and "edge" in name else 1) for name, share in SHARES.items()]
    )
    rows = []
    for _ in range(copies := min(-(-wanted // room), MOST_COPIES)):
        canvas = Canvas(pixels, mask, part, table.flaws, sign=sign_of(search), unit=search.unit)
        kinds = rng.choice(list(SHARES), min(room, -(-wanted // copies)), p=shares / shares.sum())
        drawn = [crack for name in kinds if (crack := canvas.draw(rng, str(name)))]
        try:
            found = find_candidates(canvas.pixels, grey_of(canvas.pixels), search, part)
        except UnusableImageError:
            continue
        if found.count and drawn:
            truth = Truth(canvas.mask > 0)
            hits, unusual = truth.hits(found.regions), np.zeros(len(truth.cracks), bool)
            unusual[[truth.crack_at(crack.paths[0][0]) for crack in drawn if KINDS[crack.kind].unusual]] = (
                True
            )
            odd = unusual[hits.crack]
            kept = hits.telling & ~(odd & (hits.span < WHOLE))
            rows.append((found.features[kept], np.where(odd[kept], UNUSUAL_WEIGHT, WEIGHT)))
    return rows


def drawn_examples(table: RegionTable, seed: int) -> Examples:
    numbers = [number for number, facts in enumerate(table.frames) if facts.viewpoint is not None]
    megapixels = sum(np.prod(table.frames[number].size) for number in numbers) / 1e6
    wanted = -(-int(np.clip(A_MEGAPIXEL * megapixels, FEWEST, MOST)) // len(numbers))
    drawn = list(each(partial(_drawn_into, table, wanted, seed), numbers, "Drawing cracks"))
    parts = [
        (rows, np.full(len(rows), number), weights)
        for number, own in zip(numbers, drawn, strict=True)
        for rows, weights in own
    ]
    none = (table.features[:0], np.empty(0, np.int64), np.empty(0))
    return Examples(*map(np.concatenate, zip(none, *parts, strict=True)))
