"""Nothing is decided, marked or attested by accident, in Chromium."""

import re

from playwright.sync_api import expect

from tests.daemon.console.hands import decide, log_in, middle_of, open_part, press, scan, stop_clock
from tests.daemon.console.support import PLATE, indication, post_decision

# Each is an id, what the reader ends with, and the gap between its characters.
SCANS = [
    ("R-1001", "Enter", 10),
    ("1001A", "Enter", 40),
    ("R 1001", "Tab", 10),
    ("SN-CR10", None, 10),
    ("A", "Enter", 10),
    ("NA", "Enter", 900),
    ("nr", "Enter", 10),
    ("n-1001r", "Enter", 600),
]


def test_a_barcode_reader_finds_a_part_and_decides_nothing(page, booth):
    opened = booth.record([PLATE], [indication(verdict="pass")])
    for text, end, gap_ms in SCANS:
        wanted = booth.record(part=text)
        open_part(page, booth, opened)
        expect(page.locator(":checked")).to_have_count(0)
        scan(page, text, end, gap_ms)
        expect(page).to_have_url(re.compile(wanted.id))
        assert booth.decisions(opened) == booth.decisions(wanted) == []
    open_part(page, booth, opened)
    expect(page.locator(":checked")).to_have_count(0)


def test_an_id_that_is_all_shortcuts_decides_nothing_however_slowly_it_comes(page, booth):
    opened, _ = booth.record([PLATE]), booth.record(part="1a")
    open_part(page, booth, opened)
    scan(page, "1a", gap_ms=700)
    expect(page.locator(".decision [role=alert]")).to_contain_text("spell the part 1a")
    scan(page, "r")
    page.get_by_label("Note").focus()
    stop_clock(page)
    for key in ("7", "Tab", "Enter"):  # the Tab leads to Accept
        page.keyboard.press(key)
    expect(page.locator("form[aria-busy]")).to_have_count(0)
    assert booth.decisions(opened) == []


def test_a_reader_that_stutters_still_finds_the_whole_id(page, booth):
    for head, tail in [("2002", "A"), ("R", "-2002")]:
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


def test_nobody_accepts_past_what_happened_while_the_page_was_open(page, booth):
    first = booth.record([PLATE], [indication()])
    second = booth.record([PLATE], [indication(), indication(90)], part=first.part)
    open_part(page, booth, second)
    press(page, "n", "n")
    page.get_by_label("Note").fill("lint")
    other = booth.client("bo")
    assert post_decision(other, first, "reject").status_code == 303
    page.get_by_role("button", name="Accept").click()
    expect(page.locator(".decision [role=alert]")).to_contain_text("More has happened", ignore_case=True)
    page.clock.run_for(2000)
    expect(page.locator("h1")).to_contain_text("REJECTED")

    cracks = {"mark2": "crack", "missed1": "5,5 50,5", "missed1-view": "1"}
    assert post_decision(other, second, "reject", **cracks).status_code == 303
    open_part(page, booth, second)
    decide(page, "Reject")
    own = booth.decisions(second)[1]
    assert ([mark.crack for mark in own.marks], len(own.missed), own.note) == ([False, True], 1, "lint")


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
