"""The console of a real station, over HTTP."""

import re
from contextlib import closing
from datetime import date, timedelta

import numpy as np
import pytest
from prometheus_client.parser import text_string_to_metric_families

from fluxglow.connectors.mqtt.config import MqttConfig
from fluxglow.connectors.mqtt.faults import unreachable
from fluxglow.console.templating import STATIC
from fluxglow.domain.errors import UnusableImageError
from fluxglow.domain.scene import Landmark, Scene
from fluxglow.domain.text import keys_in_words
from fluxglow.imaging.decode import decode
from fluxglow.imaging.picture import png
from fluxglow.records.database import Database
from fluxglow.records.search import image_paths
from fluxglow.station.alarms import Alarms
from tests.daemon.console.support import PASSWORD, PLATE, indication, post_decision
from tests.support.broker import Subscriber, wait_for


@pytest.fixture(scope="module")
def ada(booth):
    return booth.client("ada")


@pytest.fixture(scope="module")
def anyone(booth):
    return booth.client()


def test_on_loopback_anyone_may_view(anyone, cracked):
    for path in ("/", "/review", "/search", "/check", "/login", f"/parts/{cracked.id}/record"):
        answer = anyone.get(path)
        assert answer.status_code == 200
        assert "default-src 'none'" in answer.headers["content-security-policy"]
    page = anyone.get(f"/parts/{cracked.sequence}").text
    assert "Log in to decide" in page
    assert all(found.rule[1:] in page for found in cracked.indications)


def test_a_decision_is_recorded_and_published(booth, ada, cracked):
    with closing(Subscriber(booth.broker.port)) as plant:
        answer = post_decision(ada, cracked, "reject", mark1="crack", note="seen twice", inspector="eve")
        assert answer.status_code == 303
        heard = plant.await_one("decision", result=cracked.id)
    assert [heard] == [each.model_dump(mode="json") for each in booth.decisions(cracked)]
    assert (heard["inspector"], heard["verdict"], heard["marks"][0]["crack"]) == (
        "ada",
        cracked.verdict,
        True,
    )
    record = ada.get(f"/parts/{cracked.id}/record").text
    assert all(text in record for text in ("REJECTED", "seen twice", cracked.model.sha256))
    assert "ada has rejected" in post_decision(ada, cracked, "reject").text


def test_a_decision_needs_a_login_its_token_and_this_site(booth, ada, anyone, cracked):
    path, form = f"/parts/{cracked.id}/decision", {"disposition": "reject", "csrf": ada.csrf}
    refused = [
        anyone.post(path, data=form),
        ada.post(path, data=form | {"csrf": "é"}),
        ada.post(path, data={"disposition": "reject"}),
        ada.post(path, data=form, headers={"Origin": "http://127.0.0.1:1"}),
        ada.post(path, data=form, headers={"Origin": "null"}),
        post_decision(booth.client("wall"), cracked, "reject"),
        anyone.post("/check", data={"uv": "1500"}),
        anyone.post("/login", data={"name": "ada", "password": "wrong"}),
    ]
    assert [answer.status_code for answer in refused] == [403] * len(refused)
    assert ada.post(f"/parts/{cracked.sequence}/decision", data=form).status_code == 404
    assert ada.post(path, data=form | {"note": "x" * 300_000}).status_code == 413
    assert ada.post(path, content=iter([b"a=b"])).status_code == 411
    assert booth.decisions(cracked) == []


def test_logging_out_ends_the_session_on_the_station(booth):
    client = booth.client("ada")
    cookies = dict(client.cookies)
    client.post("/logout", data={"csrf": client.csrf})
    client.cookies = cookies
    assert "Log out" not in client.get("/search").text


@pytest.mark.parametrize("target", ["//other.invalid", "/\\other.invalid", "https://other.invalid", "/\n"])
def test_a_login_leads_only_to_this_site(booth, target):
    answer = booth.client().post("/login", data={"name": "ada", "password": PASSWORD, "next": target})
    assert answer.headers["location"] == "/"
    assert "HttpOnly" in answer.headers["set-cookie"] and "SameSite=strict" in answer.headers["set-cookie"]


