"""`fluxglow records`. All but `restore` only reads the records, so it is safe beside a running station."""

import codecs
import json
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Literal, TextIO, cast

import typer

from fluxglow.app.commands import ConfigOption, new_app
from fluxglow.app.commands.lot_records import SerialsOption, listed_serials, write_record
from fluxglow.app.commands.selection import (
    LotOption,
    PartOption,
    SinceOption,
    UntilOption,
    moment,
    open_records,
)
from fluxglow.app.config import load_config
from fluxglow.audit.agreement import CONFIDENCE, agreements
from fluxglow.audit.of_station import lot_record
from fluxglow.domain.causes import AWAITS_INSPECTOR, FAILED, PASSED
from fluxglow.domain.disposition import Disposition, DispositionReason
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.result import Result, Verdict
from fluxglow.domain.text import printable
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.records import backup as backups
from fluxglow.records.causes import own_verdict
from fluxglow.records.database import Database
from fluxglow.records.dispositions import Fates, fate_of, history
from fluxglow.records.export import export_csv, export_json, with_decisions, with_disposition
from fluxglow.records.oversight import at_risk, call_counts, misses
from fluxglow.records.parts import name_of
from fluxglow.records.replay import archived_pipeline, replay
from fluxglow.records.search import Query, digest_of, every, find, image_paths, result_for
from fluxglow.records.shadows import comparisons
from fluxglow.records.system_checks import check_for, last_good_check
from fluxglow.records.verify import faults
from fluxglow.retraining.dataset import export_dataset
from fluxglow.runtime.files import atomic_file
from fluxglow.runtime.progress import say, track

app = new_app()

VerdictOption = Annotated[Verdict | None, typer.Option(case_sensitive=False)]
DispositionOption = Annotated[Disposition | None, typer.Option(case_sensitive=False, help="The part's, now.")]
SinceCheckOption = Annotated[
    bool, typer.Option("--since-check", help="Parts after the last good system check, and all suspect ones.")
]


@app.callback(no_args_is_help=True)
def records() -> None:
    """List, show, export, replay, verify, back up and restore a station's records."""


def _query(
    part: str,
    lot: str,
    verdict: Verdict | None,
    disposition: Disposition | None,
    since: str | None,
    until: str | None,
) -> Query:
    return Query(part, verdict, moment(since), moment(until, end=True), disposition=disposition, lot=lot)


def _since_check(db: Database, query: Query) -> Iterator[Result]:
    good = last_good_check(db)
    checked = good.sequence if good else 0
    yield from takewhile(lambda result: result.sequence <= checked, every(db, replace(query, suspect=True)))
    yield from every(db, replace(query, after_sequence=checked))


def _line(db: Database, result: Result, fate: DispositionReason | None) -> str:
    """The part's disposition leads. Where the verdict alone does not explain it, the line ends with why."""
    check = None if fate else check_for(db, result.id)
    plain = {PASSED.code, FAILED.code, AWAITS_INSPECTOR.code}
    explained = fate and (fate.why.code not in plain or fate.why.parameters["result"] != result.sequence)
    part = "/".join(filter(None, [result.folder, result.part]))
    return printable(
        f"{result.sequence:>7}  {result.time}  {fate.disposition if fate else 'panel':8}  {part}  "
        + ": ".join(filter(None, [result.verdict, "; ".join(result.reasons)]))
        + (f"  [{fate.why.text}]" if fate and explained else "")
        + (f"  [{'; '.join(check.faults) or 'a good system check'}]" if check else "")
    )


@app.command("list")
def list_results(
    config: ConfigOption,
    part: PartOption = "",
    lot: LotOption = "",
    verdict: VerdictOption = None,
    disposition: DispositionOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    since_check: SinceCheckOption = False,
    limit: Annotated[int, typer.Option(min=0, max=100_000, help="The latest so many; 0 for all.")] = 50,
    as_json: Annotated[bool, typer.Option("--json", help="Print one result a line.")] = False,
) -> None:
    """List results, oldest first."""
    db = open_records(config)
    query = _query(part, lot, verdict, disposition, since, until)
    latest = find(db, query, limit + 1) if limit and not since_check else None
    if latest and len(latest) > limit:
        say(f"The latest {limit}; --limit 0 lists all.")
    matches = _since_check if since_check else every
    fates = Fates(db)
    for result in matches(db, query) if latest is None else reversed(latest[:limit]):
        fate = fates(result)
        print(
            json.dumps(with_disposition(result, fate), separators=(",", ":"))
            if as_json
            else _line(db, result, fate)
        )


