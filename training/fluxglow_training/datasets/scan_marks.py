"""Shapes and masks on pictures of MFL scans, as located flaws and landmarks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from fluxglow.domain.errors import DataError
from fluxglow.imaging.decode import read_layers
from fluxglow_training.datasets.crack_labels import choose
from fluxglow_training.datasets.discovery import Labels
from fluxglow_training.datasets.formats.yolo import check_not_poses
from fluxglow_training.datasets.legend import Legend
from fluxglow_training.datasets.masks import DrawnLabel, PaintedLabel
from fluxglow_training.datasets.mfl_labels import kind_named
from fluxglow_training.datasets.paths import folded


def scan_marks(
    root: Path, image: Path, labels: Labels, kinds: Mapping[str, str]
) -> Iterator[tuple[object, ...]]:
    """The kind, centre and extent of each mark on a picture of a scan."""
    frame = read_layers(root / image)
    marks = []
    for path in labels.masks:
        mask = PaintedLabel(root / path, None, None).mask(frame).view(np.uint8)
        marks += [("flaw", box[:4]) for box in cv2.connectedComponentsWithStats(mask)[2][1:].tolist()]
    for path, drawing in labels.drawings.items():
        if drawing.fault:
            raise DataError(f"{root / path}: for {image}, {drawing.fault}")
        for shape in drawing.shapes:
            if kind := kinds.get(folded(shape.label)):
                drawn = DrawnLabel(root / path, None, replace(drawing, shapes=[shape])).mask(frame)
                marks.append((kind, cv2.boundingRect(drawn.view(np.uint8))))
    if not marks and (tagged := [path for path, each in labels.drawings.items() if each.tagged_cracked]):
        raise DataError(f"{root / tagged[0]}: {image} is tagged as flawed, but no flaw is drawn on it")
    for kind, (x, y, width, height) in marks:
        yield kind, x + (width - 1) / 2, y + (height - 1) / 2, width, height


def kinds_by_label(
    root: Path, images: dict[Path, Labels], legend: Legend, stated: Sequence[str]
) -> dict[str, str]:
    """The kind of flaw or landmark that each label means. `stated` are the labels of other flaws."""
    drawings = [(root / path, each) for labels in images.values() for path, each in labels.drawings.items()]
    check_not_poses(drawings)
    drawn = {folded(shape.label) for _, drawing in drawings for shape in drawing.shapes}
    named = {label: kind for label in drawn if (kind := kind_named(legend.names.get(label, label)))}
    return (
        dict.fromkeys(choose(root, legend.with_codes(stated), drawn - set(named), ()).shapes, "flaw") | named
    )
