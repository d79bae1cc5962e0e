"""Placing every file of a folder: as an image, as a label of one, or as something that holds no labels."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from fluxglow.domain.errors import DataError
from fluxglow.domain.text import printable
from fluxglow.imaging.decode import RAW_SUFFIXES
from fluxglow.runtime.files import files_under, is_clutter
from fluxglow.runtime.progress import track
from fluxglow_training.datasets import contents, label_files, naming
from fluxglow_training.datasets.folder import FACTS
from fluxglow_training.datasets.formats.yolo import YoloShapes
from fluxglow_training.datasets.label_files import ForeignFileError, LabelFile, shared_ending
from fluxglow_training.datasets.legend import CVAT_LEGENDS, read_legend
from fluxglow_training.datasets.matching import ImageIndex, check_one_kind
from fluxglow_training.datasets.paint import Paint
from fluxglow_training.datasets.paths import folded, steps
from fluxglow_training.datasets.preview import MASK_SUFFIX, OVERLAY_SUFFIX
from fluxglow_training.datasets.shapes import ImageShapes

# Label Studio's PNGs, whose names do not tell their image.
_BRUSH_EXPORT = re.compile(r"task-\d+-(annotation|completion)-.*")


@dataclass
class Labels:
    """What was found for one image."""

    masks: list[Path] = field(default_factory=list)
    drawings: dict[Path, ImageShapes] = field(default_factory=dict)
    part_mask: Path | None = None


def examples(paths: Iterable[object]) -> str:
    names = list(map(str, paths))
    return printable(", ".join(names[:3]) + (f" and {len(names) - 3} more" if len(names) > 3 else ""))


def _previews(files: list[Path]) -> set[Path]:
    """What `dataset preview` wrote is neither an image nor a label."""
    overlays = {path for path in files if path.name.endswith(OVERLAY_SUFFIX)}
    masks = {path.with_name(path.name.replace(OVERLAY_SUFFIX, MASK_SUFFIX)) for path in overlays}
    developed = {f"{path.name}.png" for path in files if path.suffix.lower() in RAW_SUFFIXES}
    return {path for path in files if path in overlays or path in masks or path.name in developed}


def _passed_over(root: Path) -> Iterator[Path]:
    """Hidden files and folders, and those that are named as a file server's, that may be images or labels."""
    for parent, folders, names in os.walk(root):
        hidden = [name for name in folders if is_clutter(name, folder=True)]
        folders[:] = sorted(set(folders).difference(hidden))
        hidden += [
            name
            for name in names
            if is_clutter(name, folder=False)
            and not name.startswith("._")  # macOS keeps such a file beside each of the user's
            and (naming.is_picture(Path(name)) or name.lower().endswith(label_files.SUFFIXES))
        ]
        yield from (Path(parent, name).relative_to(root) for name in sorted(hidden))


