"""The lengths of the scans that may count towards a station's usual one, in samples."""

from fluxglow.domain.result import Result
from fluxglow.records.database import Database
from fluxglow.records.search import results_where


def add(db: Database, sequence: int, samples: int) -> None:
    db.write("UPDATE runs SET scan_px = ? WHERE sequence = ?", samples, sequence)


def latest(db: Database, part_number: str | None, limit: int) -> dict[int, int]:
    """By their results' sequence numbers. A scan that was held counts only if it is itself accepted."""
    sql = """SELECT sequence, scan_px FROM runs INDEXED BY runs_by_recipe WHERE recipe IS ?
        AND scan_px AND (verdict != 'review' OR latest AND disposition = 'accepted')
        ORDER BY sequence DESC LIMIT ?"""
    return dict(map(tuple, db.rows(sql, part_number, limit)))


def rests_on_pass(db: Database, sequence: int) -> bool:
    """That result is a pass, and neither a later run nor an inspector has spoken since."""
    sql = """SELECT 1 FROM runs WHERE sequence = ?1 AND verdict = 'pass' AND latest
        AND NOT EXISTS (SELECT 1 FROM decisions WHERE sequence = ?1)"""
    return bool(db.value(sql, sequence))


def unmeasured(db: Database, limit: int) -> list[Result]:
    """Among the latest passes, the scans that were recorded before results had scenes."""
    newest = "SELECT sequence FROM runs NOT INDEXED WHERE verdict = 'pass' ORDER BY sequence DESC LIMIT ?"
    found = results_where(db, f"sequence IN ({newest}) AND scan_px IS NULL", limit)
    return [result for result in found if result.method == "mfl" and not result.scenes]
