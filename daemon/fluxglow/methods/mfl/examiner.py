"""The one path from any flux-leakage scan to its indications."""

from dataclasses import replace

import numpy as np

from fluxglow.artifacts.model import Model
from fluxglow.domain.examination import ANY_PART, Examination, Expectation
from fluxglow.domain.frame import Channels, Frame, Pixels
from fluxglow.domain.result import Indication, Intervals
from fluxglow.methods.mfl.channels import is_undersampled, only_in, wall_loss
from fluxglow.methods.mfl.finder.detector import CellDetector
from fluxglow.methods.mfl.flaw import Detector, Flaw, Interval, Survey
from fluxglow.methods.mfl.tube.detector import TubeDetector
from fluxglow.methods.mfl.window import WindowDetector


def _detector(model: Model) -> Detector:
    match model.manifest.variant:
        case "tube":
            return TubeDetector(model)
        case "finder":
            return CellDetector(model)
    return WindowDetector(model)


class MflExaminer:
    def __init__(self, model: Model) -> None:
        self.detector = detector = _detector(model)
        self.pixel_format = detector.pixel_format
        # Only landmarks show, in each scan, that the magnet worked.
        self.needs_system_check = not detector.knows_landmarks

    def examine(self, frame: Frame, expected: Expectation = ANY_PART) -> Examination:
        survey, wall = self.detector.survey(frame, expected), self.detector.wall_mm
        if frame.channels:
            wall = wall or expected.wall_mm
            survey = _with_channels(survey, frame.pixels, frame.channels, wall)
        flaws = [_in_thinning(flaw, survey.flaws, wall) for flaw in survey.flaws]
        indications = [_indication(flaw, survey, wall) for flaw in flaws]
        return Examination(indications, survey.scene, survey.causes, survey.measures)


def _as_sampled(flaw: Flaw, channels: Channels, wall: float | None) -> Flaw:
    """With what the encoder shows of the readings over it. Too few of them make it read shallow."""
    if any(first - flaw.box_px[0] < flaw.x < last + flaw.box_px[0] for first, last in channels.gaps):
        return replace(flaw.doubted("the encoder shows that some of its readings were lost"), certain=False)
    if flaw.sizes and channels.resampling and is_undersampled(flaw, channels.resampling):
        unbounded = replace(flaw, worst_depth=wall if flaw.worst_depth else None)
        return unbounded.doubted("its readings lie too far apart to size it; pull more slowly")
    return flaw


def _with_channels(survey: Survey, readings: Pixels, channels: Channels, wall: float | None) -> Survey:
    """What the rest of the instrument's file adds, whichever detector read the sensors."""
    flaws = [_as_sampled(flaw, channels, wall) for flaw in survey.flaws]
    thinning, causes = ([], []) if channels.wall_mm is None else wall_loss(channels.wall_mm, survey, wall)
    others = [flaw for name, each in channels.components.items() for flaw in only_in(name, each, readings)]
    first, stop = survey.inside or (0, readings.shape[1])
    others = [flaw for flaw in others if first <= flaw.x < stop]
    flaws = sorted([*flaws, *thinning, *others], key=lambda flaw: flaw.x)
    return replace(survey, flaws=flaws, causes=[*survey.causes, *causes])


def _in_thinning(flaw: Flaw, flaws: list[Flaw], wall: float | None) -> Flaw:
    """A local flaw's signal tells of its own depth, and the wall that is lost all round adds to that.

    It may lie where the thinning is deepest, or at its edge, so the low end of its interval stays.
    """
    if flaw.y is None or not wall or "depth" not in flaw.sizes:
        return flaw
    rings = [
        ring
        for ring in flaws
        if ring.y is None
        and "depth" in ring.sizes
        and abs(ring.x - flaw.x) < ring.extent_px[0] / 2 + flaw.box_px[0] / 4
    ]
    if not rings:
        return flaw
    own = flaw.sizes["depth"]
    lost = np.max([(*ring.sizes["depth"], ring.worst_depth or wall) for ring in rings], axis=0)
    value, _, high, worst = np.minimum(lost + np.array([*own, flaw.worst_depth or wall]), wall).tolist()
    deeper = replace(flaw, sizes=flaw.sizes | {"depth": Interval(value, own.low, high)}, worst_depth=worst)
    return deeper.doubted(next((ring.doubt for ring in rings if ring.doubt), None))


def _indication(flaw: Flaw, survey: Survey, wall: float | None) -> Indication:
    """Its box stays inside the scan. Across the seam, it is the part on the side of the centre."""
    columns, rows = survey.scene.size_px
    column, row = (
        min(max(round(flaw.x), 0), columns - 1),
        rows // 2 if flaw.y is None else round(flaw.y) % rows,
    )
    along, across = (round(extent / 2) for extent in flaw.box_px)
    left, top = max(0, column - along), max(0, row - across)
    right, bottom = min(columns, column + along + 1), min(rows, row + across + 1)
    sizes = {name: Interval(*(round(each, 3) for each in span)) for name, span in flaw.sizes.items()}
    length, width, depth = (
        sizes[name].value if name in sizes else None for name in ("length", "width", "depth")
    )
    position = None if survey.positions is None else np.interp(flaw.x, np.arange(columns), survey.positions)
    return Indication(
        kind=flaw.kind,
        x_px=column,
        y_px=row,
        box_px=(left, top, right - left, bottom - top),
        score=round(flaw.score, 4),
        length_mm=length,
        width_mm=width,
        depth_mm=depth,
        intervals_mm=Intervals(**{name: span[1:] for name, span in sizes.items()}) if sizes else None,
        length_px=round(flaw.extent_px[1], 1),
        width_px=round(flaw.extent_px[0], 1),
        depth_percent=round(100 * flaw.sizes["depth"].value / wall, 1) if depth and wall else None,
        worst_depth_mm=flaw.worst_depth and round(flaw.worst_depth, 3),
        side=flaw.side,
        position_mm=None if position is None else round(float(position), 2),
        clock_deg=round(360 * flaw.y / rows, 1) % 360 if survey.scene.wraps and flaw.y is not None else None,
        amplitude=flaw.amplitude and float(f"{flaw.amplitude:.4g}"),
        doubt=flaw.doubt,
        certain=flaw.certain,
    )
