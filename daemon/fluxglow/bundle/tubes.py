"""What is to be done with each tube of a bundle."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

from fluxglow.bundle.flaws import ReportedFlaw, wall_in
from fluxglow.bundle.inspection import Inspection
from fluxglow.bundle.legs import Leg, State, judge_leg, was_condemned
from fluxglow.bundle.scans import RecordedScan
from fluxglow.bundle.sheet import gaps
from fluxglow.domain.identity import part_key
from fluxglow.domain.tube_id import OTHER_LEG, Place, tube_id

Key = Place | str
Legs = dict[str, list[RecordedScan]]
STATES: tuple[State, ...] = get_args(State)  # the gravest first
FIT = ("keep", "monitor")


@dataclass(frozen=True)
class BundleTube:
    name: str
    place: Place | None
    legs: list[Leg]

    @cached_property
    def gravest(self) -> Leg:
        return min(self.legs, key=lambda leg: STATES.index(leg.state))

    @property
    def state(self) -> State:
        return self.gravest.state

    @property
    def why(self) -> str:
        told = [leg for leg in self.legs if leg.why and (leg.state not in FIT or self.state in FIT)]
        return ". ".join(f"{leg.name} leg: {leg.why}" if leg.name else leg.why for leg in told)

    @property
    def scanned(self) -> bool:
        return any(leg.scan for leg in self.legs)

    @property
    def wants_only_a_look(self) -> bool:
        return all(leg.wants_only_a_look or leg.state in FIT for leg in self.legs)

    @property
    def flaws(self) -> list[ReportedFlaw]:
        return [flaw for leg in self.legs for flaw in leg.flaws]

    @cached_property
    def worst(self) -> ReportedFlaw | None:
        """The deepest whose depth is known. One of unknown depth is worse if all the known ones pass."""
        known = [flaw for flaw in self.flaws if flaw.known_loss is not None]
        unknown = [flaw for flaw in self.flaws if flaw.known_loss is None]
        grave = any(flaw.verdict != "pass" or flaw.measured for flaw in known)
        among = unknown if not grave and any(flaw.verdict != "pass" for flaw in unknown) else known or unknown
        return max(among, key=lambda flaw: flaw.loss or 0, default=None)

    @property
    def perhaps_deeper(self) -> ReportedFlaw | None:
        """A flaw whose depth is in doubt, and may be greater than that of the `worst`."""
        deepest = max(self.flaws, key=lambda flaw: flaw.loss or 0, default=None)
        return deepest if deepest and self.worst and (deepest.loss or 0) > (self.worst.loss or 0) else None


def _by_tube(scans: Iterable[RecordedScan]) -> dict[Key, Legs]:
    tubes: dict[Key, Legs] = defaultdict(lambda: defaultdict(list))
    for scan in scans:
        tubes[scan.named.tube][scan.named.leg].append(scan)
    return dict(tubes)


def _due(scanned: set[str], in_bundle: set[str], beside_plain: set[str]) -> set[str]:
    """The legs that a tube must have, by those that it has, and by how the bundle's other tubes are named."""
    due = set(scanned)
    for leg in scanned & OTHER_LEG.keys():
        # Some crews name the cold leg alone, and give the hot leg the tube's plain id.
        if OTHER_LEG[leg] in in_bundle or "" not in scanned:
            due.add(OTHER_LEG[leg])
    return due | beside_plain if scanned == {""} else due


def _legs_due(
    now: dict[Key, Legs], before: dict[Key, Legs], listed: Mapping[Key, set[str]]
) -> dict[Key, set[str]]:
    named = {
        key: {*now.get(key, ()), *(before.get(key, {}).keys() & OTHER_LEG.keys())} for key in {*now, *before}
    }
    in_bundle = {leg for legs in named.values() for leg in legs}
    beside_plain = {
        leg
        for legs in named.values()
        if "" in legs
        for leg in legs & OTHER_LEG.keys()
        if OTHER_LEG[leg] not in in_bundle
    }
    due = {key: _due(legs, in_bundle, beside_plain) or {""} for key, legs in named.items()}
    for key, legs in listed.items():
        # A list that names a tube's legs says which are to be scanned. A plain id leaves that open.
        due[key] = legs | set(now.get(key, ())) if legs != {""} else due.get(key, legs)
    return due


def _without_copies(tubes: list[BundleTube]) -> list[BundleTube]:
    """Noise never repeats, so a file that stands for two legs is a copy, and nobody knows of which."""

    def files(leg: Leg) -> list[str]:
        return (
            [image.sha256 for image in leg.scan.images if image.sha256 and leg.scan.scenes]
            if leg.scan
            else []
        )

    claims: dict[str, list[RecordedScan]] = defaultdict(list)
    for leg in (leg for tube in tubes for leg in tube.legs):
        for digest in files(leg):
            claims[digest] += [leg.scan] if leg.scan else []

    def checked(leg: Leg) -> Leg:
        twin = next((scan for digest in files(leg) for scan in claims[digest] if scan is not leg.scan), None)
        if twin is None:
            return leg
        why = f"its file is also that of {twin.part}"
        if leg.state in FIT or leg.state == "rescan" or leg.wants_only_a_look:
            return replace(leg, state="rescan", why=why)
        return replace(leg, why=f"{leg.why}; {why}")

    return [replace(tube, legs=[checked(leg) for leg in tube.legs]) for tube in tubes]


def assess(inspection: Inspection) -> list[BundleTube]:
    """Every tube, in order of its place."""
    now, before = _by_tube(inspection.scans), _by_tube(inspection.earlier)
    every = [*inspection.earlier, *inspection.scans]
    walls = {scan.model.sha256: wall for scan in every if (wall := wall_in(scan))}
    spelt = {scan.named.tube: scan.part for scan in reversed(every)}
    listed: dict[Key, set[str]] = defaultdict(set)
    for name in inspection.listed or ():
        named = tube_id(part_key(name))
        listed[named.tube].add(named.leg)
        spelt[named.tube] = name
    if inspection.listed is None:
        listed |= {gap: {""} for gap in gaps([key for key in spelt if isinstance(key, Place)])}

    def leg(key: Key, name: str) -> Leg:
        past, scans = before.get(key, {}), now.get(key, {}).get(name)
        if scans:
            return judge_leg(name, past.get(name, []), scans, walls)
        if key not in now and any(map(was_condemned, past.values())):
            return Leg(name, "plugged", "the earlier inspection listed it for plugging")
        return Leg(name, "missing", "not scanned" if name else "")

    tubes = []
    for key, names in _legs_due(now, before, listed).items():
        legs = [leg(key, name) for name in sorted(names)]
        tubes.append(
            BundleTube(str(key), key, legs) if isinstance(key, Place) else BundleTube(spelt[key], None, legs)
        )
    return _without_copies(sorted(tubes, key=lambda tube: (tube.place is None, tube.place or (), tube.name)))
