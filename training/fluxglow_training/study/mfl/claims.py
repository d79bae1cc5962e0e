"""What the flux-leakage study's findings say of the paper's claims."""

import numpy as np

from fluxglow_training.study.lab import Array
from fluxglow_training.study.mfl.experiments import Cracks, MflFindings
from fluxglow_training.study.mfl.indicators import friedman, wilcoxon
from fluxglow_training.study.mfl.models import MODELS
from fluxglow_training.study.mfl.optimisers import OPTIMISERS
from fluxglow_training.study.mfl.problem import rmse
from fluxglow_training.study.noise import Difference, rmse_difference
from fluxglow_training.study.output import Answer, listed

UNIMPORTANT = ("ETR", "CST", "ID", "AC", "IDN")  # the paper's Table 15
SIGNIFICANT = 0.05
HELD, NOISE, FAILED = "Held", "Not shown (within noise)", "Did not hold"


def _mm(difference: Difference) -> str:
    return difference.spelled("+.3f", " mm")


def _verdict(outcomes: dict[str, str]) -> str:
    """Such as: Held for length. Did not hold for width and depth."""
    kinds = dict.fromkeys(outcomes.values())
    return " ".join(
        f"{kind} for {listed(name for name, each in outcomes.items() if each == kind)}." for kind in kinds
    )


def _lower_is_claimed(differences: dict[str, Difference]) -> str:
    return _verdict({name: each.says(HELD, NOISE, FAILED) for name, each in differences.items()})


def _chosen(cracks: Cracks, findings: dict[str, MflFindings], seed: int) -> Answer:
    parts, evidence = [], []
    for name, found in findings.items():
        choice, errors, sizes = found.choices[found.chosen], found.errors[found.chosen], cracks.sizes[name]
        error = rmse_difference(errors, np.zeros_like(errors), cracks.specimens[cracks.untouched], seed)
        guess = rmse(sizes[cracks.untouched] - sizes[~cracks.untouched].mean())
        parts.append(f"{error.value:.3g} mm in {name}")
        evidence.append(
            f"{name}: {choice}, {error.low:.3g} to {error.high:.3g} mm (95% interval). It had "
            f"{choice.inner_rmse:.3g} on the inner folds. Always guessing the mean gives {guess:.3g}."
        )
    count = cracks.untouched.sum()
    return Answer(
        f"On {count} untouched images, the chosen models have an RMSE of {listed(parts)}.", evidence
    )


def _six_models(cracks: Cracks, findings: dict[str, MflFindings], seed: int) -> Answer:
    gaps, evidence = {}, []
    for name, found in findings.items():
        errors = found.taguchi.model_errors
        _, rival = min((rmse(errors[model]), model) for model in MODELS if model != "XGB")
        gaps[name] = rmse_difference(errors["XGB"], errors[rival], cracks.specimens[~cracks.untouched], seed)
        evidence.append(
            f"{name}: its inner RMSE against the best other, {MODELS[rival]}, is {_mm(gaps[name])}."
        )
    return Answer(f"Claim: XGBoost is the best of the six models. {_lower_is_claimed(gaps)}", evidence)


def rivalry(found: MflFindings) -> dict[str, tuple[float, float]]:
    """For each rival, DPGWO's lead in inner RMSE, and the p-value corrected for the three comparisons."""
    costs = dict(zip(OPTIMISERS, found.contest.cost("rmse_inner").T, strict=True))
    ours = costs.pop("DPGWO")
    return {
        rival: (float(np.mean(theirs - ours)), min(1.0, len(costs) * wilcoxon(ours, theirs)))
        for rival, theirs in costs.items()
    }


def _standing(lead: float, p: float) -> str:
    return "is within noise of" if p >= SIGNIFICANT else "beats" if lead > 0 else "loses to"


def _optimisers(findings: dict[str, MflFindings]) -> Answer:
    outcomes, beats_chance, evidence = {}, [], []
    for name, found in findings.items():
        standings = {rival: _standing(*result) for rival, result in rivalry(found).items()}
        claimed = {standings["MFO"], standings["GWO"]}
        outcomes[name] = FAILED if "loses to" in claimed else HELD if claimed == {"beats"} else NOISE
        beats_chance += [name] if standings["random"] == "beats" else []
        told = listed(f"{standing} {rival}" for rival, standing in standings.items())
        _, p = friedman(found.contest.cost("rmse_inner"))
        evidence.append(f"{name}: in inner RMSE it {told}. Over all four, Friedman's p is {p:.2g}.")
    control = f"It beats random search for {listed(beats_chance) if beats_chance else 'no dimension'}."
    return Answer(f"Claim: DPGWO beats MFO and GWO. {_verdict(outcomes)} {control}", evidence)


def _fewer_features(cracks: Cracks, findings: dict[str, MflFindings], seed: int) -> Answer:
    specimens = cracks.specimens[cracks.untouched]
    gaps = {
        name: rmse_difference(found.errors["DPGWO"], found.unselected, specimens, seed)
        for name, found in findings.items()
    }
    return Answer(
        f"Claim: DPGWO's subset sizes better than all the features. {_lower_is_claimed(gaps)}",
        [f"{name}: it changes the untouched RMSE by {_mm(gap)}." for name, gap in gaps.items()],
    )


def dropped(cracks: Cracks, found: MflFindings) -> Array:
    """For each feature, the share of DPGWO's runs whose best subset leaves it out."""
    subsets = [run.subsets[run.best] for run in found.contest.of("DPGWO")]
    return np.array([np.mean([i not in subset for subset in subsets]) for i in range(len(cracks.names))])


def _unimportant(cracks: Cracks, findings: dict[str, MflFindings]) -> Answer:
    shares = np.mean([dropped(cracks, found) for found in findings.values()], axis=0)
    most = [cracks.names[index] for index in np.argsort(-shares, kind="stable")[: len(UNIMPORTANT)]]
    shared = len(set(most) & set(UNIMPORTANT))
    return Answer(
        f"Claim: {listed(UNIMPORTANT)} matter least. {HELD if shared >= 4 else FAILED}.",
        [f"DPGWO drops {listed(most)} most often, which is {shared} of the paper's five."],
    )


def _selection_bias(cracks: Cracks, findings: dict[str, MflFindings], seed: int) -> Answer:
    parts, evidence = [], []
    for name, found in findings.items():
        claimed, fresh = found.selection_bias.claimed, found.selection_bias.fresh
        gap = rmse_difference(claimed, fresh, cracks.specimens, seed)
        parts.append(
            f"{found.selection_bias.understated:.0%} for {name}{gap.says('', ' (within noise)', '')}"
        )
        evidence.append(
            f"{name}: {rmse(claimed):.3f} mm against {rmse(fresh):.3f} on fresh images, or {_mm(gap)}."
        )
    return Answer(
        f"Choosing on the test set, as the paper does, understates the RMSE by {listed(parts)}.", evidence
    )


def conclusion(cracks: Cracks, findings: dict[str, MflFindings], seed: int) -> list[Answer]:
    return [
        _chosen(cracks, findings, seed),
        _six_models(cracks, findings, seed),
        _optimisers(findings),
        _fewer_features(cracks, findings, seed),
        _unimportant(cracks, findings),
        _selection_bias(cracks, findings, seed),
    ]
