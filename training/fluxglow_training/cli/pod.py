"""`fluxglow pod`."""

import json
import re
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import replace
from math import gcd, inf, isfinite
from pathlib import Path
from statistics import mode
from typing import Annotated

import typer

from fluxglow.app.commands import new_app
from fluxglow.domain.errors import DataError, FluxglowError
from fluxglow.runtime.progress import say
from fluxglow.tables.numerals import to_number
from fluxglow.tables.reader import Row, Table, read_table
from fluxglow_training.cli.options import AsJson, Report, command_line
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.samples import file_sha256
from fluxglow_training.qualification.a_hat import fit_a_hat
from fluxglow_training.qualification.flaws import TrialFlaw
from fluxglow_training.qualification.hit_miss import Link, fit_hit_miss
from fluxglow_training.qualification.pod import Pod

app = new_app()

_HITS = ("hit", "found", "detected", "yes", "y", "true")
_MISSES = ("miss", "missed", "not found", "no", "n", "false")
# Of columns that may tell one flaw from another.
_NAMES = ("flaw", "flaw_id", "crack", "crack_id", "specimen")
_FEWEST_FLAWS = 10  # a column with fewer values more likely names classes of size
_MOST_SIZES = 0.8  # an inspector may have skipped a few flaws
_SAME_SIZE = 1.5  # the largest ratio between two measurements of one flaw
_REPEATS = (
    "Warning: the sizes repeat, as if each flaw had several rows, and each row counts as a flaw. "
    "If so, a90/95 is too small; name the columns that tell the flaws apart, each with --flaw."
)


def _hit(row: Row, column: str) -> bool:
    cell = row.cells[column].casefold()
    number = to_number(cell.replace(",", "."))
    if number not in (0, 1) and cell not in _HITS + _MISSES:
        raise DataError(f"{row.where}: {column} is {cell[:40]!r}; write 1 for a hit and 0 for a miss")
    return number == 1 or cell in _HITS


def _numbers(table: Table, *columns: str) -> list[list[float]]:
    """By column. The first holds sizes."""
    values = table.numbers(*columns)
    for row, (size, *_) in zip(table.rows, values, strict=True):
        if size <= 0:
            raise DataError(f"{row.where}: {columns[0]} is {size:g}; leave out sites that have no flaw")
    return [list(column) for column in zip(*values, strict=True)]


def _check_thresholds(decision: float | None, floor: float | None, ceiling: float | None, log: bool) -> float:
    if decision is None:
        raise FluxglowError("--response needs --decision, the response over which a flaw counts as found")
    if floor is not None and ceiling is not None and floor >= ceiling:
        raise FluxglowError("--floor must be under --ceiling")
    if not all(isfinite(v) and v > (0 if log else -inf) for v in (decision, floor, ceiling) if v is not None):
        raise FluxglowError(
            "--decision, --floor and --ceiling must be finite, and above 0 with --log-response"
        )
    return decision


def _column(table: Table, at: int) -> list[str]:
    return [folded(row.line[at]) if at < len(row.line) else "" for row in table.rows]


def _measured(cells: Sequence[str]) -> bool:
    return any(re.fullmatch(r"\d*[.,]\d*[1-9]\d*", cell) for cell in cells)


def _names_flaws(cells: Sequence[str], sizes: Sequence[float]) -> bool:
    """Whether these are names or serial numbers that recur, each always with the same size."""
    names, pairs = set(cells), set(zip(cells, sizes, strict=True))
    return all(cells) and not _measured(cells) and _FEWEST_FLAWS <= len(names) == len(pairs) < len(cells)


def _repeats_sizes(cells: Sequence[str], sizes: Sequence[float]) -> bool:
    """Whether each of its values goes with nearly all the sizes, as an inspector's name does."""
    pairs = set(zip(cells, sizes, strict=True))
    return len(set(cells)) > 1 and len(pairs) >= _MOST_SIZES * len(set(cells)) * len(set(sizes))


