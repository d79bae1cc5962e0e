"""Simulated flux-leakage scans, from the dipole model of a slot that opens towards the probe.

Rows are sensors round the tube and columns are steps along it. The model has no saturation, curvature or
probe speed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike, NDArray

from fluxglow.imaging.picture import png
from fluxglow.runtime.files import write_atomic
from fluxglow.runtime.progress import track

DEFAULT_COUNT = 130
SENSORS = 96
COLUMNS = 96
MM_PER_PX = 0.25
WALL_MM = 2.3
ZERO = 32768
SOUND_EVERY = 8
SIZES_MM = {"length": (2.0, 10.0), "width": (0.2, 1.5), "depth": (0.35, 1.85)}

LIFT_OFF_MM, LIFT_OFF_ERROR_MM = 0.8, 0.04
GAIN_ERROR = 0.01
OFFSET_COUNTS, NOISE_COUNTS = 17.0, 33.0
APPLIED_COUNTS = 30_000.0  # the magnetising field
PERMEABILITY = 10.0  # relative, near saturation
REACH_PX = 160  # further off, the largest slot's field is under one count


@dataclass(frozen=True)
class Slot:
    """Its length runs round the tube, across the magnetising field."""

    x_px: float
    y_px: float
    length_mm: float
    width_mm: float
    depth_mm: float


def normal_field(
    x: ArrayLike, y: ArrayLike, height: float, length: float, width: float, depth: float
) -> NDArray[np.float64]:
    """The field out of the wall, `height` above a slot whose two faces carry unit magnetic charge."""
    x, y = np.asarray(x, dtype=np.float64), np.asarray(y, dtype=np.float64)
    total = np.zeros(np.broadcast_shapes(x.shape, y.shape))
    for face, tip, (edge, below) in product((1, -1), (1, -1), ((1, height), (-1, height + depth))):
        total += (
            face * tip * edge * np.arcsinh((y + tip * length / 2) / np.hypot(x + face * width / 2, below))
        )
    return total / (4 * np.pi)


def _face_charge(slot: Slot) -> float:
    """After Edwards and Palmer (1986)."""
    aspect = slot.depth_mm / (slot.width_mm / 2)
    return float(np.pi * aspect * (PERMEABILITY - 1) / ((aspect + PERMEABILITY) * np.arctan(aspect)))


def render(
    rng: np.random.Generator, slots: Sequence[Slot] = (), columns: int = COLUMNS
) -> NDArray[np.uint16]:
    """One scan, with its own lift-off, sensor gains, sensor offsets and noise."""
    field = np.zeros((SENSORS, columns))
    height = rng.normal(LIFT_OFF_MM, LIFT_OFF_ERROR_MM)
    for slot in slots:
        near = np.arange(max(0, int(slot.x_px) - REACH_PX), min(columns, int(slot.x_px) + REACH_PX))
        for turn in (-SENSORS, 0, SENSORS):
            x = (near - slot.x_px) * MM_PER_PX
            y = (np.arange(SENSORS)[:, None] - slot.y_px % SENSORS + turn) * MM_PER_PX
            shape = normal_field(x, y, height, slot.length_mm, slot.width_mm, slot.depth_mm)
            field[:, near] += APPLIED_COUNTS * _face_charge(slot) * shape
    field *= rng.normal(1, GAIN_ERROR, (SENSORS, 1))
    field += rng.normal(ZERO, OFFSET_COUNTS, (SENSORS, 1)) + rng.normal(0, NOISE_COUNTS, field.shape)
    return np.clip(field.round(), 0, 65535).astype(np.uint16)


def random_slot(rng: np.random.Generator) -> Slot:
    """A slot up to 2 mm off the centre of a scan of the usual length."""
    x, y = rng.uniform(-2, 2, 2) / MM_PER_PX + ((COLUMNS - 1) / 2, (SENSORS - 1) / 2)
    return Slot(x, y, *(round(rng.uniform(*limits), 3) for limits in SIZES_MM.values()))


def write_dataset(out: Path, seed: int, count: int = DEFAULT_COUNT) -> None:
    out.mkdir(parents=True, exist_ok=True)
    lines = ["image,length_mm,width_mm,depth_mm,specimen"]
    for index in track(range(count), "Simulating scans"):
        rng = np.random.default_rng([seed, index])
        slots = [] if index % SOUND_EVERY == 1 else [random_slot(rng)]
        name = f"scan{index:03d}.png"
        (out / name).write_bytes(png(render(rng, slots)))
        sizes = f"{slots[0].length_mm},{slots[0].width_mm},{slots[0].depth_mm}" if slots else "0,0,0"
        lines.append(f"{name},{sizes},seed{seed}-tube{index:03d}")
    facts = f"mm_per_px = {MM_PER_PX}\nwall_mm = {WALL_MM}\nsimulated = true\n"
    write_atomic(out / "dataset.toml", facts.encode())
    write_atomic(out / "labels.csv", "\n".join([*lines, ""]).encode())
