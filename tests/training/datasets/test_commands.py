import cv2
import numpy as np
import pytest

from fluxglow.domain.errors import DataError
from fluxglow.imaging.decode import read_frame
from fluxglow_training.datasets.load import load_fpi, load_mfl
from tests.support.dng import dng
from tests.support.imports import BOUNDS, YOLO, cracked, dataset, fill
from tests.support.labels import BOX, CRACK, WHITE, coco, cvat, labelme, shape, studio, voc

# In each, a is cracked, and b has no label or an empty one.
EXPORTS = {
    "masks beside": {"a.jpg": None, "a_mask.png": WHITE, "b.jpg": None, "Thumbs.db": "x", "._a.jpg": "x"},
    "masks of one name": {"a.jpg": None, "a.png": WHITE, "b.jpg": None},
    "a folder of masks": {"images/a.png": None, "images/b.png": None, "Ground Truth/A.PNG": WHITE},
    "masks with a prefix": {"img_a.png": None, "img_b.png": None, "mask_a.png": WHITE},
    "masks by subset": {"val_img/a.jpg": None, "test_img/b.jpg": None, "val_lab/a.png": WHITE},
    "a folder named like masks": {"crack-seg/a.jpg": None, "crack-seg/b.jpg": None, "crack-seg/a.txt": YOLO},
    "renamed": {"a.png": None, "b.png": None, "a.xml": voc(BOUNDS).replace("a.png", "b.png")},
    "labelme's own masks": {"a/a.png": None, "a/label.png": WHITE, "a/label_viz.png": None, "b/b.png": None},
    "cvat masks": {
        "JPEGImages/a.jpg": None,
        "JPEGImages/b.jpg": None,
        "SegmentationClass/a.png": WHITE,
        "SegmentationClass/b.png": 0 * WHITE,
        "SegmentationObject/a.png": WHITE,
        "ImageSets/Segmentation/default.txt": "a\nb",
        "labelmap.txt": "background:0,0,0::\ncrack:255,255,255::",
    },
    "labelme": {"a.png": None, "b.png": None, "a.json": labelme(shape("polygon", BOX), image="old.png")},
    "cvat": {
        "images/a.png": None,
        "images/b.png": None,
        "annotations.xml": cvat(
            '<box label="c" xtl="20" ytl="10" xbr="50" ybr="16"/></image><image name="b.png">'
        ),
    },
    "coco": {
        "images/default/a.png": None,
        "images/default/b.png": None,
        "annotations/instances_default.json": coco({"bbox": [20, 10, 30, 6]}, names=["a.png", "b.png"]),
    },
    "yolo": {
        "images/train/a.png": None,
        "images/val/b.png": None,
        "labels/train/a.txt": YOLO,
        "labels/val/b.txt": "",
        "classes.txt": "crack",
        "train.txt": "images/train/a.png",
    },
    "voc": {"JPEGImages/a.png": None, "JPEGImages/b.png": None, "Annotations/a.xml": voc(BOUNDS)},
    "label studio": {
        "a.png": None,
        "b.png": None,
        "project-3.json": [
            studio(("rectanglelabels", {"x": 20 / 0.6, "y": 25, "width": 50, "height": 15})),
            {"data": {"image": "/data/upload/3/99999999-b.png"}, "annotations": []},
        ],
    },
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_an_export_is_imported_and_no_image_is_sound_unless_told(tmp_path, tool):
    words = "import", fill(tmp_path / "photos", EXPORTS[tool]), "--specimens", "image"
    with pytest.raises(DataError, match=r"1 of 2 images have no label.*b\."):
        dataset(*words)
    dataset(*words, "--unlabelled", "skip", "--out", tmp_path / "skipped")
    assert cracked(tmp_path / "skipped") == {"a": True}
    dataset(*words, "--sound", "*b.*")
    assert cracked(tmp_path / "photos") == {"a": True, "b": False}
    with pytest.raises(DataError, match="exists already"):
        dataset(*words, "--unlabelled", "sound")


OTHER = np.roll(CRACK, 15, axis=0)
BY_NUMBER = {"a.txt": f"0 0.5 0.8 0.2 0.1\n1{YOLO[1:]}"}


@pytest.mark.parametrize(
    "files",
    [
        BY_NUMBER | {"data.yaml": "names: ['Scratch', 'Crack']"},
        BY_NUMBER | {"data.yaml": "names:\n  0: scratch\n  1: crack"},
        BY_NUMBER | {"obj.names": "scratch\r\ncrack\r\n"},
        {
            "a_mask.png": np.uint8(OTHER + 2 * CRACK),
            "_classes.csv": "Pixel Value, Class\n0, background\n1, scratch\n2, crack",
        },
        {
            "SegmentationClass/a.png": np.uint8(128 * np.dstack([OTHER, CRACK, 0 * CRACK])),
            "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:::\nscratch:::\ncrack:::",
        },
    ],
)
def test_classes_are_chosen_by_the_names_that_the_export_gives_them(tmp_path, files):
    words = "import", fill(tmp_path, files | {"a.jpg": None}), "--specimens", "image"
    with pytest.raises(DataError, match=r"as in --crack-label crack\. "):
        dataset(*words)
    dataset(*words, "--crack-label", "crack")
    assert cracked(tmp_path) == {"a": True}


def test_an_image_is_found_under_the_name_that_label_studio_gave_it(tmp_path):
    box = "rectanglelabels", {"x": 20 / 0.6, "y": 25, "width": 50, "height": 15}
    tasks = [studio(box, image="/data/upload/3/0a1b2c3d-Blade_7_a.png"), studio(image="1a1b2c3d-b.png")]
    fill(tmp_path, {"Blade (7) a.png": None, "b.png": None, "project.json": tasks})
    dataset("import", tmp_path, "--specimens", "image")
    assert cracked(tmp_path) == {"a": True, "b": False}


def test_an_image_with_a_tag_of_the_plants_own_is_not_taken_for_sound(tmp_path):
    fill(tmp_path, {"a.png": None, "a.json": labelme(flags={"Riss": True})})
    with pytest.raises(DataError, match="no label"):
        dataset("import", tmp_path, "--specimens", "image")


def test_roboflows_copies_of_a_photograph_are_one_specimen(tmp_path):
    names = [f"{side}/{part}_jpg.rf.{32 * digit}.jpg" for side, part, digit in ("xa1", "ya2", "yb3")]
    dataset("import", fill(tmp_path, dict.fromkeys(names)), "--specimens", "image", "--unlabelled", "sound")
    assert [sample.specimen for sample in load_fpi(tmp_path).samples] == ["a", "a", "b"]


def test_masks_of_any_name_can_be_named_and_a_wrong_polarity_is_told(tmp_path):
    fill(tmp_path, {"a.png": 200 - WHITE // 2, "a-painted.png": WHITE})
    told = dataset("import", tmp_path, "--specimens", "image", "--masks", "*-painted.png")
    assert (cracked(tmp_path), 'put polarity = "dark"' in told) == ({"a": True}, True)


def test_specimens_come_from_folders_or_a_pattern(tmp_path):
    files = {f"all/images/{part}/{side}/s7-view2.png": None for part in "AB" for side in ("front", "back")}
    photos = fill(tmp_path / "photos", files | {"all/masks/B/back/s7-view2.png": WHITE})
    dataset("import", photos, "--unlabelled", "sound", "--out", tmp_path / "1", "--mm-per-px", 0.05)
    by_folder = load_fpi(tmp_path / "1")
    assert [(s.specimen, s.read()[1].any()) for s in by_folder.samples] == list(
        zip("AABB", [0, 0, 1, 0], strict=True)
    )
    assert by_folder.mm_per_px == 0.05
    dataset("import", photos, "--unlabelled", "sound", "--specimens", "{specimen}-view{view}")
    assert {(sample.specimen, sample.view) for sample in load_fpi(photos).samples} == {("s7", 2)}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"A/1.png": None, "B/2.png": None, "A/2_mask.png": WHITE}, "have no image.*A/2_mask.png"),
        ({"A/1.png": None, "B/2.png": None, "c.json": coco({"bbox": [1, 1, 5, 5]})}, r"c\.json \(a\.png\)"),
        ({"A/1.png": None, "B/1.png": None, "masks/1.png": WHITE}, "may be for A/1.png or for B/1.png"),
        ({"A/1.png": None, "A/1.jpg": None}, "one photograph in two formats"),
        ({"A/1.png": None, "A/1.json": {"objects": []}}, "not from LabelMe"),
        ({"A/1.png": None, "task-1-annotation-1-by-1-tag-Crack-0.png": WHITE}, "export it as JSON"),
        ({"A/1.png": None, "B/2.png": None, "A/painted/1.png": WHITE}, "painted/1.png looks like a mask"),
        (
            {"A/1.png": None, "B/2.png": None, "via.json": {"x": {"filename": "1.png"}}},
            "may hold the cracks",
        ),
        ({"A/1.png": None, "classes.txt": "crack", "data.yaml": "names: [lint]"}, "another file calls it"),
        ({"A/1.png": None, "B/2.png": None, "truth/1.mat": "x"}, "1.mat may hold the cracks"),
        ({"good/1.png": None, "crack/2.png": None}, "--specimens"),
        (
            {"A/1.png": None, "B/2.png": None, "A/1.txt": f"{YOLO}\n1{YOLO[1:]}"},
            r"\(0, 1\).*--crack-label LABEL",
        ),
        ({"A/1.png": None, "B/2.png": None, "A/1_gt.png": WHITE[:30]}, "60x30"),
    ],
)
def test_an_import_that_may_lose_a_crack_writes_nothing(tmp_path, files, cause):
    with pytest.raises(DataError, match=cause):
        dataset("import", fill(tmp_path, files), "--unlabelled", "sound", "--polarity", "dark")
    assert not list(tmp_path.glob("*.csv")) + list(tmp_path.glob("*.toml"))


