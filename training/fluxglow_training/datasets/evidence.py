"""Which imported images are marked, and which are sound. Sound needs evidence that somebody looked."""

import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from fluxglow.domain.errors import DataError
from fluxglow.domain.text import printable
from fluxglow.runtime.progress import say
from fluxglow_training.datasets import contents, naming
from fluxglow_training.datasets.crack_labels import EVERY_LABEL
from fluxglow_training.datasets.discovery import Discovery, Labels, examples
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.shapes import PARTIAL_EXPORT, ImageShapes
from fluxglow_training.datasets.words import name_says_cracked, says_cracked, says_sound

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


def _counts(drawing: ImageShapes, cracks: Collection[str]) -> bool:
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


def _doubts_in_names(found: Discovery, silent: Sequence[Path]) -> Iterator[str]:
    """A word that every image's path has, as the data set's own name may, tells nothing."""
    shared = set.intersection(*(set(image.parent.parts) for image in found.images))
    names_tell = not all(name_says_cracked(image.stem) for image in found.images)
    for image in silent:
        if folder := next((name for name in set(image.parent.parts) - shared if says_cracked(name)), None):
            yield f"{image} lies in the folder {folder}"
        if names_tell and name_says_cracked(image.stem):
            yield f"{image} is named as cracked"


def _doubts_in_labels(found: Discovery, silent: Sequence[Path]) -> Iterator[str]:
    for image in silent:
        for path, drawing in found.images[image].drawings.items():
            if drawing.unknown_tags:
                yield f"{path} gives {image} the tag {drawing.unknown_tags[0][:40]!r}, which may mean a crack"
            if drawing.unread:
                yield f"{path} has {drawing.unread} for {image}"
            if drawing.blank == "partial":
                yield f"{PARTIAL_EXPORT}, so {image} may be cracked; export it as JSON"
    drawn = [each for labels in found.images.values() for each in labels.drawings.values() if each.marked]
    if drawn and all(each.by_model for each in drawn):
        yield "a model drew all the shapes, and may have missed a crack"


def _doubts_in_skipped(found: Discovery, silent: Sequence[Path]) -> Iterator[str]:
    stems, unlabelled = {naming.stem(image.name): image for image in silent}, set(silent)
    for image in (image for image in silent if image in found.set_aside):
        yield f"{found.set_aside[image]} may be for {image}, and not for the skipped image of that name"
    for path in (path for path in found.with_role("skipped") if not naming.is_photograph(path)):
        if naming.is_picture(path) or contents.holds_shapes(found.root / path):
            if (owner := found.image_of(path)) is None or owner in unlabelled:
                yield f"{path} is skipped, but may hold the cracks of {owner or 'an image of another name'}"
        elif named := contents.stems_named_by(found.root / path, stems.keys()):
            yield f"{path} is skipped, but may hold the cracks of {stems[min(named)]}"


def _doubts(found: Discovery, silent: Sequence[Path]) -> Iterator[str]:
    """The signs that images without a label are cracked."""
    for source in (_doubts_in_labels, _doubts_in_skipped, _doubts_in_names):
        yield from source(found, silent)


def check_tags(found: Discovery, uncracked: Iterable[Path], sound: Sequence[str]) -> None:
    """A blank mask, or a shape of another class, does not outweigh a tag that may mean a crack."""
    for image in (image for image in uncracked if not naming.matches(image, sound)):
        for path, drawing in found.images[image].drawings.items():
            for tag in (
                tag for tag in drawing.tags if not says_sound(tag) and folded(tag) not in map(folded, sound)
            ):
                raise DataError(
                    printable(
                        f"{path} gives {image} the tag {tag[:40]!r}, but no crack is drawn on it. Draw it; "
                        f"or, only if the tag does not mean a crack, add --sound {shlex.quote(tag[:200])}"
                    )
                )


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
