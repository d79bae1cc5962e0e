"""The event log whole, in pages, for the plant's archive."""

from collections.abc import Iterator

from fluxglow.domain.history import LogEntry, LogPage, Subject
from fluxglow.domain.identity import Identity
from fluxglow.records.database import Database
from fluxglow.records.dispositions import fate_of, last_announcement, news_of
from fluxglow.records.pages import Log
from fluxglow.records.search import result_for


def _entries(db: Database, topic: str, sequence: int, payload: str | None) -> Iterator[LogEntry]:
    sql = """SELECT run.latest, run.panel, run.first, first.part, first.recipe, first.folder
        FROM runs AS run JOIN runs AS first ON first.sequence = run.first WHERE run.sequence = ?"""
    latest, panel, first, *names = db.rows(sql, sequence)[0]
    subject = Subject(identity=Identity.named(*names), series=first if db.ids_reused else 0, panel=panel)
    if topic == "result":
        sql = """SELECT json, digest, (SELECT digest FROM results WHERE sequence = ?1 - 1)
            FROM results WHERE sequence = ?1"""
        text, digest, previous = db.rows(sql, sequence)[0]
        yield LogEntry(topic="result", text=text, previous=previous or "", digest=digest, subject=subject)
        if panel and (check := db.value("SELECT json FROM system_checks WHERE sequence = ?", sequence)):
            yield LogEntry(topic="check", text=check)
        elif latest and not last_announcement(db, sequence):  # database format 1 told of no dispositions
            result = result_for(db, sequence)
            if now := fate_of(db, result):
                told = news_of(result, now, None).model_copy(update={"id": result.id, "time": result.time})
                yield LogEntry(topic="disposition", text=told.model_dump_json(), subject=subject)
    elif topic == "decision":
        sql = """SELECT json, digest, (SELECT digest FROM decisions WHERE number = d.number - 1)
            FROM decisions AS d WHERE sequence = ? AND json_extract(json, '$.id') = json_extract(?, '$.id')"""
        for text, digest, previous in db.rows(sql, sequence, payload):
            yield LogEntry(topic="decision", text=text, previous=previous or "", digest=digest)
    elif topic == "disposition" and payload:
        yield LogEntry(topic="disposition", text=payload, subject=subject)


def log_page(db: Database, after: str, most_bytes: int) -> LogPage:
    """The last entry may take it past `most_bytes`, so that a result of any size gets through."""
    log = Log.now(db)
    upto, rewritten = log.resume(after)
    entries: list[LogEntry] = []
    for number, topic, sequence, payload in log.events(upto):
        upto, more = number, list(_entries(db, topic, sequence, payload))
        entries += more
        if (most_bytes := most_bytes - sum(len(each.text) for each in more)) < 0:
            break
    return LogPage(after=after, upto=log.cursor(upto), head=log.head, entries=entries, rewritten=rewritten)
