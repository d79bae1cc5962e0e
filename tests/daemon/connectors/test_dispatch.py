"""In any order of acks, denials, hang-ups and crashes, only what the broker took is struck off."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from fluxglow.connectors.mqtt.dispatch import WINDOW, Dispatch
from fluxglow.domain.events import BROKER
from fluxglow.domain.result import Result
from fluxglow.records import journal
from fluxglow.records.database import Database
from fluxglow.records.events import StoredEvents
from fluxglow.records.search import result_for
from tests.daemon.console.support import indication

STEPS = [
    "post",
    "post",
    "post large",
    "take",
    "take",
    "accept",
    "deny",
    "hang up",
    "retry",
    "settle",
    "crash",
]


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.lists(st.tuples(st.sampled_from(STEPS), st.integers(0, 99)), min_size=20, max_size=120))
def test_no_message_is_lost_or_in_flight_twice(steps):
    with TemporaryDirectory() as folder, closing(Database(Path(folder), write=True)) as db:
        db.rows("PRAGMA synchronous = OFF")
        events = StoredEvents(db)
        dispatch, flying, posted, accepted = Dispatch(events), [], 0, set()
        dispatch.connected(500)
        for step, pick in steps:
            if step.startswith("post"):
                posted += 1
                events.append("decision", posted, "x" * (1000 if "large" in step else 10))
            elif step == "take":
                flying += dispatch.take()
            elif step in ("accept", "deny") and flying:
                event = flying.pop(pick % len(flying))
                dispatch.acknowledged(event.number, None if step == "accept" else "Not authorized")
                accepted |= {event.sequence} if step == "accept" else set()
            elif step in ("hang up", "crash"):
                dispatch, flying = Dispatch(events) if step == "crash" else dispatch, []
                dispatch.disconnected()
                dispatch.connected(500)
            elif step == "retry":
                dispatch.retry(forgive=False)
            elif step == "settle":
                dispatch.settle()
            assert len(set(flying)) == len(flying) <= WINDOW
            assert all(len(event.payload) < 500 for event in flying)
            assert {event.sequence for event in events.pending(BROKER)} | accepted == set(
                range(1, posted + 1)
            )

        dispatch.disconnected()
        dispatch.connected(None)
        dispatch.retry(forgive=True)
        while taken := dispatch.take():
            for event in taken:
                dispatch.acknowledged(event.number, None)
                accepted.add(event.sequence)
        dispatch.settle()
        assert accepted == set(range(1, posted + 1))
        assert events.backlog(BROKER) == (0, 0) and dispatch.failure is None


def test_a_result_with_thousands_of_flaws_is_sent_with_its_gravest(tmp_path, result):
    outline = [(1000 + n, 2000 + n) for n in range(12)]
    flaws = [
        indication(n, outline_px=outline, verdict="fail" if n == 4321 else "review") for n in range(5000)
    ]
    with closing(Database(tmp_path, write=True)) as db:
        for sequence, count in enumerate((2000, 5000), 1):
            with db.transaction():
                journal.conclude(db, result(sequence, verdict="fail", indications=flaws[-count:]), {})
        dispatch = Dispatch(StoredEvents(db))
        dispatch.connected(None)
        sent = [
            Result.model_validate_json(event.payload) for event in dispatch.take() if event.topic == "result"
        ]
        assert len(result_for(db, 2).indications) == 5000
    assert [each.abridged for each in sent] == [True, True] and dispatch.failure is None
    assert len(sent[0].indications) == 2000 > len(sent[1].indications) / 2
    assert [found.x_px for found in sent[1].indications if found.verdict == "fail"] == [4321]
