"""Which ids are one, and which are nearly so."""

import pytest

from fluxglow.acceptance.id_pattern import checked_pattern, fits
from fluxglow.domain.identity import Identity, part_key, skeleton


def test_an_id_is_the_same_in_any_case_and_however_its_accents_were_typed():
    assert part_key("STRASSE-Ö1 ") == part_key("straße-o\u03081")


@pytest.mark.parametrize("unseen", "\r\n\t\0\xa0\xad\u200b\u200e\u2060\u3000\u3164\ufe0f\ufeff")
def test_what_cannot_be_seen_is_no_part_of_an_id(unseen):
    assert part_key(f"{unseen}SN-1{unseen}") == "sn-1"


@pytest.mark.parametrize(
    "spelling",
    [
        *("SN-1042 (2)", "SN-1042(12)", "SN-1042 - Copy", "SN-1042 - Copy (3)", "SN-1042 copy 2"),
        *("Copy of SN-1042", "SN-1042 - Kopie", "SN-1042-again", "SN-1042_second_try", "SN-1042."),
        *("SN1042", "sn_1042", "SN\u20111042", "SN-001042", "SN-1O42", "SN-l042", "\uff33\uff2e-1042"),
    ],
)
def test_near_spellings(spelling):
    assert skeleton(spelling) == skeleton("SN-1042")


def test_other_parts_are_no_near_spellings():
    ids = ["SN-1042", "SN-1043", "SN-10420", "SN-1042-A", "SN-1042-2", "1-12", "11-2", "R1C11", "R11C1"]
    ids += ["2027-LOT-5", "2027-LOT-6", "copy", "(2)", "good", "good part"]
    assert len(set(map(skeleton, ids))) == len(ids)


def test_only_another_part_number_shows_that_one_id_names_two_parts():
    own = Identity.named("0000", "PN-1")
    others = [("0000", "PN-2"), ("0000", None), ("0000", "pn 1"), ("0000", "PN-1", "HX-B")]
    assert [own.resembles(Identity.named(*each)) for each in others] == [False, True, True, True]


def test_a_pattern_is_for_the_whole_id_and_takes_no_time():
    assert [fits(r"SN-\d{4}|X", each) for each in ("sn-1042", "SN-10420", "SN-1042 (2)", "X", "XX")] == [
        *(True, False, False, True, False)
    ]
    assert not fits("(a+)+b", "a" * 255)
    with pytest.raises(ValueError, match="no regular expression"):
        checked_pattern("a)|(b")
