"""What to expect of a model, from specimens that its trees and limits never saw."""

from collections import Counter
from typing import Any

import numpy as np
from scipy.stats import beta

from fluxglow.methods.fpi.regions import Flags, Floats
from fluxglow.methods.fpi.settings import Thresholds
from fluxglow_training.fpi.froc import scores_of
from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.fpi.thresholds import ChosenLimits, good_images, worst_harmless
from fluxglow_training.inspections import inspections

CONFIDENCE = 0.95
ENOUGH_PARTS = 15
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


def _good_parts(table: RegionTable) -> list[list[int]]:
    """The images of each. If they are too few, cracked parts stand in, by their harmless marks."""
    good, runs = good_images(table), inspections([frame.sample for frame in table.frames])
    whole = [run for run in runs if good[run].all()]
    return whole if len(whole) >= ENOUGH_PARTS else runs


def forecast(table: RegionTable, held_out: Floats, limits: ChosenLimits) -> dict[str, Any]:
    """A part with one crack is taken to pass if the crack is missed, though a false call may hold it up."""
    thresholds, scores, parts = limits.thresholds, np.where(limits.called, 1.0, held_out), _good_parts(table)
    curve, called = scores_of(table, held_out), scores_of(table, scores)
    names = np.array([frame.sample.specimen for frame in table.frames])
    owners = np.repeat(names, [frame.cracks for frame in table.frames]).tolist()
    worst, good_names = worst_harmless(table, scores, 0), [names[run[0]] for run in parts]

    def by_part(images: Flags) -> Flags:
        return np.array([images[run].any() for run in parts])

    def held_up(threshold: float) -> Flags:
        return by_part(limits.refused | (worst >= threshold))

    def found(threshold: float) -> float | None:
        return float(np.mean(called.cracks >= threshold)) if owners else None

    missed = called.cracks < thresholds.review
    levels = {rate: curve.threshold_at(rate) for rate in CURVE}
    return {
        "images": len(names),
        "views": table.view_count,
        "cracked_images": int(curve.cracked.sum()),
        "cracked_specimens": len(set(owners)),
        "cracks": len(missed),
        "cracks_missed": int(missed.sum()),
        "cracks_failed": int(np.sum(curve.cracks >= thresholds.fail)),
        "one_crack_passes": float(missed.mean()) if owners else None,
        "one_crack_passes_bound": upper_bound(missed, owners) if owners else None,
        "wrong_passes": int(np.sum(called.images[curve.cracked] < thresholds.review)),
        "false_calls_per_image": called.false_rate(thresholds.review),
        "cracks_found_at_0.1_false_calls": curve.found_at(0.1),
        "image_ap": curve.image_ap(),
        "good_specimens": len(set(good_names)),
        "good_parts_held_up": float(held_up(thresholds.review).mean()),
        "good_parts_held_up_bound": upper_bound(held_up(thresholds.review), good_names),
        "good_parts_failed": float(by_part(worst_harmless(table, held_out, 0) >= thresholds.fail).mean()),
        "frames_refused": float(limits.refused[good_images(table)].mean()),
        "operating_points": [
            {
                "false_calls_per_image": rate,
                "threshold": level,
                "found": found(level),
                "held_up": float(held_up(level).mean()),
            }
            for rate, level in levels.items()
        ],
    }


def _misses(figures: dict[str, Any]) -> list[str]:
    """And what the figure rests on."""
    lent = figures.get("panel_cracks")
    if not figures["cracks"]:
        source = (
            f"drawn and copied from {lent} cracks on panels"
            if lent
            else "drawn, with a guess at their brightness and width"
        )
        return [
            "  Expected misses: not known, since no part has a labelled crack.",
            f"  The model learnt only from cracks that were {source}. Real ones on this part may differ.",
        ]
    return [
        "  Expected misses: {cracks_missed} of {cracks} cracks, on {cracked_specimens} specimens.",
        "  A part with one crack passes: {one_crack_passes:.1%}; at 95% confidence, up to "
        "{one_crack_passes_bound:.0%}.",
        *[f"  The {lent} cracks on panels were learnt from, and are not counted here."] * bool(lent),
    ]


def summarise(figures: dict[str, Any], thresholds: Thresholds, *, averaged: bool) -> list[str]:
    views = f", over all {figures['views']} views" * (figures["views"] > 1)
    lines = [
        f"A score of {thresholds.fail:.2f} fails a part; from {thresholds.review:.2f} it goes to review.",
        "On specimens that the scoring trees never saw ({images} images):",
        *_misses(figures),
        f"  Good parts held up{views}: " + "{good_parts_held_up:.1%} ({good_parts_failed:.1%} failed, "
        "the rest sent to review); at 95% confidence, up to {good_parts_held_up_bound:.0%}.",
        *["  A quarter of the trees scored each image here. All together, they hold up about a third fewer."]
        * averaged,
    ]
    lines = [line.format_map(figures) for line in lines]
    if figures["cracks"]:
        row = "  {false_calls_per_image:20g}   {found:12.0%}   {held_up:18.0%}"
        lines += [
            "Other operating points, which --false-calls, --detection or --review-rate chooses:",
            "  False calls an image   Cracks found   Good parts held up",
            *(row.format_map(point) for point in figures["operating_points"]),
        ]
    lines.append(
        "The thresholds were set on these scores; confirm them on other parts with `fluxglow evaluate`."
    )
    if (specimens := figures["cracked_specimens"]) < FEW_SPECIMENS:
        lines.append(
            f"{specimens} cracked specimens are too few to show 90% detection; that takes {FEW_SPECIMENS}."
        )
    return lines
