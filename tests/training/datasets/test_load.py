import base64
import io
import json
import pickle
import shutil
import unicodedata

import cv2
import numpy as np
import pytest
from PIL import Image

from fluxglow.errors import DataError, SettingsError
from fluxglow_training.datasets.load import load_fpi, load_mfl

PHOTO = np.random.default_rng(0).integers(0, 256, (40, 60), np.uint8)
CRACK = np.zeros((40, 60), bool)
CRACK[10:16, 20:50] = True
WHITE = CRACK * np.uint8(255)
BOX = [[20, 10], [49, 10], [49, 15], [20, 15]]


def save(path, pixels, orientation=1):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(np.ascontiguousarray(pixels)).save(path, exif=exif)


def labelled(folder, name, label, facts="", orientation=1, photo=PHOTO):
    save(folder / "images/a.png", photo, orientation)
    if isinstance(label, np.ndarray):
        save(folder / name, label)
    elif label is not None:
        (folder / name).write_text(label if isinstance(label, str) else json.dumps(label))
    (folder / "labels.csv").write_text(f"image,mask,specimen\nimages/a.png,{name},s1\n")
    (folder / "dataset.toml").write_text(facts)
    return folder


def mask_of(*words, **options):
    (sample,) = load_fpi(labelled(*words, **options)).samples
    return pickle.loads(pickle.dumps(sample)).read()[1]


def labelme(*shapes, image="..\\images\\a.png", **fields):
    return {"shapes": list(shapes), "imagePath": image, "imageHeight": 40, "imageWidth": 60} | fields


def shape(kind, points, label="crack", **fields):
    return {"label": label, "shape_type": kind, "points": points} | fields


def coco(*notes, names=("a.png",)):
    return {
        "images": [{"id": n, "file_name": name, "height": 40, "width": 60} for n, name in enumerate(names)],
        "categories": [{"id": 1, "name": "crack"}],
        "annotations": [{"image_id": 0, "category_id": 1} | note for note in notes],
    }


def cvat(inside):
    return (
        f'<annotations><image name="task/images/a.png" width="60" height="40">{inside}</image></annotations>'
    )


def png_text(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "png")
    return base64.b64encode(file.getvalue()).decode()


