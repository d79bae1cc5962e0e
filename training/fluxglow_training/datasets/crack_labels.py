"""Which of the marks in a data set's label files are cracks."""

import re
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from fluxglow.errors import DataError
from fluxglow.progress import say, track
from fluxglow.text import counted, printable
from fluxglow_training.datasets.paint import Paint, PaintClass
from fluxglow_training.datasets.paths import folded

EVERY_LABEL = "*"  # in crack_labels
_WHITE = ("255", "65535")
_SHOWN = 20


class UnchosenLabelsError(DataError):
    """There are marks of several kinds, and it has not been said which of them are cracks."""

    def __init__(self, place: Path, what: str, labels: Iterable[str]) -> None:
        self.what, self.labels = f"{place}: {what}", sorted(labels)[:_SHOWN]
        example = likeliest(self.labels)
        written = example if example.isdigit() else f'"{example}"'
        super().__init__(
            printable(
                f"{self.what} ({', '.join(self.labels)}); say which are cracks in dataset.toml, "
                f"as in crack_labels = [{written}] if that is the one"
            )
        )


def likeliest(labels: Collection[str]) -> str:
    return min(labels, key=lambda label: ("crack" not in label, len(label), label))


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
class Cracks:
    shapes: set[str]  # the labels of the shapes that are cracks
    classes: frozenset[str] | None  # of the masks, or None for all
    found: list[str]  # counts of every kind of mark, for the user to check


def choose(
    folder: Path, crack_labels: Iterable[object], shapes: Iterable[str], masks: Collection[Path]
) -> Cracks:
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
    return Cracks(cracks, chosen or None, found)
