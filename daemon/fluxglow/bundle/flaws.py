"""A scan's flaws as the report lists them, and how they compare with those of another pull."""

from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean

import numpy as np

from fluxglow.bundle.pulls import is_placed, ruler
from fluxglow.bundle.scans import RecordedScan
from fluxglow.domain.decision import Dimensions, Mark, MissedCrack
from fluxglow.domain.result import Indication, Kind, Side, Verdict

# The trade reports wall loss in classes of 20%.
CLASSES = ("under 20%", "20-39%", "40-59%", "60-79%", "80% or more")
UNSIZED = "unknown"
AT_LANDMARK_MM = 25  # from its centre: a flaw this near lies under a plate, or at its edge
SAME_PLACE_MM = 15  # two pulls put one flaw this close along the tube; the probe turns, so the clock cannot


@dataclass(frozen=True)
class ReportedFlaw:
    scan: RecordedScan
    kind: Kind = "flaw"
    side: Side | None = None
    verdict: Verdict | None = None  # None for one that only an inspector saw
    position_mm: float | None = None
    clock_deg: float | None = None
    length_mm: float | None = None
    width_mm: float | None = None
    depth_mm: float | None = None
    loss: float | None = None  # in per cent of the wall
    interval: tuple[float, float] | None = None  # of the loss; None if it is in doubt, or was measured
    note: str = ""
    doubted: bool = False  # the model's size, which may be far out
    confirmed: bool = False  # by an inspector
    measured: bool = False  # its depth, by an inspector
    earlier: "ReportedFlaw | None" = None
    new: bool = False  # the earlier inspection saw this tube well, and found nothing like it here

    @property
    def known_loss(self) -> float | None:
        return None if self.doubted else self.loss

    @property
    def loss_class(self) -> str:
        loss = self.known_loss
        return UNSIZED if loss is None else CLASSES[min(round(loss) // 20, len(CLASSES) - 1)]

    @property
    def growth(self) -> float | None:
        """In per cent of the wall."""
        now, before = self.known_loss, self.earlier.known_loss if self.earlier else None
        return None if now is None or before is None else round(now - before, 1)

    @property
    def surely_grown(self) -> bool:
        """Its interval lies above the earlier one."""
        now, before = self.bounds, self.earlier.bounds if self.earlier else None
        return bool(now and before and now[0] > before[1])

    @property
    def bounds(self) -> tuple[float, float] | None:
        """A measured depth is taken as exact."""
        return (self.loss, self.loss) if self.measured and self.loss else self.interval

    @property
    def landmark(self) -> str:
        """That it lies at, such as "support 2". Each kind is numbered from the tube's start."""
        marks = sorted(
            (each.position_mm, each.kind) for scene in self.scan.scenes for each in scene.landmarks
        )
        if (position_mm := self.position_mm) is None or not marks:
            return ""
        mm, kind = min(marks, key=lambda mark: abs(mark[0] - position_mm))
        number = [at for at, other in marks if other == kind].index(mm) + 1
        numbered = f"{kind} {number}" if marks[0][1] == "end" else kind  # a late start has missed some
        return numbered if abs(mm - position_mm) <= AT_LANDMARK_MM else ""


def loss_interval(found: Indication) -> tuple[float, float] | None:
    """In per cent of the wall. Nobody can say how well a size in doubt is known."""
    bounds = found.intervals_mm.depth if found.intervals_mm and not found.doubt else None
    if not (bounds and found.depth_mm and found.depth_percent):
        return None
    low, high = (round(each / found.depth_mm * found.depth_percent, 1) for each in bounds)
    return low, high


def wall_in(scan: RecordedScan) -> float | None:
    sized = [(f.depth_mm, f.depth_percent) for f in scan.indications if f.depth_mm and f.depth_percent]
    implied = 100 * max(sized)[0] / max(sized)[1] if sized else None
    return (scan.trail and scan.trail.wall_mm) or implied


def _as_read(scan: RecordedScan, found: Indication) -> ReportedFlaw:
    placed = all(is_placed(scan, scene) for scene in scan.scenes if scene.view == found.view)
    return ReportedFlaw(
        *(
            scan,
            found.kind,
            found.side,
            found.verdict,
            found.position_mm if placed else None,
            found.clock_deg,
        ),
        *(found.length_mm, found.width_mm, found.depth_mm, found.depth_percent, loss_interval(found)),
        note=found.doubt or "",
        doubted=bool(found.doubt),
    )


def _as_drawn(scan: RecordedScan, drawn: MissedCrack) -> ReportedFlaw:
    flaw = ReportedFlaw(scan, note="found by the inspector", confirmed=True)
    scene = next((scene for scene in scan.scenes if scene.view == drawn.view), None)
    if scene is None:
        return flaw
    columns, rows = zip(*drawn.points_px, strict=True)
    if scene.mm_per_px and is_placed(scan, scene):
        middle = np.interp((min(columns) + max(columns)) / 2 + 0.5, *np.transpose(ruler(scene)))
        flaw = replace(flaw, position_mm=round(float(middle), 1))
    return (
        replace(flaw, clock_deg=round(360 * fmean(rows) / scene.size_px[1], 1) % 360) if scene.wraps else flaw
    )


def _as_measured(flaw: ReportedFlaw, sizes: Dimensions | None, wall_mm: float | None) -> ReportedFlaw:
    if sizes is None:
        return flaw
    given = sizes.model_dump(exclude_none=True)
    said = " and ".join(name.removesuffix("_mm") for name in given) + " measured by the inspector"
    kept = flaw.note if flaw.verdict is None or not sizes.depth_mm else ""
    flaw = replace(flaw, **given, note="; ".join(filter(None, [kept, said])), confirmed=True)
    if not sizes.depth_mm:
        return flaw
    loss = round(100 * sizes.depth_mm / wall_mm, 1) if wall_mm else None
    return replace(flaw, loss=loss, interval=None, doubted=False, measured=True)


def flaws_of(scan: RecordedScan, wall_mm: float | None) -> list[ReportedFlaw]:
    """An inspector's word goes before the model's."""
    decision = scan.decision
    marks = dict(enumerate(decision.marks if decision else []))
    read = [(_as_read(scan, found), marks.get(n, Mark())) for n, found in enumerate(scan.indications)]
    return [
        *(
            _as_measured(replace(flaw, confirmed=bool(mark.crack)), mark.measured, wall_mm)
            for flaw, mark in read
            if mark.crack is not False
        ),
        *(
            _as_measured(_as_drawn(scan, d), d.measured, wall_mm)
            for d in (decision.missed if decision else [])
        ),
    ]


def _alike(one: ReportedFlaw, other: ReportedFlaw) -> bool:
    kinds, sides = {one.kind, other.kind} - {"flaw"}, {one.side, other.side} - {None}
    return len(kinds) < 2 and len(sides) < 2


def _matched(these: list[ReportedFlaw], those: list[ReportedFlaw]) -> dict[int, int]:
    """By index, those of like kind and side that lie at one place. The nearest pairs are made first."""
    pairs = sorted(
        (abs(one.position_mm - other.position_mm), abs((one.loss or 0) - (other.loss or 0)), i, j)
        for (i, one), (j, other) in product(enumerate(these), enumerate(those))
        if one.position_mm is not None and other.position_mm is not None and _alike(one, other)
    )
    matched: dict[int, int] = {}
    for apart, _, i, j in pairs:
        if apart <= SAME_PLACE_MM and i not in matched and j not in matched.values():
            matched[i] = j
    return matched


def _weight(flaw: ReportedFlaw) -> tuple[bool, bool, bool, bool, float]:
    return flaw.measured, flaw.verdict == "fail", flaw.verdict != "pass", not flaw.doubted, flaw.loss or 0


def merged(pulls: list[list[ReportedFlaw]]) -> list[ReportedFlaw]:
    """From the tube's start. A flaw that several pulls show is given as measured, or else at its gravest."""
    flaws: list[ReportedFlaw] = []
    for pull in reversed(pulls):
        matched = _matched(flaws, pull)
        flaws = [max(f, pull[matched[i]], key=_weight) if i in matched else f for i, f in enumerate(flaws)]
        flaws += [flaw for j, flaw in enumerate(pull) if j not in matched.values()]
    return sorted(flaws, key=lambda flaw: (flaw.position_mm is None, flaw.position_mm or 0))


def compared(
    now: list[ReportedFlaw], before: list[ReportedFlaw], seen_well: bool
) -> tuple[list[ReportedFlaw], list[ReportedFlaw]]:
    """Each flaw with its earlier self; and the earlier flaws that are left over."""
    matched = _matched(now, before)
    comparable = seen_well and all(flaw.position_mm is not None for flaw in before)
    return (
        [
            replace(flaw, earlier=before[matched[i]])
            if i in matched
            else replace(flaw, new=comparable and flaw.position_mm is not None)
            for i, flaw in enumerate(now)
        ],
        [flaw for j, flaw in enumerate(before) if j not in matched.values() and flaw.position_mm is not None],
    )
