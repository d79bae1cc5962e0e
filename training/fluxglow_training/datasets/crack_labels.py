"""Which of the marks in a data set's label files are cracks."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from fluxglow.domain.errors import DataError
from fluxglow.domain.text import counted, printable
from fluxglow.runtime.progress import say, track
from fluxglow_training.datasets.paint import Paint, PaintClass
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.shapes import ImageShapes
from fluxglow_training.datasets.words import says_of_cracks, says_sound

EVERY_LABEL = "*"  # in crack_labels
_WHITE = ("255", "65535")
_SHOWN = 20


class UnchosenLabelsError(DataError):
    """There are marks of several kinds, and it has not been said which of them are cracks."""

    def __init__(self, place: Path, what: str, labels: Iterable[str]) -> None:
        self.what, self.labels = f"{place}: {what}", sorted(labels)[:_SHOWN]
        written = ", ".join(each if each.isdigit() else f'"{each}"' for each in _suggested(self.labels))
        remedy = f"say which are cracks in dataset.toml, as in crack_labels = [{written}] if that is right"
        super().__init__(printable(f"{self.what} ({', '.join(self.labels)}); {remedy}"))

    def for_import(self, names: Mapping[str, str]) -> str:
        """With the classes' `names`, and options in place of dataset.toml."""
        labels = [names.get(label, label) for label in self.labels]
        options = " ".join(f"--crack-label {shlex.quote(each)}" for each in _suggested(labels))
        remedy = f"say which are cracks, as in {options} if that is right. All others count as sound surface"
        return printable(f"{self.what} ({', '.join(labels)}); {remedy}")


def _suggested(labels: Collection[str]) -> list[str]:
    """All that are named like cracks, or else one as an example of the form."""
    return _crack_like(labels) or [
        min((each for each in labels if not says_sound(each)), key=len, default="NAME")
    ]


def _crack_like(labels: Iterable[str]) -> list[str]:
    return list(filter(says_of_cracks, labels))


def _labels(drawings: Iterable[ImageShapes]) -> set[str]:
    return {folded(shape.label) for drawing in drawings for shape in drawing.shapes}


def only_label(folder: Path, drawings: Collection[ImageShapes], names: Mapping[str, str]) -> str | None:
    """The label of all the shapes, if nothing speaks against taking it for the cracks'."""
    if len(labels := _labels(drawings)) != 1:
        return None
    (label,) = labels
    name, attributes = names.get(label, label), {each for drawing in drawings for each in drawing.attributes}
    if says_sound(name) or (_crack_like(names.values()) and not says_of_cracks(name)):
        raise UnchosenLabelsError(folder, "the shapes' one label does not seem to mean a crack", labels)
    for attribute in sorted({key for key, value in attributes if says_of_cracks(value) or says_sound(value)}):
        if len(values := sorted(value for key, value in attributes if key == attribute)) > 1:
            raise DataError(
                printable(
                    f"{folder}: the shapes labelled {name} differ in their attribute {attribute} "
                    f"({', '.join(values[:_SHOWN])}), which is not read. Give each kind a label of its own; "
                    f"or, only if they are all cracks, add --crack-label {shlex.quote(name)}"
                )
            )
    return label


def check_choice(
    folder: Path,
    drawings: Iterable[ImageShapes],
    names: Mapping[str, str],
    cracks: Iterable[str],
    others: Iterable[str],
) -> None:
    """Refuses a choice that leaves out a label such as `cracks`, `crack_2` or `crak`."""
    chosen = set(map(folded, cracks))
    for label in sorted(_labels(drawings) - chosen if EVERY_LABEL not in chosen else ()):
        name = names.get(label, label)
        words = [each for each in chosen if not re.fullmatch(r"\d+|#\w+", each)]
        alike = (
            says_of_cracks(name)
            or any(word in name for word in words)
            or get_close_matches(name, words, cutoff=0.8)
        )
        if alike and not says_sound(name) and name not in map(folded, others):
            quoted = shlex.quote(name)
            raise DataError(
                printable(
                    f"{folder}: the shapes labelled {name} would count as sound surface. "
                    f"Add --crack-label {quoted}; or, only if they are no cracks, --other-label {quoted}"
                )
            )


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
    chosen = frozenset(name for name in stated if not every and re.fullmatch(r"[1-9]\d*|#[0-9a-f]{6}", name))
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
