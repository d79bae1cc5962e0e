"""Small simulated flux-leakage data sets and models."""

import pytest


def _simulated(built_once, name, seed, count):
    from fluxglow_training.simulate.mfl import write_dataset

    return built_once(name, lambda path: write_dataset(path, seed, count))


@pytest.fixture(scope="session")
def mfl_data(built_once):
    """80 scans. Those numbered 1, 9, 17 and so on show sound wall; the rest show one flaw each."""
    return _simulated(built_once, "mfl-data", 1, 80)


@pytest.fixture(scope="session")
def mfl_unseen(built_once):
    """32 other scans, laid out in the same way."""
    return _simulated(built_once, "mfl-unseen", 2, 32)


@pytest.fixture(scope="session")
def mfl_model(built_once, mfl_data):
    def build(path):
        from fluxglow_training.datasets.load import load_mfl
        from fluxglow_training.export import write_model
        from fluxglow_training.mfl.train import train_mfl

        dataset = load_mfl(mfl_data)
        write_model(path, train_mfl(dataset, 0, paper=False), dataset, 0)

    return built_once("mfl.model", build)


@pytest.fixture(scope="session")
def mfl_pipeline(mfl_model):
    from fluxglow.inspection.pipeline import InspectionPipeline

    return InspectionPipeline.load(mfl_model)
