"""A decision on one run of a part, and what it does to the others."""

from fluxglow.console.standing import Standing
from fluxglow.records.decisions import decisions_in_force
from fluxglow.records.review import waiting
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
