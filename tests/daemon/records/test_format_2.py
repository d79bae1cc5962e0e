"""A state folder and a qualification of version 0.2.0 open whole, and its wrong releases are recalled."""

import shutil
import tarfile
from contextlib import closing
from pathlib import Path

import pytest

from fluxglow.artifacts.qualification import read_qualifications
from fluxglow.records.counts import tallies
from fluxglow.records.database import Database
from fluxglow.records.dispositions import fate_of, suspects
from fluxglow.records.review import waiting
from fluxglow.records.search import Query, every, image_paths, result_for
from fluxglow.records.verify import faults
from tests.daemon.records.test_format_1 import stored
from tests.support.station import retaken

STORY = [
    ("PANEL", None),
    ("good", "passed"),
    ("0000", "failed"),
    ("swell", "undecided_before"),  # held for a swell
    ("swell", "undecided_before"),  # and accepted, by a clean second run
    ("0001", "awaits_inspector"),  # its file was unusable
    ("overruled", "accepted"),
    ("SN-7", "failed_before"),
    ("SN-7\\xa0", "failed_before"),  # accepted, as another part
    ("PANEL", None),
    ("0001", "cleared"),  # of PN-2, as is the next. It released the 0001 of PN-1
    ("suspect", "suspect"),
    ("PANEL", None),  # failed
    ("PANEL", None),
]


def unpack(folder):
    with tarfile.open(Path(__file__).parent / "format2" / "station.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder / "state"


@pytest.mark.parametrize("write", [False, True], ids=["a reader", "the station"])
def test_it_opens_whole(tmp_path, write):
    state = unpack(tmp_path)
    _, texts = stored(state / "records.db")
    with closing(Database(state, write=write)) as db:
        assert [
            (each.part, (fate := fate_of(db, each)) and fate.why.code) for each in every(db, Query())
        ] == STORY
        assert list(faults(db)) == []
        counts = {"pass": 5, "fail": 3, "review": 2, "accepted": 3, "rejected": 1, "held": 4}
        assert tallies(db, counts) == counts
        assert [each.sequence for each in waiting(db, 9)] == [5, 6, 9]
        assert [each.part for each in suspects(db, 9)] == ["suspect"]
    assert stored(state / "records.db")[1] == texts
    assert stored(state / ("records.db.format2" if write else "records.db")) == (2, texts)


def test_the_station_recalls_those_parts_and_keeps_its_qualification(station, plant, mfl_model):
    own = {"recipe": "tube.toml", "require_qualification": True}
    daemon = station(mfl_model, station=own, system_check={"panel": "PANEL"})
    (model,) = unpack(daemon.folder).glob("models/*")
    shutil.copy(model, daemon.folder / "live.model")
    with closing(Database(daemon.state)) as db:
        panel, sound = (image_paths(db, result_for(db, key))[1] for key in (1, 2))
    daemon.start()
    (record,) = read_qualifications(daemon.folder)
    plant.await_one("status", qualification=record.reference.model_dump(), system_check="due", assisted=False)
    for part in ("swell", "0001", "SN-7\\xa0"):
        assert plant.await_one("disposition", part=part, previous="accepted", disposition="held")
    daemon.inspect("PANEL", retaken(panel, row=2))
    verdicts = {
        part: daemon.inspect(part, retaken(sound, row=2)).verdict for part in ("new", "0000", "SN-7", "0001")
    }
    assert verdicts == {"new": "pass", "0000": "review", "SN-7": "review", "0001": "pass"}
    assert daemon.records("verify").returncode == 0