def _groups_like_sizes(cells: Sequence[str], sizes: Sequence[float]) -> bool:
    """Whether its names recur with nearly one size each, as when every inspector measures a flaw anew."""
    groups: dict[str, list[float]] = {}
    for cell, size in zip(cells, sizes, strict=True):
        groups.setdefault(cell, []).append(size)
    alike = sum(len(own) > 1 and max(own) <= _SAME_SIZE * min(own) for own in groups.values())
    return not _measured(cells) and alike >= max(_FEWEST_FLAWS, _MOST_SIZES * len(groups))


def _come_in_sets(sizes: Sequence[float]) -> bool:
    """Whether nearly every size has a multiple of one number of rows."""
    counts = list(Counter(sizes).values())
    sets = {min(counts), mode(counts), gcd(*counts)} - {1}
    return any(sum(count % rows == 0 for count in counts) >= _MOST_SIZES * len(counts) for rows in sets)


def _flaw_columns(table: Table, sizes: Sequence[float]) -> tuple[list[int], list[str]]:
    """The columns that tell one flaw from another, and what the user must be told of them."""
    named = [at for name in _NAMES if (at := table.position(name)) is not None]
    columns = [_column(table, at) for at in named]
    if named and not all(map(any, zip(*columns, strict=True))):  # as merged cells leave them
        return named, [_REPEATS] * _come_in_sets(sizes)
    if len(set(zip(sizes, *columns, strict=True))) < len(sizes) and named:
        return named, []
    read = {table.position(name) for name in table.rows[0].cells}
    others = {at: _column(table, at) for at in range(len(table.header)) if at not in read}
    # Names that never recur may only number the rows, so they show no more than none would.
    if found := [at for at, cells in others.items() if _names_flaws(cells, sizes)]:
        at = max(found, key=lambda at: len(set(others[at])))
        return [at], [f"The column {table.header[at]!r} is taken to name the flaws; --flaw names another."]
    repeats = _come_in_sets(sizes) or any(
        _repeats_sizes(cells, sizes) or _groups_like_sizes(cells, sizes) for cells in others.values()
    )
    return named, [_REPEATS] * repeats


def _flaws(
    table: Table, named: Sequence[str], rows: Sequence[tuple[float, bool, float | None]]
) -> tuple[list[TrialFlaw], list[str]]:
    """With notes. One flaw's rows agree in the `named` columns, or else in size and in a column of names."""
    columns, notes = (
        ([table.position(name) or 0 for name in named], [])
        if named
        else _flaw_columns(table, [row[0] for row in rows])
    )
    inspections: dict[tuple[Hashable, float | None], list[tuple[float, bool, float | None]]] = {}
    for row, values in zip(table.rows, rows, strict=True):
        names = tuple(folded(row.line[at]) for at in columns if at < len(row.line))
        if empty := [name for name in named if not row.cells[name]]:
            raise DataError(f"{row.where}: {empty[0]} is empty")
        key = names if any(names) else row.where, None if named else values[0]
        inspections.setdefault(key, []).append(values)
    if len({names for names, _ in inspections}) < len(inspections):
        say("note: rows of one name count as different flaws if their sizes differ; --flaw makes them one")
    spans = [(min(own)[0], max(own)[0]) for own in inspections.values()]
    if wide := [(least, most) for least, most in spans if most > _SAME_SIZE * least]:
        notes.append(
            f"Warning: rows that count as one flaw have sizes from {wide[0][0]:g} to {wide[0][1]:g}. "
            "If flaws are numbered anew on each specimen, give --flaw for the specimen's column too."
        )
    if len(inspections) < len(rows):
        notes.append(f"The {len(rows)} rows are of {len(inspections)} flaws, and each flaw counts once.")
    return [TrialFlaw.of(each) for each in inspections.values()], notes


