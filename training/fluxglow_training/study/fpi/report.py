"""The penetrant study's page and tables."""

from dataclasses import astuple
from pathlib import Path

import numpy as np

from fluxglow_training.reports.page import ReportPage
from fluxglow_training.study.fpi import plots
from fluxglow_training.study.fpi.comparison import PAPER_RATE, RATES
from fluxglow_training.study.fpi.findings import FpiFindings, points
from fluxglow_training.study.fpi.merit import METRICS, THRESHOLDS
from fluxglow_training.study.fpi.rotation import GROUPS, roles
from fluxglow_training.study.fpi.variants import FULL, HALF, POWERS, RESEEDED, SPLIT_LEARNERS
from fluxglow_training.study.output import listed, plain, save_csv

CURVES = "Solid: the full forest. Dashed: the variant."
INTERVALS = "With 95% intervals; orange is beyond noise. Of so many, one or two may be so by chance."


def _committee(findings: FpiFindings, name: str) -> list[float]:
    """Trees, attempts and trees short of the threshold, as means over the rotations."""
    made = [each.committees[FULL if name == SPLIT_LEARNERS else name] for each in findings.rotations]
    return list(np.mean([(len(each.trees), each.attempts, each.short) for each in made], axis=0))


def write_tables(findings: FpiFindings, out: Path) -> None:
    rotations, outcomes = findings.rotations, findings.outcomes
    save_csv(
        out / "groups.csv",
        ["specimen", "group"],
        (
            (name, letter)
            for letter, group in zip(GROUPS, findings.groups, strict=True)
            for name in sorted(group)
        ),
    )
    save_csv(
        out / "trees.csv",
        ["rotation", "tree", "attempt", *METRICS],
        (
            (turn, tree, tree >= findings.plan.trees, *scores)
            for turn, rotation in enumerate(rotations, 1)
            for tree, scores in enumerate(zip(*rotation.metrics.values(), strict=True))
        ),
    )
    save_csv(
        out / "variants.csv",
        [
            "variant",
            "trees",
            "attempts",
            "short",
            f"found_at_{PAPER_RATE}",
            "froc_score",
            "gain",
            "gain_low",
            "gain_high",
        ],
        (
            (
                name,
                *_committee(findings, name),
                each.pooled.found_at(PAPER_RATE),
                each.score,
                *astuple(each.gain),
            )
            for name, each in outcomes.items()
        ),
    )
    save_csv(
        out / "froc.csv",
        ["variant", "rotation", "false_calls_an_image", "share_found", "threshold"],
        (
            (name, turn, *point)
            for name, outcome in outcomes.items()
            for turn, scores in [*enumerate(outcome.turns, 1), ("all", outcome.pooled)]
            for point in scores.froc()
        ),
    )


def _scores(page: ReportPage, findings: FpiFindings, names: list[str]) -> None:
    rows = [
        (
            name,
            each.pooled.found_at(PAPER_RATE),
            round(each.score, 1),
            None if name == FULL else points(each.gain),
        )
        for name in names
        for each in [findings.outcomes[name]]
    ]
    page.table(["Forest", f"Cracks found at {PAPER_RATE}", "FROC score", "Against the full forest"], rows)


def _method(page: ReportPage, findings: FpiFindings) -> None:
    table, full = findings.table, findings.outcomes[FULL]
    page.heading("Data and method")
    page.text(
        f"{len(table.frames)} images of {sum(map(len, findings.groups))} specimens show "
        f"{len(full.pooled.cracks)} cracks. The paper's threshold gives {len(table.features):,} regions, of "
        f"which {table.label.sum():,} lie on cracks. No specimen is in two groups."
    )
    rows = []
    for turn, scores in enumerate(full.turns):
        growers, judge, tester = roles(turn)
        letters = (listed(GROUPS[group] for group in growers), GROUPS[judge], GROUPS[tester])
        rows.append((turn + 1, *letters, len(scores.images), len(scores.cracks), scores.found_at(PAPER_RATE)))
    page.table(
        ["Rotation", "Grows on", "Judges on", "Tests on", "Images", "Cracks", f"Found at {PAPER_RATE}"], rows
    )
    page.text(
        f"The FROC score is the mean percentage of cracks found at {listed(map(str, RATES))} false calls an "
        "image, over the four test groups at one threshold. Intervals come from resampling specimens. "
        "A change within noise may still be as large as its interval."
    )


