"""A simulated carousel: part numbers in views at differing distances, tilted, curved, and in baskets.

A specimen is drawn once, lying flat and at the nearest view's scale, and then photographed in each view. So
its views show the same cracks. Points are complex numbers, x + iy.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from fluxglow.imaging.picture import png
from fluxglow.tables.spreadsheet import write_csv
from fluxglow_training.fpi.parallel import each
from fluxglow_training.simulate import fpi_marks as marks
from fluxglow_training.simulate import fpi_parts as parts
from fluxglow_training.simulate.fpi import LAMP_LEAK, LENS, SHARES, Plate, finished, washed_metal
from fluxglow_training.simulate.panel import render_panel

Scene = NDArray[np.float32]

SIZE = (768, 512)  # width, height
DISTANCES = (1.0, 1.7, 1.3, 1.15, 1.5, 1.4)  # of each view, as multiples of the first's
TURNS = (0, 180, 20, -160, -25, 90)  # degrees, of each view
SHIFT, PLAY_DEGREES, TILT_DEGREES = 0.025, 3, 8  # the most by which a hanging part lies off its place
WORKING_DISTANCE = 4  # in widths of the frame, which sets the perspective of a tilt
# In the first view a curved part's far end turns from the lamp, and leaves the depth of field.
CURVE = (0.14, 0.26)  # where it starts and ends, in widths of the frame from the middle
END_LIGHT, END_BLUR = 0.4, 2.2  # its share of the light; a deviation in pixels
WIRE_PITCH, WIRE_WIDTH, RIM_WIDTH = 0.11, 0.008, 0.03  # of the basket, in widths of the frame
BASKET_LIGHT, STAINS = 5.0, 14  # times the light of washed metal; stains on one basket
PANEL_RUNS = 3
CRISP = 0.1  # pixels of blur as a mark is painted, since the lens blurs the whole picture later


@dataclass(frozen=True)
class CarouselLine:
    """How a carousel shows its parts."""

    views: int = 2
    curved: bool = False
    basket: bool = False
    size: tuple[int, int] = SIZE
    distractors: int = parts.DISTRACTORS

    @property
    def scales(self) -> list[float]:
        """In mm a pixel, for each view."""
        return [round(marks.MM_PER_PX * distance, 6) for distance in DISTANCES[: self.views]]


@dataclass(frozen=True)
class Specimen:
    light: Scene
    body: NDArray[np.uint8]
    cracks: list[marks.Stroke]  # they are in `light` already, if it got penetrant


@dataclass(frozen=True)
class SimulatedShot:
    plate: Plate
    part_mask: NDArray[np.bool_]


def design_of(number: int) -> parts.Design:
    """Part number `number`, from 1: a bracket with a waist, a slanted end and holes, each of its own."""
    rng = np.random.default_rng([number, 0])
    along = np.linspace(-rng.uniform(0.3, 0.36), rng.uniform(0.32, 0.36), 6)
    upper, lower = (along + 1j * side * rng.uniform(0.09, 0.2, len(along)) for side in (-1, 1))
    upper[0] += rng.uniform(0, 0.08)
    places = np.linspace(-0.2, 0.08, 2 + number % 3)
    holes = tuple((complex(x, rng.uniform(-0.04, 0.04)), rng.uniform(0.014, 0.024)) for x in places)
    return parts.Design(np.concatenate([upper, lower[::-1]]), holes, PLAY_DEGREES)


def _cover_of(body: NDArray[np.uint8]) -> Scene:
    return np.asarray(body / 255, np.float32)


def make_specimen(
    rng: np.random.Generator,
    design: parts.Design,
    line: CarouselLine,
    *,
    cracks: int = 0,
    penetrant: bool = True,
    at_end: bool = False,
) -> Specimen:
    """With `at_end`, its cracks lie on the end that a curved part turns away."""
    width, middle = line.size[0], complex(*line.size) / 2
    outline = middle + width * design.outline
    holes = [(middle + width * centre, width * radius) for centre, radius in design.holes]
    body, first = parts.body_of(outline, holes, line.size), int(rng.integers(len(parts.PLACES)))
    room = body * (np.arange(width) >= middle.real + CURVE[1] * width) if at_end else body
    places = ["open" if at_end else parts.PLACES[(first + n) % len(parts.PLACES)] for n in range(cracks)]
    flaws = [parts.crack_on(rng, place, outline, holes, room) for place in places]
    if not penetrant:
        return Specimen(_cover_of(body)[..., None] * LAMP_LEAK, body, flaws)
    light, (y, x) = washed_metal(rng, line.size), np.nonzero(body)
    for make, share in SHARES.items():
        for index in rng.integers(len(x), size=rng.poisson(line.distractors * share)):
            marks.paint(light, make(rng, np.array([x[index], y[index]], float)), CRISP)
    light *= _cover_of(body)[..., None]
    for stroke in (*parts.glows_on(rng, outline, holes), *flaws):
        marks.paint(light, stroke, CRISP)
    return Specimen(light, body, flaws)


def _blurred(scene: Scene, deviation: float) -> Scene:
    return np.asarray(cv2.GaussianBlur(scene, (0, 0), deviation), np.float32)


def _curved(light: Scene) -> Scene:
    across = np.linspace(-0.5, 0.5, light.shape[1])
    turned = np.interp(across, CURVE, (0, 1)).astype(np.float32)[:, None]
    return np.asarray((light + turned * (_blurred(light, END_BLUR) - light)) * (1 - turned * (1 - END_LIGHT)))


def _homography(rng: np.random.Generator, line: CarouselLine, view: int) -> marks.Array:
    """From the specimen lying flat to this picture of it, by a pinhole camera."""
    tilt = np.radians(np.append(rng.uniform(-1, 1, 2) * TILT_DEGREES, 0))
    turn = np.radians([0, 0, TURNS[view - 1] + rng.uniform(-1, 1) * PLAY_DEGREES])
    rotation = np.asarray(cv2.Rodrigues(tilt)[0]) @ np.asarray(cv2.Rodrigues(turn)[0])
    focal, middle = WORKING_DISTANCE * line.size[0], np.divide(line.size, 2)
    place = np.append(rng.uniform(-1, 1, 2) * SHIFT * line.size, focal) * DISTANCES[view - 1]
    camera = np.array([[focal, 0, middle[0]], [0, focal, middle[1]], [0, 0, 1]])
    centred = np.array([[1, 0, -middle[0]], [0, 1, -middle[1]], [0, 0, 1]])
    return np.asarray(camera @ np.column_stack([rotation[:, :2], place]) @ centred)


def _basket(rng: np.random.Generator, size: tuple[int, int]) -> Scene:
    """Wires in a rim, behind the part. They glow with old penetrant, whatever became of the part."""
    wires, width = np.zeros(size[::-1], np.uint8), size[0]
    (left, top), (right, bottom) = (np.multiply([[0.04], [0.96]], size) + rng.uniform(-3, 3, 2)).astype(int)
    pitch, thickness = round(WIRE_PITCH * width), round(WIRE_WIDTH * width)
    for x in range(left, right, pitch):
        cv2.line(wires, (x, top), (x, bottom), (1,), thickness)
    for y in range(top, bottom, pitch):
        cv2.line(wires, (left, y), (right, y), (1,), thickness)
    cv2.rectangle(wires, (left, top), (right, bottom), (1,), round(RIM_WIDTH * width))
    light, (rows, columns) = BASKET_LIGHT * washed_metal(rng, size) * wires[..., None], np.nonzero(wires)
    for index in rng.integers(len(rows), size=rng.poisson(STAINS)):
        stain = marks.smear if rng.random() < 0.5 else marks.droplet
        marks.paint(light, stain(rng, np.array([columns[index], rows[index]], float)), CRISP)
    return np.asarray(light, np.float32)


def photograph(
    rng: np.random.Generator, specimen: Specimen, line: CarouselLine, view: int = 1
) -> SimulatedShot:
    matrix, lens, distance = _homography(rng, line, view), rng.uniform(*LENS), DISTANCES[view - 1]

    def seen(flat: Scene) -> Scene:
        return np.asarray(cv2.warpPerspective(_blurred(flat, lens * distance), matrix, line.size), np.float32)

    cover = seen(_cover_of(specimen.body))
    behind = parts.HOLDER * LAMP_LEAK + (_blurred(_basket(rng, line.size), lens) if line.basket else 0)
    light = seen(_curved(specimen.light) if line.curved and view == 1 else specimen.light)
    plate = finished(rng, light + (1 - cover[..., None]) * behind, [], lens, bleed_out=False)
    mask = np.zeros(cover.shape, np.uint8)
    for crack in specimen.cracks:
        cv2.polylines(
            mask, [cv2.perspectiveTransform(crack.path[None], matrix).round().astype(int)], False, 1, 2
        )
    lengths = [(len(crack.path) - 1) * marks.STEP * marks.MM_PER_PX for crack in specimen.cracks]
    return SimulatedShot(replace(plate, mask=mask > 0, crack_lengths_mm=lengths), cover > 0.5)


def write_part_number(
    out: Path, seed: int, count: int, number: int, line: CarouselLine, *, single_crack: bool = False
) -> None:
    """A data set of `count` specimens, of which every other one is sound.

    The first specimen's rows name their part masks.
    """
    out.mkdir(parents=True, exist_ok=True)

    def write(serial: int) -> list[tuple[object, ...]]:
        rng, name = np.random.default_rng([seed, number, serial]), f"PN-{number}-{seed}-{serial:03}"
        cracks = 0 if serial % 2 == 0 else 1 if single_crack else int(rng.integers(2, 5))
        specimen, rows = make_specimen(rng, design_of(number), line, cracks=cracks), []
        for view in range(1, line.views + 1):
            shot, stem = photograph(rng, specimen, line, view), f"{name}-v{view}"
            pictures = {f"{stem}.png": shot.plate.pixels, f"{stem}-mask.png": shot.plate.mask * np.uint8(255)}
            if outlined := "" if serial else f"{stem}-part.png":
                pictures[outlined] = shot.part_mask * np.uint8(255)
            for file, pixels in pictures.items():
                (out / file).write_bytes(png(pixels))
            rows.append((f"{stem}.png", f"{stem}-mask.png", name, view, outlined))
        return list(rows)

    rows = [row for own in each(write, range(count), f"Simulating PN-{number}") for row in own]
    with (out / "labels.csv").open("w", newline="", encoding="utf-8") as file:
        write_csv(file, ["image", "mask", "specimen", "view", "part_mask"], rows)
    facts = f'mm_per_px = {line.scales}\npolarity = "bright"\nsimulated = true\n'
    (out / "dataset.toml").write_text(facts, encoding="utf-8")


def write_carousel(
    out: Path,
    seed: int,
    count: int = 24,
    *,
    part_numbers: int,
    line: CarouselLine,
    single_crack: bool = False,
) -> None:
    """A folder for each part number, their recipes in `recipes`, and some runs of the daily `panel`."""
    for folder in ("recipes", "panel"):
        (out / folder).mkdir(parents=True, exist_ok=True)
    for number in range(1, part_numbers + 1):
        write_part_number(out / f"PN-{number}", seed, count, number, line, single_crack=single_crack)
        recipe = f'part_number = "PN-{number}"\nnumber = {number}\nmodel = "PN-{number}.model"\n'
        (out / "recipes" / f"PN-{number}.toml").write_text(
            f"{recipe}views = {line.views}\n", encoding="utf-8"
        )
    for run in range(1, PANEL_RUNS + 1):
        panel = render_panel(np.random.default_rng([seed, 0, run]), size=line.size)
        (out / "panel" / f"PANEL-{run}.png").write_bytes(png(panel.pixels))
