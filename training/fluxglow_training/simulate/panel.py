"""A simulated panel: the same cracks and scratches each day, with that day's dirt and placing."""

import cv2
import numpy as np

from fluxglow_training.simulate import fpi_marks as marks
from fluxglow_training.simulate.fpi import LENS, SHARES, Plate, finished, washed_metal

CRACKS, SCRATCHES, SHORTEST_MM = 5, 3, 1.0
DAILY_MARKS = 24  # droplets, smears and lint, in the shares that they have on a plate
PLAY_PX, PLAY_DEGREES = 25, 4  # the most by which a panel that is laid by hand lies off its place


def render_panel(
    rng: np.random.Generator,
    *,
    serial: int = 0,
    size: tuple[int, int] = (768, 512),
    brightness: float = 1,
    cracks: int = CRACKS,
) -> Plate:
    """One run of panel `serial`. Its first so many `cracks` show, at that share of their `brightness`."""
    own, lens = np.random.default_rng(serial), rng.uniform(*LENS)
    lasting = np.zeros((size[1], size[0], 3), np.float32)
    for _ in range(SCRATCHES):
        marks.paint(lasting, marks.scratch(own, own.uniform(0.2, 0.8, 2) * size), lens)
    flaws = np.zeros_like(lasting)
    for along in np.linspace(0.2, 0.8, CRACKS)[:cracks]:
        marks.paint(
            flaws, marks.crack(own, np.array([along, own.uniform(0.3, 0.7)]) * size, SHORTEST_MM), lens
        )
    placing = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.uniform(-1, 1) * PLAY_DEGREES, 1)
    placing[:, 2] = placing[:, 2] + rng.uniform(-1, 1, 2) * PLAY_PX
    scene = washed_metal(rng, size) + cv2.warpAffine(lasting + np.float32(brightness) * flaws, placing, size)
    for make, share in SHARES.items():
        for _ in range(0 if make is marks.scratch else rng.poisson(DAILY_MARKS * share)):
            marks.paint(scene, make(rng, rng.uniform(0, size)), lens)
    return finished(rng, scene.astype(np.float32), [], lens, bleed_out=False)
