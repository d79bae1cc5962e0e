import json
from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest

from fluxglow.artifacts.model import parse_model
from fluxglow.domain.errors import DataError
from fluxglow.domain.frame import Frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.fpi.regions import grey_of
from fluxglow.methods.fpi.usability import fault_in, measure_frame, takes_size
from fluxglow_training.datasets.load import load_fpi
from fluxglow_training.datasets.samples import FpiDataset, FpiSample
from fluxglow_training.export import pack
from fluxglow_training.fpi import forests
from fluxglow_training.fpi.crossvalidate import cross_validate
from fluxglow_training.fpi.envelope import learn_views
from fluxglow_training.fpi.evaluate import evaluate_fpi
from fluxglow_training.fpi.search import default_search, paper_search
from fluxglow_training.fpi.spoiling import with_spoiled
from fluxglow_training.fpi.table import region_table
from fluxglow_training.fpi.train import train_fpi
from fluxglow_training.simulate.fpi_faults import FAULTS
from tests.support.fpi import speckled


def trained(dataset, paper=False):
    return InspectionPipeline(parse_model(pack(train_fpi(dataset, 0, paper=paper), dataset, 0)))


def only(dataset, samples):
    return replace(dataset, samples=list(samples))


def rewritten(sample, folder, change):
    """The sample with its image, and its mask if the size changes, put through `change`."""
    frame, mask = sample.read()
    pixels, path = change(frame.pixels), folder / sample.image.name
    cv2.imwrite(str(path), pixels[..., ::-1] if pixels.ndim == 3 else pixels)
    mask = cv2.resize(mask.astype(np.uint8), pixels.shape[1::-1]) > 0
    return FpiSample(path, sample.specimen, lambda _: mask)


@pytest.fixture(scope="module")
def plates(fpi_data):
    return load_fpi(fpi_data)


@pytest.fixture(scope="module")
def unseen(fpi_unseen):
    return load_fpi(fpi_unseen)


def test_the_default_halves_the_papers_misses(plates, unseen, fpi_model):
    ours = evaluate_fpi(InspectionPipeline.load(fpi_model), unseen).figures
    paper = evaluate_fpi(trained(plates, paper=True), unseen).figures
    misses = [figures["cracks"] - figures["cracks_found_at_0.1_false_calls"] for figures in (ours, paper)]
    assert 2 * misses[0] <= misses[1] > 0
    assert (ours["wrong_passes"], ours["unusable_images"]) == (0, 0)
    assert json.loads(json.dumps(ours)) == ours


def test_an_unusable_image_has_its_cracks_counted_as_missed(unseen, fpi_model, tmp_path):
    dim = rewritten(unseen.samples[0], tmp_path, FAULTS["far too dim"])
    evaluation = evaluate_fpi(InspectionPipeline.load(fpi_model), only(unseen, [dim]))
    assert evaluation.figures["cracks_missed"] == len(evaluation.cracks) > 0
    assert (evaluation.figures["unusable_images"], evaluation.images[0].verdict) == (1, "review")


def test_a_seed_gives_the_same_model(plates, fpi_model):
    assert pack(train_fpi(plates, 0, paper=False), plates, 0) == fpi_model.read_bytes()


def test_the_paper_keeps_half_of_100_trees_that_never_saw_the_specimens_they_score(plates, monkeypatch):
    grown = []

    def watched(grow, table, seed):
        grown.append((set(table.specimen), len(forest := grow(table, seed))))
        return forest

    monkeypatch.setattr(forests, "paper_trees", partial(watched, forests.paper_trees))
    summary = train_fpi(only(plates, plates.samples[:8]), 0, paper=True).summary
    *folds, (everything, _) = grown
    assert {count for _, count in grown} == {50}
    assert sorted(name for seen, _ in folds for name in everything - seen) == sorted(everything)
    assert "Expected misses" in "".join(summary)
    assert "Good parts held up" in "".join(summary)


def test_a_faint_line_on_a_rough_background_is_found_in_a_crop_of_another_size(tmp_path):
    samples = [speckled(tmp_path, seed, seed % 2) for seed in range(24)]
    dataset = FpiDataset(samples[:16], None, "dark", simulated=True)
    pipeline = trained(dataset)
    evaluation = evaluate_fpi(pipeline, only(dataset, samples[16:]))
    verdicts = [image.verdict for image in evaluation.images]
    assert verdicts[1::2] == ["fail"] * 4
    # One good part in eight is held up by design.
    assert "fail" not in verdicts[::2] and verdicts.count("pass") >= 3
    assert evaluation.size_unit == "px"
    pixels = samples[0].read()[0].pixels
    assert pipeline.inspect_frame(Frame(pixels[:297])).verdict == "pass"
    assert "another size" in pipeline.inspect_frame(Frame(pixels[:270])).reasons[0]


