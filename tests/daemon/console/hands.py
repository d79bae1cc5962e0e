"""What a person, a finger and a barcode reader do to a page. The tests move the page's clock themselves."""

from itertools import pairwise

from playwright.sync_api import expect

from tests.daemon.console.support import PASSWORD
from tests.support.broker import PATIENCE_S

expect.set_options(timeout=PATIENCE_S * 1000)

PERSON_MS = 500
READER_MS = 10


def press(page, *keys):
    """At a person's pace."""
    for key in keys:
        page.keyboard.press(key)
        page.clock.run_for(PERSON_MS)


def stop_clock(page):
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)


def scan(page, text, end="Enter", gap_ms=READER_MS):
    stop_clock(page)
    for character in text:
        page.keyboard.type(character)
        page.clock.run_for(gap_ms)
    if end:
        page.keyboard.press(end)
    page.clock.resume()


def log_in(page, booth, name="ada"):
    page.goto(f"{booth.url}/login?next=/review")
    page.get_by_label("Name").fill(name)
    page.get_by_label("Password").fill(PASSWORD)
    with page.expect_navigation():
        page.get_by_label("Password").press("Enter")


def open_part(page, booth, result):
    page.goto(f"{booth.url}/parts/{result.id}")
    page.clock.run_for(2000)


def decide(page, word):
    with page.expect_navigation():
        page.get_by_role("button", name=word).click()


def screen_point(page, x, y):
    """Of the middle of an image's pixel."""
    at = "(svg, [x, y]) => new DOMPoint(x + 0.5, y + 0.5).matrixTransform(svg.getScreenCTM()).toJSON()"
    point = page.locator("svg.view:visible").evaluate(at, [x, y])
    return point["x"], point["y"]


def middle_of(locator):
    box = locator.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def touch(page, *steps):
    """Each step gives the place of every finger that has landed. They all lift at the end."""
    browser = page.context.new_cdp_session(page)
    kinds = ["touchStart" if len(now) > len(was) else "touchMove" for was, now in pairwise([[], *steps])]
    kinds.append("touchEnd")
    for kind, places in zip(kinds, [*steps, []], strict=True):
        fingers = [{"x": x, "y": y, "id": number} for number, (x, y) in enumerate(places)]
        browser.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
    browser.detach()
