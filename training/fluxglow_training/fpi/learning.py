"""The default method: from a first table of the images to a network and a forest, each scored out of fold."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np

from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.frame import Pixels
from fluxglow.methods.fpi.candidates import Candidates, FrameSearch
from fluxglow.methods.fpi.contrast import Marks
from fluxglow.methods.fpi.marks import bright_marks, is_smeared
from fluxglow.methods.fpi.network import choose_windows
from fluxglow.methods.fpi.probe import take_probe
from fluxglow.methods.fpi.regions import Floats, Ints, grey_of
from fluxglow.methods.fpi.settings import NETWORK_GRAPH, ContrastSearch, Flaws, NetworkSettings, sign_of
from fluxglow.methods.fpi.sizing import measure
from fluxglow.runtime.progress import track
from fluxglow_training.datasets.samples import Mask
from fluxglow_training.export import Exported
from fluxglow_training.fpi.backbone import Backbone
from fluxglow_training.fpi.examples import OUTSHONE, Copier, Examples, examples_in
from fluxglow_training.fpi.flaws import finest_width, flaws_of
from fluxglow_training.fpi.folds import FOLDS, fold_of_images
from fluxglow_training.fpi.forests import Forest, default_forest
from fluxglow_training.fpi.froc import best_of_each
from fluxglow_training.fpi.heads import Extractor, Head, Patches, export_network, learn_head
from fluxglow_training.fpi.panels import Lent
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.table import RegionTable, Rows, rows_of, stacked
from fluxglow_training.fpi.thresholds import worst_lines
from fluxglow_training.fpi.truth import REACH, Truth

TURNED_IMAGES = 60  # with fewer cracked images, the heads also see them turned and mirrored, up to this many
SMEAR_IMAGES = 32  # at most, in which smears are measured
SMEAR_MARGIN = 1.25  # times the height of the second brightest
PROPOSING = 0.6  # the share of the images in which the network may propose something harmless


@dataclass(frozen=True)
class _Network:
    """As it was learnt, with all that it saw."""

    settings: NetworkSettings
    exported: Exported
    heads: list[Head]  # for each image, the one that never saw it
    patches: list[list[Patches]]  # for each image: itself, its copies, and then its turns


def table_flaws(table: RegionTable, search: ContrastSearch, lent: Lent) -> Flaws:
    marks = np.flatnonzero(~table.touches)
    strongest = marks[best_of_each(table.image[marks], table.prominence[marks, 1])]
    seen = [own for frame in table.frames for own in frame.appearances] + lent.appearances
    grain = float(np.median([frame.measures["grain"] for frame in table.frames]))
    of_strongest, of_all = (
        dict(zip(table.names, table.features[own].T, strict=True)) for own in (strongest, marks)
    )
    return flaws_of(seen, of_strongest, grain, finest_width(of_all), search)


def _brightest_smear(table: RegionTable, image: int) -> float:
    """Its height, or 0 if the image has none."""
    pixels, mask, part = table.read(table.frames[image])
    grey, cracked = grey_of(pixels), cv2.dilate(mask.view(np.uint8), np.ones((2 * REACH + 1,) * 2, np.uint8))
    sizes = []
    with suppress(UnusableImageError):
        for cells, cell in bright_marks(pixels, grey, table.search, table.flaws, part):
            if not cracked[cells.imag.astype(int) * cell, cells.real.astype(int) * cell].any():
                sizes.append(measure(grey, cells, cell, sign_of(table.search)))
    return max((size.height for size in sizes if is_smeared(size)), default=0.0)


def _smear_limit(table: RegionTable) -> float:
    """What few images' smears exceed, with a margin. One odd mark cannot raise it."""
    images = range(0, len(table.frames), -(-len(table.frames) // SMEAR_IMAGES))
    heights = sorted(each(partial(_brightest_smear, table), images, "Measuring harmless marks"))
    return SMEAR_MARGIN * heights[-2]


def _patches(
    table: RegionTable, copier: Copier, extractor: Extractor, settings: NetworkSettings, image: int
) -> list[Patches]:
    pixels, mask, part = table.read(table.frames[image])

    def seen(shown: Pixels, cracks: Mask, turn: int = 0) -> Patches:
        def marks() -> Marks:
            return FrameSearch(shown, grey_of(shown), copier.search, part).marks

        windows = choose_windows(shown.shape, marks, part, settings)
        return extractor.patches(shown, windows, cracks, mask, drawn=shown is not pixels, turn=turn)

    count = TURNED_IMAGES // sum(frame.cracks > 0 for frame in table.frames) if mask.any() else 0
    turns = np.random.default_rng([copier.seed, image]).permutation(np.arange(1, 8))[:count].tolist()
    copies = (seen(canvas.pixels, canvas.mask > 0) for canvas, _ in copier.copies(image, pixels, mask, part))
    return [seen(pixels, mask), *copies, *(seen(pixels, mask, turn) for turn in turns)]


def _network(table: RegionTable, copier: Copier, backbone: Backbone, fold_of: Ints, folder: Path) -> _Network:
    facts = {
        "backbone": backbone.name,
        "weights_sha256": backbone.sha256,
        "reduction": copier.search.cell // 2,
    }
    settings, extractor = NetworkSettings.model_validate(facts), Extractor(backbone, folder)
    work = partial(_patches, table, copier, extractor, settings)
    patches = list(each(work, range(len(table.frames)), "Looking with the network"))

    # All the heads must be of one make, since one threshold is set on the answers of them all.
    every_fold_labelled = (
        len({fold for fold, own in zip(fold_of, patches, strict=True) if len(own[0].crack)}) > 1
    )

    def head_without(fold: int) -> Head:
        pictures = [own for image in np.flatnonzero(fold_of != fold) for own in patches[image]]
        return learn_head(pictures, np.random.default_rng([copier.seed, fold]), labelled=every_fold_labelled)

    heads = [head_without(fold) for fold in track(range(FOLDS), "Teaching the network")]
    unseen = [heads[fold] for fold in fold_of]
    worst = [
        head(own.features)[own.harmless].max(initial=-20)
        for head, (own, *_) in zip(unseen, patches, strict=True)
    ]
    settings = settings.model_copy(
        update={"proposal_level": min(0.0, float(np.quantile(worst, 1 - PROPOSING)))}
    )
    return _Network(settings, export_network(backbone, extractor, heads), unseen, patches)


def _described(
    table: RegionTable, copier: Copier, network: _Network | None, usual_line: Floats, image: int
) -> tuple[Rows, list[Examples]]:
    """The candidates of an image, as a station would find them, and the examples in its copies."""
    pixels, mask, part = table.read(table.frames[image])

    def candidates(shown: Pixels, number: int) -> Candidates:
        search = FrameSearch(shown, grey_of(shown), copier.search, part)
        if not network:
            return search.candidates()
        return search.with_network(
            network.patches[image][number].map_by(network.heads[image]), network.settings
        )

    def examples() -> Iterator[Examples]:
        for number, (canvas, drawn) in enumerate(copier.copies(image, pixels, mask, part), 1):
            with suppress(UnusableImageError):
                if (found := candidates(canvas.pixels, number)).count:
                    yield examples_in(canvas, drawn, mask, found, image, usual=usual_line)

    own, truth = candidates(pixels, 0), Truth(mask)
    return rows_of(own, truth, truth.hits(own.regions), image), list(examples())


def learn(table: RegionTable, lent: Lent, backbone: Backbone | None, seed: int) -> tuple[RegionTable, Forest]:
    """The table comes back with the network's candidates and features."""
    assert isinstance(table.search, ContrastSearch)
    table = replace(table, flaws=table_flaws(table, table.search, lent))
    copier, fold_of = Copier.of(table, lent.cuttings, seed), fold_of_images(table, seed)
    with TemporaryDirectory(prefix="fluxglow-") as folder:
        network = _network(table, copier, backbone, fold_of, Path(folder)) if backbone else None
        work = partial(_described, table, copier, network, np.quantile(worst_lines(table), OUTSHONE, axis=0))
        rows, drawn = zip(*each(work, range(len(table.frames)), "Drawing cracks"), strict=True)
    names = list(take_probe(table.search, network.settings if network else None).features)
    counts = (int(own.family.max(initial=-1)) + 1 for own in rows)
    frames = [replace(frame, candidates=count) for frame, count in zip(table.frames, counts, strict=True)]
    table = replace(table, **stacked(rows, len(names)), names=names, frames=frames, smear=_smear_limit(table))
    none = Examples(table.features[:0], table.image[:0], table.label[:0], np.empty(0))
    forest = default_forest(
        table, Examples.together([none, *(one for own in drawn for one in own)]), fold_of, seed
    )
    if not network:
        return table, forest
    return table, replace(
        forest, graphs=forest.graphs | {NETWORK_GRAPH: network.exported}, network=network.settings
    )
