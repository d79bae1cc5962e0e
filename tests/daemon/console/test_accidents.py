"""Nothing is decided, marked or attested by accident, in Chromium."""

import re

import pytest
from playwright.sync_api import expect

from tests.daemon.console.hands import decide, log_in, middle_of, open_part, press, scan, stop_clock
from tests.daemon.console.support import PLATE, indication, post_decision


@pytest.mark.parametrize(
    ("text", "end", "gap_ms"),
    [
        ("R-1001", "Enter", 10),
        ("A1001", "Enter", 10),
        ("1001A", "Enter", 40),
        ("CR", "Enter", 10),
        ("R 1001", "Tab", 10),
        ("SN-CR10", None, 10),
        ("1001 R", "Enter", 250),
    ],
)
def test_a_barcode_reader_finds_a_part_and_decides_nothing(page, booth, text, end, gap_ms):
    opened = booth.record([PLATE], [indication(verdict="pass")])
    wanted = booth.record([PLATE], part=text)
    open_part(page, booth, opened)
    scan(page, text, end, gap_ms)
    expect(page).to_have_url(re.compile(wanted.id))
    assert booth.decisions(opened) == booth.decisions(wanted) == []
    open_part(page, booth, opened)
    expect(page.locator(":checked")).to_have_count(0)


@pytest.mark.parametrize(("head", "tail"), [("2002", "A"), ("R", "-2002")])
def test_a_reader_that_stutters_still_finds_the_whole_id(page, booth, head, tail):
    opened, wanted = booth.record([PLATE], part=head), booth.record([PLATE], part=head + tail)
    open_part(page, booth, opened)
    stop_clock(page)
    for text, pause_ms in ((head, 300), (tail, 10)):
        page.keyboard.type(text)
        page.clock.run_for(pause_ms)
    page.keyboard.press("Enter")
    expect(page).to_have_url(re.compile(wanted.id))
    expect(page.get_by_role("button", name="Accept")).to_be_disabled()
    assert booth.decisions(opened) == []


def test_a_scan_into_a_note_leaves_the_note_as_it_was(page, booth):
    opened, wanted = booth.record([PLATE]), booth.record([PLATE])
    open_part(page, booth, opened)
    page.get_by_label("Note").fill("seen twice")
    scan(page, wanted.part)
    expect(page).to_have_url(re.compile(wanted.id))
    open_part(page, booth, opened)
    expect(page.get_by_label("Note")).to_have_value("seen twice")


def test_any_other_key_or_a_pause_withdraws_a_decision_that_waits_for_enter(page, booth):
    result = booth.record([PLATE])
    open_part(page, booth, result)
    press(page, "r", "+", "Enter", "r", "Space", "Enter", "a")
    page.clock.run_for(60_000)
    press(page, "Enter")
    expect(page.locator("form[aria-busy]")).to_have_count(0)
    assert booth.decisions(result) == []


def test_a_second_tap_does_not_reach_the_next_part(page, booth):
    first, _ = (booth.record([PLATE], [indication()]) for _ in range(2))
    open_part(page, booth, first)
    place = middle_of(page.get_by_role("button", name="Reject"))
    stop_clock(page)
    with page.expect_navigation():
        page.touchscreen.tap(*place)
    posts = []
    page.on("request", lambda sent: sent.url.endswith("/decision") and posts.append(sent.url))
    for _ in range(5):  # an impatient finger
        page.clock.run_for(600)
        page.touchscreen.tap(*place)
    expect(page.locator(".notice")).to_contain_text(first.part)
    assert (len(booth.decisions(first)), posts) == (1, [])


def test_a_key_marks_only_an_indication_that_is_in_sight(page, booth):
    result = booth.record([PLATE] * 3, [indication(), indication(180, 100, view=2)])
    open_part(page, booth, result)
    press(page, "v", "v", "c")
    expect(page.locator(":checked")).to_have_count(0)
    press(page, "v", "v", "z", "+", "+", "PageUp", "PageUp", "PageUp", "c")
    expect(page.locator(":checked")).to_have_count(0)
    press(page, "c")
    expect(page.locator(":checked")).to_have_attribute("name", "mark2")


def test_nobody_has_searched_a_view_that_was_never_shown(page, booth):
    result = booth.record([PLATE] * 2)
    assert post_decision(booth.client("ada"), result, "accept", no_other_cracks="on").status_code == 400
    open_part(page, booth, result)
    searched = page.get_by_label("I searched it all")
    press(page, "w")
    expect(searched).not_to_be_checked()
    press(page, "v")
    searched.check()
    decide(page, "Accept")
    assert booth.decisions(result)[0].no_other_cracks


def test_a_second_inspector_inherits_cracks_but_no_clearance(page, booth):
    result = booth.record([PLATE], [indication(), indication(90)])
    fields = {"mark1": "crack", "mark2": "not", "no_other_cracks": "on"}
    assert post_decision(booth.client("ada"), result, "reject", **fields).status_code == 303
    log_in(page, booth, "bo")
    open_part(page, booth, result)
    decide(page, "Reject")
    _, second = booth.decisions(result)
    assert ([mark.crack for mark in second.marks], second.no_other_cracks) == ([True, None], False)
