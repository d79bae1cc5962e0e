import pytest

from fluxglow.domain.errors import DataError
from fluxglow_training.datasets.load import load_mfl
from fluxglow_training.datasets.samples import MflLabel


def loaded(folder, table, facts=""):
    for name in "ab":
        (folder / f"{name}.csv").write_text(name)
    (folder / "labels.csv").write_text(table)
    (folder / "dataset.toml").write_text(facts)
    return load_mfl(folder)


def test_a_scan_has_several_flaws_and_landmarks_with_any_size_missing(tmp_path):
    table = (
        "image;Kind;x_px;y_px;depth_mm;side\n"
        "a.csv;Pit;10;2,5;0,9;OD\nb.csv;;;;;\na.csv;support;50;;;\na.csv;;90;;;\na.csv;;90;;;\n"
    )
    first, second = loaded(tmp_path, table).samples
    assert first.flaws == (MflLabel("pit", "outer", depth_mm=0.9, x_px=10, y_px=2.5), MflLabel(x_px=90))
    assert first.landmarks == (MflLabel("support", x_px=50),)
    assert (first.sound, second.sound) == (False, True)


def test_the_pitch_of_the_sensors_defaults_to_the_scale(tmp_path):
    plain = loaded(tmp_path, "image,depth_mm\na.csv,1", "mm_per_px = 0.25")
    flat = loaded(tmp_path, "image,depth_mm\na.csv,1", "mm_per_px = 0.25\nmm_per_sensor = 2\nwraps = false")
    assert (plain.mm_per_sensor, plain.wraps, flat.mm_per_sensor, flat.wraps) == (0.25, True, 2, False)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("image,depth_mm\na.csv,1\nb.csv,", "line 3: .* all empty or absent"),
        ("image,deep\na.csv,1", "all empty or absent"),
        ("image,depth_mm\na.csv,1\na.csv,2", "give each flaw its x_px"),
        ("image,depth_mm,x_px\na.csv,1,5\na.csv,0,", "earlier row"),
        ("image,kind,x_px\na.csv,dent,5", "'dent'; write one of crack, pit"),
        ("image,side,x_px\na.csv,far,5", "write one of inner, outer"),
        ("image,x_px\na.csv,-5", "x_px is below 0"),
        ("image,kind,depth_mm\na.csv,sound,1", "the row gives a size"),
    ],
)
def test_a_label_that_may_be_lost_or_mistyped_is_an_error(tmp_path, table, cause):
    with pytest.raises(DataError, match=cause):
        loaded(tmp_path, table)
