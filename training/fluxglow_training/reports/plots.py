"""The plots of a qualification report."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from fluxglow_training.qualification.pod import Pod

BLUE, RED, GREY = "#1f5fa8", "#c0392b", "#777777"


def _blank(across: str, up: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(7, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel=across, ylabel=up)
    axes.grid(alpha=0.25)
    return figure, axes


def froc_plot(points: Sequence[tuple[float, float, float]], in_use: tuple[float, float]) -> Figure:
    figure, axes = _blank("False calls an image", "Share of cracks found")
    rates, shares, _ = np.array(sorted(points)).T
    right = max(1.0, 1.5 * in_use[0])
    axes.step(
        [*rates, max(right, rates[-1])],
        [*shares, shares[-1]],
        where="post",
        color=BLUE,
        label="Any threshold",
    )
    axes.plot(*in_use, "o", color=RED, clip_on=False, label="The model's own threshold")
    axes.set(xlim=(0, right), ylim=(0, 1.02))
    axes.legend(loc="lower right")
    return figure


def pod_plot(pod: Pod, sizes: ArrayLike, hits: ArrayLike, across: str) -> Figure:
    figure, axes = _blank(across, "Probability of detection")
    size, hit = np.asarray(sizes, dtype=float), np.asarray(hits, dtype=float) == 1
    for chosen, level, colour, name in ((hit, 1, BLUE, "Found"), (~hit, 0, RED, "Missed")):
        axes.plot(size[chosen], [level] * chosen.sum(), "|", color=colour, label=f"{name} ({chosen.sum()})")
    if pod.curve:
        levels, estimates, bounds = np.array(pod.curve).T
        axes.plot(estimates, levels, color=BLUE, label="Fitted" if pod.a90 else "Fitted, but not valid")
        axes.plot(bounds, levels, "--", color=BLUE, label="95% confidence bound")
    if pod.a90_95:
        axes.plot(pod.a90_95, 0.9, "o", color=RED, label=f"a90/95 = {pod.a90_95:.4g}")
    axes.axhline(0.9, color=GREY, linewidth=0.6)
    axes.set(xlim=(0, 1.05 * size.max()), ylim=(-0.05, 1.05))
    axes.legend(loc="center right")
    return figure


def response_plot(
    sizes: ArrayLike, responses: ArrayLike, across: str, up: str, decision: float | None
) -> Figure:
    """Against the decision threshold, or, without one, against the line of a perfect measurement."""
    figure, axes = _blank(across, up)
    axes.plot(sizes, responses, "o", color=BLUE, markersize=3)
    if decision is None:
        axes.axline((0, 0), slope=1, color=GREY, linewidth=0.8, label="Measured = true")
    else:
        axes.axhline(decision, color=RED, linewidth=0.8, label="Decision threshold")
    axes.legend(loc="upper left")
    return figure


def sizing_plot(sizing: dict[str, list[tuple[float, float, float, float]]]) -> Figure:
    figure = Figure(figsize=(10.5, 3.6), layout="constrained")
    for axes, (name, rows) in zip(
        figure.subplots(1, len(sizing), squeeze=False)[0], sizing.items(), strict=True
    ):
        true, estimate, low, high = np.array(rows).T
        colours = np.where((low <= true) & (true <= high), BLUE, RED)
        axes.vlines(true, low - true, high - true, colors=colours.tolist(), alpha=0.35)
        axes.scatter(true, estimate - true, c=colours, s=9)
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.set(xlabel=f"True {name}, mm", ylabel="Estimated minus true, mm")
    return figure