RUNS = [810, *[6, 34] * 29, 6, 424]
PACKED = "Zi06R1000000000000000000000000000000000000000000000000000000000V<"  # by pycocotools
SAME = {
    "0 and 255": ("m.png", WHITE),
    "0 and 1": ("m.png", CRACK.astype(np.uint8)),
    "1 bit": ("m.png", CRACK),
    "16 bit": ("m.TIF", WHITE * np.uint16(257)),
    "soft": ("m.png", cv2.GaussianBlur(WHITE, (3, 3), 0.8)),
    "jpeg": ("m.jpg", WHITE),
    "dark blue": ("m.png", np.dstack([WHITE * 0, WHITE * 0, WHITE // 2])),
    "black on clear": ("m.png", np.dstack([~WHITE] * 3 + [WHITE])),
    "opaque": ("m.png", np.dstack([WHITE] * 3 + [WHITE | 255])),
    "labelme polygon": ("a.json", labelme(shape("polygon", BOX))),
    "labelme renamed": ("a.json", labelme(shape("rectangle", [[50, 16], [20, 10]]), image="old.png")),
    "labelme mask": ("a.json", labelme(shape("mask", BOX[::2], mask=png_text(np.ones((6, 30), bool))))),
    "coco polygon": ("c.json", coco({"segmentation": [np.ravel(BOX).tolist()]})),
    "coco box": ("c.json", coco({"segmentation": [], "bbox": [20, 10, 30, 6]})),
    "coco runs": ("c.json", coco({"segmentation": {"size": [40, 60], "counts": RUNS}})),
    "coco packed": ("c.json", coco({"segmentation": {"size": [40, 60], "counts": PACKED}})),
    "cvat polygon": ("c.xml", cvat('<polygon label="crack" points="20,10;49,10;49,15;20,15"/>')),
    "cvat box": ("c.xml", cvat('<box label="crack" xtl="20" ytl="10" xbr="50" ybr="16"/>')),
    "cvat turned": ("c.xml", cvat('<box label="c" xtl="32" ytl="-2" xbr="37" ybr="27" rotation="90"/>')),
    "cvat mask": ("c.xml", cvat('<mask label="c" rle="30, 180" left="20" top="9" width="30" height="7"/>')),
    "voc": (
        "a.xml",
        "<annotation><filename>a.png</filename><object><name>crack</name><bndbox><xmin>20</xmin><ymin>10</ymin>"
        "<xmax>50</xmax><ymax>16</ymax></bndbox></object></annotation>",
    ),
    "yolo box": ("a.txt", "\ufeff0 0.58333 0.325 0.5 0.15\r\n\r\n"),
    "yolo polygon": ("a.txt", "0 " + " ".join(f"{x / 60} {y / 40}" for x, y in BOX)),
}


@pytest.mark.parametrize("kind", SAME)
def test_one_crack_gives_one_mask_however_it_is_labelled(tmp_path, kind):
    np.testing.assert_array_equal(mask_of(tmp_path, *SAME[kind]), CRACK, strict=True)


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("a.json", labelme(shape("linestrip", [[5, 5], [30, 5], [30, 30]]))),
        ("c.xml", cvat('<polyline label="crack" points="5.0,5.0;30,5;30,30"/>')),
    ],
)
def test_a_polyline_is_drawn_open(tmp_path, name, label):
    mask = mask_of(tmp_path, name, label)
    assert mask[5, 5:30].all()
    assert mask[:, 15].sum() == 3


def test_a_faint_hairline_survives_beside_a_bold_crack(tmp_path):
    painted = WHITE.copy()
    painted[30, 5:55] = 255
    assert mask_of(tmp_path, "m.png", cv2.GaussianBlur(painted, (0, 0), 1.5))[30, 8:52].all()


@pytest.mark.parametrize(
    ("name", "label"), [("None", None), ("a.txt", ""), ("a.json", labelme()), ("c.json", coco())]
)
def test_clean_images(tmp_path, name, label):
    assert not mask_of(tmp_path, name, label).any()


REFUSED = [
    ("", None, "mask is empty"),
    ("m.png", None, "line 2: mask 'm.png' is not found"),
    ("m.png", "junk", "m.png"),
    ("m.png", WHITE[:30], "60x30, but the image is 60x40"),
    ("m.png", ~WHITE, "most of the image"),
    ("m.png", np.dstack([WHITE * 0, ~WHITE]), "transparent holes"),
    ("a.json", "{", "cannot be read"),
    ("a.json", "[" * 100_000, "cannot be read"),
    ("a.json", {"regions": []}, "not from LabelMe"),
    ("b.json", labelme(image="b.png"), "is not in"),
    ("a.json", labelme(shape("spline", BOX)), "'spline' is not known"),
    ("a.json", labelme(shape("polygon", BOX[:2])), "has 2 points"),
    ("a.json", labelme(shape("line", [[90, 90], [99, 99]])), "outside its image"),
    ("a.json", labelme(shape("line", [[1, None], [9, 9]])), "no position"),
    ("a.json", labelme(imageWidth=120), "120x40"),
    ("a.json", labelme(flags={"Crack": True}), "tagged as cracked"),
    ("a.json", labelme(shape("polygon", BOX), shape("polygon", BOX, "lint")), "1 crack, 1 lint"),
    ("c.json", coco(names=["b.png"]), "is not in"),
    ("c.json", coco(names=["x/a.png", "y/a.png"]), "does not tell"),
    ("c.json", coco({"segmentation": []}), "drop a line"),
    ("c.json", coco({"image_id": 7}), "not listed"),
    ("c.json", coco({"segmentation": {"size": [40, 60], "counts": RUNS[:-1]}}), "add up"),
    ("c.xml", cvat('<skeleton label="crack"/>'), "'skeleton' is not known"),
    ("c.xml", "<annotations><track/></annotations>", "video tracks"),
    ("c.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotations/>', "entities"),
    ("a.txt", "0 35 13 30 6", "outside 0 to 1"),
    ("a.txt", "0 0.5 0.5 0.1 0.1 0.9", "not pairs"),
]


@pytest.mark.parametrize(("name", "label", "cause"), REFUSED, ids=[cause for *_, cause in REFUSED])
def test_a_label_that_cannot_be_read_is_never_a_clean_image(tmp_path, name, label, cause):
    with pytest.raises(DataError, match=cause):
        mask_of(tmp_path, name, label)


def test_crack_labels_are_chosen_and_counted(tmp_path, capsys):
    both = labelme(shape("polygon", BOX, "Crack"), shape("circle", [[9, 30], [12, 30]], "lint"))
    np.testing.assert_array_equal(mask_of(tmp_path, "a.json", both, 'crack_labels = ["crack"]'), CRACK)
    assert "1 shapes labelled crack, 1 shapes labelled lint (not cracks)" in capsys.readouterr().err
    with pytest.raises(DataError, match="no shape has one of crack_labels"):
        mask_of(tmp_path, "a.json", both, 'crack_labels = ["crak"]')


def test_a_label_follows_its_images_orientation(tmp_path):
    turned = {"orientation": 6, "photo": np.rot90(PHOTO)}
    for name, label in [("m.png", WHITE), ("m.png", np.rot90(WHITE)), SAME["yolo box"], SAME["cvat box"]]:
        np.testing.assert_array_equal(mask_of(tmp_path, name, label, **turned), CRACK)
    with pytest.raises(DataError, match="labels_drawn_on"):
        mask_of(tmp_path, "m.png", WHITE, orientation=3)
    stored = mask_of(tmp_path, "m.png", WHITE, 'labels_drawn_on = "stored"', orientation=3)
    np.testing.assert_array_equal(stored, CRACK[::-1, ::-1])


def test_files_as_windows_saves_them(tmp_path):
    save(image := tmp_path / unicodedata.normalize("NFD", "Pièces/a.png"), PHOTO)
    rows = "Série 4;;\r\nImage; Length (mm);WIDTH_MM;depth_mm\r\n;;\r\n pièces\\A.PNG ;5,17;0,2;1,799\r\n"
    (tmp_path / "Labels.CSV").write_text(rows, "utf-8-sig")
    (tmp_path / "dataset.toml").write_text("Wall_MM = 2.3\r\n", "utf-8-sig")
    dataset = load_mfl(tmp_path)
    assert [(s.image, s.length_mm, s.depth_mm) for s in dataset.samples] == [(image, 5.17, 1.799)]
    assert (dataset.wall_mm, dataset.simulated) == (2.3, False)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.png,5,0,1", "all be above 0"),
        ("a.png,5,1,40", "wall_mm is only 2"),
        ("a.png,5,1,1\na.png,0,0,0", "line 3: a.png has an earlier row"),
    ],
)
def test_impossible_flaws(tmp_path, rows, cause):
    save(tmp_path / "a.png", PHOTO)
    (tmp_path / "labels.csv").write_text(f"image,length_mm,width_mm,depth_mm\n{rows}")
    (tmp_path / "dataset.toml").write_text("wall_mm = 2")
    with pytest.raises(DataError, match=cause):
        load_mfl(tmp_path)


