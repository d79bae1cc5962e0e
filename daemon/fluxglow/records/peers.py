"""What this station tells others of its parts, and what it does with theirs. See `domain.history`."""

import json

from fluxglow.domain.causes import PICTURE_ELSEWHERE
from fluxglow.domain.decision import Decision
from fluxglow.domain.history import MAX_TEXT, FindingKind, HistoryPage, PeerFinding, PeerPictures
from fluxglow.domain.identity import part_key, skeleton
from fluxglow.domain.result import Result
from fluxglow.domain.text import printable
from fluxglow.records.database import Database
from fluxglow.records.dispositions import reconsider, suspect
from fluxglow.records.journal import DIGEST_CHARS, first_seen, note_pictures
from fluxglow.records.logbook import Note
from fluxglow.records.pages import Log
from fluxglow.records.parts import kin, note_tails
from fluxglow.records.runs import IS_A_RECALL
from fluxglow.records.search import result_for

MOST_EVENTS = 2000  # that one page looks through
RECENT_REVIEWS = 2000  # among which recent findings are sought, since most reviews may show nothing


def _finding(result: Result, decision: Decision | None = None) -> PeerFinding:
    about_the_part = [cause.text for cause in result.causes if cause.blames == "part"]
    why = "; ".join(about_the_part or result.reasons)
    kind: FindingKind = "failed" if result.verdict == "fail" else "doubted"
    if decision:
        kind = "doubted" if decision.doubts_the_part else "rejected"
        deed = {"wipe": "wiped marks", "restricted": "found it restricted"}.get(
            decision.action or "", "marked a flaw"
        )
        who = f"{decision.inspector} {deed}" if decision.doubts_the_part else f"by {decision.inspector}"
        why = "; ".join(filter(None, [who, decision.note, why]))
    return PeerFinding(
        id=(decision or result).id,
        kind=kind,
        sequence=result.sequence,
        part=result.part[:MAX_TEXT],
        part_number=(result.part_number or "")[:MAX_TEXT],
        folder=result.folder[:MAX_TEXT],
        why=why[:MAX_TEXT],
    )


def _is_recorded_here(db: Database, finding: PeerFinding) -> bool:
    sql = """SELECT 1 FROM results WHERE sequence = ?1 AND id = ?2
        UNION ALL SELECT 1 FROM decisions WHERE sequence = ?1 AND json_extract(json, '$.id') = ?2"""
    return bool(db.value(sql, finding.sequence, finding.id))


def add_finding(db: Database, station: str, finding: PeerFinding) -> None:
    """Call this in a transaction. It holds each part here that the finding may be of."""
    identity, row = finding.identity, (station, finding.id, skeleton(finding.part), finding.model_dump_json())
    sql = """INSERT OR IGNORE INTO peer_findings (station, id, skeleton, json, event)
        SELECT ?, ?, ?, ?, ifnull(max(number), 0) FROM events RETURNING 1"""
    if db.ids_reused or _is_recorded_here(db, finding) or not db.write(sql, *row):
        return
    note_tails(db, finding.part)
    db.notes.append(Note())  # so that an older copy of the state folder shows
    for _, sequence in kin(db, identity):
        reconsider(db, result_for(db, sequence))


def _add_pictures(db: Database, station: str, pictures: PeerPictures) -> None:
    """If a picture has been inspected here too, neither station can know which of them had it first."""
    part, sql = printable(pictures.part), "SELECT sequence FROM runs WHERE part = ? AND NOT panel"
    for digest in pictures.views:
        if own := first_seen(db, digest):
            runs = [row[0] for row in db.rows(sql, part_key(own[0]))]
            why = PICTURE_ELSEWHERE(other=f"{part} at {station}")
            suspect(db, {sequence: why for sequence in runs if digest in _pictures_of(db, sequence)})
    note_pictures(db, f"{part} at {station}", pictures.views)


def _pictures_of(db: Database, sequence: int) -> dict[str, int]:
    """The view that each digest is of. Before format 3, only those of the files can be told."""
    if stored := db.value("SELECT pictures FROM runs WHERE sequence = ?", sequence):
        return dict(json.loads(stored))
    return {each.sha256[:DIGEST_CHARS]: each.view for each in result_for(db, sequence).images if each.sha256}


