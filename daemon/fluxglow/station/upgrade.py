"""What a migration leaves for the station to do, once, since it needs the model or tells the plant."""

from contextlib import suppress

from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.records import scan_lengths
from fluxglow.records.database import Database, RecordsError
from fluxglow.records.dispositions import announce_migrated
from fluxglow.records.facts import fact, set_fact
from fluxglow.records.migrations import MIGRATIONS
from fluxglow.records.replay import replay
from fluxglow.station.lengths import USUAL_OF, samples_of

_UPGRADED = "upgraded to format"


def upgrade(db: Database, pipeline: InspectionPipeline) -> None:
    if fact(db, _UPGRADED) == str(len(MIGRATIONS)):
        return
    announce_migrated(db)
    # Database format 1 did not record a scan's length, but it kept the scan.
    for result in scan_lengths.unmeasured(db, USUAL_OF):
        with suppress(RecordsError):  # a lost recipe must not stop the start
            if (finding := replay(db, result, pipeline)) and (samples := samples_of(finding)):
                scan_lengths.add(db, result.sequence, samples)
    set_fact(db, _UPGRADED, str(len(MIGRATIONS)))
