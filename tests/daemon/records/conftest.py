import hashlib
from contextlib import closing

import pytest

from fluxglow.domain.source import Part, Shot
from fluxglow.records import journal
from fluxglow.records.database import Database
from fluxglow.records.search import last_sequence


@pytest.fixture
def db(tmp_path):
    with closing(Database(tmp_path, write=True)) as database:
        yield database


@pytest.fixture
def record(db, result):
    """Takes a part through the journal, with an image of its own."""

    def add(plc_trigger=None, **fields):
        sequence = last_sequence(db) + 1
        data = b"image %d" % sequence
        fields.setdefault("part", f"SN-{sequence}")
        made = result(
            sequence, images=[{"view": 1, "name": "", "sha256": hashlib.sha256(data).hexdigest()}], **fields
        )
        shot = Shot(made.id, Part(made.id, made.time, made.part, None), 1, "a.png")
        journal.accept(db, shot, plc_trigger)
        path = journal.store_image(db, shot, data)
        with db.transaction():
            journal.conclude(db, made, {1: path})
        return db.state_dir / path

    return add
