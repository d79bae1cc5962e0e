"""How many of a part number's latest parts training could use, and what the others lack."""

from collections import Counter
from dataclasses import dataclass, field

from fluxglow.domain.result import Result
from fluxglow.records.database import Database
from fluxglow.records.production import parts_of_recipe
from fluxglow.records.search import decisions_on, result_for
from fluxglow.retraining.labels import NoTruthError, spots_in

COUNTED = 1000  # of a part number's latest results


@dataclass
class CollectedParts:
    sound: int = 0
    cracked: int = 0
    unusable: Counter[str] = field(default_factory=Counter)  # decided parts, by why they give no label
    # The review queue leaves these out, so that nobody would come across them.
    failed_undecided: list[Result] = field(default_factory=list)


def collected(db: Database, part_number: str) -> CollectedParts:
    parts = CollectedParts()
    decided = parts_of_recipe(db, part_number, COUNTED, decided=True)
    for sequence in decided:
        result, decision = result_for(db, sequence), decisions_on(db, sequence)[-1]
        try:
            spots = [spot for image in result.images for spot in spots_in(result, decision, image.view)]
        except NoTruthError as why:
            parts.unusable[str(why)] += 1
            continue
        cracked = any(spot.crack for spot in spots)
        parts.cracked += cracked
        parts.sound += not cracked
    undecided = set(parts_of_recipe(db, part_number, COUNTED, decided=False)).difference(decided)
    results = (result_for(db, sequence) for sequence in sorted(undecided, reverse=True))
    parts.failed_undecided = [result for result in results if result.verdict == "fail"]
    return parts
