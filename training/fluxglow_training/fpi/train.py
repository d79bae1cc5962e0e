"""Training a penetrant model."""

from dataclasses import replace

import numpy as np

from fluxglow.domain.errors import DataError
from fluxglow.methods.fpi.settings import ContrastSearch
from fluxglow_training.datasets.samples import FpiDataset
from fluxglow_training.export import Trained
from fluxglow_training.fpi.assemble import assemble
from fluxglow_training.fpi.backbone import Backbone
from fluxglow_training.fpi.coverage import with_coverage
from fluxglow_training.fpi.envelope import learn_views
from fluxglow_training.fpi.folds import FOLDS
from fluxglow_training.fpi.forecast import FEW_SPECIMENS
from fluxglow_training.fpi.forests import paper_forest
from fluxglow_training.fpi.learning import learn
from fluxglow_training.fpi.panels import Lent, lend
from fluxglow_training.fpi.search import default_search, paper_search
from fluxglow_training.fpi.spoiling import with_spoiled
from fluxglow_training.fpi.table import RegionTable, region_table
from fluxglow_training.fpi.thresholds import OperatingPoint

UNFIT = 0.5  # a model that expects to pass this share of the parts with one crack is warned of
# It is not written if it has CONDEMNING cracked specimens, and the share MOST_PASSED of their images passed.
CONDEMNING, MOST_PASSED = 8, 0.3
SHORT = 20  # pixels; a shorter crack is hard to tell from a droplet


def _remedies(table: RegionTable, trained: Trained) -> list[str]:
    """What the data lacks, the likeliest cause first."""
    figures, remedies = trained.validation, []
    unseen = figures["cracks"] - len(np.unique((table.image << 32 | table.crack)[table.label]))
    if unseen > figures["cracks_missed"] / 3:
        remedies.append(
            f"{unseen} of the cracks do not stand out at all: check the masks "
            "(`fluxglow dataset preview`), the polarity in dataset.toml, and the lighting"
        )
    if table.flaws and np.median([crack.length_px for crack in table.flaws.examples]) < SHORT:
        remedies.append(f"most cracks are under {SHORT} pixels long: photograph them larger")
    if (specimens := figures["cracked_specimens"]) < FEW_SPECIMENS:
        remedies.append(
            f"add cracked specimens: there are {specimens}, and {FEW_SPECIMENS} or more is better"
        )
    remedies.append("label every crack, since one that is left out teaches the model to clear its like")
    for point in figures["operating_points"]:
        if 1 - point["found"] < UNFIT:
            rate, held_up = point["false_calls_per_image"], point["held_up"]
            return [*remedies, f"or hold up {held_up:.0%} of good parts, with --false-calls {rate:g}"]
    return remedies


def _judged(table: RegionTable, trained: Trained, *, paper: bool) -> Trained:
    figures = trained.validation
    if (figures["one_crack_passes"] or 0) < UNFIT:
        return trained
    problem = (
        "this model would pass {one_crack_passes:.0%} of parts with one crack "
        "(it missed {cracks_missed} of {cracks} on specimens that it never saw)"
    ).format_map(figures)
    # A handful of cracks cannot condemn a model, and nor can the small branches of cracks that were found.
    proven = (
        figures["cracked_specimens"] >= CONDEMNING
        and figures["wrong_passes"] >= MOST_PASSED * figures["cracked_images"]
    )
    if paper or not proven:
        advice = "Use it for comparison only." if paper else "Qualify it before you rely on it."
        return replace(trained, summary=[*trained.summary, f"Warning: {problem}. {advice}"])
    raise DataError(
        "\n- ".join([f"{problem}, so it was not written. To mend that:", *_remedies(table, trained)])
    )


def train_fpi(
    dataset: FpiDataset,
    seed: int,
    *,
    paper: bool,
    point: OperatingPoint | None = None,
    backbone: Backbone | None = None,
    panels: FpiDataset | None = None,
) -> Trained:
    """Raises `DataError` if the model would be unfit, unless it is the paper's, which is for comparison."""
    specimens = len({sample.specimen for sample in dataset.samples})
    if specimens < FOLDS:
        raise DataError(
            f"the data set has {specimens} specimens; at least {FOLDS} are needed, "
            "so that trees can be scored on specimens that they never saw"
        )
    search = paper_search(dataset) if paper else default_search(dataset, seed)
    table, lent = region_table(dataset, search), Lent()
    learn_views(table)  # so that a spoiled image is named before the long part
    table = with_spoiled(table)
    if isinstance(search, ContrastSearch):
        lent = lend(panels, dataset, search, table.format) if panels else lent
        table, forest = learn(table, lent, backbone, seed)
    else:
        forest = paper_forest(table, seed)
    trained = assemble("paper" if paper else "default", table, forest, point, len(lent.cuttings))
    return with_coverage(_judged(table, trained, paper=paper), table, dataset, seed)
