"""How well the machine and the inspectors agree, with exact bounds."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fluxglow.records.oversight import CallCount

CONFIDENCE = 0.95
BISECTIONS = 40  # which settle a bound to twelve decimals
CALLS = {"pass": "Passed", "review": "Doubted", "fail": "Failed"}


def _upper_bound(events: int, trials: int) -> float:
    """The rate at which so few events have the chance of one tail."""
    if events == trials:
        return 1.0
    fewer = np.arange(events + 1)
    log_ways = np.concatenate([[0], np.cumsum(np.log((trials - fewer[:-1]) / fewer[1:]))])
    low, high = events / trials, 1.0
    for _ in range(BISECTIONS):
        rate = (low + high) / 2
        chance = np.exp(log_ways + fewer * math.log(rate) + (trials - fewer) * math.log1p(-rate)).sum()
        low, high = (rate, high) if chance > (1 - CONFIDENCE) / 2 else (low, rate)
    return high


def clopper_pearson(events: int, trials: int) -> tuple[float, float]:
    """The exact two-sided interval of a binomial rate (Clopper and Pearson, Biometrika 26, 1934)."""
    return 1 - _upper_bound(trials - events, trials), _upper_bound(events, trials)


@dataclass(frozen=True)
class Rate:
    name: str
    events: int
    trials: int

    @property
    def figure(self) -> str:
        return f"{self.events:,} of {self.trials:,}"

    @property
    def bounds(self) -> str:
        """Rounded outwards."""
        low, high = clopper_pearson(self.events, self.trials)
        return f"{math.floor(1e4 * low) / 100:g}% to {math.ceil(1e4 * high) / 100:g}%"


@dataclass(frozen=True)
class Agreement:
    """Of one model on one part number. Evidence about one says nothing of another."""

    blind: bool
    part_number: str | None
    model: str
    counts: Counter[tuple[str, str | None]]  # by the machine's call and the inspector's

    @property
    def title(self) -> str:
        kind = "Blind audits" if self.blind else "Assisted running"
        return f"{kind}{f' of {self.part_number}' if self.part_number else ''}, model {self.model}"

    @property
    def rows(self) -> list[tuple[str, int, int]]:
        """Each call of the machine's, with how often inspectors accepted the part, and found it flawed."""
        return [
            (name, self.counts[call, "accept"], self.counts[call, "reject"] + self.counts[call, "found"])
            for call, name in CALLS.items()
            if not (self.blind and call == "fail")
        ]

    @property
    def undecided(self) -> str:
        """Blind looks are counted together, or this would tell an inspector which kind awaits him."""
        each = {
            name.lower(): self.counts[call, None] for call, name in CALLS.items() if self.counts[call, None]
        }
        if self.blind or not each:
            return f"Not decided: {sum(each.values()):,}"
        return "Not decided: " + ", ".join(f"{count:,} {name}" for name, count in each.items())

    @property
    def rates(self) -> list[Rate]:
        """Audits see a share of the passes and no fail, so they give rates only within one call."""
        (_, sound, missed), (_, cleared, confirmed), *failed = self.rows
        rates = [Rate("Passes in which an inspector found a flaw", missed, sound + missed)]
        if self.blind:
            rates.append(Rate("Doubted parts in which one was found unaided", confirmed, cleared + confirmed))
        for _, overruled, upheld in failed:
            caught, stopped = confirmed + upheld, cleared + overruled
            rates += [
                Rate(
                    "Passes and fails that inspectors agreed with",
                    sound + upheld,
                    sound + missed + overruled + upheld,
                ),
                Rate("Flawed parts that the machine stopped", caught, caught + missed),
                Rate("Sound parts that the machine stopped", stopped, stopped + sound),
            ]
        return [rate for rate in rates if rate.trials]


def agreements(counts: Iterable[CallCount]) -> list[Agreement]:
    """A station that releases parts with no qualification holds no pass, and so was not assisted."""
    groups: dict[tuple[bool, str | None, str], Counter[tuple[str, str | None]]] = defaultdict(Counter)
    for each in counts:
        groups[each.oversight == "blind", each.part_number, each.model][each.machine, each.inspector] += (
            each.runs
        )
    found = [Agreement(*key, counted) for key, counted in groups.items()]
    return sorted(
        (each for each in found if each.blind or any(call == "pass" for call, _ in each.counts)),
        key=lambda each: not each.blind,
    )
