"""Which imported images are marked, and which are sound. Sound needs evidence that somebody looked."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fluxglow.errors import DataError
from fluxglow.progress import say
from fluxglow.text import printable
from fluxglow_training.datasets import contents, naming
from fluxglow_training.datasets.crack_labels import EVERY_LABEL
from fluxglow_training.datasets.discovery import Discovery, Labels, examples
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.shapes import PARTIAL_EXPORT, Drawing
from fluxglow_training.datasets.words import says_cracked, says_sound

Unlabelled = Literal["refuse", "skip", "sound"]

_REMEDY = (
    "Label them, or leave them out with --unlabelled skip. "
    "Name those that an inspector has found sound with --sound and their folder, name or tag"
)


@dataclass(frozen=True)
class Selection:
    labels: dict[Path, list[Path]]  # each image that is taken, and the files that mark it
    stated_sound: list[Path]  # those that are sound on the user's word alone
    unlabelled: list[Path]  # those that are left out, or are taken as sound, for having no label


def _counts(drawing: Drawing, cracks: Collection[str]) -> bool:
    """A model's unchecked shapes of other classes do not show that there is no crack."""
    if (
        drawing.by_model
        and cracks
        and EVERY_LABEL not in cracks
        and not (drawing.fault or drawing.tagged_cracked)
    ):
        return any(folded(shape.label) in cracks for shape in drawing.shapes)
    return drawing.marked


def _called_sound(labels: Labels, sound_tags: Collection[str]) -> bool:
    """One file's word is not enough while another has a tag that may be the plant's word for a crack."""
    drawings = labels.drawings.values()
    tags = {folded(tag) for drawing in drawings for tag in drawing.unknown_tags}
    return tags.issubset(sound_tags) and (bool(tags) or any(each.blank == "sound" for each in drawings))


def select(
    found: Discovery, unlabelled: Unlabelled, sound: Sequence[str], cracks: Sequence[str]
) -> Selection:
    chosen, tags = set(map(folded, cracks)), set(map(folded, sound))
    # A mask speaks for itself, even if it is blank.
    files = {
        image: [*own.masks, *(path for path, each in own.drawings.items() if _counts(each, chosen))]
        for image, own in found.images.items()
    }
    bare = [image for image, own in found.images.items() if not (files[image] or _called_sound(own, tags))]
    if painted := next((image for image in bare if contents.looks_painted(found.root / image)), None):
        raise DataError(
            printable(f"{painted} looks like a mask; name the masks, as in --masks '{{image}}-painted.png'")
        )
    silent = [image for image in bare if not naming.matches(image, sound)]
    if silent and unlabelled == "refuse":
        raise DataError(
            f"{len(silent)} of {len(files)} images have no label, or an empty one that does not show that "
            f"anybody looked: {examples(silent)}. {_first_doubt(found, silent)}{_REMEDY}{_example(silent)}"
        )
    left_out = set(silent if unlabelled == "skip" else ())
    if len(left_out) == len(files):
        raise DataError("no image has a label")
    taken = {image: own for image, own in files.items() if image not in left_out}
    return Selection(taken, [image for image in bare if image in taken], silent)


def _example(silent: Sequence[Path]) -> str:
    folder = next((name for image in silent for name in image.parent.parts if says_sound(name)), None)
    return printable(f", as in --sound {shlex.quote(folder)}") if folder else ""


def _doubts(found: Discovery, silent: Sequence[Path]) -> Iterator[str]:
    """The signs that images without a label are cracked."""
    shared = set.intersection(*(set(image.parent.parts) for image in found.images))
    for image in silent:
        if folder := next((name for name in set(image.parent.parts) - shared if says_cracked(name)), None):
            yield f"{image} lies in the folder {folder}"
        if label := found.set_aside.get(image):
            yield f"{label} may hold the cracks of {image}, and not of the skipped image of that name"
        for path, drawing in found.images[image].drawings.items():
            if drawing.unknown_tags:
                yield f"{path} gives {image} the tag {drawing.unknown_tags[0][:40]!r}, which may mean a crack"
            if drawing.unread:
                yield f"{path} has {drawing.unread} for {image}"
            if drawing.blank == "partial":
                yield f"{PARTIAL_EXPORT}, so {image} may be cracked; export it as JSON"
    stems = {naming.stem(image.name): image for image in silent}
    for path in found.with_role("skipped"):
        if not naming.is_photograph(path) and (named := _named_by(found.root, path, stems.keys())):
            yield f"{path} is skipped, but may hold the cracks of {stems[min(named)]}"


def _named_by(root: Path, path: Path, stems: Collection[str]) -> set[str]:
    if naming.is_picture(path):
        return set(naming.mask_stems(path, ())).intersection(stems)
    return contents.stems_named_by(root / path, set(stems))


def _first_doubt(found: Discovery, silent: Sequence[Path]) -> str:
    doubt = next(_doubts(found, silent), None)
    return printable(f"Note that {doubt}. ") if doubt else ""


def settle_unlabelled(found: Discovery, silent: Sequence[Path], unlabelled: Unlabelled) -> None:
    """Says what becomes of them. They are not taken as sound wholesale against any sign of a crack."""
    if silent and unlabelled == "sound" and (doubt := next(_doubts(found, silent), None)):
        raise DataError(
            printable(f"the images with no label cannot all be taken as sound: {doubt}. {_REMEDY}")
        )
    if silent:
        done = "taken as sound" if unlabelled == "sound" else "left out"
        say(f"Images with no label are {done} ({len(silent)}): {examples(silent)}")
