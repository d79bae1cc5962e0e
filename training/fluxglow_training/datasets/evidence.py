"""Which imported images are marked, and which are sound. Sound needs evidence that somebody looked."""

import re
import shlex
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Literal

from fluxglow.domain.errors import DataError
from fluxglow.domain.text import counted, printable
from fluxglow.imaging.decode import RAW_SUFFIXES
from fluxglow.runtime.progress import say
from fluxglow_training.datasets import contents, naming
from fluxglow_training.datasets.crack_labels import EVERY_LABEL
from fluxglow_training.datasets.discovery import Discovery, Labels, examples
from fluxglow_training.datasets.folder import LABELS
from fluxglow_training.datasets.paths import folded, steps
from fluxglow_training.datasets.preview import OVERLAY_SUFFIX
from fluxglow_training.datasets.shapes import PARTIAL_EXPORT, ImageShapes
from fluxglow_training.datasets.words import name_says_cracked, says_sound

Unlabelled = Literal["refuse", "skip", "sound"]

_MASK_GROUND = 0.75  # of a mask is of one level, even where JPEG or a soft brush has blurred it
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
    """Shapes of other classes do not show that there is no crack, if a model drew them or more is missing."""
    if (
        (drawing.by_model or drawing.unread or drawing.blank == "partial")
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
    _check_sweep(found, [image for image in bare if naming.matches(image, sound)], sound)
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


def _check_sweep(found: Discovery, stated: Sequence[Path], sound: Sequence[str]) -> None:
    """A wildcard, or the name of an outer folder, must not take in an image that shows signs of a crack."""
    exact = [each for pattern in sound if not re.search(r"[*?[]", each := pattern.removesuffix("/*"))]
    ends = {steps(each)[-1] for each in exact if steps(each)}
    swept = [
        image
        for image in stated
        if not (naming.matches(image, exact) and ends.intersection(steps(str(image))[-2:]))
    ]
    tags = set(map(folded, sound))
    if doubt := next(chain(_doubts_in_names(found, swept), _doubts_in_marks(found, swept, tags)), None):
        raise DataError(
            printable(
                f"--sound takes in an image that may be cracked: {doubt}. Give a narrower pattern; "
                "or, only if the image is sound, add --sound with its own name or that of its own folder"
            )
        )


def _example(silent: Sequence[Path]) -> str:
    folder = next((name for image in silent for name in image.parent.parts if says_sound(name)), None)
    return printable(f", as in --sound {shlex.quote(folder)}") if folder else ""


def _doubts_in_names(found: Discovery, silent: Sequence[Path]) -> Iterator[str]:
    """A word that every image's path has, as the data set's own name may, tells nothing."""
    shared = set.intersection(*(set(image.parent.parts) for image in found.images))
    names_tell = not all(name_says_cracked(image.stem) for image in found.images)
    for image in silent:
        if folder := next(filter(name_says_cracked, sorted(set(image.parent.parts) - shared)), None):
            yield f"{image} lies in the folder {folder}"
        elif names_tell and name_says_cracked(image.stem):
            yield f"{image} is named as cracked"


def _doubts_in_marks(found: Discovery, silent: Sequence[Path], sound_tags: Collection[str]) -> Iterator[str]:
    for image in silent:
        for path, drawing in found.images[image].drawings.items():
            for tag in (tag for tag in drawing.unknown_tags if folded(tag) not in sound_tags):
                yield f"{path} gives {image} the tag {tag[:40]!r}, which may mean a crack"
            if drawing.unread:
                yield f"{path} has {drawing.unread} for {image}"


def _doubts_in_labels(found: Discovery, silent: Sequence[Path]) -> Iterator[str]:
    yield from _doubts_in_marks(found, silent, ())
    for image in silent:
        if any(drawing.blank == "partial" for drawing in found.images[image].drawings.values()):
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


def _doubts_in_unread(found: Discovery, silent: Sequence[Path]) -> Iterator[str]:
    """Previews, illustrations and earlier tables repeat labels. Where they have more, a label is missing."""
    unlabelled = set(silent)
    for path in (*found.with_role("preview"), *found.with_role("illustration")):
        owner = found.image_of(path)
        if path.name.endswith(OVERLAY_SUFFIX) or Path(path.stem).suffix.lower() in RAW_SUFFIXES:
            continue
        if (owner is None or owner in unlabelled) and contents.shows_marks(found.root / path):
            yield f"{path} is not read, but may hold the cracks of {owner or 'an image of another name'}"
    for path in (path for path in found.with_role("note") if folded(path.name) in LABELS):
        flawed = contents.flawed_in_table(found.root / path) or set()
        for image in (image for image in silent if (found.root / image).resolve() in flawed):
            yield f"{path} has a label for {image}"


def _doubts_in_subsets(found: Discovery, silent: Sequence[Path]) -> Iterator[str]:
    """Published data sets often hold back the labels of a whole subset."""
    labelled = {naming.subset(image) for image, own in found.images.items() if own.masks or own.drawings}
    for image in silent if labelled - {None} else ():
        if (subset := naming.subset(image)) not in {None, *labelled} and not any(
            map(says_sound, image.parts)
        ):
            yield f"no image of the subset {subset}, such as {image}, has a label"


def _doubts_in_pictures(found: Discovery, silent: Sequence[Path]) -> Iterator[str]:
    """A mask with a name of the user's own passes for a photograph, and leaves its image with no label."""
    ground = cache(lambda image: contents.ground_share(found.root / image))
    by_stem: dict[str, list[Path]] = {}
    for image in found.images:
        by_stem.setdefault(naming.stem(image.name), []).append(image)
    for picture in (each for each in silent if each.suffix.lower() not in RAW_SUFFIXES):
        for image in (each for stem in naming.inner_stems(picture) for each in by_stem.get(stem, ())):
            if image != picture and ground(picture) > _MASK_GROUND and ground(image) < 0.5:
                yield f"{picture} may be the mask of {image}; if so, name the masks with --masks"


def _doubts(found: Discovery, silent: Sequence[Path]) -> Iterator[str]:
    """The signs that images without a label are cracked."""
    for source in (
        _doubts_in_labels,
        _doubts_in_skipped,
        _doubts_in_unread,
        _doubts_in_names,
        _doubts_in_subsets,
        _doubts_in_pictures,
    ):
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


def warn_of_names(found: Discovery, cracked: Iterable[Path], uncracked: Sequence[Path]) -> None:
    """Where a path and a label disagree. A cracked part has sound views too, so this is no error."""
    if misfiled := [image for image in cracked if any(map(says_sound, image.parent.parts))]:
        say(f"warning: cracks are marked on images in a folder of sound ones: {examples(misfiled)}")
    if doubts := list(_doubts_in_names(found, uncracked)):
        images = counted(len(doubts), "image")
        say(printable(f"warning: no crack is marked on {images} whose path suggests one: {doubts[0]}"))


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