def _write_report(
    path: Path, table: Path, fitted: Pod, flaws: list[TrialFlaw], columns: list[str], decision: float | None
) -> None:
    from fluxglow_training.reports.page import ReportPage
    from fluxglow_training.reports.plots import response_plot
    from fluxglow_training.reports.pod import describe_pod, plot_pod

    page, sizes = ReportPage(f"Probability of detection: {table.name}"), [flaw.size or 0 for flaw in flaws]
    describe_pod(page, fitted, "")
    plot_pod(page, fitted, sizes, [flaw.found for flaw in flaws], columns[0])
    if decision is not None:
        signals = [flaw.response or 0 for flaw in flaws]
        page.plot(response_plot(sizes, signals, columns[0], columns[1], decision), "Each flaw's response.")
    page.facts({"Data's SHA-256": file_sha256(table), "Command": command_line()})
    page.write(path)
    say(f"Wrote {path}")


@app.command()
def pod(
    csv: Annotated[Path, typer.Argument(help="A table (CSV or .xlsx) with one row a flaw.")],
    size: Annotated[str, typer.Option(metavar="COLUMN", help="The flaw's true size, in any unit.")],
    hit: Annotated[str | None, typer.Option(metavar="COLUMN", help="1 if found, 0 if missed.")] = None,
    response: Annotated[str | None, typer.Option(metavar="COLUMN", help="The signal, a-hat.")] = None,
    flaw: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN", help="Names the flaw, where each has several rows. May be repeated."),
    ] = None,
    decision: Annotated[float | None, typer.Option(help="A response over this counts as found.")] = None,
    floor: Annotated[float | None, typer.Option(help="The noise floor [default: least response].")] = None,
    ceiling: Annotated[float | None, typer.Option(help="Saturation [default: greatest response].")] = None,
    link: Annotated[Link, typer.Option(help="For hit/miss.")] = "logit",
    log_size: Annotated[
        bool | None,
        typer.Option("--log-size/--linear-size", help="[default: linear for --hit, log for --response]"),
    ] = None,
    log_response: Annotated[bool, typer.Option("--log-response", help="Fit its logarithm.")] = False,
    as_json: AsJson = False,
    report: Report = None,
) -> None:
    """Fit a probability-of-detection curve after MIL-HDBK-1823A. Exits 1 if the data supports no a90/95."""
    named = list(filter(None, flaw or ()))
    if hit and response is None and (decision, floor, ceiling, log_response) == (None, None, None, False):
        table = read_table(csv, [size, hit, *named])
        rows = zip(_numbers(table, size)[0], table.rows, strict=True)
        flaws, notes = _flaws(table, named, [(length, _hit(row, hit), None) for length, row in rows])
        fitted = fit_hit_miss([f.size or 0 for f in flaws], [f.found for f in flaws], link, bool(log_size))
    elif response and hit is None:
        threshold = _check_thresholds(decision, floor, ceiling, log_response)
        table = read_table(csv, [size, response, *named])
        readings = zip(*_numbers(table, size, response), strict=True)
        flaws, notes = _flaws(
            table, named, [(length, signal > threshold, signal) for length, signal in readings]
        )
        fitted = fit_a_hat(
            [each.size or 0 for each in flaws],
            [each.response or 0 for each in flaws],
            threshold,
            floor=floor,
            ceiling=ceiling,
            log_size=log_size is not False,
            log_response=log_response,
        )
    else:
        raise FluxglowError("give either --hit, or --response with --decision")
    fitted = replace(fitted, notes=[*notes, *fitted.notes])
    summary = [f"From {fitted.flaws} flaws: {fitted.line()}", f"Model: {fitted.model}", *fitted.notes]
    print(json.dumps(fitted.figures()) if as_json else "\n".join(summary))
    if report:
        _write_report(report, csv, fitted, flaws, [size, response or ""], decision)
    raise typer.Exit(0 if fitted.a90_95 else 1)
