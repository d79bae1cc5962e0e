"""A lot's record, from a station's records and from the plant's archive."""

import re
from contextlib import closing

import pytest

from fluxglow.acceptance.causes import OVERDEVELOPED
from fluxglow.audit.of_station import lot_record
from fluxglow.domain.errors import FluxglowError
from fluxglow.fleet.archive.database import ArchiveDatabase
from fluxglow.fleet.archive.rows import row_of
from fluxglow.fleet.archive.store import Store
from fluxglow.records.database import Database
from fluxglow.records.log_pages import log_page
from tests.daemon.console.support import indication, record, say


@pytest.fixture
def lines(tmp_path):
    for name in ("line-1", "line-2"):
        (tmp_path / name).mkdir()
    with (
        closing(Database(tmp_path / "line-1", write=True)) as one,
        closing(Database(tmp_path / "line-2", write=True)) as two,
    ):
        yield one, two


def fill(db, model):
    record(db, model, part="SN-10", lot="L-7", process={"penetrant_batch": "<B7>"})
    say(db, record(db, model, indications=[indication()], part="SN-9", lot="l-7"), "reject", True)
    stale = record(db, model, part="SN-0011", lot="L-7", others=[OVERDEVELOPED(minutes=300, most=240)])
    say(db, stale, "accept", note="concession 12")
    record(db, model, part="SN-20")
    record(db, model, part="SN-12", lot="L-7")
    record(db, model, indications=[indication()], part="SN-12")  # run again, with no lot
    record(db, model, part="SN-13", lot="L-70")


def test_it_gives_each_parts_disposition_now_and_what_a_signer_must_know(lines, mfl_model):
    fill(lines[0], mfl_model)
    found = lot_record(lines[0], "line-1", "L-7 ", ["sn-9", "SN-10", "SN-10", "SN-11", "SN-12", "SN-13"])
    assert [(part.runs[0].part, part.disposition) for part in found.parts] == [
        ("SN-9", "rejected"),
        ("SN-10", "accepted"),
        ("SN-0011", "accepted"),
        ("SN-12", "held"),
    ]
    assert [warning.partition(": ")[2] for warning in found.warnings] == [
        "SN-12.",
        "SN-11 (perhaps SN-0011), SN-13.",
        "SN-20.",
        "SN-0011.",
        "SN-10.",
        "SN-0011.",
    ]
    page = found.page()
    assert "4 parts: 2 accepted, 1 rejected, 1 held; 2 more missing" in page and "&lt;B7&gt;" in page
    assert "Found 1 crack." in page and "concession 12" in page and "Given with no lot" in page
    with pytest.raises(FluxglowError, match="is of lot 'L'"):
        lot_record(lines[0], "line-1", "L")


def test_the_archive_gives_the_same_record_and_no_station_releases_for_another(
    lines, mfl_model, cli, tmp_path
):
    url = f"sqlite:///{tmp_path}/plant.db"

    def from_archive(name, db):
        with closing(ArchiveDatabase(url, create=True)) as archive:
            store = Store(archive)
            page = log_page(db, store.cursor(name), 1 << 20)
            entries = [
                each.model_copy(update={"text": each.text.replace("line-1", name)}) for each in page.entries
            ]
            store.add_page(name, page, [(each, row_of(name, each, confirmed=True)) for each in entries])
        done = cli("archive", "--database", url, "--lot", "l-7", "--out", tmp_path / f"{name}.html")
        assert done.returncode == 0, done.stderr
        return (tmp_path / f"{name}.html").read_text()

    def body(page):
        return re.search("<body>(.*)<footer>", page, re.DOTALL)[1]

    fill(lines[0], mfl_model)
    assert body(from_archive("line-1", lines[0])) == body(lot_record(lines[0], "line-1", "l-7").page())
    for part in ("SN-9", "SN-14"):
        record(lines[1], mfl_model, part=part, lot="L-7")
    page = from_archive("line-2", lines[1])
    assert "5 parts: 3 accepted, 1 rejected, 1 held" in page and "rejected at line-1: ada rejected" in page
    assert "line-2 may have been rewritten" in page  # as its name was, above


def test_it_names_the_parts_that_a_missed_crack_puts_at_risk(lines, mfl_model):
    record(lines[0], mfl_model, part="SN-1", lot="L-7")
    missed = record(lines[0], mfl_model, [b"a picture"], part="SN-2", lot="L-8")
    say(lines[0], missed, "reject", missed=[{"view": 1, "points_px": [(1, 1), (9, 9)]}])
    assert lot_record(lines[0], "line-1", "L-7").warnings[0].endswith("nobody has answered for: SN-1.")
