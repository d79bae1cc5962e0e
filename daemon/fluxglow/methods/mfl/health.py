"""Statistics of a scan that show the state of the probe, and that flaws barely move."""

from dataclasses import dataclass

import cv2
import numpy as np

from fluxglow.domain.frame import Pixels
from fluxglow.methods.mfl.locate import Field

STRETCH = 96  # columns judged together, so that a fault in part of a long scan is not averaged away
ROUGH = np.array([[-1, 3, -3, 1]], np.float32) / np.float32(np.sqrt(20))  # passes white noise at unit gain
PATCH = (4, 16)  # columns and sensors in which a short dropout is looked for
ROUNDING = 0.4  # counts
TEXTURE_STEP = 4  # columns between the readings whose differences show the wall's texture
TURNED = 1.5  # how many times more the columns' levels must scatter than the rows', for them to be sensors
DEVIATIONS = 1.2533  # standard deviations in a mean absolute one


@dataclass(frozen=True)
class ProbeStatistics:
    """A scan's statistics. Each has a column for each stretch, and one row or a row for each sensor."""

    statistics: dict[str, Pixels]
    stretch: int  # columns from one to the next

    @property
    def noise(self) -> float:
        return float(self.statistics["noise"].mean())

    @property
    def level(self) -> float:
        return float(self.statistics["level"].mean())


def _stretches(values: Pixels, width: int) -> Pixels:
    """Sensors x stretches x columns. The last stretch overlaps the one before, so as to be as long."""
    last = values.shape[1] - width
    starts = np.minimum(np.arange(0, last + width, width), last)
    return np.lib.stride_tricks.sliding_window_view(values, width, axis=1)[:, starts]


def _median(values: Pixels) -> Pixels:
    return np.sort(values, axis=-1)[..., values.shape[-1] // 2]


def _by_column(rough: Pixels) -> Pixels:
    """The noise in each stretch. A flaw's few steep columns do not move the median."""
    return _median(np.abs(rough).mean(axis=0) * DEVIATIONS)[None]


def _by_sensor(rough: Pixels, ceiling: Pixels) -> Pixels:
    """Each sensor's noise in each stretch, leaving out differences over `ceiling`, which a flaw gives."""
    size = np.abs(rough)
    quiet = size <= ceiling
    # A sensor with no quiet difference at all comes out at the ceiling.
    mean = ((size * quiet).sum(axis=2) + 0.01 * ceiling[:, 0]) / (quiet.sum(axis=2) + 0.01)
    return np.asarray(mean * DEVIATIONS)


def _repeats(grid: Pixels) -> Pixels:
    """Each sensor's longest run of one reading."""
    same = np.pad(grid[:, 1:] == grid[:, :-1], ((0, 0), (1, 1)))
    starts, stops = np.flatnonzero(same[:, 1:] != same[:, :-1]).reshape(-1, 2).T
    longest = np.ones((len(grid), 1), int)
    np.maximum.at(longest[:, 0], starts // grid.shape[1], stops - starts + 1)
    return longest


def _frozen(grid: Pixels, width: int) -> Pixels:
    """In each stretch, the most readings in one patch that repeat their sensor's last."""
    same = (grid[:, 1:] == grid[:, :-1]).astype(np.uint8)
    ring = np.vstack([same, same[: PATCH[1]]])
    counts = cv2.boxFilter(ring, -1, PATCH, normalize=False, borderType=cv2.BORDER_CONSTANT).max(axis=0)
    return np.asarray(_stretches(np.pad(counts, (1, 0))[None], width).max(axis=-1))


def _plateau(grid: Pixels, extreme: float) -> int:
    """How many readings of `extreme` lie beside another."""
    flat = grid == extreme
    return int(np.count_nonzero(flat[1:] & flat[:-1]) + np.count_nonzero(flat[:, 1:] & flat[:, :-1]))


def _dropout(field: Field, width: int) -> Pixels:
    """In each stretch, the least that a column differs from the last one, or within itself."""
    along, across = (cv2.absdiff(field[:, 1:], field[:, :-1]), cv2.absdiff(field[1:], field[:-1]))
    change = across.mean(axis=0)
    change[1:] = np.minimum(change[1:], along.mean(axis=0))
    return np.asarray(_stretches(change[None], width).min(axis=-1))


def _texture(field: Field, width: int) -> Pixels:
    """In each stretch, the usual size of slower changes. The wall adds to it only while the probe moves."""
    slow = np.diff(_stretches(field, width)[..., ::TEXTURE_STEP], 3, axis=-1) / np.float32(np.sqrt(20))
    return _median(np.abs(slow).transpose(1, 0, 2).reshape(slow.shape[1], -1))[None]


def _scatter(grid: Pixels) -> float:
    """How much the rows' levels differ from row to row, against what noise alone would give."""
    steps = np.diff(grid[:, :STRETCH].astype(np.float32), 2, axis=0)
    return float(np.median(np.abs(steps.mean(axis=1))) * np.sqrt(steps.shape[1]))


def lies_turned(grid: Pixels) -> bool:
    """Whether each column is a sensor. A sensor keeps its own offset all along a scan."""
    return min(grid.shape) > 2 and _scatter(grid.T) > TURNED * _scatter(grid)


def health(grid: Pixels) -> ProbeStatistics:
    field: Field = grid.astype(np.float32)
    width = min(STRETCH, field.shape[1])
    levels = _median(_stretches(field, width))
    level = _median(levels.ravel())
    rough = _stretches(cv2.filter2D(field - level, -1, ROUGH), width)[..., 2:-1]
    # For white noise these two are as strong as `rough`; for noise that was smoothed they are not.
    slower = (rough[..., 1:] + rough[..., :-1]) * np.float32(np.sqrt(2))
    apart = (rough - np.roll(rough, -1, axis=0)) / np.float32(np.sqrt(2))
    noise = _by_column(rough)
    # Noise under a count shows in fits and starts, so comparisons of it are steadied by a part of one.
    rounding = ROUNDING if grid.dtype.kind == "u" else 1e-20
    unit = noise + rounding
    ceiling = 4 * unit.T
    beside = np.stack([np.roll(levels, shift, axis=0) for shift in (-2, -1, 0, 1, 2)], axis=-1)
    lowest, highest = grid.min(axis=1, keepdims=True), grid.max(axis=1, keepdims=True)
    rails = (0, np.iinfo(grid.dtype).max) if grid.dtype.kind == "u" else (-np.inf, np.inf)
    extremes = [e for e in (float(lowest.min()), float(highest.max())) if abs(e - level) > 10 * unit.max()]
    offsets = np.abs(levels - _median(beside))
    statistics = {
        "railed": ((lowest <= rails[0]) | (highest >= rails[1])).astype(np.float32),
        "level": np.full((1, 1), level),
        "grain_along": _median((_by_column(slower) + rounding) / unit)[None],
        "grain_across": _median((_by_column(apart) + rounding) / unit)[None],
        "repeats": _repeats(grid),
        "frozen": _frozen(grid, width),
        "noise": noise,
        "plateau": np.full((1, 1), max((_plateau(grid, extreme) for extreme in extremes), default=0)),
        "dropout": (_dropout(field, width) + rounding) / unit,
        "sensor_noise": (_by_sensor(rough, ceiling) + rounding) / unit,
        "sensor_twin": (_by_sensor(apart, ceiling) + rounding) / unit,
        "sensor_offset": offsets,
        "sensor_pattern": ((offsets.mean(axis=0) + rounding) / unit).max(axis=1, keepdims=True),
        "texture": (_texture(field, width) + rounding) / unit,
    }
    return ProbeStatistics(statistics, width)
