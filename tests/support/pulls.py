"""Tubes' results that are made by hand, and an analyst's decisions on them."""

import hashlib
import uuid

from fluxglow.acceptance.causes import DOUBTFUL_INDICATION, REJECTABLE_INDICATION
from fluxglow.domain.causes import NOT_QUALIFIED
from fluxglow.domain.decision import DISPOSITION_OF, Proposal
from fluxglow.domain.identity import Identity
from fluxglow.domain.result import Indication, RecipeRef, Result, timestamp, worst
from fluxglow.methods.mfl.tube import causes
from fluxglow.records import journal
from fluxglow.records.archive import keep
from fluxglow.records.decisions import decide, decision_in_force
from fluxglow.records.parts import objection_to, to_be_shown
from fluxglow.records.search import last_sequence

WALL_MM = 2
RECIPE = b'part_number = "HX-1"\n[limits]\ndepth_percent = 40\n'
HX_1 = RecipeRef(part_number="HX-1", revision="", procedure="", sha256=hashlib.sha256(RECIPE).hexdigest())
LANDMARKS = [("end", 0), ("support", 400), ("support", 800), ("end", 1200)]
JUMPED = causes.LAYOUT_MISMATCH(source="the recipe's tube", from_mm=400, to_mm=800)
BLOCKED = (causes.RESTRICTED(seen_mm=700, length_mm=1200), causes.END_MISSING(end="far end", seen_mm=700))
LATE = causes.END_MISSING(end="first end", seen_mm=900)


def flaw(loss, at=300, **fields):
    depth = loss / 100 * WALL_MM
    verdict = "fail" if loss > 45 else "review" if loss > 22 or "doubt" in fields else "pass"
    known = {"x_px": 4 * at + 100, "y_px": 3, "box_px": (4 * at + 96, 0, 9, 9), "score": 0.9}
    known |= {"depth_mm": depth, "depth_percent": loss, "intervals_mm": {"depth": (depth - 0.1, depth + 0.1)}}
    known |= {"position_mm": at, "clock_deg": 34, "kind": "pit", "side": "outer", "length_mm": 3}
    return Indication(
        **known | {"verdict": verdict, "rule": f"a {loss}% pit"} | fields, length_px=3, width_px=2
    )


def scene(landmarks=LANDMARKS):
    marks = [{"kind": kind, "x_px": 4 * mm + 100, "position_mm": mm} for kind, mm in landmarks]
    return {"size_px": (5000, 32), "mm_per_px": 0.25, "wraps": True, "landmarks": marks}


def pull(part, *found, **fields):
    """As `inspect` gives it. Each of `found` is a flaw, or another cause."""
    flaws = [each for each in found if isinstance(each, Indication)]
    kinds = {"fail": REJECTABLE_INDICATION, "review": DOUBTFUL_INDICATION}
    said = [kinds[each.verdict](rule=each.rule) for each in flaws if each.verdict != "pass"]
    said += [each for each in found if not isinstance(each, Indication)]
    known = {"id": str(uuid.uuid4()), "station": "offline", "sequence": 1, "time": timestamp(), "part": part}
    known |= {"method": "mfl", "verdict": worst(["review" if said else "pass", *(f.verdict for f in flaws)])}
    known |= {"causes": said, "reasons": [each.text for each in said], "indications": flaws, "recipe": HX_1}
    known |= {
        "images": [{"view": 1, "name": "scan.png", "sha256": uuid.uuid4().hex * 2}],
        "scenes": [scene()],
    }
    return Result(**known | fields, model={"sha256": "0" * 64}, simulated=False, timing_ms={})


def enter(db, part, *found, assisted=False, **fields):
    """As a station records it, with the hold that the part's past gives."""
    keep(db.state_dir, "recipe", RECIPE)
    with db.transaction():
        found = [*found, *filter(None, [objection_to(db, Identity.of(pull(part, **fields)))])]
        if assisted and pull(part, *found).verdict == "pass":
            found.append(NOT_QUALIFIED())
        result = pull(part, *found, station="line-1", sequence=last_sequence(db) + 1, **fields)
        journal.conclude(db, result, {})
    return result


def rule(db, result, word, **fields):
    """From the tube's page, with all that the page shows. `word` is a disposition or an action."""
    latest = decision_in_force(db, result.sequence)
    said = {"disposition": DISPOSITION_OF.get(word, word), "action": word if word in DISPOSITION_OF else None}
    said |= {
        "marks": [{"crack": True if word == "accept" else None}] * len(result.indications),
        "note": "seen",
    }
    said |= {"shown": to_be_shown(db, result), "supersedes": latest and latest.id}
    return decide(db, Proposal(result=result.id, inspector="ada", **said | fields))
