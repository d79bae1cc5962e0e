"""The pages as an inspector uses them, in Chromium."""

import re
import signal

import numpy as np
import pytest
from playwright.sync_api import expect

from fluxglow.domain.causes import MISSING_VIEW
from fluxglow.domain.scene import Landmark, PlacedZone, Scene
from tests.daemon.console.hands import decide, log_in, middle_of, open_part, press, scan, screen_point, touch
from tests.daemon.console.support import PLATE, Booth, indication
from tests.support.broker import free_port

HOSTILE = "<img src=x onerror=alert(1)> {{7*7}} \"'&amp;"


def test_a_part_is_decided_with_keys_alone(page, booth, cracked):
    open_part(page, booth, cracked)
    press(page, "c", "n", "0", "d", "Space", *["ArrowRight"] * 5, "Space", "d", "w", "a", "Enter")
    expect(page.locator(".decision [role=alert]")).to_contain_text("why the crack is allowed")
    press(page, "t")
    page.keyboard.type("a crack, and drawn")  # full of shortcuts
    press(page, "Escape", "r")
    assert booth.decisions(cracked) == []
    with page.expect_navigation():
        page.keyboard.press("Enter")
    (decision,) = booth.decisions(cracked)
    assert [mark.crack for mark in decision.marks] == [True, False]
    assert (decision.disposition, decision.note, decision.no_other_cracks) == (
        "reject",
        "a crack, and drawn",
        True,
    )
    start, end = decision.missed[0].points_px
    assert start == (256, 192) and end[0] > 256 and end[1] == 192


def test_a_drawn_crack_lands_on_its_pixels_at_any_zoom_and_can_be_withdrawn(page, booth, cracked):
    open_part(page, booth, cracked)
    press(page, "j", "+", "]", "]", "o")
    expect(page.locator("image.detail[href$='contrast=2']")).to_be_attached()
    millimetres = float(page.locator(".scale span:visible").inner_text().removesuffix(" mm"))
    pixel = screen_point(page, 1, 0)[0] - screen_point(page, 0, 0)[0]
    assert page.locator(".scale i").bounding_box()["width"] == pytest.approx(millimetres / 0.05 * pixel, 0.02)
    page.get_by_role("button", name="Draw").click()
    page.mouse.move(*screen_point(page, 290, 210))
    page.mouse.down()
    page.mouse.move(*screen_point(page, 322, 186), steps=4)
    expect(page.locator("polyline.drawn")).to_be_visible()  # though outlines are hidden
    page.mouse.up()
    expect(page.locator("li.missed")).to_contain_text("view 1 2.00 mm", use_inner_text=True)
    expect(page.locator("li.missed img")).to_have_js_property("naturalWidth", 320)
    decide(page, "Reject")
    (first,) = booth.decisions(cracked)
    points = first.missed[0].points_px
    assert (points[0], points[-1]) == ((290, 210), (322, 186))

    open_part(page, booth, cracked)
    page.get_by_role("button", name="Remove").click()
    expect(page.locator("polyline.drawn")).to_have_count(0)
    decide(page, "Reject")
    assert (booth.decisions(cracked)[1].missed, booth.decisions(cracked)[1].supersedes) == ([], first.id)
    expect(page.locator(".overturned")).to_contain_text("Drew a 2.00 mm crack in view 1")
    expect(page.locator("polyline.withdrawn")).to_be_visible()


def test_fingers_choose_pinch_and_draw(page, booth, cracked):
    open_part(page, booth, cracked)
    page.touchscreen.tap(*screen_point(page, 300, 200))
    expect(page.locator("li.chosen")).to_have_id("mark2")

    press(page, "d")  # a pinch draws nothing, even so
    (x, y), before = screen_point(page, 300, 200), screen_point(page, 310, 200)
    touch(page, *[[(x - reach, y), (x + reach, y)] for reach in (40, 80, 120)])
    assert screen_point(page, 300, 200) == pytest.approx((x, y), abs=2)
    assert screen_point(page, 310, 200)[0] - x == pytest.approx(3 * (before[0] - x), abs=2)

    page.touchscreen.tap(x, y)
    expect(page.locator("polyline.drawn")).to_have_count(1)
    press(page, "Escape")
    expect(page.locator("polyline.drawn, li.missed, .drawing")).to_have_count(0)
    press(page, "d")
    touch(page, [(x, y)], [(x + 50, y)], [screen_point(page, 320, 210)])
    assert page.locator("[name=missed1]").input_value().split()[::2] == ["300,200", "320,210"]


