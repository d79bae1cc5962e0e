"""What the penetrant study found, and what that says of the paper's claims."""

from dataclasses import dataclass
from typing import Any

from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.study.fpi.comparison import PAPER_RATE, StudyOutcome
from fluxglow_training.study.fpi.deploy import Forests
from fluxglow_training.study.fpi.rotation import Rotation, RotationPlan
from fluxglow_training.study.fpi.variants import FULL, REDUCED, RESEEDED, RETRAINED, SPLIT_LEARNERS, WEIGHTED
from fluxglow_training.study.noise import Difference
from fluxglow_training.study.output import Answer

BY_CHANCE = 0.2  # up to this share of a family may gain by luck, since its forests share most of their trees


@dataclass(frozen=True)
class FpiFindings:
    plan: RotationPlan
    table: RegionTable
    groups: list[set[str]]
    rotations: list[Rotation]
    outcomes: dict[str, StudyOutcome]
    over_blind_half: Difference  # the better half by F2 against any half
    forests: Forests
    validation: dict[str, dict[str, Any]]  # of each model, at the thresholds that it was given


def points(difference: Difference) -> str:
    return difference.spelled("+.1f", " points")


def _beyond_noise(findings: FpiFindings, family: str) -> tuple[int, int, int]:
    """How many of the family did better than the full forest, how many worse, and how many there are."""
    gains = [outcome.gain for name, outcome in findings.outcomes.items() if name.startswith(family)]
    return sum(gain.low > 0 for gain in gains), sum(gain.high < 0 for gain in gains), len(gains)


def _tally(findings: FpiFindings, family: str) -> str:
    better, worse, count = _beyond_noise(findings, family)
    return f"Of all {count} {family} forests, {better} did better and {worse} worse beyond noise."


def _full_forest(findings: FpiFindings) -> Answer:
    full = findings.outcomes[FULL]
    found, cracks = full.pooled.found_at(PAPER_RATE), len(full.pooled.cracks)
    return Answer(
        f"The full forest finds {found} of {cracks} cracks ({found / cracks:.0%}) at {PAPER_RATE} false "
        "calls an image. The paper's found 76% on its own plates.",
        [
            f"Its FROC score is {full.score:.1f} of 100. Changes below are in points of that score.",
            f"Another seed alone moves it by {points(findings.outcomes[RESEEDED].gain)}.",
        ],
    )


def _reduced(findings: FpiFindings) -> Answer:
    gain, spent = findings.outcomes[REDUCED].gain, findings.forests.milliseconds
    verdict = gain.says(
        "Did not hold: it loses cracks.", "Held: the change is within noise.", "Held: it gains."
    )
    return Answer(
        f"Claim: the worse half of the trees by F2 can be dropped. {verdict}",
        [
            f"Dropping them changes the score by {points(gain)}.",
            f"The forest then takes {spent[REDUCED]:.2f} ms an image in place of {spent[FULL]:.2f}.",
            f"Against half of the trees taken blindly, it scores {points(findings.over_blind_half)}.",
            _tally(findings, "reduced"),
        ],
    )


def _no_help(findings: FpiFindings, what: str, name: str) -> Answer:
    gain, family = findings.outcomes[name].gain, name.partition("-")[0]
    verdict = gain.says("Held: it does harm.", "Held: the change is within noise.", "Did not hold: it gains.")
    better, _, count = _beyond_noise(findings, family)
    if gain.low <= 0 and better > BY_CHANCE * count:
        verdict = f"In doubt: {name} shows no gain, but {better} of the {count} {family} forests do."
    return Answer(
        f"Claim: {what} does not help. {verdict}",
        [f"{name} changes the score by {points(gain)}.", _tally(findings, family)],
    )


def _learners(findings: FpiFindings) -> Answer:
    gain = findings.outcomes[SPLIT_LEARNERS].gain
    verdict = gain.says("does worse than", "is within noise of", "does better than")
    return Answer(
        f"A choice of four split learners {verdict} stumps alone.",
        [f"It changes the score by {points(gain)}."],
    )


def conclusion(findings: FpiFindings) -> list[Answer]:
    return [
        _full_forest(findings),
        _reduced(findings),
        _no_help(findings, "weighting the trees", WEIGHTED),
        _no_help(findings, "retraining poor trees", RETRAINED),
        _learners(findings),
    ]
