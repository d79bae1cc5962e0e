"""Which runs are of one part, and what earlier runs have against a new one."""

import re
from collections.abc import Iterator
from dataclasses import replace

from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import FOUND_ELSEWHERE, NEAR_SPELLING
from fluxglow.domain.disposition import (
    Run,
    condemned,
    is_answered,
    prior_finding,
    prior_findings,
    standing_recall,
)
from fluxglow.domain.history import PeerFinding
from fluxglow.domain.identity import Identity, has_digit, originals, skeleton, tails
from fluxglow.domain.result import Result
from fluxglow.domain.text import printable
from fluxglow.domain.tube_id import tube_id
from fluxglow.records.database import Database
from fluxglow.records.runs import runs_of
from fluxglow.records.search import LAST_CHARACTER, result_for

MOST_ALIKE = 1000  # parts with one skeleton; there are more only if ids were once reused
MOST_TAKES = 10  # of one id. If more ids add to it, it is the name of a lot or a series


# The released folder source ran every file with the default recipe, whatever folder it was in.
_PARTS = """SELECT part, recipe, folder, sequence, sequence < (SELECT start FROM epochs WHERE number = 1)
        AND EXISTS (SELECT 1 FROM results JOIN shots ON part_id = id
            WHERE sequence = runs.sequence AND name != '')
    FROM runs INDEXED BY runs_by_skeleton WHERE latest AND NOT panel"""


def _parts(db: Database, where: str, *values: object) -> Iterator[tuple[Identity, int]]:
    for row in db.rows(f"{_PARTS} AND {where}", *values):
        yield replace(Identity.named(*row[:3]), number_assumed=bool(row[4])), row[3]


def note_tails(db: Database, part: str) -> None:
    """So that `Kopie von SN-9` is found when `SN-9` comes. An index finds only what starts alike."""
    for tail in tails(part):
        db.write("INSERT OR IGNORE INTO id_tails VALUES (?, ?)", tail, skeleton(part))


def _near_skeletons(part: str, most: int = MOST_ALIKE) -> Iterator[tuple[str, tuple[object, ...]]]:
    """Conditions, with their values, that pick each skeleton of which `Identity.resembles` may hold."""
    own = skeleton(part)
    for name in originals(part):
        yield "skeleton = ? ORDER BY rowid DESC LIMIT ?", (name, most)
    yield "skeleton IN (SELECT skeleton FROM id_tails WHERE tail = ?) LIMIT ?", (own, most)
    # After a digit, those that it is a stem of go on with a dash or a letter, which sort round the digits.
    ends_in_digit = re.search(r"\d[\W_]*$", part)
    ranges = [("-", "."), (":", LAST_CHARACTER)] if ends_in_digit else [("-", LAST_CHARACTER)]
    for low, high in ranges if has_digit(part) else ():
        yield "skeleton >= ? AND skeleton < ? LIMIT ?", (own + low, own + high, most)


def alike(db: Database, part: str) -> list[tuple[Identity, int]]:
    """The parts with that id or a near spelling, each with its latest run, the newest first."""
    found = [each for where, values in _near_skeletons(part) for each in _parts(db, where, *values)]
    return sorted(found, key=lambda each: -each[1])


def _is_series(db: Database, part: str) -> bool:
    sql = "SELECT DISTINCT skeleton FROM runs INDEXED BY runs_by_skeleton WHERE latest AND NOT panel AND "
    near = _near_skeletons(part, MOST_TAKES + 1)
    found = {row[0] for where, values in near for row in db.rows(sql + where, *values)}
    return len(found - originals(part)) > MOST_TAKES


def _names(db: Database, identity: Identity) -> list[Identity]:
    """Its own, and each id that it adds to and that a part has been run under.

    By their spelling, `SN-9_1` and `SN-9_2` may be two of a series. A run of `SN-9` shows that to be a whole
    id, and them to be takes of it.
    """
    if db.ids_reused:
        return []
    whole = {
        other.part
        for name in originals(identity.part) - {skeleton(identity.part)}
        for other, _ in _parts(db, "skeleton = ? LIMIT ?", name, MOST_ALIKE)
        if other.resembles(identity)
    }
    return [identity, *(replace(identity, part=part) for part in sorted(whole) if not _is_series(db, part))]