@pytest.mark.parametrize(
    ("host", "code"),
    [
        ("localhost:80", 200),
        ("[::1]:80", 200),
        ("other.invalid", 400),
        ("127.0.0.1.other.invalid", 400),
        ("", 400),
    ],
)
def test_only_its_own_names_reach_it(anyone, host, code):
    assert anyone.get("/search", headers={"Host": host}).status_code == code


@pytest.mark.parametrize(
    "path",
    [
        *(
            "/parts/nothing",
            f"/parts/{'9' * 30}",
            "/nothing",
            f"{STATIC}/%2e%2e/users.py",
            "/search?since=4/1/27",
        ),
        *("/search?until=9999-12-31", "/search?verdict=good", f"/search?before={2**70}", "/review?after=-1"),
        *(
            "/shift?day=yesterday",
            "/shift?day=2027-01-04&start=25:00",
            "/shift/parts?on=999999",
            "/check/charts",
        ),
        "/shift/parts?since=0001-01-01T00:00:00%2B09:00&until=2027-01-04T00:00:00Z",
        *(
            "{}/views/2.png",
            "{}/indications/0.png",
            "{}/views/1/detail.png?x=0&y=0&width=1&height=1&contrast=nan",
        ),
    ],
)
def test_a_bad_address_gets_a_refusal(anyone, cracked, path):
    answer = anyone.get(path.format(f"/parts/{cracked.id}"))
    assert answer.status_code in (400, 404)
    assert 'id="refusal"' in answer.text and not re.search("Input should|Not Found", answer.text)


def test_no_code_of_a_library_reaches_a_page(booth, anyone):
    with pytest.raises(UnusableImageError, match=r"cut short or damaged$"):
        decode(png(PLATE)[:20])
    earlier = booth.record(others=["no image: [Errno 5] Input/output error"])
    queue = f"/review?after={earlier.sequence - 1}"
    for path in (queue, "/search", f"/parts/{earlier.id}", f"/parts/{earlier.id}/record"):
        assert "Errno" not in anyone.get(path).text
    said = keys_in_words(
        "zones.0.limits.rounded_mm: must be greater than 0; give either box_px or polygon_px"
    )
    assert said == "zones 1, limits, rounded in mm: must be greater than 0; give either box or polygon"
    alarms = Alarms("line-1")
    alarms.report("broker", str(unreachable(MqttConfig(), ConnectionRefusedError(111, "Connection refused"))))
    assert "(Connection refused)" in alarms.message("broker")


@pytest.mark.parametrize(
    ("fields", "refusal"),
    [
        ({"mark1-length": "0"}, "above 0"),
        ({"mark1-length": "900"}, "more than the whole image"),
        ({"mark1-length": "four"}, "is not a number"),
        ({"mark1-length": "1,200"}, "two ways"),
        ({"mark1-depth": "9"}, "more than the wall"),
        ({"mark1": "not", "mark1-length": "4", "mark1-width": "1", "mark1-depth": "1"}, "mark it as a flaw"),
        ({"missed1": "1,2", "missed1-view": "1"}, "at least 2"),
        ({"missed1": "1,2 x", "missed1-view": "1"}, "Missed 1, points 2"),
        ({"note": "x" * 2001}, "at most 2000"),
    ],
)
def test_a_bad_form_names_its_fault(booth, ada, fields, refusal):
    result = booth.record(
        [PLATE], [indication()], method="mfl", scenes=[Scene(size_px=(512, 384), mm_per_px=0.25)]
    )
    answer = post_decision(ada, result, "reject", **{"mark1": "crack"} | fields)
    assert (answer.status_code, refusal in answer.text) == (400, True), answer.text
    assert booth.decisions(result) == []


def test_search_by_part_date_and_verdict(anyone, cracked):
    def finds(**query):
        return cracked.id in anyone.get("/search", params=query).text

    today, day = date.today(), timedelta(1)
    assert finds(
        part=f" {cracked.part[:-2].lower()}", verdict=cracked.verdict, since=today - day, until=today
    )
    assert not any(
        [finds(verdict="pass"), finds(part="%"), finds(since=today + day), finds(before=cracked.sequence)]
    )


