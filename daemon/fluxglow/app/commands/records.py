"""`fluxglow records`. All of it only reads, so it is safe beside a running station."""

import json
import sys
from collections import Counter
from datetime import date, datetime, timedelta
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from fluxglow.app.commands import ConfigOption, new_app
from fluxglow.domain.result import Result, Verdict, timestamp
from fluxglow.errors import FluxglowError
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.progress import say, track
from fluxglow.records.archive import archived_pipeline
from fluxglow.records.database import Database
from fluxglow.records.export import export_csv, export_json, with_decisions
from fluxglow.records.replay import replay
from fluxglow.records.search import Query, every, find, image_paths, result_for
from fluxglow.records.system_checks import check_for, last_good_check
from fluxglow.records.verify import faults
from fluxglow.retraining.dataset import export_dataset
from fluxglow.station.config import load_config
from fluxglow.text import printable

app = new_app()

PartOption = Annotated[str, typer.Option(help="The start of a part's id.")]
VerdictOption = Annotated[Verdict | None, typer.Option(case_sensitive=False)]
SinceOption = Annotated[
    str | None, typer.Option(help="2027-01-04 or 2027-01-04T09:30; local unless it has a zone.")
]
UntilOption = Annotated[str | None, typer.Option(help="The same; a date includes its whole day.")]
SinceCheckOption = Annotated[
    bool, typer.Option("--since-check", help="Parts after the last good system check.")
]


@app.callback(no_args_is_help=True)
def records() -> None:
    """List, show, export, replay and verify a station's records."""


def _open(config: Path) -> Database:
    return Database(load_config(config).station.state_dir)


def _moment(text: str | None, *, end: bool = False) -> str | None:
    if text is None:
        return None
    try:
        moment = datetime.fromisoformat(text.strip())
        whole_day = end and len(text.strip()) <= len(str(date.min))
        return timestamp(moment + timedelta(days=whole_day))
    except (ValueError, OverflowError):
        raise FluxglowError(f"{text!r} could be misread; write the year first, as in 2027-01-04") from None


def _query(
    db: Database,
    part: str,
    verdict: Verdict | None,
    since: str | None,
    until: str | None,
    since_check: bool = False,
) -> Query:
    good = last_good_check(db) if since_check else None
    return Query(
        part.strip(), verdict, _moment(since), _moment(until, end=True), good.sequence if good else 0
    )


def _line(result: Result) -> str:
    columns = (
        f"{result.sequence:>7}  {result.time}  {result.verdict:6}  {result.part}  {'; '.join(result.reasons)}"
    )
    return printable(columns.rstrip())


@app.command("list")
def list_results(
    config: ConfigOption,
    part: PartOption = "",
    verdict: VerdictOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    since_check: SinceCheckOption = False,
    limit: Annotated[int, typer.Option(min=0, max=100_000, help="The latest so many; 0 for all.")] = 50,
    as_json: Annotated[bool, typer.Option("--json", help="Print one result a line.")] = False,
) -> None:
    """List results, oldest first."""
    db = _open(config)
    query = _query(db, part, verdict, since, until, since_check)
    latest = find(db, query, limit + 1) if limit and not since_check else None
    if latest and len(latest) > limit:
        say(f"The latest {limit}; --limit 0 lists all.")
    for result in every(db, query) if latest is None else reversed(latest[:limit]):
        print(result.model_dump_json() if as_json else _line(result))


@app.command()
def show(
    config: ConfigOption, key: Annotated[str, typer.Argument(help="A sequence number or an id.")]
) -> None:
    """Print one result as JSON, with its decisions, system check and image files."""
    db = _open(config)
    result = result_for(db, key)
    check = check_for(db, result.system_check or result.id)
    extras = {
        "check": check.model_dump() if check else None,
        "files": [str(path) for path in image_paths(db, result).values()],
    }
    print(json.dumps(with_decisions(db, result) | extras, indent=2))


