"""Import places every file, shape and tag, and takes no image for sound without evidence."""

import tomllib

import cv2
import numpy as np
import pytest

from fluxglow.domain.errors import DataError
from fluxglow_training.datasets.load import load_fpi, load_mfl
from tests.support.imports import BOUNDS, YOLO, cracked, dataset, fill
from tests.support.labels import BOX, CRACK, WHITE, coco, cvat, labelme, shape, studio, voc

LOWER = np.roll(WHITE, 15, axis=0)
POLYGON = '<polygon label="crack" points="20,10;49,10;49,15;20,15" z_order="1"/>'
RECTANGLE = "rectanglelabels", {"x": 20 / 0.6, "y": 25, "width": 50, "height": 15}
# In each, a.png is cracked, and b.png is in question.
PAIR = {"a.png": None, "b.png": None, "a.json": labelme(shape("polygon", BOX))}


def run(folder, files, *options):
    return dataset("import", fill(folder, files), "--specimens", "image", *options)


def masks(folder):
    samples = load_fpi(folder).samples
    return {str(each.image.relative_to(folder)): np.uint8(255) * each.read()[1] for each in samples}


def blank(**fields):
    return {"b.json": labelme(image="b.png", **fields)}


def tagged(tag):
    return {"c.xml": cvat(tag).replace("a.png", "b.png")}


@pytest.mark.parametrize(
    "files",
    [
        blank(),
        blank(description="", checked=True),
        tagged('<tag label="OK"><attribute name="cracked">false</attribute></tag>'),
        {"b.xml": '<annotation verified="yes"><filename>b.png</filename></annotation>'},
        {"17.json": {"task": {"data": {"image": "s3://x/b.png"}}, "result": []}},
    ],
)
def test_evidence_that_somebody_looked(tmp_path, files):
    run(tmp_path, PAIR | files)
    assert cracked(tmp_path) == {"a": True, "b": False}


@pytest.mark.parametrize(
    "files",
    [
        blank(description=""),
        blank(checked=False),
        blank(written_by="a converter"),
        {"b.json": labelme(shape("polygon", BOX, "lint", score=0.8), image="b.png", description="")},
        tagged('<tag label="ok" source="auto"/>'),
    ],
)
def test_what_a_program_wrote_is_no_such_evidence(tmp_path, files):
    with pytest.raises(DataError, match=r"1 of 2 images have no label.*b\.png") as refusal:
        run(tmp_path, PAIR | files, "--crack-label", "crack")
    assert "--unlabelled sound" not in str(refusal.value)


@pytest.mark.parametrize(
    ("files", "options", "cause"),
    [
        (blank(flags={"Riss": True, "ok": True}), [], "the tag 'Riss'"),
        (blank(checked=True, description="see the root"), [], "the tag 'see the root'"),
        (tagged('<tag label="ok"><attribute name="finding">Riss</attribute></tag>'), [], "the tag 'Riss'"),
        (
            {"s.json": [studio(("taxonomy", {"taxonomy": [["Fehler", "Riss"]]}), image="b.png")]},
            [],
            "'Fehler'",
        ),
        ({"s.json": [{"data": {"image": "b.png"}, "drafts": [{"result": [{}]}]}]}, [], "a draft"),
        ({"c.json": coco(names=["b.png"]) | {"info": "Label Studio"}}, [], "leaves brush strokes out"),
        (
            {"b.xml": "<annotation><filename>b.png</filename><segmented>1</segmented></annotation>"},
            [],
            "mask",
        ),
        ({"Anomaly/c.png": None}, [], "lies in the folder Anomaly"),
        ({"t.csv": "id,runs\nb.png_1,3 1"}, ["--skip", "t.csv"], r"t\.csv is skipped.*b\.png"),
        ({"b_mask.png": WHITE}, ["--skip", "*_mask.png"], "b_mask.png is skipped"),
        ({"masks/0b.png": WHITE}, ["--skip", "masks"], "an image of another name"),
        ({"c_cracked.png": None}, [], "is named as cracked"),
        ({"a.json": labelme(shape("polygon", BOX, score=0.9))}, [], "a model drew all the shapes"),
    ],
)
def test_images_are_not_called_sound_wholesale_against_a_sign_of_a_crack(tmp_path, files, options, cause):
    with pytest.raises(DataError, match=f"cannot all be taken as sound.*{cause}"):
        run(tmp_path, PAIR | files, "--unlabelled", "sound", *options)
    dataset("import", tmp_path, "--specimens", "image", "--unlabelled", "skip", *options)
    assert cracked(tmp_path) == {"a": True}


