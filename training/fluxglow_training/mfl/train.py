"""Training a flux-leakage model."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits
from xgboost import XGBRegressor

from fluxglow.methods.mfl import features, glcm
from fluxglow.methods.mfl.examiner import shape_distance
from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.reference import reference_values
from fluxglow.methods.mfl.settings import DIMENSIONS, Dimension, Familiar, MflSettings, Range
from fluxglow.progress import track
from fluxglow.text import printable
from fluxglow_training.datasets.samples import MflDataset, MflSample
from fluxglow_training.export import Trained
from fluxglow_training.mfl.calibrate import FOLDS, Choice, choose, specimen_folds
from fluxglow_training.mfl.figures import Figures, sizing_figures, sizing_line
from fluxglow_training.mfl.sizers import Examples, Learner, boosted, on_columns
from fluxglow_training.mfl.smooth import COMPONENTS, principal_axes
from fluxglow_training.mfl.survey import Survey, survey
from fluxglow_training.mfl.suspects import GROSS, MOST_SHARE, SUSPECT, grossest, misses
from fluxglow_training.mfl.usable import UNBOUNDED

# William et al. (2023): the features that DPGWO drops (Table 14), and the tuned settings (Table 9).
PAPER_DROPS = {
    "length": ("ETR", "CST", "CN", "AC", "DE"),
    "width": ("CST", "ID", "AC", "IMC1", "IDN"),
    "depth": ("ETR", "CN", "AC", "IMC1", "IDN"),
}
PAPER_SETTINGS: tuple[dict[str, Any], ...] = (
    {"booster": "gblinear", "n_estimators": 500, "base_score": 1.0, "learning_rate": 0.05},
    {"booster": "gblinear", "n_estimators": 1500, "base_score": 0.75, "learning_rate": 0.15},
    {"booster": "gbtree", "n_estimators": 100, "base_score": 1.0, "learning_rate": 0.05},
)
SIZE_MARGIN = 0.08  # of the trained range, beyond each end
STRENGTH_MARGIN = 1.3  # a factor
SHAPE_MARGIN = 1.6  # a factor
MISFIT_MARGIN = 3.0  # a factor, on the 95th percentile


def _dimension(sizes: Floats, choice: Choice) -> Dimension:
    low, high = float(sizes.min()), float(sizes.max())
    margin = SIZE_MARGIN * (high - low)
    return Dimension(trained=(low, high), trusted=(low - margin, high + margin), spread=choice.spread)


def _familiar(table: Survey) -> Familiar:
    shapes = table.rows[:, features.SHAPE_COLUMNS]
    unlimited = Familiar(
        strength=(table.strengths.min() / STRENGTH_MARGIN, table.strengths.max() * STRENGTH_MARGIN),
        misfit=(MISFIT_MARGIN * np.quantile(table.misfits, 0.95, axis=0)).tolist(),
        centre=shapes.mean(axis=0).tolist(),
        axes=principal_axes(shapes, min(COMPONENTS, len(shapes) // 6)).tolist(),
        distance=0,
    )
    distance = SHAPE_MARGIN * float(shape_distance(unlimited, table.rows).max())
    return unlimited.model_copy(update={"distance": distance})


def _baseline(table: Survey) -> dict[str, Range]:
    """Narrower than what is usable, so that the drift alarm comes before the refusals."""
    baseline = {}
    for name in ("noise", "level"):
        low, high = np.quantile(table.measures[name], [0.05, 0.95])
        least, most = table.usable.ranges[name]
        baseline[name] = (float(low + min(least - low, 0) / 3), float(high + max(most - high, 0) / 3))
    reviewed = (len(table.left_out) + len(table.held_up)) / len(table.dataset.samples)
    return baseline | {
        "candidates": (0.0, max(table.measures["candidates"]) + 1.0),
        "review_rate": (0.0, min(1.0, 2 * reviewed + 0.1)),
    }


def _named(samples: Sequence[MflSample]) -> str:
    return ", ".join(printable(s.image.name) for s in samples[:5]) + (" and more" if samples[5:] else "")


def _warnings(table: Survey) -> list[str]:
    lines = [printable(f"Left out {s.image.name}: {cause}") for s, cause in list(table.left_out.items())[:5]]
    if len(table.left_out) > 5:
        lines.append(f"Left out {len(table.left_out) - 5} more scans that a station would send to review.")
    if table.missed:
        lines.append(
            f"WARNING: {len(table.missed)} labelled flaws show no signal and pass: {_named(table.missed)}"
        )
    if table.held_up:
        lines.append(f"{len(table.held_up)} scans labelled sound show a signal: {_named(table.held_up)}")
    if not any(sample.sound for sample in table.dataset.samples):
        lines.append("No scan shows sound wall: the threshold rests on the noise alone. Evaluate on some.")
    if table.usable.ranges["repeats"][1] == UNBOUNDED:
        lines.append("WARNING: the readings are too coarse to show noise, so a dead sensor may go unseen.")
    if table.usable.ranges["railed"][1]:
        lines.append(
            "WARNING: many scans reach the end of their range. Stretched or clipped ones lose depth."
        )
    return lines


def _check_label(sample: MflSample, name: str, estimate: float) -> str:
    return (
        f"Check the label of {_named([sample])}: its {name} is {getattr(sample, f'{name}_mm'):g} mm, "
        f"but its signal says {estimate:.3g}."
    )


def _doubtful(table: Survey, chosen: dict[str, Choice]) -> Iterator[str]:
    """For each dimension, the label still trained on that fits worst, if it is suspect."""
    for name, choice in chosen.items():
        errors = misses(table.targets[name], choice)
        if errors[at := int(errors.argmax())] >= SUSPECT:
            yield _check_label(table.samples[at], name, choice.estimates[at]) + " It was trained on."


def _fit(table: Survey, learners: Mapping[str, Learner], seed: int) -> dict[str, Choice]:
    folds, targets = specimen_folds(table.specimens, FOLDS, seed), table.targets
    with threadpool_limits(1):  # the matrices are small: more threads are slower, and change the last digits
        return {
            name: choose(
                learners[name], Examples(table.rows, table.lift, targets[name]), table.strengths, folds
            )
            for name in track(DIMENSIONS, "Fitting sizes")
        }


def _said(table: Survey, chosen: dict[str, Choice]) -> Floats:
    """The estimate of each dimension, for each flaw."""
    return np.array([choice.sizer.predict(table.rows) for choice in chosen.values()])


def _gaps(table: Survey, chosen: dict[str, Choice]) -> Floats:
    """The log of the factor between each of those estimates and its label."""
    return np.asarray(np.abs(np.log(np.maximum(_said(table, chosen), 1e-9) / list(table.targets.values()))))


def _fit_trusted(
    whole: Survey, learners: Mapping[str, Learner], seed: int
) -> tuple[Survey, Survey, dict[str, Choice]]:
    """The flaws kept, those whose labels are grossly wrong, and the sizers fitted without the latter."""
    kept = every = np.arange(len(whole.samples))
    while True:
        table = whole.only(kept)
        chosen = _fit(table, learners, seed)
        room = int(MOST_SHARE * len(every)) - (len(every) - len(kept))
        gross = grossest(table.targets, chosen)[:room]
        if not len(gross):
            break
        kept = np.delete(kept, gross)
    wrong = np.setdiff1d(every, kept)
    if len(wrong):
        # A true label can look wrong while a mistyped one is in the fit.
        cleared = _gaps(whole.only(wrong), chosen).max(axis=0) < np.log(GROSS)
        if cleared.any():
            wrong = wrong[~cleared]
            table = whole.only(np.setdiff1d(every, wrong))
            chosen = _fit(table, learners, seed)
    return table, whole.only(wrong), chosen


def _count_in(suspects: Survey, chosen: dict[str, Choice], figures: dict[str, Figures]) -> list[str]:
    """Names the `suspects` and adds the errors with them to `figures`, as their labels may be right."""
    said = _said(suspects, chosen)
    labels = np.array(list(suspects.targets.values()))
    kept = len(chosen["depth"].estimates)
    for name, errors in zip(DIMENSIONS, said - labels, strict=True):
        squares = kept * (figures[name]["rmse"] or 0) ** 2 + errors @ errors
        figures[name]["rmse_with_suspects"] = float(np.sqrt(squares / (kept + len(errors))))
    counted = ", ".join(f"{name} {figures[name]['rmse_with_suspects']:.3f}" for name in DIMENSIONS)
    worst = _gaps(suspects, chosen).argmax(axis=0)
    return [
        f"WARNING: {len(worst)} of {kept + len(worst)} flaws left out as mislabelled, from the model "
        f"and the figures above. If their labels are right, the RMSE in mm is: {counted}.",
        *(
            _check_label(sample, DIMENSIONS[worst[row]], said[worst[row], row]) + " It was left out."
            for row, sample in enumerate(suspects.samples)
        ),
    ]


def train_from(whole: Survey, learners: Mapping[str, Learner], seed: int, variant: str) -> Trained:
    """A model with, for each dimension, the best of its learner's sizers, and intervals round it."""
    table, suspects, chosen = _fit_trusted(whole, learners, seed)
    targets = table.targets
    figures = {
        name: sizing_figures(targets[name], c.estimates, c.estimates - c.halves, c.estimates + c.halves)
        for name, c in chosen.items()
    }
    settings = MflSettings(
        usable=table.usable,
        signature=table.signature,
        detection=table.detection,
        texture=table.texture,
        features=list(features.NAMES),
        reference=reference_values(table.signature, table.texture).tolist(),
        familiar=_familiar(table),
        wall_mm=table.dataset.wall_mm,
        **{name: _dimension(targets[name], choice) for name, choice in chosen.items()},
    )
    counts = {"flaws": len(table.samples), "missed": len(table.missed), "left_out": len(table.left_out)}
    counts["suspect_labels"] = len(suspects.samples)
    summary = [
        f"Sizing {len(table.samples)} flaws, in {FOLDS}-fold cross-validation by specimen:",
        *(f"  {sizing_line(name, figures[name])} ({chosen[name].name})" for name in DIMENSIONS),
        f"The weakest flaw's signal is {table.strengths.min() / table.detection.threshold:.1f} times the "
        "detection threshold.",
        *_warnings(table),
        *(_count_in(suspects, chosen, figures) if suspects.samples else []),
        *_doubtful(table, chosen),
    ]
    return Trained(
        variant,
        settings,
        {name: choice.sizer.export(table.rows) for name, choice in chosen.items()},
        _baseline(table),
        counts | {name: figures[name] | {"model": chosen[name].name} for name in DIMENSIONS},
        summary,
    )


def _paper_learner(dimension: str, seed: int) -> Learner:
    columns = [index for index, name in enumerate(glcm.NAMES) if name not in PAPER_DROPS[dimension]]
    return on_columns(
        {
            f"{settings['booster']}, {settings['n_estimators']} rounds": (
                columns,
                XGBRegressor(**settings, random_state=seed, n_jobs=1),
            )
            for settings in PAPER_SETTINGS
        }
    )


def train_mfl(dataset: MflDataset, seed: int, *, paper: bool) -> Trained:
    learners = {name: _paper_learner(name, seed) if paper else boosted(seed) for name in DIMENSIONS}
    return train_from(survey(dataset), learners, seed, "paper" if paper else "default")
