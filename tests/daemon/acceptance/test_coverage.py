"""A coverage map under a recipe. The frame is 400 x 200, and the part's last 60 columns are poorly lit."""

from pathlib import Path

import numpy as np
import pytest

from fluxglow.acceptance.coverage import Coverage, resolution_warning
from fluxglow.acceptance.recipe import parse_recipe
from fluxglow.domain.coverage import NEVER, CoverageMap
from fluxglow.domain.errors import SettingsError
from fluxglow.domain.examination import Pose
from fluxglow.domain.planes import packed

END = '[[zones]]\nname = "end"\nview = 1\nbox_px = [295, 45, 70, 110]\n'


def recipe_of(text):
    return parse_recipe(f'part_number = "A"\nviews = 2\n{text}'.encode(), Path("a.toml"))


def coverage(text, view=1, shortest=40, scale=0.05, drawn=None):
    light, needed = np.zeros((2, 40, 80))
    light[10:30, 8:72], needed[10:30, 60:72] = 100, shortest
    mapped = CoverageMap(
        view=view, shape=0, size_px=(400, 200), cell_px=5, light=packed(light), shortest_px=packed(needed)
    )
    return Coverage.of(mapped, None if text is None else recipe_of(text), view, scale, drawn)


def gaps(text, **options):
    return list(coverage(text, **options).causes())


@pytest.mark.parametrize(
    ("text", "held"),
    [
        (None, True),
        ("", True),
        ("[limits]\nlinear_mm = 1.9", True),
        ("[limits]\nlinear_mm = 2.0", False),
        ("[limits]\nrelevant_mm = 2.0\nlinear_mm = 0", False),
        ("[limits]\nlinear_mm = 3\ngroup_gap_mm = 1", True),  # short cracks may add up
        (END + "ignore = true", False),
        (END + "covered_by = 2", False),
        (END + "limits = { linear_mm = 2.5 }", False),
        ("[limits]\nlinear_mm = 3\n" + END + "limits = { linear_mm = 1 }", True),
        (END.replace("view = 1", "view = 2") + "ignore = true", True),
        (END.replace("110", "60") + "ignore = true", True),
    ],
)
def test_surface_is_inspectable_or_named_or_else_holds_the_part(text, held):
    assert [cause.code for cause in gaps(text)] == ["surface_not_covered"] * held


def test_no_limit_is_loose_enough_where_nothing_is_found_or_there_is_no_scale():
    assert gaps("[limits]\nlinear_mm = 9000", shortest=NEVER) and gaps("[limits]\nlinear_mm = 90", scale=None)
    assert not gaps("", shortest=0)


@pytest.mark.parametrize("shift", [None, -30])
def test_the_box_that_the_cause_gives_closes_the_gap(shift):
    drawn = shift and Pose(np.array([[1.0, 0, shift], [0, 1, 0]]), 0, 0)
    (cause,) = gaps("", drawn=drawn)
    assert (
        cause.parameters["percent"] == 18.8 and f"box_px = [{295 + (shift or 0)}, 45, 70, 110]" in cause.text
    )
    zone = f'[[zones]]\nname = "end"\nview = 1\nbox_px = {cause.parameters["box_px"]}\ncovered_by = 2'
    assert not gaps(zone, drawn=drawn)


@pytest.mark.parametrize("view", ["1", "3", "0", "true"])
def test_only_another_view_of_the_recipe_can_cover_a_zone(view):
    with pytest.raises(SettingsError, match="covered_by"):
        recipe_of(f"{END}covered_by = {view}")


@pytest.mark.parametrize("back", ["covered_by = 1", "ignore = true"])
def test_a_view_cannot_cover_the_zone_that_it_leaves_out_itself(back):
    text = f"{END}covered_by = 2\n{END.replace('view = 1', 'view = 2')}{back}"
    with pytest.raises(SettingsError, match="does not inspect it either"):
        recipe_of(text.replace("end", "End", 1))
    assert recipe_of(text.replace("end", "tip", 1))  # each view may see one end well


@pytest.mark.parametrize(
    ("ignored_columns", "scale", "held"), [(1, 0.05, False), (260, 0.05, True), (260, 0.15, False)]
)
def test_a_view_covers_no_more_surface_than_it_inspects(ignored_columns, scale, held):
    other = f'[[zones]]\nname = "body"\nview = 2\nbox_px = [0, 0, {ignored_columns}, 200]\nignore = true'
    text = f"{END}covered_by = 2\n{other}"
    causes = coverage(text).unmet_covers(lambda view: [coverage(text, view, scale=scale)])
    assert [cause.code for cause in causes] == ["cover_too_small"] * held


def test_a_zone_whose_limit_is_too_fine_for_its_view_is_told():
    recipe = recipe_of(f"[limits]\nrelevant_mm = 0.4\nlinear_mm = 1.6\n{END}limits = {{ linear_mm = 0 }}")
    assert "0.4 mm is 8 pixels long in view 1" in resolution_warning(recipe, 1, 0.05)
    assert not resolution_warning(recipe, 1, 0.02) and not resolution_warning(recipe, 2, 0.05)