class StoredHistory:
    def __init__(self, db: Database) -> None:
        self._db = db

    def head(self) -> str:
        return Log.now(self._db).head

    def _told_by(self, topic: str, sequence: int, payload: str | None) -> list[PeerFinding | PeerPictures]:
        db = self._db
        if topic not in ("result", "decision"):
            return []
        sql = """SELECT results.part, conclusive AND runs.verdict != 'pass', panel
            FROM runs JOIN results USING (sequence) WHERE sequence = ?"""
        part, shows_something, panel = db.rows(sql, sequence)[0]
        is_named = not (panel or db.ids_reused)  # a nest's id says nothing of the part that another sees
        if payload:
            decision = Decision.model_validate_json(payload)
            is_against = is_named and (decision.disposition == "reject" or decision.doubts_the_part)
            return [_finding(result_for(db, sequence), decision)] if is_against else []
        views = _pictures_of(db, sequence)
        return [
            *([_finding(result_for(db, sequence))] if is_named and shows_something else []),
            *([PeerPictures(part=part[:MAX_TEXT], views=views)] if views else []),
        ]

    def page(self, after: str, most_bytes: int) -> HistoryPage:
        log = Log.now(self._db)
        start = upto = log.resume(after)[0]
        told: list[PeerFinding | PeerPictures] = []
        for number, *event in log.events(start):
            more = self._told_by(*event)  # type: ignore[arg-type]
            most_bytes -= sum(len(each.model_dump_json().encode()) + 1 for each in more)
            if (told and most_bytes < 0) or number > start + MOST_EVENTS:
                break
            told, upto = told + more, number
        return HistoryPage(
            after=after,
            upto=log.cursor(upto),
            head=log.head,
            findings=[each for each in told if isinstance(each, PeerFinding)],
            pictures=[each for each in told if isinstance(each, PeerPictures)],
        )

    def recent_findings(self, count: int) -> list[PeerFinding]:
        latest = "SELECT sequence, conclusive FROM runs INDEXED BY runs_by_verdict WHERE verdict ="
        rows = self._db.rows(
            f"""SELECT topic, sequence, payload FROM events INDEXED BY events_by_result
            WHERE topic IN ('result', 'decision') AND sequence IN (
                SELECT sequence FROM ({latest} 'fail' ORDER BY time DESC LIMIT ?1)
                UNION SELECT sequence FROM ({latest} 'review' ORDER BY time DESC LIMIT ?2) WHERE conclusive
                UNION SELECT sequence FROM (SELECT * FROM decisions ORDER BY number DESC LIMIT ?2)
                    WHERE json_extract(json, '$.disposition') != 'accept')
            AND ifnull(json_extract(payload, '$.disposition'), '') != 'accept'
            ORDER BY number DESC LIMIT ?1""",
            *(count, RECENT_REVIEWS),
        )
        return [each for row in rows[::-1] for each in self._told_by(*row) if isinstance(each, PeerFinding)]

    def cursors(self) -> dict[str, str]:
        return dict(map(tuple, self._db.rows("SELECT station, cursor FROM peers")))

    def take(self, pages: list[tuple[str, HistoryPage]], cursors: dict[str, str]) -> None:
        with (db := self._db).transaction():
            for station, page in pages:
                for finding in page.findings:
                    add_finding(db, station, finding)
                for pictures in page.pictures:
                    _add_pictures(db, station, pictures)
            for station, cursor in cursors.items():
                db.write("INSERT OR REPLACE INTO peers VALUES (?, ?)", station, cursor)


def recalled_parts(db: Database) -> list[str]:
    """The ids of those that were released here, and that a finding has since sent to an inspector."""
    sql = f"""SELECT results.part FROM results WHERE sequence IN (SELECT sequence FROM review_queue
            CROSS JOIN suspicions USING (sequence) WHERE {IS_A_RECALL})
        AND (verdict = 'pass' OR EXISTS (SELECT 1 FROM decisions WHERE sequence = results.sequence))"""
    return [row[0] for row in db.rows(sql)]
