"""Making a doubtful signal stronger, or spoiling its scan, never lets it pass or takes its doubt away."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.frame import Frame
from fluxglow_training.mfl.tube.shapes import Shape
from fluxglow_training.simulate import mfl, tubes

LENIENT = {"linear_mm": 500, "rounded_mm": 500}
RECIPES = [
    Recipe.model_validate({"part_number": "HX"} | rules)
    for rules in (
        {"limits": {"depth_percent": 40}},
        {"limits": LENIENT},
        {"zones": [{"name": "all", "box_px": (0, 0, 10**4, 100), "ignore": True}]},
    )
]
FAULTS = {
    "dead sensor": lambda grid: np.where(np.arange(len(grid))[:, None] == 10, 32768, grid),
    "early stop": lambda grid: grid[:, : grid.shape[1] * 2 // 3],
    "clipped": lambda grid: np.minimum(
        grid, 32768 + (grid[:, grid.shape[1] // 4 :][:, :500].max() - 32768) // 2
    ),
}


@cache
def lopsided_in_tube():
    """Sound wall, and the signal of two unlike pits that lie too close to be told apart."""
    pits = [
        tubes.Feature("pit", Shape("flat pit", 4.0, 4.0, 0.25 * tubes.WALL_MM), 700, 8),
        tubes.Feature("pit", Shape("flat pit", 4.0, 4.0, 0.15 * tubes.WALL_MM), 704, 10),
    ]
    places = tubes.pull(np.random.default_rng(0))
    sound, flawed = (
        tubes.render(np.random.default_rng(0), each + tubes.landmarks(), places).astype(int)
        for each in ([], pits)
    )
    return sound, flawed - sound


@cache
def lopsided_in_window():
    slots = [mfl.Slot(48, 40, 5, 0.7, 0.8), mfl.Slot(48, 48, 3, 0.5, 0.4)]
    sound, flawed = (mfl.render(np.random.default_rng(0), each).astype(int) for each in ([], slots))
    return sound, flawed - sound


@pytest.mark.parametrize(
    ("model", "scans"), [("stored_tube_pipeline", lopsided_in_tube), ("mfl_pipeline", lopsided_in_window)]
)
def test_a_doubtful_signal_never_passes_however_strong_or_spoilt(request, model, scans):
    pipeline, (sound, signal) = request.getfixturevalue(model), scans()

    @settings(max_examples=30, derandomize=True, deadline=None, database=None)
    @given(factor=st.floats(0, 4.5).map(np.exp), fault=st.sampled_from([None, None, *FAULTS]))
    def holds(factor, fault):
        grid = (sound + factor * signal).clip(0, 65535).astype(int)
        seen = pipeline.examiner.examine(Frame((FAULTS[fault](grid) if fault else grid).astype(np.uint16)))
        for recipe in RECIPES:
            held = [each for each in pipeline.judge(seen, recipe, 1).indications if each.verdict != "pass"]
            assert any(each.doubt for each in held)

    holds()


def test_a_doubtful_signal_that_only_a_deep_flaw_could_give_still_fails(stored_tube_pipeline):
    sound, signal = lopsided_in_tube()
    grid = (sound + 25 * signal).clip(0, 65535).astype(np.uint16)
    finding = stored_tube_pipeline.inspect_frame(Frame(grid), RECIPES[0])
    assert any(each.doubt and each.verdict == "fail" for each in finding.indications)
