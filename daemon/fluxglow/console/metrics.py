"""The station in Prometheus's terms. Everything is read at the scrape, so a restart resets no counter."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from statistics import median
from typing import get_args

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from fluxglow.domain.health import Status
from fluxglow.records.counts import cause_counts, decision_count
from fluxglow.records.database import Database
from fluxglow.records.evidence import model_facts
from fluxglow.records.review import queue_length
from fluxglow.records.search import Query, find
from fluxglow.station.drift import WINDOW


def _medians(samples: list[dict[str, float]]) -> dict[str, float]:
    names = sorted({name for sample in samples for name in sample})
    return {name: median(sample[name] for sample in samples if name in sample) for name in names}


@dataclass(frozen=True)
class Scrape(Collector):
    db: Database
    status: Status

    def _one(self, name: str, text: str, value: float) -> Metric:
        return self._by("", name, text, {"": value})

    def _by(self, label: str, name: str, text: str, values: Mapping[str, float]) -> Metric:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(f"fluxglow_{name}", text, labels=["station", label] if label else ["station"])
        for key, value in values.items():
            family.add_metric([self.status.station, key], value)
        return family

    def collect(self) -> Iterator[Metric]:
        status = self.status
        facts = status.model_dump(include={"station", "method", "software", "model", "simulated"})
        yield InfoMetricFamily("fluxglow", "What is running", {k: str(v) for k, v in facts.items()})
        yield self._one("ready", "1 if the station takes parts", status.state == "ready")
        yield self._one("qualified", "1 if a qualification is in force", status.qualification is not None)
        yield self._one("assisted", "1 if passes wait for an inspector, for want of one", status.assisted)
        yield self._by("verdict", "results_total", "Results, by the machine's verdict", status.counts)
        yield self._by("code", "causes_total", "Results that had each cause", cause_counts(self.db))
        yield self._by("disposition", "parts", "Parts, by their disposition now", status.dispositions)
        yield self._one("suspects", "Parts that were accepted, and are now in doubt", status.suspects)
        yield self._one("decisions_total", "Inspectors' decisions", decision_count(self.db))
        yield self._one("review_queue", "Parts that wait for an inspector", queue_length(self.db))
        if status.has_broker:
            yield self._one("broker_connected", "1 if the broker is connected", status.broker_connected)
        yield self._one("backlog", "Messages that the broker has yet to acknowledge", status.backlog)
        yield self._one("backlog_age_seconds", "The age of the oldest of them", status.backlog_age_s)
        yield self._one("free_bytes", "Free space for the records", status.free_mb << 20)
        states = get_args(Status.model_fields["system_check"].annotation)
        checks = {state: state == status.system_check for state in states}
        yield self._by("state", "system_check", "1 for the system check's state", checks)
        yield self._by("code", "alarm", "1 for each active alarm", dict.fromkeys(status.alarms, 1))
        yield from self._recent()

    def _recent(self) -> Iterator[Metric]:
        recent = find(self.db, Query(panels=False), WINDOW)
        over = f"over the latest {WINDOW} results"
        measures = _medians([result.measures for result in recent])
        if recent:
            newest = datetime.fromisoformat(recent[0].time).timestamp()
            yield self._one("last_result_timestamp_seconds", "When the newest result was made", newest)
            measures["review_rate"] = sum(result.verdict == "review" for result in recent) / len(recent)
        spent = {stage: ms / 1000 for stage, ms in _medians([r.timing_ms for r in recent]).items()}
        yield self._by("stage", "stage_seconds", f"The median time of each stage, {over}", spent)
        yield self._by(
            "measure", "measure", f"Each median image statistic, and the review rate, {over}", measures
        )
        baseline = model_facts(self.db.state_dir, self.status.model).baseline if self.status.model else {}
        for index, end in enumerate(("low", "high")):
            usual = {name: span[index] for name, span in baseline.items()}
            yield self._by("measure", f"measure_{end}", f"The {end} end of its range in training", usual)
