"""Has the line moved away from what the model was trained on?"""

import math
from collections import deque
from contextlib import suppress
from pathlib import Path
from statistics import median

from fluxglow.domain.finding import Finding
from fluxglow.records.database import RecordsError
from fluxglow.records.evidence import model_facts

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
                side = f"under {low:.4g}" if middle < low else f"over {high:.4g}"
                notes.append(f"{name.replace('_', ' ')} is {side}")
        if "review_rate" in self._baseline and (count := len(self._recent)) >= FEWEST:
            usual = max(self._baseline["review_rate"][1], LEAST_REVIEW_RATE)
            # Three standard deviations of a count, so that a run of bad luck raises no alarm.
            limit = usual * count + 3 * math.sqrt(count * usual * (1 - usual))
            if sum(review for review, _ in self._recent) > limit:
                notes.append(f"the review rate is over {usual:.0%}")
        if not notes:
            return None
        return f"unlike the training data, {' and '.join(notes)}"


class Drifts:
    """Follows each part number by itself. One starts afresh with each change of its model."""

    def __init__(self, state_dir: Path) -> None:
        self._state_dir = state_dir
        self._followed: dict[str | None, tuple[str, Drift]] = {}
        self._notes: dict[str | None, str | None] = {}

    def add(self, part_number: str | None, model: str, finding: Finding) -> str | None:
        """Gives the alarm's message."""
        if part_number not in self._followed or self._followed[part_number][0] != model:
            with suppress(RecordsError):  # the part has been held for its lost model
                self._followed[part_number] = model, Drift(model_facts(self._state_dir, model).baseline)
        if part_number in self._followed:
            drift = self._followed[part_number][1]
            drift.add(finding)
            self._notes[part_number] = drift.drifted()
        told = [f"{number}: {note}" if number else note for number, note in self._notes.items() if note]
        return f"{'; '.join(told)}; check the process, or retrain" if told else None
