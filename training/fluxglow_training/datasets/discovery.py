"""Which files of a folder are images, which are labels, and which belong together."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path

import numpy as np

from fluxglow.errors import DataError
from fluxglow.files import files_under, read_limited
from fluxglow.imaging.decode import PHOTOGRAPH_SUFFIXES, RAW_SUFFIXES, read_layers
from fluxglow.progress import say, track
from fluxglow.text import printable
from fluxglow_training.datasets import label_files
from fluxglow_training.datasets.formats.yolo import YoloShapes
from fluxglow_training.datasets.label_files import ForeignFileError, LabelFile, Name
from fluxglow_training.datasets.paths import folded, steps
from fluxglow_training.datasets.preview import MASK_SUFFIX, OVERLAY_SUFFIX
from fluxglow_training.datasets.shapes import Drawing

_MASK_WORDS = r"(masks?|labels?|gt|ground[-_ ]?truth|annotations?|seg|segmentation(class)?)"
_MASK_IN_NAME = re.compile(rf"[-_. ]{_MASK_WORDS}([-_ ]?\d+)?$|^{_MASK_WORDS}[-_]")
_MASK_FOLDER = re.compile(rf"(.*[-_ ])?{_MASK_WORDS}([-_ ].*)?")
_IMAGE_FOLDER = re.compile(r"(.*[-_ ])?(jpeg)?(images?|imgs?|photos?|photographs|pictures)")
_BRUSH_EXPORT = re.compile(r"task-\d+-.*-\d+")  # Label Studio's PNGs, whose names do not tell their image
_YOLO_LINE = re.compile(rb"(\xef\xbb\xbf)?\s*\d+(\s+[\d.,e-]+){4}")
_OWN_FILES = ("labels.csv", "labels.xlsx", "dataset.toml", "classes.txt", "notes.json")


@dataclass
class Labels:
    """What was found for one image."""

    masks: list[Path] = field(default_factory=list)
    drawings: dict[Path, Drawing] = field(default_factory=dict)

    @property
    def marked(self) -> list[Path]:
        """The files that the image's rows must name. A mask speaks for itself, even if it is blank."""
        drawn = [path for path, d in self.drawings.items() if d.shapes or d.fault or d.tagged_cracked]
        return [*self.masks, *drawn]

    @property
    def called_sound(self) -> bool:
        return any(drawing.blank == "sound" for drawing in self.drawings.values())


def matches(relative: Path, patterns: Iterable[str]) -> bool:
    """Whether a pattern such as `good`, `good/*` or `*.jpg` fits the file, or a folder that it is in."""
    name = f"/{folded(relative.as_posix())}/"
    return any(fnmatch(name, f"*/{'/'.join(steps(pattern))}/*") for pattern in patterns)


def examples(paths: Sequence[Path]) -> str:
    more = f" and {len(paths) - 3} more" if len(paths) > 3 else ""
    return printable(", ".join(map(str, paths[:3])) + more)


def _without_previews(files: list[Path]) -> list[Path]:
    """What `dataset preview` wrote is neither an image nor a label."""
    overlays = {path for path in files if path.name.endswith(OVERLAY_SUFFIX)}
    masks = {path.with_name(path.name.replace(OVERLAY_SUFFIX, MASK_SUFFIX)) for path in overlays}
    developed = {f"{path.name}.png" for path in files if path.suffix.lower() in RAW_SUFFIXES}
    return [path for path in files if not (path in overlays or path in masks or path.name in developed)]


def _named_as_mask(relative: Path) -> bool:
    if _MASK_IN_NAME.search(folded(relative.stem)):
        return True
    for folder in reversed(steps(str(relative.parent))):
        if _IMAGE_FOLDER.fullmatch(folder) or _MASK_FOLDER.fullmatch(folder):
            return not _IMAGE_FOLDER.fullmatch(folder)
    return False


def _looks_painted(path: Path) -> bool:
    if path.suffix.lower() in (".jpg", ".jpeg", *RAW_SUFFIXES):
        return False
    pixels = np.atleast_3d(read_layers(path).pixels)[..., :3]
    return bool(np.count_nonzero(pixels) < pixels.size / 2)


def _starts_like_yolo(path: Path) -> bool:
    return bool(_YOLO_LINE.match(read_limited(path, label_files.MAX_BYTES, DataError)[:200]))