def kin(db: Database, identity: Identity) -> list[tuple[Identity, int]]:
    """The parts that it may be, itself among them, each with its latest run, the newest first."""
    found = {
        each for name in _names(db, identity) for each in alike(db, name.part) if each[0].resembles(name)
    }
    return sorted(found, key=lambda each: -each[1])


def last_run_as(db: Database, identity: Identity) -> int | None:
    """The latest with just that identity."""
    where = "skeleton = ? AND part = ? ORDER BY sequence DESC LIMIT ?"
    most = MOST_ALIKE if db.ids_reused else -1
    known = _parts(db, where, skeleton(identity.part), identity.part, most)
    return next((sequence for other, sequence in known if other == identity), None)


def last_run_of(db: Database, identity: Identity) -> int | None:
    """None where ids are reused, since each run is then of another part."""
    return None if db.ids_reused else last_run_as(db, identity)


def _against_look_alikes(db: Database, identity: Identity, own: list[Run]) -> list[Run]:
    """An inspector who accepts this part has been shown those, and has said that they are of another."""
    answered = max((run.ruling.order for run in own if run.ruling and run.ruling.accepted), default=0)
    return [
        run
        for other, sequence in kin(db, identity)
        if other != identity
        for run in prior_findings(runs_of(db, sequence))
        if run.last_word > answered
    ]


def replaced_pulls(db: Database, identity: Identity, own: list[Run]) -> Iterator[int]:
    """Earlier pulls of that tube under other spellings, of which nothing is left to decide.

    Each showed nothing, or an inspector was shown it and has since decided the tube.
    """
    tube = tube_id(identity.part, identity.folder), identity.part_number
    decided = max((run.ruling.order for run in own if run.ruling), default=0)
    for other, sequence in [] if db.ids_reused else alike(db, identity.part):
        if sequence < own[-1].sequence and (tube_id(other.part, other.folder), other.part_number) == tube:
            runs = runs_of(db, sequence)
            answered = all(run.last_word < decided for run in prior_findings(runs))
            if answered and not (condemned(runs) or standing_recall(runs[-1])):
                yield sequence


def found_elsewhere(db: Database, identity: Identity, own: list[Run]) -> list[Cause]:
    """Other stations' findings that may be of this part, and that no inspector here has answered."""
    sql, causes = "SELECT rowid, station, json, event FROM peer_findings WHERE ", []
    names = _names(db, identity)
    near = (each for name in names for each in _near_skeletons(name.part))
    rows = {tuple(row) for where, values in near for row in db.rows(sql + where, *values)}
    for _, station, text, event in sorted(rows, reverse=True):
        found = PeerFinding.model_validate_json(text)
        if any(map(found.identity.resembles, names)) and not is_answered(own, event):
            name = "/".join(filter(None, [found.folder, found.part]))
            told = {"station": station, "did": found.kind, "why": printable(found.why), "finding": found.id}
            other = "this part" if found.identity == identity else f"{printable(name)}, which this may be,"
            causes.append(FOUND_ELSEWHERE(other=other, there=found.sequence, **told))
    return causes


def name_of(result: Result) -> str:
    """For people, with all that tells it from another part."""
    number = f" of {result.recipe.part_number}" if result.recipe else ""
    return "/".join(filter(None, [result.folder, result.part])) + number


def objection_to(db: Database, identity: Identity) -> Cause | None:
    """What keeps a new run of that part from passing: its own past, or that of a part that it may be."""
    last = last_run_of(db, identity)
    own = runs_of(db, last) if last else []
    if cause := prior_finding(own):
        return cause
    for run in _against_look_alikes(db, identity, own):
        return NEAR_SPELLING(other=name_of(result_for(db, run.sequence)), result=run.sequence)
    return next(iter(found_elsewhere(db, identity, own)), None)


def to_be_shown(db: Database, result: Result) -> list[int]:
    """The results whose findings an acceptance of this one would overrule, the latest first."""
    own = runs_of(db, result.sequence)
    earlier = [run for run in prior_findings(own) if run.sequence < result.sequence]
    others = _against_look_alikes(db, Identity.of(result), own) if own else []
    # A recall is shown with the result, so this proves that the inspector's page is not from before it.
    recalled = [run for run in own if run.sequence == result.sequence and standing_recall(run)]
    return [run.sequence for run in (*recalled, *earlier, *others)]
