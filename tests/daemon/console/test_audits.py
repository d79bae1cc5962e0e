"""Blind audits, missed cracks and certification, on a real station."""

import hashlib
import json
import re
from contextlib import closing, contextmanager, nullcontext
from datetime import date, timedelta

import pytest
from playwright.sync_api import expect

from fluxglow.console.users import add_user, certify_user, knows_password
from fluxglow.domain.decision import Proposal
from fluxglow.domain.errors import RefusedError
from fluxglow.records import decisions
from fluxglow.records.database import Database
from fluxglow.records.users import FILE, read_users
from tests.daemon.console.hands import decide, open_part, press
from tests.daemon.console.support import PASSWORD, Booth, post_decision
from tests.stateful import picture, read_scans
from tests.support.broker import free_port, wait_for
from tests.support.station import Daemon

RECIPES = {"ALL": "[audit]\nshare = 1\n", "NONE": ""}


@contextmanager
def auditing(folder, mfl_model):
    (folder / "recipes").mkdir()
    for name, rest in RECIPES.items():
        (folder / "recipes" / f"{name}.toml").write_text(f'part_number = "{name}"\n{rest}')
    daemon = Daemon(
        folder, mfl_model, None, station={"recipes_dir": "recipes"}, console={"port": free_port()}
    )
    try:
        yield Booth(daemon)
    finally:
        daemon.kill()
    assert "Traceback" not in daemon.log, daemon.log


@pytest.fixture(scope="module")
def shared(tmp_path_factory, mfl_model):
    with auditing(tmp_path_factory.mktemp("audits"), mfl_model) as made:
        yield made


@pytest.fixture
def booth(request, tmp_path, mfl_model):
    own = hasattr(request, "param")
    with auditing(tmp_path, mfl_model) if own else nullcontext(request.getfixturevalue("shared")) as made:
        yield made


on_its_own_station = pytest.mark.parametrize("booth", ["own"], indirect=True)  # for a test that counts parts


def run(booth, name, image):
    return booth.daemon.inspect(name, image)


def disposition(booth, result):
    return booth.daemon.query("SELECT disposition FROM runs WHERE sequence = ?", result.sequence)[0][0]


def send(booth, cli, *words):
    return cli("send", "--config", booth.daemon.config, *words).stdout


@on_its_own_station
def test_a_drawn_pass_looks_like_a_doubted_part_until_it_has_been_searched(booth, page, sound_scan):
    scans = read_scans(sound_scan, sound_scan)
    drawn, doubted = run(booth, "ALL/SN-1", sound_scan), run(booth, "ALL/SN-2", picture("swell", scans, 1))
    assert [cause.code for cause in drawn.causes] == ["blind_look"] and len(doubted.causes) > 1
    ada = booth.client("ada")

    def anonymous(text):
        return re.sub(r"[0-9a-f-]{36,}|\d+", "", text)

    for address in ("", "/standing", "/record"):
        pages = [anonymous(ada.get(f"/parts/{each.id}{address}").text) for each in (drawn, doubted)]
        assert pages[0] == pages[1] and "audit" not in pages[0].lower()
    for address in ("/", "/review", "/review?order=deepest", "/search"):
        rows = re.findall(r'<a href="/parts/.*?</a>', anonymous(ada.get(address).text), re.DOTALL)
        assert len(rows) == 2 and rows[0] == rows[1]
    assert "SN-1" not in ada.get("/review/passes").text
    crops = [ada.get(f"/parts/{each.id}/indications/1.png").status_code for each in (drawn, doubted)]
    assert doubted.indications and crops == [404, 404]

    def counted():
        return dict(re.findall(r'causes_total{code="(\w+)".* (\d+)', ada.get("/metrics").text))

    assert counted() == {"blind_look": "2"}

    assert "search the whole part" in post_decision(ada, drawn, "accept").text
    open_part(page, booth, doubted)
    press(page, "w")
    decide(page, "Accept")
    expect(page.locator("main")).to_contain_text(doubted.reasons[0][1:])
    assert disposition(booth, doubted) == "held" and doubted.causes[0].code in counted()
    page.clock.run_for(2000)
    press(page, *["n"] * len(doubted.indications))
    page.get_by_label("Note").fill("a support plate")
    decide(page, "Accept")
    expect(page.locator("h1")).to_contain_text("SN-1")
    page.clock.run_for(2000)
    press(page, "w")
    decide(page, "Accept")
    assert [disposition(booth, each) for each in (drawn, doubted)] == ["accepted"] * 2
    assert [(each.outcome, each.blind) for each in booth.decisions(doubted)] == [
        ("first look", True),
        ("accepted", False),
    ]


def test_a_draw_is_not_escaped_by_another_run_or_name_or_recipe(booth, cli, sound_scan):
    recipe = booth.daemon.folder / "recipes" / "LATER.toml"
    recipe.write_text(f'part_number = "LATER"\n{RECIPES["ALL"]}')
    send(booth, cli, "reload")
    first = run(booth, "LATER/SN-3", sound_scan)
    assert post_decision(booth.client("ada"), first, "pull_again").status_code == 303
    recipe.write_text('part_number = "LATER"\n')
    send(booth, cli, "reload")
    run(booth, "LATER/SN-3", b"no picture")
    again = [run(booth, f"LATER/{name}", sound_scan) for name in ("sn-3", "SN-3 (2)", "SN-4")]
    assert [each.verdict for each in again] == ["review", "review", "pass"]


