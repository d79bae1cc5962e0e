"""No thread fails in silence, and none keeps a station from starting or stopping."""

import sys
from contextlib import closing

from fluxglow.domain.result import timestamp
from fluxglow.domain.source import Part, Shot
from fluxglow.records import journal
from fluxglow.records.database import Database
from fluxglow.station.processor import MAX_SHOTS
from tests.support.broker import PATIENCE_S
from tests.support.station import retaken


def with_fault(patch):
    """The program, with some of its own code broken first."""
    return sys.executable, "-c", f"{patch}\nfrom fluxglow.app.commands.main import main\nmain()"


def test_a_failing_chore_raises_an_alarm_and_is_tried_again(station, plant, mfl_model, sound_scan):
    patch = """
import itertools, fluxglow.runtime.workers as workers, fluxglow.station.housekeeping as chores
from fluxglow.domain.errors import FluxglowError
workers.RETRY_S, tries = 0.05, itertools.count(1)
def fail(db): raise FluxglowError(f"try {min(next(tries), 2)}")
chores.add_milestone = fail
"""
    daemon = station(mfl_model).start(program=with_fault(patch))
    message = "failed, and is being tried again: housekeeping (try 2)"
    assert plant.await_one("alarm", code="failing", message=message)
    assert daemon.inspect("A", sound_scan).verdict == "pass"


def test_a_start_ends_if_the_parts_in_hand_cannot_be_finished(station, mfl_model, sound_scan):
    daemon = station(mfl_model)
    daemon.state.mkdir()
    with closing(Database(daemon.state, write=True)) as db:
        for name in map(str, range(3 * MAX_SHOTS)):
            journal.accept(db, shot := Shot(name, Part(name, timestamp(), name, None), 1, "a.png"), None)
            journal.store_image(db, shot, retaken(sound_scan))
    patch = """
import fluxglow.station.verdicts as verdicts, fluxglow.app.daemon as daemon
from fluxglow.domain.errors import FluxglowError
def fail(*_): raise FluxglowError("a fault of our own")
verdicts.Verdicts.record, daemon.DRAIN_S = fail, 2
"""
    assert daemon.start(wait=False, program=with_fault(patch)).process.wait(PATIENCE_S) == 1
    assert len(daemon.start().await_results(3 * MAX_SHOTS)) == 3 * MAX_SHOTS
