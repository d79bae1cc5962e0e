import numpy as np

from fluxglow.domain.examination import Pose
from tests.daemon.acceptance.support import flaw, judged, mark


def test_only_what_lies_wholly_in_an_ignored_area_is_ignored():
    notched = [[0, 0], [40, 0], [40, 80], [60, 80], [60, 0], [99, 0], [99, 99], [0, 99]]
    zones = [{"name": "clamp", "view": 2, "polygon_px": notched, "ignore": True}]
    found = [mark(0, 90, 100, 2), mark(1, 95, 100, 2), mark(30, 10, 40, 2)]
    result = judged(found, zones, view=2, views=2)
    assert [each.verdict for each in result.indications] == ["pass", "fail", "fail"]
    assert judged(found[:1], zones, view=1, views=2).verdict == "fail"


def test_an_indication_across_zones_meets_the_limits_of_each():
    zones = [
        {"name": "root", "box_px": [0, 0, 100, 100], "limits": {"linear_mm": 0.5}},
        {"name": "tip", "box_px": [200, 0, 100, 100], "limits": {"linear_mm": 9}},
    ]
    found = [
        mark(99, 0, 6, 1),
        mark(100, 9, 6, 1),
        mark(200, 0, 40, 1),
        mark(199, 9, 40, 1),
        mark(0, 0, 4, 4),
    ]
    result = judged(found, zones, linear_mm=1, rounded_mm=1)
    assert [each.verdict for each in result.indications] == ["fail", "pass", "pass", "fail", "pass"]
    assert result.indications[0].rule == "0.75 mm linear crack in root: over the linear limit of 0.5 mm"


def test_a_doubtful_tube_signal_is_not_ignored():
    zone = {"name": "clamp", "box_px": (0, 0, 600, 300), "ignore": True}
    assert judged([flaw(1)], [zone]).verdict == "pass"
    assert judged([flaw(1, doubt="lopsided")], [zone]).verdict == "review"


def moved(x, y, degrees=0, wander=0):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    return Pose(np.array([[cos, -sin, x], [sin, cos, y]]), error_px=1, wander_px=wander)


ROOT = {"name": "root", "box_px": [100, 100, 40, 40], "limits": {"linear_mm": 0}}

STAMP = {"name": "stamp", "box_px": [100, 100, 40, 40], "ignore": True}


def test_zones_follow_the_part_from_the_picture_that_they_were_drawn_on():
    poses = {"drawn": moved(10, 0), "pose": moved(300, 20, degrees=90)}
    on_the_part, in_the_old_place = mark(178, 128, 6, 1), mark(118, 118, 6, 1)
    assert judged([on_the_part], [ROOT], linear_mm=2, **poses).verdict == "fail"
    assert judged([in_the_old_place], [ROOT], linear_mm=2, **poses).verdict == "pass"
    assert judged([on_the_part], [STAMP], **poses).verdict == "pass"
    assert judged([in_the_old_place], [STAMP], **poses).verdict == "fail"


def test_without_that_picture_zones_allow_for_how_far_the_part_may_have_moved():
    pose = moved(6, 0, wander=5)
    assert judged([mark(150, 118, 6, 1)], [ROOT], linear_mm=2, pose=pose).verdict == "fail"
    assert judged([mark(154, 118, 6, 1)], [ROOT], linear_mm=2, pose=pose).verdict == "pass"
    assert judged([mark(110, 118, 6, 1)], [STAMP], pose=pose).verdict == "fail"
    assert judged([mark(116, 118, 6, 1)], [STAMP], pose=pose).verdict == "pass"
