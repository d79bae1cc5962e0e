"""Reading data set folders. Whatever can be checked without decoding every image is checked here."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from fluxglow.domain.errors import DataError, UnusableImageError
from fluxglow.domain.text import counted, printable
from fluxglow.imaging.decode import PHOTOGRAPH_SUFFIXES, read_frame, read_layers
from fluxglow.imaging.layout import AS_STORED, ScanLayout
from fluxglow.imaging.pseudocolour import map_name
from fluxglow.runtime.progress import say
from fluxglow.tables.reader import Row, read_table
from fluxglow_training.datasets import fpi_labels, mfl_labels
from fluxglow_training.datasets.colour_maps import colour_tables
from fluxglow_training.datasets.folder import FACTS, Folder, FpiFacts, MflFacts, require_labels
from fluxglow_training.datasets.paths import folded
from fluxglow_training.datasets.samples import Dataset, FpiDataset, FpiSample, MflDataset, MflLabel, MflSample
from fluxglow_training.datasets.scales import scales_of
from fluxglow_training.datasets.specimens import unite_specimens

_MAP_SOUGHT_IN = 3  # pictures, since one with few colours may fit several maps


def _agreed(folders: Sequence[Folder[Any]], key: str, shown: str = "") -> Any:
    values = [getattr(folder.facts, key) for folder in folders]
    if len(set(values)) > 1:
        each = (
            f"{f.path} has {'none' if value is None else value}"
            for f, value in zip(folders, values, strict=True)
        )
        raise DataError(f"data sets taken together must agree on {shown or key}: {', '.join(each)}")
    return values[0]


def _report(folder: Folder[Any], samples: Sequence[FpiSample | MflSample], labels: Sequence[str]) -> None:
    images = counted(len({sample.image for sample in samples}), "image")
    specimens = counted(len({sample.specimen for sample in samples}), "specimen")
    say(printable(f"{folder.path}: {images} of {specimens}; {', '.join(labels)}"))


def _fpi_samples(folder: Folder[FpiFacts]) -> list[FpiSample]:
    samples, counts = fpi_labels.read_samples(folder)
    _report(folder, samples, counts)
    return samples


def _resampled(labels: list[MflLabel], image: Path, layout: ScanLayout) -> list[MflLabel]:
    """A label counts the lines of its file, and an encoder moves those to other columns of the scan."""
    if not (layout.columns and layout.columns.position_mm and any(each.x_px is not None for each in labels)):
        return labels
    try:
        channels = read_frame(image, layout).channels
    except UnusableImageError:  # whatever needs the scan will say so
        return labels
    if channels is None or channels.columns is None:
        return labels
    lines, columns = np.arange(len(channels.columns)), channels.columns

    def moved(label: MflLabel, x: float) -> MflLabel:
        half = (label.box_width_px or 0) / 2
        first, centre, last = np.interp([x - half, x, x + half], lines, columns).tolist()
        return replace(label, x_px=centre, box_width_px=label.box_width_px and abs(last - first))

    return [label if label.x_px is None else moved(label, label.x_px) for label in labels]


def _with_colour_map(layout: ScanLayout, folder: Path, images: Iterable[Path]) -> ScanLayout:
    """If it states no map, that of the first pictures. The model then states it, and no station guesses."""
    pictures = (path for path in images if path.suffix.lower() in PHOTOGRAPH_SUFFIXES)
    for path in () if layout.colour_tables or layout.any_known_map else islice(pictures, _MAP_SOUGHT_IN):
        with suppress(UnusableImageError):  # whatever reads it next tells of that
            if name := map_name([read_layers(path).pixels]):
                say(printable(f'note: {folder} is read as if its {FACTS} had colour_map = "{name}"'))
                return layout.model_copy(update={"colour_tables": colour_tables(name)})
    return layout


def _mfl_samples(folder: Folder[MflFacts], unstated: ScanLayout) -> list[MflSample]:
    table, named = folder.table, any(row.cells["specimen"] for row in folder.table.rows)
    scans: dict[Path, list[tuple[Row, MflLabel | None]]] = {}
    for row, label in zip(table.rows, mfl_labels.read_labels(table, folder.facts.wall_mm), strict=True):
        if named and not row.cells["specimen"]:
            raise DataError(f"{row.where}: specimen is empty; fill it in on every row, or on none")
        scans.setdefault(folder.files.require(row.cells["image"], "image", row.where), []).append(
            (row, label)
        )
    samples, layout = [], _with_colour_map(folder.facts.layout(unstated), folder.path, scans)
    for image, rows in scans.items():
        labels = mfl_labels.of_one_scan(rows, layout.sensors_in == "columns")
        labels = _resampled(labels, image, layout)
        flaws = tuple(label for label in labels if not label.is_landmark)
        landmarks = tuple(label for label in labels if label.is_landmark)
        names = (
            [row.cells["specimen"] for row, _ in rows]
            if named
            else [rows[0][0].cells["image"].replace("\\", "/")]
        )
        spellings = {folded(name): name for name in reversed(names)}
        samples += [MflSample(image, name, flaws, landmarks, layout) for name in reversed(spellings.values())]
    sound = sum(sample.sound for sample in samples)
    _report(folder, samples, [f"{len(samples) - sound} flawed", f"{sound} sound"])
    return samples


def _distinct(folders: Sequence[Path]) -> list[Path]:
    return list({folder.resolve(): folder for folder in folders}.values())


def _sources(folders: Sequence[Folder[Any]]) -> tuple[Path, ...]:
    return tuple(path for folder in folders for path in folder.sources)


def load_fpi(*folders: Path) -> FpiDataset:
    opened = [
        Folder.open(path, FpiFacts, fpi_labels.COLUMNS, fpi_labels.OPTIONAL) for path in _distinct(folders)
    ]
    polarity, read = _agreed(opened, "polarity"), [(folder, _fpi_samples(folder)) for folder in opened]
    scale, by_view = scales_of([(folder, {sample.view for sample in own}) for folder, own in read])
    samples = unite_specimens([sample for _, own in read for sample in own])
    simulated = any(folder.facts.simulated for folder in opened)
    return FpiDataset(samples, scale, polarity, simulated, _sources(opened), by_view)


def load_mfl(*folders: Path, unstated: ScanLayout = AS_STORED) -> MflDataset:
    """`unstated` is the layout of the folders that state none."""
    opened = [Folder.open(path, MflFacts, ["image"], mfl_labels.COLUMNS) for path in _distinct(folders)]
    scale, wall = _agreed(opened, "mm_per_px"), _agreed(opened, "wall_mm")
    pitch, wraps = _agreed(opened, "sensor_pitch", "mm_per_sensor"), _agreed(opened, "wraps")
    samples = unite_specimens([sample for folder in opened for sample in _mfl_samples(folder, unstated)])
    # Scans that were exported as plain numbers may join those that a probe wrote in its own way.
    layout, *others = {sample.layout for sample in samples} - {AS_STORED} or {AS_STORED}
    if others:
        raise DataError("data sets taken together must not state different layouts or colour maps")
    simulated = any(folder.facts.simulated for folder in opened)
    return MflDataset(samples, scale, wall, simulated, pitch, wraps, layout, _sources(opened))


def load(folder: Path) -> Dataset:
    """Of either method. Only FPI labels have a mask column."""
    table = read_table(require_labels(folder), ["image"])
    of_scans = any(table.position(name) is not None for name in mfl_labels.COLUMNS if name != "specimen")
    if not of_scans:  # so that a column such as `Mask file` is named as the fault
        read_table(table.path, ["image"], ["mask"])
    return load_mfl(folder) if table.position("mask") is None else load_fpi(folder)
