import re
import tracemalloc

import cv2
import numpy as np
import pytest

from fluxglow.domain.errors import UnusableImageError
from fluxglow.imaging.decode import decode
from fluxglow.imaging.exposure import departures, ranges_of, read_exposure
from fluxglow.imaging.raw import read_mosaic
from tests.support.dng import by_libraw, dng

COLOUR = np.array([0.1, 0.3, 0.05])


def scene():
    light = np.tile(COLOUR, (65, 97, 1))
    light[10:20, 60:80] *= 2
    return light


@pytest.mark.parametrize("pattern", ["RGGB", "BGGR", "GRBG", "GBRG", None])
@pytest.mark.parametrize("exposure", [1, 0.1])
def test_raw_is_linear_whole_and_never_brightened(pattern, exposure):
    frame = decode(dng(scene() * exposure, pattern), "frame.tif")
    assert (frame.raw, frame.pixels.shape) == (True, (65, 97, 3))
    np.testing.assert_allclose(frame.pixels[40, 30] / 65535, COLOUR * exposure, rtol=0.02)
    np.testing.assert_allclose(frame.pixels[15, 70] / 65535, 2 * COLOUR * exposure, rtol=0.02)


def test_strips_leave_no_seam():
    light = np.tile(np.random.default_rng(0).uniform(0, 0.5, (20, 40, 3)), (15, 1, 1))
    pixels = decode(dng(light)).pixels
    np.testing.assert_array_equal(pixels[20:260], pixels[40:280])


@pytest.mark.parametrize("padding", [0, 9000])
def test_a_compressed_raw_that_is_cut_short_is_refused(padding):
    data = dng(np.random.default_rng(0).random((64, 96, 3)), compressed=True)
    with pytest.raises(UnusableImageError, match="cut short"):
        decode(data[:-3000] + bytes(padding))


def test_a_compressed_raw_with_bad_data_inside_is_refused():
    data = dng(np.random.default_rng(0).random((64, 96, 3)), compressed=True)
    with pytest.raises(UnusableImageError, match="damaged"):
        decode(data[:-3000] + b"\xff" * 8 + data[-2992:])


@pytest.mark.parametrize("tile", [None, 32])
@pytest.mark.parametrize("margin", [0, 16])
def test_lossless_compression_changes_nothing(tile, margin):
    light = np.random.default_rng(0).random((64, 96, 3))
    data, plain = dng(light, compressed=True, tile=tile, margin=margin), decode(dng(light)).pixels
    np.testing.assert_array_equal(decode(data).pixels, plain)
    np.testing.assert_array_equal(read_mosaic(data).develop(), plain)


def test_a_compressed_sensor_with_no_bayer_pattern_is_developed_whole():
    light = np.random.default_rng(0).random((64, 96, 3))
    data = dng(light, "RGBG", compressed=True)
    assert read_mosaic(data) is None
    np.testing.assert_array_equal(decode(data).pixels, decode(dng(light, "RGBG")).pixels)


def test_a_sensor_that_fills_up_early_reads_white_there_and_keeps_its_scale_elsewhere():
    light = scene()
    light[10:20, 60:80, 1] = 0.95
    clipped, whole = decode(dng(light, clip=0.83)).pixels, decode(dng(light)).pixels
    assert clipped[15, 70, 1] == 65535 > whole[15, 70, 1]
    np.testing.assert_array_equal(clipped[24:], whole[24:])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_geometry_is_libraws(orientation):
    data = dng(scene(), orientation=orientation)
    ours, theirs = (pixels[..., 1] > 0.45 * 65535 for pixels in (decode(data).pixels, by_libraw(data)))
    assert ours.shape == theirs.shape
    assert (ours != theirs).sum() < 10 < theirs.sum()


@pytest.mark.parametrize("degrees", [0, 20, 45, 90])
@pytest.mark.parametrize("pattern", ["RGGB", "GRBG"])
def test_a_hairline_keeps_the_contrast_that_libraws_default_gives_it(degrees, pattern):
    line = np.zeros((96, 96), np.uint8)
    step = np.rint(40 * np.array([np.cos(np.radians(degrees)), np.sin(np.radians(degrees))])).astype(int)
    cv2.line(line, (48 - step).tolist(), (48 + step).tolist(), 1)
    glow = cv2.GaussianBlur(line.astype(float), (0, 0), 0.7)[..., None]
    data = dng(0.02 + glow * (0.3, 0.8, 0.1), pattern)
    ours, theirs = (pixels[line > 0, 1].mean() for pixels in (decode(data).pixels, by_libraw(data)))
    assert ours > 0.97 * theirs


def test_raw_is_unpacked_before_it_waits_for_memory_and_developed_after():
    data, held = dng(np.zeros((600, 900, 3)), compressed=True), []
    tracemalloc.start()
    try:
        frame = decode(data, await_memory=lambda: held.append(tracemalloc.get_traced_memory()[0]))
    finally:
        tracemalloc.stop()
    (waiting,) = held
    assert waiting < frame.pixels.nbytes / 3
    with pytest.raises(UnusableImageError, match="damaged"):  # which only unpacking shows
        decode(data[:-3000] + b"\xff" * 8 + data[-2992:], await_memory=pytest.fail)


def test_a_canon_whose_black_level_libraw_does_not_know_is_refused(monkeypatch):
    """No such file can be had, so a DNG with no black level stands in for a CR3."""
    monkeypatch.setattr("tests.support.dng.BLACK", 0)
    data = dng(scene())
    assert decode(data).raw
    monkeypatch.setattr("fluxglow.imaging.raw._CANON", re.compile(b"II"))
    with pytest.raises(UnusableImageError, match="take JPEG with this body"):
        decode(data)
    monkeypatch.setattr("tests.support.dng.BLACK", 2048)
    assert decode(dng(scene())).raw


@pytest.mark.parametrize(
    ("name", "value", "changed"),
    [
        ("BLACK", 2051, []),
        ("BLACK", 512, ["RAW black level"]),
        ("WHITE", 15000, ["RAW white level"]),
        ("_MATRIX", (29000, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570), ["RAW red gain"]),
    ],
)
def test_a_raw_that_is_developed_otherwise_than_in_training_is_noticed(monkeypatch, name, value, changed):
    trained = ranges_of([read_exposure(dng(scene()))])
    monkeypatch.setattr(f"tests.support.dng.{name}", value)
    assert [each["setting"] for each in departures(decode(dng(scene())).exposure, trained)] == changed
