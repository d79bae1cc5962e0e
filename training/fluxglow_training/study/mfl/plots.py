"""The flux-leakage study's figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fluxglow_training.study.lab import Array
from fluxglow_training.study.mfl.claims import dropped
from fluxglow_training.study.mfl.contest import OBJECTIVES
from fluxglow_training.study.mfl.decision import RESPONSES
from fluxglow_training.study.mfl.experiments import Cracks, MflFindings
from fluxglow_training.study.mfl.indicators import pareto_front
from fluxglow_training.study.mfl.optimisers import OPTIMISERS
from fluxglow_training.study.mfl.taguchi import Taguchi
from fluxglow_training.study.output import COLOURS, add_legend, heading_of, panels


def features(cracks: Cracks, findings: dict[str, MflFindings]) -> Figure:
    figure, grid = panels(3, 1, height=1.7, sharex=True)
    places = np.arange(len(cracks.names))
    for (axes,), (name, found) in zip(grid, findings.items(), strict=True):
        scores = found.taguchi.relevance
        bars = [*scores / scores.max(axis=1, keepdims=True).clip(1e-12), dropped(cracks, found)]
        labels = ("F-score", "mutual information", "share of DPGWO's runs that drop it")
        for shift, heights, colour, label in zip(
            (-0.27, 0, 0.27), bars, (*COLOURS[:2], "grey"), labels, strict=True
        ):
            axes.bar(places + shift, heights, 0.27, color=colour, label=label)
        axes.set(ylabel=name, xticks=places, xticklabels=cracks.names, xlim=(-0.6, len(places) - 0.4))
    add_legend(figure)
    return figure


def _means(axes: Any, levels: Sequence[object], response: Array, start: int = 0, **style: Any) -> list[str]:
    """Plot the mean response at each level, and give the levels in order."""
    names, which = np.unique([str(level) for level in levels], return_inverse=True)
    axes.plot(
        start + np.arange(len(names)), np.bincount(which, response) / np.bincount(which), "o-", ms=4, **style
    )
    return list(names)


def effects(taguchi: Taguchi) -> Figure:
    """A column for each response: the main effects, then the model's interaction with each other factor."""
    figure, grid = panels(3, len(RESPONSES), height=2.1)
    selections, models, counts = map(np.array, zip(*taguchi.settings, strict=True))
    for (main, *crossed), name, response in zip(grid.T, RESPONSES, taguchi.responses.T, strict=True):
        ticks: list[str] = []
        for levels in (selections, models, counts):
            ticks += _means(main, list(levels), response, len(ticks), color="black")
        main.set_xticks(range(len(ticks)), ticks, rotation=90)
        main.set_title(heading_of(name))
        for axes, levels in zip(crossed, (counts, selections), strict=True):
            for model, colour in zip(np.unique(models), COLOURS, strict=False):
                rows = models == model
                ticks = _means(axes, list(levels[rows]), response[rows], color=colour, label=model)
            axes.set_xticks(range(len(ticks)), ticks)
    for axes, label in zip(
        grid[:, 0], ("main effects", "model by features", "model by selection"), strict=True
    ):
        axes.set_ylabel(label)
    add_legend(figure, grid[1, 0])
    return figure


def optimisers(findings: dict[str, MflFindings]) -> Figure:
    """A row for each dimension: convergence, the runs' results, and Pareto fronts."""
    figure, grid = panels(len(findings), 3)
    for (course, ends, fronts), (name, found) in zip(grid, findings.items(), strict=True):
        for place, (optimiser, colour) in enumerate(zip(OPTIMISERS, COLOURS, strict=False)):
            runs = found.contest.of(optimiser)
            least = np.minimum.accumulate([run.costs for run in runs], axis=1)
            steps = np.arange(least.shape[1] // 50, least.shape[1])  # the first few would flatten the rest
            course.plot(steps + 1, least.mean(axis=0)[steps], color=colour, label=optimiser)
            ends.plot(place + np.linspace(-0.2, 0.2, len(runs)), least[:, -1], "o", ms=3.5, color=colour)
            points = np.vstack([run.responses for run in runs])[:, OBJECTIVES]
            fronts.plot(*points[pareto_front(points)].T, "o-", ms=8 - 1.6 * place, lw=0.8, color=colour)
        course.set(xlabel="evaluations", ylabel=f"{name}: inner RMSE, mm")
        ends.set_xticks(range(len(OPTIMISERS)), list(OPTIMISERS))
        fronts.set_xlabel("training RMSE, mm")
        fronts.locator_params(axis="x", nbins=4)
    titles = ("Convergence, mean of the runs", "Each run's best", "Pareto front of all its runs")
    for axes, title in zip(grid[0], titles, strict=True):
        axes.set_title(title)
    add_legend(figure)
    return figure


def estimates(cracks: Cracks, findings: dict[str, MflFindings]) -> Figure:
    figure, grid = panels(1, len(findings), height=3)
    for axes, (name, found) in zip(grid[0], findings.items(), strict=True):
        true = cracks.sizes[name][cracks.untouched]
        axes.axline((true[0], true[0]), slope=1, color="grey", lw=0.8)
        axes.plot(true, true + found.errors[found.chosen], "o", ms=4, color=COLOURS[0])
        axes.set(title=name, xlabel="true, mm", ylabel="estimated, mm")
    return figure
