from tests.stateful import explore
from tests.stateful_plant import explore_plant


def test_no_part_is_released_on_forgotten_evidence(tmp_path, mfl_model, sound_scan, flawed_scan):
    tried = explore(tmp_path, mfl_model, sound_scan, flawed_scan, stories=20, steps=40)
    wanted = ["sound: pass", "sound: review", "crack: fail", "swell: review", "accept", "reject", "accepted"]
    wanted += [
        "kills",
        "restores",
        "whole folders",
        "reconciled",
        "timed: pass",
        "timed: review",
        "audited: review",
    ]
    assert [each for each in wanted if not tried.get(each)] == []


def test_no_station_releases_a_part_that_another_has_a_finding_against(mfl_model, sound_scan, flawed_scan):
    tried = explore_plant(mfl_model, sound_scan, flawed_scan, stories=4, steps=60)
    wanted = ["held at once", "recalled", "answered", "twins", "partitions", "restores", "accepted"]
    assert all(tried.get(each) for each in wanted), tried
