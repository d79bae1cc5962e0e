from datetime import UTC, datetime

import pytest

from fluxglow.artifacts.qualification import (
    SUFFIX,
    Qualification,
    QualificationError,
    in_force,
    read_qualifications,
)


def record(day=1, met=True, model="m", recipe="r", after=(), **fields):
    return Qualification.model_validate(
        {
            "time": datetime(2027, 1, day, tzinfo=UTC),
            "approver": "Level 3 é",
            "software": "1",
            "model": {"sha256": model},
            "recipe": {"part_number": "P", "revision": "", "procedure": "", "sha256": recipe},
            "simulated": False,
            "criteria": [{"name": "Wrong passes", "required": "0", "measured": "0", "met": met}],
        }
        | dict.fromkeys(("data_sha256", "plan_sha256", "report_sha256"), "0")
        | {"follows": [each.reference.id for each in after]}
        | fields
    )


def test_the_latest_record_of_that_model_and_recipe_decides():
    first, failed, again = record(1, format=1), record(2, met=False, format=1), record(3, format=1)
    others = [record(4, model="other"), record(4, recipe="other")]
    assert in_force([first, *others], "m", "r") == first
    assert in_force([failed, first, *others], "m", "r") is None
    assert in_force([again, failed, first], "m", "r") == again


def test_a_slow_clock_brings_no_earlier_success_back():
    first = record(20)
    failed = record(2, met=False, after=[first])
    again = record(1, after=[first, failed])
    assert in_force([first, failed], "m", "r") is None
    assert in_force([first, failed, record(21)], "m", "r") is None  # made with no knowledge of the failure
    assert in_force([first, failed, again], "m", "r") == again


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"false", b"true", "altered"),
        (b'"m"', b'"n"', "altered"),
        (b"Level", b"Other", "altered"),
        (b"}\n", b"", "whole"),
    ],
)
def test_a_record_that_was_edited_is_refused(tmp_path, old, new, cause):
    (path := tmp_path / f"a{SUFFIX}").write_bytes(record(met=False).to_bytes())
    assert read_qualifications(tmp_path) == [record(met=False)]
    path.write_bytes(path.read_bytes().replace(old, new))
    with pytest.raises(QualificationError, match=cause):
        read_qualifications(tmp_path)