def _trees(page: ReportPage, findings: FpiFindings) -> None:
    page.heading("The trees, one by one")
    page.plot(plots.sorted_trees(findings), "The six metrics of each tree, on the judging group's regions.")
    page.plot(
        plots.thresholds(findings),
        "The six thresholds in rotation 1. Trees left of a dashed line, or under a solid one, are dropped.",
    )


def _family(page: ReportPage, findings: FpiFindings, family: str) -> None:
    page.plot(plots.gains(findings, family), INTERVALS)
    page.plot(plots.frocs_by_metric(findings, family), f"Every {family} forest, on all four test groups.")
    names = [f"{family}-f2-{threshold}" for threshold in THRESHOLDS]
    page.plot(plots.frocs_by_rotation(findings, names), f"By F2, in each rotation. {CURVES}")


def _modifications(page: ReportPage, findings: FpiFindings) -> None:
    page.heading("Reduced forests")
    _family(page, findings, "reduced")
    page.heading("Weighted forests")
    page.text("Each tree's vote counts (P / 2.7)ⁿ, where P is its overall performance.")
    names = [f"weighted-n{power}" for power in POWERS]
    _scores(page, findings, [FULL, *names])
    page.plot(plots.frocs_by_rotation(findings, names), CURVES)
    page.heading("Retrained forests")
    page.text(
        f"New trees replace dropped ones if they reach the threshold, within {findings.plan.attempts} "
        "attempts. Places still open then go to the best of the rejected. Means over the rotations, for F2:"
    )
    names = [f"retrained-f2-{threshold}" for threshold in THRESHOLDS]
    rows = plain((name, *_committee(findings, name)[1:]) for name in names)
    page.table(["Forest", "Attempts", "Trees under the threshold"], rows)
    _family(page, findings, "retrained")


def _learners(page: ReportPage, findings: FpiFindings) -> None:
    page.heading("Split learners, and two controls")
    shares = listed(f"{name} {share:.0%}" for name, share in findings.forests.learner_shares.items())
    page.text(
        f"Offered four learners, rotation 1's nodes chose {shares}. The controls show what luck alone does: "
        "half of the trees taken blindly, and the full forest grown from another seed."
    )
    names = [SPLIT_LEARNERS, HALF, RESEEDED]
    _scores(page, findings, [FULL, *names])
    page.plot(plots.frocs_by_rotation(findings, names), CURVES)


def _models(page: ReportPage, findings: FpiFindings) -> None:
    page.heading("Models, and inference time")
    page.text(
        "These are rotation 1's forests, with thresholds from the test scores of all four rotations. Each "
        "graph was checked against its trees on every region. Times are of the forest alone, in onnxruntime "
        "on one core, for an average image's regions. Add --export NAME for any other forest on this page."
    )
    page.text("They have only the paper's 21 features. For a line, compare them with plain `fluxglow train`.")
    spent = findings.forests.milliseconds
    rows = [
        (
            f"models/{name}.model",
            len(graph.onnx) // 1024,
            round(spent[name], 2),
            round(100 * (1 - spent[name] / spent[FULL])),
            "{cracks_missed} of {cracks}".format_map(findings.validation[name]),
            round(100 * findings.validation[name]["good_parts_held_up"]),
        )
        for name, graph in findings.forests.graphs.items()
    ]
    page.table(
        ["File", "Graph, kB", "ms an image", "Time saved, %", "Cracks missed", "Good parts held up, %"], rows
    )


def fill_page(page: ReportPage, findings: FpiFindings) -> None:
    for section in (_method, _trees, _modifications, _learners, _models):
        section(page, findings)
