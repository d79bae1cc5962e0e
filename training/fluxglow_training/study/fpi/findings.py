"""What the penetrant study found, and what that says of the paper's claims."""

from dataclasses import dataclass

from fluxglow_training.fpi.table import RegionTable
from fluxglow_training.study.fpi.comparison import PAPER_RATE, Outcome
from fluxglow_training.study.fpi.deploy import Forests
from fluxglow_training.study.fpi.rotation import Plan, Rotation
from fluxglow_training.study.fpi.variants import FULL, REDUCED, RESEEDED, RETRAINED, SPLIT_LEARNERS, WEIGHTED
from fluxglow_training.study.noise import Difference
from fluxglow_training.study.output import Answer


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


def _full_forest(findings: Findings) -> Answer:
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


def _reduced(findings: Findings) -> Answer:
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


def _no_help(findings: Findings, what: str, name: str) -> Answer:
    gain = findings.outcomes[name].gain
    verdict = gain.says("Held: it does harm.", "Held: the change is within noise.", "Did not hold: it gains.")
    return Answer(
        f"Claim: {what} does not help. {verdict}",
        [f"{name} changes the score by {points(gain)}.", _tally(findings, name.partition("-")[0])],
    )


def _learners(findings: Findings) -> Answer:
    gain = findings.outcomes[SPLIT_LEARNERS].gain
    verdict = gain.says("does worse than", "is within noise of", "does better than")
    return Answer(
        f"A choice of four split learners {verdict} stumps alone.",
        [f"It changes the score by {points(gain)}."],
    )


def conclusion(findings: Findings) -> list[Answer]:
    return [
        _full_forest(findings),
        _reduced(findings),
        _no_help(findings, "weighting the trees", WEIGHTED),
        _no_help(findings, "retraining poor trees", RETRAINED),
        _learners(findings),
    ]
