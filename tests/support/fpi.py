"""Small simulated penetrant data sets and models."""

import cv2
import numpy as np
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


def speckled(folder, seed, cracked):
    """A faint dark line on a rough grey background, in a crop whose height varies."""
    from fluxglow_training.datasets.samples import FpiSample

    rng = np.random.default_rng(seed)
    shape = (300 + int(rng.integers(8)), 240)
    mask = np.zeros(shape, np.uint8)
    if cracked:
        turns = rng.uniform(0, np.pi) + np.cumsum(rng.normal(0, 0.1, 30))
        path = np.cumsum(5 * np.column_stack([np.cos(turns), np.sin(turns)]), axis=0)
        cv2.polylines(mask, [(path - path.mean(axis=0) + (120, 150)).astype(np.int32)], False, 1, 2)
    grey = 170 + cv2.GaussianBlur(rng.normal(0, 70, shape) - 50.0 * mask, (0, 0), 1.5)
    cv2.imwrite(str(folder / f"{seed}.png"), grey.clip(0, 255).astype(np.uint8))
    return FpiSample(folder / f"{seed}.png", str(seed), lambda _: mask > 0)
