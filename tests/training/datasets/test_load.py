import json
import shutil
import unicodedata

import cv2
import matplotlib
import numpy as np
import pytest
from matplotlib.colors import LinearSegmentedColormap
from PIL import Image

from fluxglow.domain.errors import DataError, SettingsError, UnusableImageError
from fluxglow_training.datasets.load import load_fpi, load_mfl
from tests.support.labels import (
    BOX,
    CRACK,
    PHOTO,
    WHITE,
    coco,
    cvat,
    labelled,
    labelme,
    mask_of,
    png_text,
    save,
    shape,
    studio,
    voc,
)

RUNS = [810, *[6, 34] * 29, 6, 424]
PACKED = "Zi06R1000000000000000000000000000000000000000000000000000000000V<"  # by pycocotools
BRUSH = list(
    bytes.fromhex("00002580391bff09af00cefff9dc033bffe7700cefff9dc033bffe7700cefff9dc033bfff16a7000")
)  # by Label Studio's SDK
BOUNDS = "<bndbox><xmin>32</xmin><ymin>-2</ymin><xmax>37</xmax><ymax>27</ymax></bndbox>"
NUMBERED = "".join(f"<x{n}>{x}</x{n}><y{n}>{y}</y{n}>" for n, (x, y) in enumerate(BOX))
PERCENT = (np.array(BOX) / (0.6, 0.4)).tolist()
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
    "voc polygon": (
        "a.xml",
        voc(f"{BOUNDS}<polygon>{NUMBERED}</polygon>"),
    ),
    "voc points": (
        "a.xml",
        voc(f"<polygon>{''.join(f'<pt><x>{x}</x><y>{y}</y></pt>' for x, y in BOX)}</polygon>"),
    ),
    "voc listed": ("a.xml", voc(f"{BOUNDS}<polygon>20,10;49,10;49,15;20,15</polygon>")),
    "coco points": ("c.json", coco({"segmentation": BOX})),
    "coco collapsed": ("c.json", coco({"segmentation": [[20, 10]], "bbox": [20, 10, 30, 6]})),
    "yolo by numpy": ("a.txt", "0.0e+00 5.8333e-01 3.25e-01 5.0e-01 1.5e-01"),
    "voc turned": (
        "a.xml",
        voc(
            f"{BOUNDS}<attributes><attribute><name>rotation</name><value>90</value></attribute></attributes>"
        ),
    ),
    "voc radians": (
        "a.xml",
        voc("<robndbox><cx>34.5</cx><cy>12.5</cy><w>5</w><h>29</h><angle>1.5708</angle></robndbox>"),
    ),
    "coco empty outline": ("c.json", coco({"segmentation": [[]], "bbox": [20, 10, 30, 6]})),
    "studio polygon": ("s.json", [studio(("polygonlabels", {"points": PERCENT}))]),
    "studio brush": (
        "s.json",
        [studio(("brushlabels", {"rle": BRUSH}), image="/data/local-files/?d=x%5Ca.png")],
    ),
    "studio turned": (
        "s.json",
        [
            studio(
                (
                    "rectanglelabels",
                    {"x": 49 / 0.6, "y": 25, "width": 5 / 0.6, "height": 72.5, "rotation": 90},
                )
            )
        ],
    ),
    "gif": ("m.gif", WHITE),
    "yolo confidence": ("a.txt", "0 0.58333 0.325 0.5 0.15 0.83"),
    "yolo tracked": ("a.txt", "0 0.58333 0.325 0.5 0.15 0.83 7"),
    "yolo pose": ("a.txt", "0 0.58333 0.325 0.5 0.15 0.34 0.26 2 0 0 0"),
    "yolo polygon and confidence": ("a.txt", "0 " + " ".join(f"{x / 60} {y / 40}" for x, y in BOX) + " 0.9"),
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
        ("c.json", coco({"segmentation": [[5, 5, 30, 5]]})),
        ("a.json", labelme(shape("polygon", [[5, 5], [30, 5], [5, 5]]))),
    ],
)
def test_a_polyline_or_a_collapsed_polygon_is_drawn_as_a_line(tmp_path, name, label):
    mask = mask_of(tmp_path, name, label)
    assert mask[5, 5:30].all()
    assert mask[:, 15].sum() == 3


def vector(*vertices, closed=False):
    """Each vertex is a name, the name of its previous one, x and y."""
    listed = [
        {"id": own, "prevPointId": before, "x": x / 0.6, "y": y / 0.4} for own, before, x, y in vertices
    ]
    return [studio(("vectorlabels", {"vertices": listed, "closed": closed}))]


def test_a_vector_follows_its_links(tmp_path):
    fork = vector(("a", None, 5, 5), ("b", "a", 30, 5), ("c", "b", 55, 5), ("d", "b", 30, 30))
    lines = labelme(shape("line", [[5, 5], [55, 5]]), shape("line", [[30, 5], [30, 30]]))
    np.testing.assert_array_equal(mask_of(tmp_path, "s.json", fork), mask_of(tmp_path, "a.json", lines))
    ring = vector(
        ("a", None, 20, 10), ("c", "b", 49, 15), ("d", "c", 20, 15), ("b", "a", 49, 10), closed=True
    )
    np.testing.assert_array_equal(mask_of(tmp_path, "s.json", ring), CRACK)