def test_data_sets_taken_together(tmp_path):
    first = labelled(tmp_path / "first", "none", None, "mm_per_px = 0.1")
    second = labelled(tmp_path / "second", "none", None, "mm_per_px = 0.1\nsimulated = true", photo=~PHOTO)
    shutil.copy(first / "images/a.png", second / "copy.png")
    save(second / "other.png", PHOTO[::-1])
    with (second / "labels.csv").open("a") as labels:
        labels.write("copy.png,none,s2\nother.png,none,s3\nother.png,none,s3\n")
    dataset = load_fpi(first, second, first)
    assert [sample.specimen for sample in dataset.samples] == ["s1", "s1", "s1", "s3"]
    assert dataset.simulated
    for facts, error, cause in [
        ("", DataError, "agree on mm_per_px"),
        ('mm_per_px = 0.1\npolarity = "Dark"', DataError, "agree on polarity"),
        ("mm_per_pixel = 0.1", SettingsError, "unknown key"),
    ]:
        (second / "dataset.toml").write_text(facts)
        with pytest.raises(error, match=cause):
            load_fpi(first, second)


@pytest.mark.parametrize(
    ("label", "cause"),
    [(labelme(image="b.png"), "is not in"), (coco({"bbox": [0.3, 0.2, 0.5, 0.1]}), "fractions")],
)
def test_a_label_that_may_have_lost_its_crack_is_an_error(tmp_path, label, cause):
    with pytest.raises(DataError, match=cause):
        mask_of(tmp_path, "a.json", label)


def test_a_crack_with_a_brighter_border_keeps_its_middle(tmp_path):
    classes = WHITE.copy()
    classes[12:14, 22:48] = 1
    np.testing.assert_array_equal(mask_of(tmp_path, "m.png", classes), CRACK)


@pytest.mark.parametrize(
    ("column", "cause"), [("specimen", "on every row"), ("Specimen ID", "name it specimen")]
)
def test_scans_are_not_silently_taken_for_specimens_of_their_own(tmp_path, column, cause):
    for name in "ab":
        save(tmp_path / f"{name}.png", PHOTO)
    rows = f"image,length_mm,width_mm,depth_mm,{column}\na.png,1,1,1,tube\nb.png,2,2,2,\n"
    (tmp_path / "labels.csv").write_text(rows)
    with pytest.raises(DataError, match=cause):
        load_mfl(tmp_path)
