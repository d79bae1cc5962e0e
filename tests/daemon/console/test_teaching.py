"""A Level 3 teaches a part number in the browser, with no shell and no editor."""

import io
import json
import os
import re
import tomllib
import zipfile
from contextlib import closing, suppress
from dataclasses import replace

import cv2
import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from fluxglow.console import users
from fluxglow.imaging.picture import png
from fluxglow.teaching.outline import mask_of, offered_outline
from fluxglow_training.simulate import carousel
from tests.daemon.console.hands import decide as press_button
from tests.daemon.console.support import PASSWORD, Booth, post_decision
from tests.support.broker import free_port, wait_for
from tests.support.station import Daemon

LINE = carousel.CarouselLine(views=2, size=(512, 340), distractors=2)
TAUGHT = "state/part-numbers"


@pytest.fixture
def booth(tmp_path, mfl_model):
    """A new penetrant station with no model and no part number, at which ada is the Level 3."""
    own = {"model": None, "recipes_dir": TAUGHT, "accept_simulated": False, "without_system_check": True}
    (tmp_path / TAUGHT).mkdir(parents=True)
    daemon = Daemon(tmp_path, mfl_model, None, station=own, console={"port": free_port()})
    try:
        booth = Booth(daemon)
        users.add_user(daemon.state, "ada", PASSWORD, level=3)
        yield booth
    finally:
        daemon.kill()
    assert "Traceback" not in daemon.log, daemon.log


def run_parts(booth, serials, *, decided=True):
    """Those with odd numbers are cracked, and those from 100 on are second takes of those from 0 on.

    The inspector searches each, and draws what was not found."""
    before, truths = len(booth.daemon.results()), {}
    for serial in serials:
        rng = np.random.default_rng([31, serial % 100])
        specimen = carousel.make_specimen(rng, carousel.design_of(1), LINE, cracks=3 * (serial % 2))
        for view in (1, 2):
            shot = carousel.photograph(rng, specimen, LINE, view)
            shot.plate.pixels[0, 0] ^= serial // 100
            truths[f"SN-{serial}", view] = shot.plate.mask
            booth.daemon.drop(f"PN 1/SN-{serial}_{view}.png", png(shot.plate.pixels))
    results = booth.daemon.await_results(before + len(serials))[before:]
    with closing(booth.client("bo")) as inspector:
        for result in results if decided else ():
            form = decision_form(result, truths)
            word = "reject" if truths[result.part, 1].any() else "accept"
            answer = post_decision(inspector, result, word, **form)
            assert answer.status_code == 303, re.findall('role="alert".*', answer.text)
    return results


def decision_form(result, truths):
    form, drawn = {"no_other_cracks": "on", "shown": "1 2", "note": "searched"}, 0
    for number, found in enumerate(result.indications, 1):
        x, y, width, height = found.box_px
        on_a_crack = truths[result.part, found.view][y : y + height, x : x + width].any()
        form[f"mark{number}"] = "crack" if on_a_crack else "not"
    for view in (1, 2):
        mask = truths[result.part, view].view(np.uint8)
        for ring in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE)[0]:
            drawn += 1
            form[f"missed{drawn}"] = " ".join(f"{x},{y}" for x, y in ring[::3, 0])
            form[f"missed{drawn}-view"] = view
    return form


def tap(page, *points):
    at = "(svg, [x, y]) => new DOMPoint(x + 0.5, y + 0.5).matrixTransform(svg.getScreenCTM()).toJSON()"
    for point in points:
        found = page.locator(".board svg").evaluate(at, list(point))
        page.mouse.click(found["x"], found["y"])


def click(page, name):
    page.get_by_role("button", name=name).click()


def name_it(page, booth):
    page.goto(f"{booth.url}/")
    page.get_by_role("link", name="Part numbers").click()
    page.get_by_label("Part number", exact=True).fill("PN 1")
    page.get_by_label("Views").fill("2")
    press_button(page, "Add it")
    expect(page.locator("#standing")).to_contain_text("Collecting")


def set_scale(page, view):
    page.get_by_role("link", name=re.compile(f"^View {view}")).click()
    click(page, "Mark two points")
    tap(page, (50, 20), (450, 20))
    page.get_by_label("Their distance").fill(f"{400 * LINE.scales[view - 1]:g}".replace(".", ","))