@on_its_own_station
def test_a_missed_crack_raises_an_alarm_that_names_the_parts_at_risk(booth, cli, sound_scan):
    ada, daemon = booth.client("ada"), booth.daemon
    dropped, _released = (run(booth, f"NONE/SN-{n}", sound_scan) for n in (50, 51))
    post_decision(ada, dropped, "reject", note="dropped on the floor")
    assert daemon.records("agreement").returncode == 0
    missed = run(booth, "ALL/SN-52", sound_scan)
    post_decision(ada, missed, "reject", **{"missed1": "5,5 9,9", "missed1-view": "1"})
    wait_for(lambda: re.search("missed_crack: .*SN-52.* at risk, such as SN-51", daemon.log))
    report = daemon.records("agreement")
    assert (
        report.returncode == 1 and "At risk: SN-51 of NONE" in report.stdout and "SN-50" not in report.stdout
    )
    assert re.search(r"inspector found a flaw: 1 of \d", report.stdout)
    assert "SN-51" in ada.get("/agreement").text
    answer = {"results": missed.id, "reason": "all inspected again"}
    assert ada.post("/agreement", data=answer | {"csrf": ada.csrf}).status_code == 403
    certify_user(daemon.state, "bo", 3, None)
    bo = booth.client("bo")
    assert bo.post("/agreement", data=answer | {"csrf": bo.csrf}).status_code == 303
    wait_for(lambda: "alarm missed_crack is over" in daemon.log)
    assert "Answered by bo" in bo.get("/agreement").text


@pytest.mark.parametrize("word", ["accept", "pull_again"])
def test_a_crack_that_is_drawn_in_a_blind_look_is_a_miss_and_outlasts_another_run(
    booth, cli, sound_scan, word
):
    recipe = booth.daemon.folder / "recipes" / f"{word}.toml"
    recipe.write_text(f'part_number = "{word}"\n{RECIPES["ALL"]}')
    send(booth, cli, "reload")
    first = run(booth, f"{word}/SN-55", sound_scan)
    drawn = {"missed1": "5,5 9,9", "missed1-view": "1", "no_other_cracks": "on"}
    assert post_decision(booth.client("ada"), first, word, **drawn).status_code == 303
    assert (first.sequence,) in booth.daemon.query("SELECT sequence FROM misses")
    recipe.write_text(f'part_number = "{word}"\n')
    send(booth, cli, "reload")
    assert "undecided_before" in [cause.code for cause in run(booth, f"{word}/SN-55", sound_scan).causes]


def test_a_certification_is_kept_with_a_decision_and_a_lapsed_one_decides_nothing(booth, cli, sound_scan):
    daemon, today = booth.daemon, date.today()
    add_user(daemon.state, "Cy", PASSWORD, level=2, expires=today + timedelta(1))
    result = run(booth, "NONE/SN-60", b"no picture at all")
    assert post_decision(booth.client("cy"), result, "reject").status_code == 303
    assert str(booth.decisions(result)[0].certification) == f"Level 2, certified until {today + timedelta(1)}"
    cli("users", "certify", "--config", daemon.config, "cy", "--expires", today - timedelta(1))
    cy = booth.client("cy")
    assert "certification ran out" in cy.get(f"/parts/{result.id}").text
    for address in (f"/parts/{result.id}/decision", "/review/passes", "/check/clear", "/agreement"):
        assert cy.post(address, data={"csrf": cy.csrf, "disposition": "accept"}).status_code == 403
    assert "certification ran out" in send(booth, cli, "clear", "operator=CY", "reason=seen", "results=1")
    assert "certification ran out" in send(booth, cli, "readings", "operator=Cy\u200b")
    with closing(Database(daemon.state, write=True)) as db, pytest.raises(RefusedError, match="ran out"):
        decisions.decide(db, Proposal(result=result.id, inspector="cy", disposition="reject", marks=[]))


def test_a_password_is_checked_at_the_cost_that_it_was_stored_with(tmp_path):
    def stored(name, n, p, **cost):
        hashed = hashlib.scrypt(PASSWORD.encode(), salt=b"s", n=n, r=8, p=p, dklen=32).hex()
        return {"name": name, "view_only": False, "salt": "s", "scrypt": hashed, **cost}

    users = [stored("released", 1 << 14, 5), stored("cheap", 16, 1, cost={"n": 16, "r": 8, "p": 1})]
    (tmp_path / FILE).write_text(json.dumps(users))
    assert [knows_password(user, PASSWORD) for user in read_users(tmp_path).values()] == [True, True]


def test_the_lot_page_takes_a_pasted_list(booth, sound_scan):
    booth.daemon.drop("NONE/SN-70.json", b'{"lot": "7/A&B"}')
    run(booth, "NONE/SN-70", sound_scan)
    anyone = booth.client()
    link = re.search(r'href="(/lots/record.*?)"', anyone.get("/lots").text)[1]
    assert "1 part: 1 accepted" in anyone.get(link).text
    pasted = anyone.post(
        "/lots/record", data={"lot": "7/a&b", "serials": "Serial\tNote\r\nSN-70\t\r\nSN-71\tx"}
    )
    assert "1 more missing" in pasted.text
