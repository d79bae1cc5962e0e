"""How one leg of a tube stands. A straight tube has one leg.

`domain.disposition.fate` says whether it is accepted, rejected or held. This module says only what kind of
acceptance or hold that is.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from fluxglow.acceptance.causes import REJECTABLE_INDICATION
from fluxglow.bundle import pulls
from fluxglow.bundle.flaws import ReportedFlaw, compared, flaws_of, merged, wall_in
from fluxglow.bundle.inspection import latest_inspection
from fluxglow.bundle.scans import OFFLINE, RecordedScan, runs_from
from fluxglow.domain import causes
from fluxglow.domain.decision import Decision
from fluxglow.domain.disposition import DispositionReason, condemned, fate, prior_finding, prior_findings
from fluxglow.domain.identity import Identity

State = Literal["plug", "decide", "rescan", "missing", "restricted", "plugged", "monitor", "keep"]
Walls = Mapping[str, float]  # in mm, by the model's hash
_CITING = {*causes.OF_THE_PAST, causes.NEAR_SPELLING.code}  # another result, by its number
_GRAVITY = ("accepted", "held", "rejected")


@dataclass(frozen=True)
class Leg:
    name: str
    state: State
    why: str = ""
    scan: RecordedScan | None = None  # the one that settles its state
    scans: Sequence[RecordedScan] = ()  # all those of this inspection
    flaws: list[ReportedFlaw] = field(default_factory=list)
    not_found_again: list[ReportedFlaw] = field(default_factory=list)

    @property
    def wants_only_a_look(self) -> bool:
        """It would have passed on a qualified station."""
        return self.state == "decide" and self.why == causes.NOT_QUALIFIED().text


def _as_pulled(scans: Sequence[RecordedScan]) -> list[RecordedScan]:
    """`inspect` takes files by name, so it takes `R03C07-again` before `R03C07`."""
    if any(scan.station != OFFLINE for scan in scans):
        return list(scans)
    plain = min((len(scan.part) for scan in scans), default=0)
    return sorted(scans, key=lambda scan: len(scan.part) > plain)


def _parts(scans: Sequence[RecordedScan]) -> list[list[RecordedScan]]:
    """The scans of each part, as the records tell parts apart: each spelling of a tube's id is one."""
    parts: dict[Identity, list[RecordedScan]] = defaultdict(list)
    for scan in scans:
        parts[scan.identity].append(scan)
    return list(parts.values())


def _standing(scans: Sequence[RecordedScan]) -> list[RecordedScan]:
    """Those with a word against the tube that no inspector has overruled."""
    runs = runs_from(scans)
    against = {id(run) for run in prior_findings(runs)}
    return [scan for scan, run in zip(scans, runs, strict=True) if id(run) in against]


def _answered(finding: RecordedScan, history: Sequence[RecordedScan], *, past: bool) -> bool:
    """An inspector accepted the tube with that scan before him, or with a reason if it is an old one."""
    accepted = [scan.decision for scan in history if scan.decision and scan.decision.disposition == "accept"]
    shown = any(finding.sequence in each.shown and each.station == finding.station for each in accepted)
    reasoned = any(each.note and not each.in_set and each.time > finding.time for each in accepted)
    return shown or (past and (reasoned or not condemned(runs_from([finding]))))


def _fate(
    before: Sequence[RecordedScan], now: Sequence[RecordedScan]
) -> tuple[DispositionReason, RecordedScan]:
    """The gravest that holds, and its scan. All the pulls are runs of one part, however they are spelt."""
    history, current = [*before, *now], {id(scan) for scan in now}
    fates = [(fate(runs_from(history)), now[-1])]
    parts, earlier = _parts(history), list(before)
    for part in parts:
        own, last = fate(runs_from(part)), part[-1]
        # A file may hold only some of a part's runs, and then the station knew better.
        told = last.told if last.told and last.told.disposition != own.disposition else None
        if id(last) in current and own.disposition == "rejected":
            fates.append((own, last))
        if id(last) in current and told and (last is now[-1] or told.disposition == "rejected"):
            fates.append((told, last))
    for part in [*(parts if len(parts) > 1 else []), earlier]:
        for scan in _standing(part):
            overruled_by_its_own = part is earlier and scan.station == now[-1].station
            if not (overruled_by_its_own or _answered(scan, history, past=id(scan) not in current)):
                fates += [
                    (DispositionReason("held", why), now[-1])
                    for why in [prior_finding(runs_from([scan]))]
                    if why
                ]
    return max(fates, key=lambda each: _GRAVITY.index(each[0].disposition))


def _said(decision: Decision) -> str:
    done = {"monitor": "put on monitor", "pull_again": "sent back", "restricted": "reported as restricted"}
    words = f"{done.get(decision.action or '', decision.outcome)} by {decision.inspector}"
    return f"{words}: {decision.note}" if decision.note else words


def _joined(*sentences: str | None) -> str:
    return "; ".join(dict.fromkeys(filter(None, sentences)))


def _reasons(scan: RecordedScan) -> str:
    """What this scan itself showed, the gravest alone."""
    if (heading := pulls.headline(scan)) and scan.verdict != "fail":
        return heading
    rejections = [cause.text for cause in scan.causes if cause.code == REJECTABLE_INDICATION.code]
    cited = {cause.text for cause in scan.causes if cause.code in _CITING}
    return _joined(heading, *(rejections or (text for text in scan.reasons if text not in cited)))