class Discovery:
    """The images of a folder, with their labels. Paths are relative to it.

    Raises `DataError` unless every file, and every marked entry of a label file, has been placed.
    """

    def __init__(
        self,
        root: Path,
        masks: Sequence[str],
        skip: Sequence[str],
        yolo: YoloShapes | None,
        parts: Sequence[str],
    ) -> None:
        self.root = root
        self.roles: dict[Path, str] = {}
        self.set_aside: dict[Path, Path] = {}  # for an image, a label of its name that went to a skipped one
        self._orphans: list[str] = []
        self._files = [path.relative_to(root) for path in files_under(root)]
        self.passed_over = list(_passed_over(root))
        self._place(_previews(self._files), "preview")
        self._place((path for path in self._unplaced() if naming.matches(path, skip)), "skipped")
        self._place((path for path in self._unplaced() if folded(str(path)) == FACTS), "settings file")
        self._place(filter(naming.is_illustration, self._unplaced()), "illustration")
        self.legend = read_legend(root / path for path in self._unplaced())
        self._place((path.relative_to(root) for path in self.legend.files), "legend")
        self.yolo = yolo or ("boxes" if self.legend.poses else None)
        brushed = [path for path in self._unplaced() if _BRUSH_EXPORT.fullmatch(path.stem)]
        self._place(brushed, "illustration")
        outlines = [
            path for path in self._unplaced() if naming.is_picture(path) and naming.matches(path, parts)
        ]
        self._place(outlines, "part mask")
        self._sort_pictures(masks)
        self.images = {path: Labels() for path in self.with_role("photograph")}
        skipped = [path for path in self.with_role("skipped") if naming.is_photograph(path)]
        self._index = ImageIndex(self.images, skipped)
        self._add_masks(masks)
        for mask, image in self._index.match_masks(outlines, parts).items():
            if labels := self._labels_of(image, mask, str(mask), marked=image is None):
                if labels.part_mask:
                    raise DataError(printable(f"{image} has two part masks, {labels.part_mask} and {mask}"))
                labels.part_mask = mask
        for path in track(self._unplaced(), "Reading labels"):
            self._read(path)
        stems = {naming.stem(image.name) for image in self.images}
        self._place(
            [path for path in self._unplaced() if contents.holds_no_labels(root / path, stems)], "note"
        )
        self._check(brushed)

    def _place(self, paths: Iterable[Path], role: str) -> None:
        self.roles |= dict.fromkeys(paths, role)

    def _unplaced(self) -> list[Path]:
        return [path for path in self._files if path not in self.roles]

    def with_role(self, role: str) -> list[Path]:
        return [path for path in self._files if self.roles.get(path) == role]

    def _sort_pictures(self, patterns: Sequence[str]) -> None:
        pictures = list(filter(naming.is_picture, self._unplaced()))
        masks = {p for p in pictures if naming.matches(p, patterns)} if patterns else self._masks(pictures)
        photographs = [path for path in pictures if path not in masks]
        if not photographs:
            hint = f"; if {min(masks)} is one, name the real masks with --masks" if masks else ""
            raise DataError(printable(f"{self.root}: holds no photographs{hint}"))
        self._place(photographs, "photograph")
        self._place(masks | self._masks_beside(photographs), "mask")

    def _masks(self, pictures: list[Path]) -> set[Path]:
        """By their names. But a folder of photographs may be called `crack-seg`, or a part `GT-17`."""
        named = {path for path in pictures if naming.is_mask(path)}
        others = {naming.stem(path.name) for path in pictures if path not in named}
        return {
            path
            for path in named
            if others.intersection(naming.mask_stems(path, ())) or contents.has_plain_ground(self.root / path)
        }

    def _masks_beside(self, pictures: list[Path]) -> set[Path]:
        """Of two pictures of one name, as `001.jpg` and `001.png`, one may be the other's mask."""
        namesakes: dict[Path, list[Path]] = {}
        for path in pictures:
            namesakes.setdefault(path.with_suffix(""), []).append(path)
        masks = set()
        for group in (group for group in namesakes.values() if len(group) > 1):
            masks |= {path for path in group if contents.mostly_black(self.root / path)}
            if len(set(group) - masks) != 1:
                raise DataError(
                    f"{examples(group)} may be one photograph in two formats; keep the kind that the station "
                    f"will get, with --skip '*{group[0].suffix}' or the like, or name the masks with --masks"
                )
        return masks

    def _labels_of(self, image: Path | None, label: Path, name: str, marked: bool) -> Labels | None:
        """Takes note of a `marked` label that has no image, or whose image is skipped."""
        if marked and image is None:
            self._orphans.append(name)
        elif marked and image and image not in self.images:
            self.set_aside |= dict.fromkeys(self._index.namesakes(naming.stem(image.name)), label)
        return self.images.get(image) if image else None

    def _add_masks(self, patterns: Sequence[str]) -> None:
        # CVAT may write a blank mask for an image that nobody opened.
        blanks_count = not any(path.name in CVAT_LEGENDS for path in self._files)
        for mask, image in self._index.match_masks(self.with_role("mask"), patterns).items():
            labels = self._labels_of(image, mask, str(mask), marked=True)
            if labels and (blanks_count or Paint(self.root / mask).classes):
                labels.masks.append(mask)
        if not patterns:
            images = {mask: image for image, labels in self.images.items() for mask in labels.masks}
            check_one_kind(images, lambda mask: bool(Paint(self.root / mask).classes))

    def _read(self, path: Path) -> None:
        suffix, own_stem = path.suffix.lower(), naming.stem(path.name)
        if suffix not in label_files.SUFFIXES:
            return
        an_images_own = self._index.find(path, [own_stem]) in self.images
        named = an_images_own or self._index.namesakes(own_stem)
        if suffix == ".txt" and not (named or contents.starts_like_yolo(self.root / path)):
            return
        try:
            entries = LabelFile(self.root / path, self.yolo).entries
        except ForeignFileError:
            if an_images_own:
                raise
            return
        self._place([path], "label file")
        claims: dict[Path, list[tuple[naming.Name, ImageShapes]]] = {}
        for written, drawing in entries:
            stems = [naming.stem(name) for name in written[-1:]]
            if len(entries) == 1 and (drawing.marked or not written):
                stems.insert(0, own_stem)  # tools go by the file's name, which may have changed since
            elif len(entries) == 1 and an_images_own and stems != [own_stem]:
                continue  # it is empty, and does not tell which of two images is sound
            image = self._index.find(path, stems, written)
            if self._labels_of(image, path, _entry_name(path, written), drawing.marked) and image:
                claims.setdefault(image, []).append((written, drawing))
        for image, own in claims.items():
            self.images[image].drawings[path] = self._one_of(own, path, image)

    def _one_of(self, claims: list[tuple[naming.Name, ImageShapes]], path: Path, image: Path) -> ImageShapes:
        """Of a file's entries that have an image's name, the one whose path is most like the image's."""
        fits = [shared_ending(written, steps(str(image))) for written, _ in claims]
        best = [drawing for (_, drawing), fit in zip(claims, fits, strict=True) if fit == max(fits)]
        if len(best) > 1 and any(drawing.marked for drawing in best):
            raise DataError(printable(f"{path}: has {len(best)} entries for {image}; merge them in the tool"))
        self._orphans += [_entry_name(path, name) for name, d in claims if d.marked and d is not best[0]]
        return best[0]

    def image_of(self, label: Path) -> Path | None:
        """The image, skipped or not, that a label file or mask is named for."""
        with suppress(DataError):
            return self._index.find(label, naming.mask_stems(label, ()))
        return None

    def _check(self, brushed: list[Path]) -> None:
        for image, labels in self.images.items():
            # An image that has labels in its own subset is not the one that another subset's labels mean.
            subsets = {path: naming.subset(path) for path in (*labels.masks, *labels.drawings)}
            if (own := naming.subset(image)) and own in subsets.values():
                self._orphans += [
                    f"{path} ({image.name})" for path, of in subsets.items() if of not in (own, None)
                ]
        if self._orphans:
            raise DataError(
                f"these labels have no image, and their cracks would be lost: {examples(self._orphans)}. "
                "Add the images. If masks are named in a way of their own, give it, as in "
                "--masks '{image}-painted.png'. Use --skip only for labels of images that are not here"
            )
        if brushed and not any(labels.drawings for labels in self.images.values()):
            raise DataError(
                f"{examples(brushed)}: Label Studio's PNG masks do not name their images; export it as JSON"
            )
        if unplaced := self._unplaced():
            raise DataError(
                f"{examples(unplaced)} may hold the cracks, and cannot be read as an image or a label. "
                "Export labels as masks, LabelMe, CVAT, COCO, YOLO, VOC or Label Studio. "
                "Leave out a file that holds none with --skip"
            )


def _entry_name(path: Path, written: naming.Name) -> str:
    other = written and naming.stem(written[-1]) != naming.stem(path.name)
    return f"{path} ({'/'.join(written[-2:])})" if other else str(path)
