import numpy as np
import pytest

from fluxglow.methods.fpi.sampling import ROW, values_at

SLOPE = np.add.outer(100 * np.arange(40), np.arange(60)).astype(np.float32)


@pytest.mark.parametrize(
    "shape", [(0,), (0, 24), (1,), (ROW,), (ROW + 1,), (40_000,), (40_000, 2), (5, 7, 24)]
)
@pytest.mark.parametrize("pixels", [SLOPE, np.dstack([SLOPE] * 3)], ids=["grey", "colour"])
def test_points_of_any_shape_and_number_are_read_in_place(shape, pixels):
    rng = np.random.default_rng(0)
    x, y = rng.integers(4 * 59, size=shape) / 4, rng.integers(4 * 39, size=shape) / 4
    values = values_at(pixels, x + 1j * y)
    assert values.shape == shape + pixels.shape[2:]
    np.testing.assert_allclose(values if pixels.ndim == 2 else values[..., 2], 100 * y + x, atol=1e-2)


def test_outside_is_the_mirror_image_or_what_is_asked_for():
    points = np.array([-3 + 5j, 2 + 5j])
    assert values_at(SLOPE, points).tolist() == [502, 502]
    np.testing.assert_array_equal(values_at(SLOPE, points, np.nan), [np.nan, 502])
