import numpy as np
import pytest

from fluxglow.domain.causes import UNUSABLE_IMAGE
from fluxglow.methods.mfl.causes import FIELD_SWELL, SIGNAL_CONTRARY
from fluxglow.records.database import RecordsError
from fluxglow.records.search import image_paths
from fluxglow.retraining.dataset import export_dataset
from fluxglow.retraining.labels import SHOWS_A_PORE
from fluxglow_training.datasets.load import load_fpi, load_mfl
from tests.daemon.console.support import indication, record, say
from tests.support.pulls import rule


def noise(seed, columns=64):
    return np.random.default_rng(seed).integers(0, 65535, (96, columns), np.uint16)


def test_masks_hold_marked_and_drawn_cracks_and_join_the_training_set(db, fpi_model, fpi_data, tmp_path):
    outlined = indication(20, 20, outline_px=[(15, 18), (24, 18), (24, 21)])
    result = record(db, fpi_model, [noise(0)], [outlined, indication(40, 40)], part="=SN/../é")
    first = say(db, result, "accept", False, False)
    drawn = [{"view": 1, "points_px": [(10, 70), (50, 70)]}]
    say(db, result, "reject", True, False, missed=drawn, supersedes=first.id)
    assert export_dataset(db, tmp_path / "out").images == 1
    plates = load_fpi(tmp_path / "out")
    frame, mask = plates.samples[0].read()
    assert np.array_equal(frame.pixels, noise(0))
    assert [mask[18, 23], mask[70, 30], mask[21, 15], mask[40, 40]] == [True, True, False, False]
    assert "SN/../é" in plates.samples[0].specimen
    assert (plates.simulated, plates.polarity) == (True, "bright")
    assert len(load_fpi(fpi_data, tmp_path / "out").samples) == 25


@pytest.mark.parametrize(
    ("made", "said", "fields", "cause"),
    [
        ({}, ["accept"], {}, "nobody said"),
        ({}, ["accept"], {"no_other_cracks": True}, None),
        ({"indications": [indication()]}, ["accept", False], {}, None),
        ({"indications": [indication()]}, ["reject", False], {}, "nobody said"),
        ({"indications": [indication(), indication(40)]}, ["reject", True, None], {}, "not every"),
        ({"others": ["the frame is defocused"]}, ["reject"], {"no_other_cracks": True}, "in doubt"),
        ({"doubt": "the part may have moved"}, ["reject"], {"no_other_cracks": True}, "another part"),
    ],
)
def test_an_image_is_clean_only_on_an_inspectors_word(db, fpi_model, tmp_path, made, said, fields, cause):
    say(db, record(db, fpi_model, [noise(0)], **made), *said, **fields)
    outcome = export_dataset(db, tmp_path / "out")
    if cause:
        assert [cause in each for each in outcome.left_out] == [True]
        assert not (tmp_path / "out").exists()
    else:
        assert not load_fpi(tmp_path / "out").samples[0].read()[1].any()


def test_an_image_with_a_pore_teaches_neither_a_crack_nor_a_harmless_mark(db, fpi_model, tmp_path):
    marked, drawn = (
        record(db, fpi_model, [noise(0)], [indication()]),
        record(db, fpi_model, [noise(1)], part="2"),
    )
    rule(db, marked, "accept", marks=[{"crack": False, "pore": True}], no_other_cracks=True)
    rule(db, drawn, "reject", missed=[{"view": 1, "points_px": [(5, 5), (9, 9)], "pore": True}])
    assert export_dataset(db, tmp_path / "out").left_out == {SHOWS_A_PORE: 2}


def test_unreviewed_verdicts_are_never_exported(db, fpi_model, tmp_path):
    record(db, fpi_model, [noise(0)])
    record(db, fpi_model, [noise(1)], [indication(verdict="fail")])
    assert export_dataset(db, tmp_path / "out").images == 0


def test_each_view_stands_on_its_own(db, fpi_model, tmp_path):
    views, others = (
        [noise(0), noise(1), noise(2), None],
        [UNUSABLE_IMAGE(problem="the frame is black").in_view(3)],
    )
    say(db, record(db, fpi_model, views, [indication(view=2)], others=others), "reject", True)
    outcome = export_dataset(db, tmp_path / "out")
    assert sorted(outcome.left_out.values()) == [1, 1, 1]
    assert [sample.image.name for sample in load_fpi(tmp_path / "out").samples] == ["0000001-2.png"]


def test_altered_repeated_and_foreign_images_are_left_out(db, fpi_model, mfl_model, tmp_path):
    foreign = record(db, mfl_model, [noise(2)], method="mfl")
    altered, early, late = (record(db, fpi_model, [noise(seed)]) for seed in (0, 1, 1))
    for result in (foreign, altered, early, late):
        say(db, result, "accept", no_other_cracks=True)
    image_paths(db, altered)[1].write_bytes(image_paths(db, late)[1].read_bytes())
    outcome = export_dataset(db, tmp_path / "out")
    assert (outcome.images, len(outcome.left_out)) == (1, 3)
    assert late.id in (tmp_path / "out" / "labels.csv").read_text()
    with pytest.raises(RecordsError, match="new or empty"):
        export_dataset(db, tmp_path / "out")


def test_a_scan_is_exported_whole_with_a_row_for_each_flaw(db, mfl_model, mfl_data, tmp_path):
    def scan(seed, *places, columns=96, **made):
        found = [indication(x) for x in places]
        return record(db, mfl_model, [noise(seed, columns)], found, part=f"T{seed}", method="mfl", **made)

    say(db, scan(0, 48), "reject", (5, 0.5, 1))
    say(db, scan(1, 48), "reject", True)
    say(db, scan(2, 48), "accept", False)
    say(db, scan(3, others=[SIGNAL_CONTRARY(column=40)]), "accept", no_other_cracks=True, note="a support")
    say(db, scan(4, 100, 500, 900, columns=1000), "reject", (2, 0.2, 0.4), False, (None, None, 0.6))
    say(db, scan(5, 48, others=[SIGNAL_CONTRARY(column=40)]), "accept", False, note="a support")
    say(db, scan(6, others=[FIELD_SWELL(column=40)]), "accept", no_other_cracks=True, note="a support")
    say(db, scan(7, 48, others=[FIELD_SWELL(column=40)]), "accept", False, no_other_cracks=True, note="plate")
    outcome = export_dataset(db, tmp_path / "out")
    assert (outcome.images, outcome.left_out.total()) == (6, 2)
    scans = load_mfl(tmp_path / "out")
    assert {s.specimen: [(f.x_px, f.length_mm, f.depth_mm) for f in s.flaws] for s in scans.samples} == {
        "T0": [(48, 5, 1)],
        "T1": [(48, None, None)],
        "T2": [],
        "T3": [],
        "T4": [(100, 2, 0.4), (900, None, 0.6)],
        "T7": [],
    }
    assert np.array_equal(scans.samples[4].read().pixels, noise(4, 1000))
    assert load_mfl(mfl_data, tmp_path / "out").wall_mm == scans.wall_mm == 2.3