def test_an_image_that_the_model_refused_gets_no_scale(booth, anyone):
    refused, early = booth.record([PLATE], others=["it is of another size"]), booth.record([PLATE])
    records = [anyone.get(f"/parts/{each.id}/record").text for each in (refused, early)]
    assert [" mm" in text.partition("<figcaption>")[2] for text in records] == [False, True]
    assert '"mmPerPx": null' in anyone.get(f"/parts/{refused.id}").text


@pytest.mark.parametrize(("kind", "rows"), [("pit", slice(7, 9)), ("thinning", slice(None))])
def test_a_flaw_at_a_support_shows_in_its_crop(booth, anyone, kind, rows):
    scan = np.resize(PLATE // 8, (16, 2000))
    scan[:, 1005:1020] += 100
    scan[rows, 990:1000] += 30
    support = Landmark(kind="support", x_px=1012, position_mm=1012)
    scene = Scene(size_px=(2000, 16), mm_per_px=1, wraps=True, landmarks=[support])
    result = booth.record([scan], [indication(995, 8, kind=kind)], method="mfl", scenes=[scene])
    crop = decode(anyone.get(f"/parts/{result.id}/indications/1.png").content).pixels[..., 0]
    middle, sound = crop[len(crop) // 2, 150:170].mean(), crop[len(crop) // 2, :80].mean()
    assert middle > sound + 60 and (kind == "thinning" or middle > 240)


def test_zoom_gives_every_pixel_and_contrast_brings_up_the_faint(anyone, cracked):
    def detail(contrast):
        box = {"x": 100, "y": 50, "width": 80, "height": 60, "contrast": contrast}
        return decode(anyone.get(f"/parts/{cracked.id}/views/1/detail.png", params=box).content).pixels

    whole = decode(anyone.get(f"/parts/{cracked.id}/views/1.png").content).pixels
    assert np.array_equal(detail(1), whole[50:110, 100:180])
    assert detail(8).mean() > 2 * detail(1).mean()


def test_a_part_whose_image_cannot_be_shown_says_why_and_can_be_decided(booth, ada):
    junk = booth.inspect(b"\x89PNG cut short")
    altered, lost = (booth.record([PLATE]) for _ in range(2))
    with closing(Database(booth.daemon.state)) as db:
        image_paths(db, altered)[1].write_bytes(png(PLATE + 1))
        image_paths(db, lost)[1].unlink()
    for result, cause in ((junk, "cut short"), (altered, "has been altered"), (lost, "is missing")):
        assert cause in ada.get(f"/parts/{result.id}").text.partition("No picture")[2]
        assert cause in ada.get(f"/parts/{result.id}/record").text
    queue = f"/review?after={junk.sequence - 1}"  # other tests may have filled its first page
    assert junk.id in ada.get(queue).text
    assert post_decision(ada, junk, "reject").status_code == 303
    assert junk.id not in ada.get(queue).text


def test_metrics_agree_with_the_records(booth, anyone, mfl_data):
    def scrape():
        families = text_string_to_metric_families(anyone.get("/metrics").text)
        samples = [sample for family in families for sample in family.samples]
        assert all(sample.labels.pop("station") == "line-1" for sample in samples)
        return {
            (sample.name.removeprefix("fluxglow_"), *sample.labels.values()): sample.value
            for sample in samples
        }

    cracked = booth.inspect(mfl_data / "scan000.png")
    count = sum(result.verdict == cracked.verdict for result in booth.daemon.results())
    wait_for(lambda: scrape()["results_total", cracked.verdict] == count)
    values = wait_for(lambda: (now := scrape())["ready",] == now["broker_connected",] == 1 and now)
    assert values["system_check", "off"] == 1
    assert values["review_queue",] == len(booth.daemon.query("SELECT * FROM review_queue"))
    assert values["measure_low", "noise"] < values["measure_high", "noise"] and values["measure", "noise"] > 0
    assert values["causes_total", cracked.causes[0].code] > 0 and values["parts", "rejected"] > 0
    assert values["stage_seconds", "inspect"] > 0
