"""Which of the marks in a data set's label files are cracks."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

import numpy as np

from fluxglow.domain.errors import DataError
from fluxglow.domain.text import counted, printable
from fluxglow.runtime.progress import say, track
from fluxglow_training.datasets.paint import Paint, PaintClass
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.shapes import REMARKS, Attribute, ImageShapes
from fluxglow_training.datasets.words import may_mean_a_crack, name_says_cracked, says_of_cracks, says_sound

EVERY_LABEL = "*"  # in crack_labels
_WHITE = ("255", "65535")
_SHOWN = 20
_COLOUR = "#[0-9a-f]{6}"
_MASK_CLASS = rf"[1-9]\d*|{_COLOUR}"
_SAME_HUE = 0.97  # the cosine between two colours, as between pure red and a paint program's #ed1c24


class UnchosenLabelsError(DataError):
    """There are marks of several kinds, and it has not been said which of them are cracks.

    Only labels that are named like cracks are suggested, since any other may be the wrong one.
    """

    def __init__(self, place: Path, what: str, labels: Iterable[str]) -> None:
        self.what, self.labels = f"{place}: {what}", sorted(labels)[:_SHOWN]
        written = ", ".join(f'"{each}"' for each in _crack_like(self.labels) or ["LABEL"])
        remedy = f"list all that are cracks in dataset.toml, as in crack_labels = [{written}]"
        super().__init__(printable(f"{self.what} ({', '.join(self.labels)}); {remedy}"))

    def for_import(self, names: Mapping[str, str]) -> str:
        """With the classes' `names`, and options in place of dataset.toml."""
        labels = [names.get(label, label) for label in self.labels]
        options = " ".join(f"--crack-label {shlex.quote(each)}" for each in _crack_like(labels) or ["LABEL"])
        remedy = f"name each that is a crack, as in {options}. All others count as sound surface"
        return printable(f"{self.what} ({', '.join(labels)}); {remedy}")


def _crack_like(labels: Iterable[str]) -> list[str]:
    return list(filter(says_of_cracks, labels))


def _labels(drawings: Iterable[ImageShapes]) -> set[str]:
    return {folded(shape.label) for drawing in drawings for shape in drawing.shapes}


def _declared(drawings: Iterable[ImageShapes]) -> set[str]:
    return set[str]().union(*{drawing.classes for drawing in drawings})


def _attributes(drawings: Iterable[ImageShapes]) -> list[Attribute]:
    return sorted({each for drawing in drawings for each in drawing.attributes})


def _name(paint: PaintClass, names: Mapping[str, str]) -> str | None:
    return names.get(paint.colour) or names.get(paint.palette_index or "")


def only_label(folder: Path, drawings: Collection[ImageShapes], names: Mapping[str, str]) -> str | None:
    """The label of all the shapes, if nothing speaks against taking it for the cracks'."""
    if len(labels := _labels(drawings)) != 1:
        return None
    (label,) = labels
    name, attributes = names.get(label, label), _attributes(drawings)
    if says_sound(name) or (
        _crack_like([*names.values(), *_declared(drawings)]) and not says_of_cracks(name)
    ):
        raise UnchosenLabelsError(folder, "the shapes' one label does not seem to mean a crack", labels)
    telling = {each.name for each in attributes if says_of_cracks(each.meaning) or says_sound(each.meaning)}
    for attribute in sorted(telling - set(REMARKS if says_of_cracks(name) else ())):
        if len(values := [each.value[:40] for each in attributes if each.name == attribute]) > 1:
            raise DataError(
                printable(
                    f"{folder}: the shapes labelled {name} differ in their attribute {attribute} "
                    f"({', '.join(values[:_SHOWN])}), which is not read. Give each kind a label of its own; "
                    f"or, only if they are all cracks, add --crack-label {shlex.quote(name)}"
                )
            )
    return label


def check_only_class(folder: Path, masks: Iterable[Path], names: Mapping[str, str]) -> None:
    """Refuses masks in which the legend's class for cracks is unused, and another is."""
    if _crack_like(names.values()):
        classes = {each for path in masks for each in Paint(path).classes}
        if classes and all((name := _name(each, names)) and not says_of_cracks(name) for each in classes):
            raise UnchosenLabelsError(folder, "no class in the masks seems to mean a crack", _codes(classes))


def _same_hue(first: str, second: str) -> bool:
    """Whether both are colours, and one is the other but for shading, or a slip with the colour picker."""
    if not all(re.fullmatch(_COLOUR, each) for each in (first, second)):
        return False
    one, other = (np.array(list(bytes.fromhex(each[1:])), float) for each in (first, second))
    return bool(one @ other > _SAME_HUE * np.linalg.norm(one) * np.linalg.norm(other))


