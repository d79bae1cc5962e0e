"""Blind looks, in which an inspector searches a part before he sees what the machine made of it.

A pass that is drawn for audit has no findings, so it would stand out among the parts that wait. The parts
that the machine doubts are therefore shown in the same way at first, and their findings only afterwards.
"""

from collections import Counter

from fluxglow.domain.causes import BLIND_LOOK
from fluxglow.domain.identity import Identity
from fluxglow.domain.result import Result
from fluxglow.records.causes import oversight_of
from fluxglow.records.database import Database
from fluxglow.records.parts import kin
from fluxglow.records.search import result_for

# A condition on `decisions AS d`. A wipe or another pull says nothing of what the inspector saw.
IS_A_CALL = (
    "(json_extract(d.json, '$.disposition') != 'hold' OR json_extract(d.json, '$.action') = 'first_look')"
)


def awaits_look(db: Database, sequence: int) -> bool:
    """Nobody has given a call on that run or a later one of its part, and none of them has failed."""
    sql = f"""SELECT 1 FROM runs WHERE sequence = ? AND oversight = 'blind' AND NOT EXISTS (
        SELECT 1 FROM runs AS later LEFT JOIN decisions AS d USING (sequence)
        WHERE later.first = runs.first AND later.sequence >= runs.sequence
        AND (later.verdict = 'fail' OR {IS_A_CALL}))"""
    return bool(db.value(sql, sequence))


def is_blind(db: Database, result: Result) -> bool:
    return oversight_of(result) == "blind" and awaits_look(db, result.sequence)


def hidden_causes(db: Database, upto: int) -> Counter[str]:
    """How many of the results that wait for a blind look have each cause that is kept from inspectors."""
    sql = """SELECT sequence FROM runs INDEXED BY runs_by_disposition
        WHERE disposition = 'held' AND verdict = 'review' AND oversight = 'blind' AND sequence <= ?"""
    waiting = (result_for(db, at) for (at,) in db.rows(sql, upto) if awaits_look(db, at))
    return Counter(code for each in waiting for code in {c.code for c in each.causes} - {BLIND_LOOK.code})


def owes_a_look(db: Database, identity: Identity) -> bool:
    """An earlier run of that part, or of one that it may be, still waits for its blind look."""
    return any(awaits_look(db, sequence) for _, sequence in kin(db, identity))


def blinded(result: Result) -> Result:
    cause = BLIND_LOOK()
    return result.model_copy(
        update={"indications": [], "wipes": [], "causes": [cause], "reasons": [cause.text]}
    )


def as_shown(db: Database, result: Result) -> Result:
    """As an inspector may see it now."""
    return blinded(result) if is_blind(db, result) else result
