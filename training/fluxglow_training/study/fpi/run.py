"""The penetrant study, from a data set to its report and models."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from fluxglow.domain.errors import DataError, FluxglowError
from fluxglow.domain.text import printable
from fluxglow.methods.fpi.settings import GRAPH
from fluxglow_training.datasets.samples import FpiDataset
from fluxglow_training.export import write_model
from fluxglow_training.fpi.assemble import assemble
from fluxglow_training.fpi.folds import specimen_folds
from fluxglow_training.fpi.forests import Forest
from fluxglow_training.fpi.search import paper_search
from fluxglow_training.fpi.table import RegionTable, region_table
from fluxglow_training.study.fpi.comparison import compare, gain, tested_scores
from fluxglow_training.study.fpi.deploy import export_forests
from fluxglow_training.study.fpi.findings import FpiFindings, conclusion
from fluxglow_training.study.fpi.report import fill_page, write_tables
from fluxglow_training.study.fpi.rotation import GROUPS, PAPER, RotationPlan, roles, run_rotation
from fluxglow_training.study.fpi.variants import FULL, HALF, NAMES, REDUCED, RETRAINED, WEIGHTED
from fluxglow_training.study.lab import Lab
from fluxglow_training.study.output import Summary, listed, open_page


def _groups(table: RegionTable, seed: int) -> list[set[str]]:
    groups = specimen_folds(table, len(GROUPS), seed)
    if any(table.of(group).label.all() for group in groups):
        raise DataError(
            "in some of the four groups every region lies on a crack, so there is one class only; "
            "add images that show harmless marks, and check that the masks mark only cracks"
        )
    return groups


def _notices(table: RegionTable, plan: RotationPlan) -> list[str]:
    notices = []
    if plan != PAPER:
        notices.append(f"This is a quick look, with {plan.trees} trees where the paper has {PAPER.trees}.")
    constant = [
        name for name, reach in zip(table.names, np.ptp(table.features, axis=0), strict=True) if not reach
    ]
    if constant:
        notices.append(f"Constant in every region, and so of no use to a tree: {listed(constant)}.")
    return notices


def run_study(
    lab: Lab, dataset: FpiDataset, out: Path, plan: RotationPlan, seed: int, export: Sequence[str] = ()
) -> Summary:
    """`export` names forests to write as models, beyond one of each kind."""
    if unknown := [name for name in export if name not in NAMES]:
        raise FluxglowError(
            f"no forest is named {printable(unknown[0])}; names are as in variants.csv, such as {REDUCED}"
        )
    table = region_table(dataset, paper_search(dataset))
    groups = _groups(table, seed)
    turns = range(len(GROUPS))
    rotations = [run_rotation(lab, table, groups, turn, plan, seed) for turn in turns]
    outcomes = compare(table, [table.of(groups[roles(turn)[2]]) for turn in turns], rotations, seed)

    names = list(dict.fromkeys([FULL, REDUCED, WEIGHTED, RETRAINED, *export]))
    regions = max(1, len(table.features) // len(table.frames))
    forests = export_forests(rotations[0], names, table.features, regions)
    validation = {}
    for name, graph in forests.graphs.items():
        trained = assemble(
            f"study: {name}", table, Forest({GRAPH: graph}, tested_scores(table, rotations, name))
        )
        write_model(out / "models" / f"{name}.model", trained, dataset, seed)
        validation[name] = trained.validation

    over_half = gain(table, outcomes[REDUCED].pooled, outcomes[HALF].pooled, seed)
    findings = FpiFindings(plan, table, groups, rotations, outcomes, over_half, forests, validation)
    summary = Summary(dataset.simulated, _notices(table, plan), conclusion(findings))
    write_tables(findings, out)
    page = open_page("Penetrant study: reduced, weighted and retrained forests", summary)
    fill_page(page, findings)
    page.write(out / "report.html")
    return summary
