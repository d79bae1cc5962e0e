import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fluxglow.artifacts.model import parse_model
from fluxglow.domain.errors import DataError, FluxglowError
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow_training.datasets.load import load_mfl
from fluxglow_training.export import pack
from fluxglow_training.mfl.evaluate import evaluate_mfl
from fluxglow_training.mfl.table import feature_table
from fluxglow_training.mfl.train import train_mfl
from fluxglow_training.simulate.mfl import ZERO


@pytest.fixture(scope="module")
def data(mfl_data):
    return load_mfl(mfl_data)


@pytest.fixture(scope="module")
def unseen(mfl_unseen):
    return load_mfl(mfl_unseen)


def pipeline_for(dataset, paper=False):
    return InspectionPipeline(parse_model(pack(train_mfl(dataset, 0, paper=paper), dataset, 0)))


def rewritten(dataset, folder, change, which=slice(None)):
    """The data set with some scans changed. `change` is given the field about zero."""
    folder.mkdir(exist_ok=True)
    samples = list(dataset.samples)
    for index, sample in list(enumerate(samples))[which]:
        grid = change(read_frame(sample.image).pixels.astype(float) - ZERO)
        picture = grid.dtype == np.uint8
        samples[index] = replace(sample, image=folder / f"{sample.specimen}.{'png' if picture else 'npy'}")
        if picture:
            cv2.imwrite(str(samples[index].image), grid)
        else:
            np.save(samples[index].image, grid)
    return replace(dataset, samples=samples)


def eight_bits(field):
    rng = np.random.default_rng(int(field[0].sum()) % 999)
    return (field / 150 + rng.normal(120, 1, field.shape)).round().astype(np.uint8)


def axial(field):
    """The field's component along the tube, which follows from the radial one."""
    wide = np.pad(field - field.mean(axis=1, keepdims=True), ((0, 0), (80, 80)))
    along, across = np.fft.rfftfreq(wide.shape[1]), np.fft.fftfreq(len(wide))[:, None]
    turned = np.fft.irfft2(np.fft.rfft2(wide) * -1j * along / (np.hypot(along, across) + 1e-12))
    return turned[:, 80:-80].astype(np.float32)


def test_the_default_model_on_unseen_scans(mfl_pipeline, unseen):
    evaluation = evaluate_mfl(mfl_pipeline, unseen)
    figures = json.loads(json.dumps(evaluation.figures, allow_nan=False))
    assert figures["flaws_found"] == figures["flaws"] == 28
    assert figures["wrong_passes"] == figures["sound_held_up"] == figures["false_calls"] == 0
    for name in ("length", "width", "depth"):
        assert figures[name]["rmse"] < 0.06
        assert figures[name]["coverage"] > 0.75
        assert len(evaluation.sizing[name]) == 28
    measures = mfl_pipeline.inspect_file(unseen.samples[1].image).measures
    baseline = mfl_pipeline.model.manifest.baseline
    assert set(baseline) == {*measures, "review_rate"}
    assert all(baseline[name][0] <= value <= baseline[name][1] for name, value in measures.items())


def test_evaluation_counts_what_goes_wrong(mfl_pipeline, unseen, tmp_path):
    flaw, sound = unseen.samples[:2]
    blank = replace(flaw, image=tmp_path / "blank.png")
    cv2.imwrite(str(blank.image), np.full((96, 96), ZERO, np.uint16))
    swapped = [replace(flaw, image=sound.image), replace(sound, image=flaw.image), blank]
    evaluation = evaluate_mfl(mfl_pipeline, replace(unseen, samples=swapped))
    assert evaluation.figures == {
        **{"scans": 3, "flaws": 2, "flaws_found": 0, "flaws_to_review": 1, "wrong_passes": 1},
        **{"sound_scans": 1, "sound_held_up": 1, "false_calls": 1},
    }


def test_an_unreadable_scan_stops_evaluation_as_it_stops_training(mfl_pipeline, unseen, tmp_path):
    broken = replace(unseen.samples[0], image=tmp_path / "broken.png")
    broken.image.write_bytes(b"x\n")
    dataset = replace(unseen, samples=[*unseen.samples[1:], broken])
    with pytest.raises(FluxglowError, match=r"broken\.png") as training:
        feature_table(dataset)
    with pytest.raises(training.type) as evaluation:
        evaluate_mfl(mfl_pipeline, dataset)
    assert str(evaluation.value) == str(training.value)


def test_the_papers_method_runs_and_is_coarser(data, unseen, mfl_pipeline):
    pipeline = pipeline_for(replace(data, samples=data.samples[:40]), paper=True)
    paper, default = (evaluate_mfl(model, unseen).figures for model in (pipeline, mfl_pipeline))
    assert pipeline.model.manifest.variant == "paper"
    assert paper["wrong_passes"] == paper["sound_held_up"] == 0
    assert paper["depth"]["rmse"] > 2 * default["depth"]["rmse"]
    assert paper["depth"]["coverage"] > 0.7


