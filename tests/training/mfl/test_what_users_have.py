"""Training from probes and labels other than one fully sized flaw in the middle of a 96 by 96 scan."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from fluxglow.artifacts.model import parse_model
from fluxglow.domain.frame import Frame
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow_training.datasets.load import load_mfl
from fluxglow_training.export import pack
from fluxglow_training.mfl.evaluate import evaluate_mfl
from fluxglow_training.mfl.orientation import oriented
from fluxglow_training.mfl.pulls import join_repeated_pulls
from fluxglow_training.mfl.train import train_mfl
from fluxglow_training.simulate.mfl import Slot, random_slot, render

FACTS = "mm_per_px = 0.25\nwall_mm = 2.3\nsimulated = true\n"


def write(folder, scans, columns, facts=""):
    """`scans` are pairs of pixels and slots. The labels have only those `columns`."""
    folder.mkdir()
    lines = [",".join(["image", *columns])]
    for index, (pixels, slots) in enumerate(scans):
        cv2.imwrite(str(folder / f"{index}.png"), pixels)
        rows = [[f"{getattr(slot, name):.3f}" for name in columns] for slot in slots]
        sound = ["0" if name.endswith("mm") else "" for name in columns]
        lines += [",".join([f"{index}.png", *row]) for row in rows or [sound]]
    (folder / "labels.csv").write_text("\n".join(lines))
    (folder / "dataset.toml").write_text(FACTS + facts)
    return load_mfl(folder)


def train(dataset):
    dataset = oriented(dataset)
    trained = train_mfl(dataset, 0, paper=False)
    return InspectionPipeline(parse_model(pack(trained, dataset, 0))), "\n".join(trained.summary)


def in_a_row(rng, count):
    return [replace(slot := random_slot(rng), x_px=slot.x_px + 96 * place) for place in range(count)]


def windows(rng, count):
    return [(render(rng, slots), slots) for slots in (in_a_row(rng, n % 8 > 0) for n in range(count))]


def test_eight_sensors_in_columns_with_several_flaws_a_scan_and_depths_alone(tmp_path):
    def scans(seed, count):
        rng = np.random.default_rng(seed)
        for slots in (in_a_row(rng, 4) if n else [] for n in range(count)):
            pixels = render(rng, slots, 384)[::12].T
            yield pixels, [replace(slot, x_px=slot.y_px / 12, y_px=slot.x_px) for slot in slots]

    columns, facts = ["x_px", "y_px", "depth_mm"], "mm_per_sensor = 3\n"
    pipeline, summary = train(write(tmp_path / "train", scans(0, 16), columns, facts))
    evaluation = evaluate_mfl(pipeline, write(tmp_path / "test", scans(1, 6), columns, facts))
    figures, finding = evaluation.figures, evaluation.images[1].finding
    assert "gives no length" in summary
    assert (figures["flaws_found"], figures["false_calls"], figures["sound_held_up"]) == (20, 0, 0)
    assert figures["depth"]["rmse"] < 0.3
    assert (finding.scenes[0].size_px, finding.scenes[0].mm_per_row) == ((384, 8), 3)
    for found in finding.indications:
        assert (found.length_mm, found.intervals_mm.length, found.kind) == (None, None, "flaw")
        assert found.position_mm == pytest.approx(found.x_px / 4, abs=0.2)
        assert found.clock_deg == pytest.approx(found.y_px * 45, abs=23)


def test_small_square_scans_on_their_side_with_one_width(tmp_path):
    rng, columns = np.random.default_rng(0), ["width_mm", "depth_mm"]
    notches = [[replace(random_slot(rng), width_mm=0.5)] for _ in range(24)]
    scans = [(render(rng, slots)[::3, ::3].T, slots) for slots in notches]
    pipeline, summary = train(write(tmp_path / "small", scans, columns))
    assert "gives no width: width_mm is constant" in summary
    assert pipeline.model.manifest.layout.sensors_in == "columns"
    (found,) = pipeline.inspect_file(tmp_path / "small" / "0.png").indications
    assert found.depth_mm == pytest.approx(notches[0][0].depth_mm, abs=0.2)


def test_a_flat_array_does_not_join_its_edges(tmp_path):
    rng, columns = np.random.default_rng(0), ["length_mm", "depth_mm"]
    scans = [(pixels[16:80], slots) for pixels, slots in windows(rng, 32)]
    pipeline, _ = train(write(tmp_path / "flat", scans, columns, "wraps = false\n"))

    def inspect(*rows):
        slots = [Slot(48, row + 16, 5, 0.7, 1.1) for row in rows]
        return pipeline.inspect_frame(Frame(render(rng, slots)[16:80]))

    (middle,) = inspect(30).indications
    assert (middle.doubt, middle.clock_deg) == (None, None)
    assert middle.depth_mm == pytest.approx(1.1, abs=0.2)
    edges = inspect(1, 62)
    assert not edges.scenes[0].wraps
    assert sorted(found.y_px // 32 for found in edges.indications) == [0, 1]
    assert all("array's edge" in found.doubt for found in edges.indications)
    assert inspect().verdict == "pass"


def test_pulls_of_one_reference_tube_do_not_vouch_for_each_other(tmp_path):
    rng = np.random.default_rng(0)
    slots, columns = in_a_row(rng, 6), ["x_px", "length_mm", "width_mm", "depth_mm"]
    dataset = write(tmp_path / "tube", [(render(rng, slots, 576), slots) for _ in range(4)], columns)
    assert len({sample.specimen for sample in join_repeated_pulls(dataset).samples}) == 1
    named = replace(dataset, samples=[replace(s, specimen=f"T{s.image.stem}") for s in dataset.samples])
    assert join_repeated_pulls(named) == named
    pipeline, summary = train(dataset)
    others = [(render(rng, slots, 576), slots) for slots in (in_a_row(rng, 6) for _ in range(5))]
    true = evaluate_mfl(pipeline, write(tmp_path / "others", others, columns)).figures["depth"]
    assert "only 6 different flaws" in summary
    assert pipeline.model.manifest.validation["depth"]["rmse"] > true["rmse"] / 2
    assert true["coverage"] > 0.8


def plate(columns, at, height=1500):
    """A support plate's signal: alike under every sensor, and of the other sign than a flaw's."""
    t = (np.arange(columns) - at) / 18
    return height * t * np.exp((1 - t**2) / 2)


def spike(columns, x, y, height=2500, breadth=1.0):
    rows, along = np.mgrid[:96, :columns]
    return height * np.exp(-((along - x) ** 2 + (rows - y) ** 2) / (2 * breadth**2))


def laid(rng, signal, slots=()):
    return (render(rng, slots, signal.shape[-1]) + signal).round().astype(np.uint16)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """A model whose scans of sound wall mostly show a support plate or a spike. One hides a flaw."""
    rng = np.random.default_rng(0)
    signals = [plate(288, rng.uniform(120, 170), rng.uniform(1200, 1800)) for _ in range(8)]
    signals += [spike(96, *rng.uniform(30, 66, 2), rng.uniform(1500, 3000)) for _ in range(6)]
    scans = [*windows(rng, 32), *((laid(rng, signal), []) for signal in signals)]
    scans += [(render(rng, [Slot(48, 48, 5, 0.5, 1.2)]), []) for _ in range(2)]
    folder = tmp_path_factory.mktemp("taught") / "scans"
    return train(write(folder, scans, ["length_mm", "width_mm", "depth_mm"]))


def test_signals_on_sound_wall_are_learnt_and_raise_no_limit(taught, mfl_pipeline):
    (pipeline, summary), rng = taught, np.random.default_rng(1)
    assert "examples of harmless signals" in summary
    assert "2 scans labelled sound show a signal" in summary
    before, after = (model.examiner.detector.settings.detection for model in (mfl_pipeline, pipeline))
    assert (after.threshold, after.swell) == pytest.approx((before.threshold, before.swell), rel=0.2)
    for _ in range(10):
        signal = plate(600, rng.uniform(100, 200)) + spike(600, rng.uniform(400, 500), rng.uniform(9, 87))
        frame = Frame(laid(rng, signal))
        assert mfl_pipeline.inspect_frame(frame).verdict != "pass"
        assert pipeline.inspect_frame(frame).verdict == "pass"


@pytest.mark.parametrize(
    ("signal", "slots"),
    [
        (plate(288, 144), [Slot(144, 40, 2, 0.2, 0.35)]),
        (spike(288, 144, 40), [Slot(144, 40, 2, 0.2, 0.35)]),
        (np.zeros(288), [Slot(144, 48, 5, 0.5, 1.2)]),
        (plate(288, 144, -1500), []),
        (plate(288, 144, 6000), []),
        (spike(288, 144, 40, breadth=3), []),
    ],
    ids=["under a plate", "under a spike", "labelled sound", "thinning", "stronger", "broader"],
)
def test_nothing_else_is_cleared_with_them(taught, signal, slots):
    assert taught[0].inspect_frame(Frame(laid(np.random.default_rng(2), signal, slots))).verdict != "pass"


def rough(rng, pixels, moving=True):
    """With the texture of a real wall, which a probe that stands still does not pass over."""
    texture = cv2.GaussianBlur(rng.normal(0, 700, pixels.shape), (0, 0), 2)
    return (pixels + (texture if moving else 0)).round().astype(np.uint16)


def test_a_rough_wall_is_warned_of_and_shows_a_stuck_probe(tmp_path):
    rng = np.random.default_rng(0)
    scans = [(rough(rng, pixels), slots) for pixels, slots in windows(rng, 32)]
    pipeline, summary = train(write(tmp_path / "rough", scans, ["depth_mm"]))
    assert "raises the detection threshold" in summary
    moving, still = (rough(rng, render(rng, [], 192), moving) for moving in (True, False))
    assert pipeline.inspect_frame(Frame(moving)).verdict == "pass"
    causes = pipeline.inspect_frame(Frame(np.hstack([moving, still]))).causes
    assert "scan_probe_still" in {cause.code for cause in causes}


def weld(rng, flawed):
    """A small flat scan: the magnet's slope, a weld across it, and a pore on the weld if `flawed`."""
    y, x = np.mgrid[:32, :32]
    at, row = rng.uniform(8, 24, 2)
    field = 120 + rng.uniform(-1, 1) * (x - 16) + rng.uniform(5, 15) * np.exp(-((x - at) ** 2) / 8)
    field += flawed * rng.uniform(15, 30) * (at - x) * np.exp(-((x - at) ** 2 + (y - row) ** 2) / 3)
    return rng.normal(field, 1.2).round().astype(np.uint8), [Slot(at, row, 0, 0, 0)] * flawed


