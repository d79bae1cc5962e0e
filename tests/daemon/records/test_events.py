"""The event log, and the dispositions that go through it."""

import json

import pytest

from fluxglow.domain.causes import OF_THE_PAST
from fluxglow.domain.decision import Proposal
from fluxglow.domain.events import BROKER
from fluxglow.records import dispositions, search
from fluxglow.records.counts import cause_counts, tallies
from fluxglow.records.decisions import decide
from fluxglow.records.dispositions import current_disposition, history
from fluxglow.records.events import StoredEvents
from fluxglow.records.review import queue_length
from fluxglow.records.runs import runs_of
from fluxglow.records.search import Query, find_and_count, last_sequence, latest_run, result_for
from tests.daemon.console.support import indication
from tests.support.generate_docs import cause_kinds

BLURRED = {
    "verdict": "review",
    "reasons": ["blurred"],
    "causes": [{"code": "blur", "view": 1, "text": "blurred"}],
}


def reject(db, sequence):
    decide(db, Proposal(result=f"id-{sequence}", inspector="ada", disposition="reject", marks=[]))


def told(db, consumer=BROKER):
    events = StoredEvents(db).pending(consumer)
    return [(e.topic, json.loads(e.payload).get("disposition", e.sequence)) for e in events]


def test_each_consumer_has_its_own_cursor_and_may_pass_over_an_event(db, record):
    events, woken = StoredEvents(db), []
    record()
    events.subscribe("late", ["result"], lambda: woken.append(True))
    record()
    record()
    second, third = events.pending("late")
    assert (second.sequence, third.sequence, bool(woken)) == (2, 3, True)
    events.ack("late", third.number)
    assert events.pending("late") == [second] and events.backlog("late")[0] == 1
    assert [events.is_owed(sequence) for sequence in (1, 2, 3)] == [False, True, False]
    events.ack("late", second.number)
    assert events.pending("late") == [] and len(events.pending(BROKER)) == 6


def test_a_disposition_is_told_when_it_changes_and_an_older_one_never_follows_it(db, record):
    events = StoredEvents(db)
    record(part="A")
    record(part="a")
    reject(db, 2)
    assert told(db) == [
        *[("result", 1), ("disposition", "accepted"), ("result", 2)],
        *[("decision", "reject"), ("disposition", "rejected")],
    ]
    numbers = [event.number for event in events.pending(BROKER)]
    events.ack(BROKER, *numbers[:1], *numbers[2:])  # the broker denied `accepted`
    assert told(db) == []
    events.replay(BROKER, 1, 1)
    assert told(db) == [("result", 1), ("disposition", "rejected")]


def test_counts_search_and_the_queue_follow_the_part(db, record):
    record(part="Ölrohr", **BLURRED)
    record(part="öLROHR")
    record(part="B", **BLURRED)
    record(part="C")
    reject(db, 4)
    counts = {"pass": 2, "review": 2, "accepted": 1, "rejected": 1, "held": 1}
    assert (tallies(db, counts), queue_length(db), cause_counts(db)) == (counts, 1, {"blur": 2})
    assert find_and_count(db, Query(part="ÖL", disposition="accepted"), 1)[1] == 2
    assert find_and_count(db, Query(verdict="pass", disposition="rejected"), 1)[1] == 1
    assert [entry.result.sequence for entry in history(db, latest_run(db, "ÖLROHR"))] == [1, 2]
    assert [current_disposition(db, part) for part in "bcd"] == ["held", "rejected", None]


def test_a_doubtful_indication_outlasts_a_later_pass_even_if_its_image_was_bad(db, record):
    overdue = {"code": "system_check_overdue", "text": "overdue"}
    record(part="A", verdict="review", indications=[indication()], reasons=["overdue"], causes=[overdue])
    record(part="B", indications=[indication()], **BLURRED)
    record(part="A")
    record(part="B")
    assert [current_disposition(db, result_for(db, key).part) for key in (1, 2)] == ["held", "held"]


def test_a_clean_second_run_releases_a_part_only_if_no_cause_blamed_it(db, record):
    for kind in cause_kinds():
        cause = {"code": kind.code, "blames": kind.blames, "text": kind.code}
        part = f"{last_sequence(db)}"
        record(part=part, verdict="review", reasons=[kind.code], causes=[cause])
        record(part=part)
        stands = kind.blames == "part" and kind.code not in OF_THE_PAST
        assert current_disposition(db, part) == ("held" if stands else "accepted"), kind.code


def test_what_may_be_a_fact_about_the_part_blames_it():
    blames = {kind.code: kind.blames for kind in cause_kinds()}
    seen = ("penetrant_pool", "part_incomplete", "field_swell", "scan_clipped", "too_many_marks")
    assert {blames[code] for code in seen} == {"part"}


def test_the_fates_of_a_long_list_read_each_parts_history_once(db, record, monkeypatch):
    for run in range(12):
        record(part=f"SN-{run % 2}", verdict="fail" if run == 2 else "pass")
    results, reads = list(search.every(db, Query())), []
    expected = [dispositions.fate_of(db, each) for each in results]
    monkeypatch.setattr(dispositions, "runs_of", lambda *given: reads.append(given) or runs_of(*given))
    assert list(map(dispositions.Fates(db), results)) == expected and len(reads) == 2


@pytest.mark.parametrize("vague_rows", [1, 100])
def test_a_search_by_id_and_date_is_the_same_on_either_index(db, record, monkeypatch, vague_rows):
    monkeypatch.setattr(search, "VAGUE_ROWS", vague_rows)
    monkeypatch.setattr(search, "NEWEST_ROWS", 1)
    for day in range(1, 8):
        record(time=f"2027-01-0{day}T09:30:00.000Z", part=f"{'AB'[day == 3]}{day}")
    query = Query("a", "pass", "2027-01-02", "2027-01-06")
    pages = [find_and_count(db, query, 2, before) for before in (0, 4)]
    assert [([each.part for each in found], total) for found, total in pages] == [
        (["A5", "A4"], 3),
        (["A2"], 3),
    ]
