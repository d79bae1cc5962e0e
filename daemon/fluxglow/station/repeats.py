"""A sensor's noise never repeats, so a picture that has been seen before is an old one."""

from dataclasses import replace

from fluxglow.domain.finding import Finding
from fluxglow.domain.source import Shot, Traits
from fluxglow.records import journal
from fluxglow.records.database import Database
from fluxglow.station.causes import REPEATED_PICTURE
from fluxglow.station.intake import OpenPart, Seen
from fluxglow.station.storage import Storage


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

    def checked(self, shot: Shot, seen: Seen) -> Seen:
        earlier = (self._in_hand.get(each) or journal.first_seen(self._db, each) for each in seen.digests)
        first = next(filter(None, earlier), None)
        if first is None:
            self._in_hand |= dict.fromkeys(seen.digests, (shot.part.part, shot.view))
            return seen
        doubt, finding = REPEATED_PICTURE(part=first[0], first_view=first[1]), seen.finding
        self._storage.retry_write(lambda: journal.note_doubt(self._db, shot, doubt))
        known = any(cause.code == doubt.code for cause in finding.causes)  # from before a restart
        return replace(seen, finding=finding if known else finding.with_identity_doubt(doubt), digests=())

    def recorded(self, opened: OpenPart) -> None:
        for digest in opened.pictures:
            self._in_hand.pop(digest, None)
