"""No faulty scan passes, or is sized with confidence, and each is told its cause."""

import re
from dataclasses import replace

import cv2
import numpy as np
import pytest

from fluxglow.domain.frame import Frame
from fluxglow.methods.mfl import quality
from fluxglow.methods.mfl.health import health
from fluxglow_training.simulate.mfl import ZERO, Slot, render

FLAW = Slot(47, 44, 6, 0.6, 1.0)


def noise(deviation, shape=(96, 96)):
    return np.random.default_rng(5).normal(0, deviation, shape)


def put(field, where, value):
    field[where] = value
    return field


def frame(field):
    return Frame((field + ZERO).round().clip(0, 65535).astype(np.uint16))


def scan(slots=(), columns=96, seed=3):
    return render(np.random.default_rng(seed), slots, columns).astype(float) - ZERO


FAULTS = {
    "black": (lambda f: f * 0 - ZERO, "blank"),
    "flat": (lambda f: f * 0, "blank"),
    "half black": (lambda f: put(f, np.s_[48:], -ZERO), "sensor 48 (and 47 more) is railed"),
    "half flat": (lambda f: put(f, np.s_[:, 48:], 0), "dead"),
    "one sensor railed": (lambda f: put(f, 95, ZERO), "sensor 95 is railed"),
    "one sensor dead": (lambda f: put(f, 3, 0), "sensor 3 is dead"),
    "one sensor stuck for a while": (lambda f: put(f, np.s_[70, 5:20], 12), "sensor 70 is dead, stuck"),
    "one sensor all but dead": (lambda f: put(f, 7, noise(3, 96)), "sensor 7 is dead or weak"),
    "one sensor noisy": (lambda f: put(f, 7, noise(200, 96)), "sensor 7 is noisy"),
    "one sensor offset": (lambda f: put(f, 7, f[7] + 600), "sensor 7 reads"),
    "two sensors on one wire": (lambda f: put(f, 7, f[8]), "sensor 7 gives the same readings"),
    "a blank column": (lambda f: put(f, np.s_[:, 9], 0), "column is missing"),
    "a repeated column": (lambda f: put(f, np.s_[:, 9], f[:, 8]), "column is missing"),
    "many sensors out briefly": (lambda f: put(f, np.s_[20:76, 10:18], 0), "drop out together"),
    "a few out briefly, at the seam": (lambda f: put(f, np.s_[[94, 95, 0, 1], 10:16], 0), "drop out"),
    "some sensors held for a column": (lambda f: put(f, np.s_[:30, 9], f[:30, 8]), "drop out together"),
    "gain low": (lambda f: f * 0.8, "gain is too low"),
    "gain high": (lambda f: f * 1.3, "gain is too high"),
    "gain far too high": (lambda f: f * 3, "gain is too high"),
    "12-bit scale": (lambda f: (f + ZERO) / 16 - ZERO, "zero level"),
    "stretched": (lambda f: (f - f.min()) / np.ptp(f) * 65535 - ZERO, "stretched"),
    "8 bits saved as 16": (lambda f: (f / 256).round() * 256 + put(f * 0, (0, 0), 256), "too few bits"),
    "blurred": (lambda f: cv2.GaussianBlur(f, (0, 0), 1.5), "blurred"),
    "blurred round the tube": (lambda f: cv2.blur(f, (1, 3)), "blurred"),
    "short": (lambda f: f[:, :60], "at least 96 columns"),
    "fewer sensors": (lambda f: f[:64], "96 rows"),
    "loud noise": (lambda f: noise(3000), "interference"),
    "noise of the right strength": (lambda f: noise(33), "plain noise"),
}
SHOWS_NOTHING = ("black", "flat", "loud noise", "noise of the right strength")


@pytest.mark.parametrize("slots", [[], [FLAW]], ids=["sound", "flawed"])
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_is_reviewed_with_its_cause(mfl_pipeline, fault, slots):
    spoil, cause = FAULTS[fault]
    finding = mfl_pipeline.inspect_frame(frame(spoil(scan(slots))))
    assert finding.verdict in (("review", "fail") if slots else ("review",))
    assert cause in " ".join(finding.reasons)


@pytest.mark.parametrize("fault", [name for name in FAULTS if name not in SHOWS_NOTHING])
def test_a_deep_crack_is_reported_whatever_else_is_wrong(mfl_pipeline, fault):
    crack = Slot(36, 30, 6, 0.6, 1.7)
    finding = mfl_pipeline.inspect_frame(frame(FAULTS[fault][0](scan([crack]))))
    found = [each for each in finding.indications if abs(each.x_px - 36) < 4 and abs(each.y_px - 30) < 4]
    assert [each.verdict != "pass" for each in found] == [True]
    assert not found[0].certain or found[0].depth_mm == pytest.approx(1.7, abs=0.2)


@pytest.mark.parametrize("value", [0, 5000, -ZERO, ZERO])
@pytest.mark.parametrize("sensor", [3, 44, 95])
def test_a_dead_sensor_is_no_flaw_and_hides_none(mfl_pipeline, sensor, value):
    sound, cracked = (
        mfl_pipeline.inspect_frame(frame(put(scan(slots), sensor, value)))
        for slots in ([], [Slot(47, 44, 6, 0.6, 1.7)])
    )
    assert (sound.verdict, sound.indications) == ("review", [])
    assert [found.depth_percent for found in cracked.indications] == [pytest.approx(74, abs=8)]


