import sqlite3

import numpy as np
import pytest

from fluxglow.records.decisions import DecisionError
from fluxglow.records.dispositions import fate_of
from fluxglow.records.events import StoredEvents
from fluxglow.records.review import next_waiting, waiting
from fluxglow.records.search import decisions_on, result_for
from fluxglow.records.verify import faults
from tests.daemon.console.support import indication, record, say

IMAGE = np.zeros((64, 64), np.uint8)
LINE = {"view": 1, "points_px": [(1, 1), (9, 9)]}


def test_decisions_are_appended_chained_and_queued_beside_the_verdict(db, mfl_model):
    result = record(db, mfl_model, [IMAGE], [indication()])
    first = say(db, result, "accept", False)
    second = say(db, result, "reject", True, supersedes=first.id)
    assert decisions_on(db, 1) == [first, second]
    assert (second.inspector, second.part, second.verdict) == ("ada", "SN-1", "review")
    assert result_for(db, 1) == result
    assert [event.topic for event in StoredEvents(db).pending("mqtt")][::2] == [
        "result",
        "decision",
        "decision",
    ]
    assert list(faults(db)) == []
    with pytest.raises(sqlite3.IntegrityError):
        db.write("DELETE FROM decisions")


def test_the_second_of_two_inspectors_is_told_of_the_first(db, mfl_model):
    result = record(db, mfl_model, [IMAGE], [indication()])
    say(db, result, "reject", True)
    with pytest.raises(DecisionError, match="since you opened this part, ada has rejected it"):
        say(db, result, "accept", False)
    (first,) = decisions_on(db, 1)
    with pytest.raises(DecisionError, match="was rejected, say in the note why"):
        say(db, result, "accept", False, supersedes=first.id)


@pytest.mark.parametrize(
    ("verdict", "others", "mark", "fields", "refusal"),
    [
        ("review", [], None, {"note": "fine"}, "first mark indication 1"),
        ("fail", [], True, {}, "why the crack is allowed"),
        ("fail", [], True, {"note": " "}, "why the crack is allowed"),
        ("review", [], False, {"missed": [LINE]}, "why the crack is allowed"),
        ("review", ["the frame is dim"], False, {}, "how you cleared this: the frame is dim"),
        ("review", [], False, {"missed": [LINE | {"view": 2}], "note": "x"}, "view that has no image"),
        ("fail", [], True, {"note": "concession 12"}, None),
        ("fail", [], False, {}, None),
        ("pass", [], True, {}, None),  # within the recipe's limits
        ("pass", [], None, {}, None),
    ],
)
def test_what_held_a_part_up_must_be_answered_to_accept_it(
    db, mfl_model, verdict, others, mark, fields, refusal
):
    result = record(db, mfl_model, [IMAGE], [indication(verdict=verdict)], others=others)
    if refusal:
        with pytest.raises(DecisionError, match=refusal):
            say(db, result, "accept", mark, **fields)
        assert not decisions_on(db, 1)
    else:
        assert say(db, result, "accept", mark, **fields).disposition == "accept"


def test_marks_must_be_for_this_part(db, mfl_model):
    with pytest.raises(DecisionError, match="has 1 indications"):
        say(db, record(db, mfl_model, [IMAGE], [indication()]), "reject", True, True)


def test_the_queue_holds_undecided_reviews_and_goes_round(db, mfl_model):
    one, _, three, four = (
        record(db, mfl_model, part=part, others=["dim"] * (part != "B")) for part in "ABCD"
    )
    say(db, three, "reject")
    assert waiting(db, 9) == [one, four]
    assert (next_waiting(db, 1), next_waiting(db, 4)) == (four, one)
    say(db, four, "reject")
    assert next_waiting(db, 1) is None


def test_a_depth_may_be_given_alone_but_no_impossible_size(db, mfl_model):
    scenes = [{"size_px": (64, 64), "mm_per_px": 0.25}]
    result = record(db, mfl_model, [IMAGE], [indication()], method="mfl", scenes=scenes)
    for size, cause in {(None, None, 12): "more than the wall", (300, None, 1): "whole image"}.items():
        with pytest.raises(DecisionError, match=cause):
            say(db, result, "reject", size)
    with pytest.raises(ValueError, match="give a length"):
        say(db, result, "reject", (None, None, None))
    assert say(db, result, "reject", (None, None, 1.2)).marks[0].measured.depth_mm == 1.2


def test_accepting_a_later_run_of_a_rejected_part_needs_a_sight_of_it_and_a_note(db, mfl_model):
    first, second = (record(db, mfl_model, [IMAGE]) for _ in range(2))
    say(db, first, "reject")
    with pytest.raises(DecisionError, match="result 1 stands against this part"):
        say(db, second, "accept", note=".")
    with pytest.raises(DecisionError, match="ada rejected this part before"):
        say(db, second, "accept", shown=[1])
    assert fate_of(db, second).disposition == "rejected"
    say(db, second, "accept", note="blended out, and seen again", shown=[1])
    assert fate_of(db, first).disposition == "accepted"
