"""Both studies from a data set to their reports, at a plan smaller than --quick."""

import csv
import re
from dataclasses import replace

import numpy as np
import pytest
from typer.testing import CliRunner

from fluxglow.artifacts.model import parse_model
from fluxglow.domain.errors import DataError, FluxglowError
from fluxglow_training.cli.study import app
from fluxglow_training.datasets.load import load_fpi
from fluxglow_training.fpi.froc import scores_of
from fluxglow_training.fpi.search import paper_search
from fluxglow_training.fpi.table import region_table
from fluxglow_training.study.fpi import rotation
from fluxglow_training.study.fpi.comparison import RATES, froc_score
from fluxglow_training.study.fpi.run import run_study
from fluxglow_training.study.mfl import experiments
from fluxglow_training.study.mfl.tables import TABLES


@pytest.fixture
def study(monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setattr(rotation, "QUICK", rotation.RotationPlan(trees=10, attempts=10))
    monkeypatch.setattr(
        experiments, "QUICK", experiments.ExperimentPlan(draws=1, population=5, iterations=3, runs=3)
    )
    return lambda *words: (
        CliRunner().invoke(app, [*map(str, words), "--quick"], catch_exceptions=False).stdout
    )


def read(path):
    return list(csv.DictReader(path.read_text().splitlines()))


def check_report(out, printed):
    page = (out / "report.html").read_text()
    assert page.index("simulated") < page.index("<h2>Conclusion") == page.index("<h2>")
    assert page.count('src="data:image/png') == page.count("src=") >= 6
    assert not re.search(r"\bnan\b", re.sub(r'src="[^"]*"', "", page))
    assert "simulated" in printed
    assert "within noise" in printed


def test_fpi(study, cli, fpi_data, tmp_path):
    printed = study("fpi", fpi_data, "--out", tmp_path, "--export", "reduced-recall-value75")
    check_report(tmp_path, printed)
    variants = {row["variant"]: row for row in read(tmp_path / "variants.csv")}
    assert sum(name.startswith("reduced") for name in variants) == 36
    assert float(variants["reduced-f2-rank50"]["trees"]) == 5
    retrained = [row for name, row in variants.items() if name.startswith("retrained")]
    assert [float(row["trees"]) for row in retrained] == [10] * 36
    assert max(float(row["attempts"]) for row in retrained) <= 10
    assert f"finds {variants['full']['found_at_0.42']} of" in printed

    models = {path.stem: parse_model(path.read_bytes()) for path in (tmp_path / "models").iterdir()}
    assert set(models) == {
        "full", "reduced-f2-rank50", "weighted-n4", "retrained-f2-rank50", "split-learners",
        "reduced-recall-value75",
    }  # fmt: skip
    image = load_fpi(fpi_data).samples[0].image
    done = cli("inspect", "--model", tmp_path / "models" / "split-learners.model", "--json", image)
    assert '"method":"fpi"' in done.stdout.replace(" ", "")


def test_mfl(study, cli, mfl_data, mfl_unseen, tmp_path):
    printed = study("mfl", mfl_data, "--out", tmp_path, "--runs", 2)
    check_report(tmp_path, printed)
    for name in TABLES:
        assert {row["dimension"] for row in read(tmp_path / f"{name}.csv")} == {"length", "width", "depth"}
    assert [row["evaluations"] for row in read(tmp_path / "runs.csv")] == ["15"] * (3 * 4 * 2)
    assert len({row["model"] for row in read(tmp_path / "l16.csv")}) == 6

    depth = [row for row in read(tmp_path / "choices.csv") if row["dimension"] == "depth"]
    [chosen] = [row for row in depth if row["chosen"]]
    assert chosen == min(depth, key=lambda row: float(row["rmse_inner"]))
    for row in depth:
        path = tmp_path / "models" / f"{row['stage'].lower()}.model"
        validation = parse_model(path.read_bytes()).manifest.validation
        assert validation["depth"]["model"] == row["model"]
        assert validation["untouched_rmse"]["depth"] == float(row["rmse_untouched"])
    done = cli(
        "inspect", "--model", tmp_path / "models" / "chosen.model", "--json", mfl_unseen / "scan000.png"
    )
    assert done.returncode == 1
    assert re.search(r'"depth_mm": ?\d', done.stdout)


def test_the_froc_score_counts_a_resampled_image_as_copies_of_it(fpi_data):
    dataset = load_fpi(fpi_data)
    counts = np.array([2, 0, 1, 1, 3, 1])
    samples = dataset.samples[: len(counts)]
    copies = [sample for sample, count in zip(samples, counts, strict=True) for _ in range(count)]
    once, copied = (
        region_table(replace(dataset, samples=each), paper_search(dataset)) for each in (samples, copies)
    )

    def scores(table):
        return scores_of(table, ((table.features[:, 1] * 977 % 1) ** 4 * 0.7 + 0.3 * table.label).round(1))

    expected = 100 * np.mean([scores(copied).found_at(rate) for rate in RATES]) / len(scores(copied).cracks)
    assert 0 < expected < 100
    assert froc_score(once, scores(once), counts[None]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"specimen": "the one plate"}, "specimens"),
        ({"draw_mask": lambda frame: np.zeros(frame.pixels.shape[:2], bool)}, "no mask marks a crack"),
        ({"draw_mask": lambda frame: np.ones(frame.pixels.shape[:2], bool)}, "one class only"),
    ],
)
def test_what_the_plates_lack_is_named(lab, fpi_data, tmp_path, change, message):
    dataset = load_fpi(fpi_data)
    samples = [
        replace(sample, **({"specimen": str(i)} | change)) for i, sample in enumerate(dataset.samples[:4])
    ]
    with pytest.raises(DataError, match=message):
        run_study(lab, replace(dataset, samples=samples), tmp_path, rotation.QUICK, 0)


def test_an_unknown_forest_is_refused(study, fpi_data, tmp_path):
    with pytest.raises(FluxglowError, match="no forest is named best"):
        study("fpi", fpi_data, "--out", tmp_path, "--export", "best")
