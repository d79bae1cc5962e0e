import numpy as np
import pytest

from fluxglow_training.datasets.load import load_mfl
from fluxglow_training.simulate.mfl import ZERO, Slot, normal_field, render, write_dataset


def test_the_closed_form_is_the_sum_over_both_faces():
    along, down = np.meshgrid((np.arange(400) + 0.5) / 80 - 2.5, (np.arange(200) + 0.5) / 200)
    total = sum(
        charge * np.mean((1 + down) / ((1 - x) ** 2 + (1 - along) ** 2 + (1 + down) ** 2) ** 1.5) * 5
        for charge, x in ((1, -0.25), (-1, 0.25))
    )
    assert normal_field(1, 1, 1, 5, 0.5, 1) == pytest.approx(total / (4 * np.pi), rel=1e-4)


def test_scans_have_noise_offsets_and_lift_off_error():
    sound = render(np.random.default_rng(0), columns=2000).astype(float)
    assert sound.std(axis=1).mean() == pytest.approx(33, rel=0.05)
    assert sound.mean(axis=1).std() == pytest.approx(17, rel=0.25)
    heights = [render(np.random.default_rng(s), [Slot(48, 0, 6, 1, 1.5)])[-1].max() - ZERO for s in range(20)]
    assert 0.02 < np.std(heights) / np.mean(heights) < 0.1


def test_a_seed_gives_one_data_set(tmp_path):
    def written(name, seed):
        write_dataset(tmp_path / name, seed, 4)
        return {path.name: path.read_bytes() for path in (tmp_path / name).iterdir()}

    assert written("a", 1) == written("b", 1) != written("c", 2)
    dataset = load_mfl(tmp_path / "a")
    assert dataset.simulated
    assert [sample.sound for sample in dataset.samples] == [False, True, False, False]
