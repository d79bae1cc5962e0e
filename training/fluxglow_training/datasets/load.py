"""Reading data set folders. Whatever can be checked without decoding an image is checked here."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from fluxglow.domain.frame import Frame
from fluxglow.errors import DataError
from fluxglow.imaging.layout import AS_STORED, ScanLayout
from fluxglow.progress import say
from fluxglow.settings import AnyCase, Strict, read_settings
from fluxglow.tables import Row, Table, read_table, to_number
from fluxglow.text import printable
from fluxglow_training.datasets import label_files, mfl_labels
from fluxglow_training.datasets.colour_maps import colour_tables
from fluxglow_training.datasets.masks import DrawnOn, drawn_mask, no_cracks, painted_mask
from fluxglow_training.datasets.paths import Finder, folded
from fluxglow_training.datasets.samples import FpiDataset, FpiSample, Mask, MflDataset, MflLabel, MflSample
from fluxglow_training.datasets.shapes import Drawing
from fluxglow_training.datasets.specimens import unite_specimens

CLEAN = "none"  # in the mask column


class _Facts(Strict):
    mm_per_px: float | None = Field(None, gt=0)
    simulated: bool = False


class _FpiFacts(_Facts):
    polarity: Annotated[Literal["bright", "dark"], AnyCase] = "bright"
    crack_labels: list[str | int] | None = Field(None, min_length=1)
    labels_drawn_on: Annotated[DrawnOn | None, AnyCase] = None


class _MflFacts(_Facts):
    wall_mm: float | None = Field(None, gt=0)
    mm_per_sensor: float | None = Field(None, gt=0)
    wraps: bool = True
    sensors_in: Annotated[Literal["rows", "columns"], AnyCase] = "rows"
    skip_rows: int | None = Field(None, ge=0)
    skip_columns: int | None = Field(None, ge=0)
    colour_map: str | list[str] | None = None

    @field_validator("colour_map")
    @classmethod
    def _known(cls, colour_map: str | list[str]) -> str | list[str]:
        colour_tables(colour_map)
        return colour_map

    @property
    def layout(self) -> ScanLayout:
        return ScanLayout(
            **self.model_dump(include={"sensors_in", "skip_rows", "skip_columns"}),
            colour_tables=colour_tables(self.colour_map) if self.colour_map else (),
        )

    @property
    def sensor_pitch(self) -> float | None:
        return self.mm_per_sensor or self.mm_per_px


@dataclass(frozen=True)
class _Folder:
    path: Path
    files: Finder
    table: Table
    facts: Any

    @classmethod
    def open(
        cls, path: Path, facts: type[_Facts], columns: Sequence[str], optional: Sequence[str] = ()
    ) -> "_Folder":
        files = Finder(path)
        if (labels := files.find("labels.csv")) is None:
            raise DataError(f"{path}: is not a folder with a labels.csv")
        table = read_table(labels, columns, optional)
        if files.find("dataset.toml.txt"):
            raise DataError(f"{path}: rename dataset.toml.txt to dataset.toml")
        described = files.find("dataset.toml")
        return cls(path, files, table, read_settings(described, facts) if described else facts())

    def rows(self) -> Iterator[tuple[Row, Path]]:
        """Each row with its image. A row that is given twice counts once."""
        seen: dict[Path, dict[str, str]] = {}
        given: set[tuple[Path, str]] = set()
        for row in self.table.rows:
            image = self.files.require(row.cells["image"], "image", row.where)
            labels = row.cells | {"image": "", "specimen": ""}
            if seen.setdefault(image, labels) != labels:
                raise DataError(f"{row.where}: {image.name} has an earlier row with other labels; keep one")
            if (image, row.cells["specimen"]) not in given:
                given.add((image, row.cells["specimen"]))
                yield row, image


def _agreed(folders: Sequence[_Folder], key: str, shown: str = "") -> Any:
    values = [getattr(folder.facts, key) for folder in folders]
    if len(set(values)) > 1:
        each = (
            f"{f.path} has {'none' if value is None else value}"
            for f, value in zip(folders, values, strict=True)
        )
        raise DataError(f"data sets taken together must agree on {shown or key}: {', '.join(each)}")
    return values[0]


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count} {label}" for label, count in counts.most_common(20))


def _crack_labels(folder: _Folder, counts: Counter[str]) -> set[str]:
    if folder.facts.crack_labels:
        chosen = {folded(str(label)) for label in folder.facts.crack_labels}
        if counts and not chosen & set(counts):
            raise DataError(f"{folder.path}: no shape has one of crack_labels; there are {_listed(counts)}")
        return chosen
    if len(counts) > 1:
        raise DataError(
            f"{folder.path}: the shapes have several labels ({printable(_listed(counts))}); "
            'say which are cracks in dataset.toml, as in crack_labels = ["crack"]'
        )
    return set(counts)


def _view(row: Row) -> int:
    view = to_number(row.cells["view"] or "1")
    if view not in range(1, 33):
        raise DataError(f"{row.where}: view is {row.cells['view'][:40]!r}; number the views from 1")
    return int(view)


def _fpi_labels(folder: _Folder) -> Iterator[tuple[Path, Row, Path | None, Drawing | None]]:
    """Image, row, the label's file unless the image is clean, and the shapes unless that is a mask."""
    label_file = cache(label_files.LabelFile)
    for row, image in folder.rows():
        specimen, mask = row.cells["specimen"], row.cells["mask"]
        if not specimen:
            raise DataError(f"{row.where}: specimen is empty; name the part that the image shows")
        if not mask:
            raise DataError(f"{row.where}: mask is empty; write {CLEAN} if the image shows no crack")
        path = None if mask.casefold() == CLEAN else folder.files.require(mask, "mask", row.where)
        if path == image:
            raise DataError(f"{row.where}: the mask is the image itself")
        if path and path.suffix.lower() in label_files.SUFFIXES:
            yield image, row, path, label_file(path).drawing(row.cells["image"], row.where)
        else:
            yield image, row, path, None


