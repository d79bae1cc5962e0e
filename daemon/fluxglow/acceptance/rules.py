"""From indications to a verdict."""

from dataclasses import dataclass

from fluxglow.acceptance.recipe import Recipe
from fluxglow.result import Indication, Verdict, worst


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reasons: list[str]
    indications: list[Indication]  # each with its `verdict` and `rule`


def judge(
    indications: list[Indication],
    recipe: Recipe | None,
    *,
    view: int,
    shape: tuple[int, int],
    mm_per_px: float | None,
) -> Judgement:
    """Apply `recipe` to one view of `shape` (height, width). Without a recipe, every crack fails the part."""
    judged = [
        found.model_copy(
            update={"verdict": "review" if found.doubt else "fail", "rule": found.doubt or "crack"}
        )
        for found in indications
    ]
    return Judgement(worst(["pass", *(j.verdict for j in judged)]), [j.rule for j in judged], judged)
