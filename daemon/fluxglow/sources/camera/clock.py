"""Ties a frame to its trigger, by the time that the body stamped on it.

The body's clock need not be right. It only has to keep step with this host's own crystal.
"""

import time
from dataclasses import dataclass

# EXIF has local time, and the driver's reading may be in another zone. Every zone is whole quarter hours.
ZONE_S = 900
TICK_S = 1  # both come in whole seconds
SLACK_S = 0.5  # a body's seconds need not turn at the same instant in its clock and in its EXIF
DRIFT = 1e-4  # five times what a watch crystal gains or loses


def unslewed() -> float:
    """A time daemon that corrects the date changes the pace of `time.monotonic`, by up to a twelfth."""
    return time.clock_gettime(time.CLOCK_MONOTONIC_RAW)


@dataclass(frozen=True)
class Reading:
    """The body's clock showed `shown_s` at some time between two moments of this host's."""

    shown_s: float
    after: float
    before: float

    @property
    def leads_s(self) -> tuple[float, float]:
        """The least and the most by which the body's clock can be ahead."""
        return self.shown_s - self.before - SLACK_S, self.shown_s + TICK_S - self.after + SLACK_S


class BodyClock:
    """Each reading that agrees with those before it narrows what is known, and so follows the drift."""

    def __init__(self, first: Reading) -> None:
        self._leads_s, self.as_of = first.leads_s, first.before

    def error_s(self, reading: Reading) -> float:
        """How far a reading is out of step: 0 if it may be in step, and negative if it is too early."""
        drift_s = DRIFT * (reading.before - self.as_of)
        least, most = self._leads_s[0] - drift_s, self._leads_s[1] + drift_s
        low, high = reading.leads_s
        zones_s = ZONE_S * round((low - least) / ZONE_S)
        low, high = low - zones_s, high - zones_s
        if high < least or low > most:
            return (low + high - least - most) / 2
        self._leads_s, self.as_of = (max(low, least), min(high, most)), reading.before
        return 0
