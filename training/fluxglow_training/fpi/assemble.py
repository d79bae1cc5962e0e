"""From a forest and its held-out scores to a model that can be deployed."""

from typing import Any

import numpy as np

from fluxglow.fpi.probe import probe_features
from fluxglow.fpi.settings import GRAPH, FpiSettings, Thresholds
from fluxglow_training.export import Exported, Trained
from fluxglow_training.fpi.envelope import learn_usable
from fluxglow_training.fpi.froc import Scores
from fluxglow_training.fpi.table import RegionTable


def choose_thresholds(held_out: Scores) -> Thresholds:
    review = float(np.clip(held_out.threshold_at(0.25), 0.02, 0.5))
    return Thresholds(review=review, fail=float(np.clip(held_out.threshold_at(0.05), review, 0.9)))


def _baseline(table: RegionTable, review_rate: float) -> dict[str, tuple[float, float]]:
    columns = {name: [f.measures[name] for f in table.frames] for name in table.frames[0].measures}
    columns["candidates"] = [frame.candidates for frame in table.frames]
    usual = {name: (float(min(values)), float(max(values))) for name, values in columns.items()}
    return usual | {"review_rate": (0.0, min(1.0, 1.5 * review_rate + 0.1))}


def assemble(variant: str, table: RegionTable, forest: Exported, held_out: Scores) -> Trained:
    """`forest` maps the table's features to a crack probability, in its last column.

    `held_out` sets the thresholds, so it must come from specimens that the scoring trees never saw.
    """
    thresholds = choose_thresholds(held_out)
    settings = FpiSettings(
        search=table.search,
        features=table.names,
        probe=probe_features(table.search),
        thresholds=thresholds,
        usable=learn_usable(table),
    )
    validation: dict[str, Any] = {"cracks": len(held_out.cracks), "found_at_0.1": held_out.found_at(0.1)}
    doubtful = (held_out.images >= thresholds.review) & (held_out.images < thresholds.fail)
    baseline = _baseline(table, float(doubtful.mean()))
    return Trained(variant, settings, {GRAPH: forest}, baseline, validation, [str(validation)])
