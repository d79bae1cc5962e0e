"""What the flux-leakage study's findings say of the paper's claims."""

from collections.abc import Iterable

import numpy as np

from fluxglow_training.study.lab import Array
from fluxglow_training.study.mfl.experiments import Cracks, Findings
from fluxglow_training.study.mfl.indicators import friedman, wilcoxon
from fluxglow_training.study.mfl.models import MODELS
from fluxglow_training.study.mfl.optimisers import OPTIMISERS
from fluxglow_training.study.mfl.problem import rmse
from fluxglow_training.study.noise import Difference, rmse_difference
from fluxglow_training.study.output import listed

UNIMPORTANT = ("ETR", "CST", "ID", "AC", "IDN")  # the paper's Table 15
SIGNIFICANT = 0.05


def _mm(difference: Difference) -> str:
    return difference.spelled("+.3f", " mm")


def _verdict(outcomes: dict[str, str]) -> str:
    """Such as "Held for length. Not shown for width and depth." """
    kinds = dict.fromkeys(outcomes.values())
    return " ".join(
        f"{kind} for {listed(name for name, each in outcomes.items() if each == kind)}." for kind in kinds
    )


def _lower_is_claimed(differences: dict[str, Difference]) -> str:
    return _verdict({name: d.says("Held", "Not shown", "Did not hold") for name, d in differences.items()})


def _each(parts: Iterable[str]) -> str:
    return "; ".join(parts) + "."


def _chosen(cracks: Cracks, findings: dict[str, Findings]) -> str:
    parts = (
        f"{name} {rmse(found.errors[found.chosen]):.3f} mm, where the sizes themselves deviate by "
        f"{cracks.sizes[name].std():.3f}, with {found.choices[found.chosen]}"
        for name, found in findings.items()
    )
    return (
        f"The models chosen on inner folds have these RMSEs on {cracks.untouched.sum()} untouched images: "
        + _each(parts)
    )


def _six_models(cracks: Cracks, findings: dict[str, Findings], seed: int) -> str:
    rivals, gaps = {}, {}
    for name, found in findings.items():
        errors = found.taguchi.model_errors
        rivals[name] = min((rmse(errors[model]), model) for model in MODELS if model != "XGB")[1]
        gaps[name] = rmse_difference(
            errors["XGB"], errors[rivals[name]], cracks.specimens[~cracks.untouched], seed
        )
    parts = (f"{name}, {_mm(gap)} against {MODELS[rivals[name]]}" for name, gap in gaps.items())
    return (
        f"Claim: XGBoost is the best of the six models. {_lower_is_claimed(gaps)} Its inner RMSE less that "
        f"of the best other: {_each(parts)}"
    )


def rivalry(found: Findings) -> dict[str, tuple[float, float]]:
    """For each rival, DPGWO's lead in inner RMSE, and the p-value corrected for the three comparisons."""
    costs = dict(zip(OPTIMISERS, found.contest.cost("rmse_inner").T, strict=True))
    ours = costs.pop("DPGWO")
    return {
        rival: (float(np.mean(theirs - ours)), min(1.0, len(costs) * wilcoxon(ours, theirs)))
        for rival, theirs in costs.items()
    }


def _optimisers(findings: dict[str, Findings]) -> str:
    outcomes, parts = {}, []
    for name, found in findings.items():
        leads = {rival: lead for rival, (lead, p) in rivalry(found).items() if p < SIGNIFICANT}
        beaten, better = [r for r in leads if leads[r] > 0], [r for r in leads if leads[r] < 0]
        outcomes[name] = (
            "Did not hold" if better else "Held" if {"MFO", "GWO"} <= set(beaten) else "Not shown"
        )
        level = [rival for rival in rivalry(found) if rival not in leads]
        standings = {"beats": beaten, "loses to": better, "is within noise of": level}
        standing = ", and ".join(f"{verb} {listed(rivals)}" for verb, rivals in standings.items() if rivals)
        parts.append(
            f"for {name} it {standing} (Friedman p = {friedman(found.contest.cost('rmse_inner'))[1]:.2g})"
        )
    return f"Claim: DPGWO beats MFO and GWO. {_verdict(outcomes)} In inner RMSE, {_each(parts)}"


def _fewer_features(cracks: Cracks, findings: dict[str, Findings], seed: int) -> str:
    specimens = cracks.specimens[cracks.untouched]
    gaps = {
        name: rmse_difference(found.errors["DPGWO"], found.unselected, specimens, seed)
        for name, found in findings.items()
    }
    return (
        f"Claim: DPGWO's subset sizes better than all the features. {_lower_is_claimed(gaps)} It changes "
        f"the untouched RMSE by: {_each(f'{name} {_mm(gap)}' for name, gap in gaps.items())}"
    )


def dropped(cracks: Cracks, found: Findings) -> Array:
    """For each feature, the share of DPGWO's runs whose best subset leaves it out."""
    subsets = [run.subsets[run.best] for run in found.contest.of("DPGWO")]
    return np.array([np.mean([i not in subset for subset in subsets]) for i in range(len(cracks.names))])


def _unimportant(cracks: Cracks, findings: dict[str, Findings]) -> str:
    shares = np.mean([dropped(cracks, found) for found in findings.values()], axis=0)
    most = [cracks.names[index] for index in np.argsort(-shares, kind="stable")[: len(UNIMPORTANT)]]
    shared = len(set(most) & set(UNIMPORTANT))
    return (
        f"Claim: {listed(UNIMPORTANT)} matter least. {'Held' if shared >= 4 else 'Did not hold'}. "
        f"DPGWO drops {listed(most)} most often, which is {shared} of the paper's five."
    )


def flattered(cracks: Cracks, found: Findings, seed: int) -> Difference:
    return rmse_difference(found.flattery.claimed, found.flattery.fresh, cracks.specimens, seed)


def _flattery(cracks: Cracks, findings: dict[str, Findings], seed: int) -> str:
    parts = (
        f"{name} {rmse(found.flattery.claimed):.3f} against {rmse(found.flattery.fresh):.3f}, "
        f"or {_mm(flattered(cracks, found, seed))}"
        for name, found in findings.items()
    )
    return (
        "With features chosen on the test set, as in the paper, the RMSE reported against that on fresh "
        f"images is: {_each(parts)}"
    )


def conclusion(cracks: Cracks, findings: dict[str, Findings], seed: int) -> list[str]:
    return [
        _chosen(cracks, findings),
        _six_models(cracks, findings, seed),
        _optimisers(findings),
        _fewer_features(cracks, findings, seed),
        _unimportant(cracks, findings),
        _flattery(cracks, findings, seed),
    ]
