import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fluxglow.domain.errors import UnusableImageError
from fluxglow.methods.fpi.regions import connected, regions_at


def as_sets(regions):
    return {frozenset(regions.cells(index).tolist()) for index in range(len(regions))}


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 40), st.floats(0, 0.7), st.integers(1, 4))
def test_regions_are_those_that_opencv_labels(seed, height, width, share, reach):
    lit = np.random.default_rng(seed).random((height, width)) < share / reach**2
    grown = cv2.dilate(np.pad(lit, reach).astype(np.uint8), np.ones((reach, reach), np.uint8))
    labels = cv2.connectedComponents(grown)[1][reach:-reach, reach:-reach]
    y, x = np.nonzero(lit)
    expected = {frozenset((x + 1j * y)[labels[y, x] == label].tolist()) for label in set(labels[y, x])}
    assert as_sets(connected(x, y, 1, reach)) == expected


def test_boxes_are_in_pixels():
    regions = connected(np.array([3, 4, 5, 20]), np.array([7, 7, 8, 9]), 2)
    assert regions.boxes.tolist() == [[6, 14, 6, 4], [40, 18, 2, 2]]


def test_a_frame_that_is_mostly_lit_is_a_flood():
    with pytest.raises(UnusableImageError, match="flooded"):
        regions_at(np.arange(5000), (100, 100), 1)
