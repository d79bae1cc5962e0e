"""Which ids are one, and which are nearly so."""

import pytest

from fluxglow.acceptance.id_pattern import checked_pattern, fits
from fluxglow.domain.identity import Identity, part_key, skeleton
from fluxglow.domain.tube_id import tube_id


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


@pytest.mark.parametrize("spelling", ["r3c7", "Row 3 Col 7", "R03C07-again", "R03C07_2", "R3-C7b", "RO3C07"])
def test_near_spellings_of_a_tube(spelling):
    assert skeleton(spelling) == skeleton("R03C07")


def test_other_legs_bundles_and_serial_numbers_are_no_near_spellings():
    ids = ["R3C7-hot", "R3C7-cold", "SG1-R3C7", "SG2-R3C7", "R3C7-0001", "R3C7-0002", "SG1-R3C17"]
    assert len(set(map(skeleton, ids))) == len(ids)
    assert skeleton("r03c07 cold leg again") == skeleton("R3C7-cold")


@pytest.mark.parametrize(
    ("path", "named"),
    [
        *((each, ("", (3, 12), "")) for each in ("R3-C12", "Row 3 Col 12", "r3c12_2", "Copy of R03C12 (2)")),
        *((each, ("", (3, 12), "")) for each in ("R03C12-re-pull2", "R03C12_20270102T1015", "R03C12 rescan")),
        *((each, ("", (3, 12), "cold")) for each in ("R3C12-cold", "cold/R3C12", "R3C12_Cold leg-again")),
        ("SG1_R03C12_again", ("sg1", (3, 12), "")),
        ("E-101/R03C12-B", ("e 101", (3, 12), "b")),
        ("T-7-hot-again", ("", "t-7", "hot")),
        *((each, ("", each.lower(), "")) for each in ("TUBE-7", "CAR3C12", "R9999C1")),
    ],
)
def test_a_tube_is_read_however_it_is_typed(path, named):
    folder, _, part = part_key(path).rpartition("/")
    assert tube_id(part, folder) == named


def test_other_parts_are_no_near_spellings():
    ids = ["SN-1042", "SN-1043", "SN-10420", "SN-1042-A", "SN-1042-2", "1-12", "11-2", "R1C11", "R11C1"]
    ids += ["2027-LOT-5", "2027-LOT-6", "copy", "(2)", "good", "good part"]
    assert len(set(map(skeleton, ids))) == len(ids)


def test_only_another_part_number_shows_that_one_id_names_two_parts():
    own = Identity.named("0000", "PN-1")
    others = [("0000", "PN-2"), ("0000", None), ("0000", "pn 1"), ("0000", "PN-1", "HX-B")]
    assert [own.resembles(Identity.named(*each)) for each in others] == [False, True, True, True]


def test_an_id_resembles_itself_with_anything_added_but_no_sibling():
    def near(one, other):
        return Identity.named(one).resembles(Identity.named(other))

    assert all(near(each, "SN-9") and near("SN-9", each) for each in ("SN-9_1", "SN-9 v2", "SN-9 retest 2"))
    assert not (near("SN-9_1", "SN-9_2") or near("SN-9", "SN-91") or near("SN", "SN-9"))
    assert near("Kopie von 1042", "1042") and near("SN-9", "(2) retest - SN-9")
    others = [("blade 9", "vane 9"), ("AB-C9", "C9"), ("lot 7 SN-9", "SN-9"), ("Kopie von SN-19", "SN-9")]
    assert not any(near(*pair) for pair in others)


def test_a_folder_may_be_a_part_number_whose_recipe_came_later():
    assert Identity.named("1", "PN-1", "lot 7/PN-2").resembles(Identity.named("1", "PN-2"))


def test_a_pattern_is_for_the_whole_id_and_takes_no_time():
    assert [fits(r"SN-\d{4}|X", each) for each in ("sn-1042", "SN-10420", "SN-1042 (2)", "X", "XX")] == [
        *(True, False, False, True, False)
    ]
    assert not fits("(a+)+b", "a" * 255)
    with pytest.raises(ValueError, match="no regular expression"):
        checked_pattern("a)|(b")
