"""The wipe test, from the first picture to the training label, on a real station and in Chromium."""

import csv
import json
import re
import time
from datetime import UTC, datetime, timedelta

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from fluxglow.imaging.picture import png
from tests.daemon.console.hands import decide, open_part, press
from tests.daemon.console.support import Booth, post_decision
from tests.support.broker import free_port
from tests.support.station import Daemon
from tests.support.wiping import part_with_marks, put_back

REDEVELOP_S = 0.6


@pytest.fixture(scope="module")
def booth(tmp_path_factory, fpi_model):
    folder = tmp_path_factory.mktemp("wipe")
    (folder / "recipes").mkdir()
    for name, minutes in (("QUICK", REDEVELOP_S / 60), ("SLOW", 10)):
        recipe = f'part_number = "{name}"\n[wipe]\nredevelop_minutes = {minutes}\nmost = 1\n'
        (folder / "recipes" / f"{name}.toml").write_text(recipe)
    (folder / "recipes" / "timed.toml").write_text(
        recipe.replace("SLOW", "TIMED") + "[process]\ndevelopment_minutes = [10, 240]\n"
    )
    (folder / "recipes" / "never.toml").write_text('part_number = "NEVER"\n')
    daemon = Daemon(
        folder, fpi_model, None, station={"recipes_dir": "recipes"}, console={"port": free_port()}
    )
    try:
        yield Booth(daemon)
    finally:
        daemon.kill()
    assert "Traceback" not in daemon.log, daemon.log


def run(booth, name, pixels):
    count = len(booth.daemon.results())
    booth.daemon.drop(f"{name}.png", png(pixels))
    return booth.daemon.await_results(count + 1)[count]


def wipe_all(booth, result):
    marks = {f"mark{number}": "wiped" for number in range(1, len(result.indications) + 1)}
    return post_decision(booth.client("ada"), result, "wipe", **marks)


def test_one_mark_bleeds_back_and_one_stays_away(page, booth, tmp_path):
    marked, bare, mask = part_with_marks(3)
    count, labels = cv2.connectedComponents(mask.astype(np.uint8))
    first = run(booth, "QUICK/SN-1", marked)
    assert count - 1 == 2
    open_part(page, booth, first)
    expect(page.get_by_role("button", name="Run it again")).to_be_hidden()
    press(page, *["i"] * len(first.indications))
    keys = page.locator("[data-key]").evaluate_all("(all) => all.map((each) => each.dataset.key)")
    assert len(keys) == len(set(keys))
    with page.expect_navigation():
        press(page, "u", "Enter")
    expect(page.locator("h1")).to_contain_text("HELD")
    expect(page.locator(".why")).to_contain_text("Run it again")
    expect(page.get_by_text("Wiped by ada")).to_have_count(len(first.indications))
    assert first.id in booth.client().get("/review").text.partition("To be decided")[0]
    time.sleep(REDEVELOP_S)

    second = run(booth, "QUICK/SN-1", put_back(marked, bare, labels == 1, 0.8)[0])
    assert {mark.outcome for mark in second.wipes} == {"came_back", "stayed_away"}
    page.clock.run_for(2500)
    expect(page.locator("#standing")).to_contain_text("picture of an earlier run")
    page.get_by_role("button", name="Reject").click()
    expect(page.locator(".decision [role=alert]")).to_contain_text("run again since you opened it")

    open_part(page, booth, second)
    for picture in page.locator(".wiped img").all():
        expect(picture).to_have_js_property("naturalHeight", 320)
    expect(page.locator(".wiped-at")).to_have_count(len(second.wipes))
    expect(page.get_by_role("radio", name="Wiped")).to_have_count(0)  # once is all that the recipe allows
    cards = page.locator("li.card").all_inner_texts()
    assert "came back" in cards[0] and "stayed away" in cards[-1]
    press(page, *("n" if "stayed away" in card else "c" for card in cards))
    decide(page, "Reject")
    assert "to be run again" not in booth.client().get("/review").text
    page.goto(f"{booth.url}/parts/{second.id}/record")
    expect(page.locator(".wiped img")).to_have_count(len(second.wipes))

    assert booth.daemon.records("dataset", tmp_path / "out").returncode == 0
    with (tmp_path / "out/labels.csv").open(encoding="utf-8-sig") as file:
        (row,) = (row for row in csv.DictReader(file) if row["specimen"] == "SN-1")
    label = cv2.imread(str(tmp_path / "out" / row["mask"]), cv2.IMREAD_GRAYSCALE) > 0
    assert (row["result"], label[labels == 1].mean() > 0.5, label[labels == 2].any()) == (
        first.id,
        True,
        False,
    )