@app.command()
def export(
    config: ConfigOption,
    out: Annotated[Path | None, typer.Option(help="A new file; standard output if not given.")] = None,
    form: Annotated[
        Literal["csv", "json"] | None, typer.Option("--format", help="By default as --out ends, or csv.")
    ] = None,
    part: PartOption = "",
    verdict: VerdictOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    since_check: SinceCheckOption = False,
) -> None:
    """Write results and decisions as CSV, or as JSON with one result a line."""
    db = _open(config)
    results = track(every(db, _query(db, part, verdict, since, until, since_check)), "Exporting")
    as_json = form == "json" if form else bool(out and out.suffix.lower() in (".json", ".jsonl"))
    write = export_json if as_json else export_csv
    if out is None:
        write(sys.stdout, db, results)
        return
    # Without the byte order mark, Excel garbles accents.
    with out.open("x", encoding="utf-8" if as_json else "utf-8-sig", newline="") as file:
        write(file, db, results)


@app.command()
def dataset(
    config: ConfigOption, out: Annotated[Path, typer.Argument(help="A new or empty folder.")]
) -> None:
    """Write the images that inspectors have labelled as a data set for `fluxglow train`."""
    outcome = export_dataset(_open(config), out)
    for cause, count in outcome.left_out.most_common():
        print(printable(f"Left out {count}: {cause}"))
    if not outcome.images:
        raise FluxglowError(
            "no image has been labelled yet; mark indications and decide parts in the console"
        )
    print(f"Wrote {outcome.images} images to {out}")


@app.command("replay")
def replay_results(
    config: ConfigOption,
    keys: Annotated[list[str] | None, typer.Argument(help="Sequence numbers or ids; all if none.")] = None,
    model: Annotated[Path | None, typer.Option(help="Another model; each result's own if not given.")] = None,
    part: PartOption = "",
    verdict: VerdictOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
) -> None:
    """Inspect stored images again, and list the verdicts that differ. Exits 1 if any does."""
    db = _open(config)
    other = InspectionPipeline.load(model) if model else None
    own = lru_cache(2)(partial(archived_pipeline, db.state_dir))
    results = (
        [result_for(db, key) for key in keys] if keys else every(db, _query(db, part, verdict, since, until))
    )
    counts: Counter[str] = Counter()
    for result in track(results, "Replaying"):
        finding = replay(db, result, other or own(result.model.sha256))
        if finding is None:
            counts["gone"] += 1
        elif finding.verdict == result.verdict:
            counts["same"] += 1
        else:
            counts["differ"] += 1
            print(_line(result), printable(f" -> {finding.verdict}  {'; '.join(finding.reasons)}"))
    print(f"{counts['same']} the same, {counts['differ']} different, {counts['gone']} with no stored image")
    raise typer.Exit(1 if counts["differ"] else 0)


@app.command()
def shadow(config: ConfigOption) -> None:
    """Report where each shadowed model's verdicts differed from the live one's."""
    db = _open(config)
    joined = "FROM shadows AS s JOIN results AS r USING (sequence) WHERE model = ?"
    models = [row[0] for row in db.rows("SELECT DISTINCT model FROM shadows")]
    if not models:
        print("No model has been shadowed; start one with `fluxglow send shadow name=FILE`.")
    for model in models:
        print(f"Candidate {model}")
        for live, candidate, count in db.rows(
            f"SELECT r.verdict, s.verdict, count(*) {joined} GROUP BY 1, 2", model
        ):
            print(f"  live {live:6}  candidate {candidate:6}  {count}")
        for row in db.rows(f"SELECT sequence, s.verdict, reasons {joined} AND s.verdict != r.verdict", model):
            print(_line(result_for(db, row[0])), printable(f" -> {row[1]}  {'; '.join(json.loads(row[2]))}"))


@app.command()
def verify(config: ConfigOption) -> None:
    """Check the hashes of all results, decisions, images, models and recipes. Exits 1 on any fault."""
    db = _open(config)
    count = 0
    for fault in faults(db):
        print(printable(fault))
        count += 1
    newest = db.rows("SELECT sequence, digest FROM results ORDER BY sequence DESC LIMIT 1")
    print(
        f"{count} faults in {newest[0][0]} results; newest digest {newest[0][1]}"
        if newest
        else "No results yet"
    )
    raise typer.Exit(1 if count else 0)