def test_a_copy_of_a_cracked_image_is_not_sound(tmp_path):
    photo = cv2.resize(np.random.default_rng(0).integers(0, 256, (20, 30), np.uint8), (60, 40))
    with pytest.raises(DataError, match=r"b\.png is a copy of the cracked"):
        run(tmp_path, PAIR | {"a.png": photo, "b.png": photo[::-1]}, "--unlabelled", "sound")


def test_a_plants_own_tag_can_be_named_as_sound(tmp_path):
    assert "Tags: i.O. (1)" in run(tmp_path, PAIR | blank(flags={"i.O.": True}), "--sound", "I.O.")
    assert cracked(tmp_path) == {"a": True, "b": False}


@pytest.mark.parametrize(
    "name, content",
    [
        ("train.csv", "ImageId_ClassId,EncodedPixels\nb.png_1,3 1"),
        ("_classes.csv", "filename, crack\nb.png, 1"),
        ("old/labels.csv", "id,cracked\n2,1"),
        ("cracked.txt", "b.png"),
        ("train.txt", "a.png 1\nb.png 1"),
        ("ImageSets/Main/crack_train.txt", "b  1"),
        ("b.yaml", "shapes: [1]"),
        ("findings.xlsx", "PK"),
        ("c.heic", "x"),
    ],
)
def test_a_file_that_cannot_be_placed_stops_the_import_until_it_is_skipped(tmp_path, name, content):
    with pytest.raises(DataError, match=f"{name} may hold the cracks"):
        run(tmp_path, PAIR | blank() | {name: content}, "--out", tmp_path / "new/set")
    assert not (tmp_path / "new").exists()
    assert f"Skipped: {name}" in dataset("import", tmp_path, "--specimens", "image", "--skip", name)


def test_an_exports_own_papers_are_named_and_do_no_harm(tmp_path):
    papers = {"README.roboflow.txt": "See a.png", "obj.data": "classes = 1", "train.txt": "data/a.png\nb.png"}
    assert "Taken as notes: README.roboflow.txt, obj.data, train.txt" in run(
        tmp_path, PAIR | blank() | papers
    )