def test_boxes_on_scans_become_located_flaws(tmp_path):
    marks = (
        shape("rectangle", [[20, 10], [27, 13]], "defect"),
        shape("rectangle", [[40, 0], [45, 40]], "Weld"),
    )
    fill(
        tmp_path, {"a.png": None, "a.json": labelme(*marks), "b.png": None, "b.json": labelme(image="b.png")}
    )
    dataset("import", tmp_path, "--method", "mfl", "--specimens", "image")
    flawed, sound = load_mfl(tmp_path).samples
    assert [(each.kind, each.x_px, each.y_px) for each in (*flawed.flaws, *flawed.landmarks)] == [
        ("flaw", 23, 11),
        ("weld", 42, 19.5),
    ]
    assert sound.sound
    dataset("preview", tmp_path, "--out", tmp_path / "seen")
    assert np.count_nonzero(read_frame(tmp_path / "seen/a.mask.png").pixels) == 21


@pytest.mark.parametrize("seed", range(3))
def test_a_split_keeps_specimens_and_copies_together(tmp_path, seed):
    files = {f"p{part}/{shot}.png": None for part in range(8) for shot in "ab"}
    photos = fill(tmp_path / "photos", files | {f"p{part}/a_mask.png": WHITE for part in range(4)})
    again = cv2.resize(np.rot90(read_frame(photos / "p0/b.png").pixels), None, fx=3, fy=3)
    fill(photos, {"p9/again.jpg": again, "dataset.toml": "mm_per_px = 0.1"})
    assert "p0/b.png (p0) and" in dataset("import", photos, "--unlabelled", "sound")
    dataset("split", photos, "--out", tmp_path, "--test", 0.25, "--seed", seed)
    train, test = (load_fpi(tmp_path / side) for side in ("train", "test"))
    kept, held = ({sample.specimen for sample in side.samples} for side in (train, test))
    assert (kept & held, len(train.samples + test.samples), test.mm_per_px) == (set(), 17, 0.1)
    assert ("p0" in held) == ("p9" in held)
    assert (sum(sample.read()[1].any() for sample in test.samples), len(held - {"p9"})) == (1, 2)


