import base64

import cv2
import numpy as np
import pytest

from fluxglow_training.datasets.copies import Gallery, Match, near_copies
from fluxglow_training.datasets.likeness import (
    COPIED_PHOTOGRAPH,
    kept_thumbnails,
    likeness,
    match_kept_signs,
    thumbnail,
)

SIZE = 240, 320


def grain(seed, sigma):
    noise = cv2.GaussianBlur(np.random.default_rng(seed).normal(size=SIZE), (0, 0), sigma)
    return noise / noise.std()


def part(number, light=0, pitch=48):
    """Of one design, a little out of place, in one stained fixture. Only its faint grain is its own."""
    design, outline = np.full(SIZE, 150.0), np.zeros(SIZE, np.uint8)
    design[::pitch] = design[1::pitch] = design[:, :: 2 * pitch - 8] = 40
    cv2.ellipse(outline, (160, 120), (125, 90), 0, 0, 360, 1, cv2.FILLED)
    shift = np.random.default_rng(number).integers(-3, 4, 2)
    design, outline = (np.roll(each, shift, (0, 1)) for each in (design + 4 * grain(number, 2), outline))
    shade = 1 + light * grain(99, 30)
    return np.uint8(np.clip(shade * np.where(outline, design, 70 + 20 * grain(100, 2)), 0, 255))


def tilted(pixels, degrees):
    return cv2.warpAffine(pixels, cv2.getRotationMatrix2D((160, 120), degrees, 1), SIZE[::-1])


@pytest.fixture
def small(tmp_path):
    def small(pixels):
        cv2.imwrite(path := tmp_path / f"{len(list(tmp_path.iterdir()))}.jpg", pixels)
        return thumbnail(path)

    return small


@pytest.fixture
def gallery(small):
    return Gallery(kept_thumbnails([likeness(small(part(n))) for n in range(12)]), COPIED_PHOTOGRAPH)


@pytest.mark.parametrize("pitch", [24, 48])
def test_other_parts_of_one_design_in_one_fixture_are_no_copies(small, pitch):
    images = [small(part(number, pitch=pitch)) for number in range(24)]
    gallery = Gallery(images[:12], COPIED_PHOTOGRAPH)
    assert list(map(gallery.matches, images[12:])) == [[]] * 12


def test_copies_are_found_among_parts_of_one_design(small, gallery):
    copies = [
        cv2.resize(part(0), None, fx=0.6, fy=0.6, interpolation=cv2.INTER_AREA),
        np.uint8(255 * (part(1) / 255) ** 0.7),
        np.rot90(part(2)[::-1]),
        part(3)[4:-10, 16:-3],
    ]
    assert [gallery.matches(small(copy)) for copy in copies] == [[Match(n, True)] for n in range(4)]
    assert [match.known for match in gallery.matches(small(tilted(part(4), 2)))] == [4]


def test_a_second_photograph_in_other_light_is_told_from_a_copy(small, gallery):
    assert gallery.matches(small(part(5, light=0.06))) == [Match(5, False)]


def test_many_copies_of_one_image_do_not_hide_each_other(small):
    images = [*map(part, range(6)), *(part(0) + np.uint8(step) for step in (3, 6, 9))]
    pairs = near_copies(list(map(small, images)), list("abcdefghi"), COPIED_PHOTOGRAPH)
    assert {at for pair in pairs for at in pair} == {0, 6, 7, 8}


def test_a_model_of_format_2_still_knows_its_training_images(small):
    def signs(image):
        detail = image.square - cv2.blur(image.square, (3, 3))
        kept = (detail * (np.abs(detail) > np.quantile(np.abs(detail), 0.6)))[1::3, 1::3]
        return f"320 240 {base64.b64encode(np.packbits([kept > 0, kept < 0]).tobytes()).decode()}"

    plates = [np.uint8(128 + 20 * grain(number, 2)) for number in range(9)]
    likenesses = [signs(small(plate)) for plate in plates[:8]]
    assert match_kept_signs([small(plates[3][::-1]), small(plates[8])], likenesses) == [True, False]


@pytest.mark.filterwarnings("error")
def test_blank_and_tiny_images_match_nothing(small):
    images = [np.zeros(SIZE, np.uint8), np.full(SIZE, 90, np.uint8), part(0)[:1], part(1)[:2, :2], part(2)]
    assert not near_copies(list(map(small, images)), list("abcde"), COPIED_PHOTOGRAPH)
