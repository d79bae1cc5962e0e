"""A labelling tool's file, and which of its drawings belongs to which image."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

from fluxglow.domain.errors import DataError
from fluxglow.runtime.files import read_limited
from fluxglow.tables.reader import decode_text
from fluxglow_training.datasets.formats.coco import read_coco
from fluxglow_training.datasets.formats.cvat import read_cvat
from fluxglow_training.datasets.formats.label_studio import read_label_studio
from fluxglow_training.datasets.formats.labelme import read_labelme
from fluxglow_training.datasets.formats.voc import read_voc
from fluxglow_training.datasets.formats.yolo import YoloShapes, read_yolo
from fluxglow_training.datasets.naming import Name, as_upload, stem, uploaded
from fluxglow_training.datasets.paths import steps
from fluxglow_training.datasets.shapes import MALFORMED, PARTIAL_EXPORT, Entry, ImageShapes, fault_of

SUFFIXES = (".json", ".xml", ".txt")
MAX_BYTES = 256 << 20
MAX_YOLO_BYTES = 4 << 20  # of one image's shapes


class ForeignFileError(DataError):
    """The file is well formed, but no labelling tool's."""


def _beside_label_studio_notes(path: Path) -> bool:
    notes = path.parent.parent / "notes.json"
    return notes.is_file() and b"Label Studio" in read_limited(notes, MAX_BYTES, DataError)


def _entries(path: Path, yolo_shapes: YoloShapes | None) -> list[Entry]:
    suffix = path.suffix.lower()
    data = read_limited(path, MAX_YOLO_BYTES if suffix == ".txt" else MAX_BYTES, DataError)
    if suffix == ".txt":
        return read_yolo(decode_text(data), yolo_shapes, _beside_label_studio_notes(path))
    if suffix == ".xml":
        if b"<!ENTITY" in data.replace(b"\0", b""):
            raise ValueError("it defines XML entities")
        root = ElementTree.fromstring(data.lstrip())
        if root.tag == "annotations":
            return read_cvat(root)
        if root.tag == "annotation":
            return read_voc(root)
    else:
        match fields := json.loads(data):
            case {"shapes": _}:
                return read_labelme(fields)
            case {"images": _}:
                return read_coco(fields)
            case [{"data": _} | {"annotation_id": _}, *_]:
                return read_label_studio(fields)
            case {"data": _, "annotations": _}:
                return read_label_studio([fields])
            case {"task": {"data": _}, "result": _}:  # one annotation, as it is kept in cloud storage
                return read_label_studio([fields["task"] | {"annotations": [fields]}])
    raise ForeignFileError(f"{path}: is not from LabelMe, CVAT, COCO, Pascal VOC or Label Studio")


def shared_ending(first: Name, second: Name) -> int:
    """How alike two paths end, whatever their suffixes. Tools record paths from other roots."""
    folders = sum(first[-count:-1] == second[-count:-1] for count in range(2, len(second) + 1))
    return 2 * folders + (first[-1:] == second[-1:])


class LabelFile:
    def __init__(self, path: Path, yolo_shapes: YoloShapes | None = None) -> None:
        self.path = path
        try:
            self.entries = [(steps(name), drawing) for name, drawing in _entries(path, yolo_shapes)]
        except UnicodeDecodeError as error:
            line = error.object.count(b"\n", 0, error.start) + 1
            raise DataError(f"{path}, line {line}: is not UTF-8 text; save it as UTF-8") from None
        except MALFORMED as error:
            encoded = re.search("invalid token|encoding", str(error))
            hint = "; if it has letters beyond English, save it as UTF-8" if encoded else ""
            raise DataError(f"{path}: cannot be read: {fault_of(error)}{hint}") from None
        self._by_stem: dict[str, list[tuple[Name, ImageShapes]]] = {}
        self._claimed: dict[Name, Name] = {}
        for name, drawing in self.entries:
            for each in {stem(name[-1]), as_upload(name[-1])} if name else ():
                self._by_stem.setdefault(each, []).append((name, drawing))

    def _candidates(self, wanted: Name) -> list[tuple[Name, ImageShapes]]:
        alike = self._by_stem.get(stem(wanted[-1])) or self._by_stem.get(uploaded(wanted[-1]), [])
        if not alike and len(self.entries) == 1:
            # A file of this image's own may have been renamed with it. But an empty one that names another
            # image is no proof that this one is clean.
            name, drawing = self.entries[0]
            if not name or (drawing.marked and stem(self.path.name) == stem(wanted[-1])):
                return [((), drawing)]
        best = max((shared_ending(name, wanted) for name, _ in alike), default=0)
        return [entry for entry in alike if shared_ending(entry[0], wanted) == best]

    def drawing(self, image: str, where: str) -> ImageShapes:
        wanted = steps(image)
        found = self._candidates(wanted)
        if not found:
            raise DataError(f"{where}: {image} is not in {self.path}; label it, or leave its row out")
        name, drawing = found[0]
        if drawing.fault:
            raise DataError(f"{self.path}: for {image}, {drawing.fault}")
        shared_blank = not name and not drawing.shapes  # one empty YOLO file may serve every clean image
        if len(found) > 1 or (self._claimed.setdefault(name, wanted) != wanted and not shared_blank):
            raise DataError(f"{where}: {self.path} does not tell {image} from another image of that name")
        if drawing.blank in ("unlabelled", "partial") and not drawing.shapes:
            why = f"{PARTIAL_EXPORT}; export it as JSON" if drawing.blank == "partial" else "Label it"
            raise DataError(
                f"{where}: {self.path} has nothing for {image}. {why}, "
                "or write none in the mask column if the image is sound"
            )
        return drawing
