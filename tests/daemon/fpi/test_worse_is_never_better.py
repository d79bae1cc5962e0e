"""From pixels to verdict: adding, lengthening or brightening a crack never improves it.

A forest's score may dip as a crack grows. These hold for cracks that are plain to see, where the limit of
conspicuity takes over from the score.
"""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fluxglow.domain.frame import Frame
from fluxglow.domain.result import worst
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow_training.simulate import fpi_marks as marks

seeded = settings(derandomize=True, deadline=None, max_examples=25)
cracks = st.fixed_dictionaries(
    {
        "seed": st.integers(0, 10**6),
        "length": st.integers(70, 140),
        "light": st.integers(10_000, 25_000),
        "spread": st.floats(0.8, 5),
        "zigzag": st.sampled_from([0, 0.2, 0.5]),
    }
)


@pytest.fixture(scope="module")
def pipeline(fpi_model):
    return InspectionPipeline.load(fpi_model)


@pytest.fixture(scope="module")
def plates(fpi_unseen):
    """Every fourth is sound."""
    return [read_frame(path).pixels for path in sorted(fpi_unseen.glob("plate-?-???.png"))]


def with_crack(pixels, seed, length, light, spread, zigzag):
    """A longer crack of one seed carries on from a shorter one."""
    rng = np.random.default_rng(seed)
    start = rng.uniform((200, 160), (310, 220))
    turns = (rng.uniform(0, 2 * np.pi) + np.repeat(rng.normal(0, zigzag, 100), 10))[: 2 * length]
    path = start + np.cumsum(marks.STEP * np.column_stack([np.cos(turns), np.sin(turns)]), axis=0)
    scene = pixels.astype(np.float32)
    marks.paint(
        scene, marks.Stroke(path, np.full(len(path), float(light)), spread, marks.PENETRANT, 0.2), 0.9
    )
    return scene.clip(0, 65535).astype(np.uint16)


@seeded
@given(st.integers(0, 11), cracks)
def test_an_added_crack_never_passes_and_never_improves_a_verdict(pipeline, plates, number, crack):
    before = pipeline.inspect_frame(Frame(plates[number])).verdict
    after = pipeline.inspect_frame(Frame(with_crack(plates[number], **crack))).verdict
    assert after == worst([before, after, "review"])


@seeded
@given(st.sampled_from([3, 7, 11]), cracks, st.floats(1, 2), st.floats(1, 4))
def test_a_longer_or_brighter_crack_never_improves_a_verdict(
    pipeline, plates, number, crack, longer, brighter
):
    worse = crack | {"length": round(crack["length"] * longer), "light": crack["light"] * brighter}
    before, after = (pipeline.inspect_frame(Frame(with_crack(plates[number], **c))) for c in (crack, worse))
    assert after.verdict == worst([before.verdict, after.verdict]), after.reasons


def test_a_forest_that_clears_everything_cannot_clear_a_long_bright_line(fpi_model, plates, monkeypatch):
    pipeline = InspectionPipeline.load(fpi_model)
    monkeypatch.setattr(pipeline.examiner._forest, "run", lambda rows: np.zeros((len(rows), 1)))
    assert pipeline.inspect_frame(Frame(plates[3])).verdict == "pass"
    for spread in (0.8, 2.5, 4):
        cracked = with_crack(plates[3], seed=1, length=110, light=12_000, spread=spread, zigzag=0.4)
        assert pipeline.inspect_frame(Frame(cracked)).verdict != "pass"