def _word_against(scan: RecordedScan) -> str:
    rejection = scan.decision if scan.decision and scan.decision.disposition == "reject" else None
    return _said(rejection) if rejection else _reasons(scan)


def _undecided(before: Sequence[RecordedScan], now: Sequence[RecordedScan]) -> str:
    """What the analyst has to answer. A client's report does not number results, so it cites none."""
    own, history = _reasons(now[-1]), [*before, *now]
    standing = {id(scan) for part in [history, *_parts(history)] for scan in _standing(part)}
    pulled = [_word_against(scan) for scan in now[:-1] if id(scan) in standing]
    past = "the earlier inspection listed it for plugging" if was_condemned(before) else None
    if not (past or own or pulled) and standing & set(map(id, before)):
        past = "the earlier inspection left it undecided"
    return _joined(past, *(f"an earlier pull: {text}" for text in pulled if text and text != own), own)


def _held(
    found: DispositionReason, before: Sequence[RecordedScan], now: Sequence[RecordedScan]
) -> tuple[State, str]:
    scan, runs = now[-1], runs_from([*before, *now])
    if scan.decision and runs[-1].hold:
        state: State = "restricted" if scan.decision.action == "restricted" else "rescan"
        return state, _joined(pulls.headline(scan), _said(scan.decision))
    undecided = _undecided(before, now) or _joined(*scan.reasons) or found.why.text
    if found.why.code in causes.OF_THE_PAST or condemned(runs):
        return "decide", undecided
    if found.why.code != causes.AWAITS_INSPECTOR.code:  # it was put in doubt afterwards
        return "rescan" if found.why.blames in ("station", None) else "decide", found.why.text
    if pulls.restriction(scan):
        return "restricted", _joined(_reasons(scan), "no analyst has confirmed this")
    if pulls.spoilers(scan) or not (scan.causes or runs[-1].conclusive):
        return "rescan", _reasons(scan)
    return "decide", undecided


def _accepted(
    found: DispositionReason, scan: RecordedScan, now: Sequence[RecordedScan], flaws: list[ReportedFlaw]
) -> tuple[State, str]:
    said = _said(scan.decision) if scan.decision else ""
    if (gap := pulls.unseen(scan)) and all(pulls.unseen(each) or pulls.spoilers(each) for each in now):
        return "restricted", _joined(gap.text, said)
    monitored = scan.decision and scan.decision.action == "monitor"
    why = found.why.text if found.why.code == causes.CLEARED.code else said
    return "monitor" if monitored or any(flaw.verdict != "pass" for flaw in flaws) else "keep", why


def _flaws(scans: Sequence[RecordedScan], walls: Walls, *, rejected: bool) -> list[ReportedFlaw]:
    """Of every pull, but for what an inspector has overruled, and what only a replaced bad pull showed.

    While the leg stays `rejected`, the acceptance of a pull under another spelling has overruled nothing.
    """
    standing = {id(scan) for part in [scans, *_parts(scans)] for scan in _standing(part)}
    kept = []
    for scan in scans:
        overruled = id(scan) not in standing or (not rejected and _answered(scan, scans, past=False))
        accepted = scan.decision and scan.decision.disposition == "accept"
        harmless = not pulls.spoilers(scan) and all(found.verdict == "pass" for found in scan.indications)
        counts = scan is scans[-1] or accepted or harmless or not overruled
        flaws = flaws_of(scan, wall_in(scan) or walls.get(scan.model.sha256))
        kept.append([flaw for flaw in flaws if counts or flaw.confirmed])
    return merged(kept)


def _doubted(flaw: ReportedFlaw) -> ReportedFlaw:
    if flaw.measured or not pulls.spoilers(flaw.scan):
        return flaw
    return replace(flaw, doubted=True, interval=None, note=_joined("from a spoiled pull", flaw.note))


def was_condemned(before: Sequence[RecordedScan]) -> bool:
    """The earlier inspection listed it for plugging."""
    return bool(before) and _fate([], _as_pulled(before))[0].disposition == "rejected"


def judge_leg(name: str, before: Sequence[RecordedScan], now: Sequence[RecordedScan], walls: Walls) -> Leg:
    """`before` are its scans from earlier inspections."""
    last_time = _as_pulled(latest_inspection(before)[1])
    before, now = [*before[: len(before) - len(last_time)], *last_time], _as_pulled(now)
    found, scan = _fate(before, now)
    flaws = _flaws(now, walls, rejected=found.disposition == "rejected")
    if found.disposition == "rejected":
        state: State = "plug"
        ruled = [each for each in _standing([*before, *now]) if runs_from([each])[0].ruling]
        why = _joined(*map(_word_against, ruled), _word_against(scan)) or found.why.text
    elif found.disposition == "held":
        state, why = _held(found, before, now)
    else:
        state, why = _accepted(found, scan, now, flaws)
    flaws, gone = [_doubted(flaw) for flaw in flaws] if state == "rescan" else flaws, list[ReportedFlaw]()
    if last_time:
        earlier = _flaws(last_time, walls, rejected=was_condemned(last_time))
        flaws, gone = compared(flaws, earlier, seen_well=_seen_well(last_time))
    return Leg(name, state, why, scan, now, flaws, gone if _seen_well(now) else [])


def _seen_well(scans: Sequence[RecordedScan]) -> bool:
    return any(not (pulls.spoilers(scan) or pulls.unseen(scan)) for scan in scans)