def test_a_pinch_whose_fingers_land_apart_or_a_stray_tap_adds_nothing_to_a_line(page, booth, cracked):
    open_part(page, booth, cracked)
    press(page, "d")
    x, y = screen_point(page, 200, 200)
    touch(page, [(x, y)], [(x - 20, y)], [(x - 20, y), (x + 60, y)], [(x - 40, y), (x + 80, y)])
    expect(page.locator("polyline.drawn")).to_have_count(0)
    page.touchscreen.tap(*screen_point(page, 220, 150))
    touch(page, *[[screen_point(page, column, 200)] for column in (300, 306, 312)])
    expect(page.locator("li.missed .length")).to_have_text("0.60 mm")


def test_a_likely_crack_leads_and_a_pore_and_a_corrected_length_are_recorded(page, booth):
    sized = {"length_mm": 2, "width_mm": 0.1, "intervals_mm": {"length": (1.5, 2.1)}}
    droplet = indication(kind="mark").model_copy(update={"score": 0, "length_px": 40})
    likely = indication(300, view=2, **sized).model_copy(update={"score": 0.8})
    result = booth.record([PLATE] * 2, [droplet, indication(90), likely])
    open_part(page, booth, result)
    expect(page.locator(".why")).to_contain_text("View 2: a mark at 300")
    cards = page.locator("li.indication")
    assert cards.evaluate_all("(all) => all.map((each) => each.id)") == ["mark3", "mark2", "mark1"]
    expect(cards.first).to_contain_text("Length 1.50 to 2.10")
    press(page, "n", "n", "e")
    expect(page.locator(".forecast")).to_contain_text("it shows a pore")
    page.get_by_role("button", name="Accept").click()
    expect(page.locator(".decision [role=alert]")).to_contain_text("why the pore is allowed")
    press(page, "k", "k", "m", *"2,6", "Escape", "c")
    decide(page, "Reject")
    pore, _, crack = booth.decisions(result)[0].marks
    assert (pore.pore, pore.crack, crack.crack, crack.measured.length_mm) == (True, False, True, 2.6)
    page.goto(f"{booth.url}/parts/{result.id}/record")
    expect(page.locator("tbody tr").first).to_contain_text(
        re.compile("1.50 to 2.10.*measured length 2.6", re.S)
    )
    expect(page.locator("tbody tr").last).to_contain_text("A pore")


def test_the_indication_that_held_the_part_comes_first_among_its_outline_and_zones(page, booth):
    square = [(100, 100), (200, 100), (200, 200), (100, 200)]
    zones = [PlacedZone(name="root", ignore=False, polygon_px=square, margin_px=4)]
    scene = Scene(size_px=(512, 384), outline_px=[[(5, 5), (500, 5), (250, 380)]], zones=zones)
    open_part(
        page, booth, booth.record([PLATE], [indication(verdict="pass"), indication(150, 150)], scenes=[scene])
    )
    expect(page.locator(".title")).to_contain_text("A mark at 150")
    expect(page.locator("li.indication").first).to_have_id("mark2")
    expect(page.locator("polygon.edge")).to_be_visible()
    expect(page.locator(".zone")).to_contain_text("root")
    assert middle_of(page.locator(".zone polygon").last) == pytest.approx(screen_point(page, 150, 150), abs=1)


