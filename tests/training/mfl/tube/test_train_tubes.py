import json
from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from fluxglow.artifacts.model import parse_model
from fluxglow.domain.errors import DataError
from fluxglow.domain.frame import Frame
from fluxglow.imaging.picture import png
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow_training.datasets.load import load_mfl
from fluxglow_training.datasets.samples import MflLabel
from fluxglow_training.export import pack
from fluxglow_training.mfl.train import train_mfl
from fluxglow_training.mfl.tube.probe import is_whole_tubes
from fluxglow_training.mfl.tube.shapes import Shape
from fluxglow_training.simulate import tubes


@pytest.fixture(scope="module")
def unsized(tube_data):
    """Places alone, so that no field need be solved."""
    dataset = load_mfl(tube_data)
    samples = [replace(s, flaws=tuple(MflLabel(x_px=f.x_px) for f in s.flaws)) for s in dataset.samples[:6]]
    return replace(dataset, samples=samples)


def rewritten(dataset, folder, change):
    for sample in dataset.samples:
        (folder / sample.image.name).write_bytes(png(np.ascontiguousarray(change(sample.read().pixels))))
    return replace(dataset, samples=[replace(s, image=folder / s.image.name) for s in dataset.samples])


def outcomes(dataset):
    """The trained model, and how many more signals it lists in each scan than are labelled."""
    trained = train_mfl(dataset, 0, paper=False)
    pipeline = InspectionPipeline(parse_model(pack(trained, dataset, 0)))
    findings = [pipeline.inspect_frame(sample.read()) for sample in dataset.samples]
    assert [f.verdict for f in findings] == ["pass" if s.sound else "review" for s in dataset.samples]
    return trained, [
        len(f.indications) - len(s.flaws) for f, s in zip(findings, dataset.samples, strict=True)
    ]


def test_whole_tubes_are_told_from_windows(tube_data, mfl_data):
    assert (is_whole_tubes(load_mfl(tube_data)), is_whole_tubes(load_mfl(mfl_data))) == (True, False)


def test_the_labelled_flaws_fix_the_probe_and_the_model_says_so(tube_pipeline):
    manifest = tube_pipeline.model.manifest
    assert (manifest.variant, manifest.validation["physics_assisted"]) == ("tube", True)
    assert manifest.settings["physics"]["lift_off_mm"] == pytest.approx(tubes.RIG.lift_off, abs=0.2)
    assert not tube_pipeline.examiner.needs_system_check


def test_evaluate_on_other_tubes(cli, tube_model, tmp_path):
    cli("simulate", "mfl", tmp_path / "other", "--tubes", "--seed", 6, "--count", 8)
    figures = json.loads(cli("evaluate", tube_model, tmp_path / "other", "--json").stdout)
    assert figures["flaws_found"] == figures["flaws"] > 5
    assert (figures["false_calls"], figures["sound_held_up"]) == (0, 0)
    assert figures["depth"]["mae"] < 0.15 * tubes.WALL_MM


def test_a_fresh_fit_sizes_many_flaws_alike_on_good_days_and_bad(tube_pipeline):
    """Any one size is partly this fit's luck, but the mean of many is not."""
    rng, said = np.random.default_rng(1), []
    flaws = [tubes.random_flaw(rng, at) for at in (250, 400, 700, 850, 1150) * 4]
    flaws = [flaw for flaw in flaws if flaw.kind != "thinning"]
    for day in (tubes.USUAL_DAY, tubes.Day(1.2, 0.1, 0.75, 0.7)):
        grids = (tubes.render(rng, [flaw, *tubes.landmarks()], tubes.pull(rng, day), day) for flaw in flaws)
        said.append([tube_pipeline.inspect_frame(Frame(grid)).indications[0].depth_percent for grid in grids])
    true = [100 * flaw.shape.depth / tubes.WALL_MM for flaw in flaws]
    assert np.abs(np.subtract(said, true)).mean() < 10
    assert abs(np.diff(said, axis=0).mean()) < 5


