"""What to expect of a model, from specimens that its trees and limits never saw."""

from collections import Counter
from typing import Any

import numpy as np
from scipy.stats import beta

from fluxglow.methods.fpi.examiner import beyond_harmless
from fluxglow.methods.fpi.regions import Flags, Floats
from fluxglow.methods.fpi.settings import Thresholds
from fluxglow_training.fpi.envelope import refused
from fluxglow_training.fpi.folds import deal
from fluxglow_training.fpi.froc import scores_of
from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.fpi.thresholds import conspicuous_limits, harmless_limits, worst_harmless

LIMIT_FOLDS = 10
CONFIDENCE = 0.95
ENOUGH_SOUND = 20  # specimens; with fewer, the harmless marks on cracked ones are counted too
FEW_SPECIMENS = 29  # finding every crack on fewer does not show 90% detection with 95% confidence
CURVE = (0.02, 0.05, 0.1, 0.2, 0.5, 1.0)  # false calls an image


def upper_bound(happened: Flags, specimens: list[str]) -> float:
    """Clopper and Pearson's, counting each specimen once: cracks and images of one specimen are alike."""
    sizes = Counter(specimens)
    count = len(sizes)
    events = max(
        sum(1 / sizes[name] for name in np.array(specimens)[happened]), count * float(happened.mean())
    )
    return float(beta.ppf(CONFIDENCE, events + 1, count - events)) if events < count - 1e-9 else 1.0


def _by_limits(table: RegionTable, thresholds: Thresholds) -> tuple[Flags, Flags]:
    """The rows that are called whatever they score, and the frames that are refused, by others' limits."""
    names = [frame.sample.specimen for frame in table.frames]
    called, unusable = np.zeros(len(table.features), bool), np.zeros(len(names), bool)
    for fold in deal(dict.fromkeys(names, False), min(LIMIT_FOLDS, len(set(names))), 0):
        rest, own = table.of(set(names) - fold), np.isin(names, list(fold))
        limits = {"harmless": harmless_limits(rest), "conspicuous": conspicuous_limits(rest)}
        rows = own[table.image]
        excess, larger = beyond_harmless(
            table.prominence[rows], table.lines[rows], thresholds.model_copy(update=limits), rest.flaws
        )
        called[rows] = (excess > 0) | larger
        unusable[own] = refused(rest, [frame for frame in table.frames if frame.sample.specimen in fold])
    return called, unusable


def forecast(table: RegionTable, held_out: Floats, thresholds: Thresholds) -> dict[str, Any]:
    """A part with one crack is taken to pass if the crack is missed, though a false call may hold it up."""
    limited, unusable = _by_limits(table, thresholds)
    curve, called = scores_of(table, held_out), scores_of(table, np.where(limited, 1.0, held_out))
    names = np.array([frame.sample.specimen for frame in table.frames])
    owners = np.repeat(names, [frame.cracks for frame in table.frames]).tolist()
    counted = ~curve.cracked if len(set(names[~curve.cracked])) >= ENOUGH_SOUND else np.ones(len(names), bool)
    worst = worst_harmless(table, np.where(limited, 1.0, held_out), 0)

    def held_up(threshold: float) -> Flags:
        return np.asarray((unusable | (worst >= threshold))[counted])

    missed = called.cracks < thresholds.review
    levels = {rate: curve.threshold_at(rate) for rate in CURVE}
    return {
        "images": len(names),
        "cracked_images": int(curve.cracked.sum()),
        "cracked_specimens": len(set(owners)),
        "cracks": len(missed),
        "cracks_missed": int(missed.sum()),
        "cracks_failed": int(np.sum(curve.cracks >= thresholds.fail)),
        "one_crack_passes": float(missed.mean()),
        "one_crack_passes_bound": upper_bound(missed, owners),
        "wrong_passes": int(np.sum(called.images[curve.cracked] < thresholds.review)),
        "false_calls_per_image": called.false_rate(thresholds.review),
        "cracks_found_at_0.1_false_calls": curve.found_at(0.1),
        "image_ap": curve.image_ap(),
        "good_specimens": len(set(names[counted])),
        "good_parts_held_up": float(held_up(thresholds.review).mean()),
        "good_parts_held_up_bound": upper_bound(held_up(thresholds.review), names[counted].tolist()),
        "good_parts_failed": float(np.mean(worst_harmless(table, held_out, 0)[counted] >= thresholds.fail)),
        "frames_refused": float(unusable[counted].mean()),
        "operating_points": [
            {
                "false_calls_per_image": rate,
                "threshold": level,
                "found": float(np.mean(called.cracks >= level)),
                "held_up": float(held_up(level).mean()),
            }
            for rate, level in levels.items()
        ],
    }


def summarise(figures: dict[str, Any], thresholds: Thresholds) -> list[str]:
    lines = [
        f"A score of {thresholds.fail:.2f} fails a part; from {thresholds.review:.2f} it goes to review.",
        "On specimens that the scoring trees never saw ({images} images):",
        "  Expected misses: {cracks_missed} of {cracks} cracks, on {cracked_specimens} specimens.",
        "  A part with one crack passes: {one_crack_passes:.1%}; at 95% confidence, up to "
        "{one_crack_passes_bound:.0%}.",
        "  Good parts held up, for each view: {good_parts_held_up:.1%} ({good_parts_failed:.1%} failed, "
        "the rest sent to review); at 95% confidence, up to {good_parts_held_up_bound:.0%}.",
        "Other operating points, which --false-calls or --detection chooses:",
        "  False calls an image   Cracks found   Good parts held up",
    ]
    lines = [line.format_map(figures) for line in lines]
    row = "  {false_calls_per_image:20g}   {found:12.0%}   {held_up:18.0%}"
    lines += [row.format_map(point) for point in figures["operating_points"]]
    lines.append(
        "The thresholds were set on these scores; confirm them on other parts with `fluxglow evaluate`."
    )
    if (specimens := figures["cracked_specimens"]) < FEW_SPECIMENS:
        lines.append(
            f"{specimens} cracked specimens are too few to show 90% detection; that takes {FEW_SPECIMENS}."
        )
    return lines