def _report(folder: _Folder, samples: Sequence[FpiSample | MflSample], labels: Counter[str]) -> None:
    specimens = len({sample.specimen for sample in samples})
    say(printable(f"{folder.path}: {len(samples)} images of {specimens} specimens; {_listed(labels)}"))


def _fpi_samples(folder: _Folder) -> list[FpiSample]:
    labels = list(_fpi_labels(folder))
    drawn = Counter(folded(s.label) for *_, drawing in labels if drawing for s in drawing.shapes)
    cracks, drawn_on = _crack_labels(folder, drawn), folder.facts.labels_drawn_on
    counts = Counter(
        {
            f"shapes labelled {label}{'' if label in cracks else ' (not cracks)'}": n
            for label, n in drawn.items()
        }
    )
    samples = []
    for image, row, path, drawing in labels:
        shapes = [s for s in drawing.shapes if folded(s.label) in cracks] if drawing else []
        if drawing and drawing.tagged_cracked and not shapes:
            raise DataError(f"{path}: {image.name} is tagged as cracked, but no crack is drawn on it")
        draw: Callable[[Frame], Mask] = no_cracks
        if path and drawing:
            draw = partial(drawn_mask, replace(drawing, shapes=shapes), path, drawn_on)
        elif path:
            draw = partial(painted_mask, path, drawn_on)
        if not shapes:
            counts["masks" if path and not drawing else "images with no crack"] += 1
        samples.append(FpiSample(image, row.cells["specimen"], draw, _view(row)))
    _report(folder, samples, counts)
    return samples


def _mfl_samples(folder: _Folder) -> list[MflSample]:
    table, named = folder.table, any(row.cells["specimen"] for row in folder.table.rows)
    scans: dict[Path, list[tuple[Row, MflLabel | None]]] = {}
    for row, label in zip(table.rows, mfl_labels.read_labels(table, folder.facts.wall_mm), strict=True):
        if named and not row.cells["specimen"]:
            raise DataError(f"{row.where}: specimen is empty; fill it in on every row, or on none")
        scans.setdefault(folder.files.require(row.cells["image"], "image", row.where), []).append(
            (row, label)
        )
    samples, layout = [], folder.facts.layout
    for image, rows in scans.items():
        labels = mfl_labels.of_one_scan(rows, layout.sensors_in == "columns")
        flaws = tuple(label for label in labels if not label.is_landmark)
        landmarks = tuple(label for label in labels if label.is_landmark)
        names = (
            [row.cells["specimen"] for row, _ in rows]
            if named
            else [rows[0][0].cells["image"].replace("\\", "/")]
        )
        samples += [MflSample(image, name, flaws, landmarks, layout) for name in dict.fromkeys(names)]
    _report(folder, samples, Counter("sound" if sample.sound else "flawed" for sample in samples))
    return samples


def _distinct(folders: Sequence[Path]) -> list[Path]:
    return list({folder.resolve(): folder for folder in folders}.values())


def load_fpi(*folders: Path) -> FpiDataset:
    opened = [
        _Folder.open(path, _FpiFacts, ("image", "mask", "specimen"), ["view"]) for path in _distinct(folders)
    ]
    scale, polarity = _agreed(opened, "mm_per_px"), _agreed(opened, "polarity")
    samples = unite_specimens([sample for folder in opened for sample in _fpi_samples(folder)])
    return FpiDataset(samples, scale, polarity, any(folder.facts.simulated for folder in opened))


def load_mfl(*folders: Path) -> MflDataset:
    opened = [_Folder.open(path, _MflFacts, ["image"], mfl_labels.COLUMNS) for path in _distinct(folders)]
    scale, wall = _agreed(opened, "mm_per_px"), _agreed(opened, "wall_mm")
    pitch, wraps = _agreed(opened, "sensor_pitch", "mm_per_sensor"), _agreed(opened, "wraps")
    samples = unite_specimens([sample for folder in opened for sample in _mfl_samples(folder)])
    # Scans that were exported as plain numbers may join those that a probe wrote in its own way.
    layouts = {folder.facts.layout for folder in opened} - {AS_STORED} or {AS_STORED}
    if len(layouts) > 1:
        raise DataError("data sets taken together must not state different layouts or colour maps")
    simulated = any(folder.facts.simulated for folder in opened)
    return MflDataset(samples, scale, wall, simulated, pitch, wraps, *layouts)
