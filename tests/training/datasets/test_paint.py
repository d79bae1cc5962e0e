import cv2
import numpy as np
import pytest
from PIL import Image

from fluxglow.domain.errors import DataError
from fluxglow_training.datasets.load import load_fpi
from tests.support.labels import CRACK, PHOTO, WHITE, labelled, mask_of, save

OTHER = np.zeros_like(CRACK)
OTHER[25:33, 5:15] = True
VOID = (cv2.dilate(WHITE, np.ones((5, 5))) > 0) & ~CRACK
CLASSES = (CRACK + 2 * OTHER + 3 * VOID).astype(np.uint8)
COLOURS = [(0, 0, 0), (128, 0, 0), (0, 128, 0), (224, 224, 192)]


def painted(*values, dtype=np.uint8):
    """Ground, crack, another class, and a void border round the crack."""
    return np.array(values, dtype)[CLASSES]


SEVERAL = {
    "numbers and a void": (painted(0, 1, 2, 255), "1"),
    "a void alone": (painted(0, 1, 0, 255), "1"),
    "spread greys": (painted(0, 85, 170, 255), "85"),
    "one grey beside another": (np.uint8(60 * CRACK + 200 * VOID), "60"),
    "16 bits": (painted(0, 1, 2, 65535, dtype=np.uint16), "1"),
    "grey as RGB": (np.dstack([painted(0, 2, 1, 255)] * 3), "2"),
    "colours": (painted(*COLOURS), '"#800000"'),
    "on a clear layer": (
        painted((0, 0, 0, 0), (255, 0, 0, 255), (0, 0, 255, 255), (0, 0, 0, 0)),
        '"#FF0000"',
    ),
    "soft colours": (
        cv2.GaussianBlur(painted(0 * np.ones(3), (255, 0, 0), (0, 255, 0), (0, 0, 0)), (3, 3), 0.8),
        '"#ff0000"',
    ),
    "a ground that is not 0": (painted(1, 2, 1, 1), "2"),
}


@pytest.mark.parametrize("kind", SEVERAL)
def test_several_classes_need_crack_labels_and_then_give_the_crack(tmp_path, kind):
    mask, label = SEVERAL[kind]
    with pytest.raises(DataError, match=r"m\.png: the mask has several classes .*crack_labels"):
        mask_of(tmp_path, "m.png", mask)
    np.testing.assert_array_equal(mask_of(tmp_path, "m.png", mask, f"crack_labels = [{label}]"), CRACK)
    for wrong in ("7", '"crack"'):
        with pytest.raises(DataError, match="crack_labels"):
            mask_of(tmp_path, "m.png", mask, f"crack_labels = [{wrong}]")


def test_a_palette_is_read_by_its_indices(tmp_path):
    image = Image.fromarray(CLASSES)
    image.putpalette(np.ravel(COLOURS).tolist())
    image.save(tmp_path / "m.png")
    np.testing.assert_array_equal(mask_of(tmp_path, "m.png", None, "crack_labels = [1]"), CRACK)
    np.testing.assert_array_equal(mask_of(tmp_path, "m.png", None, 'crack_labels = "*"'), CLASSES > 0)
    image.putpalette([0] * 9 + [255] * 3)
    image.save(tmp_path / "m.png")
    with pytest.raises(DataError, match="shows as black"):
        mask_of(tmp_path, "m.png", None)


@pytest.mark.parametrize(
    ("name", "mask", "cause"),
    [
        ("m.png", np.maximum(CRACK, cv2.GaussianBlur(OTHER * np.uint8(255), (0, 0), 2)), "soft edges"),
        ("m.png", cv2.resize(painted(0, 1, 0, 255), None, fx=4.3, fy=4.3), "soft edges"),
        ("m.png", np.maximum(OTHER * np.uint8(100), cv2.blur(WHITE, (5, 5))), r"classes \(100, 255\)"),
        ("m.jpg", np.hstack([WHITE, WHITE // 8]), "JPEG has blurred"),
        ("m.jpg", painted(0, 8, 16, 0), "JPEG has blurred"),
    ],
)
def test_class_numbers_that_were_blurred_are_refused(tmp_path, name, mask, cause):
    with pytest.raises(DataError, match=cause):
        mask_of(tmp_path, name, mask)


def test_a_hairline_along_a_stronger_class_is_no_soft_edge(tmp_path):
    hairline = np.roll(CRACK, -1, axis=0) & ~CRACK
    mask = np.uint8(60 * hairline + 200 * CRACK)
    with pytest.raises(DataError, match="several classes"):
        mask_of(tmp_path, "m.png", mask)
    np.testing.assert_array_equal(mask_of(tmp_path, "m.png", mask, "crack_labels = [60]"), hairline)


def test_a_png_that_was_once_a_jpeg_gives_its_crack(tmp_path):
    rung = cv2.imdecode(cv2.imencode(".jpg", WHITE, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_GRAYSCALE)
    np.testing.assert_array_equal(mask_of(tmp_path, "m.png", rung), CRACK)


def test_two_class_numbers_in_two_masks_are_two_classes(tmp_path):
    labelled(tmp_path, "m.png", painted(0, 1, 0, 0))
    save(tmp_path / "b.png", ~PHOTO)
    with (tmp_path / "labels.csv").open("a") as labels:
        labels.write("b.png,n.png,s2\n")
    save(tmp_path / "n.png", WHITE)
    assert [sample.read()[1].sum() for sample in load_fpi(tmp_path).samples] == [CRACK.sum()] * 2
    save(tmp_path / "n.png", painted(0, 0, 2, 0))
    with pytest.raises(DataError, match=r"several classes \(1, 2\)"):
        load_fpi(tmp_path)
    for name, colour in [("m.png", (255, 0, 0)), ("n.png", (0, 255, 0))]:
        save(tmp_path / name, np.uint8(colour) * CRACK[..., None])
    with pytest.raises(DataError, match=r"several classes \(#00ff00, #ff0000\)"):
        load_fpi(tmp_path)


def test_marks_that_would_not_show_do_not_make_a_blank_mask(tmp_path):
    image = Image.fromarray(WHITE // 255)
    image.putpalette([0] * 6 + [9] * 3)
    image.save(tmp_path / "m.png", transparency=2)
    with pytest.raises(DataError, match="palette shows as black"):
        mask_of(tmp_path, "m.png", None)
    Image.fromarray(-CRACK.astype(np.int32)).save(tmp_path / "m.tif")
    with pytest.raises(DataError, match="marks only below 0"):
        mask_of(tmp_path, "m.tif", None)


def test_the_specks_of_a_lossy_webp_are_no_classes(tmp_path):
    Image.fromarray(WHITE).save(tmp_path / "m.webp", quality=80)
    np.testing.assert_array_equal(mask_of(tmp_path, "m.webp", None), CRACK)
