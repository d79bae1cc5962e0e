"""How a shift went: its bounds, its figures, the parts behind each, and the control charts."""

import html
import re
import time as clock
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import pypdfium2
import pytest
from playwright.sync_api import expect

from fluxglow.console.clusters import cluster_maps
from fluxglow.console.control_charts import control_charts
from fluxglow.console.periods import LotScope, Period, instant
from fluxglow.console.production import Choice, tally_of
from fluxglow.domain.causes import BLIND_LOOK, MISSING_VIEW, NOT_QUALIFIED, SUSPECT
from fluxglow.domain.result import RecipeRef, timestamp
from fluxglow.domain.scene import Scene
from fluxglow.domain.system_check import SystemCheck
from fluxglow.records.dispositions import suspect
from fluxglow.records.production import parts_of_recipe
from fluxglow.station.config import SystemCheckConfig
from tests.daemon.console.support import PLATE, indication, post_decision, record
from tests.support import pulls
from tests.support.fixtures import make_result

STARTS = [time(6), time(14), time(22)]
BLADE = np.array([100 + 100j, 400 + 100j, 400 + 200j, 150 + 250j])


@pytest.fixture
def berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        clock.tzset()
        yield
    clock.tzset()


@pytest.mark.parametrize(
    ("night", "hours"),
    [
        (date(2027, 1, 4), "22 23 00 01 02 03 04 05"),
        (date(2027, 3, 27), "22 23 00 01 03 04 05"),
        (date(2027, 10, 30), "22 23 00 01 02 02 03 04 05"),
    ],
)
def test_a_night_shift_runs_across_midnight_and_a_change_of_the_clocks(berlin, db, night, hours):
    start, count = instant(night, time(22)), len(hours.split())
    for hour in range(-1, count + 1):
        pulls.enter(db, f"T{hour}", time=timestamp(start + timedelta(hours=hour)))
    shift = Period.shift_at(start + timedelta(hours=5), STARTS)
    assert (shift.day, shift.since, shift.until - shift.since) == (night, start, timedelta(hours=count))
    _, steps = tally_of(db, shift, Choice())[0].trend
    assert [(f"{step.choice.since:%H}", step.count) for step in steps] == [
        (hour, 1) for hour in hours.split()
    ]
    day = Period.whole_day(night + timedelta(1))
    assert day.until - day.since == timedelta(hours=16 + count)


@pytest.mark.parametrize("day", [date(2027, 3, 27), date(2027, 10, 30)])
def test_shifts_that_start_in_a_skipped_or_repeated_hour_leave_no_gap(berlin, day):
    starts = [time(3), time(2, 30), time(14)]
    shift = Period.shift_at(instant(day), starts)
    for _ in range(8):
        later = shift.beside(starts, later=True)
        assert shift.since < shift.until == later.since and later.beside(starts, later=False) == shift
        assert Period.shift_at(instant(later.day, later.start), starts) == later  # as its address gives it
        shift = later


def test_each_part_counts_once_and_the_yield_is_of_first_runs(db):
    def enter(part, *found, **fields):
        return pulls.enter(db, part, *found, lot="L1", **fields)

    pulls.enter(db, "from before", MISSING_VIEW(), lot="L0")
    for part, *found in (
        ["from before"],
        ["good"],
        ["cracked", pulls.flaw(60)],
        ["assisted", NOT_QUALIFIED()],
    ):
        enter(part, *found)
    for _ in range(2):
        enter("twice", MISSING_VIEW())
    enter("both", MISSING_VIEW(), pulls.flaw(30))
    suspect(db, {enter("recalled").sequence: SUSPECT(result=0, check=0)})
    tally, _ = tally_of(db, LotScope("l1"), Choice())
    assert (tally.count, tally.judged, tally.whose_run_was("clean").count) == (7, 6, 3)
    assert [tally.now(word).count for word in ("accepted", "rejected", "held")] == [2, 1, 4]
    assert [(reason.code, reason.tally.count, reason.cumulative) for reason in tally.pareto] == [
        ("missing_view", 2, 0.4),
        ("doubtful_indication", 1, 0.6),
        ("not_qualified", 1, 0.8),
        ("suspect", 1, 1),
    ]
    (tube,) = tally.maps(db)
    assert (tube.key.frame, {cell: len(runs) for cell, runs in tube.cells.items()}) == ("tube", {(2, 0): 2})


def test_the_figures_do_not_give_away_a_part_that_waits_for_a_blind_look(db):
    drawn = pulls.enter(db, "drawn", BLIND_LOOK(), lot="L")
    doubted = pulls.enter(db, "doubted", pulls.flaw(30), BLIND_LOOK(), lot="L")

    def shown():
        tally, _ = tally_of(db, LotScope("L"), Choice())
        reasons = {reason.code: reason.tally.count for reason in tally.pareto}
        return tally.judged, tally.whose_run_was("clean").count, reasons, len(tally.maps(db))

    assert shown() == (0, 0, {"blind_look": 2}, 0)
    for result in (drawn, doubted):
        pulls.rule(db, result, "reject")
    assert shown() == (2, 1, {"blind_look": 1, "doubtful_indication": 1}, 1)


def on_a_blade(place, degrees, shift, view=1):
    """The scene of a blade that lies so, and an indication at that place on it."""
    moved = np.append(BLADE, place) * np.exp(1j * np.radians(degrees)) + shift
    *outline, (x, y) = [(round(each.real), round(each.imag)) for each in moved]
    return Scene(view=view, size_px=(512, 384), outline_px=[outline]), indication(x, y, view=view)