def await_job(page, booth, section):
    """At the station's own priority, where that is allowed: at the lowest, other tests starve it."""
    station = psutil.Process(booth.daemon.process.pid)
    while "Running" in " ".join(page.locator(f"{section} > p").all_inner_texts()):
        with suppress(psutil.Error, OSError):
            for thread in [each for child in station.children(recursive=True) for each in child.threads()]:
                os.setpriority(os.PRIO_PROCESS, thread.id, station.nice())
        page.wait_for_timeout(250)


def run_trial(page, booth, cracks):
    """The plan asks little, since so few parts make a poor model."""
    plan = {"so many cracks": cracks, "so many sound parts": 3, "wrong passes": 6, "Good parts held": 100}
    for label, value in plan.items():
        page.get_by_label(label).fill(str(value))
    press_button(page, "Run the trial")
    await_job(page, booth, "#trying")


def recipe_of(booth):
    return tomllib.loads((booth.daemon.folder / TAUGHT / "PN-1.toml").read_text())


def test_from_the_first_picture_to_automatic_acceptance(page, booth):
    name_it(page, booth)
    first = run_parts(booth, range(8))
    assert {(each.verdict, each.causes[0].code) for each in first} == {("review", "no_model")}
    expect(page.locator("#collected")).to_contain_text("4 sound and 4 cracked can be learnt from")
    page.get_by_label("Not relevant up to").fill("0.2")
    page.get_by_label("Longest linear").fill("0.6")
    page.get_by_label("Largest rounded").fill("1")
    press_button(page, "Save the limits")
    for view in (1, 2):
        set_scale(page, view)
        expect(page.locator("polygon.ring").first).to_be_visible()
        press_button(page, f"Save view {view}")

    page.get_by_label("Without the pretrained").check()
    press_button(page, "Train on this station")
    await_job(page, booth, "#training")
    assert "Done" in page.locator("#training > p").first.text_content()
    expect(page.locator(".maps img")).to_have_count(2)
    press_button(page, "Use the trained model")
    expect(page.locator("#standing")).to_contain_text("Not qualified")
    press_button(page, "Map the coverage")
    await_job(page, booth, "#training")
    expect(page.locator(".maps figcaption").last).to_have_text("Coverage of view 2, at revision 5")

    assisted = run_parts(booth, range(12, 18))
    assert "pass" not in {each.verdict for each in assisted}
    assert [scene.mm_per_px for scene in assisted[0].scenes] == pytest.approx(LINE.scales, rel=0.01)
    run_trial(page, booth, cracks=4)
    told = " ".join(page.locator("#trying").text_content().split())
    assert "12 images of 6 specimens" in told and "Met its plan" in told, told
    assert run_parts(booth, [20], decided=False)[0].verdict != "pass"  # nobody has signed

    page.get_by_role("link", name="Sign").click()
    page.get_by_label("Your password").fill(PASSWORD)
    press_button(page, "Sign as ada")
    expect(page.locator("#standing")).to_contain_text("Qualified")
    passed = [
        each for each in run_parts(booth, [100, 102, 104, 106], decided=False) if each.verdict == "pass"
    ]
    assert passed and all(each.qualification.approver == "ada" for each in passed)

    signed = recipe_of(booth)
    page.get_by_label("Longest linear").fill("5")
    press_button(page, "Save the limits")
    expect(page.locator("#standing")).to_contain_text("Not qualified")
    press_button(page, f"Go back to {signed['revision']}")
    expect(page.locator("#standing")).to_contain_text("Qualified")
    assert recipe_of(booth) == signed
    (failed,) = run_parts(booth, [113], decided=False)
    run_trial(page, booth, cracks=29)
    expect(page.locator("#trying")).to_contain_text(
        re.compile(r"NOT MET +Physical flaws \(at least 29\): \d")
    )
    assert page.locator("#collected").get_by_role("link", name=failed.part).count() == (
        failed.verdict == "fail"
    )
    expect(page.locator("#standing")).to_contain_text("Not qualified")


