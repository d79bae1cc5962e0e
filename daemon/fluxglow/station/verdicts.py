"""From what a part's images show to its recorded result: all else that a pass needs is asked here."""

from statistics import median_low

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import SYSTEM_CHECK_PANEL
from fluxglow.domain.finding import Finding
from fluxglow.domain.result import Result
from fluxglow.records import journal
from fluxglow.records.database import Database
from fluxglow.records.dispositions import objection_to
from fluxglow.records.search import last_sequence
from fluxglow.station import causes
from fluxglow.station.config import StationConfig
from fluxglow.station.intake import OpenPart
from fluxglow.station.system_check import SystemChecks

# The usual length is the median of the latest scans, once there are enough to outvote an odd one.
USUAL_OF, FEWEST_SCANS = 21, 3
SHORT_SHARE = 0.75  # a pull by hand varies by a fifth


class Verdicts:
    def __init__(self, config: StationConfig, db: Database, checks: SystemChecks, *, virtual: bool) -> None:
        self._config, self._db, self._checks, self._virtual = config, db, checks, virtual

    def record(self, opened: OpenPart, finding: Finding) -> Result:
        """One transaction, which may be tried again."""
        db, pipeline, seen = self._db, opened.setup.pipeline, dict(sorted(opened.seen.items()))
        panel = self._checks.is_panel(opened.part.part)
        qualification = opened.setup.qualification(opened.recipe)
        # The shortest of its scans, in samples along the tube.
        scanned = pipeline.model.manifest.method == "mfl" and not panel
        samples = min((scene.size_px[0] for scene in finding.scenes), default=None) if scanned else None
        with db.transaction():
            short = self._too_short(opened.recipe, samples)
            check_id, holds = (None, [SYSTEM_CHECK_PANEL()]) if panel else self._holds(opened, short)
            result = pipeline.result(
                finding.doubted(*holds),
                station=self._config.name,
                sequence=last_sequence(db) + 1,
                part=opened.part.part,
                images=[each.image for each in seen.values()],
                recipe=opened.recipe,
            )
            own = {"id": opened.part.id, "system_check": check_id, "qualification": qualification}
            result = result.model_copy(update=own | {"simulated": result.simulated or self._virtual})
            paths = {view: each.path for view, each in seen.items() if each.path}
            # Scans of a flaw alone, however many, must not make a short scan usual.
            journal.conclude(db, result, paths, None if short and result.verdict == "fail" else samples)
            for view, each in seen.items():
                for digest in each.digests:
                    journal.note_picture(db, digest, result.sequence, view)
            if panel:
                self._checks.record(result, pipeline)
        return result

    def _holds(self, opened: OpenPart, short: Cause | None) -> tuple[str | None, list[Cause]]:
        """The id of the system check in force, and why the part cannot pass whatever its images show."""
        standing = self._checks.standing(opened.setup.pipeline.model)
        check_id, holds = standing.id, [standing.cause]
        if check_id and journal.accepted_after(self._db, check_id, opened.part.id):
            check_id, holds = None, [causes.BEGUN_BEFORE_CHECK()]
        if opened.views_now > opened.views:
            holds.append(causes.RECIPE_GAINED_VIEWS(before=opened.views, now=opened.views_now))
        if self._config.require_qualification and not opened.setup.qualification(opened.recipe):
            holds.append(causes.NOT_QUALIFIED())
        holds += [short, objection_to(self._db, opened.part.part)]
        return check_id, [cause for cause in holds if cause]

    def _too_short(self, recipe: Recipe | None, samples: int | None) -> Cause | None:
        """Where no recipe gives the tube's length, the station's other scans are the only witness of it."""
        if samples is None or (recipe and recipe.tube):
            return None
        lengths = journal.usual_scan_lengths(self._db, recipe.part_number if recipe else None, USUAL_OF)
        if len(lengths) < FEWEST_SCANS or samples >= SHORT_SHARE * median_low(lengths):
            return None
        return causes.SHORTER_THAN_USUAL(samples=samples, usual=median_low(lengths))
