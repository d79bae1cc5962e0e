import numpy as np
import pytest

from fluxglow.methods.mfl.glcm import NAMES
from fluxglow_training.study.lab import open_lab
from fluxglow_training.study.mfl.run import gather


@pytest.fixture
def lab(tmp_path, monkeypatch):
    """On one core, which spares each test the start of worker processes."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    with open_lab(tmp_path / "lab") as opened:
        yield opened


@pytest.fixture(scope="session")
def cracks():
    """Sixty made-up flaws, two to a specimen, whose length follows the first three features."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(60, len(NAMES))).astype(np.float32).astype(float)
    length = 10 + features[:, :3].sum(axis=1) + rng.normal(0, 0.5, 60)
    return gather(list(NAMES), features, {"length": length}, [f"tube{i // 2}" for i in range(60)], seed=0)
