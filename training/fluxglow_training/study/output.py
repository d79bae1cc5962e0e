"""A study's page and the CSV files beside it."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fluxglow.runtime.files import write_atomic
from fluxglow.tables.spreadsheet import write_csv
from fluxglow_training.reports.page import ReportPage

Rows = Iterable[Sequence[object]]

# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9")
SPELLINGS = {"rmse": "RMSE", "r2": "R²", "deng": "Deng", "dpgwo": "DPGWO", "wilcoxon": "Wilcoxon"}
SIMULATED = "The data is simulated, so these figures say nothing sure about real parts."


def plain(rows: Rows) -> list[list[object]]:
    """Rows of Python's own numbers, with an empty cell for a figure that does not exist."""
    cells = [[cell.item() if isinstance(cell, np.generic) else cell for cell in row] for row in rows]
    return [[None if cell != cell else cell for cell in row] for row in cells]


def save_csv(path: Path, header: Sequence[str], rows: Rows) -> None:
    text = io.StringIO()
    write_csv(text, header, plain(rows))
    write_atomic(path, text.getvalue().encode(errors="replace"))


def panels(rows: int, columns: int, height: float = 2.7, **sharing: Any) -> tuple[Figure, Any]:
    """A figure as wide as the page, and its axes as a 2-D array."""
    figure = Figure(figsize=(10.8, 0.4 + rows * height), layout="constrained")
    return figure, figure.subplots(rows, columns, squeeze=False, **sharing)


def add_legend(figure: Figure, axes: Any = None) -> None:
    """One legend above all the panels, from the labels in `axes` or else the first."""
    handles, labels = (axes or figure.axes[0]).get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=len(labels), frameon=False)


@dataclass(frozen=True)
class Answer:
    headline: str
    evidence: list[str]


@dataclass(frozen=True)
class Summary:
    """What opens the report, and what the command prints."""

    simulated: bool
    cautions: list[str]
    conclusion: list[Answer]

    @property
    def notices(self) -> list[str]:
        return [SIMULATED, *self.cautions] if self.simulated else self.cautions

    def lines(self) -> Iterator[str]:
        yield from self.notices
        for answer in self.conclusion:
            yield answer.headline
            yield from (f"  {line}" for line in answer.evidence)


def open_page(title: str, summary: Summary) -> ReportPage:
    page = ReportPage(title)
    for notice in summary.notices:
        page.notice(notice)
    page.heading("Conclusion")
    page.points(answer.headline for answer in summary.conclusion)
    page.heading("Evidence")
    for answer in summary.conclusion:
        page.text(answer.headline)
        page.points(answer.evidence)
    return page


def heading_of(column: str) -> str:
    """A CSV column's name, for a reader."""
    return " ".join(SPELLINGS.get(word, word) for word in column.split("_"))


def listed(names: Iterable[str]) -> str:
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last