def test_a_faint_hairline_survives_beside_a_bold_crack(tmp_path):
    painted = WHITE.copy()
    painted[30, 5:55] = 255
    assert mask_of(tmp_path, "m.png", cv2.GaussianBlur(painted, (0, 0), 1.5))[30, 8:52].all()


@pytest.mark.parametrize(
    ("name", "label"),
    [("None", None), ("a.txt", ""), ("a.json", labelme()), ("c.json", coco()), ("s.json", [studio()])],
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
    ("a.json", labelme(shape("polygon", [])), "a.png, shape 1 cannot be read: a polygon has 0 points"),
    ("a.json", labelme(shape("line", [[90, 90], [99, 99]])), "outside its image"),
    ("a.json", labelme(shape("line", [[1, None], [9, 9]])), "no position"),
    ("a.json", labelme(imageWidth=120), "120x40"),
    ("a.json", labelme(flags={"Crack": True}), "tagged as cracked"),
    (
        "a.json",
        labelme(shape("polygon", BOX), shape("polygon", BOX, "lint")),
        r"several labels \(crack, lint\)",
    ),
    ("c.json", coco(names=["b.png"]), "is not in"),
    ("c.json", coco(names=["x/a.png", "y/a.png"]), "does not tell"),
    ("c.json", coco({"segmentation": []}), "drop a line"),
    ("c.json", coco({"image_id": 7}), "not listed"),
    ("c.json", coco({"segmentation": {"size": [40, 60], "counts": RUNS[:-1]}}), "add up"),
    ("c.xml", cvat('<skeleton label="crack"/>'), "'skeleton' is not known"),
    ("c.xml", "<annotations><track/></annotations>", "video tracks"),
    ("c.xml", '<!DOCTYPE a [<!ENTITY b "c">]><annotations/>', "entities"),
    ("a.txt", "0 0.8 0.7 0.2 0.2 0.7 0.6 0.9 0.8", "yolo_shapes"),
    ("a.xml", voc(f"{BOUNDS}<angle>1.2</angle>"), "object 1 .*no known unit"),
    ("c.json", coco({"id": 9, "bbox": [20, 10, 30, 6, 45]}), "annotation 9 .*5 numbers"),
    ("c.json", coco() | {"info": {"contributor": "Label Studio"}}, "leaves brush strokes out"),
    ("s.json", [studio(was_cancelled=True)], "has nothing for .*Label it"),
    ("s.json", [studio(("brushlabels", {"rle": BRUSH[:-6]}))], "cut short"),
    ("s.json", [studio(("choices", {}))], "tagged as cracked"),
    ("s.json", [studio(("choices", {"choices": ["NOK"]}))], "a.png is tagged as cracked"),
    ("s.json", [studio(("taxonomy", {"taxonomy": [["Defect", "Linear"]]}))], "is tagged as cracked"),
    ("s.json", [studio(("vectorlabels", {"vertices": [{"isBezier": True}]}))], "Bezier"),
    ("a.json", labelme(flags={"fatigue_crack": True}), "but no crack is drawn"),
    ("a.xml", "<annotation><owner><name>Label Studio</name></owner></annotation>", "all but boxes"),
    ("a.txt", "0 0.8 0.7 0.2 0.2 0 0 0 0", "key points"),
    ("a.txt", "0 0.5 0.5 0.2 0.1 1.2", "If it is an angle"),
    ("a.txt", "0 0.91 0.8 0.75 0.2 0.25", "numbers in order"),
    ("a.xml", voc(f"{BOUNDS}<rotated_bndbox><angle>1.2</angle></rotated_bndbox>"), "angle in no known"),
    ("a.txt", "0 35 13 30 6", "outside 0 to 1"),
    ("a.txt", "0 0,5 0,5 0,1 0,1", "line 1 .*commas"),
]


@pytest.mark.parametrize(("name", "label", "cause"), REFUSED, ids=[cause for *_, cause in REFUSED])
def test_a_label_that_cannot_be_read_is_never_a_clean_image(tmp_path, name, label, cause):
    with pytest.raises(DataError, match=cause):
        mask_of(tmp_path, name, label)


def test_crack_labels_are_chosen_and_counted(tmp_path, capsys):
    both = labelme(shape("polygon", BOX, "Crack"), shape("circle", [[9, 30], [12, 30]], "lint"))
    np.testing.assert_array_equal(mask_of(tmp_path, "a.json", both, 'crack_labels = ["crack"]'), CRACK)
    assert "1 shape labelled crack, 1 shape labelled lint (not cracks)" in capsys.readouterr().err
    with pytest.raises(DataError, match=r"no shape has a crack label \(crack, lint\)"):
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
    assert [(s.image, f.length_mm, f.depth_mm) for s in dataset.samples for f in s.flaws] == [
        (image, 5.17, 1.799)
    ]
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


