"""Small simulated penetrant data sets and models."""

import pytest

SMALL = {"size": (512, 384), "distractors": 30}
BLADES = {"size": (560, 374), "distractors": 12}


def _plates(built_once, name, seed, count):
    from fluxglow_training.simulate.fpi import write_dataset

    return built_once(name, lambda path: write_dataset(path, seed, count, **SMALL))


@pytest.fixture(scope="session")
def fpi_data(built_once):
    """24 plates as 16-bit RGB PNG. Every fourth is sound."""
    return _plates(built_once, "fpi-data", 1, 24)


@pytest.fixture(scope="session")
def fpi_unseen(built_once):
    """12 other plates, of which plate-2-003, -007 and -011 are sound."""
    return _plates(built_once, "fpi-unseen", 2, 12)


def _train(folder, path):
    from fluxglow_training.datasets.load import load_fpi
    from fluxglow_training.export import write_model
    from fluxglow_training.fpi.train import train_fpi

    parts = load_fpi(folder)
    write_model(path, train_fpi(parts, 0, paper=False), parts, 0)


@pytest.fixture(scope="session")
def fpi_model(built_once, fpi_data):
    """The default method, trained on `fpi_data`."""
    return built_once("fpi.model", lambda path: _train(fpi_data, path))


@pytest.fixture(scope="session")
def blade_model(built_once):
    """The default method, trained on 16 blades."""
    from fluxglow_training.simulate.fpi_parts import write_parts

    blades = built_once("blades", lambda path: write_parts(path, 1, 16, part="blade", **BLADES))
    return built_once("blade.model", lambda path: _train(blades, path))
