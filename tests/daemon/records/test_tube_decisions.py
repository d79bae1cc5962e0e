"""Pull again, restricted, and the sets that an analyst decides from a list."""

from contextlib import closing

import pytest
from pydantic import ValidationError

from fluxglow.domain.causes import SUSPECT
from fluxglow.records.database import Database
from fluxglow.records.decisions import DecisionError
from fluxglow.records.dispositions import fate_of, suspect, suspects
from fluxglow.records.review import queue_length, waiting
from fluxglow.records.search import decisions_on
from tests.support.pulls import BLOCKED, JUMPED, enter, flaw, rule


@pytest.fixture
def db(tmp_path):
    with closing(Database(tmp_path, write=True)) as database:
        yield database


def standing(db, result):
    found = fate_of(db, result)
    return found.disposition, found.why.code


def from_a_list(db, result, word, **fields):
    return rule(db, result, word, in_set=True, marks=[{}] * len(result.indications), **fields)


def test_a_tube_that_is_sent_back_leaves_the_queue_and_a_good_pull_releases_it(db):
    rule(db, first := enter(db, "R1C1", JUMPED), "pull_again")
    assert (standing(db, first), queue_length(db)) == (("held", "pull_again"), 0)
    assert standing(db, enter(db, "R1C1")) == ("accepted", "passed")


@pytest.mark.parametrize(("loss", "code"), [(81, "failed_before"), (30, "undecided_before")])
def test_pulling_again_answers_nothing_that_was_seen(db, loss, code):
    rule(db, enter(db, "R1C1", flaw(loss), JUMPED), "pull_again")
    assert [cause.code for cause in enter(db, "R1C1").causes] == [code]


def test_a_pass_that_is_sent_back_cannot_be_cleared_as_a_suspect(db):
    rule(db, result := enter(db, "R1C1"), "pull_again")
    suspect(db, {result.sequence: SUSPECT(result=result.sequence)})
    assert (standing(db, result), suspects(db, 9)) == (("held", "pull_again"), [])


def test_a_restricted_tube_is_held(db):
    rule(db, result := enter(db, "R1C1", *BLOCKED), "restricted")
    assert (standing(db, result), queue_length(db)) == (("held", "found_restricted"), 0)


def test_a_clean_pull_does_not_undo_a_restriction_that_only_the_analyst_saw(db):
    rule(db, enter(db, "R1C1", JUMPED), "restricted")
    assert standing(db, enter(db, "R1C1"))[0] == "held"


def test_a_hold_hides_nothing_graver(db):
    rule(db, rejected := enter(db, "R1C1", flaw(30)), "reject")
    failed, old, _ = enter(db, "R1C2", flaw(70), *BLOCKED), enter(db, "R1C3", JUMPED), enter(db, "R1C3")
    drawn = {"missed": [{"view": 1, "points_px": [(5, 5), (9, 9)]}]}
    for result, word, fields, why in [
        (rejected, "pull_again", {}, "has rejected this run"),
        (failed, "restricted", {}, "has failed"),
        (enter(db, "R1C6", flaw(70)) and enter(db, "R1C6", *BLOCKED), "restricted", {}, "has failed"),
        (old, "pull_again", {}, "not the latest run"),
        (enter(db, "R1C4"), "pull_again", drawn, "would then release the flaw"),
        (enter(db, "SN-5", method="fpi"), "pull_again", {}, "is for tubes"),
    ]:
        with pytest.raises(DecisionError, match=why):
            rule(db, result, word, **fields)
    with pytest.raises(ValidationError):
        rule(db, failed, "hold")


def test_passes_and_shallow_flaws_are_decided_from_a_list(db):
    sound, shallow = enter(db, "R1C1", assisted=True), enter(db, "R1C2", flaw(30), flaw(10, 600))
    from_a_list(db, sound, "accept", note="")
    with pytest.raises(DecisionError, match="say in the note"):
        from_a_list(db, shallow, "monitor", note="")
    from_a_list(db, shallow, "monitor")
    assert {standing(db, sound), standing(db, shallow)} == {("accepted", "accepted")}


@pytest.mark.parametrize(
    "size",
    [{"intervals_mm": {"depth": (0.3, 0.82)}}, {"intervals_mm": None}, {"worst_depth_mm": 2}],
    ids=["up to 41%", "no interval", "no bound"],
)
def test_a_flaw_that_reads_shallow_but_may_be_over_the_limit_is_not_monitored_in_a_set(db, size):
    result = enter(db, "R1C1", flaw(26, **size))
    with pytest.raises(DecisionError, match="surely sized"):
        from_a_list(db, result, "monitor")
    bounded = flaw(26, intervals_mm={"depth": (0.3, 0.78)}, worst_depth_mm=1.1)
    from_a_list(db, enter(db, "R1C2", bounded), "monitor")


@pytest.mark.parametrize("word", ["accept", "monitor"])
def test_no_set_releases_what_its_list_does_not_show(db, word):
    def listed(part, *more):
        return enter(db, part, flaw(30 if word == "monitor" else 10), *more, assisted=True)

    kept = [listed("R1C1", JUMPED), listed("R1C2", flaw(43, 600)), listed("R1C3", flaw(70, 600))]
    kept += [listed("R1C4", flaw(12, 600, doubt="lopsided")), enter(db, "SN-1", method="fpi", assisted=True)]
    enter(db, "R2C1", flaw(30, 900))
    kept += [listed("R2C1"), listed("R2C2"), listed("R2C3"), listed("R2C4"), listed("R2C5")]
    # While the list is open:
    enter(db, "R2C2", JUMPED)
    enter(db, "Row 2 Col 3 again", flaw(70))
    suspect(db, {kept[-2].sequence: SUSPECT(result=kept[-2].sequence)})
    rule(db, kept[-1], "pull_again")
    for result in kept:
        with pytest.raises(DecisionError):
            from_a_list(db, result, word)
        assert not any(each.in_set for each in decisions_on(db, result.sequence))
    from_a_list(db, listed("R3C1"), word)


def queued(db):
    return [result.part for result in waiting(db, 9)]


@pytest.mark.parametrize("again", ["R01C01-again", "Row 1 Col 1", "R1C1 (2)"])
def test_a_spoiled_pull_leaves_the_queue_when_its_tube_is_pulled_under_another_spelling(db, again):
    for other in ("R1C1", "R1C1-cold", "R1C11", "B-R1C1"):
        enter(db, other, JUMPED)
    assert enter(db, again).verdict == "pass"
    assert queued(db) == ["R1C1-cold", "R1C11", "B-R1C1"]


def test_a_spoiled_pull_that_showed_a_flaw_waits_until_the_tube_is_decided(db):
    enter(db, "R1C1", flaw(30), JUMPED)
    again = enter(db, "R1C1-again")
    assert queued(db) == ["R1C1", "R1C1-again"]
    rule(db, again, "accept")
    assert queued(db) == []
