import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fluxglow.methods.fpi import contrast, paper
from fluxglow.methods.fpi.candidates import find_candidates
from fluxglow.methods.fpi.features import LOG_OF_LIGHT
from fluxglow.methods.fpi.regions import grey_of
from fluxglow.methods.fpi.settings import ContrastSearch, PaperSearch
from fluxglow_training.simulate import fpi_marks as marks
from fluxglow_training.simulate.fpi import render_plate

SPOTS = ContrastSearch(route="spots", polarity="bright", cell=2, least=1.5)
LINES = ContrastSearch(route="lines", polarity="bright", cell=2, least=1.5)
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
def test_a_brighter_crack_changes_only_the_features_of_light(seed):
    pixels = one_crack(seed)
    quiet = np.random.default_rng(seed).normal(400, 20, pixels.shape)
    brighter = np.where(pixels > 500, 2.0 * pixels - 400, quiet).astype(np.uint16)
    before, after = largest(pixels, SPOTS), largest(brighter, SPOTS)
    for name in before:
        assert after[name] - before[name] == pytest.approx(np.log(2) * (name in LOG_OF_LIGHT), abs=0.35), name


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
