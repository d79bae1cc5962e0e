"""A model, and what it made of one simulated scan, both written by the release that had model format 1."""

import json
from pathlib import Path

import numpy as np
import pytest

from fluxglow.inspection.pipeline import InspectionPipeline

FOLDER = Path(__file__).with_name("format1")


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
