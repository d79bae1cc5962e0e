import shutil

import numpy as np
from playwright.sync_api import sync_playwright

from fluxglow.imaging.picture import png
from fluxglow_training.reports.page import ReportPage

A4_TEXT_PX = round((210 - 2 * 16) / 25.4 * 96)  # Letter is wider
CUT_OFF = """[...document.querySelectorAll('body *')]
    .filter(e => e.getBoundingClientRect().right > innerWidth + 1 || e.scrollWidth > e.clientWidth + 1)
    .map(e => e.outerHTML.slice(0, 80))"""


def test_nothing_is_cut_off_in_print_and_no_picture_can_leave_its_caption(tmp_path):
    report = ReportPage("x" * 120)
    report.facts({"Model's SHA-256": "f" * 64, "Command": "fluxglow evaluate " + "/long-path" * 30})
    report.table([f"Column number {n}" for n in range(14)], [[1234.5678] * 13 + ["0" * 64]])
    report.gallery((png(np.zeros((40 * n, 900), np.uint8)), "name-" * 20) for n in range(1, 9))
    report.write(tmp_path / "report.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": A4_TEXT_PX, "height": 900})
        page.emulate_media(media="print")
        page.goto((tmp_path / "report.html").as_uri())
        assert page.evaluate(CUT_OFF) == []
        whole = "figures => figures.map(figure => getComputedStyle(figure).breakInside)"
        assert page.eval_on_selector_all("figure", whole) == ["avoid"] * 8
