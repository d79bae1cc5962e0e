"""Training a flux-leakage model."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any, cast

import numpy as np
from threadpoolctl import threadpool_limits
from xgboost import XGBRegressor

from fluxglow.domain.errors import DataError
from fluxglow.domain.result import Kind
from fluxglow.imaging.causes import COLUMNS_UNEXPLAINED
from fluxglow.imaging.decode import PHOTOGRAPH_SUFFIXES
from fluxglow.methods.mfl import features, glcm
from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.reference import reference_values, sizing_values
from fluxglow.methods.mfl.settings import DIMENSIONS, Dimension, MflSettings, TrainingDomain
from fluxglow.methods.mfl.sizing import shape_distance
from fluxglow.runtime.progress import track
from fluxglow_training.datasets.samples import MflDataset
from fluxglow_training.export import Trained
from fluxglow_training.mfl.calibrate import FOLDS, Choice, choose, specimen_folds
from fluxglow_training.mfl.figures import Figures, sizing_figures, sizing_line
from fluxglow_training.mfl.finder import MOST_MISSED, train_finder
from fluxglow_training.mfl.gaussian_process import COMPONENTS, principal_axes
from fluxglow_training.mfl.pulls import join_repeated_pulls
from fluxglow_training.mfl.remarks import check_label, warnings
from fluxglow_training.mfl.sizers import Learner, SizingExamples, boosted, on_columns
from fluxglow_training.mfl.suspects import GROSS, MOST_SHARE, SUSPECT, grossest, misses
from fluxglow_training.mfl.table import FeatureTable, feature_table, groups, labelled, sizable
from fluxglow_training.mfl.tube.probe import is_whole_tubes
from fluxglow_training.mfl.tube.train import train_tubes
from fluxglow_training.mfl.usable import baseline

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
LEAST_CLEAR = 0.5  # of the flaws; with fewer, a sizing model would hold up most of them
FLAWS_AN_AXIS = 6  # with fewer, an axis of the training domain follows the noise


def _dimension(sizes: Floats, choice: Choice) -> Dimension:
    low, high = float(np.nanmin(sizes)), float(np.nanmax(sizes))
    margin = SIZE_MARGIN * (high - low)
    return Dimension(trained=(low, high), trusted=(low - margin, high + margin), spread=choice.spread)


def _domain(table: FeatureTable) -> TrainingDomain:
    shapes = table.rows[:, features.SHAPE_COLUMNS]
    unlimited = TrainingDomain(
        strength=(table.strengths.min() / STRENGTH_MARGIN, table.strengths.max() * STRENGTH_MARGIN),
        misfit=(MISFIT_MARGIN * np.quantile(table.misfits, 0.95, axis=0)).tolist(),
        centre=shapes.mean(axis=0).tolist(),
        axes=principal_axes(shapes, min(COMPONENTS, len(shapes) // FLAWS_AN_AXIS)).tolist(),
        distance=0,
    )
    distance = SHAPE_MARGIN * float(shape_distance(unlimited, table.rows).max())
    return unlimited.model_copy(update={"distance": distance})


def _doubtful(table: FeatureTable, chosen: dict[str, Choice]) -> Iterator[str]:
    """For each dimension, the label still trained on that fits worst, if it is suspect."""
    for name, choice in chosen.items():
        errors = misses(table.targets[name], choice)
        if errors[at := int(errors.argmax())] >= SUSPECT:
            yield check_label(table.flaws[at], name, choice.estimates[at]) + " It was trained on."


def _fit_one(table: FeatureTable, name: str, learner: Learner, seed: int) -> Choice:
    """On the flaws that have this size. The others' held-out estimates are NaN."""
    given = np.flatnonzero(np.isfinite(table.targets[name]))
    own = table.only(given)
    examples = SizingExamples(own.rows, own.lift, own.targets[name])
    choice = choose(learner, examples, own.strengths, specimen_folds(groups(own.flaws), FOLDS, seed))
    held_out = np.full((2, len(table.flaws)), np.nan)
    held_out[:, given] = choice.estimates, choice.halves
    return replace(choice, estimates=held_out[0], halves=held_out[1])


