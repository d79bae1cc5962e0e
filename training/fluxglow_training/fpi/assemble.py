"""From a forest and its held-out scores to a model that can be deployed."""

from typing import Any

import numpy as np
from scipy.stats import binomtest, gamma

from fluxglow.methods.fpi.examiner import WATCHED
from fluxglow.methods.fpi.probe import take_probe
from fluxglow.methods.fpi.settings import GRAPH, FpiSettings, Thresholds
from fluxglow_training.export import Exported, Trained
from fluxglow_training.fpi.envelope import learn_usable
from fluxglow_training.fpi.froc import Scores
from fluxglow_training.fpi.table import RegionTable

# False calls an image.
FAIL_RATE, CHEAP_RATE, MOST_RATE = 0.02, 0.04, 0.15
REVIEW_RANGE, FAIL_RANGE = (0.06, 0.5), (0.3, 0.7)
HARMLESS_MARGIN = 1.25
ENOUGH_SOUND = 20
FEW_CRACKS = 29  # finding all of fewer does not show 90% detection with 95% confidence


def _harmless_limits(table: RegionTable) -> list[tuple[float, float]]:
    """The harmless marks that no other beats in both size and contrast, with a margin."""
    marks = np.unique(table.prominence[~table.touches], axis=0)[::-1]
    unbeaten = np.unique(np.maximum.accumulate(marks[:, 1]), return_index=True)[1]
    return [(size, contrast) for size, contrast in (HARMLESS_MARGIN * marks[unbeaten]).tolist()]


def choose_thresholds(table: RegionTable, held_out: Scores) -> Thresholds:
    """Review starts at half the score of the weak cracks, unless that would hold up too many good parts."""
    wanted = min(float(np.quantile(held_out.cracks, 0.02)) / 2, held_out.threshold_at(CHEAP_RATE))
    review = float(np.clip(max(wanted, held_out.threshold_at(MOST_RATE)), *REVIEW_RANGE))
    fail = float(np.clip(max(held_out.threshold_at(FAIL_RATE), review + 0.05), *FAIL_RANGE))
    return Thresholds(review=review, fail=fail, harmless=_harmless_limits(table))


def _good_parts_called(held_out: Scores, threshold: float) -> tuple[float, float]:
    """The share of good parts with a call at `threshold`, and its upper bound at 95% confidence."""
    sound = held_out.images[~held_out.cracked]
    if len(sound) >= ENOUGH_SOUND:
        calls = int(np.sum(sound >= threshold))
        return calls / len(sound), float(
            binomtest(calls, len(sound), alternative="less").proportion_ci().high
        )
    # Too few to count, but cracked images carry the same harmless marks.
    calls = int(np.sum(held_out.false_calls >= threshold))
    share, bound = 1 - np.exp(-np.array([calls, gamma.ppf(0.95, calls + 1)]) / len(held_out.images))
    return float(share), float(bound)


def _validation(held_out: Scores, thresholds: Thresholds) -> dict[str, Any]:
    held_up, at_most = _good_parts_called(held_out, thresholds.review)
    return {
        "images": len(held_out.images),
        "cracked_images": int(held_out.cracked.sum()),
        "cracks": len(held_out.cracks),
        "cracks_missed": int(np.sum(held_out.cracks < thresholds.review)),
        "cracks_failed": int(np.sum(held_out.cracks >= thresholds.fail)),
        "wrong_passes": int(np.sum(held_out.images[held_out.cracked] < thresholds.review)),
        "false_calls_per_image": held_out.false_rate(thresholds.review),
        "cracks_found_at_0.1_false_calls": held_out.found_at(0.1),
        "image_ap": held_out.image_ap(),
        "good_parts_held_up": held_up,
        "good_parts_held_up_bound": at_most,
        "good_parts_failed": _good_parts_called(held_out, thresholds.fail)[0],
    }


def _summary(figures: dict[str, Any], thresholds: Thresholds) -> list[str]:
    cracks, missed = figures["cracks"], figures["cracks_missed"]
    lines = [
        f"A score of {thresholds.fail:.2f} fails a part; from {thresholds.review:.2f} it goes to review.",
        f"On specimens that the scoring trees never saw ({figures['images']} images):",
        f"  Expected misses: {missed} of {cracks} cracks ({missed / cracks:.1%}); "
        f"{figures['wrong_passes']} of {figures['cracked_images']} cracked images would pass.",
        f"  Good parts held up: {figures['good_parts_held_up']:.1%} "
        f"({figures['good_parts_failed']:.1%} failed, the rest sent to review); "
        f"at 95% confidence, up to {figures['good_parts_held_up_bound']:.0%}.",
        f"  At 0.1 false calls an image: {figures['cracks_found_at_0.1_false_calls']} cracks found.",
        "The thresholds were set on these scores; confirm them on other parts with `fluxglow evaluate`.",
    ]
    if cracks < FEW_CRACKS:
        lines.append(f"{cracks} cracks are too few to show 90% detection; that takes at least {FEW_CRACKS}.")
    return lines


def _baseline(table: RegionTable, held_up: float) -> dict[str, tuple[float, float]]:
    columns = {name: [frame.measures[name] for frame in table.frames] for name in WATCHED}
    columns["candidates"] = [frame.candidates for frame in table.frames]
    usual = {name: (float(min(values)), float(max(values))) for name, values in columns.items()}
    return usual | {"review_rate": (0.0, min(1.0, held_up + 0.1))}


def assemble(variant: str, table: RegionTable, forest: Exported, held_out: Scores) -> Trained:
    """`forest` maps the table's features to a crack probability, in its last column.

    `held_out` sets the thresholds, so it must come from specimens that the scoring trees never saw.
    """
    thresholds = choose_thresholds(table, held_out)
    settings = FpiSettings(
        search=table.search, probe=take_probe(table.search), thresholds=thresholds, usable=learn_usable(table)
    )
    figures = _validation(held_out, thresholds)
    baseline = _baseline(table, figures["good_parts_held_up_bound"])
    return Trained(variant, settings, {GRAPH: forest}, baseline, figures, _summary(figures, thresholds))
