"""From a contender's results to counts of parts, with their bounds."""

from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from scipy.stats import binomtest

from fluxglow.acceptance.causes import SURFACE_NOT_COVERED
from scoreboard.sets import is_cracked, rows_of

Results = dict[str, dict[str, Any]]

CLOSE = 0.25  # a length within this share of the truth is right


def parts_of(folder: Path) -> list[tuple[bool, list[str]]]:
    """Whether each part is cracked, and its images. With no views, each image is a part."""
    parts = defaultdict(list)
    for row in rows_of(folder):
        parts[row["specimen"] if "view" in row else row["image"]].append(row)
    return [
        (any(is_cracked(folder, row) for row in rows), [row["image"] for row in rows])
        for rows in parts.values()
    ]


def verdicts(folder: Path, results: Results) -> Counter[str]:
    counts = Counter[str]()
    for cracked, images in parts_of(folder):
        own = {results[image]["verdict"] for image in images}
        if cracked:
            counts.update(cracked=1, passed=int(own == {"pass"}))
        else:
            counts.update(good=1, held=int(own != {"pass"}), failed=int("fail" in own))
    return counts


def would_pass(result: dict[str, Any]) -> bool:
    """A model holds every part until the recipe names its dim surface, so that cause alone does not count."""
    codes = {cause["code"] for cause in result["causes"]}
    return result["verdict"] == "pass" or codes == {SURFACE_NOT_COVERED.code}


def verdicts_if_covered(folder: Path, results: Results) -> Counter[str]:
    """Empty if no part was held for its dim surface."""
    cleared = {
        name: {"verdict": "pass"}
        for name, result in results.items()
        if result["causes"] and would_pass(result)
    }
    counts = verdicts(folder, results | cleared) if cleared else {}
    return Counter({f"{name}_if_covered": count for name, count in counts.items()})


def lengths(folder: Path, results: Results, truth: dict[str, Any]) -> Counter[str]:
    """Of the cracks that were found, alone on their part. `truth` is the simulator's."""
    counts = Counter[str]()
    for name, known in truth.items():
        if len(known["cracks"]) != 1:
            continue
        true, mask = known["cracks"][0]["mm"], cv2.imread(str(folder / f"{name}-m.png"), cv2.IMREAD_GRAYSCALE)
        shared = [
            (
                np.count_nonzero(
                    mask & cv2.fillPoly(np.zeros_like(mask), [np.array(each["outline_px"])], 255)
                ),
                each,
            )
            for each in results[f"{name}.png"]["indications"]
        ]
        overlap, found = max(shared, key=lambda pair: pair[0], default=(0, None))
        if overlap:
            low, high = found["intervals_mm"]["length"]
            counts.update(
                sized=1,
                close=int(abs(found["length_mm"] / true - 1) <= CLOSE),
                inside=int(low <= true <= high),
            )
    return counts


def share(count: int, total: int) -> str:
    """With Clopper and Pearson's 90% interval."""
    low, high = binomtest(count, total).proportion_ci(0.9)
    return f"{count} of {total}, {count / total:.0%} ({low:.0%}-{high:.0%})"
