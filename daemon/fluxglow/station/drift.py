"""Has the line moved away from what the model was trained on?"""

import math
from collections import deque
from statistics import median

from fluxglow.domain.finding import Finding

WINDOW = 50
FEWEST = 20
LEAST_REVIEW_RATE = 0.02  # a model that held none of its few training parts still holds some on a line


class Drift:
    """Follows the latest results of one model."""

    def __init__(self, baseline: dict[str, tuple[float, float]]) -> None:
        self._baseline = baseline
        self._recent: deque[tuple[bool, dict[str, float]]] = deque(maxlen=WINDOW)

    def add(self, finding: Finding) -> None:
        """What the model made of a part, before the station held it for any reason of its own."""
        self._recent.append((finding.verdict == "review", finding.measures))

    def drifted(self) -> str | None:
        """Which way each measure has gone. With a running figure, every part would resend the alarm."""
        notes = []
        for name, (low, high) in self._baseline.items():
            values = [measures[name] for _, measures in self._recent if name in measures]
            if len(values) >= FEWEST and not low <= (middle := median(values)) <= high:
                notes.append(f"{name} is under {low:.4g}" if middle < low else f"{name} is over {high:.4g}")
        if "review_rate" in self._baseline and (count := len(self._recent)) >= FEWEST:
            usual = max(self._baseline["review_rate"][1], LEAST_REVIEW_RATE)
            # Three standard deviations of a count, so that a run of bad luck raises no alarm.
            limit = usual * count + 3 * math.sqrt(count * usual * (1 - usual))
            if sum(review for review, _ in self._recent) > limit:
                notes.append(f"the review rate is over {usual:.0%}")
        if not notes:
            return None
        return f"unlike the training data, {' and '.join(notes)}; check the process, or retrain"
