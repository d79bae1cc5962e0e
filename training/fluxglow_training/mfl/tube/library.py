"""Flaws of many shapes, solved for one tube and kept on disk."""

import hashlib
import io
import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
from scipy.stats import qmc

from fluxglow.runtime.files import write_atomic
from fluxglow.runtime.progress import say
from fluxglow_training.mfl.tube import leakage, shapes, solver
from fluxglow_training.mfl.tube.leakage import Bore, Leakage, solve_bore
from fluxglow_training.mfl.tube.rig import Rig
from fluxglow_training.mfl.tube.shapes import Shape

Range = tuple[float, float]

# Quantiles, and their depths in walls. Most lie where a verdict is decided; those past 1 go right through.
DEPTHS = (0, 0.72, 1), (0.04, 0.55, 1.04)
INNER_SHARE = 0.35
LONGEST = 0.8  # of the circumference, for a flaw that is not a ring
TIGHT = (0.004, 0.017)  # walls: the widths of the tightest cracks


class Family(NamedTuple):
    """Sizes are in walls, and spread evenly in their logarithms."""

    share: float
    floors: dict[str, float]  # with their shares
    lengths: Range | None  # None for a ring
    widths: Range
    round: bool = False  # its widths are factors on its length


_PEAKED = ("pointed crack", "lens crack", "cusped crack", "crack in a crack", "twin crack")
LOCAL = (
    Family(
        0.352,
        {"slot": 0.46, "thumbnail": 0.4, "pointed crack": 0.07, "v-notch": 0.07},
        (0.6, 5.5),
        (0.017, 0.7),
    ),
    Family(0.032, {"slot": 0.5, "thumbnail": 0.5}, (5, 15), (0.017, 0.7)),  # cracks that run far round
    Family(
        0.368,
        {"flat pit": 0.4, "dish": 0.27, "round pit": 0.2, "cone": 0.08, "pit in a pit": 0.05},
        (0.4, 4.4),
        (0.72, 1.4),
        True,
    ),
    Family(0.024, {"slot": 0.3, "thumbnail": 0.3, "dish": 0.4}, (1.5, 8), (0.7, 6)),  # wide notches
    Family(0.024, {"slot": 0.5, "round pit": 0.5}, (0.2, 1.2), (1, 4)),  # grooves along the tube
    Family(0.08, {"slot": 0.5, "thumbnail": 0.3, "flat pit": 0.2}, (0.7, 3.5), (0.35, 2.5), True),  # pockets
    Family(0.12, {"thumbnail": 0.35, "slot": 0.15, "dish": 0.35, "flat pit": 0.15}, (2, 9), (2.5, 9)),  # wear
    Family(0.035, {"flat pit": 0.7, "round pit": 0.3}, (0.25, 0.6), (0.9, 1.1), True),  # pinholes
    # Cracks and pits that are deep over only a part of them, as natural ones are.
    Family(0.12, dict.fromkeys(_PEAKED, 1 / len(_PEAKED)), (1, 6), (0.017, 0.7)),
    Family(0.03, {"cone": 0.4, "cusped pit": 0.3, "pit in a pit": 0.3}, (0.7, 4.4), (0.72, 1.4), True),
    # Deep flaws with the signals of shallow pits: tight cracks under a lifted probe, and pits that run along.
    Family(0.058, {"slot": 0.2, "thumbnail": 0.3, "pointed crack": 0.3, "lens crack": 0.2}, (1, 6), TIGHT),
    Family(0.033, {"slot": 0.3, "round pit": 0.4, "dish": 0.3}, (0.3, 1.4), (1, 4.5)),
)
RINGS = (
    Family(0.3, {"slot": 0.6, "v-notch": 0.15, "bead": 0.25}, None, (0.02, 8)),
    Family(0.7, {"gradual": 0.7, "tapered": 0.1, "bead": 0.1, "v-notch": 0.1}, None, (4, 450)),
)


def _spread(limits: Range, share: float) -> float:
    return float(limits[0] * (limits[1] / limits[0]) ** share)


def draw_shapes(
    families: Sequence[Family], count: int, wall: float, span: float, seed: int = 0
) -> list[Shape]:
    """Spread evenly over each family's sizes, for a wall of that thickness and sensors of that `span`."""
    drawn = []
    for number, family in enumerate(families):
        points = qmc.Halton(5, seed=1000 * seed + number).random(math.ceil(family.share * count))
        for deep, wide, long, floor, side in points.tolist():
            length = min(_spread(family.lengths, long) * wall, LONGEST * span) if family.lengths else math.inf
            drawn.append(
                Shape(
                    list(family.floors)[int(np.searchsorted(np.cumsum(list(family.floors.values())), floor))],
                    round(length, 3),
                    round(_spread(family.widths, wide) * (length if family.round else wall), 3),
                    round(min(float(np.interp(deep, *DEPTHS)), 1 if family.lengths else 0.9) * wall, 3),
                    "inner" if side < INNER_SHARE else "outer",
                )
            )
    # Shuffled, so that each batch of them is a fair sample, from which a flaw takes its neighbours.
    return [drawn[at] for at in np.random.default_rng(seed).permutation(len(drawn))]


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "fluxglow" / "fields"


def _key(batch: Sequence[Shape], rig: Rig, refinement: float) -> str:
    """Names all that the fields depend on, the solver's own code included."""
    code = b"".join(Path(str(module.__file__)).read_bytes() for module in (solver, shapes, leakage))
    problems = repr([(shape, rig.wall(shape), rig.steel, refinement) for shape in batch])
    return hashlib.sha256(code + problems.encode()).hexdigest()[:32]


def solve_all(batch: Sequence[Shape], rig: Rig, refinement: float, folder: Path) -> list[Leakage]:
    """From the cache in `folder` if it has them whole."""
    path = folder / f"{_key(batch, rig, refinement)}.npz"
    try:
        with np.load(path) as saved:
            arrays = list(saved.values())
        bores = [Bore(*arrays[at : at + 3]) for at in range(0, len(arrays), 3)]
    except (OSError, ValueError, EOFError, BadZipFile):
        bores = [solve_bore(shape, rig.wall(shape), rig.steel, refinement) for shape in batch]
        np.savez(
            packed := io.BytesIO(), *(array for bore in bores for array in (bore.x, bore.y, bore.potential))
        )
        try:
            write_atomic(path, packed.getvalue())
        except OSError as error:
            say(f"note: solved fields cannot be kept in {folder}: {error.strerror}")
    return [Leakage(shape, rig.wall(shape), bore) for shape, bore in zip(batch, bores, strict=True)]
