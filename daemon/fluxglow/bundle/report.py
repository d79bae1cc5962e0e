"""The bundle's printable page, and its tables."""

import io
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property

from jinja2 import Environment, PackageLoader, StrictUndefined

from fluxglow.bundle.flaws import CLASSES, UNSIZED, ReportedFlaw
from fluxglow.bundle.inspection import UNNAMED, Inspection, latest_inspection
from fluxglow.bundle.legs import State
from fluxglow.bundle.scans import RecordedScan
from fluxglow.bundle.tubes import FIT, STATES, BundleTube, assess
from fluxglow.domain.decision import Decision
from fluxglow.domain.identity import part_key
from fluxglow.domain.software import SOFTWARE
from fluxglow.domain.text import css_string, printable
from fluxglow.domain.tube_id import tube_id
from fluxglow.tables.spreadsheet import write_csv

TITLE = "Tube bundle inspection"
FLAW_COLUMNS = (
    *("tube", "row", "column", "action", "kind", "side", "position_mm", "clock_deg", "length_mm", "width_mm"),
    *("depth_mm", "wall_loss_percent", "wall_loss_low", "wall_loss_high", "class", "verdict"),
    *("earlier_percent", "growth_percent", "new", "landmark", "note", "part", "time", "result", "leg"),
)
TUBE_COLUMNS = ("tube", "row", "column", "action", "wall_loss_percent", "class", "why", "results")
# With so many earlier flaws to look for, to miss most of them is no chance: flaws do not heal.
FEWEST_TO_COMPARE = 5


def _local(moment: str) -> str:
    return datetime.fromisoformat(moment).astimezone().strftime("%Y-%m-%d %H:%M")


_PAGES = Environment(
    loader=PackageLoader("fluxglow.bundle"), autoescape=True, undefined=StrictUndefined, trim_blocks=True
)
_PAGES.filters |= {"css_string": css_string, "local": _local, "printable": printable}


def _days(scans: Sequence[RecordedScan]) -> str:
    days = [scan.moment.astimezone().date() for scan in scans]
    return " to ".join(map(date.isoformat, dict.fromkeys([min(days), max(days)]))) if days else ""


