"""Simulated whole tubes, and models for them."""

from pathlib import Path

import pytest


@pytest.fixture(scope="session", autouse=True)
def _solved_fields(built_once):
    """Solved fields are shared within a run, and kept out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(built_once("cache", lambda path: path.mkdir())))
        yield


@pytest.fixture(scope="session")
def tube_data(built_once):
    """12 tubes, with their `recipe.toml`."""
    from fluxglow_training.simulate.tubes import write_dataset

    return built_once("tube-data", lambda path: write_dataset(path, 0, 12))


@pytest.fixture(scope="session")
def tube_model(built_once, tube_data):
    def build(path):
        from fluxglow_training.datasets.load import load_mfl
        from fluxglow_training.export import write_model
        from fluxglow_training.mfl.tube.physics import QUICK
        from fluxglow_training.mfl.tube.train import train_tubes

        dataset = load_mfl(tube_data)
        write_model(path, train_tubes(dataset, 0, QUICK), dataset, 0)

    return built_once("tube.model", build)


@pytest.fixture(scope="session")
def tube_pipeline(tube_model):
    from fluxglow.inspection.pipeline import InspectionPipeline

    return InspectionPipeline.load(tube_model)


@pytest.fixture(scope="session")
def stored_tube_pipeline():
    """What `fluxglow train mfl` made of `tube_data`, once.

    Training magnifies the last digits in which processors differ, so one flaw's size varies by some points
    from fit to fit. A test of one flaw takes this model, and a test of training judges many flaws together.
    """
    from fluxglow.inspection.pipeline import InspectionPipeline

    return InspectionPipeline.load(Path(__file__).parents[1] / "daemon/mfl/tube/stored.zip")