class _Index:
    """Finds the image that a label is for, by name and then by the folders that they share."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._by_stem: dict[str, list[Path]] = {}
        self._folders: set[str] = set()
        for image in images:
            self._folders.update(steps(str(image.parent)))
            for stem in label_files.stems(steps(image.name)):
                self._by_stem.setdefault(stem, []).append(image)

    def find(self, label: Path, name: Name) -> Path | None:
        # A label in the folder `blade-1` is not for an image that lies only in `blade-2`.
        own = self._folders.intersection(steps(str(label.parent)))
        own = {folder for folder in own if not _IMAGE_FOLDER.fullmatch(folder)}
        hints = {*steps(str(label.parent)), *name[:-1], *re.split(r"[\W_]", folded(label.stem))}
        scores = {
            image: (len(hints & folders), image.parent == label.parent, folded(image.name) == name[-1])
            for stem in label_files.stems(name)
            for image in self._by_stem.get(stem, ())
            if own <= (folders := set(steps(str(image.parent))))
        }
        best = [image for image, score in scores.items() if score == max(scores.values())]
        if len(best) > 1:
            raise DataError(f"{label}: may be for {best[0]} or for {best[1]}; import each folder by itself")
        return best[0] if best else None


class Discovery:
    """The images of a folder, with their labels. Paths are relative to it."""

    def __init__(
        self, root: Path, masks: Sequence[str], skip: Sequence[str], yolo: YoloShapes | None
    ) -> None:
        self._root, self._yolo = root, yolo
        self._orphans: list[Path] = []
        self._unread: list[Path] = []
        files = _without_previews([path.relative_to(root) for path in files_under(root)])
        pictures = [path for path in files if path.suffix.lower() in PHOTOGRAPH_SUFFIXES]
        brushed = {path for path in pictures if _BRUSH_EXPORT.fullmatch(path.stem)}
        painted = {p for p in pictures if (matches(p, masks) if masks else _named_as_mask(p))} - brushed
        photographs = [path for path in pictures if path not in painted and path not in brushed]
        skipped = {path for path in files if matches(path, skip)}
        painted |= self._masks_beside([path for path in photographs if path not in skipped])
        self.images = {path: Labels() for path in photographs if path not in painted and path not in skipped}
        self._index, self._skipped = _Index(self.images), _Index(skipped.intersection(photographs))
        for path in sorted(painted - skipped):
            name = _MASK_IN_NAME.sub("", folded(path.stem)) + path.suffix
            if labels := self._labels_for(path, [steps(path.name), steps(name)], marked=True):
                labels.masks.append(path)
        others = [p for p in files if p.suffix.lower() not in PHOTOGRAPH_SUFFIXES and p not in skipped]
        for path in track(others, "Reading labels"):
            if folded(path.name) not in _OWN_FILES:
                self._read(path)
        self._check(sorted(brushed - skipped))

    def _masks_beside(self, pictures: list[Path]) -> set[Path]:
        """Of two pictures of one name, as `001.jpg` and `001.png`, one may be the other's mask."""
        namesakes: dict[Path, list[Path]] = {}
        for path in pictures:
            namesakes.setdefault(path.with_suffix(""), []).append(path)
        masks = set()
        for group in (group for group in namesakes.values() if len(group) > 1):
            masks |= {path for path in group if _looks_painted(self._root / path)}
            if len(set(group) - masks) != 1:
                raise DataError(
                    f"{examples(group)} may be one photograph in two formats; keep the kind that the station "
                    f"will get, with --skip '*{group[0].suffix}' or the like, or name the masks with --masks"
                )
        return masks

    def _labels_for(self, label: Path, names: Sequence[Name], marked: bool) -> Labels | None:
        for name in filter(None, names):
            if image := self._index.find(label, name):
                return self.images[image]
        if marked and not any(self._skipped.find(label, name) for name in filter(None, names)):
            other = names[0] and label_files.stems(names[0]) != label_files.stems(steps(label.name))
            self._orphans.append(Path(f"{label} ({names[0][-1]})") if other else label)
        return None

    def _entries(self, path: Path) -> Iterator[tuple[list[Name], Drawing]]:
        """Each drawing, with the names that its image may have. A file of one image's may be renamed."""
        entries = LabelFile(self._root / path, self._yolo).entries
        for name, drawing in entries:
            renamed = len(entries) == 1 and (drawing.shapes or not name)
            yield [name, steps(path.name)] if renamed else [name], drawing

    def _read(self, path: Path) -> None:
        suffix, an_images_own = path.suffix.lower(), self._index.find(path, steps(path.name))
        prose = suffix == ".txt" and not an_images_own and not _starts_like_yolo(self._root / path)
        if prose or suffix not in label_files.SUFFIXES:
            self._unread.append(path)
            return
        try:
            for names, drawing in self._entries(path):
                if labels := self._labels_for(path, names, bool(drawing.shapes or drawing.fault)):
                    labels.drawings[path] = drawing
        except ForeignFileError:
            if an_images_own:
                raise
            self._unread.append(path)

    def _check(self, brushed: list[Path]) -> None:
        if not self.images:
            raise DataError(f"{self._root}: holds no photographs")
        if self._orphans:
            raise DataError(
                f"these labels have no image, and their cracks would be lost: {examples(self._orphans)}. "
                "Add the images, or leave the labels out with --skip. If they are not masks, use --masks"
            )
        if brushed and not any(labels.drawings for labels in self.images.values()):
            raise DataError(
                f"{examples(brushed)}: Label Studio's PNG masks do not name their images; export it as JSON"
            )
        if unread := [*self._unread, *brushed]:
            say(f"note: these files are not read: {examples(unread)}")
