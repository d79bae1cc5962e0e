"""The simulated carousel shows what it says that it shows."""

import cv2
import numpy as np
import pytest

from fluxglow.acceptance.recipe import load_recipe
from fluxglow_training.simulate.carousel import CarouselLine, design_of, make_specimen, photograph

SMALL = (384, 256)


def shots(line, **options):
    rng = np.random.default_rng(3)
    specimen = make_specimen(rng, design_of(1), line, **options)
    return [photograph(rng, specimen, line, view) for view in range(1, line.views + 1)]


def green(shot, where):
    return np.median(shot.plate.pixels[..., 1][where])


def test_each_view_shows_the_same_part_and_crack_at_its_own_scale():
    line = CarouselLine(views=3, size=SMALL)
    taken = list(zip(shots(line, cracks=1), line.scales, strict=True))
    areas = [shot.part_mask.sum() * scale**2 for shot, scale in taken]
    spans = [cv2.minEnclosingCircle(np.argwhere(s.plate.mask).astype("f4"))[1] * scale for s, scale in taken]
    assert line.scales[1] == pytest.approx(1.7 * line.scales[0])
    assert areas == pytest.approx([areas[0]] * 3, rel=0.03)
    assert spans == pytest.approx([spans[0]] * 3, abs=0.05)


def test_a_curved_end_is_dim_in_the_first_view_alone():
    first, second = shots(CarouselLine(curved=True, size=SMALL))
    across = np.linspace(-0.5, 0.5, SMALL[0])
    near, far = (green(first, first.part_mask & where) for where in (abs(across) < 0.1, across > 0.28))
    assert far < 0.5 * near
    assert green(second, second.part_mask & (across < -0.16)) > 0.7 * green(second, second.part_mask)


def test_a_basket_glows_though_its_part_got_no_penetrant():
    line = CarouselLine(views=1, basket=True, size=SMALL)
    (wet,), (dry,) = shots(line, cracks=1), shots(line, cracks=1, penetrant=False)
    assert green(dry, dry.part_mask) < 0.3 * green(wet, wet.part_mask)
    assert green(dry, dry.plate.mask) < 0.5 * green(wet, wet.part_mask)
    assert np.quantile(dry.plate.pixels[..., 1][~dry.part_mask], 0.9) > 2 * green(wet, wet.part_mask)


def test_the_command_writes_a_data_set_and_a_recipe_for_each_part_number(cli, tmp_path):
    assert "--part-numbers" in cli("simulate", "fpi", tmp_path, "--basket").stderr
    assert cli("simulate", "fpi", tmp_path, "--part-numbers", "2", "--count", "1", "--basket").returncode == 0
    assert load_recipe(tmp_path / "recipes" / "PN-2.toml").views == 2
    assert "mm_per_px = [0.02, 0.034]" in (tmp_path / "PN-2" / "dataset.toml").read_text()
    one, two = (cv2.imread(str(tmp_path / f"PN-{n}" / f"PN-{n}-0-000-v1-part.png"), 0) for n in (1, 2))
    assert np.mean(one != two) > 0.02 and len(list((tmp_path / "panel").iterdir())) == 3
