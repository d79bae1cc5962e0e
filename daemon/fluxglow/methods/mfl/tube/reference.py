"""A drawn tube, by which a model shows that this version reads a scan as the one that trained it did."""

import numpy as np

from fluxglow.domain.frame import Frame
from fluxglow.methods.mfl.tube.calibration import calibrate_scan
from fluxglow.methods.mfl.tube.scan import Floats, prepare
from fluxglow.methods.mfl.tube.separation import patterns_of, separate
from fluxglow.methods.mfl.tube.settings import Background, Probe, Template

_COLUMNS = 2400
_PROBE = Probe(
    sensors=16,
    wraps=True,
    mm_per_column=0.25,
    mm_per_sensor=2,
    wall_mm=2,
    polarity=1,
    start_sign=-1,
    end_height=20_000,
    noise=20,
)


def _lobes(columns: Floats, width: float) -> Floats:
    """High and then low, as metal loss reads."""
    return np.asarray(-columns / width / (1 + (columns / width) ** 2) ** 2)


def _drawn() -> Frame:
    """Pulled a tenth fast at four fifths of the gain: two ends, a support with a pit at it, and thinning."""
    along, sensors = 1.1 * np.arange(_COLUMNS), np.arange(_PROBE.sensors)[:, None]
    ring = 20_000 * (np.exp(-np.abs(along - 2560) / 10) - np.exp(-np.abs(along - 80) / 10))
    ring += 3000 * _lobes(along - 1900, 60) - sum(5000 * _lobes(along - at, 30) for at in (500, 1200))
    pit = 6000 * _lobes(along - 1210, 8) / (1 + ((sensors - 3.3) / 1.5) ** 2)
    # A hash, since a random generator's numbers may change with its library's version.
    places = np.arange(pit.size, dtype=np.uint64).reshape(pit.shape)
    noise = (places**3 * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(54)) / 1024 - 0.5
    return Frame((0.8 * (ring + pit + 70 * noise) * (1 + 0.01 * np.cos(sensors))).astype(np.float32))


def reference_values() -> list[float]:
    offsets = np.arange(400.0)
    templates = {
        "end": Template(values=(-20_000 * np.exp(-np.maximum(offsets, 8) / 10)).tolist(), scatter=0.15),
        "support": Template(values=(-5000 * _lobes(offsets, 30)).tolist(), scatter=0.08),
    }
    seen = separate(prepare(_drawn(), _PROBE), _PROBE, patterns_of(templates), Background(leak=0.003))  # type: ignore[arg-type]
    pull = calibrate_scan(seen, _PROBE, [])
    signals = [*map(pull.measure_local, seen.local), *map(pull.measure_ring, seen.rings)]
    values = [[each.column / _COLUMNS, each.lopsided, *each.features] for each in signals]
    return [seen.gain, pull.speed, pull.magnet, len(seen.landmarks), *map(float, np.concatenate(values))]
