"""A decision on one run of a part, and what it does to the others."""

import hashlib

from fluxglow.console.standing import Standing
from fluxglow.domain.causes import UNDECIDED_BEFORE
from fluxglow.records.archive import keep
from fluxglow.records.decisions import decisions_in_force
from fluxglow.records.review import waiting
from fluxglow.records.wipes import awaiting_second_run
from tests.daemon.console.support import PLATE, indication, record
from tests.support.pulls import enter, flaw, rule


def test_a_rejected_part_leaves_the_queue_and_returns_if_that_is_undone(db):
    first, second = enter(db, "SN-1", flaw(30)), enter(db, "SN-1")
    rule(db, first, "reject")
    assert waiting(db, 9) == []
    rule(db, first, "accept")
    assert waiting(db, 9) == [second]


def test_a_mark_that_has_been_decided_is_no_longer_called_undecided(db):
    first, second = enter(db, "SN-1", flaw(30)), enter(db, "SN-1")
    assert "no inspector has decided" in Standing.of(db, second).why
    rule(db, first, "accept")
    assert (Standing.of(db, second).others, Standing.of(db, second).why) == (
        [],
        "result 2 waits for an inspector",
    )
    rule(db, second, "accept", note="")


def test_an_overruled_decision_is_no_training_label(db):
    crack, clean = {"marks": [{"crack": True}]}, {"marks": [{"crack": False}]}
    stories = {
        "found later": [("accept", clean), ("reject", crack)],
        "cleared later": [("reject", crack), ("accept", clean)],
        "rejected later": [("accept", clean), ("reject", {})],
        "found twice": [("reject", crack), ("reject", crack)],
    }
    for part, story in stories.items():
        for word, said in story:
            rule(db, enter(db, part, flaw(30)), word, **said)
    assert sorted(each.sequence for each in decisions_in_force(db)) == [2, 4, 6, 7, 8]


def test_what_a_wipe_shows_is_the_inspectors_word_on_the_first_run(db, mfl_model):
    keep(db.state_dir, "recipe", recipe := b'part_number = "P"\n[wipe]\nredevelop_minutes = 1\nmost = 1\n')
    named = {
        "part_number": "P",
        "revision": "",
        "procedure": "",
        "sha256": hashlib.sha256(recipe).hexdigest(),
    }
    first = record(db, mfl_model, [PLATE], [indication()], recipe=named)
    rule(db, first, "wipe", marks=[{"wiped": True}])
    assert awaiting_second_run(db, 9) == [first]
    back = {"result": 1, "indication": 1, "view": 1, "outcome": "came_back", "minutes": 2}
    second = record(db, mfl_model, [PLATE], others=[UNDECIDED_BEFORE(result=1)], recipe=named, wipes=[back])
    assert awaiting_second_run(db, 9) == Standing.of(db, second).others == []
    rule(db, second, "reject", wiped=[{"crack": False, "pore": True}])
    assert [(each.sequence, each.marks[0].pore) for each in decisions_in_force(db)] == [(1, True)]
