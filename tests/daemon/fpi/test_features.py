import itertools

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fluxglow.methods.fpi import contrast, lines, paper
from fluxglow.methods.fpi.candidates import find_candidates
from fluxglow.methods.fpi.regions import grey_of
from fluxglow.methods.fpi.settings import ContrastSearch, PaperSearch
from fluxglow_training.simulate import fpi_marks as marks
from fluxglow_training.simulate.fpi import render_plate

SPOTS = ContrastSearch(route="spots", polarity="bright", cell=2, least=1.5, revision=2)
LINES = ContrastSearch(route="lines", polarity="bright", cell=2, least=1.5, revision=2)
PAPER = PaperSearch(polarity="bright", level=paper.LEVEL, local=False)
seeded = settings(derandomize=True, deadline=None, max_examples=12)


def find(pixels, search):
    pixels = np.ascontiguousarray(pixels)
    return find_candidates(pixels, grey_of(pixels), search)


def largest(pixels, search):
    found = find(pixels, search)
    return dict(zip(found.names, found.features[found.regions.sizes.argmax()].tolist(), strict=True))


def one_crack(seed):
    rng = np.random.default_rng(seed)
    scene = np.full((256, 256, 3), 400, np.float32)
    along = np.arange(-40, 40, marks.STEP)
    line = (along + 2j * np.sin(along / 5 + rng.uniform(0, 6))) * np.exp(1j * rng.uniform(0, np.pi))
    path = np.column_stack([line.real, line.imag]) + 128
    marks.paint(scene, marks.Stroke(path, np.full(len(path), 9000.0), 1.0, marks.PENETRANT), 0.9)
    return (scene + rng.normal(0, 20, scene.shape)).astype(np.uint16)


@seeded
@given(st.integers(0, 10**6), st.sampled_from([SPOTS, LINES, PAPER]), st.integers(0, 3), st.booleans())
def test_features_depend_on_neither_place_nor_direction(seed, search, turns, mirrored):
    pixels = one_crack(seed)
    moved = np.roll(np.rot90(pixels[::-1] if mirrored else pixels, turns), (16, -24), (0, 1))
    before, after = largest(pixels, search), largest(moved, search)
    # Contrast is in units of the local noise, which is estimated from a grid of samples.
    assert after == pytest.approx(before, abs=0.25, rel=0.02)


@seeded
@given(st.integers(0, 10**6))
def test_a_brighter_crack_is_more_conspicuous_and_keeps_its_shape(seed):
    pixels = one_crack(seed)
    quiet = np.random.default_rng(seed).normal(400, 20, pixels.shape)
    brighter = np.where(pixels > 500, 2.0 * pixels - 400, quiet).astype(np.uint16)
    before, after = largest(pixels, SPOTS), largest(brighter, SPOTS)
    for name in ("log_width", "log_extent", "log_kink_5", "log_tortuosity", "blue_share"):
        assert after[name] == pytest.approx(before[name], abs=0.15), name
    dim, bright = (find(each, SPOTS).lines[:, 0].max() for each in (pixels, brighter))
    assert bright - dim == pytest.approx(np.log(2), abs=0.1)


def stroke(scene, start, end, light=6000.0):
    path = np.linspace(start, end, round(np.hypot(*np.subtract(end, start)) / marks.STEP))
    marks.paint(scene, marks.Stroke(path, np.full(len(path), light), 1.0, marks.PENETRANT), 0.9)


def bare():
    return np.random.default_rng(0).normal(400, 20, (256, 256, 3)).astype(np.float32)


def test_a_kink_of_a_third_of_a_pixel_tells_a_crack_from_a_scratch():
    straight, kinked = bare(), bare()
    stroke(straight, (100, 100), (160, 123))
    corners = np.linspace((100, 100), (160, 123), 13) + np.outer(np.arange(13) % 2, (0, 0.35))
    for start, end in itertools.pairwise(corners):
        stroke(kinked, start, end)
    smooth, jagged = (largest(scene.astype(np.uint16), SPOTS)["log_kink_5"] for scene in (straight, kinked))
    assert jagged > smooth + np.log(3)


def test_lines_that_cross_are_each_a_candidate():
    scene = bare()
    stroke(scene, (40, 128), (220, 128))
    stroke(scene, (128, 60), (128, 120))
    stroke(scene, (128, 120), (128, 130))
    sizes = find(scene.astype(np.uint16), SPOTS).regions.boxes[:, 2:]
    assert any(width < 12 and height > 55 for width, height in sizes)
    assert any(height < 12 and width > 80 for width, height in sizes)


