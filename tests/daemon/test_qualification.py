from datetime import UTC, datetime

import pytest

from fluxglow.qualification import SUFFIX, Qualification, QualificationError, in_force, read_qualifications


def record(day=1, met=True, model="m", recipe="r"):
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
    )


def test_the_latest_record_of_that_model_and_recipe_decides():
    first, failed, again = record(1), record(2, met=False), record(3)
    others = [record(4, model="other"), record(4, recipe="other")]
    assert in_force([first, *others], "m", "r") == first
    assert in_force([failed, first, *others], "m", "r") is None
    assert in_force([again, failed, first], "m", "r") == again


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
