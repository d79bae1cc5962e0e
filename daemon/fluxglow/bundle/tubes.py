"""What is to be done with each tube of a bundle."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from fluxglow.acceptance.causes import REJECTABLE_INDICATION
from fluxglow.bundle.flaws import Flaw, compared, flaws_of
from fluxglow.bundle.scans import Action, Scan
from fluxglow.bundle.sheet import Place, gaps, parse_id
from fluxglow.domain.identity import part_key
from fluxglow.errors import DataError

Key = Place | str  # a tube whose id gives no place is known by that id


@dataclass(frozen=True)
class Tube:
    name: str
    place: Place | None
    action: Action | Literal["missing", "plugged"]
    why: str = ""
    scan: Scan | None = None  # the one that settles its action
    flaws: list[Flaw] = field(default_factory=list)
    not_found_again: list[Flaw] = field(default_factory=list)

    @property
    def worst(self) -> Flaw | None:
        """A flaw of unknown depth is worse than any that passes, and a rejectable one is worse still."""
        return max(self.flaws, key=_severity, default=None)


def _severity(flaw: Flaw) -> tuple[bool, bool, float]:
    verdict = flaw.found.verdict if flaw.found else None
    return verdict == "fail", verdict != "pass", flaw.loss or 0


def _key(part: str) -> Key:
    return parse_id(part)[1] or part_key(part)


def _by_tube(scans: Iterable[Scan]) -> dict[Key, list[Scan]]:
    tubes: dict[Key, list[Scan]] = defaultdict(list)
    bundles: dict[str, str] = {}
    for scan in scans:
        if scan.method != "mfl":
            raise DataError(f"{scan.part} was inspected with penetrant; a bundle is made of MFL scans")
        bundle, place = parse_id(scan.part)
        if place:
            bundles.setdefault(bundle, scan.part)
        tubes[_key(scan.part)].append(scan)
    if len(bundles) > 1:
        one, other, *_ = bundles.values()
        raise DataError(f"{one} and {other} seem to be in different bundles; choose one with --part")
    return tubes


def _settling(scans: list[Scan]) -> Scan:
    """The latest, except that a better scan does not undo a flaw until an inspector has decided."""

    decided = max((index for index, scan in enumerate(scans) if scan.decision), default=0)
    return max(reversed(scans[decided:]), key=lambda scan: (scan.action == "plug", scan.action == "decide"))


def _why(scan: Scan) -> str:
    if scan.action == "rescan" and (scan.decision or scan.verdict == "pass"):
        return "the station has since put its result in doubt"
    if decision := scan.decision:
        return f"{decision.disposition}ed by {decision.inspector}" + (
            f": {decision.note}" * bool(decision.note)
        )
    rejections = [cause.text for cause in scan.causes if cause.code == REJECTABLE_INDICATION.code]
    return "; ".join(rejections or scan.reasons)


def _scanned(key: Key, scans: list[Scan], earlier: Scan | None) -> Tube:
    scan = _settling(scans)
    action, why, flaws, gone = scan.action, _why(scan), flaws_of(scan), list[Flaw]()
    if earlier:
        flaws, gone = compared(flaws, flaws_of(earlier), seen_well=earlier.action != "rescan")
        if earlier.action == "plug" and action == "keep" and not scan.decision:
            action, why = "decide", "it passes, but the earlier inspection listed it for plugging"
    name, place = (str(key), key) if isinstance(key, Place) else (scan.part, None)
    return Tube(name, place, action, why, scan, flaws, [] if action == "rescan" else gone)


def _unscanned(key: Key, name: str, earlier: Scan | None) -> Tube:
    name, place = (str(key), key) if isinstance(key, Place) else (name, None)
    if earlier and earlier.action == "plug":
        return Tube(name, place, "plugged", "the earlier inspection listed it for plugging")
    return Tube(name, place, "missing")


def assess(scans: Sequence[Scan], earlier: Sequence[Scan], listed: Collection[str] | None) -> list[Tube]:
    """Every tube in order of its place. Scans come oldest first; `listed` has the ids of all the tubes."""
    now = _by_tube(scans)
    before = {key: _settling(each) for key, each in _by_tube(earlier).items()}
    names = {key: scan.part for key, scan in before.items()} | {_key(name): name for name in listed or ()}
    if listed is None:
        names |= {gap: str(gap) for gap in gaps([key for key in {*now, *names} if isinstance(key, Place)])}
    tubes = [_scanned(key, each, before.get(key)) for key, each in now.items()]
    tubes += [_unscanned(key, name, before.get(key)) for key, name in names.items() if key not in now]
    return sorted(tubes, key=lambda tube: (tube.place is None, tube.place or (), tube.name))
