import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from fluxglow.methods.mfl import features
from fluxglow.methods.mfl.locate import find_peaks, flaw_response, rows_apart
from fluxglow.methods.mfl.settings import Detection, Signature, Texture
from fluxglow_training.simulate.mfl import ZERO, Slot, render

SIGNATURE = Signature(order=1, sign=1, scale_px=1.7, half_columns=21, half_rows=30)
DETECTION = Detection(threshold=60, echo=0.04, echo_columns=10, swell=100, shapes=[], leftover=0)
slots = st.builds(
    Slot, st.floats(30, 65), st.floats(0, 96), st.floats(2, 10), st.floats(0.2, 1.5), st.floats(0.35, 1.85)
)
seeded = settings(derandomize=True, deadline=None, max_examples=30)


def scan(slot):
    return render(np.random.default_rng(0), [slot]).astype(np.float32) - ZERO


def measured(field):
    (peak,) = find_peaks(flaw_response(field, SIGNATURE), SIGNATURE, DETECTION)
    return peak, features.measure(field, peak, SIGNATURE, Texture(span=20_000, levels=64), 33).features


def signal(field):
    return measured(field)[1][features.SIGNAL_COLUMNS]


@seeded
@given(slots)
def test_one_slot_gives_one_peak_at_its_centre(slot):
    peak, row = measured(scan(slot))
    assert abs(peak.x - slot.x_px) < 0.3
    assert abs(rows_apart(peak.y, slot.y_px, 96)) < 0.5
    assert row.shape == (len(features.NAMES),)
    assert np.isfinite(row).all()


@seeded
@given(slots, st.integers(1, 95), st.integers(0, 50))
def test_features_do_not_depend_on_where_the_flaw_is(slot, turn, lead):
    field = scan(slot)
    moved = np.pad(np.roll(field, turn, axis=0), ((0, 0), (lead, 0)), mode="edge")
    np.testing.assert_allclose(measured(moved)[1], measured(field)[1], rtol=1e-4, atol=1e-5)


@seeded
@given(slots)
def test_signal_features_ignore_sensor_offsets_a_slope_and_mirroring(slot):
    field = scan(slot)
    offsets = np.random.default_rng(1).integers(-300, 300, (96, 1))
    for changed in (field + offsets + 2 * np.arange(96), field[::-1], -field[:, ::-1]):
        np.testing.assert_allclose(signal(changed.astype(np.float32)), signal(field), atol=1e-3)


@seeded
@given(slots, st.floats(0.5, 1))
def test_gain_moves_the_amplitude_and_not_the_shape(slot, gain):
    change = signal(scan(slot) * np.float32(gain)) - signal(scan(slot))
    np.testing.assert_allclose(change, [np.log(gain), *[0] * len(features.BANDS)], atol=1e-4)
