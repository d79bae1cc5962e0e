"""The operator's readings, and the system checks made with them."""

from datetime import UTC, datetime, timedelta
from typing import Annotated

from pydantic import Field

from fluxglow.domain.message import Message
from fluxglow.domain.result import timestamp
from fluxglow.records.database import Database
from fluxglow.settings import Strict

READINGS_LAST = timedelta(minutes=30)

Reading = Annotated[float | None, Field(ge=0, le=1e6)]


class Readings(Strict):
    """Entered before the known-defect panel is run. A camera is no calibrated meter."""

    operator: str = Field(min_length=1, max_length=100)
    uv_uw_cm2: Reading = None
    ambient_lux: Reading = None
    meter: str = Field("", max_length=200, description="The meter's id and calibration due date")
    baseline: bool = Field(False, description="This run of the panel becomes the baseline for later ones")


class SystemCheck(Message):
    id: str  # of the panel's result
    sequence: int
    time: str
    model: str
    readings: Readings | None
    faults: list[str]

    @property
    def passed(self) -> bool:
        return not self.faults


def add_readings(db: Database, readings: Readings) -> None:
    db.write("INSERT INTO readings (time, json) VALUES (?, ?)", timestamp(), readings.model_dump_json())


def unused_readings(db: Database) -> Readings | None:
    """Those that a panel run now would be checked with. Readings serve one check."""
    since = timestamp(datetime.now(UTC) - READINGS_LAST)
    if previous := latest_check(db):
        since = max(since, previous.time)
    row = next(iter(db.rows("SELECT time, json FROM readings ORDER BY number DESC LIMIT 1")), None)
    return Readings.model_validate_json(row["json"]) if row and row["time"] > since else None


def add_check(db: Database, check: SystemCheck) -> None:
    baseline = check.passed and check.readings is not None and check.readings.baseline
    db.write(
        "INSERT INTO system_checks VALUES (?, ?, ?, ?, ?)",
        *(check.sequence, check.id, check.passed, baseline, check.model_dump_json()),
    )


def _newest(db: Database, where: str, *values: object) -> SystemCheck | None:
    json = db.value(f"SELECT json FROM system_checks WHERE {where} ORDER BY sequence DESC LIMIT 1", *values)
    return SystemCheck.model_validate_json(json) if json else None


def latest_check(db: Database) -> SystemCheck | None:
    return _newest(db, "1")


def last_good_check(db: Database) -> SystemCheck | None:
    return _newest(db, "passed")


def baseline_check(db: Database) -> SystemCheck | None:
    return _newest(db, "baseline")


def check_for(db: Database, check_id: str) -> SystemCheck | None:
    return _newest(db, "id = ?", check_id)