@pytest.mark.parametrize(
    "change",
    [
        eight_bits,
        lambda f: (0.4 - 3e-6 * f).astype(np.float32),
        axial,
    ],
    ids=["8 bits", "tesla, reversed", "axial component"],
)
def test_other_probes_with_no_scale_and_no_sound_scans(data, unseen, tmp_path, change):
    flaws = [sample for sample in data.samples[:50] if not sample.sound]
    bare = replace(data, samples=flaws, mm_per_px=None, wall_mm=None)
    pipeline, test = pipeline_for(rewritten(bare, tmp_path, change)), rewritten(unseen, tmp_path, change)
    figures = evaluate_mfl(pipeline, test).figures
    assert figures["flaws_found"] == figures["flaws"]
    assert figures["sound_held_up"] == figures["false_calls"] == 0
    assert figures["depth"]["rmse"] < 0.2
    (found,) = pipeline.inspect_file(test.samples[0].image).indications
    assert found.depth_percent is None
    assert found.length_px > 0


def test_bad_training_scans_are_named_and_excuse_nothing(data, tmp_path):
    spoilt = rewritten(
        replace(data, samples=data.samples[:24]),
        tmp_path,
        lambda f: np.where(np.arange(96)[:, None] == 5, 0, f) + ZERO,
        slice(2, 3),
    )
    first, second, dead, fourth, *rest = spoilt.samples
    mislabelled = [replace(first, image=second.image), replace(second, image=first.image)]
    dataset = replace(data, samples=[*mislabelled, dead, fourth, *rest])
    trained = train_mfl(dataset, 0, paper=False)
    summary = "\n".join(trained.summary)
    assert f"Left out {dead.image.name}: sensor 5 is dead" in summary
    assert f"show no signal and pass: {second.image.name}" in summary
    assert f"labelled sound show a signal: {first.image.name}" in summary
    model = pack(trained, dataset, 0)
    causes = InspectionPipeline(parse_model(model)).inspect_file(dead.image).causes
    assert "sensor_stuck" in {cause.code for cause in causes}
    assert model == pack(train_mfl(dataset, 0, paper=False), dataset, 0)


def resized(sample, **sizes):
    return replace(sample, flaws=tuple(replace(flaw, **sizes) for flaw in sample.flaws))


def mistyped(data, count, factors):
    flaws = [sample for sample in data.samples if not sample.sound][:count]
    typos = [resized(s, length_mm=f * s.flaws[0].length_mm) for s, f in zip(flaws, factors, strict=False)]
    return typos, train_mfl(replace(data, samples=[*typos, *flaws[len(typos) :]]), 0, paper=False)


def test_mistyped_sizes_are_left_out_and_still_counted(data):
    typos, trained = mistyped(data, 60, [10, 1 / 3])
    summary, figures = "\n".join(trained.summary), trained.validation
    assert "2 of 60 flaws left out as mislabelled" in summary
    assert all(f"Check the label of {typo.image.name}: its length" in summary for typo in typos)
    assert (figures["flaws"], figures["suspect_labels"]) == (58, 2)
    assert figures["length"]["rmse"] < 0.1 < 1 < figures["length"]["rmse_with_suspects"]
    assert trained.settings.length.trained[1] <= 10


def test_a_true_label_that_was_suspected_is_taken_back(data, monkeypatch):
    rounds = iter([[0, 1], []])
    monkeypatch.setattr("fluxglow_training.mfl.train.grossest", lambda *_: np.array(next(rounds), int))
    (typo,), trained = mistyped(data, 40, [1 / 3])
    assert (trained.validation["flaws"], trained.validation["suspect_labels"]) == (39, 1)
    assert f"Check the label of {typo.image.name}" in "\n".join(trained.summary)


def test_no_more_than_one_label_in_twenty_is_left_out(data, mfl_pipeline):
    _, trained = mistyped(data, 39, [30, 4])
    assert trained.validation["suspect_labels"] == 1
    assert any(line.endswith("It was trained on.") for line in trained.summary)
    assert mfl_pipeline.model.manifest.validation["suspect_labels"] == 0


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda samples: [s for s in samples if s.sound], "has no flaws"),
        (lambda samples: samples[:8], "too few flaws have a depth_mm: 7, of which 7 differ"),
        (lambda samples: samples[2:6] * 5, "20, of which 4 differ"),
        (
            lambda samples: [resized(s, length_mm=None, width_mm=None, depth_mm=1) for s in samples],
            "constant",
        ),
        (lambda samples: [replace(s, image=samples[1].image) for s in samples], "usable signal"),
        (lambda samples: [replace(s, image=samples[0].image) for s in samples], "same signal"),
    ],
)
def test_too_little_to_learn_from(data, change, message):
    with pytest.raises(DataError, match=message):
        feature_table(replace(data, samples=change(data.samples[:20])))


@pytest.mark.parametrize(
    ("change", "which", "message"),
    [
        (lambda f: f[:64], slice(3, 4), "64 rows and most scans have 96"),
        (lambda f: f.T, slice(None), "turn the scans"),
        (lambda f: f * 0, slice(None), "blank"),
    ],
)
def test_scans_that_cannot_be_learned_from(data, tmp_path, change, which, message):
    with pytest.raises(DataError, match=message):
        feature_table(rewritten(replace(data, samples=data.samples[:20]), tmp_path, change, which))


def test_the_field_solvers_images(reference_data):
    dataset = load_mfl(reference_data("mfl-field"))
    pipeline = pipeline_for(replace(dataset, samples=dataset.samples[:100]))
    figures = evaluate_mfl(pipeline, replace(dataset, samples=dataset.samples[100:])).figures
    assert figures["flaws_found"] == figures["flaws"]
    assert figures["sound_held_up"] == 0
    assert figures["length"]["rmse"] < 0.15
    assert max(figures["width"]["rmse"], figures["depth"]["rmse"]) < 0.04
