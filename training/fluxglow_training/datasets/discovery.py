"""Which files of a folder are images, which are labels, and which belong together."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from fluxglow.errors import DataError
from fluxglow.files import files_under
from fluxglow.imaging.decode import PHOTOGRAPH_SUFFIXES, RAW_SUFFIXES
from fluxglow.progress import say, track
from fluxglow.text import printable
from fluxglow_training.datasets import contents, label_files, naming
from fluxglow_training.datasets.folder import FACTS, LABELS
from fluxglow_training.datasets.formats.yolo import YoloShapes
from fluxglow_training.datasets.label_files import ForeignFileError, LabelFile
from fluxglow_training.datasets.legend import CVAT_LEGEND, is_legend, read_legend
from fluxglow_training.datasets.paint import Paint
from fluxglow_training.datasets.paths import folded, steps
from fluxglow_training.datasets.preview import MASK_SUFFIX, OVERLAY_SUFFIX
from fluxglow_training.datasets.shapes import Drawing

_BRUSH_EXPORT = re.compile(r"task-\d+-.*-\d+")  # Label Studio's PNGs, whose names do not tell their image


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


def examples(paths: Sequence[Path]) -> str:
    more = f" and {len(paths) - 3} more" if len(paths) > 3 else ""
    return printable(", ".join(map(str, paths[:3])) + more)


def _without_previews(files: list[Path]) -> list[Path]:
    """What `dataset preview` wrote is neither an image nor a label."""
    overlays = {path for path in files if path.name.endswith(OVERLAY_SUFFIX)}
    masks = {path.with_name(path.name.replace(OVERLAY_SUFFIX, MASK_SUFFIX)) for path in overlays}
    developed = {f"{path.name}.png" for path in files if path.suffix.lower() in RAW_SUFFIXES}
    return [path for path in files if not (path in overlays or path in masks or path.name in developed)]


def _with_words(names: Collection[str]) -> set[str]:
    """`train_masks` goes with `train_images`."""
    return {*names, *(word for name in names for word in re.findall(r"[^\W_]+", name))}


class _Index:
    """Finds the image that a label is for, by name and then by the folders that they share."""

    def __init__(self, images: Iterable[Path]) -> None:
        self._folders = {image: set(steps(str(image.parent))) for image in images}
        every = {name for names in self._folders.values() for name in names}
        self._parts = {name for name in every if not naming.is_image_folder(name)}
        self._by_stem: dict[str, list[Path]] = {}
        self._by_alias: dict[str, list[Path]] = {}
        for image in self._folders:
            self._by_stem.setdefault(naming.stem(image.name), []).append(image)
            # A label that is called just `mask` has an empty stem, and is for the one image of its folder.
            for alias in (naming.uploaded(image.name), naming.bare_stem(image.name), str(image.parent / "*")):
                self._by_alias.setdefault(alias, []).append(image)

    def find(self, label: Path, stem: str, written: naming.Name = ()) -> Path | None:
        """`written` is the image's path as the label gives it."""
        alias = naming.as_upload(f"{stem}.png") if stem else str(label.parent / "*")
        # A label in the folder `blade-1` is not for an image that lies only in `blade-2`.
        own = self._parts.intersection(steps(str(label.parent)))
        hints = _with_words([*steps(str(label.with_suffix(""))), *written[:-1]])
        scores = {
            image: (
                len(hints & _with_words(folders)),
                image.parent == label.parent,
                (folded(image.name),) == written[-1:],
            )
            for image in self._by_stem.get(stem) or self._by_alias.get(alias) or []
            if own <= (folders := self._folders[image])
        }
        most = max(scores.values(), default=None)
        best = [image for image, score in scores.items() if score == most]
        if len(best) > 1:
            raise DataError(f"{label}: may be for {best[0]} or for {best[1]}; import each folder by itself")
        return best[0] if best else None


