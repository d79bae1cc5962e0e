"""The pages as an inspector uses them, in Chromium."""

import json

import numpy as np
import pytest
from playwright.sync_api import expect

from fluxglow.console.users import add_user
from fluxglow.imaging.picture import png
from fluxglow.records.decisions import decisions_on
from fluxglow_training.simulate.mfl import Slot, render
from tests.daemon.console.support import PASSWORD, Booth, await_console, indication, record
from tests.support.broker import PATIENCE_S, free_port, wait_for

expect.set_options(timeout=PATIENCE_S * 1000)

HOSTILE = "<img src=x onerror=alert(1)> {{7*7}} \"'&amp;"


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def log_in(page, booth, result):
    page.goto(f"{booth.url}/parts/{result.id}")
    with page.expect_navigation():
        press(page, "l")
    page.get_by_label("Name").fill("ada")
    page.get_by_label("Password").fill(PASSWORD)
    with page.expect_navigation():
        press(page, "Enter")
    expect(page.locator("h1")).to_contain_text(result.part)


def decision_on(booth, result):
    return json.loads(wait_for(lambda: booth.decisions(result), "the decision")[-1])


def screen_point(page, x, y):
    at = "(svg, [x, y]) => new DOMPoint(x + 0.5, y + 0.5).matrixTransform(svg.getScreenCTM()).toJSON()"
    point = page.locator("svg.view:visible").evaluate(at, [x, y])
    return point["x"], point["y"]


def test_a_part_is_decided_with_keys_alone(page, fpi_booth, cracked):
    log_in(page, fpi_booth, cracked)
    press(page, "c", *"n" * (len(cracked.indications) - 1))
    press(page, "0", "d", "Space", *["ArrowRight"] * 5, "Space", "d", "w", "a", "Enter")
    expect(page.locator(".decision [role=alert]")).to_contain_text("why the crack is allowed")
    press(page, "t")
    page.keyboard.type("a crack, and drawn")  # full of shortcuts
    press(page, "Escape", "r")
    assert fpi_booth.decisions(cracked) == []
    press(page, "Enter")
    decision = decision_on(fpi_booth, cracked)
    assert [mark["crack"] for mark in decision["marks"]] == [True] + [False] * (len(cracked.indications) - 1)
    assert (decision["disposition"], decision["note"]) == ("reject", "a crack, and drawn")
    assert decision["no_other_cracks"]
    start, end = decision["missed"][0]["points_px"]
    assert start == [256, 192] and end[0] > 256 and end[1] == 192
    expect(page.locator(".decided, .notice").first).to_contain_text("REJECTED")


def test_a_drawn_crack_lands_on_its_pixels_at_any_zoom_and_can_be_withdrawn(page, fpi_booth, cracked):
    log_in(page, fpi_booth, cracked)
    press(page, "+", "+", "ArrowLeft", "]", "]")
    expect(page.locator("image.detail[href$='contrast=2']")).to_be_attached()
    left, top, width, height = map(float, page.locator("svg.view").get_attribute("viewBox").split())
    x, y = int(left + width / 2), int(top + height / 2)
    millimetres = float(page.locator(".scale span").inner_text().removesuffix(" mm"))
    pixel = screen_point(page, 1, 0)[0] - screen_point(page, 0, 0)[0]
    mm_per_px = cracked.indications[0].length_mm / cracked.indications[0].length_px
    assert page.locator(".scale i").bounding_box()["width"] == pytest.approx(
        millimetres / mm_per_px * pixel, 0.02
    )
    page.get_by_role("button", name="Draw").click()
    page.mouse.move(*screen_point(page, x, y))
    page.mouse.down()
    page.mouse.move(*screen_point(page, x + 30, y - 20), steps=4)
    page.mouse.up()
    with page.expect_navigation():
        page.get_by_role("button", name="Reject").click()
    first = decision_on(fpi_booth, cracked)
    points = first["missed"][0]["points_px"]
    assert (points[0], points[-1]) == ([x, y], [x + 30, y - 20])

    page.goto(f"{fpi_booth.url}/parts/{cracked.id}")
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("polyline.drawn")).to_have_count(0)
    with page.expect_navigation():
        press(page, "r", "Enter")
    second = decision_on(fpi_booth, cracked)
    assert (second["missed"], second["supersedes"]) == ([], first["id"])