def _fit(table: FeatureTable, learners: Mapping[str, Learner], seed: int) -> dict[str, Choice]:
    names = track(sizable(table.flaws), "Fitting sizes")
    with threadpool_limits(1):  # the matrices are small: more threads are slower, and change the last digits
        return {name: _fit_one(table, name, learners[name], seed) for name in names}


def _said(table: FeatureTable, chosen: dict[str, Choice]) -> Floats:
    """The estimate of each dimension, for each flaw."""
    return np.array([choice.sizer.predict(table.rows) for choice in chosen.values()])


def _gaps(table: FeatureTable, chosen: dict[str, Choice]) -> Floats:
    """The log of the factor between each of those estimates and its label; 0 where there is no label."""
    ratios = np.maximum(_said(table, chosen), 1e-9) / [table.targets[name] for name in chosen]
    return np.asarray(np.nan_to_num(np.abs(np.log(ratios))))


def _fit_trusted(
    whole: FeatureTable, learners: Mapping[str, Learner], seed: int
) -> tuple[FeatureTable, FeatureTable, dict[str, Choice]]:
    """The flaws kept, those whose labels are grossly wrong, and the sizers fitted without the latter."""
    kept = every = np.arange(len(whole.flaws))
    while True:
        table = whole.only(kept)
        chosen = _fit(table, learners, seed)
        room = int(MOST_SHARE * len(every)) - (len(every) - len(kept))
        gross = grossest(table.targets, chosen)[:room]
        if not len(gross) or sizable(whole.only(np.delete(kept, gross)).flaws) != list(chosen):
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


def _count_in(suspects: FeatureTable, chosen: dict[str, Choice], figures: dict[str, Figures]) -> list[str]:
    """Names the `suspects` and adds the errors with them to `figures`, as their labels may be right."""
    names, said = list(chosen), _said(suspects, chosen)
    for name, estimates in zip(names, said, strict=True):
        kept, errors = np.isfinite(chosen[name].estimates).sum(), estimates - suspects.targets[name]
        squares = kept * (figures[name]["rmse"] or 0) ** 2 + np.nansum(errors**2)
        figures[name]["rmse_with_suspects"] = float(np.sqrt(squares / (kept + np.isfinite(errors).sum())))
    counted = ", ".join(f"{name} {figures[name]['rmse_with_suspects']:.3f}" for name in names)
    worst = _gaps(suspects, chosen).argmax(axis=0)
    return [
        f"WARNING: {len(worst)} of {len(chosen[names[0]].estimates) + len(worst)} flaws left out as "
        f"mislabelled, from the model and the figures above. If their labels are right, the RMSE in mm is: "
        f"{counted}.",
        *(
            check_label(flaw, names[worst[row]], said[worst[row], row]) + " It was left out."
            for row, flaw in enumerate(suspects.flaws)
        ),
    ]


def _figures(sizes: Floats, choice: Choice) -> Figures:
    true, estimates, halves = np.array([sizes, choice.estimates, choice.halves])[:, np.isfinite(sizes)]
    return sizing_figures(true, estimates, estimates - halves, estimates + halves)


def _settings(table: FeatureTable, chosen: dict[str, Choice]) -> MflSettings:
    settings = MflSettings(
        usable=table.usable,
        signature=table.signature,
        detection=table.detection,
        texture=table.texture,
        features=list(features.NAMES),
        reference=reference_values(table.signature, table.texture).tolist(),
        domain=_domain(table),
        wall_mm=table.dataset.wall_mm,
        mm_per_sensor=table.dataset.mm_per_sensor,
        kinds=sorted({cast(Kind, flaw.label.kind) for flaw in table.flaws}),
    ).model_copy(update={name: _dimension(table.targets[name], choice) for name, choice in chosen.items()})
    return settings.model_copy(update={"sizing_reference": sizing_values(settings).tolist()})