@dataclass(frozen=True)
class StatedLabels:
    """The user's choice of classes. One that it leaves out must show no sign of being a crack."""

    cracks: frozenset[str]
    others: frozenset[str]  # which are no cracks, whatever the signs
    names: Mapping[str, str]  # from the legend

    def _sounds_alike(self, name: str) -> bool:
        """As `cracks`, `crack_2`, `crak` and `defect` do."""
        words = [each for each in self.cracks if not re.fullmatch(r"\d+|#\w+", each)]
        alike = any(word in name for word in words) or get_close_matches(name, words, cutoff=0.8)
        return bool(alike or may_mean_a_crack(name)) and not says_sound(name)

    def _refuse(self, place: Path, marks: str, name: str, sign: str) -> None:
        if name not in self.others and EVERY_LABEL not in self.cracks:
            quoted = shlex.quote(name)
            raise DataError(
                printable(
                    f"{place}: the {marks} {name} would count as sound surface, but {sign}. "
                    f"If they are cracks, add --crack-label {quoted}; only if none is, --other-label {quoted}"
                )
            )

    def check_shapes(self, folder: Path, drawings: Collection[ImageShapes]) -> None:
        known = {*self.names, *_declared(drawings)}
        signs = {
            each.label: f"one has {each.name} = {each.value[:40]!r}"
            for each in _attributes(drawings)
            if name_says_cracked(each.meaning) or self._sounds_alike(folded(each.meaning))
        }
        for label in sorted(_labels(drawings) - self.cracks - self.others):
            if self._sounds_alike(name := self.names.get(label, label)):
                signs[label] = "are named like cracks"
            elif known and label.isdecimal() and label not in known:
                signs[label] = "the list of classes has no such number; check first that it is the right list"
            if label in signs:
                self._refuse(folder, "shapes labelled", name, signs[label])

    def _sign_in_mask(self, paint: PaintClass, alone: bool) -> str | None:
        if name := _name(paint, self.names):
            return "are named like cracks" if self._sounds_alike(name) else None
        if alike := [each for each in sorted(self.cracks) if _same_hue(each, paint.colour)]:
            return f"their colour is much like {alike[0]}"
        return "they are white, and the mask has no others" if alone and paint.colour in _WHITE else None

    def check_masks(self, masks: Iterable[Path]) -> None:
        if not any(re.fullmatch(_MASK_CLASS, each) for each in self.cracks):
            return  # every class of the masks is then a crack
        for path in masks:
            classes = Paint(path).classes
            for each in (each for each in classes if each.names.isdisjoint(self.cracks | self.others)):
                if sign := self._sign_in_mask(each, len(classes) == 1):
                    self._refuse(path, "marks of class", _name(each, self.names) or each.colour, sign)


def _codes(classes: Iterable[PaintClass]) -> set[str]:
    return {each.palette_index or each.colour for each in classes}


def _read_mask(path: Path, chosen: frozenset[str], every: bool) -> tuple[list[PaintClass], bool]:
    """Its classes, and whether it has soft edges."""
    paint = Paint(path)
    classes = paint.classes
    if chosen and paint.soft and len(classes) == 1 and chosen.isdisjoint(classes[0].names):
        raise DataError(f"{path}: has soft edges round {classes[0]}, which is not in crack_labels")
    if not every and paint.blended:
        raise DataError(
            f"{path}: has soft edges and several classes ({paint.blended[0]}, {classes[0]}); export it "
            'with one level for each class, or set crack_labels = "*" if all its marks are cracks'
        )
    return classes, paint.soft


def _check_one_class(folder: Path, painted: dict[Path, tuple[list[PaintClass], bool]]) -> None:
    """Masks may be white here and 1 there. But red and green are two classes, even in two files."""
    for path, (classes, _) in painted.items():
        if len(classes) > 1:
            raise UnchosenLabelsError(path, "the mask has several classes", _codes(classes))
    exact = {each for classes, soft in painted.values() for each in classes if not soft}
    if len({each.colour for each in exact}.difference(_WHITE)) > 1:
        raise UnchosenLabelsError(folder, "the masks have several classes", _codes(exact))


@dataclass(frozen=True)
class CrackChoice:
    shapes: set[str]  # the labels of the shapes that are cracks
    classes: frozenset[str] | None  # of the masks, or None for all
    found: list[str]  # counts of every kind of mark, for the user to check


def choose(
    folder: Path, crack_labels: Iterable[object], shapes: Iterable[str], masks: Collection[Path]
) -> CrackChoice:
    """`shapes` has the label of each shape."""
    stated, drawn = {folded(str(label)) for label in crack_labels}, Counter(map(folded, shapes))
    if not stated and len(drawn) > 1:
        raise UnchosenLabelsError(folder, "the shapes have several labels", drawn)
    every = EVERY_LABEL in stated
    cracks = set(drawn) if every or not stated else stated
    chosen = frozenset(name for name in stated if not every and re.fullmatch(_MASK_CLASS, name))
    painted = {path: _read_mask(path, chosen, every) for path in track(masks, "Reading masks")}
    if not (every or chosen):
        _check_one_class(folder, painted)
    classes = Counter(each for own, _ in painted.values() for each in own)
    others = {each for each in classes if chosen and chosen.isdisjoint(each.names)}
    if drawn and cracks.isdisjoint(drawn):
        raise UnchosenLabelsError(folder, "no shape has a crack label", drawn)
    if classes and others == set(classes):
        raise UnchosenLabelsError(folder, "no mask has a crack label", _codes(classes))
    if spared := [path for path, (own, _) in painted.items() if own and others.issuperset(own)]:
        count = counted(len(spared), "mask")
        say(printable(f"note: in {count}, such as {spared[0]}, nothing that is marked is a crack"))
    found = [
        *(
            f"{counted(count, 'shape')} labelled {label}{' (not cracks)' * (label not in cracks)}"
            for label, count in drawn.most_common(_SHOWN)
        ),
        *(
            f"{counted(count, 'mask')} marked {each}{' (not cracks)' * (each in others)}"
            for each, count in classes.most_common(_SHOWN)
        ),
    ]
    if blank := sum(not own for own, _ in painted.values()):
        found.append(counted(blank, "blank mask"))
    return CrackChoice(cracks, chosen or None, found)
