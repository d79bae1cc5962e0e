"""An analyst's day at an outage, in Chromium."""

from contextlib import closing

import numpy as np
import pytest
from playwright.sync_api import expect

from fluxglow.console.queue import Sorting
from fluxglow.domain.errors import FluxglowError
from fluxglow.records.database import Database
from tests.daemon.console.hands import decide, open_part, press
from tests.daemon.console.support import Booth, indication
from tests.support.broker import free_port
from tests.support.pulls import BLOCKED, JUMPED, LATE, enter, flaw, scene
from tests.support.station import Daemon


@pytest.fixture(scope="module")
def booth(tmp_path_factory, mfl_model):
    """A laptop with no broker. Each test has a bundle of its own, and leaves the queue to the next."""
    folder = tmp_path_factory.mktemp("laptop")
    (folder / "tubes.csv").write_text("tube\n" + "".join(f"MAP-R1C{column}\n" for column in range(1, 5)))
    daemon = Daemon(folder, mfl_model, None, console={"port": free_port(), "tubes": "tubes.csv"})
    try:
        yield Booth(daemon)
    finally:
        daemon.kill()
    assert "Traceback" not in daemon.log, daemon.log


@pytest.fixture
def pull(booth):
    with closing(Database(booth.daemon.state, write=True)) as db:
        db.write("DELETE FROM review_queue")
        yield lambda part, *found: enter(db, part, *found, assisted=True)


def test_depths_are_sorted_and_one_that_is_unknown_is_never_shallow(db):
    shown = [[flaw(30)], [], [flaw(12, doubt="lopsided")], [flaw(42), flaw(10, 600)], [flaw(40), JUMPED]]
    for number, found in enumerate(shown, 1):
        enter(db, f"T{number}", *found, assisted=True)

    def queue(**sorting):
        return "".join(result.part[1] for result in Sorting(**sorting).of(db))

    assert (queue(order="deepest"), queue(order="shallowest")[:3]) == ("41325", "214")
    assert (queue(most="30 %"), queue(least="35,5"), queue(least="1", most="41")) == ("12", "345", "1")
    with pytest.raises(FluxglowError, match="not a number"):
        queue(most="shallow")


def test_the_queue_is_worked_through_deepest_first(page, booth, pull):
    for column, loss in enumerate((25, 43, 15, 33), 1):
        pull(f"Q-R1C{column}", flaw(loss))
    page.goto(f"{booth.url}/review")
    page.get_by_label("First the").select_option("deepest")
    page.get_by_label("Depth from").fill("20")
    page.get_by_role("button", name="Show").click()
    expect(page.locator("[data-row] > b")).to_have_text(["43%", "33%", "25%"])
    page.locator("[data-row]").first.click()
    expect(page.locator("h1")).to_contain_text("Q-R1C2")
    page.clock.run_for(2000)
    decide(page, "Reject")
    expect(page.locator("h1")).to_contain_text("Q-R1C4")


def test_sets_are_decided_by_name_and_release_nothing_unseen(page, booth, pull):
    sound = [pull(f"S-R1C{column}") for column in (1, 2, 3)]
    shallow, unticked = pull("S-R2C1", flaw(24), flaw(12, 600)), pull("S-R2C2", flaw(25))
    others = [
        pull("S-R3C1", flaw(36)),
        pull("S-R3C2", flaw(24), JUMPED),
        pull("S-R3C3", flaw(9, doubt="odd")),
    ]
    page.goto(f"{booth.url}/review")
    page.get_by_label("Depth up to").fill("30")
    page.get_by_role("button", name="Monitor shallow").click()
    expect(page.locator(".set .id")).to_have_text(["S-R2C2", "S-R2C1"])
    expect(page.locator(".flawed").last).to_contain_text("12% of the wall")
    page.get_by_role("button", name="Tick all").click()
    page.get_by_label("S-R2C2").uncheck()
    page.get_by_role("button", name="Monitor 1 as ada").click()
    expect(page.locator(".set [role=alert]")).to_contain_text("Say why", ignore_case=True)
    page.get_by_label("Note").fill("under the limit")
    decide(page, "Monitor 1 as ada")
    (decision,) = booth.decisions(shallow)
    assert (decision.inspector, decision.action, decision.note) == ("ada", "monitor", "under the limit")

    page.get_by_role("button", name="Accept passes").click()
    expect(page.locator(".set .id")).to_have_text([each.part for each in sound])
    late = pull("S-R1C4")
    pull("S-R1C3-again", flaw(70))
    page.get_by_role("button", name="Tick all").click()
    page.get_by_role("button", name="Accept 3 as ada").click()
    expect(page.locator(".set [role=alert]")).to_contain_text("2 of 3 were recorded")
    expect(page.locator(".set [role=alert]")).to_contain_text("S-R1C3")
    assert [each.part for each in (*sound, late, unticked, *others) if booth.decisions(each)] == [
        "S-R1C1",
        "S-R1C2",
    ]


def test_a_set_needs_an_inspectors_login(booth, pull):
    result, wall = pull("V-R1C1"), booth.client("wall")
    for client, csrf in ((booth.client(), ""), (wall, wall.csrf)):
        assert (
            client.post("/review/passes", data={"csrf": csrf, f"take-{result.id}": "on"}).status_code == 403
        )
    assert booth.decisions(result) == []


def test_the_map_follows_the_outage_to_its_report(page, booth, pull):
    pull("MAP-R1C1", flaw(70))
    page.goto(booth.url)
    press(page, "b")
    expect(page.locator("#unscanned")).to_have_text("R01C02, R01C03, R01C04")
    spoiled, blocked = pull("MAP-R1C2", flaw(81), JUMPED), pull("MAP-R1C3", *BLOCKED)
    page.clock.run_for(2500)
    expect(page.locator("#unscanned")).to_have_text("R01C04")

    page.locator(".sheet a").nth(1).click()
    expect(page.locator(".why")).to_contain_text("Spoiled pull: the scan departs")
    expect(page.locator("li.indication")).not_to_contain_text("of the wall")
    page.clock.run_for(2000)
    decide(page, "Pull again")
    open_part(page, booth, blocked)
    expect(page.locator(".why")).to_contain_text("700 of its 1200 mm")
    press(page, "e")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    assert [booth.decisions(each)[0].action for each in (spoiled, blocked)] == ["pull_again", "restricted"]

    page.goto(f"{booth.url}/bundle")
    expect(page.locator(".sheet a")).to_have_class(["plug", "rescan", "restricted", "missing"])
    page.locator("#count-rescan a").click()
    expect(page.locator("#listed b")).to_have_text(["R01C02"])
    page.get_by_role("link", name="Report P").click()
    expect(page.locator(".front")).to_contain_text("Plug: R01C01.")
    expect(page.locator(".signatures")).to_have_css("display", "grid")


def test_a_scan_that_misses_the_start_has_no_ruler(page, booth):
    strip = np.random.default_rng(0).integers(0, 255, (32, 5000), np.uint8)
    found = [indication(900, 9, position_mm=-215)]
    open_part(page, booth, booth.record([strip], found, method="mfl", others=[LATE], scenes=[scene([])]))
    expect(page.locator(".ruler")).to_contain_text("No ruler")
    expect(page.locator(".ruler .left")).to_have_count(0)
    expect(page.locator("li.indication")).not_to_contain_text("-215")
