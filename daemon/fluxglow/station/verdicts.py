"""From what a part's images show to its recorded result: all else that a pass needs is asked here."""

import random
import time

from fluxglow.acceptance.id_pattern import fits
from fluxglow.acceptance.process import judge_process
from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import BLIND_LOOK, NOT_QUALIFIED, SYSTEM_CHECK_PANEL
from fluxglow.domain.finding import Finding
from fluxglow.domain.process import ProcessFacts
from fluxglow.domain.result import Result
from fluxglow.domain.source import Traits
from fluxglow.domain.wipe import WipedMark
from fluxglow.inspection.results import Judge, result_of
from fluxglow.records import journal
from fluxglow.records.blind import owes_a_look
from fluxglow.records.causes import RECORDS_INCOMPLETE
from fluxglow.records.database import Database
from fluxglow.records.epochs import current_epoch, open_gap
from fluxglow.records.parts import last_run_as, objection_to
from fluxglow.records.process import facts_of, picture_times
from fluxglow.records.search import last_sequence, result_for
from fluxglow.records.wipes import open_wipe
from fluxglow.station import causes
from fluxglow.station.config import StationConfig
from fluxglow.station.intake import OpenPart
from fluxglow.station.lengths import UsualLength, samples_of
from fluxglow.station.setup import Setups
from fluxglow.station.system_check import SystemChecks
from fluxglow.station.wipes import judge_wipe


class Verdicts:
    def __init__(
        self, config: StationConfig, db: Database, checks: SystemChecks, setups: Setups, traits: Traits
    ) -> None:
        self._config, self._db, self._checks, self._setups = config, db, checks, setups
        self._virtual = traits.virtual

    def record(self, opened: OpenPart, finding: Finding) -> Result:
        """One transaction, which may be tried again."""
        db, service, recipe = self._db, opened.service, opened.recipe
        seen, panel = dict(sorted(opened.seen.items())), self._checks.is_panel(opened.part.part)
        unwitnessed = opened.method == "mfl" and not (
            panel or (recipe and recipe.tube and recipe.tube.length_mm)
        )
        # One that has been withdrawn while the part was in hand releases nothing.
        in_force = self._setups.current.service(recipe).qualification == service.qualification
        qualification = service.qualification if in_force else None
        samples = samples_of(finding) if unwitnessed else None
        paths = {view: each.path for view, each in seen.items() if each.path}
        wipes: list[WipedMark] = []
        # Pictures take a while to compare, so this is done before the transaction.
        if wipe := None if panel else open_wipe(db, opened.identity):
            waited_s = opened.waited_s + time.monotonic() - opened.last_view_at
            wipes, tested = judge_wipe(db, wipe, finding, paths, waited_s)
            finding = finding.doubted(tested)
        with db.transaction():
            usual = UsualLength(db, recipe)
            short = usual.shortfall(samples) if samples else None
            check_id, holds = (None, [SYSTEM_CHECK_PANEL()]) if panel else self._holds(opened, short)
            if not (panel or wipe) and (meanwhile := open_wipe(db, opened.identity)):
                wipes, tested = judge_wipe(db, meanwhile, finding, {}, 0)
                holds.append(tested)
            wiped = result_for(db, wipe.sequence) if wipe else None
            process, untimely = ({}, []) if panel else self._process(opened, wiped)
            judged = finding.doubted(*holds, *untimely)
            assisted = self._config.assists and not qualification
            if judged.verdict == "pass" and assisted:
                judged = judged.doubted(NOT_QUALIFIED())
            if not panel and self._is_blind(opened, judged, assisted=assisted):
                judged = judged.doubted(BLIND_LOOK())
            result = result_of(
                judged,
                Judge(opened.method, service.model, service.simulated or self._virtual),
                station=self._config.name,
                sequence=last_sequence(db) + 1,
                part=opened.part.part,
                images=[each.image for each in seen.values()],
                recipe=recipe,
            )
            own = {
                "id": opened.part.id,
                "folder": opened.part.folder,
                "epoch": (epoch := current_epoch(db)).id,
                "epoch_start": epoch.start,
                "system_check": check_id,
                "qualification": qualification,
                "wipes": wipes,
            }
            result = result.model_copy(update=own | process)
            continues = last_run_as(db, opened.identity) if opened.late else None
            journal.conclude(db, result, paths, opened.pictures, continues=continues)
            # Scans of a flaw alone, however many, must not make a short scan usual.
            if samples and not (short and result.verdict == "fail"):
                usual.add(result, samples)
            if panel:
                self._checks.record(result, opened.waited_s)
        return result

    def _is_blind(self, opened: OpenPart, judged: Finding, *, assisted: bool) -> bool:
        """See `records.blind`. Where every pass waits for an inspector, there is nothing to draw."""
        if judged.verdict == "fail":
            return False
        if owes_a_look(self._db, opened.identity):
            return True
        if assisted or not (opened.recipe and opened.recipe.audit):
            return False
        if judged.verdict == "pass":
            return random.SystemRandom().random() < opened.recipe.audit.share
        return all(cause.blames == "part" and cause.view for cause in judged.causes)

    def _process(self, opened: OpenPart, wiped: Result | None) -> tuple[dict[str, object], list[Cause]]:
        """A wipe redevelops its marks alone, so the part keeps the lot and the time of the run before."""
        given = facts_of(self._db, opened.part.id)
        if wiped:
            if wiped.developed_at:
                given = [each.model_copy(update={"developed_at": None}) for each in given]
            kept = {
                name: value
                for name, value in wiped.process.items()
                if all(name not in each.others for each in given)
            }
            given.insert(0, ProcessFacts(lot=wiped.lot, developed_at=wiped.developed_at, others=kept))
        return judge_process(given, picture_times(self._db, opened.part.id), opened.recipe)

    def _holds(self, opened: OpenPart, short: Cause | None) -> tuple[str | None, list[Cause]]:
        """The id of the system check in force, and why the part cannot pass whatever its images show."""
        standing = self._checks.standing(opened.method, opened.service.model)
        check_id, holds = standing.id, [standing.cause]
        if check_id and journal.accepted_after(self._db, check_id, opened.part.id):
            check_id, holds = None, [causes.BEGUN_BEFORE_CHECK()]
        if opened.views_now > opened.views:
            holds.append(causes.RECIPE_GAINED_VIEWS(before=opened.views, now=opened.views_now))
        if (pattern := opened.recipe and opened.recipe.id_pattern) and not fits(pattern, opened.part.part):
            holds.append(causes.ID_OFF_PATTERN(pattern=pattern))
        holds += [short, objection_to(self._db, opened.identity)]
        if open_gap(self._db) is not None:
            holds.append(RECORDS_INCOMPLETE())
        return check_id, [cause for cause in holds if cause]
