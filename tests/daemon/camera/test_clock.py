"""A body's clock against the host's, over months of shifts."""

import math
import random

import pytest

from fluxglow.sources.camera.clock import BodyClock, Reading

HOUR = 3600


class Line:
    """A body whose clock is wrong, drifts, and is in another zone in its EXIF. Each shot takes 1.3 s."""

    def __init__(self, seed, drift):
        self.chance, self.now, self.drift = random.Random(seed), 0.0, drift
        self.wrong_s = self.chance.uniform(0, 1e9)
        self.clock = BodyClock(Reading(self.shown(self.chance.uniform(0, 2)), 0, 2))

    def shown(self, at):
        return math.floor(self.wrong_s + at * (1 + self.drift))

    def shoot(self, pause_s, stale_s=0):
        self.now += 4 + pause_s
        stamp = self.shown(self.now + self.chance.uniform(0.1, 0.3) - stale_s) + 5.75 * HOUR
        return self.clock.error_s(Reading(stamp, self.now, self.now + 1.3))


@pytest.mark.parametrize("drift", [-5e-5, 0, 5e-5])
def test_no_true_frame_is_refused_and_none_from_4_seconds_earlier_is_taken(drift):
    for seed in range(5):
        line = Line(seed, drift)
        for day in range(30):
            assert line.shoot((64 if day % 5 == 0 else 16) * HOUR) == 0
            for _ in range(50):
                assert line.shoot(line.chance.uniform(0, 60)) == 0
                assert line.shoot(0, stale_s=line.chance.uniform(4.3, 400)) < 0


def test_a_body_that_is_always_one_frame_behind_never_becomes_the_norm():
    line = Line(0, 0)
    assert all(line.shoot(2, stale_s=6) for _ in range(500))
