"""Simulated sets for the scoreboard. None of their cracks is drawn by the code that training draws with."""

from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from fluxglow.imaging.picture import png
from fluxglow_training.simulate import fpi_marks as marks
from fluxglow_training.simulate.carousel import CarouselLine, write_part_number
from fluxglow_training.simulate.fpi import Plate, render_plate, write_dataset
from fluxglow_training.simulate.fpi_parts import DESIGNS, render_part, write_parts

PLATE = {"size": (512, 384), "distractors": 30}
BLADE = {"size": (640, 428), "distractors": 15}
VIEW_SIZE = (480, 320)
# Degrees by which the part is swung about its upright axis in each view, and how near the camera is.
VIEWS = ((0, 1.0), (25, 0.9), (-25, 0.95), (40, 1.0), (-40, 0.85), (10, 0.8))
TILT = 1.5  # the deviation, in degrees, of how a part hangs


def _write(out: Path, images: Iterable[tuple[str, int, Plate]], *, one_scale: bool = True) -> None:
    out.mkdir(parents=True)
    lines = ["image,mask,specimen,view"]
    for specimen, view, plate in images:
        name = f"{specimen}-{view}"
        (out / f"{name}.png").write_bytes(png(plate.pixels))
        (out / f"{name}-mask.png").write_bytes(png(plate.mask * np.uint8(255)))
        lines.append(f"{name}.png,{name}-mask.png,{specimen},{view}")
    (out / "labels.csv").write_text("\n".join(lines) + "\n")
    (out / "dataset.toml").write_text(f"mm_per_px = {marks.MM_PER_PX}\n" * one_scale + "simulated = true\n")


def plates(out: Path, seed: int) -> None:
    write_dataset(out / "train", 2 * seed, 32, **PLATE)
    write_dataset(out / "test", 2 * seed + 1, 120, single_crack=True, **PLATE)


def panels(out: Path, seed: int) -> None:
    """Four flat, clean crack panels."""
    rng = np.random.default_rng([seed, 1])
    looks = {"cracks": 8, "size": PLATE["size"], "distractors": 5}
    _write(out, ((f"panel{number}", 1, render_plate(rng, **looks)) for number in range(4)))


def _curved_view(rng: np.random.Generator, view: int, cracks: int) -> Plate:
    """A blade in perspective, which dims where it curves away from the lamp."""
    flat = render_part(rng, DESIGNS["blade"], cracks=cracks, size=VIEW_SIZE, distractors=6)
    (swing, nearness), (width, height) = VIEWS[view - 1], VIEW_SIZE
    angles = np.radians([rng.normal(0, TILT), swing + rng.normal(0, TILT), 0])
    turn, distance = cv2.Rodrigues(angles)[0], 3 * width
    camera = np.array([[nearness * distance, 0, width / 2], [0, nearness * distance, height / 2], [0, 0, 1]])
    centred = np.array([[1, 0, -width / 2], [0, 1, -height / 2], [0, 0, 1]])
    warp = camera @ np.column_stack([turn[:, 0], turn[:, 1], [0, 0, distance]]) @ centred
    facing = np.cos(np.linspace(-1, 1, height) * 1.3 + 5 * angles[0])[:, None, None].clip(0.2)
    pixels = cv2.warpPerspective(
        (flat.pixels * facing).astype(np.uint16), warp, VIEW_SIZE, None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
    )
    return Plate(pixels, cv2.warpPerspective(flat.mask * np.float32(1), warp, VIEW_SIZE) > 0.4, [])


def six_views(out: Path, seed: int) -> None:
    rng = np.random.default_rng([seed, 2])

    def parts(name: str, cracked: int, sound: int, cracked_views: int) -> Iterable[tuple[str, int, Plate]]:
        for number in range(cracked + sound):
            shown = rng.permutation(len(VIEWS))[:cracked_views] + 1 if number < cracked else []
            for view in range(1, len(VIEWS) + 1):
                yield f"{name}{number}", view, _curved_view(rng, view, int(view in shown))

    # The views differ in scale, which the release could not be told.
    _write(out / "train", parts("a", 10, 20, 3), one_scale=False)
    _write(out / "test", parts("b", 20, 40, 1), one_scale=False)


