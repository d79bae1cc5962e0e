import pytest

from tests.soak import soak
from tests.soak_plant import soak_plant


@pytest.mark.parametrize(
    ("camera", "parts", "kills"), [(False, 120, 5), (True, 24, 3)], ids=["folder", "carousel"]
)
def test_nothing_is_lost_and_no_cracked_part_passes(tmp_path, mfl_model, mfl_unseen, camera, parts, kills):
    figures = soak(
        tmp_path, mfl_model, sorted(mfl_unseen.glob("*.png")), parts=parts, kills=kills, camera=camera
    )
    assert figures["results"] > parts and figures["kills"] == kills and figures["passes"]
    tried = ["broker down", "denied", "oversize", "disk full", "clock jumps", "restores", "second runs"]
    tried += ["dropped links", "reads by a second client"] if camera else ["repeated pictures"]
    assert all(figures[fault] for fault in tried)


def test_no_wiped_part_stays_accepted_at_any_of_three_stations(tmp_path, mfl_model, mfl_unseen):
    figures = soak_plant(tmp_path, mfl_model, sorted(mfl_unseen.glob("*.png")), parts=35, kills=1)
    assert all(figures[each] for each in ("accepted", "recalled", "held at once", "one picture")), figures
