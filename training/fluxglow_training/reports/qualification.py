"""The HTML reports of `evaluate` and `qualify`."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from fluxglow.artifacts.model import Model
from fluxglow.artifacts.qualification import Criterion
from fluxglow.domain.frame import Pixels
from fluxglow.domain.result import Verdict
from fluxglow.imaging.decode import read_frame
from fluxglow.imaging.picture import picture, png
from fluxglow_training.datasets.samples import FpiDataset, MflSample
from fluxglow_training.evaluation import Crack, FalseCall, ImageOutcome
from fluxglow_training.qualification.assessment import Assessment
from fluxglow_training.qualification.plan import Plan
from fluxglow_training.qualification.pod import RUN_OF_HITS
from fluxglow_training.reports.crops import crops, place_of
from fluxglow_training.reports.page import ReportPage
from fluxglow_training.reports.plots import froc_plot, response_plot, sizing_plot
from fluxglow_training.reports.pod import describe_pod, plot_pod

FALSE_CALLS_SHOWN = 24
_VERDICTS: tuple[Verdict, ...] = ("pass", "review", "fail")
_TRUTHS = ("Rejectable flaw", "Flaw that the recipe allows", "Sound")


def _truth(image: ImageOutcome) -> str:
    return _TRUTHS[2 if not image.cracked else 1 if image.allowed else 0]


def _described(model: Model) -> str:
    manifest = model.manifest
    return f"{manifest.method.upper()} ({manifest.variant}), trained with fluxglow {manifest.software}"


class _Report:
    def __init__(self, assessment: Assessment, title: str) -> None:
        self.page = ReportPage(title, assessment.time)
        self._of, self._evaluation = assessment, assessment.evaluation
        self._unit = assessment.evaluation.size_unit
        self._images = {image.image: image for image in self._evaluation.images}
        self._root = os.path.commonpath([image.resolve().parent for image in self._images])

    def _name(self, image: Path) -> str:
        return os.path.relpath(image.resolve(), self._root)

    def _read(self, image: Path) -> Pixels:
        """The way round in which it was examined."""
        sample = next(sample for sample in self._of.dataset.samples if sample.image == image)
        pixels = (sample.read() if isinstance(sample, MflSample) else read_frame(image)).pixels
        finding = self._images[image].finding
        return pixels.swapaxes(0, 1) if finding and any(s.transposed for s in finding.scenes) else pixels

    def _gallery(self, things: Sequence[Crack | FalseCall]) -> None:
        def caption(thing: Crack | FalseCall) -> str:
            size = f"{self._of.size_of(thing)}, " if isinstance(thing, Crack) else ""
            place = place_of(thing.box_px, self._images[thing.image].finding)
            return f"{self._name(thing.image)} at {place}: {size}score {thing.score:.2f}"

        places = [(thing.image, thing.box_px) for thing in things]
        pictures = crops(places, self._read, self._of.model.manifest.method == "mfl")
        self.page.gallery(zip(pictures, map(caption, things), strict=True))

    def warnings(self) -> None:
        for warning in self._of.warnings:
            self.page.notice(warning)

    def summary(self) -> None:
        self.page.heading("Summary")
        compared = [self._of.comparison.conclusion] if self._of.comparison else []
        self.page.points([*compared, *self._of.summary()])
        counts = Counter((_truth(image), image.verdict) for image in self._evaluation.images)
        rows = [[truth, *(counts[truth, verdict] for verdict in _VERDICTS)] for truth in _TRUTHS]
        judged = (
            "Images, judged by the recipe" if self._of.options.recipe else "Images, judged with no recipe"
        )
        self.page.table([judged, *_VERDICTS], (row for row in rows if any(row[1:])))
        if self._of.zones:
            self.page.heading("By zone")
            miss = f"Largest miss, {self._unit}"
            header = ["Zone", "Flaws", "Found", "Wrongly passed", miss, "False calls"]
            self.page.table(header, map(astuple, self._of.zones))
            self.page.text("A flaw or false call that crosses a zone's edge counts on both sides of it.")

    def against(self) -> None:
        if (comparison := self._of.comparison) is None:
            return
        self.page.heading("Against the old model")
        self.page.text(f"{comparison.conclusion} It finds {len(comparison.gained)} that the old one missed.")
        self.page.table(["", "Old", "New"], comparison.measures)
        if comparison.lost:
            self.page.heading("Found by the old model, missed by the new", 3)
            self._gallery(comparison.lost)

    def challenge(self) -> None:
        if (challenge := self._of.challenge) is None:
            return
        self.page.heading("Drawn-in challenge")
        self.page.text(challenge.summary[0])
        self.page.text(
            "Cracks of many kinds were drawn, one at a time, into sound images that the model passes. "
            "Training draws such cracks too, so finding them all does not prove that real ones will be found."
        )
        dataset = self._of.dataset
        assert isinstance(dataset, FpiDataset)
        scales = {sample.image: dataset.scale_of(sample.view) or 1 for sample in dataset.samples}
        self.page.gallery(
            (
                png(picture(trial.crop)),
                f"{trial.kind}, {trial.length_px * scales[trial.image]:.3g} {self._unit} long, "
                f"in {self._name(trial.image)} at {trial.box_px[0]}, {trial.box_px[1]}",
            )
            for trial in challenge.passed
            if trial.crop is not None
        )

    def coverage(self) -> None:
        if not (views := self._of.coverage):
            return
        from fluxglow.inspection.coverage_maps import LEGEND

        self.page.heading("Coverage")
        self.page.points([line for each in views for line in each.lines])
        if mapped := [each for each in views if each.covered is not None]:
            self.page.text(LEGEND)
            self.page.gallery((each.png, f"View {each.view}") for each in mapped)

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

    def _hit_miss(self) -> None:
        pod = self._of.hit_miss
        self.page.heading("Probability of detection")
        if not pod.demonstrated:
            describe_pod(self.page, pod, self._unit)
            return
        self.page.text(
            f"From {pod.flaws} flaws: a90/95 = {pod.demonstrated:.3g} {self._unit}, by a run of hits. "
            f"{RUN_OF_HITS} flaws in a row up to that size were found, and so was every larger one."
        )
        for note in pod.notes[:-1]:  # the last tells of that run
            self.page.notice(note.replace("No a90/95:", "The fitted curve is not used:"))

    def pod(self, *, a_hat: bool) -> None:
        """A plan is judged by hit and miss, so its report gives no second a90/95 by `a_hat`."""
        flaws, axis = [flaw for flaw in self._of.flaws if flaw.size], f"{self._of.dimension}, {self._unit}"
        sizes, decision = [flaw.size or 0 for flaw in flaws], self._of.options.decision
        self._hit_miss()
        if any(flaw.found < 1 for flaw in flaws):
            plot_pod(self.page, self._of.hit_miss, sizes, [flaw.found for flaw in flaws], f"True {axis}")
        self.page.heading("Measured size against true size")
        if a_hat:
            self.page.text(
                "This is a-hat versus a: when a flaw is measured as over a threshold. No plan goes by it."
            )
            describe_pod(self.page, self._of.a_hat, self._unit)
        if a_hat and self._of.a_hat.a90_95:
            over = [(flaw.response or 0) > (decision or 0) for flaw in flaws]
            plot_pod(self.page, self._of.a_hat, sizes, over, f"True {axis}")
        if measured := [(flaw.size, flaw.response) for flaw in flaws if flaw.response]:
            true, response = zip(*measured, strict=True)
            plot = response_plot(true, response, f"True {axis}", f"Measured {axis}", decision)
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
        wrong = [
            i for i in self._evaluation.images if i.verdict != ("fail" if _truth(i) == _TRUTHS[0] else "pass")
        ]
        wrong.sort(key=lambda image: (image.verdict != "pass", not image.cracked))
        rows = [(self._name(i.image), _truth(i), i.verdict, "; ".join(i.reasons[:3])) for i in wrong]
        if rows:
            self.page.table(["Image", "Label", "Verdict", "Reasons"], rows)
        else:
            self.page.text("None.")

    def sources(self, command: str, plan: Plan | None = None) -> None:
        """What was measured, and how."""
        of, options, samples = self._of, self._of.options, self._of.dataset.samples
        facts = {"Model": _described(of.model), "Model's SHA-256": of.model.sha256}
        if options.against:
            old = options.against.model
            facts |= {"Old model": _described(old), "Old model's SHA-256": old.sha256}
        if options.recipe:
            recipe = options.recipe.reference
            named = {
                "part number": recipe.part_number,
                "revision": recipe.revision,
                "procedure": recipe.procedure,
            }
            facts["Recipe"] = ", ".join(f"{key} {value}" for key, value in named.items() if value)
            facts["Recipe's SHA-256"] = recipe.sha256
        facts["Data"] = f"{len(samples)} images of {len({sample.specimen for sample in samples})} specimens"
        facts["Data's SHA-256"] = of.data_sha256
        if plan:
            facts["Plan's SHA-256"] = plan.sha256
        self.page.heading("What was measured")
        self.page.facts(facts | {"Command": command})

    def evidence(self, *, a_hat: bool) -> None:
        self.against()
        self.coverage()
        self.curves()
        self.pod(a_hat=a_hat)
        self.challenge()
        self.errors()


def evaluation_report(assessment: Assessment, title: str, command: str) -> ReportPage:
    report = _Report(assessment, title)
    report.warnings()
    report.summary()
    report.sources(command)
    report.evidence(a_hat=True)
    return report.page


def conclusion(criteria: Sequence[Criterion], approver: str) -> str:
    if unmet := sum(not criterion.met for criterion in criteria):
        return f"NOT QUALIFIED: the model falls short on {unmet} of {len(criteria)} criteria."
    return f"QUALIFIED: the model meets all {len(criteria)} criteria. Approver: {approver}"


def qualification_report(
    assessment: Assessment,
    plan: Plan,
    criteria: Sequence[Criterion],
    *,
    model: str,
    part: str,
    approver: str,
    command: str,
    caveats: Sequence[str],
) -> ReportPage:
    """The first page is the one to sign."""
    report = _Report(assessment, f"Qualification of {model} for {part}")
    page = report.page
    page.verdict(conclusion(criteria, approver), all(criterion.met for criterion in criteria))
    for caveat in caveats:
        page.notice(caveat)
    rows = [(each.name, each.required, each.measured, "met" if each.met else "NOT MET") for each in criteria]
    page.table(["Criterion", "Required", "Measured", "Result"], rows)
    if plan.silent_on:
        page.text(f"The plan sets no limit on: {', '.join(plan.silent_on)}.")
    report.sources(command, plan)
    page.signatures(approver, "Date")
    report.summary()
    report.evidence(a_hat=False)
    return page