@app.command()
def show(
    config: ConfigOption, key: Annotated[str, typer.Argument(help="A sequence number or an id.")]
) -> None:
    """Print one result as JSON, with its part's disposition and history, its system check and image files."""
    db = open_records(config)
    result = result_for(db, key)
    check = check_for(db, result.system_check or result.id)
    extras = {
        "check": check.model_dump() if check else None,
        "history": [
            entry.result.model_dump(include={"sequence", "id", "time", "verdict"})
            | {"decisions": [f"{each.inspector}: {each.disposition}" for each in entry.decisions]}
            | {"recalls": [each.model_dump() for each in entry.recalls]}
            for entry in history(db, result)
        ],
        "files": [str(path) for path in image_paths(db, result).values()],
    }
    print(json.dumps(with_decisions(db, result, fate_of(db, result)) | extras, indent=2))


@app.command()
def export(
    config: ConfigOption,
    out: Annotated[Path | None, typer.Option(help="A new file; standard output if not given.")] = None,
    form: Annotated[
        Literal["csv", "json"] | None, typer.Option("--format", help="By default as --out ends, or csv.")
    ] = None,
    part: PartOption = "",
    lot: LotOption = "",
    verdict: VerdictOption = None,
    disposition: DispositionOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
    since_check: SinceCheckOption = False,
) -> None:
    """Write results and decisions as CSV, or as JSON with one result a line."""
    db = open_records(config)
    matches = _since_check if since_check else every
    results = track(matches(db, _query(part, lot, verdict, disposition, since, until)), "Exporting")
    as_json = form == "json" if form else bool(out and out.suffix.lower() in (".json", ".jsonl"))
    write = export_json if as_json else export_csv
    if out is None:
        write(sys.stdout, db, results)
        return
    if out.exists():
        raise FluxglowError(f"{out} exists already; name a new file")
    with atomic_file(out) as file:
        # Without the byte order mark, Excel garbles accents.
        write(cast(TextIO, codecs.getwriter("utf-8" if as_json else "utf-8-sig")(file)), db, results)


@app.command()
def report(
    config: ConfigOption,
    lot: LotOption,
    out: Annotated[Path, typer.Option(help="A new HTML file.")],
    serials: SerialsOption = None,
) -> None:
    """Write a lot's printable record: each part's disposition, its checks, and who decided what."""
    station = load_config(config).station.name
    write_record(lot_record(open_records(config), station, lot, listed_serials(serials, lot)), out)


@app.command()
def agreement(config: ConfigOption, since: SinceOption = None, until: UntilOption = None) -> None:
    """Compare the machine with the inspectors. Exits 1 while a missed crack is unanswered."""
    db = open_records(config)
    found, missed = agreements(call_counts(db, moment(since), moment(until, end=True))), misses(db, -1)
    if not found:
        print("No part has been audited, or run assisted.")
    for each in found:
        print(printable(each.title), f"  {'Machine':8}{'Accepted':>10}{'Flawed':>8}", sep="\n")
        for call, accepted, flawed in each.rows:
            print(f"  {call:8}{accepted:10,}{flawed:8,}")
        print(f"  {each.undecided}")
        for rate in each.rates:
            print(f"  {rate.name}: {rate.figure} ({CONFIDENCE:.0%} bounds: {rate.bounds})")
    for miss in missed:
        answer = f"answered by {miss.answer.operator}: {miss.answer.reason}" if miss.answer else "unanswered"
        found_in = f"{name_of(miss.result)}, result {miss.result.sequence}"
        print(printable(f"Missed: {found_in}, found by {miss.decision.inspector}; {answer}"))
    for result in at_risk(db):
        print(
            printable(f"At risk: {name_of(result)}, result {result.sequence}, lot {result.lot or 'unknown'}")
        )
    raise typer.Exit(1 if any(not miss.answer for miss in missed) else 0)


