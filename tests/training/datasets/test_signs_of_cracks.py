"""No option makes an image sound against a sign of a crack, and nothing is left out without a word."""

import numpy as np
import openpyxl
import pytest

from fluxglow.domain.errors import DataError
from tests.support.imports import BOUNDS, YOLO, cracked, dataset, fill
from tests.support.labels import BOX, PHOTO, WHITE, coco, cvat, labelme, shape, studio, voc

# In each test, a.png is cracked, and b.png is in question.
FIRST = {"a.png": None, "a.json": labelme(shape("polygon", BOX))}
PAIR = FIRST | {"b.png": None}
RECTANGLE = "rectanglelabels", {"x": 20 / 0.6, "y": 25, "width": 50, "height": 15}
RED = np.dstack([WHITE, 0 * WHITE, 0 * WHITE])
LEGEND = "Pixel Value, Class\n0, background\n1, crack\n2, {}"


def run(folder, files, *options):
    return dataset("import", fill(folder, files), "--specimens", "image", *options)


def in_labelme(label, **fields):
    return {"b.json": labelme(shape("polygon", BOX, label, **fields), image="b.png")}


def in_cvat(label, name, value):
    attribute = f'<attribute name="{name}">{value}</attribute>'
    box = f'<box label="{label}" xtl="20" ytl="10" xbr="50" ybr="16">{attribute}</box>'
    return {"c.xml": cvat(box).replace("a.png", "b.png")}


def in_coco(*categories, **fields):
    """The last of the categories is drawn. Each is a name and a supercategory."""
    kinds = [{"id": n, "name": name, "supercategory": wider} for n, (name, wider) in enumerate(categories)]
    note = {"bbox": [20, 10, 30, 6], "category_id": len(kinds) - 1}
    return {"c.json": coco(note, names=["b.png"]) | {"categories": kinds} | fields}


def in_voc(inside):
    return {"b.xml": voc(inside).replace("a.png", "b.png").replace(">crack<", ">blade<", 1)}


def in_studio(label, **fields):
    task = studio((RECTANGLE[0], RECTANGLE[1] | {RECTANGLE[0]: [label]}), image="b.png")
    task["annotations"][0]["result"][0] |= fields
    return {"s.json": [task]}


@pytest.mark.parametrize(
    ("files", "label", "sign"),
    [
        (in_labelme("defect"), "defect", "named like cracks"),
        (in_labelme("mark", description="crack, 2 mm"), "mark", "description = 'crack, 2 mm'"),
        (in_labelme("mark", flags={"crack": True}), "mark", "crack = 'True'"),
        (in_cvat("indication", "type", "Crack"), "indication", "type = 'Crack'"),
        (in_cvat("indication", "is_crack", "true"), "indication", "is_crack = 'true'"),
        (in_coco(("transverse", "crack")), "transverse", "supercategory = 'crack'"),
        (in_studio("Mark", meta={"text": ["a crack"]}), "mark", "meta = 'a crack'"),
        ({"b.txt": f"2{YOLO[1:]}", "classes.txt": "lint\ncrack"}, "2", "no such number"),
    ],
)
def test_shapes_that_may_be_cracks_are_left_out_only_by_name(tmp_path, files, label, sign):
    with pytest.raises(DataError, match=f"labelled {label} would count as sound surface.*{sign}"):
        run(tmp_path, PAIR | files, "--crack-label", "crack")
    run(tmp_path, {}, "--crack-label", "crack", "--other-label", label)
    assert cracked(tmp_path) == {"a": True, "b": False}


@pytest.mark.parametrize(
    "files",
    [
        in_labelme("not a crack"),
        in_labelme("lint", description="no crack"),
        in_cvat("indication", "is_crack", "false"),
        in_coco(("blade-cracks", "none"), ("crack", "blade-cracks"), ("lint", "blade-cracks")),
    ],
)
def test_shapes_with_no_such_sign_are_left_out_unasked(tmp_path, files):
    run(tmp_path, PAIR | files, "--crack-label", "crack")
    assert cracked(tmp_path) == {"a": True, "b": False}


