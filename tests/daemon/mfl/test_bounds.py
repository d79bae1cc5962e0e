"""A flaw over the depth limit does not pass, whatever its shape and whatever drift a system check allows."""

from dataclasses import replace

import numpy as np
import pytest

from fluxglow.acceptance.recipe import Limits, Recipe
from fluxglow.domain.frame import Frame
from fluxglow.methods.mfl.bounds import AMPLITUDE_TOLERANCE
from fluxglow_training.simulate.mfl import WALL_MM, ZERO, Slot, random_slot, render

RECIPE = Recipe(part_number="tube", limits=Limits(depth_percent=40))


def scan(slots, magnet=1.0, speed=1.0, seed=0):
    wide = render(np.random.default_rng(seed), [replace(s, x_px=96) for s in slots], 192).astype(float) - ZERO
    wall = render(np.random.default_rng(seed), [], 96)
    left, sizes, right = np.linalg.svd(wide - np.median(wide, axis=1, keepdims=True))
    places = 96 + (np.arange(96) - 48) * speed
    along = np.array([np.interp(places, np.arange(192), profile) for profile in right[:4]])
    return Frame((wall + magnet * (left[:, :4] * sizes[:4]) @ along).round().astype(np.uint16))


@pytest.mark.parametrize(("magnet", "speed"), [(1, 1), (0.95 - AMPLITUDE_TOLERANCE, 1), (1, 1.2)])
def test_no_rejectable_slot_passes_with_a_weak_magnet_or_a_fast_pull(mfl_pipeline, magnet, speed):
    rng = np.random.default_rng(1)
    for seed in range(25):
        slot = replace(random_slot(rng), depth_mm=0.41 * WALL_MM)
        assert mfl_pipeline.inspect_frame(scan([slot], magnet, speed, seed), RECIPE).verdict != "pass"


def test_no_rejectable_slot_passes_under_a_deposit_that_lifts_the_probe(mfl_pipeline):
    rng = np.random.default_rng(2)
    waves = 2 * np.pi * np.hypot(np.fft.fftfreq(96, 0.25)[:, None], np.fft.rfftfreq(96, 0.25))
    for seed in range(12):
        slot = replace(random_slot(rng), depth_mm=0.45 * WALL_MM)
        sound, flawed = (render(np.random.default_rng(seed), each).astype(float) for each in ([], [slot]))
        lifted = sound + np.fft.irfft2(np.fft.rfft2(flawed - sound) * np.exp(-1.5 * waves))
        assert mfl_pipeline.inspect_frame(Frame(lifted.round().astype(np.uint16)), RECIPE).verdict != "pass"


def test_a_shallow_slot_passes_but_not_a_signal_that_a_deep_pit_could_give(mfl_pipeline):
    long, short = (
        mfl_pipeline.inspect_frame(scan([Slot(0, 48, length, 1, 0.25 * WALL_MM)]), RECIPE)
        for length in (8, 2.5)
    )
    assert (long.verdict, long.indications[0].kind) == ("pass", "crack")
    (found,) = short.indications
    assert (short.verdict, found.kind, found.doubt) == ("review", "flaw", None)
    assert found.intervals_mm.depth[1] < 0.4 * WALL_MM < found.worst_depth_mm <= WALL_MM


def test_deepening_a_flaw_past_the_training_range_still_fails(mfl_pipeline):
    for share in (0.6, 0.8, 0.9, 0.97):
        finding = mfl_pipeline.inspect_frame(scan([Slot(0, 48, 7, 1, share * WALL_MM)]), RECIPE)
        assert finding.verdict == "fail"
    assert finding.indications[0].intervals_mm.depth[1] == WALL_MM


def test_amplitude_follows_the_magnet_and_repeats_within_the_checks_tolerance(mfl_pipeline):
    def amplitude(**day):
        return mfl_pipeline.inspect_frame(scan([Slot(0, 48, 6, 0.5, 1)], **day)).indications[0].amplitude

    assert amplitude(magnet=0.7) / amplitude() == pytest.approx(0.7, abs=0.02)
    pulls = np.array([amplitude(seed=seed) for seed in range(20)])
    assert np.abs(pulls / np.median(pulls) - 1).max() < AMPLITUDE_TOLERANCE


def test_solved_pits_and_tight_cracks(reference_data):
    from benchmarks.mfl import sensed, solved, trained
    from fluxglow_training.datasets.load import load_mfl

    library, rng = dict(np.load(reference_data("mfl-tubes") / "fields.npz")), np.random.default_rng(0)
    pipeline = trained(load_mfl(reference_data("mfl-field")))
    for number in np.flatnonzero(library["share"] > 0.4):
        assert pipeline.inspect_frame(sensed(solved(library, number, 1, rng), rng), RECIPE).verdict != "pass"
