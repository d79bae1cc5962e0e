"""The camera's set-up page, on libgphoto2's virtual camera."""

import cv2
from playwright.sync_api import expect

from tests.daemon.console.hands import log_in
from tests.daemon.console.support import PLATE, Booth
from tests.support.broker import free_port


def test_trial_shots_repeat_follow_the_focus_and_record_nothing(page, station, mfl_model, tmp_path):
    daemon = station(
        mfl_model, source={"kind": "camera", "virtual_dir": "frames"}, console={"port": free_port()}
    )

    def turn_ring(blur_px, light=1):
        scene = cv2.line(PLATE.copy(), (50, 50), (400, 300), 230, 3) * light
        # All of one size, since the virtual camera may be reading the last as the next replaces it.
        uncompressed = [cv2.IMWRITE_PNG_COMPRESSION, 0]
        cv2.imwrite(tmp_path / "scene.png", cv2.GaussianBlur(scene, (0, 0), blur_px), uncompressed)
        daemon.show(tmp_path / "scene.png")

    turn_ring(4, light=0)
    booth = Booth(daemon)
    wall = booth.client("wall")
    assert wall.post("/camera/shot", data={"csrf": wall.csrf}).status_code == 403
    log_in(page, booth)
    page.get_by_role("link", name="Camera").click()
    page.get_by_role("button", name="Start the").click()
    judgement = page.locator("#judgement")
    expect(judgement).to_contain_text("no mark to focus on")
    expect(page.locator("#magnified")).to_have_js_property("naturalWidth", 218)
    for blur_px, words in ((4, "Nothing to compare"), (0.5, "sharpest so far"), (4, "Softer than the best")):
        turn_ring(blur_px)
        expect(judgement).to_contain_text(words)
    page.get_by_role("button", name="Start afresh").click()
    expect(judgement).to_contain_text("Nothing to compare")
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Start the")).to_be_visible()
    assert daemon.results() == []
    page.evaluate("() => { Response.prototype.json = () => Promise.reject(new TypeError('cut off')); }")
    page.get_by_role("button", name="Start the").click()
    expect(page.get_by_text("The station does not answer.")).to_be_visible()


def test_a_folder_station_has_no_camera_page(booth):
    client = booth.client("ada")
    assert client.get("/camera").status_code == 404
    assert client.post("/camera/shot", data={"csrf": client.csrf}).status_code == 400
