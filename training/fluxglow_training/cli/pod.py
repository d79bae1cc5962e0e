"""`fluxglow pod`."""

import json
from math import inf, isfinite
from pathlib import Path
from typing import Annotated

import typer

from fluxglow.app.commands import new_app
from fluxglow.errors import DataError, FluxglowError
from fluxglow.progress import say
from fluxglow.tables import Row, Table, read_table, to_number
from fluxglow_training.cli.options import AsJson, Report
from fluxglow_training.qualification.a_hat import fit_a_hat
from fluxglow_training.qualification.hit_miss import Link, fit_hit_miss
from fluxglow_training.qualification.pod import Pod

app = new_app()

_HITS = ("hit", "found", "detected", "yes", "y", "true")
_MISSES = ("miss", "missed", "no", "n", "false")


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


def _write_report(
    path: Path,
    title: str,
    fitted: Pod,
    columns: dict[str, list[float]],
    hits: list[bool],
    decision: float | None,
) -> None:
    from fluxglow_training.reports.page import Page
    from fluxglow_training.reports.plots import response_plot
    from fluxglow_training.reports.qualification import describe_pod, plot_pod

    page, ((size, sizes), *responses) = Page(title), columns.items()
    describe_pod(page, fitted, "")
    plot_pod(page, fitted, sizes, hits, size)
    for name, values in responses:
        page.plot(response_plot(sizes, values, size, name, decision), "Each flaw's response.")
    page.write(path)
    say(f"Wrote {path}")


@app.command()
def pod(
    csv: Annotated[Path, typer.Argument(help="A table with one row a flaw.")],
    size: Annotated[str, typer.Option(metavar="COLUMN", help="The flaw's true size, in any unit.")],
    hit: Annotated[str | None, typer.Option(metavar="COLUMN", help="1 if found, 0 if missed.")] = None,
    response: Annotated[str | None, typer.Option(metavar="COLUMN", help="The signal, a-hat.")] = None,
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
    if hit and response is None and (decision, floor, ceiling, log_response) == (None, None, None, False):
        table = read_table(csv, [size, hit])
        columns, hits = {size: _numbers(table, size)[0]}, [_hit(row, hit) for row in table.rows]
        fitted = fit_hit_miss(columns[size], hits, link, bool(log_size))
    elif response and hit is None:
        threshold = _check_thresholds(decision, floor, ceiling, log_response)
        sizes, signals = _numbers(read_table(csv, [size, response]), size, response)
        columns, hits = {size: sizes, response: signals}, [signal > threshold for signal in signals]
        fitted = fit_a_hat(
            sizes,
            signals,
            threshold,
            floor=floor,
            ceiling=ceiling,
            log_size=log_size is not False,
            log_response=log_response,
        )
    else:
        raise FluxglowError("give either --hit, or --response with --decision")
    summary = [f"From {fitted.flaws} flaws: {fitted.line()}", f"Model: {fitted.model}", *fitted.notes]
    print(json.dumps(fitted.figures()) if as_json else "\n".join(summary))
    if report:
        _write_report(report, f"Probability of detection: {csv.name}", fitted, columns, hits, decision)
    raise typer.Exit(0 if fitted.a90_95 else 1)