@pytest.mark.parametrize("name", quality.FAULTS)
def test_a_statistic_that_is_nan_is_a_fault(mfl_pipeline, monkeypatch, name):
    def unmeasured(grid):
        seen = health(grid)
        return replace(seen, statistics=seen.statistics | {name: seen.statistics[name] * np.nan})

    monkeypatch.setattr(quality, "health", unmeasured)
    assert mfl_pipeline.inspect_frame(frame(scan())).verdict == "review"


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: put(f, np.s_[20, 1500:1700], noise(2, 200)), "sensor 20 is dead or weak"),
        (lambda f: put(f, np.s_[:, 1500:1700], f[:, 1500:1700] / 2), "gain is too low"),
        (lambda f: f + 300 * np.exp(-(((np.arange(2000) - 1500) / 150) ** 2)), "wall loss"),
    ],
)
def test_a_fault_in_part_of_a_long_scan(mfl_pipeline, spoil, cause):
    assert mfl_pipeline.inspect_frame(frame(scan(columns=2000))).verdict == "pass"
    finding = mfl_pipeline.inspect_frame(frame(spoil(scan(columns=2000))))
    assert finding.verdict == "review"
    assert cause in finding.reasons[0]
    assert re.search(r"columns? 1[3-7]\d\d", " ".join(finding.reasons))


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        ((scan() / 8 + 128).astype(np.uint8), "8-bit"),
        (np.random.default_rng(0).integers(0, 65535, (96, 96, 3), np.uint16), "RGB"),
        (put((scan() + ZERO).astype(np.float32), (4, 4), np.nan), "not finite"),
        ((scan() * 3e-3).astype(np.float32), "zero level"),
        (np.zeros((96, 130_000), np.uint16), "limits"),
    ],
)
def test_other_kinds_of_grid_are_refused(mfl_pipeline, pixels, cause):
    finding = mfl_pipeline.inspect_frame(Frame(pixels))
    assert finding.verdict == "review"
    assert cause in finding.reasons[0]


def test_a_clipped_signal_is_reported_and_may_go_through_the_wall(mfl_pipeline):
    field = scan([FLAW])
    finding = mfl_pipeline.inspect_frame(frame(field.clip(max=0.8 * field.max())))
    (found,) = finding.indications
    assert (bool(found.doubt), found.worst_depth_mm) == (True, 2.3)
    assert ("scan_clipped", "part") in {(cause.code, cause.blames) for cause in finding.causes}


def test_a_noisy_stretch_does_not_hide_a_flaw(mfl_pipeline):
    field = scan([FLAW], 384)
    field[:, 192:288] += noise(33)
    finding = mfl_pipeline.inspect_frame(frame(field))
    assert finding.verdict == "fail"
    assert "interference" in finding.reasons[-1]


def test_healthy_sound_wall_passes(mfl_pipeline):
    tiles = [scan(seed=seed) for seed in range(200)]
    assert {mfl_pipeline.inspect_frame(frame(tile)).verdict for tile in tiles} == {"pass"}
    # Joined, the sensors' offsets step, and each extreme reading comes several times.
    assert mfl_pipeline.inspect_frame(frame(np.hstack(tiles[:8] * 8))).verdict == "pass"


@pytest.mark.parametrize("name", ["mfl-weld", "kolektor"])
def test_real_images_of_other_things_are_refused(mfl_pipeline, reference_data, name):
    paths = sorted(p for p in reference_data(name).rglob("*") if p.suffix in (".png", ".jpg"))[:10]
    assert {mfl_pipeline.inspect_file(path).verdict for path in paths} == {"review"}
    for path in paths:  # and not for their size or format alone
        grey = cv2.resize(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), (96, 96)).astype(float)
        assert mfl_pipeline.inspect_frame(frame(4 * (grey - np.median(grey)))).verdict == "review"


def test_a_wider_probe_than_the_trained_one_never_passes_but_its_flaws_are_sized(mfl_pipeline):
    sound, flawed = (
        mfl_pipeline.inspect_frame(frame(np.vstack([scan(s), scan(seed=4)]))) for s in ([], [FLAW])
    )
    assert (sound.verdict, flawed.verdict) == ("review", "fail")
    assert "96 rows" in sound.reasons[0]
    assert flawed.indications[0].depth_mm == pytest.approx(FLAW.depth_mm, abs=0.1)


def test_a_railed_end_spoils_only_its_own_stretch(mfl_pipeline):
    field = scan([Slot(600, 44, 6, 0.6, 1.0)], 1000) + 60_000 * np.exp(-np.arange(1000) / 10)
    finding = mfl_pipeline.inspect_frame(frame(field))
    (found,) = finding.indications
    assert (finding.verdict, found.x_px, found.doubt) == ("fail", 600, None)
    assert found.depth_mm == pytest.approx(1.0, abs=0.1)
    causes = {cause.code: cause.parameters for cause in finding.causes}
    assert causes["scan_stretch_unread"] == {"first": 0, "last": 99}
    assert "sensor_railed" in causes


def test_thinning_too_gradual_for_any_one_sensor_to_show(mfl_pipeline):
    t = np.arange(-1500, 1500) / 600
    swell = -20 * t * np.exp((1 - t**2) / 2)  # under the noise, as 40% of the wall lost over 600 mm gives
    finding = mfl_pipeline.inspect_frame(frame(scan(columns=3000) + swell))
    assert [cause.code for cause in finding.causes] == ["field_swell"]


def test_a_scan_with_a_column_for_each_sensor_reads_the_same(mfl_pipeline):
    upright, turned = (mfl_pipeline.inspect_frame(frame(f)) for f in (scan([FLAW], 300), scan([FLAW], 300).T))
    assert turned.indications == upright.indications
    assert (turned.scenes[0].transposed, upright.scenes[0].transposed) == (True, False)
