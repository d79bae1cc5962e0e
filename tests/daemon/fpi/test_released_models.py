"""`format1` and `format2` hold models that releases trained on simulated images, and their findings."""

import json
from pathlib import Path

import pytest

from fluxglow.domain.examination import Expectation
from fluxglow.imaging.decode import read_frame
from fluxglow.inspection.pipeline import InspectionPipeline

HERE = Path(__file__).parent
FOLDER = HERE / "format1"


@pytest.mark.parametrize("route", ["spots", "lines"])
@pytest.mark.parametrize("number", [1, 2])
def test_a_released_model_finds_what_it_found(number, route):
    stem = HERE / f"format{number}" / route
    pipeline = InspectionPipeline.load(stem.with_suffix(".zip"))
    assert (pipeline.model.manifest.format, pipeline.examiner.settings.search.route) == (number, route)
    then, now = (
        json.loads(stem.with_suffix(".json").read_text()),
        pipeline.inspect_file(stem.with_suffix(".jpg")),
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
