"""A sensor's noise never repeats, so a picture that has been seen before is an old one."""

from dataclasses import replace

from fluxglow.domain.finding import Finding
from fluxglow.domain.identity import Identity
from fluxglow.domain.source import Shot, Traits
from fluxglow.imaging.causes import COLUMN_MISSING, COLUMNS_UNEXPLAINED, ENCODER_UNUSABLE
from fluxglow.methods.mfl.tube.causes import LAYOUT_MISMATCH, RESTRICTED
from fluxglow.records import journal
from fluxglow.records.database import Database
from fluxglow.records.review import waiting_run
from fluxglow.station.causes import RECIPE_BROKEN, REPEATED_PICTURE
from fluxglow.station.intake import OpenPart, Seen
from fluxglow.station.storage import Storage

# A corrected recipe or model may mend these with no new scan. If it does not, the file is held again.
_OF_THE_SETUP = {
    kind.code
    for kind in (
        COLUMNS_UNEXPLAINED,
        COLUMN_MISSING,
        ENCODER_UNUSABLE,
        RECIPE_BROKEN,
        LAYOUT_MISMATCH,
        RESTRICTED,
    )
}


def digests_of(sha256: str, finding: Finding, traits: Traits) -> tuple[str, ...]:
    """By which the same picture would be known again."""
    if traits.resaved:
        # A file that is no picture at all is refused for that, however often it comes.
        return (sha256, finding.fingerprint) if finding.fingerprint else ()
    return () if traits.virtual else (sha256,)


class Repeats:
    """For one thread, which gives it the views in the order of arrival: the later of two is in doubt."""

    def __init__(self, db: Database, storage: Storage) -> None:
        self._db, self._storage = db, storage
        self._in_hand: dict[str, tuple[str, int]] = {}  # the part and view of each digest not yet on record

    def _is_read_again(self, identity: Identity, seen: Seen) -> bool:
        """The part still waits for this very file, which the recipe or the model did not fit."""
        last = waiting_run(self._db, identity)
        if last is None or self._in_hand.keys() & seen.digests:
            return False
        codes = {cause.code for cause in last.causes}
        same_file = [image.sha256 for image in last.images] == [seen.image.sha256]
        return same_file and bool(codes & _OF_THE_SETUP) and REPEATED_PICTURE.code not in codes

    def checked(self, identity: Identity, shot: Shot, seen: Seen) -> Seen:
        earlier = (self._in_hand.get(each) or journal.first_seen(self._db, each) for each in seen.digests)
        first = next(filter(None, earlier), None)
        if first is None or self._is_read_again(identity, seen):
            self._in_hand |= dict.fromkeys(seen.digests, (shot.part.part, shot.view))
            return seen
        doubt, finding = REPEATED_PICTURE(part=first[0], first_view=first[1]), seen.finding
        self._storage.retry_write(lambda: journal.note_doubt(self._db, shot, doubt))
        known = any(cause.code == doubt.code for cause in finding.causes)  # from before a restart
        return replace(seen, finding=finding if known else finding.with_identity_doubt(doubt), digests=())

    def recorded(self, opened: OpenPart) -> None:
        for digest in opened.pictures:
            self._in_hand.pop(digest, None)
