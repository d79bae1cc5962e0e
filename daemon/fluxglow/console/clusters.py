"""Where on a part its indications gather: the places from many pictures, laid on one of them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from fluxglow.bundle.pulls import is_placed, ruler
from fluxglow.domain.result import Indication, Result, Verdict
from fluxglow.domain.scene import Polygon, Scene

CELLS = 10  # along a map's longer side, so that a gloved finger can hit one
TUBE_ROWS = 4  # quarters of the clock
Cell = tuple[int, int]  # its column and row


class MapKey(NamedTuple):
    """Indications can be laid on one map if all of this is equal."""

    part_number: str
    view: int
    frame: Literal["part", "tube", "picture"]
    shape: tuple[int, ...]  # the corners in each ring of a part's outline, or a picture's size


def _key_of(result: Result, scene: Scene, found: Indication) -> MapKey:
    number = result.part_number or ""
    if scene.outline_px:
        return MapKey(number, scene.view, "part", tuple(map(len, scene.outline_px)))
    if found.position_mm is not None and found.clock_deg is not None and is_placed(result, scene):
        return MapKey(number, scene.view, "tube", ())
    # No two scans are of one length.
    return MapKey(number, scene.view, "picture", scene.size_px[result.method == "mfl" :])


def placed_in(result: Result) -> Iterator[tuple[MapKey, Scene, list[Indication]]]:
    for scene in result.scenes:
        groups = defaultdict(list)
        for found in result.indications:
            if found.view == scene.view:
                groups[_key_of(result, scene, found)].append(found)
        yield from ((key, scene, group) for key, group in groups.items())


def _corners(scene: Scene) -> np.typing.NDArray[np.complex128]:
    return np.array([complex(*point) for ring in scene.outline_px for point in ring])


@dataclass
class ClusterMap:
    """Places are in cells, from the top left of what the map shows of its `reference` result."""

    key: MapKey
    reference: int
    scene: Scene
    dots: set[tuple[Verdict, float, float]] = field(default_factory=set)
    cells: dict[Cell, set[int]] = field(default_factory=lambda: defaultdict(set))  # results' numbers

    def __post_init__(self) -> None:
        self._outline, self._origin, size = _corners(self.scene), 0j, complex(*self.scene.size_px)
        if self.key.frame == "part":
            self._origin = complex(self._outline.real.min(), self._outline.imag.min())
            size = complex(self._outline.real.max(), self._outline.imag.max()) - self._origin
        self.cell_size = (max(size.real, size.imag, 1) / CELLS,) * 2
        if self.key.frame == "tube":
            size = complex(max(abs(mm) for _, mm in ruler(self.scene)), 360)
        if self.key.frame == "tube" or self.scene.wraps:
            self.cell_size = max(size.real, 1) / CELLS, size.imag / TUBE_ROWS
        self._extent = self._in_cells(self._origin + size)

    def _in_cells(self, place: complex) -> tuple[float, float]:
        place -= self._origin
        return place.real / self.cell_size[0], place.imag / self.cell_size[1]

    def _places(self, scene: Scene, group: list[Indication]) -> list[complex]:
        if self.key.frame == "tube":
            return [complex(found.position_mm or 0, (found.clock_deg or 0) % 360) for found in group]
        places = [complex(found.x_px, found.y_px) for found in group]
        if self.key.frame == "picture":
            return places
        # Both outlines are the model's own, moved with the part. So their corners pair off, and give the
        # least-squares similarity from one picture to the other (Procrustes).
        own, middle = _corners(scene), self._outline.mean()
        centre = own.mean()
        turn = np.vdot(own - centre, self._outline - middle) / (np.vdot(own - centre, own - centre) or 1)
        return [complex(middle + turn * (place - centre)) for place in places]

    def add(self, sequence: int, scene: Scene, group: list[Indication]) -> None:
        for found, place in zip(group, self._places(scene, group), strict=True):
            x, y = self._in_cells(place)
            self.dots.add((found.verdict, round(x, 2), round(y, 2)))
            self.cells[math.floor(x), math.floor(y)].add(sequence)

    @property
    def rings(self) -> list[list[tuple[float, float]]]:
        """The part's outline, or else the border of the tube or the picture."""
        rings: list[Polygon] = self.scene.outline_px if self.key.frame == "part" else []
        right, bottom = self._extent
        drawn = [[self._in_cells(complex(*point)) for point in ring] for ring in rings]
        return drawn or [[(0, 0), (right, 0), (right, bottom), (0, bottom)]]

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        """The first column and row, and how many there are of each."""
        last = math.ceil(round(self._extent[0], 6)) - 1, math.ceil(round(self._extent[1], 6)) - 1
        columns, rows = zip((0, 0), last, *self.cells, strict=True)
        return min(columns), min(rows), max(columns) - min(columns) + 1, max(rows) - min(rows) + 1


def cluster_maps(results: Iterable[Result], reference: Result | None = None) -> list[ClusterMap]:
    """Each is laid on the `reference` if it can be, and otherwise on the first of its results."""
    maps = {}
    if reference:
        maps = {key: ClusterMap(key, reference.sequence, scene) for key, scene, _ in placed_in(reference)}
    for result in results:
        for key, scene, group in placed_in(result):
            if key not in maps:
                maps[key] = ClusterMap(key, result.sequence, scene)
            maps[key].add(result.sequence, scene, group)
    return [maps[key] for key in sorted(maps)]