def carousel(out: Path, seed: int) -> None:
    """A curved part in two views, taught from few specimens."""
    line = CarouselLine(curved=True)
    write_part_number(out / "train", 2 * seed, 20, 1, line)
    write_part_number(out / "test", 2 * seed + 1, 60, 1, line, single_crack=True)


def _real_light(source: Path, rng: np.random.Generator, side: int) -> tuple[np.ndarray, np.ndarray]:
    """A square of a photographed crack, as light that is 1 on its crest, and its mask."""
    while True:
        path = rng.choice(sorted(source.glob("*.jpg")))
        grey, mask = (
            cv2.imread(str(each), cv2.IMREAD_GRAYSCALE) for each in (path, path.with_suffix(".png"))
        )
        y, x = rng.choice(np.argwhere(mask)) - side // 2
        window = np.s_[y : y + side, x : x + side]
        if min(x, y) >= 0 and mask[window].shape == (side, side) and np.count_nonzero(mask[window]) > side:
            break
    dark = cv2.morphologyEx(
        cv2.GaussianBlur(grey * np.float32(1), (0, 0), 0.8), cv2.MORPH_BLACKHAT, np.ones((11, 11))
    )
    light = (dark - np.median(dark)).clip(0) * cv2.GaussianBlur((mask > 0) * np.float32(1), (0, 0), 1)
    return light[window] / np.quantile(light[window][mask[window] > 0], 0.75), mask[window] > 0


def _smooth_light(rng: np.random.Generator, side: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
    """An even arc, or parallel ones, as grinding leaves them."""
    scene, mask = np.zeros((side, side, 1), np.float32), np.zeros((side, side), np.uint8)
    turns = rng.uniform(0, np.pi) + np.linspace(0, rng.uniform(0, 1), round(0.75 * side / marks.STEP))
    arc = np.cumsum(marks.STEP * np.exp(1j * turns))
    for row in range(rows):
        points = arc - arc.mean() + side * (0.5 + 0.5j) + 9j * (row - rows // 2) * np.exp(1j * turns.mean())
        path = np.column_stack([points.real, points.imag])
        marks.paint(scene, marks.Stroke(path, np.ones(len(path)), 0.9, np.ones(1)), 0.9)
        cv2.polylines(mask, [path.round().astype(np.int32)], False, 1, 2)
    return scene[..., 0] / scene.max(), mask > 0


def laid_in(source: Path, out: Path, seed: int) -> None:
    """Photographed cracks and smooth ones, laid into sound blades as brightly as the blades' usual crack."""
    write_parts(out / "train", seed, 40, part="blade", **BLADE)
    rng, side = np.random.default_rng([seed, 3]), 72
    brightness = []
    for row in (out / "train" / "labels.csv").read_text().split()[1:]:
        pixels, mask = (cv2.imread(str(out / "train" / name), -1) for name in row.split(",")[:2])
        count, cracks = cv2.connectedComponents(mask)
        brightness += [np.quantile(pixels[..., 1][cracks == crack], 0.75) for crack in range(1, count)]

    def blade(number: int) -> tuple[str, int, Plate]:
        sound = render_part(rng, DESIGNS["blade"], cracks=0, **BLADE)
        scene, mask = sound.pixels.astype(np.float32), sound.mask.copy()
        if number < 84:
            kind = number % 4
            light, own = (
                _real_light(source, rng, side) if kind < 2 else _smooth_light(rng, side, 2 * kind - 3)
            )
            x, y = rng.integers((230, 170), (440, 180))
            scene[y : y + side, x : x + side] += np.median(brightness) * light[..., None] * marks.PENETRANT
            mask[y : y + side, x : x + side] = own
        return f"b{number}", 1, Plate(scene.clip(0, 65535).astype(np.uint16), mask, [])

    _write(out / "test", map(blade, range(124)))
