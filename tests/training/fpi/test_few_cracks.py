"""Training with the pretrained network, from sound parts alone, and with panels."""

from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import save_file

from fluxglow.domain.errors import DataError
from fluxglow.domain.frame import Frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.fpi import tracing
from fluxglow.methods.fpi.candidates import FrameSearch
from fluxglow.methods.fpi.examiner import FpiExaminer
from fluxglow.methods.fpi.network import choose_windows
from fluxglow_training.datasets.load import load_fpi
from fluxglow_training.datasets.samples import FpiDataset
from fluxglow_training.export import write_model
from fluxglow_training.fpi import examples, heads
from fluxglow_training.fpi.backbone import DEFAULT_BACKBONE, WEIGHTS, load_backbone
from fluxglow_training.fpi.panels import lend
from fluxglow_training.fpi.search import default_search
from fluxglow_training.fpi.train import train_fpi
from fluxglow_training.qualification.assessment import Options, assess
from fluxglow_training.simulate.fpi import render_plate, write_dataset
from fluxglow_training.simulate.fpi_parts import DESIGNS, render_part, write_parts
from tests.support.fpi import speckled

SIZE = (480, 320)


@pytest.fixture(scope="module")
def backbone():
    try:
        return load_backbone(DEFAULT_BACKBONE)
    except DataError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="module")
def rough(backbone, tmp_path_factory):
    """A model that was trained with the network on sound images of a rough surface, and what `train` said."""

    folder = tmp_path_factory.mktemp("rough")
    sound = FpiDataset([speckled(folder, seed, False) for seed in range(12)], None, "dark", simulated=True)
    with pytest.MonkeyPatch.context() as quicker:
        quicker.setattr(examples, "FEWEST", 150)
        quicker.setattr(heads, "HEAD", replace(heads.HEAD, updates=250))
        trained = train_fpi(sound, 0, paper=False, backbone=backbone)
    write_model(folder / "rough.model", trained, sound, 0)
    return InspectionPipeline.load(folder / "rough.model"), "\n".join(trained.summary)


def test_sound_images_alone_teach_it_to_find_faint_lines(rough, tmp_path):
    pipeline, said = rough
    passed = [
        sum(
            pipeline.inspect_file(speckled(tmp_path, seed, cracked).image).verdict == "pass"
            for seed in range(20, 30)
        )
        for cracked in (True, False)
    ]
    assert passed[0] == 0 and passed[1] >= 7
    assert "Expected misses: not known" in said
    assert pipeline.model.manifest.validation["one_crack_passes"] is None
    assert pipeline.examiner.settings.network.backbone == DEFAULT_BACKBONE


def test_the_network_proposes_a_crack_that_no_search_finds(rough, tmp_path, monkeypatch):

    model = rough[0].model
    manifest = model.manifest.model_copy(deep=True)
    manifest.settings["search"]["least"] = 1e9
    examiner = FpiExaminer(replace(model, manifest=manifest))
    monkeypatch.setattr(tracing, "LEAST_STRENGTH", 1e9)
    frame, mask = speckled(tmp_path, 21, True).read()
    crack = examiner.examine(frame).indications[0]
    assert np.hypot(*(np.argwhere(mask) - (crack.y_px, crack.x_px)).T).min() < 5
    assert crack.length_px == pytest.approx(150, rel=0.25)


def test_a_forest_that_clears_everything_cannot_clear_what_the_network_suspects(rough, tmp_path, monkeypatch):
    pipeline, frame = rough[0], speckled(tmp_path, 21, True).read()[0]
    monkeypatch.setattr(pipeline.examiner.detector, "scores", lambda found: np.zeros(len(found.features)))
    seen = pipeline.examiner.score(frame, pipeline.examiner.views.sight(frame.pixels, 1))
    assert seen.guards.suspected.any() and seen.called[seen.guards.suspected].all()
    assert pipeline.inspect_frame(frame).verdict != "pass"


