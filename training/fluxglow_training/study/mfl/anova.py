"""The regression ANOVA that the paper ran in Minitab on its L16 array."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from fluxglow_training.study.lab import Array


class Setting(NamedTuple):
    """A row of the array."""

    selection: str  # FSM
    model: str  # MLM
    features: int  # NoF


class Source(NamedTuple):
    name: str
    df: int
    adj_ss: float
    adj_ms: float | None = None
    f: float | None = None
    p: float | None = None


def _dummies(levels: Sequence[str]) -> Array:
    return np.array([[level == name for name in sorted(set(levels))[1:]] for level in levels], dtype=float)


def _terms(settings: Sequence[Setting]) -> dict[str, Array]:
    # An adjusted sum of squares depends on the coding. The published ones need an uncentred count, and
    # 0/1 dummies against the alphabetically first level.
    count = np.array([[each.features] for each in settings], dtype=float)
    selection = _dummies([each.selection for each in settings])
    model = _dummies([each.model for each in settings])
    return {
        "NoF": count,
        "FSM": selection,
        "MLM": model,
        "NoF*NoF": count**2,
        "NoF*FSM": count * selection,
        "NoF*MLM": count * model,
        "FSM*MLM": selection * model,
    }


def _design(terms: dict[str, Array], without: str = "") -> Array:
    kept = [columns for name, columns in terms.items() if name != without]
    return np.hstack([np.ones((len(kept[0]), 1)), *kept])


def _residual_ss(design: Array, response: Array) -> float:
    return float(((response - design @ np.linalg.lstsq(design, response)[0]) ** 2).sum())


def anova(settings: Sequence[Setting], response: Array) -> list[Source]:
    """A term's adjusted sum of squares is the rise in the error's when that term alone is dropped."""
    terms = _terms(settings)
    error_ss = _residual_ss(_design(terms), response)
    total_ss = float(((response - response.mean()) ** 2).sum())
    model_df = sum(columns.shape[1] for columns in terms.values())
    error_df = len(response) - 1 - model_df

    def tested(name: str, df: int, ss: float) -> Source:
        if error_ss <= 1e-20:  # an exact fit leaves nothing to test against
            return Source(name, df, ss, ss / df)
        f = ss / df / (error_ss / error_df)
        return Source(name, df, ss, ss / df, f, float(stats.f.sf(f, df, error_df)))

    rises = {name: max(_residual_ss(_design(terms, name), response) - error_ss, 0) for name in terms}
    return [
        tested("Regression", model_df, total_ss - error_ss),
        *(tested(name, terms[name].shape[1], rise) for name, rise in rises.items()),
        Source("Error", error_df, error_ss, error_ss / error_df),
        Source("Total", len(response) - 1, total_ss),
    ]


def fitted(settings: Sequence[Setting], responses: Array, wanted: Sequence[Setting]) -> Array:
    """What the same regression predicts at `wanted`, which use the levels of `settings`."""
    design = _design(_terms([*settings, *wanted]))
    return np.asarray(design[len(settings) :] @ np.linalg.lstsq(design[: len(settings)], responses)[0])
