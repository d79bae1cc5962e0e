import json

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import special, stats
from typer.testing import CliRunner

from fluxglow_training.cli.pod import app
from fluxglow_training.qualification.a_hat import fit_a_hat
from fluxglow_training.qualification.hit_miss import fit_hit_miss

RNG = np.random.default_rng(0)
SIZES = RNG.uniform(0.1, 4, 120)
HITS = RNG.random(120) < special.expit(3 * (SIZES - 1.2))


@pytest.mark.parametrize(
    ("file", "options", "printed"),
    [
        ("example3_hitmiss.csv", "--size length.inch --hit hit.miss", ["0.1156", "0.1709", "0.1974"]),
        ("example1_ahat.csv", "--size size --response test_b --decision 200", ["8.8", "12.69", "13.68"]),
    ],
)
def test_the_worked_examples_of_mil_hdbk_1823a(cli, reference_data, file, options, printed):
    figures = json.loads(cli("pod", reference_data("pod") / file, *options.split(), "--json").stdout)
    assert [f"{figures[key]:.4g}" for key in ("a50", "a90", "a90_95")] == printed


@pytest.mark.parametrize(
    ("link", "theirs"), [("logit", "Logit"), ("probit", "Probit"), ("cloglog", "CLogLog")]
)
def test_hit_miss_agrees_with_statsmodels(link, theirs):
    family = sm.families.Binomial(getattr(sm.families.links, theirs)())
    pod, free = fit_hit_miss(SIZES, HITS, link), sm.GLM(HITS, sm.add_constant(SIZES), family).fit()
    assert free.predict([[1, pod.a50], [1, pod.a90]]) == pytest.approx([0.5, 0.9], abs=1e-5)
    pinned = sm.GLM(HITS, SIZES - pod.a90_95, family, offset=np.full(120, family.link(0.9))).fit()
    assert pinned.deviance - free.deviance == pytest.approx(stats.chi2.ppf(0.95, 1), abs=1e-3)
    assert pod.a90_95 > pod.a90


def test_a_curve_that_finds_flaws_of_size_zero_says_so():
    hits = np.random.default_rng(1).random(120) < special.expit(1.5 * SIZES - 0.5)
    assert any("size zero" in note for note in fit_hit_miss(SIZES, hits).notes)
    assert not any("size zero" in note for note in fit_hit_miss(SIZES, HITS).notes)


def test_the_unit_of_size_does_not_matter():
    assert fit_hit_miss(SIZES * 1e4, HITS).a90_95 == pytest.approx(fit_hit_miss(SIZES, HITS).a90_95 * 1e4)


def test_the_a_hat_bound_covers_the_truth_despite_censoring():
    true_a90, rng = np.exp(0.3 * stats.norm.ppf(0.9)), np.random.default_rng(1)
    responses = (np.log(SIZES) + rng.normal(0, 0.3, (100, 120))).clip(-0.4, 1)
    fits = [fit_a_hat(SIZES, each, 0) for each in responses]
    assert np.mean([fit.a90 for fit in fits]) == pytest.approx(true_a90, rel=0.02)
    assert 88 <= sum(fit.a90_95 > true_a90 for fit in fits) < 100


@pytest.mark.parametrize(
    ("fit", "cause"),
    [
        (lambda: fit_hit_miss(SIZES, SIZES > 0), "All 120 flaws were found"),
        (lambda: fit_hit_miss(SIZES, SIZES < 0), "No flaw was found"),
        (lambda: fit_hit_miss(SIZES, SIZES > 1), "perfectly separated"),
        (lambda: fit_hit_miss(SIZES, np.sort(SIZES)[3] != SIZES), "Only 1 of 120"),
        (lambda: fit_hit_miss(SIZES, SIZES < 1), "does not clearly rise"),
        (lambda: fit_hit_miss(SIZES, ~HITS), "does not clearly rise"),
        (lambda: fit_hit_miss(SIZES[:6], HITS[:6]), "too few"),
        (lambda: fit_hit_miss([], []), "too few"),
        (lambda: fit_hit_miss(SIZES * 0 + 1, HITS), "different sizes"),
        (lambda: fit_hit_miss(SIZES[SIZES < 1.6], HITS[SIZES < 1.6]), "Add larger flaws"),
        (lambda: fit_a_hat(SIZES, HITS - SIZES, 0), "does not clearly rise"),
        (lambda: fit_a_hat(SIZES, np.log(SIZES), 0), "no scatter"),
        (lambda: fit_a_hat(SIZES, SIZES * np.nan, 1), "Too few responses"),
    ],
)
def test_no_figure_is_given_that_the_data_cannot_support(fit, cause):
    pod = fit()
    assert pod.a90_95 is None
    assert cause in " ".join(pod.notes)


def test_the_command(cli, tmp_path):
    rows = [
        f"{size};{'Hit' if hit else 'miss'};1".replace(".", ",")
        for size, hit in zip(SIZES, HITS, strict=True)
    ]
    (table := tmp_path / "trial.csv").write_text("\n".join(["Trial 4", "Size;<Found>;all", *rows]))
    done = cli("pod", table, "--size", "size", "--hit", "found", "--json", "--report", tmp_path / "pod.html")
    assert (done.returncode, json.loads(done.stdout)) == (0, fit_hit_miss(SIZES, HITS).figures())
    assert "data:image/png" in (tmp_path / "pod.html").read_text()
    done = cli("pod", table, "--size", "size", "--hit", "all")
    assert (done.returncode, "cannot support" in done.stdout) == (1, True)
    done = cli("pod", table, "--size", "size", "--hit", "size")
    assert (done.returncode, "line 3" in done.stderr) == (2, True)


