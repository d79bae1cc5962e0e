"""Which image a label is for."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from fluxglow.domain.errors import DataError
from fluxglow.domain.text import printable
from fluxglow_training.datasets import naming
from fluxglow_training.datasets.paths import folded, steps
from fluxglow_training.datasets.words import says_of_cracks


def _with_words(names: Collection[str]) -> set[str]:
    """`train_masks` goes with `train_images`."""
    return {*names, *(word for name in names for word in re.findall(r"[^\W_]+", name))}


class ImageIndex:
    """Finds an image by its name, and then by the folders that it shares with the label.

    The `skipped` images are known too, so that their labels do not go to another image of the same name.
    """

    def __init__(self, images: Collection[Path], skipped: Iterable[Path] = ()) -> None:
        self._kept = set(images)
        self._folders = {image: set(steps(str(image.parent))) for image in (*images, *skipped)}
        every = {name for image in images for name in self._folders[image]}
        self._parts = {name for name in every if not naming.is_image_folder(name)}
        self._by_stem: dict[str, list[Path]] = {}
        self._by_alias: dict[str, list[Path]] = {}
        for image in self._folders:
            self._by_stem.setdefault(naming.stem(image.name), []).append(image)
            # A label that is called just `mask` has an empty stem, and is for the one image of its folder.
            for alias in (naming.uploaded(image.name), naming.bare_stem(image.name), str(image.parent / "*")):
                self._by_alias.setdefault(alias, []).append(image)

    def namesakes(self, stem: str) -> list[Path]:
        return self._by_stem.get(stem, [])

    def _best(self, label: Path, stem: str, written: naming.Name) -> list[Path]:
        alias = naming.as_upload(f"{stem}.png") if stem else str(label.parent / "*")
        # A label in the folder `blade-1` is not for an image that lies only in `blade-2`.
        own = self._parts.intersection(steps(str(label.parent)))
        hints = _with_words([*steps(str(label.with_suffix(""))), *written[:-1]])
        scores = {
            image: (
                len(hints & _with_words(folders)),
                image.parent == label.parent,
                image in self._kept,
                (folded(image.name),) == written[-1:],
            )
            for image in self.namesakes(stem) or self._by_alias.get(alias) or []
            if own <= (folders := self._folders[image])
        }
        most = max(scores.values(), default=None)
        return [image for image, score in scores.items() if score == most]

    def find(self, label: Path, stems: Iterable[str], written: naming.Name = ()) -> Path | None:
        """By the first of the `stems` that an image has. `written` is its path as the label gives it."""
        best = next(filter(None, (self._best(label, stem, written) for stem in stems)), [])
        if len(best) > 1 and best[0] in self._kept:
            raise DataError(
                printable(
                    f"{label}: may be for {best[0]} or for {best[1]}; give the images different names, "
                    "or put their labels in folders that are named as theirs"
                )
            )
        return best[0] if best else None

    def _named_by_folder(self, mask: Path) -> Path | None:
        """The image after which a folder of the mask is named, as `17` in `masks/17/0.png`."""
        names = [name for name in steps(str(mask.parent))[::-1] if self.namesakes(naming.stem(f"{name}.png"))]
        return self.find(mask, [naming.stem(f"{name}.png") for name in names])

    def match_masks(self, masks: Sequence[Path], patterns: Sequence[str]) -> dict[Path, Path | None]:
        """Masks are named for their images, or lie in folders that are. All of them go by one rule."""
        stated = {mask: stem for mask in masks if (stem := naming.stated_image(mask, patterns))}
        found = {mask: self.find(mask, [stem]) for mask, stem in stated.items()}
        rest = [mask for mask in masks if mask not in stated]
        by_folder = {mask: self._named_by_folder(mask) for mask in rest}
        if not (rest and all(by_folder.values())):
            return found | {mask: self.find(mask, naming.mask_stems(mask, patterns)) for mask in rest}
        named = {mask: [s for s in naming.mask_stems(mask, patterns) if self.namesakes(s)] for mask in rest}
        if not all(named.values()):
            return found | by_folder
        by_name = {mask: self.find(mask, stems) for mask, stems in named.items()}
        # A folder that also holds images is a part's, whatever it is called.
        if by_name == by_folder or all(folded(mask.parent.name) in self._parts for mask in rest):
            return found | by_name
        if _count_up(rest) and len(set(by_folder.values())) > len(set(by_name.values())):
            return found | by_folder
        mask = next(mask for mask in rest if by_name[mask] != by_folder[mask])
        above = mask.parent.parent
        raise DataError(
            printable(
                f"{mask}: may be for {by_name[mask]}, by its name, or for {by_folder[mask]}, by its folder. "
                f"Say which, with --masks '{above}/*/{{image}}' or --masks '{above}/{{image}}/*'"
            )
        )


def _count_up(masks: Iterable[Path]) -> bool:
    """Whether each folder's masks are numbered in turn, from 0 or 1."""
    numbers: dict[Path, list[int]] = {}
    for mask in masks:
        numbers.setdefault(mask.parent, []).append(int(mask.stem) if mask.stem.isdecimal() else -1)
    return all(min(own) in (0, 1) and max(own) - min(own) + 1 == len(own) for own in numbers.values())


def _kind_of_mask(mask: Path, image: Path) -> str:
    """What its path says beyond its image's name, but for numbers and codes, which only count masks."""
    stem = rf"(?<![^\W_]){re.escape(naming.stem(image.name))}(?![^\W_])"
    text = re.sub(stem, "", folded(mask.with_suffix("").as_posix()))
    return " ".join(filter(str.isalpha, re.findall(r"[^\W_]+", text)))


def check_one_kind(images: Mapping[Path, Path], is_marked: Callable[[Path], bool]) -> None:
    """Masks of the whole part, or of other flaws, must not count as cracks. `images` has each mask's."""
    kinds = {mask: _kind_of_mask(mask, image) for mask, image in images.items()}
    first: dict[Path, Path] = {}
    pairs = [(first.setdefault(image, mask), mask) for mask, image in images.items()]
    # Where some masks are said to be of cracks, the others are of something else.
    if cracks := next(
        (mask for mask, kind in kinds.items() if says_of_cracks(kind) and is_marked(mask)), None
    ):
        pairs += [(cracks, mask) for mask, kind in kinds.items() if not says_of_cracks(kind)]
    unlike = (pair for pair in pairs if kinds[pair[0]] != kinds[pair[1]] and all(map(is_marked, pair[::-1])))
    if pair := next(unlike, None):
        raise DataError(
            printable(
                f"{pair[0]} and {pair[1]} may mark different things. Name all the masks of cracks with "
                "--masks and those of the part with --part-masks, and leave the others out with --skip"
            )
        )
