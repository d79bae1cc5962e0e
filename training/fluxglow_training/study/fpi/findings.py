"""What the penetrant study found, and what that says of the paper's claims."""

from dataclasses import dataclass

from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.study.fpi.comparison import PAPER_RATE, Outcome
from fluxglow_training.study.fpi.deploy import Forests
from fluxglow_training.study.fpi.rotation import Plan, Rotation
from fluxglow_training.study.fpi.variants import FULL, REDUCED, RESEEDED, RETRAINED, SPLIT_LEARNERS, WEIGHTED
from fluxglow_training.study.noise import Difference


@dataclass(frozen=True)
class Findings:
    plan: Plan
    table: RegionTable
    groups: list[set[str]]
    rotations: list[Rotation]
    outcomes: dict[str, Outcome]
    over_blind_half: Difference  # the better half by F2 against any half
    forests: Forests


def points(difference: Difference) -> str:
    return difference.spelled("+.1f", " points")


def _tally(findings: Findings, family: str) -> str:
    gains = [outcome.gain for name, outcome in findings.outcomes.items() if name.startswith(family)]
    better, worse = sum(gain.low > 0 for gain in gains), sum(gain.high < 0 for gain in gains)
    return f"Of all {len(gains)} {family} forests, {better} did better and {worse} worse beyond noise."


def conclusion(findings: Findings) -> list[str]:
    full, spent = findings.outcomes[FULL], findings.forests.milliseconds
    found, cracks = full.pooled.found_at(PAPER_RATE), len(full.pooled.cracks)
    reduced, weighted, retrained, learners, reseeded = (
        findings.outcomes[name].gain for name in (REDUCED, WEIGHTED, RETRAINED, SPLIT_LEARNERS, RESEEDED)
    )
    helps = ("It does worse.", "No gain is shown.", "Yes.")
    no_gain = ("Held.", "Held.", "Did not hold.")
    return [
        f"The full forest of {findings.plan.trees} trees finds {found} of {cracks} cracks "
        f"({found / cracks:.0%}) at {PAPER_RATE} false calls an image; the paper's found 76% of its own. The "
        f"FROC score is {full.score:.1f} of 100, and another seed alone moves it by {points(reseeded)}.",
        f"Claim: the worse half of the trees by F2 can go. {reduced.says('Did not hold.', 'Held.', 'Held.')} "
        f"Dropping them changes the score by {points(reduced)}, and the forest takes "
        f"{spent[REDUCED]:.2f} ms an image in place of {spent[FULL]:.2f}. {_tally(findings, 'reduced')}",
        f"Claim: weighting the trees does not help. {weighted.says(*no_gain)} With n = 4 it changes the "
        f"score by {points(weighted)}. {_tally(findings, 'weighted')}",
        f"Claim: retraining poor trees does not help. {retrained.says(*no_gain)} Replacing the worse half by "
        f"F2 changes the score by {points(retrained)}. {_tally(findings, 'retrained')}",
        f"Does choosing the half by F2 beat taking any half? {findings.over_blind_half.says(*helps)} The "
        f"difference is {points(findings.over_blind_half)}.",
        f"Does a choice of four split learners beat stumps alone? {learners.says(*helps)} The difference is "
        f"{points(learners)}.",
    ]
