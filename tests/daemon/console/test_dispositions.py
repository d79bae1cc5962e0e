"""A part's disposition leads wherever it is shown, and the system check page deals with suspects."""

import html
import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pypdfium2
from playwright.sync_api import expect

from fluxglow.domain.result import QualificationRef
from fluxglow.imaging.picture import png
from tests.daemon.console.hands import log_in, open_part
from tests.daemon.console.support import PLATE, Booth, indication, post_decision
from tests.daemon.records.test_format_1 import unpack
from tests.support.broker import free_port, wait_for


def test_a_pass_that_was_rejected_reads_rejected_everywhere(page, booth):
    result = booth.record([PLATE], part="ÉCROU-Ж1")
    page.goto(booth.url)
    rejected = int(page.locator("#shift-rejected strong").inner_text())
    assert post_decision(booth.client("ada"), result, "reject").status_code == 303
    expect(page.locator("#shift-rejected strong")).to_have_text(str(rejected + 1))
    leads = {
        "/": "[data-row]",
        "/search?part=écrou-ж&disposition=rejected": "[data-row]",
        f"/parts/{result.id}": "h1",
        f"/parts/{result.id}/record": "dl",
    }
    for path, selector in leads.items():
        page.goto(booth.url + path)
        expect(page.locator(selector, has_text=result.part).locator(".verdict")).to_have_text("✖ REJECTED")
    for disposition, count in (("rejected", "1 result"), ("accepted", "0 results")):
        page.goto(f"{booth.url}/search?part=écrou&disposition={disposition}")
        expect(page.locator("#count")).to_have_text(count)


def test_a_part_shows_its_earlier_runs_and_the_marks_of_overturned_decisions(page, booth):
    first = booth.record([PLATE], [indication()])
    post_decision(booth.client("ada"), first, "reject", mark1="crack")
    overturning = {"mark1": "not", "note": "wiped off", "supersedes": booth.decisions(first)[0].id}
    post_decision(booth.client("bo"), first, "accept", **overturning)
    second = booth.record([PLATE], part=first.part)
    open_part(page, booth, second)
    told = [
        f"Result {second.sequence}, shown here",
        re.compile("ACCEPTED by bo.*wiped off.*Indication 1: not a crack", re.S),
        re.compile(r"REJECTED by ada.*\(superseded\).*Indication 1: a crack", re.S),
        re.compile(f"Result {first.sequence}.*review.*A mark at 20", re.S),
    ]
    expect(page.locator(".decided")).to_contain_text(told)
    struck = "(all) => all.map((each) => getComputedStyle(each).textDecorationLine == 'line-through')"
    assert page.locator(".verdict").evaluate_all(struck) == [False, False, True]
    open_part(page, booth, first)
    expect(page.get_by_role("link", name="inspected again")).to_have_attribute("href", f"/parts/{second.id}")


def test_each_printed_page_names_the_part_and_has_a_number(page, booth):
    qualification = QualificationRef(id="f" * 64, approver="Level 3", time="2027-01-04T12:00:00.000Z")
    found = [indication(40 * number) for number in range(1, 9)]
    result = booth.record([PLATE], found, part='BL-"7"\\', qualification=qualification)
    page.goto(f"{booth.url}/parts/{result.id}/record")
    sheets = [
        each.get_textpage().get_text_range() for each in pypdfium2.PdfDocument(page.pdf(format="Letter"))
    ]
    assert len(sheets) > 1 and "Approved by Level 3" in sheets[0] and "Log out" not in sheets[0]
    for number, text in enumerate(sheets, 1):
        assert f"Inspection record of {result.part}" in text and f"Page {number} of {len(sheets)}" in text


