"""What is shown is what was inspected, and a faint flaw can be seen."""

import cv2
import numpy as np
import pytest
import tifffile

from fluxglow.console.painting import PhotographPainter, scan_of
from fluxglow.domain.errors import UnusableImageError
from fluxglow.imaging import decode
from fluxglow.imaging.picture import picture
from tests.support.dng import dng

DEEP = np.random.default_rng(0).integers(200, 6000, (300, 402, 3), np.uint16)


@pytest.mark.parametrize(("box", "side"), [((0, 0, 402, 300), 134), ((31, 7, 90, 250), 500)])
def test_a_photograph_painted_in_bands_is_the_one_painted_whole(box, side):
    assert np.array_equal(
        PhotographPainter(DEEP).window(box, 2, side), picture(DEEP, 2, box=box, max_side=side)
    )


@pytest.mark.parametrize("name", ["lzw.tif", "planar.tif", "deep.png"])
def test_a_large_file_is_streamed_to_the_same_pixels_unless_it_is_cut_short(tmp_path, monkeypatch, name):
    monkeypatch.setattr(decode, "_STREAMED_BYTES", 0)
    path = tmp_path / name
    if name == "deep.png":
        cv2.imwrite(path, DEEP[..., ::-1])
    elif name == "lzw.tif":
        tifffile.imwrite(path, DEEP, photometric="rgb", compression="lzw")
    else:
        tifffile.imwrite(path, np.moveaxis(DEEP, 2, 0), photometric="rgb", planarconfig="separate")
    assert np.array_equal(decode.read_for_viewing(path), DEEP)
    path.write_bytes(path.read_bytes()[:-5000])
    with pytest.raises(UnusableImageError, match="cut short"):
        decode.read_for_viewing(path)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_window_on_a_raw_file_is_that_part_of_its_frame(tmp_path, orientation):
    light = cv2.resize(DEEP[:6, :8].astype(np.float32) / 8000, (121, 90))
    (path := tmp_path / "frame.dng").write_bytes(dng(light, "GRBG", orientation))
    mosaic, frame = decode.read_for_viewing(path), decode.read_frame(path).pixels
    assert mosaic.shape == frame.shape
    # Turned before it is developed, a few of its greens are taken along another direction.
    assert np.abs(mosaic[21:70, 33:80] / frame[21:70, 33:80] - 1).mean() < 0.005


def test_a_small_flaw_shows_on_a_whole_tube_beside_its_sheet_and_uneven_sensors():
    rng = np.random.default_rng(0)
    scan = rng.normal(0, 1, (16, 12000)) + rng.uniform(0, 300, (16, 1))
    scan[:, 100:160] += 2000
    scan[5, 7000:7004] += (25, 25, -25, -25)
    shown = scan_of(scan).window((0, 0, 12000, 16), 1, 1000).max(axis=2)
    assert shown.shape == (16, 1000)
    assert shown[5, 583] > 1.5 * shown[:, 20:580].max()


def test_a_flaw_under_a_support_shows_once_the_rings_are_taken_away():
    scan = np.random.default_rng(0).normal(0, 1, (16, 400))
    scan[:, 100:160] += 2000
    scan[5, 130] += 40
    shown = scan_of(scan).without_rings.window((0, 0, 400, 16), 1, 400).max(axis=2)
    assert np.argwhere(shown > 240).tolist() == [[5, 130]]


def test_a_crop_across_the_seam_is_whole():
    scan = np.zeros((32, 64))
    scan[[30, 31, 0, 1], 20] = 1
    bright = scan_of(scan).crop((10, -8, 20, 16), 320).max(axis=2) > 200
    assert np.flatnonzero(bright[:, 10]).tolist() == [6, 7, 8, 9]


@pytest.mark.parametrize(("ground", "crack"), [(20, 45), (180, 150)])
def test_a_faint_crack_prints_black_on_white(ground, crack):
    crop = np.full((40, 40, 3), ground, np.uint8)
    crop[:, 20] = crack
    printed = PhotographPainter.on_paper(crop)
    assert (printed[0, 20], printed[0, 5]) == (0, 255)
