"""A scan's flaws as the report lists them, and how they compare with an earlier inspection's."""

from dataclasses import dataclass, replace
from itertools import product

from fluxglow.bundle.scans import Scan
from fluxglow.domain.decision import Mark
from fluxglow.domain.result import Indication

# The trade reports wall loss in classes of 20%.
CLASSES = ("under 20%", "20-39%", "40-59%", "60-79%", "80% or more")
UNSIZED = "unknown"
AT_LANDMARK_MM = 25  # from its centre: a flaw this near lies under a plate, or at its edge
SAME_PLACE_MM = 15  # two pulls put one flaw this close along the tube; the probe turns, so the clock cannot


@dataclass(frozen=True)
class Flaw:
    found: Indication | None  # None for one that only an inspector saw
    depth_mm: float | None
    loss: float | None  # in per cent of the wall
    interval: tuple[float, float] | None  # of the loss; None if it is in doubt, or was measured otherwise
    note: str
    earlier: "Flaw | None" = None
    new: bool = False  # the earlier inspection saw this tube well, and found nothing here
    doubted: bool = False  # the model's size, which may be far out
    landmark: str = ""  # that it lies at, such as "support 2"

    @property
    def position_mm(self) -> float | None:
        return self.found.position_mm if self.found else None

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
        before = self.earlier.interval if self.earlier else None
        return bool(self.interval and before and self.interval[0] > before[1])


def _wall_mm(scan: Scan) -> float | None:
    sized = [(f.depth_mm, f.depth_percent) for f in scan.indications if f.depth_mm and f.depth_percent]
    return 100 * max(sized)[0] / max(sized)[1] if sized else None


def _measured(found: Indication | None, depth_mm: float | None, wall_mm: float | None, note: str) -> Flaw:
    return Flaw(
        found, depth_mm, round(100 * depth_mm / wall_mm, 1) if depth_mm and wall_mm else None, None, note
    )


def _as_read(found: Indication) -> Flaw:
    bounds = found.intervals_mm.depth if found.intervals_mm and not found.doubt else None
    interval = None
    if bounds and found.depth_mm and found.depth_percent:
        low, high = (round(each / found.depth_mm * found.depth_percent, 1) for each in bounds)
        interval = (low, high)
    return Flaw(
        found, found.depth_mm, found.depth_percent, interval, found.doubt or "", doubted=bool(found.doubt)
    )


def _landmark_at(scan: Scan, position_mm: float | None) -> str:
    """Each kind is numbered from the tube's start."""
    marks = sorted((each.position_mm, each.kind) for scene in scan.scenes for each in scene.landmarks)
    if position_mm is None or not marks:
        return ""
    mm, kind = min(marks, key=lambda mark: abs(mark[0] - position_mm))
    number = [at for at, other in marks if other == kind].index(mm) + 1
    return f"{kind} {number}" if abs(mm - position_mm) <= AT_LANDMARK_MM else ""


def flaws_of(scan: Scan) -> list[Flaw]:
    """From the tube's start. An inspector's word goes before the model's."""
    decision, wall_mm = scan.decision, _wall_mm(scan)
    marks = dict(enumerate(decision.marks if decision else []))
    flaws = []
    for index, found in enumerate(scan.indications):
        mark = marks.get(index, Mark())
        if mark.measured and mark.measured.depth_mm:
            flaws.append(_measured(found, mark.measured.depth_mm, wall_mm, "depth measured by the inspector"))
        elif mark.crack is not False:
            flaws.append(_as_read(found))
    for drawn in decision.missed if decision else []:
        depth_mm = drawn.measured.depth_mm if drawn.measured else None
        flaws.append(_measured(None, depth_mm, wall_mm, "found by the inspector"))
    flaws = [replace(flaw, landmark=_landmark_at(scan, flaw.position_mm)) for flaw in flaws]
    return sorted(flaws, key=lambda flaw: (flaw.position_mm is None, flaw.position_mm or 0))


def compared(now: list[Flaw], before: list[Flaw], seen_well: bool) -> tuple[list[Flaw], list[Flaw]]:
    """Each flaw with its earlier self, the nearest pairs first; and the earlier flaws that are left over."""
    pairs = sorted(
        (abs(one.position_mm - other.position_mm), abs((one.loss or 0) - (other.loss or 0)), i, j)
        for (i, one), (j, other) in product(enumerate(now), enumerate(before))
        if one.position_mm is not None and other.position_mm is not None
    )
    matched: dict[int, int] = {}
    for apart, _, i, j in pairs:
        if apart <= SAME_PLACE_MM and i not in matched and j not in matched.values():
            matched[i] = j
    comparable = seen_well and all(flaw.position_mm is not None for flaw in (*now, *before))
    return (
        [
            replace(flaw, earlier=before[matched[i]]) if i in matched else replace(flaw, new=comparable)
            for i, flaw in enumerate(now)
        ],
        [flaw for j, flaw in enumerate(before) if j not in matched.values() and flaw.position_mm is not None],
    )
