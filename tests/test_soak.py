import pytest

from tests.soak import soak


@pytest.mark.parametrize(
    ("camera", "parts", "kills"), [(False, 200, 6), (True, 30, 4)], ids=["folder", "carousel"]
)
def test_nothing_is_lost(tmp_path, mfl_model, mfl_unseen, camera, parts, kills):
    figures = soak(
        tmp_path, mfl_model, sorted(mfl_unseen.glob("*.png")), parts=parts, kills=kills, camera=camera
    )
    assert (figures["results"], figures["kills"]) == (parts, kills)
    assert all(figures[fault] for fault in ("broker down", "denied", "oversize", "disk full"))