@pytest.fixture(scope="module")
def finder(tmp_path_factory):
    rng = np.random.default_rng(0)
    scans = [weld(rng, n % 3 > 0) for n in range(36)]
    return train(
        write(tmp_path_factory.mktemp("welds") / "scans", scans, ["x_px", "y_px"], "wraps = false\n")
    )


def test_places_alone_give_a_model_that_finds_and_does_not_size(finder, tmp_path):
    (pipeline, summary), rng = finder, np.random.default_rng(1)
    others = write(tmp_path / "others", [weld(rng, n % 2) for n in range(40)], ["x_px", "y_px"])
    evaluation = evaluate_mfl(pipeline, others)
    assert "does not size" in summary
    assert (evaluation.figures["flaws_found"], evaluation.figures["false_calls"]) == (20, 0)
    assert evaluation.figures["sound_held_up"] <= 1
    (found,) = evaluation.images[1].finding.indications
    assert (found.kind, found.depth_mm, found.length_mm, found.clock_deg) == ("flaw", None, None, None)
    assert found.amplitude > 0


@pytest.mark.parametrize(
    "spoil",
    [
        lambda p: np.where(np.arange(32)[:, None] == 9, p + 60, p),
        lambda p: np.where(np.arange(32) > 20, p + 90, p),
        lambda p: p + 100 * np.exp(-((np.mgrid[:32, :32] - 16) ** 2).sum(axis=0) / 120),
        lambda p: 120 + (p - 120) / 4,
        lambda p: p[:24],
    ],
    ids=["one sensor", "a step", "a broad swell", "low gain", "another probe"],
)
def test_a_finder_does_not_pass_what_it_has_never_seen(finder, spoil):
    pixels = spoil(weld(np.random.default_rng(2), False)[0].astype(float))
    assert finder[0].inspect_frame(Frame(pixels.round().clip(0, 255).astype(np.uint8))).verdict != "pass"


def test_measured_welds(reference_data):
    dataset = load_mfl(reference_data("mfl-weld-flaws"))
    pipeline, _ = train(replace(dataset, samples=[s for n, s in enumerate(dataset.samples) if n % 3]))
    figures = evaluate_mfl(pipeline, replace(dataset, samples=dataset.samples[::3])).figures
    assert figures["flaws_found"] >= 0.9 * figures["flaws"]
    assert figures["false_calls"] <= 0.25 * figures["scans"]
    assert figures["wrong_passes"] <= 1