def train_from(whole: FeatureTable, learners: Mapping[str, Learner], seed: int, variant: str) -> Trained:
    """A model with, for each dimension, the best of its learner's sizers, and intervals round it."""
    table, suspects, chosen = _fit_trusted(whole, learners, seed)
    figures = {name: _figures(table.targets[name], choice) for name, choice in chosen.items()}
    remarks = table.remarks
    counts = {"flaws": len(table.flaws), "missed": len(remarks.missed), "left_out": len(remarks.left_out)}
    counts["suspect_labels"] = len(suspects.flaws)
    split = "specimen" if groups(table.flaws) == table.specimens else "flaw, since the specimens are few"
    summary = [
        f"Sizing {len(table.flaws)} flaws, in {FOLDS}-fold cross-validation by {split}:",
        *(f"  {sizing_line(name, figures[name])} ({choice.name})" for name, choice in chosen.items()),
        f"The weakest flaw's signal is {table.strengths.min() / table.detection.threshold:.1f} times the "
        "detection threshold.",
        *warnings(table),
        *(_count_in(suspects, chosen, figures) if suspects.flaws else []),
        *_doubtful(table, chosen),
    ]
    reviewed = (len(remarks.left_out) + len(remarks.held_up)) / len(table.dataset.samples)
    return Trained(
        variant,
        _settings(table, chosen),
        {name: choice.sizer.export(table.rows) for name, choice in chosen.items()},
        baseline(table.measures, table.usable, reviewed),
        counts | {name: figures[name] | {"model": choice.name} for name, choice in chosen.items()},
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


def _check_files(dataset: MflDataset) -> list[str]:
    """A fault in a file stops training. Columns that nobody has explained are left out, with a warning."""
    unexplained = []
    for sample in dataset.samples:
        if sample.image.suffix.lower() in PHOTOGRAPH_SUFFIXES:
            continue
        for cause in sample.read().causes:
            if cause.code != COLUMNS_UNEXPLAINED.code:
                raise DataError(f"{sample.image}: {cause.text}")
            unexplained.append(f"WARNING: a station would hold scans like {sample.image.name}: {cause.text}")
    return unexplained[:1]


def _train(dataset: MflDataset, seed: int, *, paper: bool) -> Trained:
    """The scans and the labels decide the kind of model. An error in them never does."""
    if not paper and is_whole_tubes(dataset):
        return train_tubes(dataset, seed)
    flaws = labelled(dataset)
    if not paper and flaws and not any(np.isfinite(flaw.size(name)) for flaw in flaws for name in DIMENSIONS):
        return train_finder(dataset, seed)
    advice = "; to find flaws without sizing them, leave the sizes out of labels.csv"
    located = any(flaw.label.x_px is not None for flaw in flaws)
    try:
        table = feature_table(dataset)
    except DataError as error:
        raise DataError(f"{error}{advice * located}") from None
    if located and (
        len(table.flaws) < LEAST_CLEAR * len(flaws) or len(table.remarks.missed) > MOST_MISSED * len(flaws)
    ):
        raise DataError(
            f"only {len(table.flaws)} of {len(flaws)} flaws stand clear enough of the background "
            f"to be sized{advice}"
        )
    learners = {name: _paper_learner(name, seed) if paper else boosted(seed) for name in DIMENSIONS}
    return train_from(table, learners, seed, "paper" if paper else "default")


def train_mfl(dataset: MflDataset, seed: int, *, paper: bool) -> Trained:
    remarks = _check_files(dataset)
    trained = _train(join_repeated_pulls(dataset), seed, paper=paper)
    return replace(trained, summary=[*trained.summary, *remarks])
