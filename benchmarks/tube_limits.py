"""Tubes in which a deep loss is hard to see, for the scoreboard to count those that pass."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from benchmarks.odd_flaws import COUNTS_PER_MT, STEEL, WALL, OddFlaw, Outline, solved
from benchmarks.odd_tubes import LENGTH_MM, ROUND_MM, SENSORS, Bench, Placed
from fluxglow.domain.frame import Frame
from fluxglow_training.mfl.tube.leakage import Leakage, solve_bore
from fluxglow_training.mfl.tube.shapes import Shape, Wall

MIDDLE_MM, LIFT_OFF_MM, DEPOSIT_MM = 600, 0.55, 1.5
BORE = Wall(WALL, ROUND_MM + 2 * math.pi * LIFT_OFF_MM, curved=True)
ZERO = 32768
DEEP, SHALLOW = (0.42, 0.55), (0.15, 0.24)  # shares of the wall
PULLS = 200  # of each case
SKIPS = ((8, False), (15, False), (15, True), (40, True), (80, True))  # mm, and whether by hand

Ring = tuple[Shape, float]  # with its mm along the tube
Case = tuple[str, Iterator[Frame]]


@dataclass(frozen=True)
class HardCases:
    """Each case gives its scans one at a time, and must be read to its end before the next is taken."""

    bench: Bench
    deep: list[OddFlaw]
    tight: list[OddFlaw]  # deep cracks, whose signals are the weakest
    shallow: list[OddFlaw]

    def _any(self, flaws: list[OddFlaw]) -> Iterator[OddFlaw]:
        return (flaws[at] for at in self.bench.rng.integers(len(flaws), size=PULLS))

    def _scan(
        self,
        *flaws: Placed,
        rings: tuple[Ring, ...] = (),
        lift_mm: float = 0,
        skip: tuple[float, bool] | None = None,
    ) -> Frame:
        """Half are pulled by hand."""
        skip_mm, by_hand = skip or (0, self.bench.rng.random() < 0.5)
        places, day = self.bench.pull(by_hand)
        places = places[np.abs(places - MIDDLE_MM) >= skip_mm / 2]
        field = self.bench.field(places, list(flaws), lift_mm)
        for shape, at in rings:
            ring = Leakage(shape, BORE, solve_bore(shape, BORE, STEEL))
            field += COUNTS_PER_MT * ring.radial(places - at, np.zeros(1), LIFT_OFF_MM)
        return Frame(self.bench.tubes.scan(field, **day))

    def _ring(self, spans: tuple[float, float], shares: tuple[float, float], at: float | None = None) -> Ring:
        """Two in three lie at a sheet, a support or an end."""
        rng = self.bench.rng
        span = float(np.exp(rng.uniform(*np.log(spans))))
        shape = Shape(
            "gradual",
            math.inf,
            span,
            rng.uniform(*shares) * WALL,
            rng.choice(["inner", "outer"], p=(0.3, 0.7)),
        )
        if at is None:
            marks = [0, *(mm for _, mm in self.bench.landmarks), LENGTH_MM]
            at = (
                rng.choice(marks) + rng.uniform(-25, 25)
                if rng.random() < 2 / 3
                else rng.uniform(0, LENGTH_MM)
            )
        clear = 5 + min(span / 2, 35)  # mm from an end, which has cases of its own
        return shape, float(np.clip(at, clear, LENGTH_MM - clear))

    def _thinning(self) -> Iterator[Case]:
        for spans in ((7, 260), (260, 620), (620, 850), (850, 1600)):
            for name, shares in (("Deep", DEEP), ("Shallow", SHALLOW)):
                scans = (self._scan(rings=(self._ring(spans, shares),)) for _ in range(PULLS // 2))
                yield f"{name} thinning over {spans[0]} to {spans[1]} mm", scans
        for spans in ((200, 400), (400, 600)):
            places = self.bench.rng.uniform(300, 900, PULLS // 2)
            pairs = ((self._ring((25, 200), SHALLOW, at), self._ring(spans, DEEP, at)) for at in places)
            yield (
                f"Deep thinning over {spans[0]} to {spans[1]} mm, round shallow",
                (self._scan(rings=each) for each in pairs),
            )

    def _beside(self, crack: OddFlaw, other: OddFlaw, apart_mm: tuple[float, float]) -> Frame:
        """Their fields are added, which is only roughly so for flaws that touch."""
        rng, (_, at, sensor) = self.bench.rng, self.bench.somewhere(other)
        at, away = np.clip(at, 50, LENGTH_MM - 50), rng.uniform(*apart_mm) * np.exp(2j * np.pi * rng.random())
        return self._scan(
            (other, at, sensor), (crack, at + away.real, sensor + away.imag * SENSORS / ROUND_MM)
        )

    def _dropout(self, crack: OddFlaw) -> Frame:
        """The one or two sensors over it read their zero at its centre, where that does most harm."""
        rng, (places, day) = self.bench.rng, self.bench.pull(by_hand=False)
        at, sensor, columns = rng.uniform(150, 1050), rng.uniform(1, SENSORS - 2), rng.integers(1, 10)
        grid = self.bench.tubes.scan(self.bench.field(places, [(crack, at, sensor)]), **day)
        first = np.searchsorted(places, at) - columns // 2
        grid[np.abs(np.arange(SENSORS) - sensor) < rng.choice([0.5, 1]), first : first + columns] = ZERO
        return Frame(grid)

    def _cracks(self) -> Iterator[Case]:
        tight, somewhere = self.tight, self.bench.somewhere
        lifted = (self._scan(somewhere(each), lift_mm=DEPOSIT_MM) for each in self._any(tight))
        yield f"A tight crack under {DEPOSIT_MM} mm more lift-off", lifted
        yield "A tight crack under a dropout of 1 to 9 columns", map(self._dropout, self._any(tight))
        for apart in ((0, 4), (4, 20)):
            pairs = zip(self._any(tight), self._any(self.shallow), strict=True)
            scans = (self._beside(*pair, apart) for pair in pairs)
            yield f"A tight crack {apart[0]} to {apart[1]} mm from the centre of a shallow flaw", scans
        for width in (0.01, 0.02, 0.04):
            outline = Outline("crack", 8, width, lambda x, y: 1 - np.abs(y) + 0 * x, (3, 24))
            crack = solved("", outline, WALL / 2, "outer")
            yield f"A pointed crack {width} mm wide", (self._scan(somewhere(crack)) for _ in range(20))

    def __iter__(self) -> Iterator[Case]:
        yield from self._thinning()
        yield from self._cracks()
        for at in (1, 2, 6):
            yield f"A flaw {at} mm from the end", (self._scan((flaw, at, 9)) for flaw in self.deep)
        for skip in SKIPS:
            scans = (self._scan((flaw, MIDDLE_MM, 9), skip=skip) for flaw in self.deep)
            yield f"A flaw in a skip of {skip[0]} mm, {'by hand' if skip[1] else 'steadily'}", scans