def test_a_tube_shows_its_landmarks_and_a_flaw_across_the_seam_and_takes_a_depth_alone(page, booth):
    landmarks = [Landmark(kind="sheet", x_px=x, position_mm=mm) for x, mm in ((100, 3950), (7900, 50))]
    scene = Scene(
        size_px=(8000, 16), mm_per_px=0.5, mm_per_row=4, wraps=True, landmarks=landmarks, transposed=True
    )
    sure = {"kind": "pit", "side": "outer", "position_mm": 2500, "clock_deg": 0, "worst_depth_mm": 1.9}
    sizes = {"depth_mm": 1.2, "intervals_mm": {"depth": (1.1, 1.3)}}
    found = [indication(3000, 0, **sure, **sizes), indication(7000, 8, doubt="of no known shape", **sizes)]
    result = booth.record([np.resize(PLATE, (8000, 16))], found, method="mfl", scenes=[scene])
    open_part(page, booth, result)
    first, second = page.locator("li.indication").all()
    for words in (
        "Outer pit",
        "At 2500 mm, clock 12:00 (0°), across the seam",
        "90%: 1.10 to 1.30",
        "Up to 1.90",
    ):
        expect(first).to_contain_text(words)
    expect(first.locator("img")).to_have_js_property("naturalWidth", 320)
    expect(second).not_to_contain_text("90%")
    expect(page.locator(".landmark")).to_have_text(["sheet", "sheet"])
    for half in (0, 1):
        expect(page.locator(".outline[data-card=mark1]").nth(half)).to_be_in_viewport()
    expect(page.locator(".outline[data-card=mark2]")).not_to_be_in_viewport()
    # The probe went backwards, and the ruler follows the landmarks.
    tick = page.locator(".ruler span", has_text="2500 mm").bounding_box()
    assert tick["x"] == pytest.approx(screen_point(page, 3000, 0)[0], abs=1)
    press(page, "0")
    rows = screen_point(page, 0, 16)[1] - screen_point(page, 0, 0)[1]
    assert rows > page.locator(".stage").bounding_box()["height"] / 2
    press(page, "j", "c", "m", "Tab", "Tab", *"0,8", "Enter")
    decide(page, "Reject")
    assert booth.decisions(result)[0].marks[1].measured.model_dump(exclude_none=True) == {"depth_mm": 0.8}


def test_the_page_says_when_a_decision_will_not_become_a_label(page, booth, cracked):
    open_part(page, booth, cracked)
    forecast = page.locator(".forecast")
    expect(forecast).to_contain_text("not become a training label: not every indication was marked")
    press(page, "n", "n")
    expect(forecast).to_contain_text("A rejection will not become a training label")
    press(page, "w")
    expect(forecast).to_be_empty()


def test_entries_survive_leaving_the_page_and_a_restart_but_go_to_nobody_else(page, station, mfl_model):
    booth = Booth(station(mfl_model, console={"port": free_port()}))
    result = booth.record([PLATE], [indication()])
    log_in(page, booth)
    open_part(page, booth, result)
    press(page, "c", "0", "d", "Space", "ArrowDown", "Space", "d")
    page.get_by_label("Note").fill("at the root")
    page.get_by_label("Note").blur()
    with page.expect_navigation():
        press(page, "q")  # a stray key
    page.go_back()
    expect(page.get_by_label("Note")).to_have_value("at the root")

    booth.restart()
    expect(page.get_by_role("link", name="Log in again")).to_be_visible()
    log_in(page, booth, "bo")
    open_part(page, booth, result)
    expect(page.locator(":checked, li.missed")).to_have_count(0)
    log_in(page, booth)
    open_part(page, booth, result)
    decide(page, "Reject")
    (decision,) = booth.decisions(result)
    assert (decision.note, decision.marks[0].crack, len(decision.missed)) == ("at the root", True, 1)
    expect(page.locator(".restored")).to_be_hidden()


