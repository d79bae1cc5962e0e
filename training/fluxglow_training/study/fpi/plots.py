"""The penetrant study's figures."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fluxglow_training.fpi.froc import Scores
from fluxglow_training.study.fpi.comparison import RATES
from fluxglow_training.study.fpi.findings import FpiFindings
from fluxglow_training.study.fpi.merit import METRICS, THRESHOLDS
from fluxglow_training.study.fpi.variants import FULL
from fluxglow_training.study.output import COLOURS, add_legend, panels


def sorted_trees(findings: FpiFindings) -> Figure:
    figure, grid = panels(1, len(findings.rotations), height=3, sharey=True)
    for turn, (axes, rotation) in enumerate(zip(grid[0], findings.rotations, strict=True), 1):
        order = np.argsort(rotation.metrics["overall"][: findings.plan.trees], kind="stable")
        for metric, colour in zip(METRICS, COLOURS, strict=True):
            label, scale = ("overall / 5", 5) if metric == "overall" else (metric, 1)
            axes.plot(rotation.metrics[metric][order] / scale, color=colour, lw=1.2, label=label)
        axes.set(title=f"Rotation {turn}", xlabel="trees, by overall performance", ylim=(0, 1.03))
    add_legend(figure)
    return figure


def thresholds(findings: FpiFindings) -> Figure:
    figure, grid = panels(2, 3, height=2.3, sharex=True)
    for axes, metric in zip(grid.flat, METRICS, strict=True):
        scores = findings.rotations[0].metrics[metric][: findings.plan.trees]
        axes.plot(np.sort(scores), color="black")
        for threshold, colour in zip(THRESHOLDS, COLOURS[:3] * 2, strict=True):
            style = {"color": colour, "lw": 1, "label": f"{threshold.percent}% by {threshold.by}"}
            if threshold.by == "rank":
                axes.axvline(len(scores) - len(threshold.kept(scores)) - 0.5, ls="--", **style)
            else:
                axes.axhline(threshold.level(scores), **style)
        axes.set(title=metric, ylim=(0, None))
    figure.supxlabel("trees, worst first", fontsize="medium")
    add_legend(figure)
    return figure


def _curve(axes: Any, scores: Scores, **style: Any) -> None:
    points = np.array([(0, 0, 0), *scores.froc()])
    rates, found = np.r_[points[:, 0], max(points[-1, 0], max(RATES))], np.r_[points[:, 1], points[-1, 1]]
    axes.step(rates, 100 * found, where="post", **style)


def _froc_panels(findings: FpiFindings, titles: Sequence[str]) -> tuple[Figure, Any]:
    """False calls are on a square-root scale, which opens up the low rates that a line runs at."""
    most = max(
        scores.found_at(max(RATES)) / len(scores.cracks)
        for each in findings.outcomes.values()
        for scores in each.turns
    )
    top = min(102, 100 * most + 5)
    rows = (len(titles) + 2) // 3
    figure, grid = panels(rows, 3, height=2.7, sharex=True, sharey=True)
    for axes, title in zip(grid.flat, titles, strict=True):
        axes.set_xscale("function", functions=(lambda rate: np.sqrt(np.abs(rate)), np.square))
        ticks = (0, 0.1, 0.5, 1, 2, 4)
        axes.set(title=title, xlim=(0, max(RATES)), ylim=(0, top), xticks=ticks, xticklabels=map(str, ticks))
    figure.supxlabel("false calls an image", fontsize="medium")
    figure.supylabel("cracks found, %", fontsize="medium")
    return figure, grid


def frocs_by_rotation(findings: FpiFindings, names: list[str]) -> Figure:
    """A panel for each variant, three to a row: its curve in each rotation beside the full forest's."""
    figure, grid = _froc_panels(findings, names)
    for axes, name in zip(grid.flat, names, strict=True):
        pairs = zip(findings.outcomes[FULL].turns, findings.outcomes[name].turns, strict=True)
        for turn, (full, variant) in enumerate(pairs):
            _curve(axes, full, color=COLOURS[turn], lw=1, label=f"Rotation {turn + 1}")
            _curve(axes, variant, color=COLOURS[turn], lw=1.8, ls="--")
    add_legend(figure)
    return figure


def frocs_by_metric(findings: FpiFindings, family: str) -> Figure:
    """A panel for each metric: the six thresholds beside the full forest, over all rotations together."""
    figure, grid = _froc_panels(findings, METRICS)
    for axes, metric in zip(grid.flat, METRICS, strict=True):
        _curve(axes, findings.outcomes[FULL].pooled, color="silver", lw=4, label=FULL)
        for threshold, colour in zip(THRESHOLDS, COLOURS, strict=True):
            scores = findings.outcomes[f"{family}-{metric}-{threshold}"].pooled
            _curve(axes, scores, color=colour, lw=1, label=str(threshold))
    add_legend(figure)
    return figure


def gains(findings: FpiFindings, family: str) -> Figure:
    """The change in FROC score for each metric and threshold, with its interval."""
    figure, grid = panels(1, len(METRICS), height=2.2, sharex=True, sharey=True)
    for axes, metric in zip(grid[0], METRICS, strict=True):
        for row, threshold in enumerate(THRESHOLDS):
            gain = findings.outcomes[f"{family}-{metric}-{threshold}"].gain
            colour = COLOURS[0] if gain.within_noise else COLOURS[4]
            axes.plot([gain.low, gain.high], [row, row], color=colour)
            axes.plot(gain.value, row, "o", color=colour, ms=4)
        axes.axvline(0, color="grey", lw=0.8)
        axes.set(title=metric, yticks=range(len(THRESHOLDS)), yticklabels=map(str, THRESHOLDS))
    grid[0, 0].invert_yaxis()
    figure.supxlabel("FROC score less the full forest's, points", fontsize="medium")
    return figure
