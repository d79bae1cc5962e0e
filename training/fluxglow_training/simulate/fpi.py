"""Simulated penetrant plates under UV, as a camera records them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.domain.frame import Pixels
from fluxglow.imaging.picture import png
from fluxglow.tables.spreadsheet import write_csv
from fluxglow_training.fpi.parallel import each
from fluxglow_training.simulate import fpi_marks as marks

SIZE = (1536, 1024)  # width, height
DISTRACTORS = 300
SHORTEST_CRACK, SHORTEST_BLED = 0.1, 0.8  # mm; a short crack holds too little to bleed out
SHARES: dict[Callable[[np.random.Generator, marks.Array], marks.Stroke | marks.Drop], float] = {
    marks.droplet: 0.76,
    marks.smear: 0.07,
    marks.scratch: 0.09,
    marks.lint: 0.08,
}
LAMP_LEAK = np.array([120, 60, 420], np.float32)  # the violet that gets through the lamp's filter
LENS = (0.75, 1.05)  # the deviation of its blur, in pixels
READ_NOISE = 22.0
COUNTS_PER_ELECTRON = 2.0
JPEG_WHITE = 24_000  # the light that a JPEG shows as white


@dataclass(frozen=True)
class Plate:
    pixels: Pixels  # 16-bit RGB, linear
    mask: NDArray[np.bool_]
    crack_lengths_mm: list[float]

    def jpeg(self) -> bytes:
        """As a camera would save it: gamma-encoded, 8-bit and compressed."""
        curve = np.round(255 * np.minimum(np.arange(65536) / JPEG_WHITE, 1) ** (1 / 2.2)).astype(np.uint8)
        return cv2.imencode(".jpg", curve[self.pixels[..., ::-1]], [cv2.IMWRITE_JPEG_QUALITY, 95])[
            1
        ].tobytes()


def _clouds(rng: np.random.Generator, size: tuple[int, int], reach: int) -> NDArray[np.float32]:
    knots = rng.standard_normal((size[1] // reach + 2, size[0] // reach + 2), np.float32)
    return np.asarray(cv2.resize(knots, size, interpolation=cv2.INTER_CUBIC), np.float32)


def washed_metal(rng: np.random.Generator, size: tuple[int, int]) -> NDArray[np.float32]:
    """With the faint grainy film that washing leaves."""
    film = 260 * rng.lognormal(0, 0.2) * np.exp(0.2 * _clouds(rng, size, 200) + 0.15 * _clouds(rng, size, 3))
    return np.asarray(film.astype(np.float32)[..., None] * marks.PENETRANT.astype(np.float32) + LAMP_LEAK)


def _bare_plate(rng: np.random.Generator, size: tuple[int, int], rim: int) -> NDArray[np.float32]:
    """On a darker holder."""
    scene = washed_metal(rng, size)
    for holder in (scene[:rim], scene[-rim:], scene[rim:-rim, :rim], scene[rim:-rim, -rim:]):
        holder *= 0.4
    return scene


def _photograph(rng: np.random.Generator, scene: NDArray[np.float32]) -> Pixels:
    """Under a lamp that is brightest somewhere near the middle, with shot and read noise."""
    height, width = scene.shape[:2]
    across, down = (
        np.exp(-0.9 * (np.linspace(-0.5, 0.5, n) - rng.normal(0, 0.1)) ** 2) for n in (width, height)
    )
    across = (np.repeat(across, 3).reshape(width, 3) * rng.lognormal(0, 0.12)).astype(np.float32)
    pixels = np.empty(scene.shape, np.uint16)
    for top in range(0, height, 64):  # in bands, to keep a 20 MP plate's memory down
        light = scene[top : top + 64] * across * down[top : top + 64, None, None].astype(np.float32)
        noise = np.sqrt(COUNTS_PER_ELECTRON * light + READ_NOISE**2)
        pixels[top : top + 64] = np.clip(
            light + noise * rng.standard_normal(light.shape, np.float32), 0, 65535
        )
    return pixels


def _edge_bleeds(rng: np.random.Generator, size: tuple[int, int], rim: int, count: int) -> list[marks.Stroke]:
    right, bottom = size[0] - rim, size[1] - rim
    corners = np.array([(rim, rim), (right, rim), (right, bottom), (rim, bottom)], float)
    bleeds = []
    for side in rng.integers(4, size=count):
        edge = corners[side - 1] - corners[side]
        share = min(1.0, rng.uniform(30, 300) / np.hypot(*edge))
        start = corners[side] + edge * rng.uniform(0, 1 - share)
        bleeds.append(marks.edge_bleed(rng, start, start + edge * share))
    return bleeds


def finished(
    rng: np.random.Generator,
    scene: NDArray[np.float32],
    cracks: Iterable[marks.Stroke],
    lens: float,
    *,
    bleed_out: bool,
) -> Plate:
    """`scene` with its `cracks`, photographed."""
    mask, lengths = np.zeros(scene.shape[:2], np.uint8), []
    for crack in cracks:
        marks.paint(scene, marks.bled_out(rng, crack) if bleed_out else crack, lens)
        cv2.polylines(mask, [np.round(crack.path).astype(np.int32)], False, 1, 2)
        lengths.append((len(crack.path) - 1) * marks.STEP * marks.MM_PER_PX)
    return Plate(_photograph(rng, scene), mask > 0, lengths)


def render_plate(
    rng: np.random.Generator,
    *,
    cracks: int,
    size: tuple[int, int] = SIZE,
    distractors: int = DISTRACTORS,
    bleed_out: bool = False,
) -> Plate:
    """One plate of `size` (width, height) pixels, with about `distractors` harmless marks."""
    rim = max(2, round(min(size) * rng.uniform(0.015, 0.03)))
    lens = rng.uniform(*LENS)
    scene = _bare_plate(rng, size, rim)

    def somewhere(margin: float) -> marks.Array:
        return np.asarray(rng.uniform(margin, np.subtract(size, margin)))

    clutter = distractors * rng.uniform(0.8, 1.2)
    for make, share in SHARES.items():
        for _ in range(rng.poisson(clutter * share)):
            marks.paint(scene, make(rng, somewhere(rim)), lens)
    for bleed in _edge_bleeds(rng, size, rim, rng.poisson(clutter * 0.02)):
        marks.paint(scene, bleed, lens)
    margin, shortest = min(rim + 85, min(size) / 2), SHORTEST_BLED if bleed_out else SHORTEST_CRACK
    flaws = (marks.crack(rng, somewhere(margin), shortest) for _ in range(cracks))
    return finished(rng, scene, flaws, lens, bleed_out=bleed_out)


def write_dataset(
    out: Path,
    seed: int,
    count: int = 48,
    *,
    part: str = "plate",
    render: Callable[..., Plate] = render_plate,
    single_crack: bool = False,
    jpeg: bool = False,
    **looks: Any,
) -> None:
    """Write `count` parts, each a specimen. Every fourth is sound; the rest have two to five cracks, or one.

    `part` names the files. `looks`, such as `size`, `distractors` and `bleed_out`, are for `render`.
    """
    out.mkdir(parents=True, exist_ok=True)

    def write(number: int) -> tuple[str, str, str]:
        rng = np.random.default_rng([seed, number])
        cracks = 0 if number % 4 == 3 else 1 if single_crack else int(rng.integers(2, 6))
        plate = render(rng, cracks=cracks, **looks)
        name = f"{part}-{seed}-{number:03}"
        image, mask = f"{name}.{'jpg' if jpeg else 'png'}", f"{name}-mask.png"
        data = plate.jpeg() if jpeg else png(plate.pixels)
        (out / image).write_bytes(data)
        (out / mask).write_bytes(png(plate.mask * np.uint8(255)))
        return image, mask, name

    rows = list(each(write, range(count), f"Simulating {part}s"))
    with (out / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        write_csv(file, ["image", "mask", "specimen"], rows)
    facts = f'mm_per_px = {marks.MM_PER_PX}\npolarity = "bright"\nsimulated = true\n'
    (out / "dataset.toml").write_text(facts, encoding="utf-8")
