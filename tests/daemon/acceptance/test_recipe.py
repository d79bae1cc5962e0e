import pytest

from fluxglow.acceptance.fit import image_misfits, model_misfits
from fluxglow.acceptance.recipe import Recipe, load_recipe
from fluxglow.acceptance.zones import place
from fluxglow.domain.errors import SettingsError
from fluxglow.domain.scene import Scene
from fluxglow.records.archive import archived_recipe, keep_recipe
from tests.daemon.acceptance.support import judged


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[limits]\nlinear = 1", "limits.linear: unknown key"),
        ("[limits]\nlinear_mm = true", "linear_mm"),
        ("[limits]\nlinear_mm = -1", "linear_mm"),
        ("[[zones]]\nname = 'a'\nignore = true", "box_px or polygon_px"),
        ("[[zones]]\nname = 'a'\nbox_px = [0, 0, 5, 5]", "ignore = true or limits"),
        ("[[zones]]\nname = 'a'\nbox_px = [0, 0, 0, 5]\nignore = true", "no area"),
        ("views = 2\n[[zones]]\nname = 'a'\nbox_px = [0, 0, 5, 5]\nignore = true", "needs a view"),
    ],
)
def test_a_faulty_recipe_is_refused_by_name(tmp_path, text, cause):
    (path := tmp_path / "recipe.toml").write_text(f"part_number = 'P'\n{text}")
    with pytest.raises(SettingsError, match=cause):
        load_recipe(path)


def test_a_limit_under_the_relevant_size_is_refused():
    with pytest.raises(ValueError, match="no effect"):
        judged([], relevant_mm=12, linear_mm=1)


def drawn_recipe(folder, picture, line="drawn_on = 'blade.png'"):
    (folder / "blade.png").write_bytes(picture)
    (path := folder / "recipe.toml").write_text(f"part_number = 'P'\n{line}\n[limits]\nlinear_mm = 1")
    return path


def test_a_recipe_is_kept_with_its_picture_and_changes_with_it(tmp_path):
    first = load_recipe(drawn_recipe(tmp_path, b"one picture"))
    keep_recipe(tmp_path / "state", first)
    second = load_recipe(drawn_recipe(tmp_path, b"another picture"))
    assert first.reference.sha256 != second.reference.sha256
    kept = archived_recipe(tmp_path / "state", first.reference.sha256)
    assert (kept.reference, kept.drawings[1].data) == (first.reference, b"one picture")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("drawn_on = 'gone.png'", "drawn_on: gone.png"),
        ("views = 2\ndrawn_on = 'blade.png'", "one for each view"),
        ("tube = { length_mm = 100, landmarks_mm = [60, 400] }", "400 mm lies beyond"),
    ],
)
def test_faulty_pictures_and_tubes_are_refused_by_name(tmp_path, line, cause):
    with pytest.raises(SettingsError, match=cause):
        load_recipe(drawn_recipe(tmp_path, b"picture", line))


@pytest.mark.parametrize(
    ("fields", "method", "scale", "codes"),
    [
        ({"limits": {"relevant_mm": 5}}, "fpi", None, ["no_scale"]),
        ({"limits": {"linear_mm": 5}}, "mfl", None, []),
        ({"limits": {"linear_mm": 5, "group_gap_mm": 1}}, "mfl", None, ["no_scale"]),
        ({"tube": {"length_mm": 900}}, "mfl", 0.25, []),
        ({"tube": {"length_mm": 900, "landmarks_mm": [60]}}, "mfl", 0.25, ["landmarks_unknown"]),
    ],
)
def test_a_recipe_that_asks_more_than_the_model_knows_passes_nothing(fields, method, scale, codes):
    recipe = Recipe.model_validate({"part_number": "P"} | fields)
    assert [cause.code for cause in model_misfits(recipe, 1, method, scale, knows_landmarks=False)] == codes


def test_an_image_must_show_the_whole_tube_and_every_zone():
    far = {"name": "far", "box_px": [900, 0, 9, 9], "limits": {}}
    recipe = Recipe.model_validate({"part_number": "P", "tube": {"length_mm": 250}, "zones": [far]})
    zones = [place(recipe.zones[0], None, None)]
    for columns, codes in [
        (1000, []),
        (950, ["shorter_than_tube"]),
        (900, ["zone_outside_image", "shorter_than_tube"]),
    ]:
        scene = Scene(size_px=(columns, 32), mm_per_px=0.25, zones=zones)
        assert [cause.code for cause in image_misfits(recipe, scene, knows_landmarks=False)] == codes
