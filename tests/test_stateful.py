from tests.stateful import explore


def test_no_part_is_released_on_forgotten_evidence(tmp_path, mfl_model, sound_scan, flawed_scan):
    tried = explore(tmp_path, mfl_model, sound_scan, flawed_scan, stories=20, steps=40)
    wanted = ["sound: pass", "sound: review", "crack: fail", "swell: review", "accept", "reject", "accepted"]
    assert all(tried.get(each) for each in [*wanted, "kills", "restores", "whole folders", "reconciled"]), (
        tried
    )