def test_the_check_page_says_why_passes_stopped_and_clears_suspects(
    page, station, mfl_model, sound_scan, flawed_scan
):
    tables = {"console": {"port": free_port()}, "system_check": {"panel": "PANEL"}}
    booth = Booth(station(mfl_model, environment={"TZ": "Asia/Kathmandu"}, **tables))
    log_in(page, booth)
    page.goto(f"{booth.url}/check")
    state = page.locator("#check")
    expect(state).to_contain_text("Passes have stopped: no system check has been made")
    page.get_by_label("Make this run the baseline").check()
    page.get_by_label("Why a new baseline").fill("commissioning")
    page.get_by_role("button", name="Record as ada").click()
    expect(state).to_contain_text("Now run the panel")
    panel = booth.inspect(flawed_scan, "PANEL")
    ((made,),) = booth.daemon.query("SELECT json_extract(json, '$.time') FROM system_checks")
    assert made <= panel.time  # a check is as old as its file, which may be of the minute before
    due = datetime.fromisoformat(made).astimezone(ZoneInfo("Asia/Kathmandu")) + timedelta(hours=4)
    expect(state).to_contain_text(f"next check is due at {due:%H:%M}")
    expect(page.locator("#past")).to_contain_text(re.compile("by ada, in force.*commissioning", re.S))

    for path in ("/", f"/parts/{panel.id}", f"/parts/{panel.id}/record"):
        words = re.sub("<.*?>", "", booth.client().get(path).text)
        assert panel.verdict == "fail" and "heck good" in words and not re.search(r"(?i)\bfail\b", words), (
            words
        )
    assert panel.id not in booth.client().get("/search?verdict=fail").text

    cleared, *_ = (booth.inspect(sound_scan, part) for part in ("T-1", "T-2", "T-3"))
    booth.daemon.drop("PANEL.png", sound_scan)
    expect(state).to_contain_text("Passes have stopped: the system check failed")
    expect(page.locator("#suspects .id")).to_have_text(["T-1", "T-2", "T-3"])
    for path in ("/", "/check"):
        assert not re.search(r"`|records list|\dT\d.*Z", re.sub("<.*?>", "", booth.client().get(path).text))
    page.get_by_label("Why are they good").fill("scanned again by hand")
    page.get_by_role("button", name="Clear the ticked").click()
    expect(page.locator(".suspects [role=alert]")).to_contain_text("Tick the parts")
    for part in ("T-1", "T-2"):
        page.get_by_label(part).check()
    booth.daemon.inspect("T-2", b"no picture")  # which holds it in another way, and changes the list
    expect(page.locator("#suspects")).to_contain_text("Clearing will not release it")
    page.get_by_role("button", name="Clear the ticked parts (2)").click()
    expect(page.locator("#suspects .id")).to_have_text(["T-3"])
    expect(page.locator("#cleared .notice")).to_contain_text(
        re.compile("cleared 2 parts.*ACCEPTED T-1", re.S)
    )
    expect(page.locator("#cleared .alarm")).to_contain_text("HELD T-2 is not released")
    again = {
        "csrf": (ada := booth.client("ada")).csrf,
        f"clear-{cleared.id}": "on",
        "reason": "scanned again by hand",
    }
    assert ada.post("/check/clear", data=again).status_code == 303  # as after a lost reply
    page.get_by_role("link", name="Control charts").click()
    expect(page.locator("figure", has_text="Amplitude").locator("circle.failed")).to_have_count(1)
    printed = "".join(each.get_textpage().get_text_range() for each in pypdfium2.PdfDocument(page.pdf()))
    assert all(words in printed for words in ("Amplitude, in % of the baseline", "Length", "was not found"))
    open_part(page, booth, cleared)
    expect(page.locator("h1")).to_contain_text("ACCEPTED")
    expect(page.locator(".decided")).to_contain_text(["scanned again by hand", "in doubt", "pass"])


def test_bad_meter_readings_are_refused_before_the_panel_is_run(station, fpi_model):
    booth = Booth(station(fpi_model, console={"port": free_port()}, system_check={"panel": "PANEL"}))
    ada = booth.client("ada")

    def enter(uv, ambient):
        return ada.post(
            "/check", data={"csrf": ada.csrf, "uv": uv, "ambient": ambient}, follow_redirects=True
        ).text

    assert "under 1000" in enter("800", "5")
    assert "over 20" in enter("1500", "35")
    assert "UV-A: must be less" in enter("15000000", "5")
    booth.inspect(png(PLATE), "PANEL")  # with no readings
    wait_for(lambda: "A step was left out: enter the meter" in ada.get("/check").text)
    assert "lamp" not in ada.get("/check").text
    assert "Now run the panel" not in ada.get("/check").text
    assert "Now run the panel" in enter("1500", "5")


def test_every_part_in_records_of_format_1_can_be_shown_and_printed(station, mfl_model, tmp_path):
    daemon = station(mfl_model, console={"port": free_port()}, station={"state_dir": unpack(tmp_path)})
    daemon.state = tmp_path / "state"
    client, results = Booth(daemon).client("ada"), daemon.results()
    assert len(results) > 10
    for result in results:
        for path in (f"/parts/{result.id}", f"/parts/{result.id}/record"):
            page = client.get(path).raise_for_status().text
            assert result.part in page
            for source in re.findall(r'<img src="(.*?)"', page):
                client.get(html.unescape(source)).raise_for_status()
    day = datetime.fromisoformat(results[0].time).astimezone().date()
    assert "first-pass yield" in client.get(f"/shift?day={day}").text
    assert "1 suspect part" in client.get("/check").text


def test_an_acceptance_needs_a_sight_of_what_an_earlier_run_showed(page, booth):
    first = booth.record([PLATE], [indication()])
    second = booth.record([PLATE], part=first.part)
    assert "stands against" in post_decision(booth.client("ada"), second, "accept", note=".").text
    open_part(page, booth, second)
    earlier = page.locator(".against")
    expect(earlier).to_contain_text(re.compile(f"result {first.sequence}.*A mark at 20", re.S))
    page.wait_for_function("() => document.querySelector('.against img').naturalWidth > 0")
    page.fill("[name=note]", "wiped, and it did not bleed back")
    page.click("button[value=accept]")
    expect(page.locator("h1 .verdict")).to_have_text("✔ ACCEPTED")
    assert booth.decisions(second)[0].shown == [first.sequence]


def test_a_crack_that_was_drawn_under_a_near_spelling_is_shown_before_the_part_is_accepted(booth):
    first, ada = booth.record([PLATE], part="HPT-77A"), booth.client("ada")
    drawn = {"missed1": "5,5 90,90", "missed1-view": "1", "note": "along the fillet"}
    assert post_decision(ada, first, "reject", **drawn).status_code == 303
    page = ada.get(f"/parts/{booth.record([PLATE], part='HPT-77A_2').id}").text
    assert "along the fillet" in page and f"What was drawn in result {first.sequence}" in page
