import json

import cv2
import numpy as np
import pytest

from fluxglow.domain.errors import UnusableImageError
from fluxglow.imaging.target import measure_target

PITCH_PX = 40


def photograph(target, tilt=0.0, turn=17.0):
    """Drawn at twice the size, and seen from 3000 px away."""
    y, x = np.mgrid[:720, :880] / (2 * PITCH_PX) - 1
    inside = (x >= 0) & (x < 9) & (y >= 0) & (y < 7)
    ink = (
        (x // 1 + y // 1) % 2 == 0 if target == "checkerboard" else np.hypot(x % 1 - 0.5, y % 1 - 0.5) < 0.22
    )
    sheet = cv2.GaussianBlur(np.where(inside & ink, 30.0, 220.0), (0, 0), 1.5)
    pose = cv2.Rodrigues(np.radians([tilt, 0, 0]))[0] @ cv2.Rodrigues(np.radians([0, 0, turn]))[0]
    lens = np.array([[3000, 0, 320], [0, 3000, 270], [0, 0, 1]])
    view = lens @ np.column_stack([pose[:, :2], (0, 0, 3000)]) @ [[0.5, 0, -220], [0, 0.5, -180], [0, 0, 1]]
    seen = cv2.warpPerspective(sheet, view, (640, 540), borderValue=220)
    return (seen + np.random.default_rng(0).normal(0, 3, seen.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(("target", "marks"), [("checkerboard", 48), ("dot grid", 63)])
def test_scale_and_tilt_are_measured(target, marks):
    square, tilted = (measure_target(photograph(target, tilt), 2.0) for tilt in (0, 20))
    assert (square.target, square.marks) == (target, marks)
    assert square.mm_per_px == pytest.approx(2 / PITCH_PX, rel=0.002)
    assert square.spread < 0.005
    assert tilted.tilt_degrees == pytest.approx(20, abs=1)


def test_glowing_dots_in_a_16_bit_frame():
    glowing = np.dstack([(255 - photograph("dot grid", turn=45)) * np.uint16(gain) for gain in (5, 20, 2)])
    assert measure_target(glowing, 2.0).mm_per_px == pytest.approx(2 / PITCH_PX, rel=0.002)


def test_scattered_droplets_are_no_target():
    plate = np.zeros((300, 400), np.uint8)
    for centre in np.random.default_rng(1).integers(0, 400, (150, 2)).tolist():
        cv2.circle(plate, centre, 4, 200, cv2.FILLED)
    with pytest.raises(UnusableImageError, match="no checkerboard"):
        measure_target(plate, 1.0)


def test_the_command(cli, tmp_path):
    cv2.imwrite(image := tmp_path / "target.png", photograph("checkerboard", tilt=20))
    done = cli("scale", image, "--pitch", 2)
    assert done.stdout.startswith("mm_per_px = 0.051")
    assert "tilt of about 20 degrees" in done.stderr
    done = cli("scale", image, "--points", 10, 10, 310, 410, "--distance", 25, "--json")
    assert json.loads(done.stdout)["mm_per_px"] == 0.05
    assert cli("scale", image, "--distance", 25).returncode == 2