def trial(seed, ceiling):
    rng = np.random.default_rng(seed)
    sizes = np.exp(rng.uniform(np.log(0.3), np.log(10), 120))
    return sizes, rng.random(120) < ceiling * special.expit(4 * np.log(sizes))


@pytest.mark.parametrize("seed", range(6))
def test_no_figure_where_detection_levels_off_and_one_for_a_sound_trial(seed):
    levelled = fit_hit_miss(*trial(seed, 0.8), log_size=True)
    assert (levelled.a90, levelled.a90_95, levelled.demonstrated) == (None, None, None)
    assert "levels off" in levelled.notes[0]
    assert 1.3 < fit_hit_miss(*trial(seed, 1), log_size=True).a90_95 < 3.5


def test_a_hat_gives_no_figure_if_large_flaws_stay_under_the_threshold():
    responses = 3 * np.log(SIZES) + np.random.default_rng(2).normal(0, 0.3, 120)
    assert fit_a_hat(SIZES, responses, 0).a90_95
    responses[np.flatnonzero(SIZES > 1.5)[::6]] = -0.1
    assert "does not fit" in fit_a_hat(SIZES, responses, 0).notes[0]


def test_29_hits_in_a_row_demonstrate_a_size_where_no_curve_can_be_fitted():
    sizes = np.arange(1, 41)
    assert [fit_hit_miss(sizes, sizes > miss).demonstrated for miss in (0, 11, 12)] == [29, 40, None]


def test_rows_of_one_flaw_count_once(tmp_path):
    rows = [f"F{n},{size},{int(hit)}" for n, (size, hit) in enumerate(zip(SIZES, HITS, strict=True))]
    (table := tmp_path / "trial.csv").write_text("\n".join(["Flaw,size,found", *rows * 3]))
    figures = json.loads(CliRunner().invoke(app, [str(table), "--size=size", "--hit=found", "--json"]).stdout)
    assert (figures["flaws"], figures["a90_95"]) == (120, pytest.approx(fit_hit_miss(SIZES, HITS).a90_95))


def figures_of(folder, header, row):
    """Three inspectors look at each flaw."""
    flaws = list(enumerate(zip(SIZES, HITS, strict=True)))
    rows = [row.format(n=n, size=size, hit=int(hit), who=who) for who in "ABC" for n, (size, hit) in flaws]
    (table := folder / "trial.csv").write_text("\n".join([header, *rows]))
    return json.loads(CliRunner().invoke(app, [str(table), "--size=size", "--hit=found", "--json"]).stdout)


@pytest.mark.parametrize("name", ["{n}", "Riss {n}", "{n}.0"])
def test_a_column_of_any_heading_is_seen_to_name_the_flaws(tmp_path, name):
    figures = figures_of(tmp_path, "Nr,size,who,found", name + ",{size},{who},{hit}")
    assert (figures["flaws"], figures["a90_95"]) == (120, pytest.approx(fit_hit_miss(SIZES, HITS).a90_95))
    assert "'Nr' is taken to name the flaws" in figures["notes"][0]


def test_rows_that_repeat_with_no_name_are_warned_of(tmp_path):
    figures = figures_of(tmp_path, "size,inches,found", "{size},{size}1,{hit}")
    assert (figures["flaws"], "the sizes repeat" in figures["notes"][0]) == (360, True)


def trial_figures(folder, header, rows, *options):
    (table := folder / "trial.csv").write_text("\n".join([header, *rows]))
    words = [str(table), "--size=size", "--hit=found", "--json", *options]
    return json.loads(CliRunner().invoke(app, words).stdout)


LOOKS = [(n, who, SIZES[n], int(HITS[n])) for n in range(120) for who in range(3)]


@pytest.mark.parametrize(
    ("header", "rows"),
    [
        ("size,found", [f"{size},{hit}" for _, _, size, hit in LOOKS[1:]]),
        ("flaw,size,found", [f"{'' if who else n},{size},{hit}" for n, who, size, hit in LOOKS]),
        ("ID,size,found", [f"{n},{size * (1 + who / 50)},{hit}" for n, who, size, hit in LOOKS]),
    ],
    ids=["a row is missing", "merged cells", "measured anew"],
)
def test_repeats_that_are_not_exact_are_warned_of_too(tmp_path, header, rows):
    assert "the sizes repeat" in trial_figures(tmp_path, header, rows)["notes"][0]
    assert not trial_figures(tmp_path, header, rows[2::3])["notes"]


def test_flaws_that_are_numbered_on_each_panel_are_named_by_two_columns(tmp_path):
    table = "panel,no,size,found", [f"{n // 12},{n % 12},{size},{hit}" for n, _, size, hit in LOOKS]
    assert "numbered anew on each specimen" in trial_figures(tmp_path, *table, "--flaw=no")["notes"][0]
    figures = trial_figures(tmp_path, *table, "--flaw=panel", "--flaw=no")
    assert (figures["flaws"], figures["a90_95"]) == (120, pytest.approx(fit_hit_miss(SIZES, HITS).a90_95))


def test_a_flaw_id_that_only_numbers_the_rows_hides_no_repeats(tmp_path):
    rows = [f"{row},{size},{hit},{who}" for row, (_, who, size, hit) in enumerate(LOOKS)]
    table = "flaw_id,size,found,who", rows
    assert "the sizes repeat" in trial_figures(tmp_path, *table)["notes"][0]
    assert not trial_figures(tmp_path, *table, "--flaw=flaw_id")["notes"]
    named = [f"{row},F{n}" for row, (n, *_) in zip(rows, LOOKS, strict=True)]
    assert trial_figures(tmp_path, "flaw_id,size,found,who,mark", named)["flaws"] == 120
