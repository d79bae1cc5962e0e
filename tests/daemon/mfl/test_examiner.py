from dataclasses import replace

import numpy as np
import pytest

from fluxglow.domain.errors import ModelError
from fluxglow.domain.frame import Frame
from fluxglow.methods.mfl import features, glcm, health, neighbours, sizing
from fluxglow.methods.mfl.examiner import MflExaminer
from fluxglow.methods.mfl.locate import rows_apart
from fluxglow_training.simulate.mfl import MM_PER_PX, WALL_MM, ZERO, Slot, random_slot, render


@pytest.fixture
def inspect(mfl_pipeline):
    return lambda *slots, columns=96: mfl_pipeline.inspect_frame(
        Frame(render(np.random.default_rng(7), slots, columns))
    )


def assert_sized(found, slot):
    assert abs(found.x_px - slot.x_px) <= 1
    assert abs(rows_apart(found.y_px, slot.y_px, 96)) <= 1
    sizes = (found.length_mm, found.width_mm, found.depth_mm)
    assert sizes == pytest.approx((slot.length_mm, slot.width_mm, slot.depth_mm), abs=0.12)


def test_a_flaw_is_sized_and_fails(inspect):
    slot = Slot(44.4, 51.2, 6, 0.7, 1.1)
    finding = inspect(slot)
    (found,) = finding.indications
    assert (finding.verdict, found.doubt) == ("fail", None)
    assert_sized(found, slot)
    assert found.depth_percent == pytest.approx(100 * found.depth_mm / WALL_MM, abs=0.1)
    assert found.length_px == pytest.approx(found.length_mm / MM_PER_PX, abs=0.1)
    low, high = found.intervals_mm.depth
    assert low < found.depth_mm < high < low + 0.3
    assert finding.measures == pytest.approx({"noise": 33, "level": ZERO, "candidates": 1}, rel=0.05)


def test_several_flaws_in_a_long_scan(inspect):
    slots = [
        Slot(100, 0.3, 8, 0.5, 1.2),  # across the seam
        Slot(400, 40, 9, 1.2, 1.6),
        Slot(436, 44, 4, 0.6, 0.7),  # in the tail of the one before
        Slot(700, 20, 5, 0.8, 1.0),
        Slot(701, 68, 4, 0.6, 1.2),  # across the tube from the one before
        Slot(900, 93, 3, 1.0, 0.6),
    ]
    finding = inspect(*slots, columns=1000)
    assert len(finding.reasons) == len(slots)
    for found, slot in zip(finding.indications, slots, strict=True):
        assert found.doubt is None
        assert_sized(found, slot)
        x, y, width, height = found.box_px
        assert 0 <= x <= found.x_px < x + width <= 1000
        assert 0 <= y <= found.y_px < y + height <= 96


@pytest.mark.parametrize(
    ("slots", "doubt"),
    [
        ([Slot(8, 40, 6, 0.7, 1.1)], "cut by the scan's end"),
        ([Slot(40, 40, 6, 0.7, 1.1), Slot(54, 44, 5, 0.5, 0.9)], "overlaps another"),
        ([Slot(48, 40, 1, 0.1, 0.15)], "weaker"),
        ([Slot(48, 40, 10, 2.5, 2.3)], "training range"),
        ([Slot(48, 40, 15, 0.7, 1.0)], "training range"),
        ([Slot(48, 40, 5, 3.0, 0.6)], "training range"),
        ([Slot(48, 40, 5, 0.7, 1.2), Slot(48, 48, 3, 0.5, 0.5)], "lopsided"),
    ],
)
def test_what_cannot_be_sized_surely_is_reviewed(inspect, slots, doubt):
    finding = inspect(*slots)
    assert finding.verdict == "review"
    assert finding.indications
    assert all(doubt in found.doubt and found.depth_mm > 0 for found in finding.indications)


@pytest.mark.parametrize(("along", "around"), [(0, 48), (2, -44), (0, 36), (-10, 30), (18, 30), (-26, 0)])
def test_a_weak_flaw_is_found_in_the_field_of_a_strong_one(inspect, along, around):
    strong, weak = Slot(140, 20, 9.5, 1.4, 1.8), Slot(140 + along, 20 + around, 2, 0.2, 0.15)
    finding = inspect(strong, weak, columns=288)
    lesser, _ = sorted(finding.indications, key=lambda found: found.score)
    assert np.hypot(lesser.x_px - weak.x_px, rows_apart(lesser.y_px, weak.y_px, 96)) < 4
    assert lesser.doubt