def test_marks_that_stay_away_are_never_accepted_without_the_inspector(booth):
    marked, bare, mask = part_with_marks(5)
    first, ada = run(booth, "QUICK/SN-2", marked), booth.client("ada")
    assert wipe_all(booth, first).status_code == 303
    time.sleep(REDEVELOP_S)
    second = run(booth, "QUICK/SN-2", put_back(marked, bare, mask, 0)[0])
    assert (second.verdict, {mark.outcome for mark in second.wipes}) == ("review", {"stayed_away"})
    answers = {f"wiped{number}": "not" for number in range(1, len(second.wipes) + 1)}
    for fields, why in [({"note": "wiped"}, "each wiped mark"), (answers | {"note": "."}, "say in the note")]:
        assert why in post_decision(ada, second, "accept", overrules=first.sequence, **fields).text
    done = post_decision(ada, second, "accept", overrules=first.sequence, note="wiped", **answers)
    assert done.status_code == 303


def test_a_crack_that_was_marked_and_not_wiped_leads_the_second_runs_page(booth):
    marked, bare, mask = part_with_marks(3)
    first, ada = run(booth, "QUICK/SN-7", put_back(marked, bare, mask, 1, degrees=0)[0]), booth.client("ada")
    marks = {f"mark{n}": "wiped" if n > 1 else "crack" for n in range(1, len(first.indications) + 1)}
    assert post_decision(ada, first, "wipe", **marks).status_code == 303
    time.sleep(REDEVELOP_S)
    second = run(booth, "QUICK/SN-7", put_back(marked, bare, mask, 0)[0])
    assert "Indication 1: a crack" in ada.get(f"/parts/{second.id}").text.partition('<ol class="cards">')[0]
    answers = {f"wiped{n}": "not" for n in range(1, len(second.wipes) + 1)}
    answers |= {f"mark{n}": "not" for n in range(1, len(second.indications) + 1)}
    refusal = post_decision(ada, second, "accept", overrules=first.sequence, **answers)
    assert f"A flaw was marked in result {first.sequence}" in refusal.text


def test_a_run_that_comes_too_soon_cannot_be_accepted(booth):
    marked, bare, mask = part_with_marks(6)
    first = run(booth, "SLOW/SN-3", marked)
    wipe_all(booth, first)
    second = run(booth, "SLOW/SN-3", put_back(marked, bare, mask, 0)[0])
    assert {mark.outcome for mark in second.wipes} == {"too_soon"}
    answers = {f"wiped{number}": "not" for number in range(1, len(second.wipes) + 1)}
    answers |= {f"mark{number}": "not" for number in range(1, len(second.indications) + 1)}
    refusal = post_decision(
        booth.client("ada"), second, "accept", overrules=first.sequence, note="seen", **answers
    )
    assert "too soon after the wipe" in refusal.text
    assert re.search(r"Run it again from \d\d:\d\d", booth.client().get(f"/parts/{second.id}").text)


def test_the_recipe_says_whether_and_how_often(booth):
    marked, bare, mask = part_with_marks(7)
    assert "does not allow wiping" in wipe_all(booth, run(booth, "NEVER/SN-4", marked)).text
    wipe_all(booth, run(booth, "QUICK/SN-5", put_back(marked, bare, mask, 1, degrees=1)[0]))
    again = run(booth, "QUICK/SN-5", put_back(marked, bare, mask, 1)[0])
    assert "as often as its recipe allows" in wipe_all(booth, again).text


def test_another_parts_picture_shows_nothing_about_the_wiped_marks(booth):
    wipe_all(booth, run(booth, "QUICK/SN-6", part_with_marks(8)[0]))
    time.sleep(REDEVELOP_S)
    second = run(booth, "QUICK/SN-6", part_with_marks(9)[1])
    assert {mark.outcome for mark in second.wipes} == {"not_compared"}
    assert booth.client().get(f"/parts/{second.id}/wipes/1.png").status_code == 200


def test_a_wipe_does_not_make_an_old_developer_fresh(booth):
    def developed(minutes, pixels, **facts):
        facts["developed_at"] = (datetime.now(UTC) - timedelta(minutes=minutes)).isoformat()
        booth.daemon.drop("TIMED/SN-8.json", json.dumps(facts).encode())
        return run(booth, "TIMED/SN-8", pixels)

    marked, bare, _ = part_with_marks(8)
    first = developed(300, marked, lot="L-7")
    assert wipe_all(booth, first).status_code == 303
    second = developed(11, bare)
    assert (second.lot, second.developed_at) == ("L-7", first.developed_at)
    assert "overdeveloped" in [cause.code for cause in second.causes]
