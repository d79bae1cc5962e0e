"""The pure function from a part's history to its disposition."""

from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fluxglow.domain.causes import SUSPECT
from fluxglow.domain.disposition import Ruling, Run, Suspicion, fate, prior_finding, suspect_run

RUNS = {
    "pass": ("pass", True),
    "fail": ("fail", True),
    "doubtful": ("review", True),
    "blurred": ("review", False),
}


def history(story):
    """`accept1` decides run 1. `check` is a failed system check, and `clear` clears the last run."""
    runs = []
    for order, word in enumerate(story.split(), 1):
        if word in RUNS:
            runs.append(Run(len(runs) + 1, order, *RUNS[word]))
        elif word == "check":
            runs = [
                replace(run, suspicion=run.suspicion or Suspicion(SUSPECT(result=1), order)) for run in runs
            ]
        elif word == "clear":
            runs[-1] = replace(runs[-1], suspicion=replace(runs[-1].suspicion, cleared_by="ada"))
        else:
            at = min(int(word[-1]), len(runs)) - 1
            runs[at] = replace(runs[at], ruling=Ruling(word.startswith("accept"), "ada", order))
    return runs


@pytest.mark.parametrize(
    ("story", "disposition", "why"),
    [
        ("pass", "accepted", "passed"),
        ("fail", "rejected", "failed"),
        ("doubtful", "held", "awaits_inspector"),
        ("pass reject1", "rejected", "rejected"),
        ("fail accept1", "accepted", "accepted"),
        ("doubtful reject1 accept1", "accepted", "accepted"),
        ("blurred pass", "accepted", "passed"),
        ("pass blurred", "held", "awaits_inspector"),
        ("doubtful pass", "held", "undecided_before"),
        ("fail pass", "held", "failed_before"),
        ("fail blurred pass", "held", "failed_before"),
        ("fail blurred accept2", "accepted", "accepted"),
        ("fail blurred accept2 pass", "accepted", "passed"),
        ("pass reject1 pass", "held", "rejected_before"),
        ("pass pass reject1", "rejected", "rejected"),
        ("doubtful doubtful reject1", "rejected", "rejected"),
        ("pass blurred accept2 reject1", "rejected", "rejected"),
        ("pass fail accept1", "rejected", "failed"),
        ("pass check", "held", "suspect"),
        ("fail check", "rejected", "failed"),
        ("doubtful accept1 check", "held", "suspect"),
        ("pass check clear", "accepted", "cleared"),
        ("pass check accept1", "accepted", "accepted"),
        ("pass check pass", "accepted", "passed"),
        ("pass check clear reject1", "rejected", "rejected"),
    ],
)
def test_a_parts_fate(story, disposition, why):
    found = fate(history(story))
    assert (found.disposition, found.why.code) == (disposition, why)


def test_a_part_stays_suspect_until_a_sound_run_follows():
    assert suspect_run(history("pass check blurred")).sequence == 1
    assert suspect_run(history("pass check blurred pass")) is None


WORDS = st.sampled_from([*RUNS, "check", "accept1", "accept2", "accept9", "reject1", "reject2", "reject9"])


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.sampled_from(list(RUNS)),
    st.lists(WORDS, max_size=8),
    st.lists(st.sampled_from(list(RUNS)), max_size=4),
)
def test_only_an_inspector_releases_a_part_that_was_rejected(first, middle, later):
    story = " ".join([first, *middle])
    for bad_news in ("fail", "reject1", "reject9"):
        runs = history(" ".join([story, bad_news, *later]))
        assert fate(runs).disposition != "accepted" and prior_finding(runs)