class Discovery:
    """The images of a folder, with their labels. Paths are relative to it."""

    def __init__(
        self, root: Path, masks: Sequence[str], skip: Sequence[str], yolo: YoloShapes | None
    ) -> None:
        every = _without_previews([path.relative_to(root) for path in files_under(root)])
        skipped = {path for path in every if naming.matches(path, skip)}
        files = [path for path in every if path not in skipped and folded(path.name) not in (*LABELS, FACTS)]
        self._root, self.legend = root, read_legend(root / path for path in files)
        self.yolo = yolo or ("boxes" if self.legend.poses else None)
        self._orphans: list[Path] = []
        self._unread: list[Path] = []
        pictures = [path for path in files if path.suffix.lower() in PHOTOGRAPH_SUFFIXES]
        photographs, painted = self._sorted(pictures, masks)
        self.images = {path: Labels() for path in photographs}
        self._index = _Index(photographs)
        self._skipped = _Index(path for path in skipped if path.suffix.lower() in PHOTOGRAPH_SUFFIXES)
        # CVAT may write a blank mask for an image that nobody opened.
        blanks_count = not any(path.name == CVAT_LEGEND for path in files)
        for path in painted:
            labels = self._labels_for(path, naming.mask_stems(path, masks))
            if labels and (blanks_count or Paint(root / path).classes):
                labels.masks.append(path)
        others = [path for path in files if path.suffix.lower() not in PHOTOGRAPH_SUFFIXES]
        for path in track([path for path in others if not is_legend(path)], "Reading labels"):
            self._read(path)
        self._check([path for path in pictures if _BRUSH_EXPORT.fullmatch(path.stem)])

    def _sorted(self, pictures: list[Path], masks: Sequence[str]) -> tuple[list[Path], list[Path]]:
        """The photographs, and the masks."""
        pictures = [p for p in pictures if not (_BRUSH_EXPORT.fullmatch(p.stem) or naming.is_illustration(p))]
        painted = (
            {path for path in pictures if naming.matches(path, masks)} if masks else self._masks(pictures)
        )
        photographs = [path for path in pictures if path not in painted]
        painted |= self._masks_beside(photographs)
        if not photographs:
            hint = f"; if {min(painted)} is one, name the real masks with --masks" if painted else ""
            raise DataError(printable(f"{self._root}: holds no photographs{hint}"))
        return [path for path in photographs if path not in painted], sorted(painted)

    def _masks(self, pictures: list[Path]) -> set[Path]:
        """By their names. But a folder of photographs may be called `crack-seg`, or a part `GT-17`."""
        named = {path for path in pictures if naming.is_mask(path)}
        others = {naming.stem(path.name) for path in pictures if path not in named}
        return {
            path
            for path in named
            if others.intersection(naming.mask_stems(path, ()))
            or contents.has_plain_ground(self._root / path)
        }

    def _masks_beside(self, pictures: list[Path]) -> set[Path]:
        """Of two pictures of one name, as `001.jpg` and `001.png`, one may be the other's mask."""
        namesakes: dict[Path, list[Path]] = {}
        for path in pictures:
            namesakes.setdefault(path.with_suffix(""), []).append(path)
        masks = set()
        for group in (group for group in namesakes.values() if len(group) > 1):
            masks |= {path for path in group if contents.mostly_black(self._root / path)}
            if len(set(group) - masks) != 1:
                raise DataError(
                    f"{examples(group)} may be one photograph in two formats; keep the kind that the station "
                    f"will get, with --skip '*{group[0].suffix}' or the like, or name the masks with --masks"
                )
        return masks

    def _labels_for(
        self, label: Path, stems: Sequence[str], written: naming.Name = (), marked: bool = True
    ) -> Labels | None:
        for stem in stems:
            if image := self._index.find(label, stem, written):
                return self.images[image]
        if marked and not any(self._skipped.find(label, stem, written) for stem in stems):
            other = written and naming.stem(written[-1]) != naming.stem(label.name)
            self._orphans.append(Path(f"{label} ({written[-1]})") if other else label)
        return None

    def _read(self, path: Path) -> None:
        suffix, own_stem = path.suffix.lower(), naming.stem(path.name)
        if suffix not in label_files.SUFFIXES:
            self._unread.append(path)
            return
        an_images_own = self._index.find(path, own_stem)
        if suffix == ".txt" and not an_images_own and not contents.starts_like_yolo(self._root / path):
            return  # a list of images, or a readme
        try:
            entries = LabelFile(self._root / path, self.yolo).entries
        except ForeignFileError:
            if an_images_own:
                raise
            self._unread.append(path)
            return
        for written, drawing in entries:
            stems = [naming.stem(name) for name in written[-1:]]
            if len(entries) == 1 and (drawing.shapes or not written):
                stems.insert(0, own_stem)  # tools go by the file's name, which may have changed since
            elif len(entries) == 1 and an_images_own and stems != [own_stem]:
                continue  # it is empty, and does not tell which of two images is sound
            if labels := self._labels_for(path, stems, written, bool(drawing.shapes or drawing.fault)):
                labels.drawings[path] = drawing

    def _check(self, brushed: list[Path]) -> None:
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

    def check_unlabelled(self, images: Sequence[Path]) -> None:
        """Refuses them if they seem to have labels of an unknown kind, or in an unknown place."""
        if painted := next((path for path in images if contents.looks_painted(self._root / path)), None):
            raise DataError(
                printable(f"{painted} looks like a mask; name the masks with --masks, or use --skip")
            )
        stems = {naming.stem(image.name) for image in images}
        for path in self._unread if stems else ():
            if not stems.isdisjoint(contents.stems_named_by(self._root / path)):
                raise DataError(
                    f"{examples([path])} may hold the cracks of an image that has no label. Export "
                    "them as LabelMe, CVAT, COCO, YOLO, VOC or Label Studio, or leave it out with --skip"
                )
