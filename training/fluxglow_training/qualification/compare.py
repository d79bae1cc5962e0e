"""A new model against the one in service, on the same data."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import stats

from fluxglow_training.evaluation import Crack, Evaluation

_CHANCE = 0.05
_SIZING_MARGIN = 1.1


@dataclass(frozen=True)
class Comparison:
    measures: list[tuple[str, float, float]]  # name, old, new
    lost: list[Crack]  # found by the old model alone
    gained: list[Crack]
    newly_passed: list[Path]  # cracked images that the old model held
    worse: list[str]  # the ways in which the new model is; empty if none

    @property
    def conclusion(self) -> str:
        if self.worse:
            return f"The new model is WORSE: {'; '.join(self.worse)}."
        caveat = f", though it misses {len(self.lost)} that the old one found" if self.lost else ""
        return f"The new model is no worse{caveat}."


def _clearly_more(old: Sequence[int], new: Sequence[int]) -> bool:
    """A one-sided sign test on the pairs."""
    change = np.subtract(new, old, dtype=int)
    more, changed = int((change > 0).sum()), np.count_nonzero(change)
    return bool(change.sum() > 0 and stats.binom.sf(more - 1, changed, 0.5) < _CHANCE)


def _counts(evaluation: Evaluation) -> dict[str, list[int]]:
    calls = Counter(call.image for call in evaluation.false_calls)
    return {
        "cracks found": [crack.found for crack in evaluation.cracks],
        "cracked images passed": [image.wrong_pass for image in evaluation.images],
        "good images held up": [not i.cracked and i.verdict != "pass" for i in evaluation.images],
        "false calls": [calls[image.image] for image in evaluation.images],
    }


def _worse_counts(old: dict[str, list[int]], new: dict[str, list[int]]) -> Iterator[str]:
    """Any loss in detection counts. More false alarms count if clear, unless they clearly buy detection."""
    change = {name: sum(new[name]) - sum(old[name]) for name in old}
    bought = _clearly_more(old["cracks found"], new["cracks found"])
    worse = {
        "cracks found": change["cracks found"] < 0,
        "cracked images passed": change["cracked images passed"] > 0,
    }
    for name in ("good images held up", "false calls"):
        worse[name] = not bought and _clearly_more(old[name], new[name])
    return (f"{sum(new[name])} {name}, against {sum(old[name])}" for name in worse if worse[name])


def _errors(evaluation: Evaluation, dimension: str) -> dict[int, float]:
    sized = ((index, crack.sizes.get(dimension)) for index, crack in enumerate(evaluation.cracks))
    return {index: abs(row[1] - row[0]) for index, row in sized if row}


def _sizing(old: Evaluation, new: Evaluation) -> Iterator[tuple[str, float, float, bool]]:
    """RMSE on the flaws that both models found, and whether the new one's is clearly larger."""
    for dimension in (name for name in new.sizing if name in old.sizing):
        before, after = _errors(old, dimension), _errors(new, dimension)
        pairs = np.array([(before[index], after[index]) for index in before if index in after])
        if len(pairs):
            was, now = np.sqrt((pairs**2).mean(axis=0)).tolist()
            worse = now > _SIZING_MARGIN * was
            worse = worse and stats.wilcoxon(pairs[:, 0], pairs[:, 1], alternative="less").pvalue < _CHANCE
            yield f"{dimension} RMSE, mm", was, now, bool(worse)


def compare(old: Evaluation, new: Evaluation) -> Comparison:
    before, after, sizing = _counts(old), _counts(new), list(_sizing(old, new))
    cracks = list(zip(old.cracks, new.cracks, strict=True))
    passed = zip(new.images, before["cracked images passed"], after["cracked images passed"], strict=True)
    return Comparison(
        [(name, sum(before[name]), sum(after[name])) for name in before] + [row[:3] for row in sizing],
        lost=[now for was, now in cracks if was.found and not now.found],
        gained=[now for was, now in cracks if now.found and not was.found],
        newly_passed=[image.image for image, was, now in passed if now and not was],
        worse=[
            *_worse_counts(before, after),
            *(f"{name} is {now:.3g}, against {was:.3g}" for name, was, now, worse in sizing if worse),
        ],
    )