def test_a_long_scan_opens_at_its_first_flaw_and_takes_measured_sizes(page, mfl_booth):
    slots = [Slot(x, 48, 6, 0.8, 1.2) for x in (3000, 7000)]
    result = mfl_booth.inspect(png(render(np.random.default_rng(0), slots, 8000)))
    log_in(page, mfl_booth, result)
    expect(page.locator("li.indication").first).to_contain_text("90%:")
    expect(page.locator(".outline[data-number='1']")).to_be_in_viewport()
    expect(page.locator(".outline[data-number='2']")).not_to_be_in_viewport()
    press(page, "j", "c", "m", "6", "Tab", *"0,8", "Tab", *"1.2", "Enter")
    expect(page.locator(".outline[data-number='2']")).to_be_in_viewport()
    press(page, "Escape", "r", "Enter")
    decision = decision_on(mfl_booth, result)
    assert decision["disposition"] == "reject"
    assert decision["marks"][1]["measured"] == {"length_mm": 6, "width_mm": 0.8, "depth_mm": 1.2}


def test_part_ids_and_notes_stay_text_and_targets_suit_a_glove(page, fpi_booth, fpi_data):
    result = fpi_booth.inspect(fpi_data / "plate-1-000.png", HOSTILE)
    log_in(page, fpi_booth, result)
    heights = "(all) => all.map((each) => each.offsetHeight).filter(Boolean)"
    assert min(page.locator("button, .button, textarea, [type=range]").evaluate_all(heights)) >= 48
    page.get_by_label("Note").fill(f"</q><script>alert(2)</script>{HOSTILE}")
    with page.expect_navigation():
        page.get_by_role("button", name="Reject").click()
    for path in ("/", "/search?part=<img", f"/parts/{result.id}", f"/parts/{result.id}/record"):
        page.goto(fpi_booth.url + path)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert page.locator("img[src=x], main script").count() == 0
    expect(page.locator("q")).to_contain_text("<script>alert(2)</script>")
    page.emulate_media(media="print")
    expect(page.locator("header")).to_be_hidden()
    expect(page.locator("body")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_the_front_page_follows_the_line_and_says_when_it_cannot(page, station, mfl_model, mfl_data):
    daemon = station(mfl_model, console={"port": free_port()}).start()
    page.goto(await_console(daemon))
    expect(page.locator("main")).to_contain_text("fluxglow users add")
    daemon.drop("tube-1.png", mfl_data / "scan001.png")
    expect(page.locator("[data-row]")).to_contain_text("PASS tube-1", use_inner_text=True)
    expect(page.locator("#shift-pass strong")).to_have_text("1")
    daemon.stop()
    expect(page.get_by_role("alert")).to_contain_text("out of date")


def test_the_queue_leads_through_a_part_with_several_views(page, station, db, fpi_model, tmp_path):
    frame = np.full((3000, 4000), 300, np.uint16)
    found = [indication(3000, 2000), indication(view=3)]
    first = record(
        db, fpi_model, [frame, None, frame[:99, :99]], found, others=["view 2: no image was taken"]
    )
    second = record(db, fpi_model, part="SN-2", others=["no image was taken"])
    booth = Booth(
        station(fpi_model, console={"port": free_port()}, station={"state_dir": tmp_path / "state"})
    )
    add_user(db.state_dir, "ada", PASSWORD)
    log_in(page, booth, second)
    for keys in (["q"], ["j", "Enter"]):
        with page.expect_navigation():
            press(page, *keys)
    expect(page.locator("h1")).to_contain_text(first.part)
    press(page, "z", "1")
    stage = page.locator(".stage").bounding_box()
    expect(page.locator(f"image.detail[width='{int(stage['width']) + 1}']")).to_be_attached()
    press(page, "v")
    expect(page.locator(".view:visible")).to_contain_text("No picture of view 2")
    press(page, "n")
    expect(page.locator(".view:visible")).to_have_attribute("data-view", "3")
    press(page, "c", "r", "Enter")
    expect(page.locator("h1")).to_contain_text("SN-2")
    expect(page.locator(".notice")).to_contain_text(f"Recorded: {first.part}")
    assert [mark.crack for mark in decisions_on(db, 1)[0].marks] == [False, True]


def test_a_barcode_reader_cannot_spell_a_decision(page, fpi_booth, cracked):
    log_in(page, fpi_booth, cracked)
    scan = """(keys) => keys
        .map((key) => new KeyboardEvent("keydown", {key, bubbles: true, cancelable: true}))
        .map((event) => document.body.dispatchEvent(event))"""
    assert page.evaluate(scan, [*"47NNA", "Enter"])[-1] is False
    expect(page.locator(":checked, button:focus")).to_have_count(0)
