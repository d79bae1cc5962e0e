"""The known-defect panel, compared with its baseline. Without a good check in force, nothing passes."""

import math
from datetime import UTC, datetime, timedelta
from typing import Literal

from fluxglow.domain.result import Indication, Method, Result
from fluxglow.plant.alarms import Alarms
from fluxglow.records.database import Database
from fluxglow.records.journal import doubts_on
from fluxglow.records.search import result_for
from fluxglow.records.system_checks import (
    Readings,
    SystemCheck,
    add_check,
    baseline_check,
    last_good_check,
    latest_check,
    unused_readings,
)
from fluxglow.station.config import SystemCheckConfig

State = Literal["off", "good", "due", "failed"]


def reading_faults(readings: Readings | None, method: Method, limits: SystemCheckConfig) -> list[str]:
    if method == "mfl":
        return []
    if readings is None or readings.uv_uw_cm2 is None or readings.ambient_lux is None:
        return ["no UV-A and ambient readings were entered in the 30 minutes before the panel"]
    faults = []
    if readings.uv_uw_cm2 < limits.min_uv_uw_cm2:
        faults.append(f"UV-A is {readings.uv_uw_cm2:g} uW/cm2, under {limits.min_uv_uw_cm2:g}")
    if readings.ambient_lux > limits.max_ambient_lux:
        faults.append(f"ambient light is {readings.ambient_lux:g} lx, over {limits.max_ambient_lux:g}")
    return faults


def _distance(one: Indication, other: Indication) -> float:
    return math.hypot(one.x_px - other.x_px, one.y_px - other.y_px) if one.view == other.view else math.inf


def panel_faults(found: list[Indication], baseline: list[Indication], limits: SystemCheckConfig) -> list[str]:
    """Each defect that the baseline was sure of must show again, in its place and at its size."""
    faults, unmatched = [], list(found)
    for known in (indication for indication in baseline if not indication.doubt):
        where = f"the panel's defect at ({known.x_px}, {known.y_px})"
        match = min(unmatched, key=lambda indication: _distance(indication, known), default=None)
        if match is None or _distance(match, known) > limits.position_px:
            faults.append(f"{where} was not found")
            continue
        unmatched.remove(match)
        sizes = {"length": (match.length_px, known.length_px), "depth": (match.depth_mm, known.depth_mm)}
        for name, (now, before) in sizes.items():
            if before and abs((now or 0) / before - 1) > limits.size_tolerance:
                faults.append(f"{where} shows {(now or 0) / before:.0%} of its baseline {name}")
    return faults


class SystemChecks:
    def __init__(self, config: SystemCheckConfig | None, db: Database) -> None:
        self._config, self._db = config, db

    def is_panel(self, part: str) -> bool:
        return self._config is not None and part.casefold() == self._config.panel.casefold()

    def standing(self, model: str) -> tuple[State, str | None, str | None]:
        """The state, why it stops passes if it does, and the id of the check in force if there is one."""
        if self._config is None:
            return "off", None, None
        check = latest_check(self._db)
        if check is None:
            return "due", "no system check has been made", None
        if not check.passed:
            return "failed", f"the system check failed: {'; '.join(check.faults[:5])}", None
        if check.model != model:
            return "due", "no system check has been made with this model", None
        age = datetime.now(UTC) - datetime.fromisoformat(check.time)
        # A check from the future means that the clock has jumped, and its age is unknown.
        if not timedelta(minutes=-5) <= age <= timedelta(hours=self._config.interval_hours):
            return "due", f"the system check is overdue; the last was at {check.time}", None
        return "good", None, check.id

    def record(self, panel: Result) -> None:
        """Call this in the transaction that records the panel's result."""
        assert self._config
        readings = unused_readings(self._db)
        faults = reading_faults(readings, panel.method, self._config)
        baseline = baseline_check(self._db)
        if not panel.measures:
            faults.append(f"the panel's image is unusable: {panel.reasons[0]}")
        elif doubts := doubts_on(self._db, panel.id):
            faults.append(f"the panel's image may show another part: {doubts[1]}")
        elif readings and readings.baseline:
            if all(indication.doubt for indication in panel.indications):
                faults.append("the panel shows no defect, so it cannot be a baseline")
        elif baseline is None:
            faults.append("there is no baseline; enter the readings as a baseline, and run the panel again")
        else:
            known = result_for(self._db, baseline.sequence).indications
            faults += panel_faults(panel.indications, known, self._config)
        check = SystemCheck(
            id=panel.id,
            sequence=panel.sequence,
            time=panel.time,
            model=panel.model.sha256,
            readings=readings,
            faults=faults,
        )
        add_check(self._db, check)

    def raise_alarm(self, model: str, alarms: Alarms) -> State:
        state, cause, _ = self.standing(model)
        if cause is None:
            alarms.clear("system_check")
        elif (active := alarms.active().get("system_check")) is None or not active.message.startswith(cause):
            good = last_good_check(self._db)
            sql = "SELECT part FROM results WHERE sequence > ? AND +verdict = 'pass' LIMIT 100"
            passed = [row[0] for row in self._db.rows(sql, good.sequence)] if good else []
            remedy = (
                "Nothing passes until the panel does; `records list --since-check` has the parts in doubt"
            )
            alarms.set("system_check", f"{cause}. {remedy}", passed)
        return state
