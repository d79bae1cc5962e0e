import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

from fluxglow.imaging.decode import decode
from fluxglow.imaging.exposure import departures, is_automatic, ranges_of, read_exposure, read_time
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.sources.camera.labels import exposure_of
from fluxglow_training.datasets.samples import MflDataset, MflSample, fingerprint

TAGS = {Base.ISOSpeedRatings: 400, Base.ExposureTime: 0.25, Base.FNumber: 8.0, Base.FocalLength: 50.0}
TAKEN = {"iso": 400, "shutter_s": 0.25, "aperture": 8, "focal_mm": 50}


def exif(tags):
    block = Image.Exif()
    block.get_ifd(IFD.Exif).update(tags)
    return block


def picture(kind, tags=TAGS):
    file = io.BytesIO()
    Image.fromarray(np.zeros((8, 8), np.uint8)).save(file, kind, exif=exif(tags).tobytes())
    return file.getvalue()


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF"])
def test_a_frame_carries_its_files_settings(kind):
    assert decode(picture(kind)).exposure == TAKEN


def test_raw_files_which_pillow_cannot_open_tell_theirs_too():
    cr2 = exif(TAGS).tobytes().removeprefix(b"Exif\0\0")  # a TIFF with no picture that Pillow knows
    flat = Image.Exif()
    flat.update(TAGS)
    cr3 = b"\0\0\0\x18ftypcrx " + bytes(40) + b"CMT2" + flat.tobytes().removeprefix(b"Exif\0\0")
    assert read_exposure(cr2) == read_exposure(cr3) == TAKEN


def test_a_real_eos_file(reference_data):
    data = (reference_data("camera-files") / "Canon_EOS_1000D.jpg").read_bytes()
    assert read_exposure(data) == {"iso": 100, "shutter_s": 0.004, "aperture": 5.6, "focal_mm": 34}
    assert read_time(data) == 1214933223  # 17:27:03 on 1 July 2008
    assert is_automatic(data)


def test_what_a_file_does_not_tell_is_left_out():
    manual_lens = TAGS | {Base.FNumber: IFDRational(0, 0), Base.FocalLength: 0.0}
    assert read_exposure(picture("JPEG", manual_lens)) == {"iso": 400, "shutter_s": 0.25}
    assert read_exposure(b"1,2\n3,4\n") == read_exposure(picture("JPEG")[:30]) == {}


@pytest.mark.parametrize(
    ("widget", "label", "same", "next_step"),
    [
        ("shutterspeed", "1/125", 1 / 128, 1 / 160),
        ("shutterspeed", "10.3", 10, 13),
        ("shutterspeed", "0.3", 1 / 3.2, 0.25),
        ("shutterspeed", "1/13", 1 / 13, 1 / 15),
        ("aperture", "f/3.5", 3.56, 3.2),
        ("aperture", "13", 12.7, 14),
        ("iso", "125", 126, 100),
    ],
)
def test_rounding_is_forgiven_but_one_click_of_a_dial_is_not(widget, label, same, next_step):
    ((setting, value),) = exposure_of({widget: label}).items()
    assert not list(departures({setting: same}, {setting: (value, value)}))
    assert list(departures({setting: next_step}, {setting: (value, value)}))


def test_a_sound_part_taken_at_another_setting_than_in_training_does_not_pass(
    tmp_path, mfl_pipeline, sound_scan
):
    def taken_at(iso):
        path = tmp_path / f"{iso}.png"
        Image.open(sound_scan).save(path, exif=exif(TAGS | {Base.ISOSpeedRatings: iso}).tobytes())
        return path

    training = fingerprint(MflDataset([MflSample(taken_at(400), "a")], None, None, True))
    manifest = mfl_pipeline.model.manifest.model_copy(update={"training": training})
    pipeline = InspectionPipeline(replace(mfl_pipeline.model, manifest=manifest))
    assert pipeline.inspect_file(taken_at(400)).verdict == pipeline.inspect_file(sound_scan).verdict == "pass"
    other = pipeline.inspect_file(taken_at(200))
    assert other.verdict == "review"
    assert other.reasons == ["it was taken at ISO 200, but the model was trained at ISO 400"]


def test_only_settings_that_were_held_fixed_bind_a_model():
    shots = [{"iso": 400 if n % 2 else 800, "shutter_s": 1 / (50 + n)} for n in range(9)]
    assert ranges_of([*shots, {"aperture": 8}]) == {"iso": (400, 800)}
