"""Where the lamp and the focus let cracks be found.

Faint cracks of many lengths are drawn into the training images, each as dim and soft as its place makes it.
A logistic curve of length and visibility, as in a hit/miss study, is fitted to what the model finds.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from sklearn.linear_model import LogisticRegression

from fluxglow.acceptance.coverage import patches
from fluxglow.domain.coverage import NEVER, CoverageMap
from fluxglow.domain.frame import conform
from fluxglow.domain.planes import packed
from fluxglow.methods.fpi.examiner import FpiExaminer, ScoredCandidates
from fluxglow.methods.fpi.regions import Flags, Floats
from fluxglow.methods.fpi.registration import enlarging
from fluxglow.methods.fpi.sampling import values_at
from fluxglow.methods.fpi.settings import ContrastSearch, Flaws, FpiSettings
from fluxglow.methods.fpi.silhouette import Plane
from fluxglow.methods.fpi.strokes import Points
from fluxglow_training.datasets.samples import FpiDataset
from fluxglow_training.export import Trained, runnable
from fluxglow_training.fpi.crack_kinds import KINDS, invent, light_of, whole
from fluxglow_training.fpi.drawing import MOSTLY_ON, TINT, TRIES, Canvas
from fluxglow_training.fpi.fixtures import outline_doubt, usual_light
from fluxglow_training.fpi.parallel import each
from fluxglow_training.fpi.survey import SurfaceMaps, placing, survey
from fluxglow_training.fpi.table import FrameFacts, RegionTable

# A crack that keeps this share of its light is within one stop, which is how much cracks differ anyway.
ONE_STOP = 0.5
AS_OFTEN = 0.8  # surface is inspectable where cracks are found this often, as a share of that in good light
CRACKS = 400  # that are drawn for one view
FEWEST_COPIES, MOST_COPIES = 8, 40  # of images, among which those cracks are shared
ROOM = 80  # the side of the square that one crack needs, in the search's unit
LENGTHS = (15, 120)  # of the drawn cracks, in the search's unit
RUNGS = 10  # the lengths that the map tells apart
LONGEST = 0.25  # of the surface's longer side
# A crack is found if the share FOLLOWED of it lies within REACH units of a call.
REACH, FOLLOWED = 3, 0.5
FULL_WIDTH = 2.355  # of a Gaussian at half its height, in deviations
FEW_TRIALS = 20  # with fewer in poor light, nothing has been shown of it


class _DimmingCanvas(Canvas):
    def draw_at(
        self,
        rng: np.random.Generator,
        places: Points,
        length: float,
        gain: float,
        blur_px: float,
        *,
        on_surface: Callable[[Points], Flags],
    ) -> Points | None:
        """The path of a plain crack about one of the `places`. None if there was no room for it."""
        kind = replace(KINDS["plain"], blur=(blur_px / self._unit,) * 2)
        like = self.flaws.examples[rng.integers(len(self.flaws.examples))]
        # It is cut to `length`, so it is asked for much longer.
        long = self.flaws.model_copy(
            update={"examples": [like.model_copy(update={"length_px": 10 * length})]}
        )
        crack, (path, *_) = invent(rng, kind, long, self._unit, length)
        for place in places:
            moved: Points = place + (path - path.mean()) * np.exp(2j * np.pi * rng.random())
            if on_surface(moved).mean() >= MOSTLY_ON and self._fits(moved, 0):
                window, light = self._window(*light_of(rng, kind, [moved], crack.width_px, self._unit))
                if self._paint(rng, window, light, like.height * gain, TINT):
                    self._take(moved)
                    return moved
        return None


@dataclass(frozen=True)
class _Trials:
    examiner: FpiExaminer
    seen: SurfaceMaps
    faint: Flaws
    unit: float
    seed: int

    @property
    def visibility(self) -> Plane:
        """The share of its peak light that a crack keeps in each cell."""
        core = float(np.median([crack.width_px for crack in self.faint.examples])) / FULL_WIDTH
        light = np.minimum(self.seen.gain, 1) ** self.seen.gamma
        return np.asarray(light * core / np.hypot(core, self.seen.blur_px), np.float32)

    @property
    def poor(self) -> Flags:
        return np.asarray(self.seen.surface & (self.visibility < ONE_STOP))

    @property
    def lengths(self) -> Floats:
        span = self.seen.cell_px * max(cv2.boundingRect(self.seen.surface.view(np.uint8))[2:])
        shortest, longest = np.multiply(LENGTHS, self.unit)
        return np.geomspace(shortest, np.clip(LONGEST * span, 2 * shortest, longest), RUNGS)

    def run(self, count: int, item: tuple[int, FrameFacts]) -> list[tuple[float, float, bool]]:
        """The length and visibility of each crack in one copy of an image, and whether it was found."""
        (copy, facts), seen, examiner = item, self.seen, self.examiner
        rng, (frame, mask) = np.random.default_rng([self.seed, copy]), facts.sample.read()
        sighting = examiner.views.sight(frame.pixels, facts.sample.view)
        pixels, lengths, visibility = conform(frame, examiner.pixel_format), self.lengths, self.visibility
        canvas = _DimmingCanvas(pixels, mask, sighting.part, self.faint, sign=1, unit=self.unit)
        pools, drawn = [np.argwhere(cells) for cells in (self.poor, seen.surface)], []
        to_frame = placing(sighting.part).after(enlarging(seen.cell_px))

        def on_surface(points: Points) -> Flags:
            return values_at(seen.surface.astype(np.float32), to_frame.inverse(points), 0) >= 0.5

        for number in range(count):
            row, column = rng.choice(pools[number % 2])
            length = float(np.exp(rng.uniform(*np.log(lengths[[0, -1]]))))
            places = to_frame(column + 1j * row + rng.uniform(-0.5, 0.5, (TRIES, 2)) @ np.array([1, 1j]))
            gain, blur = min(1.0, float(seen.gain[row, column])), float(seen.blur_px[row, column])
            if (path := canvas.draw_at(rng, places, length, gain, blur, on_surface=on_surface)) is not None:
                drawn.append((length, float(visibility[row, column]), whole(path)))
        scored = examiner.score(replace(frame, pixels=canvas.pixels), sighting)
        if not isinstance(scored, ScoredCandidates):
            return []
        calls, called = scored.candidates.regions.only(scored.called), np.zeros(mask.shape, np.uint8)
        called[tuple(whole(calls.centres).T[::-1])] = 1
        followed = cv2.dilate(called, np.ones((2 * round(REACH * self.unit) + 1,) * 2, np.uint8))
        return [
            (length, share, followed[tuple(path.T[::-1])].mean() >= FOLLOWED) for length, share, path in drawn
        ]


def _shortest(trials: _Trials) -> tuple[Plane, str]:
    """For each cell, the shortest crack that is found as it should be; and what the trial showed."""
    seen, poor = trials.seen, trials.poor
    if not patches(poor, seen.surface):
        return np.zeros(poor.shape, np.float32), ""
    room = seen.surface.sum() * (seen.cell_px / (ROOM * trials.unit)) ** 2
    count = int(np.clip(room, CRACKS / MOST_COPIES, CRACKS / FEWEST_COPIES))
    copies = [(copy, seen.frames[copy % len(seen.frames)]) for copy in range(CRACKS // count)]
    done = each(partial(trials.run, count), copies, "Mapping the coverage")
    length, visibility, found = np.array([row for rows in done for row in rows], float).reshape(-1, 3).T
    dim = visibility < ONE_STOP
    told = (
        f"Of faint cracks drawn there, {found[dim].sum():.0f} of {dim.sum()} were found, "
        f"and elsewhere {found[~dim].sum():.0f} of {(~dim).sum()}."
    )
    if dim.sum() < FEW_TRIALS or found.all() or not found.any():
        return np.where(poor & (dim.sum() < FEW_TRIALS or not found.any()), NEVER, 0).astype(np.float32), told
    curve = LogisticRegression(C=10).fit(np.log(np.column_stack([length, visibility])), found)
    by_length, by_visibility = np.maximum(curve.coef_[0], 0)
    lengths = trials.lengths
    log_odds = curve.intercept_[0] + by_length * np.log(lengths)[:, None]
    good = float(np.quantile(trials.visibility[seen.surface], 0.75))
    here, best = (
        1 / (1 + np.exp(-log_odds - by_visibility * np.log(v))) for v in (trials.visibility[poor], good)
    )
    failing = (here < AS_OFTEN * best).sum(axis=0)  # rungs, which are the shortest ones
    shortest = np.zeros(poor.shape, np.float32)
    shortest[poor] = np.array([0, *lengths[1:], NEVER])[failing]
    return shortest, told


def _fainter_half(flaws: Flaws) -> Flaws:
    examples = sorted(flaws.examples, key=lambda crack: crack.height)
    return flaws.model_copy(update={"examples": examples[: (len(examples) + 1) // 2]})


def with_coverage(trained: Trained, table: RegionTable, dataset: FpiDataset, seed: int) -> Trained:
    """The model with a map of each view, and with a guard wherever no mask says what is part.

    Only a fluorescent film shows how a surface is lit, so dark indications get neither.
    """
    settings, search = trained.settings, table.search
    assert isinstance(settings, FpiSettings)
    if not (isinstance(search, ContrastSearch) and search.polarity == "bright" and settings.flaws):
        return trained
    examiner, faint = FpiExaminer(runnable(trained, dataset)), _fainter_half(settings.flaws)
    views, maps, lines = list(settings.views), [], []
    for shape, index in enumerate(
        sorted({facts.viewpoint for facts in table.frames if facts.viewpoint is not None})
    ):
        viewpoint, name = table.viewpoints[index], f"View {views[shape].number or 1}"
        if not (seen := survey(table, index, round(search.unit))):
            continue
        doubt = None if viewpoint.masked else outline_doubt(viewpoint.template, seen)
        if doubt or (viewpoint.template and not viewpoint.masked):
            guard = {"light": usual_light(seen, in_doubt=bool(doubt)), "outline_in_doubt": bool(doubt)}
            views[shape] = views[shape].model_copy(update=guard)
        if doubt:
            lines.append(
                f"Warning: {name.lower()}: the part's outline is in doubt: {doubt}. Any area that goes dark "
                "will hold the part. Add a part_mask to one row of this view in labels.csv, and train again."
            )
        trials = _Trials(examiner, seen, faint, search.unit, seed)
        shortest, told = _shortest(trials)
        if told:
            share = trials.poor.sum() / seen.surface.sum()
            lines.append(f"{name}: on {share:.0%} of the surface a crack keeps under half its light. {told}")
        maps.append(
            CoverageMap(
                view=viewpoint.number,
                shape=shape if viewpoint.template else None,
                outline_in_doubt=bool(doubt),
                size_px=seen.frames[0].size,
                cell_px=seen.cell_px,
                light=packed(np.maximum(100 * trials.visibility, 1) * seen.surface),
                shortest_px=packed(shortest),
            )
        )
    settings = settings.model_copy(update={"views": views})
    return replace(trained, settings=settings, coverage=maps, summary=[*trained.summary, *lines])
