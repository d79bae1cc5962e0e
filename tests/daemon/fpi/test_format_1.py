"""`format1` holds two small models that release 0.1.0 trained on simulated images, and what it found."""

import json
from pathlib import Path

import pytest

from fluxglow.domain.examination import Expectation
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.pipeline import InspectionPipeline

FOLDER = Path(__file__).parent / "format1"


@pytest.mark.parametrize("route", ["spots", "lines"])
def test_a_model_of_format_1_finds_what_it_found(route):
    pipeline = InspectionPipeline.load(FOLDER / f"{route}.zip")
    assert (pipeline.model.manifest.format, pipeline.examiner.settings.search.route) == (1, route)
    then, now = (
        json.loads((FOLDER / f"{route}.json").read_text()),
        pipeline.inspect_file(FOLDER / f"{route}.jpg"),
    )
    assert now.verdict == then["verdict"] == "fail"
    assert now.measures == pytest.approx(then["measures"], rel=1e-4)
    for ours, theirs in zip(now.indications, then["indications"], strict=True):
        assert (list(ours.box_px), ours.doubt) == (theirs["box_px"], theirs["doubt"])
        for name in ("score", "length_px", "width_px"):
            assert getattr(ours, name) == pytest.approx(theirs[name], rel=0.005)


def test_a_model_of_format_1_lists_marks_for_a_recipe():
    examiner = InspectionPipeline.load(FOLDER / "spots.zip").examiner
    assert len(examiner.examine(read_frame(FOLDER / "spots.jpg"), Expectation(every_mark=True)).marks) > 5