def test_a_row_of_dots_is_also_one_candidate():
    scene = bare()
    for x in range(60, 180, 18):
        stroke(scene, (x, 128), (x + 4, 128))
    found = find(scene.astype(np.uint16), SPOTS)
    assert found.regions.boxes[:, 2].max() > 110
    assert found.regions.boxes[: found.count, 2].max() < 18


@pytest.mark.parametrize("shape", [(300, 530), (70, 64)])
def test_the_quick_line_search_agrees_with_the_filters(shape):
    light = cv2.GaussianBlur(np.random.default_rng(0).standard_normal(shape, np.float32), (0, 0), 1)
    convolved = lines.lines_by_convolution(light, lines.ACROSS, lines.ALONG, len(lines.ANGLES))
    for quick, exact in zip(lines._by_strides(light), convolved, strict=True):
        assert np.corrcoef(quick.ravel(), exact.ravel())[0, 1] > 0.95
        assert quick.mean() == pytest.approx(exact.mean(), rel=0.05)


@settings(seeded, max_examples=40)
@given(
    st.integers(0, 10**6),
    st.sampled_from([SPOTS, LINES, PAPER, PAPER.model_copy(update={"local": True})]),
    st.sampled_from(["bright", "dark"]),
    st.sampled_from([np.uint8, np.uint16]),
    st.sampled_from([(), (3,)]),
    st.tuples(st.integers(64, 130), st.integers(64, 130)),
)
def test_features_are_finite_for_hard_edged_marks_anywhere(seed, search, polarity, sample, channels, shape):
    rng, white = np.random.default_rng(seed), np.iinfo(sample).max
    pixels = np.zeros(shape + channels, sample)
    for y, x, height, width in rng.integers([shape[0], shape[1], 5, 40], size=(8, 4)):
        pixels[max(0, y - 4) : y + height, max(0, x - 4) : x + width] = rng.choice(
            [white, white // 3], channels
        )
    if polarity == "dark" and search != PAPER:
        pixels, search = white - pixels, search.model_copy(update={"polarity": "dark"})
    with np.errstate(divide="raise", invalid="raise"):
        found = find(pixels, search)
    assert np.isfinite(found.features).all()
    assert len(found.features) == len(found.regions) == len(found.prominence)


def test_the_papers_features_of_a_known_bar():
    pixels = np.zeros((64, 64, 3), np.uint16)
    pixels[30:33, 30:35] = (2000, 4000, 0)
    pixels[31, 32] = (2000, 7000, 0)
    features = largest(pixels, PAPER)
    assert len(features) == 21
    assert [features[f"green_{name}"] for name in ("mean", "deviation", "peak")] == pytest.approx(
        [4200, np.std([4000] * 14 + [7000]), 7000]
    )
    # The window is 9 pixels square, and the bar fills five ninths of its middle band.
    assert (features["area"], features["blue_peak"]) == (15, 0)
    assert features["red_haar_line"] == pytest.approx(2000 * 5 / 9, abs=1)
    assert features["red_haar_centre"] == pytest.approx(2000 - 2 * 2000 / 3 / 8, abs=1)


def test_bands_leave_no_seams(monkeypatch):
    pixels = render_plate(np.random.default_rng(0), cracks=3, size=(300, 403), distractors=60).pixels
    whole = find(pixels, SPOTS)
    monkeypatch.setattr(contrast, "BAND", 16)
    np.testing.assert_allclose(find(pixels, SPOTS).features, whole.features, atol=1e-4)


def test_a_crack_under_lint_is_also_a_candidate_by_itself():
    scene = one_crack(0).astype(np.float32)
    path = np.column_stack([np.arange(60, 200, marks.STEP), np.linspace(100, 160, 280)])
    marks.paint(scene, marks.Stroke(path, np.full(280, 9000.0), 1.0, marks.BRIGHTENER), 0.9)
    found = find(scene.astype(np.uint16), SPOTS)
    whole = found.regions.sizes.argmax()
    blue = found.features[:, found.names.index("blue_share")]
    assert blue[whole] > 0.3
    assert blue[found.family == whole].min() < 0.15


def test_the_background_beyond_an_edge_does_not_make_a_crack_as_blue_as_lint():
    open_surface, at_edge = bare(), bare()
    at_edge[131:] *= 0.15
    for scene in (open_surface, at_edge):
        stroke(scene, (100, 128), (150, 128), light=2000)
    plain, edged = (largest(scene.astype(np.uint16), SPOTS) for scene in (open_surface, at_edge))
    assert edged["blue_share"] > plain["blue_share"] + 0.05
    assert 0 < edged["least_blue_share"] <= plain["least_blue_share"]