def test_a_frame_too_large_for_the_network_is_seen_in_windows_round_its_marks(rough, tmp_path):

    pipeline, (frame, mask) = rough[0], speckled(tmp_path, 21, True).read()
    settings = pipeline.examiner.settings.network.model_copy(update={"whole_px": 0, "most_windows": 2})
    search = FrameSearch(frame.pixels, frame.pixels, pipeline.examiner.settings.search, None)
    windows = choose_windows(mask.shape, lambda: search.marks, None, settings)
    log_odds = windows.seen_by(pipeline.model.graph("network"), frame.pixels).log_odds
    assert 0 < np.count_nonzero(~np.isnan(log_odds)) * 8**2 <= 2 * 96**2
    peak = 8 * np.array(np.unravel_index(np.nanargmax(log_odds), log_odds.shape))
    assert np.nanmax(log_odds) > 0 and np.hypot(*(np.argwhere(mask) - peak).T).min() < 10


def test_a_folder_gives_the_same_network_as_the_hub(backbone, tmp_path):
    save_file(backbone.weights, tmp_path / WEIGHTS)
    from_disk = load_backbone(str(tmp_path))
    assert from_disk.name == tmp_path.name
    assert all(np.array_equal(from_disk.weights[name], own) for name, own in backbone.weights.items())


@pytest.mark.parametrize(
    ("write", "problem"),
    [
        (lambda path: None, "cannot be read"),
        (lambda path: path.write_text("<html>"), "cannot be read"),
        (lambda path: save_file({"conv1.weight": np.zeros(3)}, path), "is not a ResNet-18"),
    ],
)
def test_a_folder_without_the_weights_says_how_to_go_on(tmp_path, write, problem):
    write(tmp_path / WEIGHTS)
    with pytest.raises(DataError, match=f"{problem}.*--backbone none"):
        load_backbone(str(tmp_path))


def test_with_no_way_to_the_hub_it_says_how_to_go_on(monkeypatch, tmp_path):
    from huggingface_hub import constants

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(DataError, match=r"could not be fetched.*give --backbone a folder.*--backbone none"):
        load_backbone(DEFAULT_BACKBONE)


def test_panels_lend_their_cracks_and_a_blank_one_is_not_the_part(cli, fpi_unseen, tmp_path):
    def sound(rng, cracks, **looks):
        return render_part(rng, DESIGNS["blade"], cracks=0, size=SIZE, distractors=8)

    write_dataset(tmp_path / "parts", 0, 12, part="blade", render=sound)
    model = tmp_path / "blade.model"
    trained = cli(
        "train", "fpi", tmp_path / "parts", "--panels", fpi_unseen, "--backbone", "none", "--out", model
    )
    assert "not known" in trained.stdout and "cracks on panels" in trained.stdout
    assert "one crack passes" not in trained.stdout
    pipeline, rng = InspectionPipeline.load(model), np.random.default_rng(1)
    blades = [render_part(rng, DESIGNS["blade"], cracks=1, size=SIZE, distractors=8) for _ in range(12)]
    assert sum(pipeline.inspect_frame(Frame(blade.pixels)).verdict == "pass" for blade in blades) <= 2
    blank = pipeline.inspect_frame(Frame(render_plate(rng, cracks=0, size=SIZE, distractors=0).pixels))
    assert [cause.blames for cause in blank.causes] == ["identity"]
    write_parts(tmp_path / "trial", 5, 4, part="blade", size=SIZE, distractors=8)
    trial = assess(pipeline, [tmp_path / "trial"], Options(panels=[fpi_unseen]))
    figures = trial.figures()
    assert figures["images"] == 4 and figures["panels"]["cracks"] > 25
    assert figures["panels"]["found"] > figures["panels"]["cracks"] / 2
    assert "On panels" in "".join(trial.summary()) and "panel" in "".join(trial.overlaps)
    assert "plate-2-000" in pipeline.model.manifest.training.specimens


def test_panels_at_another_scale_lend_cracks_of_their_true_length(fpi_unseen):
    parts = load_fpi(fpi_unseen)
    panels = replace(parts, samples=parts.samples[:2])
    search, wanted = default_search(panels, 0), parts.samples[0].read()[0].format
    longest = [
        max(
            seen.crack.length_px
            for seen in lend(replace(panels, mm_per_px=scale), parts, search, wanted).appearances
        )
        for scale in (0.02, 0.014)
    ]
    assert longest[1] == pytest.approx(0.7 * longest[0], rel=0.15)
    for other, problem in (({"polarity": "dark"}, "polarity"), ({"mm_per_px": None}, "mm_per_px")):
        with pytest.raises(DataError, match=problem):
            lend(replace(panels, **other), parts, search, wanted)
