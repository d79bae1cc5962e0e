"""How often the penetrant panel's check is right, on simulated panels that have a day's dirt."""

from collections import Counter
from collections.abc import Iterator

import cv2
import numpy as np

from benchmarks.measure import Row
from fluxglow.domain.frame import Frame
from fluxglow.imaging.decode import decode
from fluxglow.methods.fpi.panel import PanelPicture
from fluxglow.station.config import SystemCheckConfig
from fluxglow.station.panel import compare_pictures
from fluxglow_training.simulate.panel import render_panel

SERIALS = range(500, 520)  # the limits were set on others
RUNS = [
    *[("good", {})] * 4,
    ("cracks at 50%", {"brightness": 0.5}),
    ("cracks at 30%", {"brightness": 0.3}),
    ("a crack missing", {"cracks": 4}),
    ("out of focus", {"blur": 3}),
]


def _picture(serial: int, seed: int, blur: float = 0, **options: float) -> PanelPicture:
    plate = render_panel(np.random.default_rng([serial, seed]), serial=serial, **options)
    if blur:
        plate.pixels[:] = cv2.GaussianBlur(plate.pixels, (0, 0), blur)
    return PanelPicture(decode(plate.jpeg(), "panel.jpg") if serial % 2 else Frame(plate.pixels))


def rows() -> Iterator[Row]:
    limits, runs, failed = SystemCheckConfig(panel="panel"), Counter[str](), Counter[str]()
    for serial in SERIALS:
        baseline, second = _picture(serial, 0), _picture(serial, 999)
        for name, options in RUNS:
            runs[name] += 1
            now = _picture(serial, runs.total(), **options)
            failed[name] += bool(compare_pictures(baseline, now, second, limits).faults)
    for name, count in runs.items():
        yield Row(
            f"Checks that fail: {name}",
            failed[name],
            "all",
            count,
            "runs",
            "none" if name == "good" else "all",
        )