def test_a_place_on_the_part_is_one_cell_however_the_part_lies():
    lies = [(0, 0, 1), (12, 40 - 30j, 1), (-170, 500 + 400j, 1), (0, 0, 2)]
    results = [
        make_result(number, method="fpi", scenes=[scene], indications=[found])
        for number, (scene, found) in enumerate((on_a_blade(355 + 145j, *each) for each in lies), 1)
    ]
    assert [(each.key.view, each.cells) for each in cluster_maps(results)] == [
        (1, {(8, 1): {1, 2, 3}}),
        (2, {(8, 1): {4}}),
    ]


def test_every_figure_opens_just_the_parts_that_it_counts(page, booth):
    start, lot, ada = datetime(2020, 5, 4, 22).astimezone(), "Lot <7>&", booth.client("ada")
    results = []
    for n in range(12):
        scene, found = on_a_blade(355 + 145j if n % 2 else 130 + 120j, n, 3 * n)
        recipe = RecipeRef(part_number=f"PN-{n % 2}", revision="", procedure="", sha256="0" * 64)
        when = timestamp(start + timedelta(minutes=45 * n - 1))
        fields = {"scenes": [scene], "recipe": recipe, "lot": lot, "time": when, "part": f"night-{n % 10}"}
        results.append(
            booth.record([PLATE], [found] * (n % 3 == 0), others=["it is dark"] * (n == 4), **fields)
        )
    post_decision(ada, results[3], "reject")

    page.goto(f"{booth.url}/shift")
    page.get_by_label("Day", exact=True).fill("2020-05-04")
    page.get_by_role("combobox").select_option(label="from 22:00")
    page.get_by_role("button", name="Show", exact=True).click()
    expect(page.locator(".totals strong")).to_have_text(["10", "55.5%", "5", "1", "4", "1"])
    expect(page.locator("#pareto > a > span > b")).to_have_text(["Doubtful indication", "Unusable image"])
    page.locator("figure", has_text="PN-1").locator("a").click()
    expect(page.locator("[data-row] .id")).to_have_text(["night-9", "night-3"])
    page.go_back()
    page.get_by_role("link", name=lot).click()
    expect(page.locator("#parts strong")).to_have_text("10")

    for address in ("/shift?day=2020-05-04&start=22:00", "/shift?day=2020-05-05&part_number=PN-0", page.url):
        links = set(re.findall(r'href="([^"]*)" data-count="(\d+)"', ada.get(address).text))
        assert len(links) > 15
        for link, count in links:
            assert ada.get(html.unescape(link)).text.count('<a href="/parts/') == int(count), link
    assert "first-pass yield" in pypdfium2.PdfDocument(page.pdf())[0].get_textpage().get_text_range()


def test_the_front_pages_count_opens_the_held_parts_of_this_shift_alone(page, booth, cracked):
    booth.record([PLATE], [indication()], time=timestamp(datetime.now(UTC) - timedelta(days=2)))
    booth.record([PLATE], [indication()], part=cracked.part)
    page.goto(booth.url)
    held = page.locator("#shift-held strong").inner_text()
    page.locator("#shift-held").click()
    expect(page.locator("#count")).to_have_text(re.compile(f"^{held} part"))
    expect(page.locator("[data-row]", has_text=cracked.part)).to_have_count(1)


def test_a_part_numbers_counts_are_of_parts_and_not_of_runs(db):
    first, _, again = (pulls.enter(db, part, pulls.flaw(30)) for part in ("A", "B", "A"))
    pulls.rule(db, first, "reject")
    assert parts_of_recipe(db, "HX-1", 9, decided=False) == [again.sequence, 2]
    assert parts_of_recipe(db, "HX-1", 9, decided=True) == [first.sequence]


def test_a_long_lot_is_shown_by_the_day_and_says_what_it_leaves_out(db, mfl_model, monkeypatch):
    for hour in range(52):
        record(
            db,
            mfl_model,
            part=str(hour),
            lot="L",
            time=timestamp(datetime(2027, 1, 4) + timedelta(hours=hour)),
        )
    step, days = tally_of(db, LotScope("L"), Choice())[0].trend
    assert (step, [day.count for day in days]) == ("day", [24, 24, 4])
    monkeypatch.setattr("fluxglow.console.production.MOST_RUNS", 5)
    tally, cut_short = tally_of(db, LotScope("L"), Choice())
    assert (tally.parts, cut_short) == ([52, 51, 50, 49, 48], True)


def test_a_control_chart_warns_of_a_fade_that_the_check_still_passes():
    def brightness(values):
        made = {"id": "", "time": "", "model": "", "readings": None, "faults": []}
        checks = [
            SystemCheck(sequence=n, ratios={"brightness": [each]}, **made) for n, each in enumerate(values)
        ]
        (chart,) = control_charts(checks, SystemCheckConfig(panel="PANEL"))
        return chart

    steady = [0, *[0.98, 1.02] * 10]  # the baseline's own ratio is to the one before
    assert brightness(steady[:8]).limits is None
    chart = brightness([*steady, *[0.95] * 8, 0.85])
    assert chart.limits[:3] == pytest.approx((100 - 2.66 * 4, 100, 100 + 2.66 * 4), abs=0.01)
    assert chart.signals == {28: "below its mean 8 times in a row", 29: "below its control limit"}
    assert chart.tolerances == [65]