def test_a_signal_too_close_to_be_told_apart_puts_the_scan_in_doubt(mfl_pipeline):
    pixels = render(np.random.default_rng(7), [Slot(48, 40, 9, 1.2, 1.6), Slot(55, 40, 2, 0.3, 0.4)])
    seen = mfl_pipeline.examiner.examine(Frame(pixels))
    assert len(seen.indications) == 1
    assert "there may be another" in seen.doubts[0].text


def test_a_lone_flaw_gains_no_ghost(mfl_pipeline):
    rng = np.random.default_rng(8)
    for _ in range(150):
        slot = replace(random_slot(rng), x_px=rng.uniform(26, 166), y_px=rng.uniform(0, 96))
        seen = mfl_pipeline.examiner.examine(Frame(render(rng, [slot], 192)))
        assert (len(seen.indications), seen.doubts) == (1, [])


@pytest.mark.parametrize("kind", ["spike", "swell"])
def test_no_size_is_more_than_the_tube_allows(mfl_pipeline, kind):
    field, x = render(np.random.default_rng(7), [], 288).astype(float), np.arange(288) - 144
    if kind == "spike":
        field[40, 144] += 1500
    else:
        field -= 1000 * np.tanh(x / 40) * np.exp(-((x / 80) ** 2))
    finding = mfl_pipeline.inspect_frame(Frame(field.astype(np.uint16)))
    assert finding.verdict == "review"
    assert finding.indications
    for found in finding.indications:
        assert found.doubt
        assert found.depth_percent <= 100
        for name, most in (("length", 96 * MM_PER_PX), ("width", 288 * MM_PER_PX), ("depth", WALL_MM)):
            low, high = getattr(found.intervals_mm, name)
            assert 0 <= low <= getattr(found, f"{name}_mm") <= high <= most


def test_a_flaw_near_the_end_is_sized_from_its_other_side(inspect):
    slot = Slot(85, 40, 6, 0.7, 1.1)
    assert_sized(inspect(slot).indications[0], slot)


@pytest.mark.parametrize("x", [-6, -2, 0, 1, 94, 95, 97, 101])
def test_a_flaw_at_or_past_the_end_does_not_pass(inspect, x):
    assert inspect(Slot(x, 40, 4, 0.5, 0.8)).verdict == "review"


def test_reversed_magnetisation_does_not_pass(mfl_pipeline):
    pixels = render(np.random.default_rng(0), [Slot(48, 40, 6, 0.7, 1.1)])
    finding = mfl_pipeline.inspect_frame(Frame(65535 - pixels))
    assert (finding.verdict, finding.indications) == ("review", [])
    assert "reversed" in finding.reasons[0]


def test_a_scan_full_of_signals_is_held_and_lists_them_in_doubt(inspect):
    finding = inspect(*(Slot(x, y, 1, 0.1, 0.2) for x in range(8, 96, 16) for y in range(0, 96, 16)))
    assert finding.verdict == "review"
    assert "too many" in finding.reasons[-1]
    assert finding.indications
    assert not any(found.certain for found in finding.indications)


@pytest.mark.parametrize(
    ("module", "name", "value"),
    [
        (features, "NAMES", features.NAMES[::-1]),
        (features, "ALONG", (0.04, 0.07, 0.13, 0.2, 0.33)),
        (glcm, "COMPRESSION", 90.0),
        (health, "DEVIATIONS", 1.3),
        (health, "TEXTURE_STEP", 3),
        (neighbours, "DEPTHS", (1.0, 3.0)),
        (sizing, "half_interval", lambda spread, size, strength: size / 2),
    ],
)
def test_a_model_with_other_features_is_refused(mfl_pipeline, monkeypatch, module, name, value):
    monkeypatch.setattr(module, name, value)
    with pytest.raises(ModelError, match="train the model again"):
        MflExaminer(mfl_pipeline.model)


def test_rounding_on_another_cpu_is_tolerated_and_an_unknown_setting_is_not(mfl_pipeline):
    model = mfl_pipeline.model

    def changed(**settings):
        manifest = model.manifest.model_copy(update={"settings": model.manifest.settings | settings})
        return MflExaminer(replace(model, manifest=manifest))

    assert changed(reference=[value * (1 + 1e-5) for value in model.manifest.settings["reference"]])
    with pytest.raises(ModelError, match="wavelets"):
        changed(wavelets=True)
