"""In any order of acks, denials, hang-ups and crashes, only what the broker took is struck off."""

from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from hypothesis import given, settings
from hypothesis import strategies as st

from fluxglow.plant.dispatch import WINDOW, Dispatch
from fluxglow.records import outbox
from fluxglow.records.database import Database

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
        db.write("PRAGMA synchronous = OFF")
        dispatch, flying, posted, accepted = Dispatch(db), [], 0, set()
        dispatch.connected(500)
        for step, pick in steps:
            if step.startswith("post"):
                posted += 1
                outbox.post(db, "result", posted, "x" * (1000 if "large" in step else 10))
            elif step == "take":
                flying += dispatch.take()
            elif step in ("accept", "deny") and flying:
                letter = flying.pop(pick % len(flying))
                dispatch.acknowledged(letter.number, None if step == "accept" else "Not authorized")
                accepted |= {letter.sequence} if step == "accept" else set()
            elif step in ("hang up", "crash"):
                dispatch, flying = Dispatch(db) if step == "crash" else dispatch, []
                dispatch.disconnected()
                dispatch.connected(500)
            elif step == "retry":
                dispatch.retry(forgive=False)
            elif step == "settle":
                dispatch.settle()
            assert len(set(flying)) == len(flying) <= WINDOW
            assert all(len(letter.payload) < 500 for letter in flying)
            assert {letter.sequence for letter in outbox.waiting(db, 0, 999)} | accepted == set(
                range(1, posted + 1)
            )

        dispatch.disconnected()
        dispatch.connected(None)
        dispatch.retry(forgive=True)
        while taken := dispatch.take():
            for letter in taken:
                dispatch.acknowledged(letter.number, None)
                accepted.add(letter.sequence)
        dispatch.settle()
        assert accepted == set(range(1, posted + 1))
        assert outbox.backlog(db) == (0, 0) and dispatch.setback is None