def test_without_depths_or_labelled_landmarks_it_finds_and_does_not_size(unsized):
    trained, extra = outcomes(replace(unsized, samples=[replace(s, landmarks=()) for s in unsized.samples]))
    assert {"end", "sheet", "support"} <= set(trained.settings.templates)
    assert trained.settings.layouts[0].landmarks_mm == pytest.approx(tubes.LANDMARKS_MM, abs=5)
    assert trained.validation["flaws"] == sum(len(sample.flaws) for sample in unsized.samples)
    assert any("does not size" in line for line in trained.summary)
    assert not any(extra)


def test_scans_whose_landmarks_have_no_labels_may_be_added_as_an_export_gives_them(unsized):
    bare = [replace(sample, landmarks=()) for sample in unsized.samples[2:]]
    trained, extra = outcomes(replace(unsized, samples=[*unsized.samples[:2], *bare]))
    assert not any(extra)
    assert trained.settings.templates["sheet"].scatter < 0.15


@pytest.mark.parametrize(
    ("change", "facts"),
    [
        (lambda grid: grid[::4], {"mm_per_sensor": 4 * tubes.MM_PER_SENSOR}),
        (np.transpose, {}),
        (np.invert, {}),
    ],
    ids=["8 sensors", "a column a sensor", "reversed magnet"],
)
def test_other_probes(unsized, tmp_path, change, facts):
    trained, extra = outcomes(replace(rewritten(unsized, tmp_path, change), **facts))
    assert not any(extra)
    assert (trained.validation["missed"], trained.settings.probe.polarity) == (
        0,
        -1 if change is np.invert else 1,
    )


def test_the_texture_of_sound_wall_is_learnt(unsized, tmp_path):
    rng = np.random.default_rng(0)

    def textured(grid):
        texture = gaussian_filter(rng.normal(size=grid.shape), (1, 8), mode="wrap")
        return np.clip(grid + 40 * texture / texture.std(), 0, 65535).astype(np.uint16)

    assert not any(outcomes(rewritten(unsized, tmp_path, textured))[1])


def test_a_flaw_that_nobody_labelled_is_named_and_not_learnt_as_sound(unsized):
    flawed = [replace(sample, flaws=()) for sample in unsized.samples if sample.flaws]
    trained = train_mfl(replace(unsized, samples=flawed), 0, paper=False)
    assert trained.validation["unlabelled_signals"] == sum(len(sample.flaws) for sample in unsized.samples)


def dented(grid, column=1500, sensor=5.0, height=1500):
    """One hump, which no loss of metal gives."""
    rows, columns = np.ogrid[: len(grid), : grid.shape[1]]
    hump = height * np.exp(-(((columns - column) / 14) ** 2) - ((rows - sensor) / 2.5) ** 2)
    return np.clip(grid + hump, 0, 65535).astype(np.uint16)


def test_a_signal_that_sound_tubes_show_is_cleared_and_a_flaw_with_it_is_not(unsized, tmp_path):
    rng = np.random.default_rng(0)
    dataset = rewritten(unsized, tmp_path, lambda grid: dented(grid, 800, rng.uniform(8, 24)))
    trained, extra = outcomes(dataset)
    assert (any(extra), trained.validation["unlabelled_signals"]) == (False, 0)
    pipeline = InspectionPipeline(parse_model(pack(trained, dataset, 0)))

    def verdict(*flaws, day=tubes.USUAL_DAY, height=1200):
        places = tubes.pull(rng, day)
        grid = tubes.render(rng, [*flaws, *tubes.landmarks()], places, day)
        return pipeline.inspect_frame(Frame(dented(grid, np.searchsorted(places, 700), 12.4, height))).verdict

    pinhole = tubes.Feature("pit", Shape("flat pit", 1, 1, 0.4 * tubes.WALL_MM), 700, 12)
    assert [verdict(), verdict(day=tubes.Day(1.1, 0, 0.8))] == ["pass", "pass"]
    assert [verdict(pinhole), verdict(height=3000), verdict(height=-1200)] == ["review"] * 3


@pytest.mark.parametrize("key", ["mm_per_px", "wall_mm"])
def test_a_missing_fact_is_named(tube_data, key):
    with pytest.raises(DataError, match=f"whole tubes.*{key}"):
        train_mfl(replace(load_mfl(tube_data), **{key: None}), 0, paper=False)
