"""Which other parts a finding is held against."""

import pytest

from fluxglow.domain.history import PeerFinding
from fluxglow.domain.identity import Identity
from fluxglow.records.dispositions import current_disposition
from fluxglow.records.parts import MOST_TAKES, objection_to
from fluxglow.records.peers import add_finding

TAKES = [
    ("SN-1 (2)", "SN-1 - Copy"),
    ("SN-1 v2", "SN-1_3"),
    ("Kopie von SN-1", "Copia de SN-1"),
    ("SN-1 retest 2", "Kopie von SN-1"),
]


@pytest.mark.parametrize(("cracked", "other"), TAKES)
def test_a_fail_holds_and_recalls_the_other_takes_of_its_id(db, record, cracked, other):
    for part in ("SN-1", other, "SN-2", "SN-2_3"):
        record(part=part)
    record(part=cracked, verdict="fail")
    assert [current_disposition(db, part) for part in (other, "SN-2_3")] == ["held", "accepted"]
    assert objection_to(db, Identity.named("SN-1b")).code == "near_spelling"


@pytest.mark.parametrize(("cracked", "other"), TAKES)
def test_so_does_a_fail_at_another_station(db, record, cracked, other):
    record(part="SN-1")
    record(part=other)
    with db.transaction():
        add_finding(db, "line-2", PeerFinding(id="f", kind="failed", sequence=1, part=cracked, why="a crack"))
    assert current_disposition(db, other) == "held"


def test_takes_are_kin_whichever_came_first(db, record):
    record(part="SN-1 v2")
    record(part="SN-1_3", verdict="fail")
    assert current_disposition(db, "SN-1 v2") == "accepted"  # so far they may be two of a series
    why = objection_to(db, Identity.named("SN-1"))
    record(part="SN-1", verdict="review", causes=[why], reasons=[why.text])
    assert current_disposition(db, "SN-1 v2") == "held"


def test_the_parts_of_a_series_are_no_takes_of_its_name(db, record):
    record(part="LOT-7")
    for number in range(MOST_TAKES + 1):
        record(part=f"LOT-7-{number}")
    record(part="LOT-7-99", verdict="fail")
    assert current_disposition(db, "LOT-7-1") == "accepted"
    assert objection_to(db, Identity.named("LOT-7-100")) is None


def test_an_id_of_another_part_number_makes_no_takes(db, record):
    def recipe(number):
        return {"part_number": number, "revision": "", "procedure": "", "sha256": "0"}

    record(part="SN-1", recipe=recipe("PN-2"))
    record(part="SN-1_1", recipe=recipe("PN-1"), verdict="fail")
    assert objection_to(db, Identity.named("SN-1_2", "PN-1")) is None
