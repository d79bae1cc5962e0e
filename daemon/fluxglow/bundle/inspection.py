"""Which scans make one inspection of one bundle, and which came before it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import pairwise
from pathlib import Path

from fluxglow.bundle.scans import RecordedScan, of_one_log
from fluxglow.domain.errors import DataError
from fluxglow.domain.identity import part_key
from fluxglow.domain.tube_id import Place, tube_id
from fluxglow.tables.reader import read_table

PAUSE = timedelta(days=30)  # an outage lasts days or weeks, and the next comes months later
UNNAMED = "unnamed"


@dataclass(frozen=True)
class Inspection:
    """The scans are oldest first."""

    name: str
    scans: Sequence[RecordedScan]
    earlier: Sequence[RecordedScan] = field(default_factory=list)
    listed: Collection[str] | None = None  # the ids of all the bundle's tubes


def read_tube_list(path: Path) -> list[str]:
    return [row.cells["tube"] for row in read_table(path, ["tube"]).rows if row.cells["tube"]]


def in_order(scans: Iterable[RecordedScan], until: str | None = None) -> list[RecordedScan]:
    """Each once, as it stood before `until`, and without the system check's runs of the reference tube."""

    def fullness(scan: RecordedScan) -> int:
        return len(scan.decisions) + sum(
            1 + bool(r.cleared) for r in (scan.trail.recalls if scan.trail else [])
        )

    copies: dict[tuple[str, str, str], list[RecordedScan]] = defaultdict(list)
    for scan in scans:
        if scan.method != "mfl":
            raise DataError(f"{scan.part} was inspected with penetrant; a bundle is made of MFL scans")
        if not scan.is_panel:
            copies[scan.id, scan.part, scan.time].append(scan)
    kept = [max(reversed(each), key=fullness) for each in copies.values()]
    logged = of_one_log(kept)
    kept.sort(key=lambda scan: (scan.trail.order if logged and scan.trail else 0, scan.time))
    if until is None:
        return kept
    again = {scan.identity for scan in kept if scan.time >= until}
    return [scan.as_of(until, run_again=scan.identity in again) for scan in kept if scan.time < until]


def latest_inspection(
    scans: Sequence[RecordedScan], since: str | None = None
) -> tuple[list[RecordedScan], list[RecordedScan]]:
    """Those before it, and those in it. A tube that passed at the last outage has not passed at this one."""
    if since is None:
        resumed = (after.time for before, after in pairwise(scans) if after.moment - before.moment > PAUSE)
        since = max(resumed, default="")
    # Whatever follows the first scan of an inspection is of it, even if the clock was then set back.
    first = next((index for index, scan in enumerate(scans) if scan.time >= since), len(scans))
    return list(scans[:first]), list(scans[first:])


def by_bundle(scans: Sequence[RecordedScan]) -> dict[str, list[RecordedScan]]:
    """A bundle is named by its recipe's part number, its folder, and the text before its tubes' places."""

    def name(scan: RecordedScan, bundle: str) -> str:
        return f"{scan.identity.part_number} {bundle}".strip().upper() or UNNAMED

    placed: dict[tuple[str, str], set[str]] = defaultdict(set)
    for scan in scans:
        if isinstance(scan.named.tube, Place):
            placed[scan.identity.part_number, scan.identity.folder].add(scan.named.bundle)
    bundles: dict[str, list[RecordedScan]] = defaultdict(list)
    for scan in scans:
        # An id with no place has no text before it either, so it goes with the tubes beside it.
        beside = (
            not isinstance(scan.named.tube, Place) and placed[scan.identity.part_number, scan.identity.folder]
        )
        for bundle in beside or [scan.named.bundle]:
            bundles[name(scan, bundle)].append(scan)
    return bundles


def _among(scans: Sequence[RecordedScan], names: Collection[str]) -> list[RecordedScan]:
    bundles = by_bundle(scans)
    wanted = {id(scan) for name in names for scan in bundles.get(name, [])}
    return [scan for scan in scans if id(scan) in wanted]


def _listed_for(scans: Sequence[RecordedScan], listed: Collection[str]) -> list[str]:
    """One list may hold the tubes of several bundles, each under its own prefix."""
    own = {"", *(tube_id(scan.identity.part).bundle for scan in scans)}
    prefixes = {name: tube_id(part_key(name)).bundle for name in listed}
    return [name for name in listed if prefixes[name] in own] or list(listed)


def _choices(names: Iterable[str]) -> str:
    return " ".join(f'--bundle "{name}"' for name in names)


def choose(
    scans: Sequence[RecordedScan],
    names: Collection[str] = (),
    since: str | None = None,
    earlier: Sequence[RecordedScan] | None = None,
    listed: Collection[str] | None = None,
) -> Inspection:
    """The latest inspection of the bundle that `names` make together, or else of the only one."""
    known = {part_key(name): name for name in (*by_bundle(scans), *by_bundle(earlier or []))}
    if unknown := [name for name in names if part_key(name) not in known]:
        raise DataError(
            f"no bundle is named {unknown[0]!r}; the results hold {', '.join(known.values()) or 'none'}"
        )
    chosen = [known[part_key(name)] for name in names] or list(by_bundle(latest_inspection(scans, since)[1]))
    if len(chosen) > 1 and not names:
        raise DataError(
            f"the results seem to be of different bundles; give one of {_choices(chosen)}, "
            "or all those that are one bundle"
        )
    before, now = latest_inspection(_among(scans, chosen), since)
    if not now:
        raise DataError("there are no results to report on; give a file of them, or a station's --config")
    if earlier is not None:
        current = {scan.id for scan in now}
        if not (given := [scan for scan in earlier if scan.id not in current]):
            raise DataError("--earlier holds no results but those of this inspection")
        if not (given := _among(given, chosen)):
            others = list(by_bundle(earlier))
            raise DataError(
                f"--earlier is of another bundle, {', '.join(others)}, and not of {', '.join(chosen)}; "
                f"if they are one, give {_choices([*chosen, *others])}"
            )
        before = in_order([*before, *given])
    return Inspection(", ".join(by_bundle(now)), now, before, listed and _listed_for(now, listed))