def test_a_wall_screen_follows_the_line_never_shows_a_silent_one_ready_and_stays_logged_in(
    page, station, mfl_model, mfl_data
):
    booth = Booth(station(mfl_model, console={"port": free_port()}))
    log_in(page, booth, "wall")
    page.goto(booth.url)
    state, search = page.locator(".tiles strong").first, page.context.new_page()
    search.goto(f"{booth.url}/search")
    booth.daemon.drop("tube-1.png", mfl_data / "scan001.png")
    expect(page.locator("[data-row]")).to_contain_text("tube-1")
    expect(state).to_have_text("✔ Ready")
    expect(search.locator("[data-row] .verdict")).to_have_count(1)
    booth.daemon.process.send_signal(signal.SIGSTOP)
    expect(state).to_contain_text("No answer")
    for each in (page, search):
        expect(each.locator("#stale b")).to_be_visible()
        assert each.locator("#stale b").bounding_box()["height"] > 100  # to be read from afar
        expect(each.locator("[data-row] .verdict")).to_have_count(0)
    search.close()
    booth.daemon.process.send_signal(signal.SIGCONT)
    expect(state).to_have_text("✔ Ready")
    booth.daemon.stop()
    expect(page.get_by_role("alert")).to_contain_text("out of date")
    expect(state).to_contain_text("No answer")
    booth.restart()
    expect(state).to_have_text("✔ Ready")
    page.reload()
    expect(page.locator("header")).to_contain_text("wall")


def test_the_queue_leads_through_a_part_with_several_views(page, booth):
    frame = np.full((1500, 2000), 300, np.uint16)
    found = [indication(1500, 1000), indication(view=3)]
    first = booth.record([frame, None, frame[:99, :99]], found, others=[MISSING_VIEW().in_view(2)])
    second = booth.record(others=["no image was taken"])
    page.goto(f"{booth.url}/review?after={first.sequence - 1}")
    with page.expect_navigation():
        press(page, "j", "Enter")
    expect(page.locator("h1")).to_contain_text(first.part)
    press(page, "z", "1")
    stage = page.locator(".stage").bounding_box()
    expect(page.locator(f"image.detail[width='{int(stage['width']) + 1}']")).to_be_attached()
    press(page, "n")
    expect(page.locator(".view:visible")).to_have_attribute("data-view", "3")
    press(page, "c", "v", "v")
    expect(page.locator(".view:visible")).to_contain_text("No picture of view 2")
    decide(page, "Reject")
    expect(page.locator("h1")).to_contain_text(second.part)
    expect(page.locator(".notice")).to_contain_text(f"Recorded: {first.part}")
    assert [mark.crack for mark in booth.decisions(first)[0].marks] == [False, True]


def test_long_ids_are_whole_on_a_phone_and_any_page_finds_a_scanned_one(page, booth):
    result = booth.record([PLATE], [indication()] * 6, part="HPT-BLADE-" + "0123456789" * 4 + "-B")
    page.set_viewport_size({"width": 360, "height": 700})
    uncut = "(id) => id.scrollWidth <= id.clientWidth + 1 && document.documentElement.scrollWidth <= 360"
    for path in ("/", "/search"):
        page.goto(booth.url + path)
        assert page.locator(".id", has_text=result.part).evaluate(uncut)
        with page.expect_navigation():
            scan(page, result.part.lower())
        assert page.locator("h1 .id", has_text=result.part).evaluate(uncut)
    page.locator("li.indication h3").last.tap()
    expect(page.locator(".stage")).to_be_in_viewport(ratio=0.99)


def test_part_ids_and_notes_stay_text_and_targets_suit_a_glove(page, booth):
    result = booth.record([PLATE], [indication(verdict="fail")], part=HOSTILE)
    open_part(page, booth, result)
    heights = "(all) => all.map((each) => each.offsetHeight).filter(Boolean)"
    assert min(page.locator("button, .button, textarea, [type=range]").evaluate_all(heights)) >= 48
    page.get_by_label("Note").fill(f"</q><script>alert(2)</script>{HOSTILE}")
    decide(page, "Reject")
    for path in ("/", "/search?part=<img", f"/parts/{result.id}", f"/parts/{result.id}/record"):
        page.goto(booth.url + path)
        expect(page.locator("main")).to_contain_text(HOSTILE)
        assert page.locator("img[src=x], main script").count() == 0
    expect(page.locator("q")).to_contain_text("<script>alert(2)</script>")
