"""Which runs are of one part, and what earlier runs have against a new one."""

from fluxglow.domain.cause import Cause
from fluxglow.domain.causes import FOUND_ELSEWHERE, NEAR_SPELLING
from fluxglow.domain.disposition import Run, is_answered, objection, prior_findings, standing_recall
from fluxglow.domain.history import PeerFinding
from fluxglow.domain.identity import Identity, skeleton
from fluxglow.domain.result import Result
from fluxglow.records.database import Database
from fluxglow.records.runs import runs_of
from fluxglow.records.search import result_for
from fluxglow.text import printable

MOST_ALIKE = 1000  # parts with one skeleton; there are more only if ids were once reused


def alike(db: Database, part: str) -> list[tuple[Identity, int]]:
    """The parts with that id or a near spelling, each with its latest run, the newest first."""
    sql = """SELECT part, recipe, folder, sequence FROM runs INDEXED BY runs_by_skeleton
        WHERE skeleton = ? AND latest AND NOT panel ORDER BY sequence DESC LIMIT ?"""
    return [(Identity.named(*row[:3]), row[3]) for row in db.rows(sql, skeleton(part), MOST_ALIKE)]


def last_run_of(db: Database, identity: Identity) -> int | None:
    """None where ids are reused, since each run is then of another part."""
    known = [] if db.ids_reused else alike(db, identity.part)
    return next((sequence for other, sequence in known if other == identity), None)


def _against_look_alikes(db: Database, identity: Identity, own: list[Run]) -> list[Run]:
    """An inspector who accepts this part has been shown those, and has said that they are of another."""
    answered = max((run.ruling.order for run in own if run.ruling and run.ruling.accepted), default=0)
    return [
        run
        for other, sequence in ([] if db.ids_reused else alike(db, identity.part))
        if other != identity and other.resembles(identity)
        for run in prior_findings(runs_of(db, sequence))
        if (run.ruling or run).order > answered
    ]


def found_elsewhere(db: Database, identity: Identity, own: list[Run]) -> list[Cause]:
    """Other stations' findings that may be of this part, and that no inspector here has answered."""
    sql = "SELECT station, json, event FROM peer_findings WHERE skeleton = ? ORDER BY rowid DESC LIMIT ?"
    causes = []
    for station, text, event in [] if db.ids_reused else db.rows(sql, skeleton(identity.part), MOST_ALIKE):
        found = PeerFinding.model_validate_json(text)
        if found.identity.resembles(identity) and not is_answered(own, event):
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
    if cause := objection(own):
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