@app.command()
def dataset(
    config: ConfigOption,
    out: Annotated[Path, typer.Argument(help="A new or empty folder.")],
    recipe: Annotated[str | None, typer.Option(help="Only this part number's.")] = None,
) -> None:
    """Write the images that inspectors have labelled as a data set for `fluxglow train`."""
    outcome = export_dataset(open_records(config), out, recipe)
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
    lot: LotOption = "",
    verdict: VerdictOption = None,
    disposition: DispositionOption = None,
    since: SinceOption = None,
    until: UntilOption = None,
) -> None:
    """Inspect stored images again, and list the verdicts that differ. Exits 1 if any does."""
    db = open_records(config)
    other = InspectionPipeline.load(model) if model else None
    own = lru_cache(2)(partial(archived_pipeline, db.state_dir))
    query = _query(part, lot, verdict, disposition, since, until)
    results = [result_for(db, key) for key in keys] if keys else every(db, query)
    counts: Counter[str] = Counter()
    fates = Fates(db)
    for result in track(results, "Replaying"):
        if not (other or result.model.sha256):
            continue  # no model judged it
        finding = replay(db, result, other or own(result.model.sha256))
        if finding is None:
            counts["gone"] += 1
        elif finding.verdict == own_verdict(result):
            counts["same"] += 1
        else:
            counts["differ"] += 1
            print(
                _line(db, result, fates(result)),
                printable(f" -> {finding.verdict}  {'; '.join(finding.reasons)}"),
            )
    print(f"{counts['same']} the same, {counts['differ']} different, {counts['gone']} with no stored image")
    raise typer.Exit(1 if counts["differ"] else 0)


@app.command()
def shadow(config: ConfigOption) -> None:
    """Report where each shadowed model's verdicts differed from the live one's."""
    db = open_records(config)
    compared = comparisons(db)
    if not compared:
        print("No model has been shadowed; start one with `fluxglow send shadow name=FILE`.")
    for each in compared:
        print(f"Candidate {each.model}")
        for live, candidate, count in each.counts:
            print(f"  live {live:6}  candidate {candidate:6}  {count}")
        for sequence, verdict, reasons in each.differences:
            result = result_for(db, sequence)
            print(_line(db, result, fate_of(db, result)), printable(f" -> {verdict}  {'; '.join(reasons)}"))


@app.command()
def verify(config: ConfigOption) -> None:
    """Check the hashes of all results, decisions, images, models and recipes. Exits 1 on any fault."""
    db = open_records(config)
    count = 0
    for fault in faults(db):
        print(printable(fault))
        count += 1
    if newest := next(iter(find(db, Query(), 1)), None):
        print(f"{count} faults in {newest.sequence} results; newest digest {digest_of(db, newest)}")
    else:
        print("No results yet")
    raise typer.Exit(1 if count else 0)


@app.command()
def backup(config: ConfigOption, out: Annotated[Path, typer.Argument(help="A new or empty folder.")]) -> None:
    """Copy the database, images, models, recipes and logins. The station may be running."""
    print(f"Backed up {backups.back_up(open_records(config), out)} results to {out}")


@app.command()
def restore(
    config: ConfigOption, backup: Annotated[Path, typer.Argument(help="A folder from `records backup`.")]
) -> None:
    """Put a backup in place of the records of a station that is stopped. Exits 1 if it does not verify."""
    settings = load_config(config)
    own = settings.station
    restored = backups.restore(backup, own.state_dir, own.name, ids_reused=own.reuse_part_ids)
    print(f"Restored {backup}.")
    if restored.aside:
        print(f"The database that was there is now in {restored.aside}.")
    if restored.regained:
        print(f"The logbook has brought back all that has happened since, to {restored.regained} runs.")
    if restored.held:
        print(printable(f"For what happened to them since, these are held: {', '.join(restored.held)}"))
    if restored.gap:
        print(
            "The logbook cannot tell what happened after this backup, so nothing is released without an "
            "inspector. Compare the records with what the plant received, and then send `reconcile`."
        )
    if settings.system_check:
        print("A system check is now due: nothing passes until the panel has been run.")
    verify(config)
