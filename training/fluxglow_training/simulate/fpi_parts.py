"""Simulated parts with an outline and holes, which lie a little differently in each picture.

Points are complex numbers, x + iy. A design's are in widths of the frame, from its middle.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow_training.simulate import fpi_marks as marks
from fluxglow_training.simulate.fpi import (
    LAMP_LEAK,
    LENS,
    SHARES,
    Plate,
    finished,
    washed_metal,
    write_dataset,
)

Points = NDArray[np.complex128]

SIZE = (960, 640)  # width, height
DISTRACTORS = 25
HOLDER = 0.2  # of the lamp's violet, which the black fixture gives back
GLOWING_EDGES = 0.35  # the share of its edges over which penetrant creeps back
SHIFT = 0.04  # of the frame's width and height
SHORTEST_CRACK, LONGEST_CRACK = 0.5, 2.0  # mm
PLACES = ("open", "hole", "edge", "along")  # where its cracks lie, in turn


@dataclass(frozen=True)
class Design:
    outline: Points  # clockwise
    holes: tuple[tuple[complex, float], ...]  # centre and radius
    degrees: float  # by which it may be turned either way


def _blade() -> Design:
    """A fir-tree root, a platform, and a tapering aerofoil with two rows of cooling holes."""
    root = [-0.40 - 0.05j, -0.37 - 0.09j, -0.35 - 0.06j, -0.32 - 0.11j, -0.30 - 0.08j, -0.27 - 0.08j]
    half = np.array([*root, -0.27 - 0.19j, -0.24 - 0.19j, -0.22 - 0.13j])
    leading, trailing = (
        [-0.05 - 0.16j, 0.15 - 0.15j, 0.38 - 0.09j],
        [0.38 + 0.10j, 0.15 + 0.12j, -0.05 + 0.13j],
    )
    rows = [complex(x, -0.095 + 0.07 * max(x, 0)) for x in np.linspace(-0.14, 0.31, 9)]
    rows += [complex(x, 0.07 - 0.03 * x) for x in np.linspace(-0.12, 0.33, 7)]
    outline = np.concatenate([half, leading, trailing, half[::-1].conj()])
    return Design(outline, tuple((centre, 0.008) for centre in rows), degrees=4)


def _disc() -> Design:
    """A bore, a ring of bolt holes, and one balance hole, which alone shows how it is turned."""
    bolts = tuple((complex(0.19 * np.exp(2j * np.pi * n / 8)), 0.018) for n in range(8))
    holes = ((0j, 0.07), *bolts, (0.12 + 0.05j, 0.02))
    return Design(np.asarray(0.27 * np.exp(2j * np.pi * np.arange(48) / 48), complex), holes, degrees=180)


DESIGNS = {"blade": _blade(), "disc": _disc()}


def _xy(points: Points | complex) -> marks.Array:
    return np.stack([np.asarray(points).real, np.asarray(points).imag], axis=-1)


def body_of(outline: Points, holes: list[tuple[complex, float]], size: tuple[int, int]) -> NDArray[np.uint8]:
    body, fine = np.zeros(size[::-1], np.uint8), 4  # bits after the point
    cv2.fillPoly(body, [(_xy(outline) * 2**fine).round().astype(np.int32)], (255,), cv2.LINE_AA, fine)
    for centre, radius in holes:
        middle = round(centre.real * 2**fine), round(centre.imag * 2**fine)
        cv2.circle(body, middle, round(radius * 2**fine), (0,), -1, cv2.LINE_AA, fine)
    return body


def glows_on(
    rng: np.random.Generator, outline: Points, holes: list[tuple[complex, float]]
) -> list[marks.Stroke]:
    """Penetrant comes back out of every hole, and over some of the edges."""
    edges = zip(np.roll(outline, 1), outline, strict=True)
    glows = [marks.edge_bleed(rng, _xy(a), _xy(b)) for a, b in edges if rng.random() < GLOWING_EDGES]
    return glows + [marks.ring(rng, _xy(centre), radius + 1) for centre, radius in holes]


def crack_on(
    rng: np.random.Generator,
    place: str,
    outline: Points,
    holes: list[tuple[complex, float]],
    body: NDArray[np.uint8],
) -> marks.Stroke:
    """One that lies on the part: in the open, or running from a hole, from an edge, or along an edge."""
    while True:
        crack = marks.crack(rng, np.zeros(2), SHORTEST_CRACK, LONGEST_CRACK)
        path = (crack.path - crack.path[0]) @ np.array([1, 1j])
        heading, side = np.exp(2j * np.pi * rng.random()), int(rng.integers(len(outline)))
        along = outline[side] - outline[side - 1]
        start, along = outline[side - 1] + rng.random() * along, along / abs(along)
        if place == "hole" and holes:
            centre, radius = holes[rng.integers(len(holes))]
            start = centre + radius * heading
        elif place == "edge":
            heading = 1j * along * np.exp(1j * rng.normal(0, 0.3))
        elif place == "along":
            start, heading = start + 1j * along * rng.uniform(3, 6), along
        else:
            start = complex(*rng.uniform(0, body.shape[::-1]))
        points = _xy(start + heading * path * abs(path[-1]) / path[-1])
        x, y = np.clip(points.round().astype(int), 0, np.array(body.shape[::-1]) - 1).T
        if np.mean(body[y, x] > 0) > 0.95:
            return replace(crack, path=points)


def render_part(
    rng: np.random.Generator,
    design: Design,
    *,
    cracks: int,
    size: tuple[int, int] = SIZE,
    distractors: int = DISTRACTORS,
    bleed_out: bool = False,
    pose: tuple[float, float, float] | None = None,
) -> Plate:
    """`pose` is its shift across and down in pixels, and its turn in degrees; by default, at random."""
    usual = rng.uniform(-1, 1, 3) * [SHIFT * size[0], SHIFT * size[1], design.degrees]
    across, down, degrees = pose or usual
    turn, middle = (
        size[0] * np.exp(1j * np.radians(degrees)),
        complex(size[0] / 2 + across, size[1] / 2 + down),
    )
    outline = middle + turn * design.outline
    holes = [(middle + turn * centre, size[0] * radius) for centre, radius in design.holes]
    body, lens = body_of(outline, holes, size), rng.uniform(*LENS)
    scene = washed_metal(rng, size)
    y, x = np.nonzero(body)
    for make, share in SHARES.items():
        for index in rng.integers(len(x), size=rng.poisson(distractors * share)):
            marks.paint(scene, make(rng, np.array([x[index], y[index]], float)), lens)
    cover = cv2.GaussianBlur(body.astype(np.float32) / 255, (0, 0), lens)[..., None]
    scene = scene * cover + (1 - cover) * HOLDER * LAMP_LEAK
    for glow in glows_on(rng, outline, holes):
        marks.paint(scene, glow, lens)
    first = int(rng.integers(len(PLACES)))
    flaws = (crack_on(rng, PLACES[(first + n) % len(PLACES)], outline, holes, body) for n in range(cracks))
    return finished(rng, scene, flaws, lens, bleed_out=bleed_out)


def write_parts(out: Path, seed: int, count: int = 48, *, part: str, **options: Any) -> None:
    """As `write_dataset`, of one of the `DESIGNS`."""
    write_dataset(out, seed, count, part=part, render=render_part, design=DESIGNS[part], **options)
