"""What a migration leaves for the station to do, once, since it needs the model or tells the plant."""

from contextlib import suppress

from fluxglow.domain.errors import FluxglowError
from fluxglow.records import scan_lengths
from fluxglow.records.database import Database
from fluxglow.records.dispositions import announce_migrated
from fluxglow.records.facts import fact, set_fact
from fluxglow.records.migrations import MIGRATIONS
from fluxglow.records.replay import replay
from fluxglow.station.lengths import USUAL_OF, samples_of
from fluxglow.station.setup import Setups

_UPGRADED = "upgraded to format"


def upgrade(db: Database, setups: Setups) -> None:
    if fact(db, _UPGRADED) == str(len(MIGRATIONS)):
        return
    announce_migrated(db)
    # Database format 1 did not record a scan's length, but it kept the scan.
    for result in scan_lengths.unmeasured(db, USUAL_OF):
        with suppress(FluxglowError):  # a lost recipe must not stop the start
            pipeline = setups.models.get(setups.current.lead.model)
            if (finding := replay(db, result, pipeline)) and (samples := samples_of(finding)):
                scan_lengths.add(db, result.sequence, samples)
    set_fact(db, _UPGRADED, str(len(MIGRATIONS)))
