import cv2
import numpy as np
import pytest

from fluxglow_training.datasets.load import load_fpi
from fluxglow_training.simulate import fpi_marks as marks
from fluxglow_training.simulate.fpi import render_plate, write_dataset
from fluxglow_training.simulate.fpi_parts import write_parts


def test_a_seed_gives_the_same_files(tmp_path):
    for name, seed in (("a", 5), ("b", 5), ("c", 6)):
        write_dataset(tmp_path / name, seed, 2, size=(128, 96), distractors=5, jpeg=True)
    a, b, c = ([path.read_bytes() for path in sorted((tmp_path / name).glob("*.jpg"))] for name in "abc")
    assert a == b != c


def test_the_data_set_says_what_it_is(fpi_data):
    plates = load_fpi(fpi_data)
    assert (plates.simulated, plates.mm_per_px, plates.polarity) == (True, 0.02, "bright")
    read = [sample.read() for sample in plates.samples[:4]]
    assert {str(frame.format) for frame, _ in read} == {"16-bit RGB"}
    assert [bool(mask.any()) for _, mask in read] == [True, True, True, False]


def test_cracks_span_the_papers_lengths():
    rng = np.random.default_rng(0)
    lengths = [
        (len(marks.crack(rng, np.zeros(2)).path) - 1) * marks.STEP * marks.MM_PER_PX for _ in range(300)
    ]
    assert 0.1 <= min(lengths) < 0.12
    assert 3.0 < max(lengths) <= 3.4


def test_the_mask_lies_on_the_light():
    plate = render_plate(np.random.default_rng(0), cracks=4, size=(400, 300), distractors=0)
    green = plate.pixels[..., 1]
    assert green[plate.mask].mean() > 4 * green[~plate.mask].mean()
    assert len(plate.crack_lengths_mm) == 4


def test_the_plates_of_a_seed_are_those_that_the_published_figures_came_from():
    plate = render_plate(np.random.default_rng(7), cracks=3, size=(256, 192), distractors=20)
    assert (plate.pixels.mean(), plate.mask.sum()) == pytest.approx((368.474, 492), rel=1e-4)


def test_the_command_makes_shaped_parts_with_one_bled_crack(cli, tmp_path):
    options = ("--count", 2, "--part", "blade", "--single-crack")
    cli("simulate", "fpi", tmp_path / "bled", *options, "--bleed-out")
    write_parts(tmp_path / "sharp", 0, 2, part="blade", single_crack=True)
    (bled, mask), (sharp, _) = (load_fpi(tmp_path / name).samples[0].read() for name in ("bled", "sharp"))
    beside = cv2.dilate(mask.view(np.uint8), np.ones((9, 9))) > cv2.dilate(
        mask.view(np.uint8), np.ones((5, 5))
    )
    assert cv2.connectedComponents(mask.view(np.uint8))[0] == 2
    assert np.median(bled.pixels[beside, 1]) > 2 * np.median(sharp.pixels[beside, 1])
