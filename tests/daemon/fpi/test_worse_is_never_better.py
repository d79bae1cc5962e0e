"""From pixels to verdict: adding, lengthening or brightening a crack never improves it.

A forest's score may dip as a crack grows. These hold for cracks that are plain to see, where the limit of
conspicuity takes over from the score.
"""

import cv2
import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fluxglow.domain.frame import Frame
from fluxglow.domain.result import worst
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.fpi.candidates import find_candidates
from fluxglow.methods.fpi.indications import IndicationSizer
from fluxglow.methods.fpi.settings import ContrastSearch, SizingRule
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
    monkeypatch.setattr(pipeline.examiner.detector, "scores", lambda found: np.zeros(len(found.features)))
    assert pipeline.inspect_frame(Frame(plates[3])).verdict == "pass"
    for spread in (0.8, 2.5, 4):
        cracked = with_crack(plates[3], seed=1, length=110, light=12_000, spread=spread, zigzag=0.4)
        assert pipeline.inspect_frame(Frame(cracked)).verdict != "pass"


@pytest.fixture(scope="module", params=[2, 3], ids=["format 2", "format 3"])
def along_a_glow(request):
    """Sizes a crack that runs `along` a usual glow, and then `away` from it."""
    search = ContrastSearch(route="spots", polarity="bright", cell=2, least=1.5, revision=request.param)

    class Part:
        def glow_at(self, points):
            return (np.abs(points.imag - 40) < 8) * 1.0

        def explains(self, points):
            return self.glow_at(points) > 0

    def size(along, away):
        grey = np.full((200, 320), 300, np.uint16)
        corners = np.array([(280 - along, 40), (280, 40), (280, 40 + away)])
        grey = cv2.GaussianBlur(cv2.polylines(grey, [corners], False, 9000, 2), (0, 0), 1)
        found = find_candidates(grey, grey, search)
        called = np.arange(len(found.family)) == found.regions.sizes.argmax()
        sizer = IndicationSizer(grey, search, Part(), SizingRule())
        ((size, _),) = sizer.indications(found, called * 1.0, called, np.flatnonzero(called))
        return size

    return request.param, size


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(20, 200), st.integers(0, 60), st.integers(0, 40), st.integers(0, 40))
@example(195, 22, 0, 12)
def test_a_crack_along_a_usual_glow_never_reads_shorter_for_growing(along_a_glow, along, away, more, further):
    revision, size = along_a_glow
    before, after = size(along, away), size(along + more, away + further)
    slack = 8  # pixels: a corner is cut, and the glow's rim is counted in whole cells
    assert after.crack_length[1] >= max(before.crack_length[1] - slack, along + more + away + further - slack)
    # An earlier model takes a short stretch on the glow for the ring round a hole, as it always did.
    if revision > 2 or along > SizingRule().longest_ring + 2 * slack:
        assert after.length >= before.length - slack
