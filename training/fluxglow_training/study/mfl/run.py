"""The flux-leakage study, from a data set to its report and models."""

from pathlib import Path

import numpy as np

from fluxglow.domain.errors import DataError
from fluxglow.methods.mfl import glcm
from fluxglow.methods.mfl.settings import DIMENSIONS
from fluxglow.runtime.progress import track
from fluxglow_training.datasets.samples import MflDataset
from fluxglow_training.export import write_model
from fluxglow_training.mfl.calibrate import specimen_folds
from fluxglow_training.mfl.orientation import oriented
from fluxglow_training.mfl.pulls import join_repeated_pulls
from fluxglow_training.mfl.table import FeatureTable, feature_table
from fluxglow_training.study.lab import Array, Lab
from fluxglow_training.study.mfl.claims import conclusion
from fluxglow_training.study.mfl.deploy import CHOSEN, deployable
from fluxglow_training.study.mfl.experiments import GROUPS, PAPER, Cracks, ExperimentPlan, study_dimension
from fluxglow_training.study.mfl.optimisers import FEWEST
from fluxglow_training.study.mfl.report import StudyReport
from fluxglow_training.study.output import Summary, listed, open_page, save_csv

MIN_CRACKS = 30  # so that a fold trains on about as many images as the smallest subset has features
MIN_RUNS = 7  # with fewer, not even a clean sweep passes the corrected Wilcoxon test


def gather(
    names: list[str], features: Array, sizes: dict[str, Array], specimens: list[str], seed: int
) -> Cracks:
    """Split the images and drop constant features, or say what the study lacks."""
    if len(specimens) < MIN_CRACKS or len(set(specimens)) < GROUPS:
        raise DataError(
            f"too few flaws: {len(specimens)} from {len(set(specimens))} specimens; the study needs at least "
            f"{MIN_CRACKS} from {GROUPS} specimens"
        )
    varied = np.ptp(features, axis=0) > 0
    if varied.sum() <= FEWEST:
        raise DataError(
            f"{listed(np.array(names)[~varied])} are constant, which leaves too few features for subsets of "
            f"{FEWEST}; check that the scans show the flaws"
        )
    groups = specimen_folds(specimens, GROUPS, seed)
    cracks = Cracks(np.array(names)[varied].tolist(), features[:, varied], sizes, np.array(specimens), groups)
    for name in sizes:
        problem = cracks.problem(name, seed)
        if any(len(rows) < MIN_CRACKS // 3 for rows, _ in problem.folds):
            raise DataError("a few specimens hold nearly all the flaws; add flaws on other specimens")
        if any(np.ptp(problem.target[rows]) == 0 for rows, _ in problem.folds):
            raise DataError(f"{name}_mm is constant in all but a few specimens; add flaws of other {name}s")
    return cracks


def _cautions(table: FeatureTable, cracks: Cracks, plan: ExperimentPlan) -> list[str]:
    cautions = []
    if plan != PAPER:
        cautions.append(
            f"Each optimiser made {plan.runs} runs of {plan.population * plan.iterations} evaluations; the "
            f"paper has {PAPER.runs} of {PAPER.population * PAPER.iterations}."
            + (f" Under {MIN_RUNS} runs cannot tell two optimisers apart." if plan.runs < MIN_RUNS else "")
        )
    if constant := [name for name in glcm.NAMES if name not in cracks.names]:
        cautions.append(f"Constant in every image, and so left out: {listed(constant)}.")
    if lost := sum(len(sample.flaws) for sample in table.dataset.samples) - len(table.samples):
        cautions.append(
            f"Left out {lost} of the flaws, which lack a size, a usable scan or a signal. "
            "`fluxglow train` names them."
        )
    return cautions


def run_study(lab: Lab, dataset: MflDataset, out: Path, plan: ExperimentPlan, seed: int) -> Summary:
    dataset = join_repeated_pulls(oriented(dataset))
    table = feature_table(dataset)
    table = table.only(np.flatnonzero(np.isfinite(list(table.targets.values())).all(axis=0)))
    cracks = gather(list(glcm.NAMES), table.glcm, table.targets, table.specimens, seed)
    findings = {name: study_dimension(lab, cracks, name, plan, seed) for name in DIMENSIONS}
    for stage in track([CHOSEN, *findings[DIMENSIONS[0]].choices], "Exporting models"):
        trained = deployable(table, cracks.names, findings, stage, seed)
        write_model(out / "models" / f"{stage.lower()}.model", trained, dataset, seed)

    images = (sample.image.name for sample in table.samples)
    rows = zip(images, table.specimens, cracks.groups, cracks.untouched, strict=True)
    save_csv(out / "groups.csv", ("image", "specimen", "group", "untouched"), rows)
    summary = Summary(dataset.simulated, _cautions(table, cracks, plan), conclusion(cracks, findings, seed))
    page = open_page("Flux-leakage study: choosing a model and its features", summary)
    StudyReport(page, cracks, findings, plan).write(out)
    return summary
