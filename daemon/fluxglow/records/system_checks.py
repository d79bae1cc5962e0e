"""The operator's readings, and the system checks made with them."""

from datetime import timedelta

from fluxglow.domain.result import timestamp
from fluxglow.domain.system_check import Readings, SystemCheck
from fluxglow.records.database import Database
from fluxglow.records.uptime import uptime

READINGS_LAST = timedelta(minutes=30)
_LAST_CHECK = "(SELECT ifnull(max(sequence), 0) FROM system_checks)"


def add_readings(db: Database, readings: Readings) -> None:
    db.write(
        f"INSERT INTO readings (time, json, after_check, boot, uptime_s) VALUES (?, ?, {_LAST_CHECK}, ?, ?)",
        *(timestamp(), readings.model_dump_json(), *uptime()),
    )


def unused_readings(db: Database) -> Readings | None:
    """Those that a panel run now would be checked with. Readings serve one check."""
    sql = f"""SELECT json, boot, uptime_s FROM readings
        WHERE number = (SELECT max(number) FROM readings) AND after_check = {_LAST_CHECK}"""
    for json, *entered in db.rows(sql):
        age_s = uptime().since(*entered)
        if age_s is not None and age_s <= READINGS_LAST.total_seconds():
            return Readings.model_validate_json(json)
    return None


def add_check(db: Database, check: SystemCheck, age_s: float) -> None:
    boot, seconds = uptime()
    db.write(
        "INSERT INTO system_checks VALUES (?, ?, ?, ?, ?, ?, ?)",
        *(check.sequence, check.id, check.passed, check.is_baseline, check.model_dump_json()),
        *(boot, seconds - age_s),
    )


def uptime_since(db: Database, check: SystemCheck) -> float | None:
    """None if the host has been restarted."""
    return uptime().since(
        *db.rows("SELECT boot, uptime_s FROM system_checks WHERE sequence = ?", check.sequence)[0]
    )


def _newest(db: Database, limit: int, where: str, *values: object) -> list[SystemCheck]:
    sql = f"SELECT json FROM system_checks WHERE {where} ORDER BY sequence DESC LIMIT ?"
    return [SystemCheck.model_validate_json(row[0]) for row in db.rows(sql, *values, limit)]


def _last(db: Database, where: str, *values: object) -> SystemCheck | None:
    return next(iter(_newest(db, 1, where, *values)), None)


def recent_checks(db: Database, limit: int) -> list[SystemCheck]:
    """Newest first."""
    return _newest(db, limit, "1")


def baselines(db: Database, limit: int = -1) -> list[SystemCheck]:
    """Newest first, so the first is in force."""
    return _newest(db, limit, "baseline")


def checks_under(db: Database, baseline: SystemCheck) -> list[SystemCheck]:
    """The baseline itself, and all that followed it until the next, oldest first."""
    following = "SELECT min(sequence) FROM system_checks WHERE baseline AND sequence > ?1"
    where = f"sequence >= ?1 AND ifnull(sequence < ({following}), 1)"
    return _newest(db, -1, where, baseline.sequence)[::-1]


def latest_check(db: Database) -> SystemCheck | None:
    return _last(db, "1")


def last_good_check(db: Database) -> SystemCheck | None:
    return _last(db, "passed")


def first_good_check_after(db: Database, baseline: SystemCheck) -> SystemCheck | None:
    """Unless that began another baseline."""
    first = "SELECT min(sequence) FROM system_checks WHERE passed AND sequence > ?"
    return _last(db, f"sequence = ({first}) AND NOT baseline", baseline.sequence)


def check_for(db: Database, check_id: str) -> SystemCheck | None:
    return _last(db, "id = ?", check_id)
