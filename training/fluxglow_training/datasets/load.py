"""Reading data set folders."""

import csv
import tomllib
from functools import partial
from pathlib import Path
from typing import Any

from fluxglow.imaging.decode import read_frame
from fluxglow.imaging.frame import Frame
from fluxglow_training.datasets.samples import FpiDataset, FpiSample, Mask, MflDataset, MflSample


def _rows(folders: tuple[Path, ...]) -> list[tuple[Path, dict[str, str]]]:
    return [(f, row) for f in folders for row in csv.DictReader((f / "labels.csv").read_text().splitlines())]


def _facts(folder: Path) -> dict[str, Any]:
    path = folder / "dataset.toml"
    return tomllib.loads(path.read_text()) if path.exists() else {}


def _mask(path: Path, frame: Frame) -> Mask:
    return read_frame(path).pixels > 0


def load_fpi(*folders: Path) -> FpiDataset:
    facts = _facts(folders[0])
    samples = [
        FpiSample(f / r["image"], r["specimen"], partial(_mask, f / r["mask"])) for f, r in _rows(folders)
    ]
    return FpiDataset(samples, facts.get("mm_per_px"), facts.get("polarity", "bright"), "simulated" in facts)


def load_mfl(*folders: Path) -> MflDataset:
    facts = _facts(folders[0])
    sizes = ("length_mm", "width_mm", "depth_mm")
    samples = [
        MflSample(f / r["image"], r.get("specimen") or r["image"], *(float(r[size]) for size in sizes))
        for f, r in _rows(folders)
    ]
    return MflDataset(samples, facts.get("mm_per_px"), facts.get("wall_mm"), "simulated" in facts)