def _csv(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    text = io.StringIO(newline="")
    write_csv(text, header, rows)
    return text.getvalue().encode("utf-8-sig")  # without the byte order mark, Excel garbles accents


def _flaw_row(tube: BundleTube, flaw: ReportedFlaw) -> list[object]:
    return [
        *(tube.name, *(tube.place or (None, None)), tube.state, flaw.kind, flaw.side),
        *(flaw.position_mm, flaw.clock_deg, flaw.length_mm, flaw.width_mm, flaw.depth_mm),
        *(flaw.loss, *(flaw.interval or (None, None)), flaw.loss_class, flaw.verdict),
        *(flaw.earlier and flaw.earlier.loss, flaw.growth, "yes" if flaw.new else None),
        *(flaw.landmark, flaw.note, flaw.scan.part, flaw.scan.time, flaw.scan.id, flaw.scan.named.leg),
    ]


def _tube_row(tube: BundleTube) -> list[object]:
    return [
        *(tube.name, *(tube.place or (None, None)), tube.state),
        *((tube.worst.known_loss, tube.worst.loss_class) if tube.worst else (None, None)),
        *(tube.why, " ".join(leg.scan.id for leg in tube.legs if leg.scan)),
    ]


@dataclass(frozen=True)
class Report:
    inspection: Inspection
    until: str | None = None

    @cached_property
    def tubes(self) -> list[BundleTube]:
        return assess(self.inspection)

    @cached_property
    def by_state(self) -> dict[State, list[BundleTube]]:
        return {state: [tube for tube in self.tubes if tube.state == state] for state in STATES}

    @property
    def fit(self) -> int:
        return sum(tube.state in FIT for tube in self.tubes)

    @property
    def unsettled(self) -> int:
        return sum(len(self.by_state[state]) for state in ("decide", "rescan", "missing"))

    @cached_property
    def unscanned(self) -> list[str]:
        """The tubes and legs that have no scan, but for the other leg of a tube that is to be plugged."""
        legs = ((tube, leg) for tube in self.tubes if tube.state != "plug" for leg in tube.legs)
        return [f"{tube.name} {leg.name}".strip() for tube, leg in legs if leg.state == "missing"]

    @cached_property
    def unlisted(self) -> list[str]:
        """The scanned tubes that the bundle's list lacks, if it has one."""
        listed = {tube_id(part_key(name)).tube for name in self.inspection.listed or ()}
        return [
            tube.name
            for tube in self.tubes
            if listed and any(leg.scan and leg.scan.named.tube not in listed for leg in tube.legs)
        ]

    @cached_property
    def flaws(self) -> list[tuple[BundleTube, ReportedFlaw]]:
        return [(tube, flaw) for tube in self.tubes for flaw in tube.flaws]

    @cached_property
    def warnings(self) -> list[str]:
        """What a reader must know before relying on it."""
        scans, legs = self.inspection.scans, [leg for tube in self.tubes for leg in tube.legs]
        again = sum(bool(flaw.earlier) for _, flaw in self.flaws)
        gone = sum(len(leg.not_found_again) for leg in legs)
        revised = sum(scan.revised_later for scan in scans)
        one_ended = sum(
            [mark.kind for scene in leg.scan.scenes for mark in scene.landmarks].count("end") == 1
            for tube in self.tubes
            if tube.state in FIT and len(tube.legs) == 1 and (leg := tube.legs[0]).scan
        )
        said = {
            "The model was trained on simulated data. Do not plug or keep a real tube by this report.": any(
                scan.simulated for scan in scans
            ),
            "Some scans were judged with no recipe, so any flaw put their tube on the plugging list.": any(
                not scan.recipe for scan in scans
            ),
            f"Only {again} of {again + gone} earlier flaws were found again. The earlier results may be of "
            "another bundle, or from its other end, so do not rely on the growth.": (
                gone > again and again + gone >= FEWEST_TO_COMPARE
            ),
            f"Scanned, but not in the list of tubes: {', '.join(self.unlisted)}. Check these ids, since each "
            "may be a slip for another tube's.": self.unlisted,
            f"{one_ended} of the fit tubes were scanned along one leg only.": one_ended,
            f"This is how the bundle stood at {_local(self.until) if self.until else ''}. "
            f"More has since been recorded about {revised} of its scans.": revised,
        }
        return [words for words, applies in said.items() if applies]

    def decisions(self) -> tuple[list[tuple[RecordedScan, Decision]], dict[tuple[str, str, str], list[str]]]:
        """Those in force that were made one by one; and the ids in sets, by inspector, outcome and note."""
        single, sets = [], defaultdict(list)
        for scan in (scan for tube in self.tubes for leg in tube.legs for scan in leg.scans):
            if (decision := scan.decision) and decision.in_set:
                sets[decision.inspector, decision.outcome, decision.note].append(scan.part)
            elif decision:
                single.append((scan, decision))
        return single, sets

    def flaw_table(self) -> bytes:
        return _csv(FLAW_COLUMNS, (_flaw_row(*each) for each in self.flaws))

    def tube_table(self) -> bytes:
        return _csv(TUBE_COLUMNS, map(_tube_row, self.tubes))

    def page(self, title: str = TITLE) -> bytes:
        inspection = self.inspection
        return (
            _PAGES.get_template("bundle.html")
            .render(
                report=self,
                title=title,
                name="" if inspection.name == UNNAMED else inspection.name,
                scans=inspection.scans,
                days=_days(inspection.scans),
                earlier_days=_days(latest_inspection(inspection.earlier)[1]),
                classes=(*CLASSES, UNSIZED),
                tubes_in=Counter(tube.worst.loss_class for tube in self.tubes if tube.worst),
                flaws_in=Counter(flaw.loss_class for _, flaw in self.flaws),
                today=datetime.now().astimezone().date(),
                software=SOFTWARE,
            )
            .encode()
        )