@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("c.xml", cvat(f'<box label="background" xtl="30" ytl="0" xbr="40" ybr="40" z_order="2"/>{POLYGON}')),
        ("a.json", labelme(shape("polygon", BOX), shape("rectangle", [[30, 0], [40, 40]], "_background_"))),
    ],
)
def test_a_background_shape_cuts_a_gap_in_what_lies_under_it(tmp_path, name, label):
    run(tmp_path, {"a.png": None, name: label})
    np.testing.assert_array_equal(masks(tmp_path)["a.png"], WHITE * (np.arange(60) // 10 != 3))


def test_a_background_under_a_crack_cuts_nothing_and_one_over_all_of_it_is_refused(tmp_path):
    ground = '<box label="background" xtl="0" ytl="0" xbr="60" ybr="40" z_order="{}"/>'
    with pytest.raises(DataError, match="wholly under a background"):
        run(tmp_path, {"a.png": None, "c.xml": cvat(POLYGON + ground.format(2))})
    run(tmp_path, {"a.png": None, "c.xml": cvat(POLYGON + ground.format(0))})
    assert cracked(tmp_path) == {"a": True}


def test_a_cvat_projects_subsets_may_share_a_name(tmp_path):
    images = "".join(
        f'<image name="a.png" subset="{subset}">{shapes}</image>'
        for subset, shapes in [("Train", POLYGON), ("Test", POLYGON.replace(",1", ",2"))]
    )
    files = {
        "images/Train/a.png": None,
        "images/Test/a.png": None,
        "c.xml": f"<annotations>{images}</annotations>",
    }
    run(tmp_path, files)
    assert {name: mask.any(axis=1).argmax() for name, mask in masks(tmp_path).items()} == {
        "images/Train/a.png": 10,
        "images/Test/a.png": 20,
    }
    dataset("import", tmp_path, "--specimens", "image", "--skip", "Test", "--out", tmp_path / "set")
    assert cracked(tmp_path / "set") == {"a": True}


def two_views(data, **where):
    task = studio(RECTANGLE) | {"data": data}
    task["annotations"][0]["result"][0] |= where
    return {"a.png": None, "b.png": None, "s.json": [task]}


@pytest.mark.parametrize(
    "files",
    [
        two_views({"front": "/data/a.png", "back": "/data/b.png"}, to_name="back"),
        two_views({"pages": ["/data/a.png", "/data/b.png"]}, to_name="image", item_index=1),
        two_views({"name": "a.png", "photo": "/data/b.png"}, to_name="image"),
    ],
)
def test_a_mark_goes_to_its_own_image_of_a_task(tmp_path, files):
    run(tmp_path, files, "--unlabelled", "skip")
    assert cracked(tmp_path) == {"b": True}


@pytest.mark.parametrize("unlabelled", ["refuse", "skip", "sound"])
def test_a_task_that_does_not_tell_its_images_apart_is_refused(tmp_path, unlabelled):
    files = two_views({"image1": "/data/a.png", "image2": "/data/b.png"}, to_name="img2")
    with pytest.raises(DataError, match="task 1 shows several images"):
        run(tmp_path, files, "--unlabelled", unlabelled)


@pytest.mark.parametrize(
    ("tasks", "cause"),
    [
        ([studio(RECTANGLE, image="/x/a.png"), studio(image="/x/a.png")], "2 entries for"),
        ([studio(RECTANGLE, image="/p2/a.png"), studio(image="/p1/a.png")], r"no image.*p2/a\.png"),
    ],
)
def test_a_second_entry_of_one_name_does_not_overwrite_a_crack(tmp_path, tasks, cause):
    with pytest.raises(DataError, match=cause):
        run(tmp_path, {"p1/a.png": None, "s.json": tasks})


@pytest.mark.parametrize("names", [("0", "1"), ("crack", "crack 2")])
def test_masks_may_lie_in_a_folder_for_each_image(tmp_path, names):
    first, second = names
    files = {f"test/{n}.png": None for n in range(3)} | {f"truth/{n}/{first}.png": WHITE for n in range(3)}
    run(tmp_path, files | {f"truth/2/{second}.png": LOWER})
    np.testing.assert_array_equal(list(masks(tmp_path).values()), [WHITE, WHITE, WHITE | LOWER])


def test_masks_that_may_go_by_name_or_by_folder_need_a_pattern(tmp_path):
    files = {f"images/{n}.png": None for n in (1, 2, 7)} | {"masks/1/7.png": WHITE, "masks/2/7.png": LOWER}
    with pytest.raises(DataError, match=r"--masks 'masks/\*/\{image\}' or --masks 'masks/\{image\}/\*'"):
        run(tmp_path, files, "--unlabelled", "skip")
    run(tmp_path, files, "--unlabelled", "skip", "--masks", "masks/*/{image}")
    assert list(masks(tmp_path)) == ["images/7.png"]
    (tmp_path / "labels.csv").unlink()
    run(tmp_path, files, "--unlabelled", "skip", "--masks", "masks/{image}/*")
    assert list(masks(tmp_path)) == ["images/1.png", "images/2.png"]


@pytest.mark.parametrize(
    "folders", [("Normal", "Anomaly"), ("gut", "Riss"), ("良品", "不良"), ("UD", "CD"), ("cam1", "cam2")]
)
def test_folders_that_sort_images_are_no_parts(tmp_path, folders):
    sound, flawed = folders
    fill(tmp_path / "flat", {f"{sound}/1.png": None, f"{flawed}/2.png": None, f"{flawed}/2.txt": YOLO})
    with pytest.raises(DataError, match="not in a folder of its own part"):
        dataset("import", tmp_path / "flat", "--sound", sound)
    fill(
        deep := tmp_path / "deep",
        {f"{folder}/{part}/1.png": None for folder in folders for part in ("p1", "p2")},
    )
    dataset("import", deep, "--sound", "p1", "--sound", "p2")
    assert {sample.specimen for sample in load_fpi(deep).samples} == {"p1", "p2"}


def test_copies_that_roboflow_exported_twice_are_one_specimen(tmp_path):
    names = [f"a_jpg{dot}rf{dot}{32 * n}_jpg.rf.{32 * 'f'}.jpg" for dot, n in (".1", ".2", "-3")]
    run(tmp_path, dict.fromkeys(names), "--unlabelled", "sound")
    assert {sample.specimen for sample in load_fpi(tmp_path).samples} == {"a"}


@pytest.mark.parametrize("other", ["hairline crack", "Cracks", "crak"])
def test_a_label_that_is_named_like_the_cracks_is_not_dropped_unasked(tmp_path, other):
    files = PAIR | {"b.json": labelme(shape("polygon", BOX, other), image="b.png")}
    with pytest.raises(DataError, match="would count as sound surface"):
        run(tmp_path, files, "--crack-label", "crack")
    run(tmp_path, files, "--crack-label", "crack", "--other-label", other)
    assert cracked(tmp_path) == {"a": True, "b": False}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.xml": voc(BOUNDS).replace(">crack<", ">no_crack<")}, "does not seem to mean a crack"),
        ({"a.txt": YOLO, "classes.txt": "scratch\ncrack"}, "does not seem to mean a crack"),
        (
            {
                "c.json": coco(
                    *({"bbox": [1, 1, 5, 5], "attributes": {"type": each}} for each in ("crack", "lint"))
                )
            },
            r"differ in their attribute type \(crack, lint\)",
        ),
    ],
)
def test_the_only_label_is_not_taken_for_the_cracks_against_the_evidence(tmp_path, files, cause):
    with pytest.raises(DataError, match=cause):
        run(tmp_path, {"a.png": None} | files)