def test_raw_files_are_labelled_on_their_previews(tmp_path):
    (photos := tmp_path / "photos").mkdir()
    (photos / "a.dng").write_bytes(dng(0.1 + 0.5 * np.dstack([CRACK] * 3)))
    fill(photos, {"a.txt": YOLO})
    with pytest.raises(DataError, match="Label the pictures that `fluxglow dataset preview` writes"):
        dataset("import", photos, "--specimens", "image")
    dataset("preview", photos, "--out", photos / "to-label")
    assert read_frame(photos / "to-label/a.dng.png").pixels.shape[:2] == CRACK.shape
    (photos / "a.txt").rename(photos / "to-label/a.dng.txt")
    dataset("import", photos, "--specimens", "image")
    dataset("preview", photos, "--out", tmp_path / "seen")
    np.testing.assert_array_equal(read_frame(tmp_path / "seen/a.mask.png").pixels, WHITE)
    assert (read_frame(tmp_path / "seen/a.overlay.png").pixels == (255, 0, 255)).all(axis=2).sum() > 500


@pytest.mark.parametrize("seed", range(4))
def test_a_split_leaves_the_part_mask_to_training(tmp_path, seed):
    rows = ["image,mask,specimen,part_mask", "a.png,m.png,a,part.png", "b.png,m.png,b,"]
    part = np.pad(np.full((30, 50), 255, np.uint8), 5)
    fill(
        tmp_path,
        {"a.png": None, "b.png": None, "m.png": WHITE, "part.png": part, "labels.csv": "\n".join(rows)},
    )
    dataset("split", tmp_path, "--seed", seed)
    assert "../a.png,../m.png,a,../part.png" in (tmp_path / "train/labels.csv").read_text()
    assert "../b.png,../m.png,b" in (tmp_path / "test/labels.csv").read_text()


def test_columns_of_labels_that_are_not_read_are_named(tmp_path):
    table = "image,mask,mask 2,specimen,unused\na.png,none,m.png,s,"
    fill(tmp_path, {"a.png": None, "labels.csv": table})
    assert "are not read: mask 2\n" in dataset("preview", tmp_path, "--out", tmp_path / "seen")
    fill(tmp_path, {"labels.csv": "image,Mask file,specimen\na.png,none,s"})
    with pytest.raises(DataError, match="'Mask file'; if it gives the mask, name it mask"):
        dataset("preview", tmp_path, "--out", tmp_path / "seen")