def test_crops_of_many_sizes_train_one_model(plates, tmp_path):
    def cropped(sample, rows, columns):
        frame, mask = sample.read()
        cv2.imwrite(str(tmp_path / sample.image.name), frame.pixels[:rows, :columns, ::-1])
        return FpiSample(tmp_path / sample.image.name, sample.specimen, lambda _: mask[:rows, :columns])

    crops = [cropped(sample, 384 - 25 * n, 260 + 35 * n) for n, sample in enumerate(plates.samples[:8])]
    (view,) = learn_views(region_table(only(plates, crops), paper_search(plates)))
    assert takes_size(view.usable, (150, 700))
    assert not takes_size(view.usable, (3648, 5472))


@pytest.mark.parametrize(
    ("chosen", "paper", "message"),
    [
        ([0, 1, 2], False, "has 3 specimens"),
        ([0, 1, 2], True, "has 3 specimens"),
        ([3, 7, 11, 15], True, "no mask marks a crack"),
        ([0, 1, 3, 7], True, "only 2 specimens"),
    ],
)
def test_too_little_data_is_named(plates, chosen, message, paper):
    with pytest.raises(DataError, match=message):
        train_fpi(only(plates, (plates.samples[index] for index in chosen)), 0, paper=paper)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (FAULTS["half size"], "differ in size"),
        (lambda pixels: (pixels >> 6).astype(np.uint8), "one format"),
        (lambda pixels: pixels[:40], "each side"),
        (FAULTS["black"], "take it out"),
        (FAULTS["half black"], "take it out"),
        (FAULTS["washed out"], "take it out"),
    ],
)
def test_an_odd_training_image_is_named(plates, tmp_path, change, message):
    odd = rewritten(plates.samples[7], tmp_path, change)
    with pytest.raises(DataError, match=message) as refusal:
        train_fpi(only(plates, [*plates.samples[:7], odd]), 0, paper=False)
    assert odd.image.name in str(refusal.value)


def test_cross_validation_inspects_every_image_once(plates):
    figures = cross_validate(only(plates, plates.samples[:12]), 0, paper=True)
    assert (figures["images"], figures["cracked_images"], figures["spoiled_passes"]) == (12, 9, [])
    assert figures["spoiled_frames"] > 0


def test_real_cracks_on_unseen_specimens(reference_data):
    photographs = load_fpi(reference_data("kolektor"))
    names = sorted({sample.specimen for sample in photographs.samples})
    first, second = (
        [s for s in photographs.samples if s.specimen in part] for part in (names[:8], names[-4:])
    )
    figures = evaluate_fpi(trained(only(photographs, first)), only(photographs, second)).figures
    assert (figures["wrong_passes"], figures["unusable_images"]) == (0, 0)
    assert figures["good_parts_held_up"] < 0.25


@pytest.mark.parametrize("specimens", [10, 40])
def test_the_checks_tell_spoiled_frames_from_those_of_a_real_and_varied_surface(reference_data, specimens):
    cells = load_fpi(reference_data("solar-cells") / "train")
    names = sorted({sample.specimen for sample in cells.samples})
    seen = only(cells, (sample for sample in cells.samples if sample.specimen in names[:specimens]))
    search = default_search(seen, 0)
    ranges = learn_views(with_spoiled(region_table(seen, search)))[0].usable.ranges
    others = (sample.read() for sample in cells.samples if sample.specimen in names[-20:])
    good = [frame.pixels for frame, mask in others if not mask.any()]

    def usable(pixels):
        return not fault_in(measure_frame(pixels, grey_of(pixels), search), ranges)

    assert np.mean([usable(pixels) for pixels in good]) > 0.9
    for name in ("smoothed", "defocused", "shaken"):
        assert not any(usable(FAULTS[name](pixels)) for pixels in good), name
    # Some sound cells have a patch of their own that is nearly as dark as this shadow.
    assert sum(usable(FAULTS["small shadow"](pixels)) for pixels in good) <= 1
