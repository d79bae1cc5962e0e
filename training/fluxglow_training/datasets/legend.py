"""The names of classes. YOLO files and masks hold only numbers or colours, which another file names."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import yaml

from fluxglow.domain.errors import DataError
from fluxglow.runtime.files import read_limited
from fluxglow.tables.reader import decode_text, split_rows
from fluxglow_training.datasets.paint import colour_name
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.shapes import MALFORMED, fault_of

CVAT_LEGENDS = ("labelmap.txt", "label_colors.txt")
_MAX_BYTES = 1 << 18

Codes = Iterator[tuple[object, str]]  # a class's number or colour, and its name


def _one_a_line(text: str) -> Codes:
    return enumerate(text.splitlines())


def _roboflow(text: str) -> Codes:
    if text.startswith("Pixel Value"):  # else the file classifies whole images
        yield from ((number, name) for _, (number, name) in list(split_rows(text, ","))[1:])


def _voc_colour(number: int) -> list[int]:
    """Pascal VOC deals a class number's bits to red, green and blue in turn, from the highest down."""
    return [sum((number >> 3 * bit + channel & 1) << 7 - bit for bit in range(3)) for channel in range(3)]


def _cvat(text: str) -> Codes:
    lines = [line.split(":") for line in text.splitlines() if line.strip() and not line.startswith("#")]
    for number, (name, *fields) in enumerate(lines):
        colour = fields[0].split(",") if fields and fields[0] else _voc_colour(number)
        yield from ((number, name), (colour_name(np.array(list(map(int, colour)), np.uint8)), name))


def _camvid(text: str) -> Codes:
    for line in filter(str.strip, text.splitlines()):
        *colour, name = line.split(maxsplit=3)
        yield colour_name(np.array(list(map(int, colour)), np.uint8)), name


def _yolo(text: str) -> Codes:
    names = yaml.safe_load(text)["names"] or [] if re.search(r"^names *:", text, re.MULTILINE) else []
    numbered = names.items() if isinstance(names, dict) else enumerate(names)
    return ((number, str(name)) for number, name in numbered if isinstance(name, str | int))


_READERS: dict[str, Callable[[str], Codes]] = {
    "classes.txt": _one_a_line,
    "obj.names": _one_a_line,
    "class_names.txt": _one_a_line,
    "_classes.csv": _roboflow,
    "label_names.txt": _one_a_line,
    "_darknet.labels": _one_a_line,
    "labelmap.txt": _cvat,
    "label_colors.txt": _camvid,
    ".yaml": _yolo,
    ".yml": _yolo,
}


def _reader(path: Path) -> Callable[[str], Codes] | None:
    return _READERS.get(folded(path.name)) or _READERS.get(path.suffix.lower())


@dataclass
class Legend:
    names: dict[str, str] = field(default_factory=dict)  # by class number or colour
    poses: bool = False  # its YOLO lines have key points
    files: list[Path] = field(default_factory=list)  # those that name any class

    def with_codes(self, labels: Sequence[str]) -> list[str]:
        """These labels, and the numbers and colours of the classes that have them as names."""
        return list(
            dict.fromkeys(
                [*labels, *(code for code, name in self.names.items() if name in map(folded, labels))]
            )
        )


def read_legend(files: Iterable[Path]) -> Legend:
    legend = Legend()
    for path in files:
        if reader := _reader(path):
            try:
                text = decode_text(read_limited(path, _MAX_BYTES, DataError))
                classes = [(str(code).strip(), folded(name)) for code, name in reader(text) if name.strip()]
            except (*MALFORMED, yaml.YAMLError) as error:
                raise DataError(
                    f"{path}: its class names cannot be read ({fault_of(error)}); "
                    "mend it, or leave it out with --skip"
                ) from None
            for code, name in classes:
                if legend.names.setdefault(code, name) != name:
                    raise DataError(
                        f"{path}: class {code} is {name}, but another file calls it {legend.names[code]}; "
                        "import each export by itself. Use --skip only for a list that no label goes by"
                    )
            legend.poses |= "kpt_shape" in text
            legend.files += [path] if classes else []
    return legend
