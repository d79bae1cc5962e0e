import numpy as np
import pytest

from fluxglow.methods.fpi.regions import connected
from fluxglow.methods.fpi.sizing import OUTLINE_POINTS, measure
from fluxglow.methods.fpi.strokes import carried_on, course, length_of

SPREAD = 1.5
WIDTH = 2.355 * SPREAD  # of a Gaussian, at half its height
T = np.linspace(0, 1, 400)
CENTRE = 100 + 100j


def drawn(path, spread=SPREAD):
    y, x = np.mgrid[:200, :200]
    apart = np.abs((x + 1j * y)[..., None] - path[::2]).min(axis=2)
    grey = 500 + 9000 * np.exp(-((apart / spread) ** 2) / 2) + np.random.default_rng(0).normal(0, 30, x.shape)
    down, across = np.nonzero(grey.reshape(100, 2, 100, 2).mean(axis=(1, 3)) > 3000)
    return grey.astype(np.uint16), across + 1j * down


@pytest.mark.parametrize(
    "path",
    [
        CENTRE + (T - 0.5) * 120,
        CENTRE + (T - 0.5) * 120 * np.exp(0.5j),
        CENTRE + 35 * np.exp(1.6j * np.pi * T),
        CENTRE + (T - 0.5) * 120 + 8j * np.sin(T * 18),
        CENTRE + (T - 0.5) * 24j,
    ],
    ids=["level", "slanting", "horseshoe", "wavy", "short"],
)
@pytest.mark.parametrize("sign", [1, -1])
def test_length_follows_the_curve_and_width_is_the_strokes(path, sign):
    grey, cells = drawn(path)
    size = measure(grey if sign > 0 else 20_000 - grey, cells, 2, sign)
    assert size.length == pytest.approx(length_of(path) + WIDTH, rel=0.05, abs=2)
    assert size.width == pytest.approx(WIDTH, rel=0.15)
    assert np.abs(path - size.middle).min() < 1.5
    assert 3 <= len(size.outline) <= OUTLINE_POINTS


def test_a_round_indication_is_not_linear():
    size = measure(*drawn(np.array([CENTRE]), spread=4), 2, 1)
    assert size.width == pytest.approx(2.355 * 4, rel=0.15)
    assert size.length < 2 * size.width


def test_a_broken_crack_is_measured_over_its_gaps():
    path = CENTRE + (T - 0.5) * 120
    size = measure(*drawn(path[(np.abs(T - 0.3) > 0.04) & (np.abs(T - 0.6) > 0.04)]), 2, 1)
    assert size.length == pytest.approx(120 + WIDTH, rel=0.05)


def test_a_crack_that_runs_off_the_frame_stays_inside_it():
    size = measure(*drawn(199 + 199j - T * (60 + 40j)), 2, 1)
    x, y, width, height = size.box
    assert (x + width, y + height) == (200, 200)
    assert size.length == pytest.approx(72, abs=8)


def test_a_tail_straight_ahead_is_joined_and_a_mark_beside_it_is_not():
    def line(first, last, y):
        return connected(np.arange(first, last), np.full(last - first, y), 2)

    crack, none = line(10, 50, 30).cells(0), line(0, 0, 0)
    assert length_of(course(carried_on(crack, line(54, 70, 30), none))) == 59
    assert length_of(course(carried_on(crack, line(44, 54, 36), none))) == 39
    assert length_of(course(carried_on(crack, line(60, 70, 30), none))) == 39
    assert length_of(course(carried_on(crack, none, line(60, 70, 30)))) == 59
