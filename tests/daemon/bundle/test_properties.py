"""Whatever happens at an outage, the report says what the records do, from either source."""

import io
import tempfile
from collections import defaultdict
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from fluxglow.bundle.inspection import choose, in_order
from fluxglow.bundle.report import Report
from fluxglow.bundle.scans import read_scans, recorded_scans
from fluxglow.console.bundles import Bundles
from fluxglow.domain.causes import SUSPECT
from fluxglow.domain.errors import FluxglowError
from fluxglow.domain.system_check import Clearance
from fluxglow.records.database import Database
from fluxglow.records.dispositions import clear, disposition_at, suspect
from fluxglow.records.export import export_json
from fluxglow.records.search import Query, decisions_on, every
from tests.support.pulls import BLOCKED, JUMPED, enter, flaw, pull, rule

SHOWN = {
    **{"sound": [], "shallow": [flaw(15)], "doubtful": [flaw(30, 500)], "deep": [flaw(70, 700)]},
    **{"spoiled": [JUMPED], "spoiled and deep": [flaw(81, 900), JUMPED], "blocked": BLOCKED},
}
KINDS = st.sampled_from(["sound", "sound", *SHOWN])
SPELLINGS = ["R01C0{}", "r01c0{}", "R01C0{}-again", "Row 1 Col {} (2)"]
WORDS = ["accept", "accept", "reject", "pull_again", "restricted", "monitor", "set", "suspect", "clear"]
STATES = {
    "accepted": {"keep", "monitor", "restricted"},
    "rejected": {"plug"},
    "held": {"decide", "rescan", "restricted"},
}
SETTINGS = settings(max_examples=40, deadline=None, derandomize=True, database=None)


def pulls(spellings):
    return st.tuples(st.just("pull"), st.integers(1, 2), st.sampled_from(spellings), KINDS, st.booleans())


def outages(spellings):
    later = st.one_of(pulls(spellings), st.tuples(st.sampled_from(WORDS), st.integers(0, 2)))
    return st.tuples(pulls(spellings), st.lists(later, min_size=3, max_size=14)).map(lambda s: [s[0], *s[1]])


@contextmanager
def records():
    with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder), write=True)) as db:
        db.rows("PRAGMA synchronous = OFF")
        yield db


def play(db, steps):
    """After each step, gives every tube's results with what each showed."""
    made, tubes = [], defaultdict(list)
    for word, number, *more in steps:
        if word == "pull":
            spelling, kind, assisted = more
            made.append(enter(db, spelling.format(number), *SHOWN[kind], assisted=assisted))
            tubes[f"R01C0{number}"].append((made[-1], kind))
        else:
            result = made[max(len(made) - 1 - number, 0)]
            with suppress(FluxglowError):  # the records refuse much of this
                if word == "suspect":
                    suspect(db, {result.sequence: SUSPECT(result=result.sequence)})
                elif word == "clear":
                    clear(db, Clearance(operator="bo", reason="seen", results=[result.id]))
                else:
                    rule(db, result, word.replace("set", "accept"), in_set=word in ("set", "monitor"))
        yield tubes


def from_records(db):
    return Report(choose(in_order(recorded_scans(db, every(db, Query())))))


def from_file(db, text):
    (db.state_dir / "results.json").write_text(text)
    return Report(choose(in_order(read_scans(db.state_dir / "results.json"))))


@SETTINGS
@given(outages(SPELLINGS[:2]))
def test_the_report_equals_the_dispositions(steps):
    with records() as db:
        for tubes in play(db, steps):
            for tube in from_records(db).tubes:
                assert tube.state in STATES[disposition_at(db, tubes[tube.name][-1][0].sequence)]
                if tube.state in ("keep", "monitor"):
                    assert any(kind != "blocked" for _, kind in tubes[tube.name])


@SETTINGS
@given(outages(SPELLINGS))
def test_no_spelling_makes_a_tube_fit(steps):
    with records() as db:
        for tubes in play(db, steps):
            for tube in from_records(db).tubes:
                results = [result for result, _ in tubes[tube.name]]
                dispositions = [disposition_at(db, result.sequence) for result in results]
                assert (tube.state == "plug") == ("rejected" in dispositions)
                if tube.state in ("keep", "monitor"):
                    assert dispositions[-1] == "accepted"
                    said = [each for result in results for each in decisions_on(db, result.sequence)[-1:]]
                    seen = {n for d in said if d.disposition == "accept" for n in (d.sequence, *d.shown)}
                    showing = {
                        r.sequence for r, kind in tubes[tube.name] if "deep" in kind or kind == "doubtful"
                    }
                    assert showing <= seen


@SETTINGS
@given(outages(SPELLINGS))
def test_the_records_their_export_and_the_console_give_one_report(steps):
    with records() as db:
        console = Bundles(db, None)
        live = [console.shown([]).report for _ in play(db, steps)][-1]
        export_json(text := io.StringIO(), db, every(db, Query()))
        reports = from_records(db), from_file(db, text.getvalue()), live
        assert len({(each.page(), each.tube_table(), each.flaw_table()) for each in reports}) == 1


@SETTINGS
@given(st.lists(pulls(SPELLINGS[:1]), min_size=1, max_size=6), st.lists(pulls(SPELLINGS[2:3]), max_size=3))
def test_a_station_and_inspect_give_one_report(first, again):
    steps = [(*step[:4], False) for step in (*first, *again)]
    with records() as db:
        list(play(db, steps))
        offline = [pull(spelling.format(number), *SHOWN[kind]) for _, number, spelling, kind, _ in steps]
        one, other = (
            [
                (tube.name, tube.state, [(f.position_mm, f.loss_class) for f in tube.flaws])
                for tube in each.tubes
            ]
            for each in (from_records(db), from_file(db, "\n".join(r.model_dump_json() for r in offline)))
        )
        assert one == other
