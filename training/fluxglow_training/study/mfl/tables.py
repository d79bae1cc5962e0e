"""The flux-leakage study's tables. Each is made for one dimension; its CSV holds all three."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import astuple, dataclass

import numpy as np

from fluxglow_training.study.mfl.anova import anova
from fluxglow_training.study.mfl.claims import dropped, rivalry
from fluxglow_training.study.mfl.decision import RESPONSES, deng, desirability
from fluxglow_training.study.mfl.experiments import Cracks, MflFindings
from fluxglow_training.study.mfl.indicators import friedman
from fluxglow_training.study.mfl.models import MODELS
from fluxglow_training.study.mfl.optimisers import OPTIMISERS, Subset
from fluxglow_training.study.mfl.problem import rmse

Rows = Iterator[Sequence[object]]


@dataclass(frozen=True)
class StudyTable:
    header: tuple[str, ...]
    rows: Callable[[Cracks, MflFindings], Rows]


def _left_out(cracks: Cracks, subset: Subset) -> str:
    return " ".join(name for index, name in enumerate(cracks.names) if index not in subset)


def _features(cracks: Cracks, found: MflFindings) -> Rows:
    yield from zip(cracks.names, *found.taguchi.relevance, dropped(cracks, found), strict=True)


def _models(_: Cracks, found: MflFindings) -> Rows:
    for model, errors in found.taguchi.model_errors.items():
        yield model, MODELS[model], rmse(errors)


def _l16(_: Cracks, found: MflFindings) -> Rows:
    responses = found.taguchi.responses
    scores = np.c_[responses, deng(responses), desirability(responses, responses)]
    for row, setting in enumerate(found.taguchi.settings):
        yield row + 1, *setting, *scores[row]


def _anova(_: Cracks, found: MflFindings) -> Rows:
    for name, response in zip(RESPONSES, found.taguchi.responses.T, strict=True):
        yield from ((name, *source) for source in anova(found.taguchi.settings, response))


def _desirability(_: Cracks, found: MflFindings) -> Rows:
    setting, responses, score = found.taguchi.most_desirable()
    yield *setting, *responses, score


def _tuning(_: Cracks, found: MflFindings) -> Rows:
    for choice in sorted(found.tuning, key=lambda choice: choice.inner_rmse):
        assert not isinstance(choice.model, str)
        yield *astuple(choice.model), *choice.responses


def _runs(cracks: Cracks, found: MflFindings) -> Rows:
    measures = np.column_stack([each.ravel() for each in found.contest.measures.values()])
    for run, row in zip(found.contest.runs, measures, strict=True):
        yield run.optimiser, run.number + 1, len(run.subsets), *row, _left_out(cracks, run.subsets[run.best])


def _pareto(cracks: Cracks, found: MflFindings) -> Rows:
    for run, front in zip(found.contest.runs, found.contest.fronts, strict=True):
        for index in front:
            yield run.optimiser, run.number + 1, *run.responses[index], _left_out(cracks, run.subsets[index])


def _convergence(_: Cracks, found: MflFindings) -> Rows:
    for run in found.contest.runs:
        least = np.minimum.accumulate(run.costs)
        for index in np.flatnonzero(np.diff(least, prepend=np.inf)):
            yield run.optimiser, run.number + 1, index + 1, least[index]


def _friedman(_: Cracks, found: MflFindings) -> Rows:
    for name, values in found.contest.measures.items():
        whole = ~np.isnan(values).any(axis=1)  # a front of under three points has no spacing
        if whole.sum() >= 2:
            ranks, p = friedman(found.contest.cost(name)[whole])
            yield name, int(whole.sum()), *values[whole].mean(axis=0), *ranks, p


def _rivals(_: Cracks, found: MflFindings) -> Rows:
    yield from ((rival, *result) for rival, result in rivalry(found).items())


def _choices(cracks: Cracks, found: MflFindings) -> Rows:
    for stage, choice in found.choices.items():
        mark = "yes" if stage == found.chosen else ""
        yield (
            stage,
            str(choice),
            choice.inner_rmse,
            rmse(found.errors[stage]),
            mark,
            _left_out(cracks, choice.subset),
        )


def _selection_bias(_: Cracks, found: MflFindings) -> Rows:
    yield (
        rmse(found.selection_bias.claimed),
        rmse(found.selection_bias.fresh),
        100 * found.selection_bias.understated,
    )


SETTING = ("selection", "model", "features")
TABLES = {
    "features": StudyTable(("feature", "f_score", "mutual_information", "share_dropped_by_dpgwo"), _features),
    "six-models": StudyTable(("model", "name", "rmse_inner"), _models),
    "l16": StudyTable(("row", *SETTING, *RESPONSES, "deng", "desirability"), _l16),
    "anova": StudyTable(("response", "source", "df", "adj_ss", "adj_ms", "f", "p"), _anova),
    "desirability": StudyTable((*SETTING, *RESPONSES, "desirability"), _desirability),
    "tuning": StudyTable(("booster", "n_estimators", "base_score", "learning_rate", *RESPONSES), _tuning),
    "runs": StudyTable(
        ("optimiser", "run", "evaluations", "rmse_inner", "deng", "igd", "spacing", "left_out"), _runs
    ),
    "pareto": StudyTable(("optimiser", "run", *RESPONSES, "left_out"), _pareto),
    "convergence": StudyTable(("optimiser", "run", "evaluation", "least_rmse_inner"), _convergence),
    "friedman": StudyTable(
        ("measure", "runs", *(f"{kind}_{name}" for kind in ("mean", "rank") for name in OPTIMISERS), "p"),
        _friedman,
    ),
    "rivals": StudyTable(("rival", "dpgwo_lead_mm", "wilcoxon_p_corrected"), _rivals),
    "choices": StudyTable(("stage", "model", "rmse_inner", "rmse_untouched", "chosen", "left_out"), _choices),
    "flattery": StudyTable(("rmse_reported", "rmse_fresh", "understated_percent"), _selection_bias),
}
