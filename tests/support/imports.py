"""Running `fluxglow dataset` on small folders."""

import json

import numpy as np
from typer.testing import CliRunner

from fluxglow_training.cli.dataset import app
from fluxglow_training.datasets.load import load_fpi
from tests.support.labels import CRACK, save

YOLO = "0 0.58333 0.325 0.5 0.15"
BOUNDS = "<bndbox><xmin>20</xmin><ymin>10</ymin><xmax>50</xmax><ymax>16</ymax></bndbox>"


def dataset(*words):
    done = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def fill(folder, files):
    """None stands for a photograph."""
    for number, (name, content) in enumerate(files.items()):
        if content is None:
            content = np.random.default_rng(number).integers(1, 256, CRACK.shape, np.uint8)
        if isinstance(content, np.ndarray):
            save(folder / name, content)
        else:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return folder


def cracked(folder):
    samples = load_fpi(folder).samples
    assert all(not mask.any() or (mask == CRACK).all() for _, mask in (sample.read() for sample in samples))
    return {sample.image.stem[-1]: bool(sample.read()[1].any()) for sample in samples}
