"""Is the scan whole? Where no recipe gives the tube's length, the station's other scans are the witness."""

from statistics import median_high, median_low

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.cause import Cause
from fluxglow.domain.finding import Finding
from fluxglow.domain.result import Result
from fluxglow.records import scan_lengths as stored
from fluxglow.records.database import Database
from fluxglow.records.dispositions import suspect
from fluxglow.station.causes import SHORTER_THAN_USUAL

USUAL_OF = 21  # the latest scans, whose median is the usual length
FEWEST_TO_RECALL = 3  # enough to outvote an odd one
SHORT_SHARE = 0.75  # a pull by hand varies by a fifth


def samples_of(finding: Finding) -> int | None:
    """The length of the shortest of a part's scans."""
    return min((scene.size_px[0] for scene in finding.scenes), default=None)


def _shortfall(samples: int, usual: int) -> Cause | None:
    return SHORTER_THAN_USUAL(samples=samples, usual=usual) if samples < SHORT_SHARE * usual else None


class UsualLength:
    """Of one part number, as it stands before a further scan is recorded."""

    def __init__(self, db: Database, recipe: Recipe | None) -> None:
        self._db = db
        self._lengths = stored.latest(db, recipe.part_number if recipe else None, USUAL_OF)

    def shortfall(self, samples: int) -> Cause | None:
        return _shortfall(samples, median_high(self._lengths.values() or [samples]))

    def add(self, result: Result, samples: int) -> None:
        """The first scans passed with no witness, so this holds any of them that now proves short."""
        stored.add(self._db, result.sequence, samples)
        lengths = [*self._lengths.values(), *[samples] * (result.verdict != "review")]
        if len(lengths) >= FEWEST_TO_RECALL:
            for run, length in self._lengths.items():
                if (why := _shortfall(length, median_low(lengths))) and stored.rests_on_pass(self._db, run):
                    suspect(self._db, {run: why})
