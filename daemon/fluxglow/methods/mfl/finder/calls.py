"""From the classifier's score for each cell to the places that are called."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.mfl.finder.maps import Maps, blurred, in_cells
from fluxglow.methods.mfl.finder.settings import Cells, SignalLimits
from fluxglow.methods.mfl.glcm import Floats
from fluxglow.methods.mfl.locate import Field
from fluxglow.methods.mfl.reference import counts_of

Classifier = Callable[[Field], Floats]  # from rows of features to a score for each

BATCH = 200_000  # cells classified at once, which bounds the memory that a long scan takes
SMOOTHING = 1.2  # cells; one cell's score is noisy, and a flaw raises several


@dataclass(frozen=True)
class Spot:
    x: float  # in the scan's own pixels
    y: float
    extent: tuple[int, int]  # the columns and rows near it that have over half its energy
    score: float
    energy: float  # the greatest near it
    too_strong: bool  # for any harmless signal in training


def _greatest_near(values: Field, cells: Cells) -> Field:
    reach = cells.apart
    ring = np.pad(values, ((reach, reach), (0, 0)), "wrap" if cells.wraps else "edge")
    return np.asarray(cv2.dilate(ring, np.ones((2 * reach + 1,) * 2, np.uint8))[reach:-reach], np.float32)


def _scores(maps: Maps, energy: Field, classify: Classifier, cells: Cells, faintest: float) -> Field:
    scores = np.zeros_like(energy)
    columns, rows = np.nonzero(faintest <= energy.T)  # in order along the scan
    for start in range(0, len(rows), BATCH):
        places = rows[start : start + BATCH], columns[start : start + BATCH]
        scores[places] = classify(maps.features(places)).ravel()
    ring = np.pad(scores.clip(0, 1), ((cells.apart,) * 2, (0, 0)), "wrap" if cells.wraps else "reflect")
    return blurred(ring, SMOOTHING)[cells.apart : -cells.apart]


def _extent(energy: Field, at: tuple[int, int], cells: Cells) -> tuple[int, int]:
    near = energy[
        tuple(slice(max(0, centre - 2 * cells.apart), centre + 2 * cells.apart + 1) for centre in at)
    ]
    strong = near > near.max() / 2
    return int(strong.any(axis=0).sum()) * cells.columns, int(strong.any(axis=1).sum()) * cells.rows


def spots(
    maps: Maps,
    shape: tuple[int, ...],
    classify: Classifier,
    cells: Cells,
    limits: SignalLimits,
    threshold: float,
) -> list[Spot]:
    """Each best score over `threshold`, and each signal too strong to be cleared by a score."""
    energy = maps.energy
    scores, strongest = _scores(maps, energy, classify, cells, limits.faintest), _greatest_near(energy, cells)
    best = _greatest_near(scores, cells)
    called = (scores >= best) & (scores >= threshold)
    called |= (energy >= strongest) & (energy > limits.strongest) & (best < threshold)
    # Equal neighbours are one call.
    _, _, _, centres = cv2.connectedComponentsWithStats(called.astype(np.uint8))
    found = []
    for x, y in sorted(centres[1:].tolist()):
        at = round(y), round(x)
        x, y = (x + 0.5) * shape[1] / energy.shape[1] - 0.5, (y + 0.5) * shape[0] / len(energy) - 0.5
        found.append(
            Spot(
                x,
                y,
                _extent(energy, at, cells),
                float(best[at]),
                float(strongest[at]),
                bool(strongest[at] > limits.strongest),
            )
        )
    return found


def reference_values(cells: Cells) -> Floats:
    """What this version makes of a fixed scan. A model stores it, to tell whether that is still the same."""
    y, x = np.mgrid[: 16 * cells.rows, : 20 * cells.columns]
    t, u = x / cells.columns - 9.3, y / cells.rows - 7.2
    grid: Pixels = counts_of(t * np.exp(-(t**2 + u**2) / 6))
    maps = Maps.of(in_cells(grid, cells), cells.wraps)
    limits = SignalLimits(faintest=0, strongest=1e9, swell=1)
    spot = max(
        spots(maps, grid.shape, lambda rows: rows[:, 3:4].astype(float) / 1e3, cells, limits, 1e-3),
        key=lambda spot: spot.score,
    )
    features = maps.features((np.array([6, 0]), np.array([8, 1]))).ravel()
    return np.array([*features, spot.x, spot.y, spot.score, spot.energy, np.abs(maps.background).max()])
