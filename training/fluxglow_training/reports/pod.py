"""A POD fit on a report's page."""

from numpy.typing import ArrayLike

from fluxglow_training.qualification.pod import Pod
from fluxglow_training.reports.page import ReportPage
from fluxglow_training.reports.plots import pod_plot


def describe_pod(page: ReportPage, pod: Pod, unit: str) -> None:
    page.text(f"From {pod.flaws} flaws: {pod.line(unit)}. Model: {pod.model}.")
    for note in pod.notes:
        page.notice(note)


def plot_pod(page: ReportPage, pod: Pod, sizes: ArrayLike, hits: ArrayLike, across: str) -> None:
    caption = "a90/95 is the size that is found 90% of the time, at 95% confidence. Each tick is one flaw."
    page.plot(pod_plot(pod, sizes, hits, across), caption)
