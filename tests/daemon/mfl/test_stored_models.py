"""Models, and what they made of simulated scans, all written by the releases that had formats 1 and 2."""

import json
from pathlib import Path

import numpy as np
import pytest

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.frame import Frame
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.pipeline import InspectionPipeline

FOLDER = Path(__file__).with_name("format1")
WORDS = ("kind", "side", "doubt")


@pytest.fixture(scope="module")
def found():
    pipeline = InspectionPipeline.load(FOLDER / "model.zip")
    assert pipeline.model.manifest.format == 1
    return pipeline.inspect_file(FOLDER / "scan.png").indications


def test_it_gives_what_it_gave(found):
    for now, then in zip(found, json.loads((FOLDER / "indications.json").read_text()), strict=True):
        assert now.doubt == then.pop("doubt")
        for name, interval in then.pop("intervals_mm").items():
            assert getattr(now.intervals_mm, name) == pytest.approx(interval, abs=0.002)
        for name, value in then.items():
            np.testing.assert_allclose(getattr(now, name), value, atol=0.002, err_msg=name)


def test_it_gains_what_a_system_check_and_a_depth_limit_need(found):
    assert all(each.amplitude > 0 and each.worst_depth_mm > each.depth_mm for each in found)
    assert [each.position_mm for each in found] == pytest.approx([10, 27.5, 37.5], abs=0.1)


@pytest.mark.parametrize("kind", ["window", "finder", "tube"])
def test_a_model_of_format_2_gives_what_it_gave(kind):
    folder, tube = FOLDER.with_name("format2"), {"length_mm": 600, "landmarks_mm": [100, 300, 500]}
    recipe = Recipe.model_validate({"part_number": "HX", "tube": tube}) if kind == "tube" else None
    finding = InspectionPipeline.load(folder / f"{kind}.zip").inspect_file(folder / f"{kind}.png", recipe)
    stored = json.loads((folder / "indications.json").read_text())[kind]
    for now, then in zip(finding.indications, stored, strict=True):
        assert [getattr(now, name) for name in WORDS] == [then.pop(name, None) for name in WORDS]
        for name, interval in then.pop("intervals_mm", {}).items():
            assert getattr(now.intervals_mm, name) == pytest.approx(interval, rel=0.002, abs=0.002)
        assert now.position_mm == pytest.approx(then.pop("position_mm"), abs=0.06)
        for name, value in then.items():
            np.testing.assert_allclose(getattr(now, name), value, rtol=0.002, atol=0.002, err_msg=name)


@pytest.mark.parametrize("fault", ["dead sensor", "railed sensor", "early stop", "clipped"])
def test_a_finder_reports_its_flaw_whatever_else_is_wrong(fault):
    folder = FOLDER.with_name("format2")
    pipeline, pixels = (
        InspectionPipeline.load(folder / "finder.zip"),
        read_frame(folder / "finder.png").pixels,
    )
    (usual,) = pipeline.inspect_frame(Frame(pixels)).indications
    beside = np.arange(len(pixels))[:, None] == usual.y_px + 2
    spoilt = {
        "dead sensor": np.where(beside, 60, pixels),
        "railed sensor": np.where(beside, 255, pixels),
        "early stop": pixels[:, : max(usual.x_px + 5, 16)],
        "clipped": np.minimum(pixels, pixels.max() - 6),
    }[fault]
    (found,) = pipeline.inspect_frame(Frame(spoilt.astype(np.uint8))).indications
    assert (found.x_px, found.y_px) == pytest.approx((usual.x_px, usual.y_px), abs=2)
