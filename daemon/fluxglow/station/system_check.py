"""Without a good system check in force, nothing passes."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from fluxglow.domain.cause import Cause
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.identity import part_key
from fluxglow.domain.result import Indication, Method, Result, timestamp
from fluxglow.domain.system_check import CheckState, SystemCheck, model_reads_panel
from fluxglow.imaging.decode import decode
from fluxglow.methods.fpi.panel import PanelPicture
from fluxglow.records import system_checks as stored
from fluxglow.records.database import Database, RecordsError
from fluxglow.records.dispositions import suspect_unchecked
from fluxglow.records.epochs import current_epoch
from fluxglow.records.evidence import image_path, model_facts, verified_bytes
from fluxglow.records.replay import replay
from fluxglow.records.search import result_for
from fluxglow.station import causes
from fluxglow.station.config import SystemCheckConfig
from fluxglow.station.panel import (
    BASELINE_SHARE,
    NO_BASELINE,
    PanelComparison,
    compare_defects,
    compare_pictures,
    known_defects,
    reading_faults,
)
from fluxglow.station.setup import Setups

CLOCK_STEP = timedelta(minutes=5)  # more than NTP would set a good clock back by
FAULTS_TOLD = 5


@dataclass(frozen=True)
class CheckStanding:
    state: CheckState
    cause: Cause | None = None  # why it stops passes
    id: str | None = None  # of the check in force
    due: str | None = None  # when that runs out


class SystemChecks:
    def __init__(self, config: SystemCheckConfig | None, db: Database, setups: Setups) -> None:
        self._config, self._db, self._setups = config, db, setups

    @property
    def has_dark_defects(self) -> bool:
        """The station's models look for dark cracks, so those of its panel are dark too."""
        with suppress(RecordsError):
            return model_facts(self._db.state_dir, self._setups.current.lead.model).polarity == "dark"
        return False

    def is_panel(self, part: str) -> bool:
        return self._config is not None and part_key(part) == part_key(self._config.panel)

    def standing(self, method: Method, model: str) -> CheckStanding:
        """A check that no model has read vouches for the process, whatever the model."""
        if self._config is None:
            return CheckStanding("off")
        check = stored.latest_check(self._db)
        if check is None:
            return CheckStanding("due", causes.NO_SYSTEM_CHECK())
        if not check.passed:
            return CheckStanding(
                "failed", causes.SYSTEM_CHECK_FAILED(faults="; ".join(check.faults[:FAULTS_TOLD]))
            )
        if check.sequence < current_epoch(self._db).start:
            return CheckStanding("due", causes.RECORDS_RESTORED())
        if model_reads_panel(method) and check.model != model:
            return CheckStanding("due", causes.SYSTEM_CHECK_OF_ANOTHER_MODEL())
        made, up_s = datetime.fromisoformat(check.time), stored.uptime_since(self._db, check)
        age, hours = datetime.now(UTC) - made, self._config.interval_for(method)
        if max(age, timedelta(seconds=up_s or 0)) > timedelta(hours=hours):
            return CheckStanding("due", causes.SYSTEM_CHECK_OVERDUE(hours=hours))
        if up_s is None or age < -CLOCK_STEP:
            return CheckStanding("due", causes.SYSTEM_CHECK_AGE_UNKNOWN())
        return CheckStanding("good", id=check.id, due=timestamp(made + timedelta(hours=hours)))

    def record(self, panel: Result, waited_s: float) -> None:
        """Call this in the transaction that records the panel's result. A check is as old as its image."""
        assert self._config
        db, readings = self._db, stored.unused_readings(self._db)
        baselines = stored.baselines(db)
        spoiled = self._image_faults(panel)
        faults = reading_faults(readings, panel.method, self._config) + spoiled
        compared = self._compare(panel, baselines[0]) if baselines and not spoiled else PanelComparison()
        differences = compared.faults
        if faults or differences:
            suspect_unchecked(db, panel.sequence)
        if not (readings and readings.baseline):
            faults, differences = faults + differences, []
            if not baselines:
                faults.append(NO_BASELINE)
        elif not faults:
            faults = self._baseline_faults(panel, [] if readings.reason else baselines)
        check = SystemCheck(
            id=panel.id,
            sequence=panel.sequence,
            time=timestamp(datetime.fromisoformat(panel.time) - timedelta(seconds=waited_s)),
            model=panel.model.sha256,
            readings=readings,
            faults=faults,
            differences=differences,
            ratios=compared.ratios,
        )
        stored.add_check(db, check, waited_s)

    def _image_faults(self, panel: Result) -> list[str]:
        if not panel.measures:
            return [f"the panel's image is unusable: {panel.reasons[0]}"]
        wording = {
            "identity": "the panel's image may show another part",
            "station": "the station is at fault",
        }
        return [
            f"{wording[cause.blames]}: {cause.text}"
            for cause in panel.causes
            if cause.blames in wording and cause.view is not None
        ]

    def _baseline_faults(self, panel: Result, to_match: list[SystemCheck]) -> list[str]:
        if not known_defects(panel.indications):
            return ["the panel shows no defect, so it cannot be a baseline"]
        # Also against the last one that had a reason, or small unexplained losses would add up.
        explained = [each for each in to_match if each.readings and each.readings.reason] + to_match[-1:]
        for baseline in to_match[:1] + explained[:1]:
            if losses := self._compare(panel, baseline, BASELINE_SHARE).faults:
                return [f"a baseline that shows less than the last needs a reason, and {losses[0]}"]
        return []

    def _compare(self, panel: Result, baseline: SystemCheck, loss_share: float = 1) -> PanelComparison:
        assert self._config
        earlier = result_for(self._db, baseline.sequence)
        if not model_reads_panel(panel.method):
            try:
                second = stored.first_good_check_after(self._db, baseline)
                again = self._picture(result_for(self._db, second.sequence)) if second else None
                return compare_pictures(
                    self._picture(earlier), self._picture(panel), again, self._config, loss_share
                )
            except UnusableImageError as error:
                return PanelComparison(
                    [f"the baseline's picture cannot be read ({error}); make a new one, with a reason"]
                )
        if not (known := self._defects_of(earlier, panel.model.sha256)):
            return PanelComparison(
                ["the baseline has no amplitudes; make a new one, and give that as its reason"]
            )
        return compare_defects(panel.indications, known, self._config, loss_share)

    def _picture(self, result: Result) -> PanelPicture:
        image = result.images[0]
        path = image_path(self._db, result, image)
        return PanelPicture(decode(verified_bytes(path, image), path.name), dark=self.has_dark_defects)

    def _defects_of(self, baseline: Result, model: str) -> list[Indication]:
        known = known_defects(baseline.indications)
        if all(each.amplitude for each in known):
            return known
        # It was recorded before results had amplitudes, but its scan is kept.
        again = replay(self._db, baseline, self._setups.models.get(model))
        measured = [each for each in known_defects(again.indications) if each.amplitude] if again else []
        return measured if len(measured) >= len(known) else []
