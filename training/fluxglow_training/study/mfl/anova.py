"""The regression ANOVA that the paper ran in Minitab on its L16 array."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from statsmodels.formula.api import ols
from statsmodels.stats.anova import anova_lm

from fluxglow_training.study.lab import Array


class Setting(NamedTuple):
    """A row of the array."""

    selection: str  # FSM
    model: str  # MLM
    features: int  # NoF


class AnovaRow(NamedTuple):
    name: str
    df: int
    adj_ss: float
    adj_ms: float | None = None
    f: float | None = None
    p: float | None = None


# An adjusted sum of squares depends on the coding. The published ones need an uncentred count, and
# 0/1 dummies against the alphabetically first level, which is how a formula codes them.
_TERMS = {
    "NoF": "features",
    "FSM": "selection",
    "MLM": "model",
    "NoF*NoF": "I(features ** 2)",
    "NoF*FSM": "features:selection",
    "NoF*MLM": "features:model",
    "FSM*MLM": "selection:model",
}
_EXACT = 1e-20  # an error this small leaves nothing to test against


def _regression(settings: Sequence[Setting], response: Array) -> Any:
    return ols(
        f"response ~ {' + '.join(_TERMS.values())}", pd.DataFrame(settings).assign(response=response)
    ).fit()


def anova(settings: Sequence[Setting], response: Array) -> list[AnovaRow]:
    """A term's adjusted (type III) sum of squares is the rise in the error's when it alone is dropped."""
    fit = _regression(settings, response)
    df, error_df = int(fit.df_model), int(fit.df_resid)
    with np.errstate(divide="ignore", invalid="ignore"):
        table = anova_lm(fit, typ=3).loc[list(_TERMS.values()), ["df", "sum_sq", "F", "PR(>F)"]].fillna(0)
        rows = [(df, fit.ess, fit.fvalue, fit.f_pvalue), *table.to_numpy().tolist()]
    sources = [
        AnovaRow(name, int(own), ss, ss / own, *((f, p) if fit.ssr > _EXACT else ()))
        for name, (own, ss, f, p) in zip(["Regression", *_TERMS], rows, strict=True)
    ]
    return [
        *sources,
        AnovaRow("Error", error_df, fit.ssr, fit.mse_resid),
        AnovaRow("Total", df + error_df, fit.centered_tss),
    ]


def fitted(settings: Sequence[Setting], responses: Array, wanted: Sequence[Setting]) -> Array:
    """What the same regression predicts at `wanted`, which use the levels of `settings`."""
    return np.column_stack(
        [_regression(settings, each).predict(pd.DataFrame(wanted)) for each in responses.T]
    )
