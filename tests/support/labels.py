"""One small photograph and its crack, labelled as each tool would."""

import base64
import io
import json
import pickle

import numpy as np
from PIL import Image

from fluxglow_training.datasets.load import load_fpi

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


def voc(inside):
    return f"<annotation><filename>a.png</filename><object><name>crack</name>{inside}</object></annotation>"


def studio(*regions, image="/data/upload/3/0a1b2c3d-a.png", **annotation):
    """A task of Label Studio's JSON export. Each region is a type and a value."""
    results = [
        {
            "id": "r",
            "type": kind,
            "original_width": 60,
            "original_height": 40,
            "value": {kind: ["Crack"]} | value,
        }
        for kind, value in regions
    ]
    return {"id": 1, "data": {"image": image}, "annotations": [{"result": results} | annotation]}
