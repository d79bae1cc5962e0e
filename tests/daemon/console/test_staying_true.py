"""An open page follows the records and the login, and a lost reply misleads nobody. In Chromium."""

import re

from playwright.sync_api import expect

from tests.daemon.console.hands import decide, open_part, press
from tests.daemon.console.support import PLATE, indication, post_decision


def refresh(page):
    page.clock.run_for(2000)


def test_every_open_page_follows_a_disposition(page, booth):
    bo = booth.client("bo")
    places = {
        "/search?part={0.part}": "[data-row]",
        "/parts/{0.id}/record": "dl",
        "/parts/{0.id}": "#history",
    }
    for path, selector in places.items():
        result = booth.record([PLATE])
        page.goto(booth.url + path.format(result))
        expect(page.locator(selector)).not_to_contain_text("REJECTED")
        post_decision(bo, result, "reject")
        refresh(page)
        expect(page.locator(selector)).to_contain_text("REJECTED")
        expect(page.locator("main")).not_to_contain_text("ACCEPTED")


def test_a_list_marks_earlier_runs_and_shows_the_numbers_that_reasons_cite(page, booth):
    first = booth.record([PLATE], [indication()])
    second = booth.record([PLATE], part=first.part)
    page.goto(f"{booth.url}/search?part={first.part}")
    latest, earlier = page.locator("[data-row]").all()
    expect(latest).to_contain_text(
        re.compile(f"Result {first.sequence} of this part.*Result {second.sequence}", re.S)
    )
    expect(earlier).to_contain_text(
        re.compile(f"Superseded by result {second.sequence}.*Result {first.sequence}", re.S)
    )
    page.get_by_label("result no.").fill(str(first.sequence))
    page.get_by_role("button", name="Search").click()
    expect(page).to_have_url(re.compile(first.id))


def test_a_page_says_that_its_login_has_ended_and_sends_nothing(page, booth, cracked):
    for path in (f"/parts/{cracked.id}", "/review/passes"):  # the second has nothing of its own to follow
        client = booth.client("ada")
        page.context.add_cookies(
            [{"name": k, "value": v, "url": booth.url} for k, v in client.cookies.items()]
        )
        page.goto(booth.url + path)
        client.post("/logout", data={"csrf": client.csrf})
        refresh(page)
        expect(page.locator("#ended")).to_be_visible()
        expect(page.locator("header")).not_to_contain_text("ada")
        expect(page.locator("#login a")).to_have_attribute("href", f"/login?next={path}")
        expect(page.locator("button[value=accept]:not([inert])")).to_have_count(0)


def test_a_decision_whose_reply_was_lost_is_known_to_be_recorded(page, booth):
    def reject_with_no_reply():
        open_part(page, booth, result := booth.record([PLATE], [indication()]))
        press(page, "c")
        page.route("**/decision", lambda route: (route.fetch(max_redirects=0), route.abort()), times=1)
        page.get_by_role("button", name="Reject").click()
        expect(page.locator(".decision [role=alert]")).to_contain_text("may or may not")
        return result

    reloaded = reject_with_no_reply()
    page.reload()
    expect(page.get_by_text("Your decision was recorded")).to_be_visible()
    expect(page.locator(".restored")).to_be_hidden()

    repeated = reject_with_no_reply()
    decide(page, "Reject")
    expect(page).to_have_url(re.compile(f"decided={repeated.id}"))
    assert len(booth.decisions(reloaded)) == len(booth.decisions(repeated)) == 1


def test_a_decision_that_never_arrived_is_still_called_unrecorded(page, booth, cracked):
    open_part(page, booth, cracked)
    press(page, "c")
    page.route("**/decision", lambda route: route.abort())
    page.get_by_role("button", name="Reject").click()
    expect(page.locator(".decision [role=alert]")).to_contain_text("may or may not")
    page.reload()
    expect(page.locator(".restored")).to_be_visible()
    expect(page.locator(".arrived")).to_be_hidden()
