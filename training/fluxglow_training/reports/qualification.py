"""The HTML reports of `evaluate` and `pod`."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from numpy.typing import ArrayLike

from fluxglow_training.evaluation import Crack, FalseCall
from fluxglow_training.qualification.assessment import Assessment
from fluxglow_training.qualification.compare import Comparison
from fluxglow_training.qualification.pod import Pod
from fluxglow_training.reports.crops import crops
from fluxglow_training.reports.page import Page
from fluxglow_training.reports.plots import froc_plot, pod_plot, response_plot, sizing_plot

FALSE_CALLS_SHOWN = 24


def describe_pod(page: Page, pod: Pod, unit: str) -> None:
    page.text(f"From {pod.flaws} flaws: {pod.line(unit)}. Model: {pod.model}.")
    for note in pod.notes:
        page.notice(note)


def plot_pod(page: Page, pod: Pod, sizes: ArrayLike, hits: ArrayLike, across: str) -> None:
    caption = "a90/95 is the size that is found 90% of the time, at 95% confidence. Each tick is one flaw."
    page.plot(pod_plot(pod, sizes, hits, across), caption)


class _Report:
    def __init__(self, assessment: Assessment, title: str) -> None:
        self.page = Page(title)
        self._of, self._evaluation = assessment, assessment.evaluation
        self._unit = assessment.evaluation.size_unit
        self._root = os.path.commonpath([image.image.absolute().parent for image in self._evaluation.images])

    def _name(self, image: Path) -> str:
        return os.path.relpath(image, self._root)

    def _gallery(self, things: Sequence[Crack | FalseCall]) -> None:
        def caption(thing: Crack | FalseCall) -> str:
            size = f"{self._of.dimension} {thing.size:.3g} {self._unit}, " if isinstance(thing, Crack) else ""
            x, y = thing.box_px[:2]
            return f"{self._name(thing.image)} at {x}, {y}: {size}score {thing.score:.2f}"

        pictures = crops(
            [(thing.image, thing.box_px) for thing in things], self._of.model.manifest.method == "mfl"
        )
        self.page.gallery(zip(pictures, map(caption, things), strict=True))

    def summary(self) -> None:
        for warning in self._of.warnings:
            self.page.notice(warning)
        self.page.heading("Summary")
        conclusion = [self._of.comparison.conclusion] if self._of.comparison else []
        pod = f"Hit/miss POD by {self._of.dimension}: {self._of.hit_miss.line(self._unit)}."
        self.page.points([*conclusion, *self._evaluation.summary, pod])
        counts = Counter((image.cracked, image.verdict) for image in self._evaluation.images)
        verdicts, truths = ("pass", "review", "fail"), {"Cracked": True, "Sound": False}
        rows = [[name, *(counts[truth, verdict] for verdict in verdicts)] for name, truth in truths.items()]  # type: ignore[index]
        self.page.table(["Images, judged with no recipe", *verdicts], rows)

    def against(self, comparison: Comparison) -> None:
        self.page.heading("Against the old model")
        self.page.text(f"{comparison.conclusion} It finds {len(comparison.gained)} that the old one missed.")
        self.page.table(["", "Old", "New"], comparison.measures)
        if comparison.lost:
            self.page.heading("Found by the old model, missed by the new", 3)
            self._gallery(comparison.lost)

    def curves(self) -> None:
        evaluation, cracks = self._evaluation, self._evaluation.cracks
        if evaluation.froc and cracks:
            self.page.heading("FROC")
            in_use = (
                len(evaluation.false_calls) / len(evaluation.images),
                1 - len(self._of.misses) / len(cracks),
            )
            caption = "A crack counts as found if it is reported, whether as fail or as review."
            self.page.plot(froc_plot(evaluation.froc, in_use), caption)
        if evaluation.sizing:
            self.page.heading("Sizing")
            caption = "Each flaw's error, with its 90% interval. Red: the interval misses the true size."
            self.page.plot(sizing_plot(evaluation.sizing), caption)

    def pod(self) -> None:
        cracks, axis = self._evaluation.cracks, f"{self._of.dimension}, {self._unit}"
        sizes = [crack.size for crack in cracks]
        self.page.heading("Probability of detection: hit/miss")
        describe_pod(self.page, self._of.hit_miss, self._unit)
        if self._of.misses:
            plot_pod(self.page, self._of.hit_miss, sizes, [crack.found for crack in cracks], f"True {axis}")
        self.page.heading("Probability of detection: a-hat versus a")
        describe_pod(self.page, self._of.a_hat, self._unit)
        if self._of.a_hat.a90_95:
            over = [(crack.response or 0) > (self._of.decision or 0) for crack in cracks]
            plot_pod(self.page, self._of.a_hat, sizes, over, f"True {axis}")
        if measured := [(crack.size, crack.response) for crack in cracks if crack.response]:
            true, response = zip(*measured, strict=True)
            plot = response_plot(true, response, f"True {axis}", f"Measured {axis}", self._of.decision)
            self.page.plot(
                plot, "The response is the size as measured. A missed crack counts as below them all."
            )

    def errors(self) -> None:
        misses, calls = self._of.misses, sorted(self._evaluation.false_calls, key=lambda call: -call.score)
        self.page.heading(f"Every miss ({len(misses)})")
        self.page.text(
            "Largest first. A score of 0 means that nothing there was scored." if misses else "None."
        )
        self._gallery(misses)
        self.page.heading(f"The worst false calls ({min(len(calls), FALSE_CALLS_SHOWN)} of {len(calls)})")
        self.page.text("Highest score first. Look for cracks that the labels lack." if calls else "None.")
        self._gallery(calls[:FALSE_CALLS_SHOWN])
        self.page.heading("Images whose verdict differs from their label")
        wrong = [i for i in self._evaluation.images if i.verdict != ("fail" if i.cracked else "pass")]
        wrong.sort(key=lambda image: (image.verdict != "pass", not image.cracked))
        rows = [
            (self._name(i.image), "cracked" if i.cracked else "sound", i.verdict, "; ".join(i.reasons[:3]))
            for i in wrong
        ]
        if rows:
            self.page.table(["Image", "Label", "Verdict", "Reasons"], rows)
        else:
            self.page.text("None.")

    def record(self) -> None:
        self.page.heading("What was measured")
        models = {"Model": self._of.model, "Old model": self._of.old_model}
        rows = [
            (
                name,
                f"{m.manifest.method.upper()}, {m.manifest.variant}, fluxglow {m.manifest.software}",
                m.sha256,
            )
            for name, m in models.items()
            if m
        ]
        data = self._of.data
        rows.append(("Data", f"{len(data.images)} images of {len(data.specimens)} specimens", data.sha256))
        self.page.table(["", "", "SHA-256"], rows)


def write_report(path: Path, assessment: Assessment, title: str) -> None:
    report = _Report(assessment, title)
    report.summary()
    if assessment.comparison:
        report.against(assessment.comparison)
    report.curves()
    report.pod()
    report.errors()
    report.record()
    report.page.write(path)