def test_what_is_drawn_becomes_the_recipe_and_the_data_set(page, booth):
    name_it(page, booth)
    run_parts(booth, range(2))
    page.locator("#collected").get_by_role("link", name="2 parts").click()
    expect(page.locator("[data-row]")).to_have_count(2)
    page.go_back()
    set_scale(page, 1)
    click(page, "Draw it anew")
    tap(page, (100, 100), (400, 100), (400, 240), (100, 240))
    click(page, "Finish the shape")
    click(page, "Add a zone with limits")
    tap(page, (110, 110), (200, 110), (200, 200))
    click(page, "Finish the shape")
    page.get_by_label("Zone", exact=True).fill('root "A" <b>')
    page.get_by_label("Longest linear").fill("many")
    click(page, "Save view 1")
    expect(page.get_by_role("alert").filter(has_text="not a number")).to_be_visible()
    page.get_by_label("Longest linear").fill("0,8")  # nothing that was drawn has been lost
    press_button(page, "Save view 1")
    (zone,) = recipe_of(booth)["zones"]
    assert (zone["name"], zone["view"], zone["limits"]) == ('root "A" <b>', 1, {"linear_mm": 0.8})
    np.testing.assert_allclose(zone["polygon_px"], [(110, 110), (200, 110), (200, 200)], atol=1)

    press_button(page, "Make a data set")
    await_job(page, booth, "#training")
    expect(page.locator("#training")).to_contain_text("view 2 of PN 1 has no scale")
    set_scale(page, 2)
    click(page, "It fills the frame")
    press_button(page, "Save view 2")
    press_button(page, "Make a data set")
    await_job(page, booth, "#training")
    expect(page.get_by_role("link", name="Download the data set")).to_be_visible()
    with zipfile.ZipFile(io.BytesIO(booth.client("bo").get("/teach/PN-1/dataset.zip").content)) as data:
        facts = tomllib.loads(data.read("parts/dataset.toml").decode())
        assert facts["mm_per_px"] == pytest.approx(LINE.scales, rel=0.01)
        assert [name for name in data.namelist() if "part-" in name] == ["parts/masks/part-1.png"]

    page.locator("[type=file]").set_input_files({"name": "a.model", "mimeType": "", "buffer": b"no model"})
    click(page, "Upload and use it")
    expect(page.get_by_role("alert").filter(has_text="Nothing was changed")).to_be_visible()
    assert recipe_of(booth)["model"] == "none"
    assert not list((booth.daemon.folder / TAUGHT).rglob("*.model"))


@pytest.mark.parametrize("basket", [False, True])
def test_the_outline_that_is_offered_is_the_parts(basket):
    line, rng = replace(LINE, basket=basket), np.random.default_rng(77)
    shot = carousel.photograph(rng, carousel.make_specimen(rng, carousel.design_of(4), line), line)
    offered = mask_of(offered_outline(shot.plate.pixels), shot.part_mask.shape) > 0
    assert (offered & shot.part_mask).sum() > 0.9 * (offered | shot.part_mask).sum()


def test_only_a_level_3_changes_a_part_number_and_never_over_anothers_change(booth, fpi_model):
    def post(client, path, **form):
        return client.post(f"/teach{path}", data={"csrf": client.csrf, "views": 1} | form)

    ada, bo = booth.client("ada"), booth.client("bo")
    assert post(bo, "", part_number="../A").status_code == 403
    assert post(ada, "", part_number="../A").headers["location"] == "/teach/A"
    assert "has a recipe already" in post(ada, "", part_number="../a ").text
    for path in ("limits", "back", "train", "use", "qualify", "stop", "views/1"):
        assert post(bo, f"/A/{path}", seen=1).status_code == 403
    assert post(ada, "/A/limits", seen=1, linear_mm=1).status_code == 303
    assert "changed since you opened" in post(ada, "/A/limits", seen=1, linear_mm=9).text
    assert "as it was already" in post(ada, "/A/limits", seen=2, linear_mm="1,0").text

    def upload(client, model):
        return client.post("/teach/A/model", content=model, headers={"X-CSRF": client.csrf, "X-Seen": "2"})

    assert "simulated" in upload(ada, fpi_model.read_bytes()).text
    with zipfile.ZipFile(fpi_model) as old, zipfile.ZipFile(as_if_real := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(rb'"simulated": ?true', b'"simulated":false', old.read(name)))
    assert [upload(client, as_if_real.getvalue()).status_code for client in (bo, ada)] == [403, 303]
    wait_for(lambda: "Not qualified" in bo.get("/teach").text)
    revisions = sorted((booth.daemon.folder / TAUGHT / "A.teaching").glob("revision-*"))
    assert [json.loads(path.read_text())["by"] for path in revisions] == ["ada"] * 3
    assert booth.daemon.records("backup", backup := booth.daemon.folder / "backup").returncode == 0
    assert len(list(backup.glob("part-numbers/A.teaching/*"))) == 4
