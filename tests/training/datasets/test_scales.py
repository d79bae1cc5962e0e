"""A scale for each view."""

import pytest

from fluxglow.domain.errors import FluxglowError
from fluxglow_training.datasets.load import load_fpi


def folder(path, scales, views):
    path.mkdir(exist_ok=True)
    rows = [f"{n}.png,none,{path.name}-{n},{view}" for n, view in enumerate(views)]
    for n in range(len(views)):
        (path / f"{n}.png").touch()
    (path / "labels.csv").write_text("\n".join(["image,mask,specimen,view", *rows]))
    (path / "dataset.toml").write_text(f"mm_per_px = {scales}" if scales is not None else "")
    return path


@pytest.mark.parametrize(
    ("scales", "views", "expected"),
    [
        ([0.05, 0.085], [1, 2], [0.05, 0.085, None]),
        ([0.05, 0.085], [2], [0.05, 0.085, None]),
        ([0.05, 0.05], ["", ""], [0.05, 0.05, None]),
        ([0.05], [1], [0.05] * 3),
        (0.05, ["", 1], [0.05] * 3),
        (None, [1, 2], [None] * 3),
    ],
)
def test_each_view_has_its_scale(tmp_path, scales, views, expected):
    assert list(map(load_fpi(folder(tmp_path, scales, views)).scale_of, (1, 2, 3))) == expected


@pytest.mark.parametrize(
    ("scales", "views", "message"),
    [
        (0.05, [1, 2], r"even if they are equal: mm_per_px = \[0.05, 0.05\]"),
        ([0.05], [1, 2], "no entry for view 2"),
        ([], [1], "no entry for view 1"),
        ([0.05, 0.085], ["", ""], "need a view column"),
        ([0.05, 0], [1, 2], "mm_per_px.*greater than 0"),
        (-1, [1], "mm_per_px: must be greater than 0$"),
        ("[0.05, inf]", [1, 2], "mm_per_px"),
    ],
)
def test_a_scale_is_never_guessed(tmp_path, scales, views, message):
    with pytest.raises(FluxglowError, match=message):
        load_fpi(folder(tmp_path, scales, views))


def test_folders_may_each_hold_a_view_but_must_agree_on_it(tmp_path):
    near, far = folder(tmp_path / "near", 0.05, [1]), folder(tmp_path / "far", 0.085, [2])
    assert load_fpi(near, far).view_scales == {1: 0.05, 2: 0.085}
    for other in (folder(tmp_path / "moved", [0.05, 0.09], [1, 2]), folder(tmp_path / "bare", None, [3])):
        with pytest.raises(FluxglowError, match="must agree on mm_per_px"):
            load_fpi(near, far, other)