@pytest.mark.parametrize(
    ("first", "second", "files", "chosen", "other"),
    [
        (WHITE // 255, WHITE // 127, {"_classes.csv": LEGEND.format("fine crack")}, "crack", "fine crack"),
        (WHITE // 255, WHITE, {}, "1", "255"),
        (RED, RED // 255 * 254, {}, "#ff0000", "#fe0000"),
    ],
)
def test_so_are_the_classes_of_masks(tmp_path, first, second, files, chosen, other):
    masks = {"a.png": None, "b.png": None, "a_mask.png": first, "b_mask.png": second}
    with pytest.raises(DataError, match=f"b_mask.png: the marks of class {other} would count as sound"):
        run(tmp_path, masks | files, "--crack-label", chosen)
    run(tmp_path, {}, "--crack-label", chosen, "--other-label", other)
    assert cracked(tmp_path) == {"a": True, "b": False}


def test_and_the_shapes_on_pictures_of_scans(tmp_path):
    files = {"a.png": None, "b.png": None, "a.json": labelme(shape("polygon", BOX, "riss"))}
    with pytest.raises(DataError, match="labelled fine riss would count as sound"):
        run(tmp_path, files | in_labelme("fine riss"), "--method", "mfl", "--crack-label", "riss")


@pytest.mark.parametrize(
    "files",
    [
        in_coco(("crack", ""), ("scratch", "")),
        {"b_mask.png": WHITE // 127, "_classes.csv": LEGEND.format("scratch")},
        {
            "c.xml": in_cvat("scratch", "a", "b")["c.xml"].replace(
                "<image", "<meta><job><labels><label><name>crack</name></label></labels></job></meta><image"
            )
        },
    ],
)
def test_the_only_class_in_use_is_no_crack_where_the_project_has_one_for_cracks(tmp_path, files):
    with pytest.raises(DataError, match=r"seems? to mean a crack \(scratch\)"):
        run(tmp_path, {"b.png": None} | files)


def test_advice_never_picks_a_class_by_chance(tmp_path):
    files = PAIR | {"a.json": labelme(shape("polygon", BOX, "fissure"))} | in_labelme("lint")
    with pytest.raises(DataError, match=r"\(fissure, lint\).*--crack-label LABEL\."):
        run(tmp_path, files)


def test_a_part_of_a_voc_object_is_a_shape(tmp_path):
    files = in_voc(f"{BOUNDS}<part><name>crack</name>{BOUNDS}</part>")
    run(tmp_path, PAIR | files, "--crack-label", "crack")
    assert cracked(tmp_path) == {"a": True, "b": True}


DRAWN = studio(RECTANGLE)["annotations"][0]
SUBMITTED = studio(image="b.png")


@pytest.mark.parametrize(
    "files",
    [
        {"s.json": [SUBMITTED | {"drafts": [DRAWN]}]},
        {"s.json": [SUBMITTED | {"annotations": [{"result": []}, DRAWN | {"was_cancelled": True}]}]},
        {"b.json": labelme(image="b.png", flags={"ok": False, "crack": False})},
        in_coco(("crack", ""), ("blade", ""), info={"contributor": "Label Studio"}),
        {"b.xml": in_voc(BOUNDS)["b.xml"].replace("<object>", "<segmented>1</segmented><object>")},
    ],
)
def test_a_label_that_is_not_whole_does_not_show_an_image_to_be_sound(tmp_path, files):
    with pytest.raises(DataError, match=r"1 of 2 images have no label.*b\.png"):
        run(tmp_path, PAIR | files, "--crack-label", "crack")


def test_a_prediction_that_the_annotator_deleted_does(tmp_path):
    run(tmp_path, PAIR | {"s.json": [SUBMITTED | {"predictions": [DRAWN]}]})
    assert cracked(tmp_path) == {"a": True, "b": False}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        *(
            ({name: None}, "lies in the folder|is named as cracked")
            for name in ("cracked_parts/b.png", "WithCracks/b.png", "NG1/b.png", "ko/b.png", "7crack01.png")
        ),
        ({"b.png": None, "SegmentationObject/b.png": WHITE}, "is not read, but may hold the cracks of b"),
        ({"b.png": None, "b.mask.png": WHITE, "b.overlay.png": PHOTO}, "is not read, but may hold"),
        ({"b.png": None, "task-2-annotation-1-by-1-tag-Riss-0.png": WHITE}, "is not read, but may hold"),
        ({"b.png": None, "old/labels.csv": "image,mask,specimen\n../b.png,x.png,s"}, "has a label for b"),
        ({"b.png": None, "b-painted.jpg": WHITE}, r"b-painted\.jpg may be the mask of b\.png"),
        ({"Bilder/b.jpg": None, "Masken/b.jpg": WHITE}, "may be the mask of Bilder"),
        ({"train/c.png": None, "train/c.txt": YOLO, "test/b.png": None}, "no image of the subset test"),
        (
            {
                "b.png": None,
                "c.json": coco()
                | {"images": [{"id": 0, "file_name": "b.png", "extra": {"user_tags": ["Riss"]}}]},
            },
            "the tag 'Riss'",
        ),
    ],
)
def test_signs_that_forbid_taking_all_the_unlabelled_as_sound(tmp_path, files, cause):
    with pytest.raises(DataError, match=f"cannot all be taken as sound.*({cause})"):
        run(tmp_path, FIRST | files, "--unlabelled", "sound")


@pytest.mark.parametrize(
    "files",
    [
        {"no_cracks/b.png": None},
        {"7-4bad-b.png": None},
        {"task-12-blade-3b.png": None},
        {"b.png": None, "seen/b.mask.png": 0 * WHITE, "seen/b.overlay.png": PHOTO},
        {"b.png": None, "old/labels.csv": "image,mask,specimen\n../b.png,none,s\n../a.png,../a.json,t"},
    ],
)
def test_what_is_no_such_sign(tmp_path, files):
    run(tmp_path, FIRST | files, "--unlabelled", "sound")
    assert cracked(tmp_path) == {"a": True, "b": False}


def test_a_skipped_workbook_that_names_an_image_is_a_sign(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["b.png", "Riss"])
    book.save(tmp_path / "findings.xlsx")
    with pytest.raises(DataError, match=r"findings\.xlsx is skipped, but may hold the cracks of b"):
        run(tmp_path, PAIR, "--unlabelled", "sound", "--skip", "*.xlsx")


def test_a_table_of_the_users_own_is_not_taken_for_an_earlier_imports(tmp_path):
    with pytest.raises(DataError, match=r"labels\.csv may hold the cracks"):
        run(tmp_path, PAIR | {"old/labels.csv": "image,specimen,result\nb.png,s,crack"}, "--sound", "b.png")


@pytest.mark.parametrize(
    ("files", "wide", "narrow"),
    [
        ({"nok_b.png": None}, "*ok_?.png", "nok_b.png"),
        ({"test/crack/b.png": None}, "test", "test/crack"),
        ({"b.png": None, "b.json": labelme(image="b.png", flags={"Riss": True})}, "*.png", "b.png"),
    ],
)
def test_a_wide_pattern_for_sound_images_stops_at_a_sign(tmp_path, files, wide, narrow):
    with pytest.raises(DataError, match="--sound takes in an image that may be cracked"):
        run(tmp_path, FIRST | files, "--sound", wide)
    run(tmp_path, {}, "--sound", wide, "--sound", narrow)
    assert cracked(tmp_path) == {"a": True, "b": False}


def test_a_label_that_contradicts_its_folder_is_warned_of(tmp_path):
    files = {"crack/a.png": None, "good/b.png": None, "masks/a.png": 0 * WHITE, "masks/b.png": WHITE}
    told = run(tmp_path, files)
    assert "no crack is marked on 1 image whose path suggests one: crack/a.png" in told
    assert "cracks are marked on images in a folder of sound ones: good/b.png" in told


def test_hidden_images_are_named(tmp_path):
    told = run(tmp_path, FIRST | {"#A/b.png": None, "~c.png": None, "._a.png": "x", ".DS_Store": "x"})
    assert "Passed over as hidden, or as a file server's own: #A, ~c.png\n" in told


def test_a_photograph_may_be_named_for_a_task(tmp_path):
    assert "Read 2 photographs" in run(tmp_path, FIRST | {"task-12-blade-3.png": None}, "--sound", "task*")