def test_key_points_are_read_as_their_box_once_that_is_stated(tmp_path):
    pose = "0 0.58333 0.325 0.5 0.15 0.34 0.26 0.82 0.39"
    np.testing.assert_array_equal(mask_of(tmp_path, "a.txt", pose, 'yolo_shapes = "boxes"'), CRACK)


def test_a_polygon_that_looks_like_a_pose_goes_by_the_other_lines(tmp_path):
    sure, doubtful = SAME["yolo polygon"][1], "0 0.8 0.7 0.2 0.2 0.7 0.6 0.9 0.8"
    assert mask_of(tmp_path, "a.txt", "\n".join([doubtful, *[sure] * 10]))[8, 12]


def test_a_turned_box_is_not_taken_for_a_pose(tmp_path):
    assert mask_of(tmp_path, "a.txt", "0 0.25 0.25 0.56 0.25 0.56 0.3 0.25 0.3")[11, 16:33].all()


def test_a_box_round_an_outline_adds_nothing_but_a_box_of_its_own_does(tmp_path):
    line = shape("line", [[20, 10], [50, 30]])
    bounds, inside = shape("rectangle", [[19, 9], [52, 32]]), shape("rectangle", [[22, 24], [28, 28]])
    expected = mask_of(tmp_path, "a.json", labelme(line))
    expected[24:28, 22:28] = True
    np.testing.assert_array_equal(mask_of(tmp_path, "a.json", labelme(bounds, line, inside)), expected)


def test_a_fault_on_an_image_that_is_not_used_does_no_harm(tmp_path):
    notes = {"bbox": [20, 10, 30, 6]}, {"image_id": 1, "segmentation": [[1, 2, 3]]}
    np.testing.assert_array_equal(mask_of(tmp_path, "c.json", coco(*notes, names=["a.png", "b.png"])), CRACK)


def test_json_in_another_encoding_is_refused_and_not_garbled(tmp_path):
    labelled(tmp_path, "a.json", None)
    text = json.dumps(labelme(shape("polygon", BOX, "裂纹")), ensure_ascii=False)
    (tmp_path / "a.json").write_text(text, "gbk")
    with pytest.raises(DataError, match=r"a\.json, line 1: .*save it as UTF-8"):
        load_fpi(tmp_path)


def test_the_labels_of_several_rows_are_united(tmp_path):
    labelled(tmp_path, "left.png", WHITE * (np.arange(60) < 30))
    (tmp_path / "a.json").write_text(json.dumps(labelme(shape("rectangle", [[30, 10], [50, 16]]))))
    rows = "image,mask,specimen,view\nimages/a.png,left.png,s,2\nimages/a.png,{},s,2\n"
    (tmp_path / "labels.csv").write_text(rows.format("a.json"))
    (sample,) = load_fpi(tmp_path).samples
    np.testing.assert_array_equal(sample.read()[1], CRACK)
    assert sample.view == 2
    (tmp_path / "labels.csv").write_text(rows.format("none"))
    with pytest.raises(DataError, match=r"line 3: .*contradicts"):
        load_fpi(tmp_path)


@pytest.mark.parametrize("name", ["jet", "RdBu_r", ["#000080", "#00ff00", "#ffffff"]])
def test_a_stated_layout_and_colour_map_are_followed(tmp_path, name):
    levels = np.add.outer(np.arange(40), 3 * np.arange(60)).astype(np.uint8)
    colours = (
        matplotlib.colormaps[name] if isinstance(name, str) else LinearSegmentedColormap.from_list("", name)
    )
    Image.fromarray(colours(levels, bytes=True)[..., :3]).save(tmp_path / "a.jpg", quality=95, subsampling=0)
    (tmp_path / "labels.csv").write_text("image,x_px,y_px\na.jpg,50,10\n")
    (tmp_path / "dataset.toml").write_text(f'sensors_in = "columns"\ncolour_map = {json.dumps(name)}')
    (sample,) = load_mfl(tmp_path).samples
    np.testing.assert_allclose(sample.read().pixels, levels.T, atol=4)
    assert (sample.flaws[0].x_px, sample.flaws[0].y_px) == (10, 50)
    save(tmp_path / "a.jpg", np.dstack([WHITE, WHITE * 0, WHITE]))
    with pytest.raises(UnusableImageError, match="not in the stated colour map"):
        sample.read()


def test_a_colour_map_that_is_not_stated_is_worked_out_aloud_for_the_model(tmp_path, capsys):
    levels = np.add.outer(np.arange(40), 3 * np.arange(60)).astype(np.uint8)
    save(tmp_path / "a.png", matplotlib.colormaps["jet"](levels, bytes=True)[..., :3])
    (tmp_path / "labels.csv").write_text("image,x_px,y_px\na.png,50,10\n")
    dataset = load_mfl(tmp_path)
    assert dataset.layout.colour_tables and 'colour_map = "jet"' in capsys.readouterr().err
    np.testing.assert_allclose(dataset.samples[0].read().pixels, levels, atol=2)