def test_what_import_works_out_is_printed_and_written(tmp_path):
    polygon = "0 " + " ".join(f"{x / 60} {y / 40}" for x, y in BOX)
    files = {
        "a.png": 200 - WHITE // 2,
        "a.txt": polygon,
        "classes.txt": "Riss",
        "dataset.toml": "simulated = true",
    }
    told = run(tmp_path, files, "--mm-per-px", 0.1)
    assert 'crack_labels = ["riss", "0"] and yolo_shapes = "polygons" and polarity = "dark"' in told
    assert tomllib.loads((tmp_path / "dataset.toml").read_text()) == {
        "crack_labels": ["riss", "0"],
        "yolo_shapes": "polygons",
        "polarity": "dark",
        "mm_per_px": 0.1,
        "simulated": True,
    }


def test_a_failed_import_leaves_the_users_settings_as_they_were(tmp_path):
    with pytest.raises(DataError, match="60x30"):
        run(tmp_path, {"a.png": None, "a_mask.png": WHITE[:30], "dataset.toml": "# mine"}, "--mm-per-px", 1)
    assert (tmp_path / "dataset.toml").read_text() == "# mine"


def test_the_colour_map_of_pictures_of_scans_is_written(tmp_path):
    levels = np.random.default_rng(0).integers(0, 256, CRACK.shape, np.uint8)
    run(
        tmp_path,
        {"a.png": cv2.applyColorMap(levels, cv2.COLORMAP_JET)[..., ::-1], "a.txt": YOLO},
        "--method",
        "mfl",
    )
    assert (tmp_path / "dataset.toml").read_text() == 'colour_map = "jet"\n'
    np.testing.assert_array_equal(load_mfl(tmp_path).samples[0].read().pixels, levels)


@pytest.mark.parametrize(
    ("cracks", "others"),
    [
        ("masks/a.png", "part_masks/a.png"),
        ("gt/crack/a.png", "gt/scratch/a.png"),
        ("gt/crack/a.png", "gt/dent/b.png"),
    ],
)
def test_masks_of_other_things_are_not_taken_for_cracks(tmp_path, cracks, others):
    files = {"a.png": None, "b.png": None, cracks: WHITE, others: LOWER}
    with pytest.raises(DataError, match="may mark different things"):
        run(tmp_path, files, "--unlabelled", "skip")
    run(tmp_path, files, "--unlabelled", "skip", "--skip", others)
    assert cracked(tmp_path) == {"a": True}


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (blank(flags={"Riss": True}) | {"b_mask.png": 0 * WHITE}, "the tag 'Riss', but no crack is drawn"),
        (blank(flags={"NOK": True}) | {"b_mask.png": 0 * WHITE}, "the tag 'NOK', but no crack is drawn"),
        ({"s.json": [studio(("labels", RECTANGLE[1]), image="b.png")]}, "a label, but no known shape"),
        (
            blank() | {"train/c.png": None, "labels/train/c.txt": "", "labels/val/c.txt": YOLO},
            "no image.*val/c",
        ),
    ],
)
def test_a_mark_that_would_be_lost_or_misplaced_is_refused(tmp_path, files, cause):
    with pytest.raises(DataError, match=cause):
        run(tmp_path, PAIR | files)


def test_each_view_gets_its_scale_and_its_part_mask(tmp_path):
    files = {f"{part}-{view}.png": None for part in "ab" for view in (1, 2)} | {"a-2_mask.png": WHITE}
    fill(tmp_path, files | {"outlines/b-2.png": np.pad(np.full((30, 50), 255, np.uint8), 5)})
    words = (
        "import",
        tmp_path,
        "--specimens",
        "{specimen}-{view}",
        "--sound",
        "?-?.png",
        "--part-masks",
        "outlines",
    )
    for out, scales in ((tmp_path / "each", [0.05, 0.08]), (tmp_path / "one", [0.05])):
        dataset(*words, "--out", out, *(f"--mm-per-px={scale}" for scale in scales))
        assert tomllib.loads((out / "dataset.toml").read_text())["mm_per_px"] == (2 * scales)[:2]
        assert "../b-2.png,none,b,2,../outlines/b-2.png" in (out / "labels.csv").read_text()
