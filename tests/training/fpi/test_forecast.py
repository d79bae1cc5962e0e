"""What `train` says of a model, the choice of its operating point, and the challenge."""

from dataclasses import fields, replace

import numpy as np
import pytest

from fluxglow.domain.errors import DataError
from fluxglow.inspection.pipeline import InspectionPipeline
from fluxglow.methods.fpi.conspicuity import NO_LINE
from fluxglow.methods.fpi.settings import ContrastSearch, CrackLook, Flaws
from fluxglow_training.datasets.load import load_fpi
from fluxglow_training.fpi import train
from fluxglow_training.fpi.challenge import run_challenge
from fluxglow_training.fpi.crack_kinds import KINDS
from fluxglow_training.fpi.envelope import learn_views
from fluxglow_training.fpi.forecast import forecast, upper_bound
from fluxglow_training.fpi.forests import Forest
from fluxglow_training.fpi.froc import scores_of
from fluxglow_training.fpi.table import Rows, region_table
from fluxglow_training.fpi.thresholds import OperatingPoint, choose_limits

SEARCH = ContrastSearch(route="spots", polarity="bright", cell=2, least=1.5, revision=2)


@pytest.fixture(scope="module")
def table(fpi_data):
    return region_table(load_fpi(fpi_data), SEARCH)


@pytest.fixture(scope="module")
def scores(table):
    """Cracks and harmless marks overlap."""
    return np.random.default_rng(0).uniform(0.01, 0.5, len(table.label)) + 0.3 * table.label


def test_the_bound_counts_specimens_and_not_cracks():
    none = np.zeros(120, bool)
    assert upper_bound(none, [str(n) for n in range(120)]) == pytest.approx(1 - 0.05 ** (1 / 120))
    assert upper_bound(none, [str(n % 4) for n in range(120)]) == pytest.approx(1 - 0.05 ** (1 / 4))
    assert upper_bound(~none, ["one"] * 120) == 1


def test_the_forecast_is_for_a_part_with_one_crack(table):
    first_cracks_only = np.where(table.crack == 0, 0.99, 0.01)
    limits = choose_limits(table, first_cracks_only, OperatingPoint(false_calls=0))
    figures = forecast(table, first_cracks_only, limits)
    assert figures["wrong_passes"] <= 1
    assert 0.4 < figures["one_crack_passes"] < figures["one_crack_passes_bound"]


def test_the_forecast_counts_frames_that_the_checks_would_refuse(table, scores):
    dim = [replace(frame, measures=frame.measures | {"brightness": 1e-4}) for frame in table.frames[:1]]
    odd = replace(table, frames=dim + table.frames[1:])
    before, after = (
        forecast(each, scores, choose_limits(each, scores, OperatingPoint()))["frames_refused"]
        for each in (table, odd)
    )
    assert after == pytest.approx(before + 1 / len(table.frames))


def repeated(table, parts, views):
    """Sound parts whose images are all like the table's first, with one harmless mark each."""
    first, row = table.frames[0], np.flatnonzero(~table.touches)[:1].repeat(parts * views)
    samples = [replace(first.sample, specimen=str(n // views), view=n % views + 1) for n in range(len(row))]
    rows = {field.name: getattr(table, field.name)[row] for field in fields(Rows)}
    frames = [replace(first, sample=sample, cracks=0) for sample in samples]
    return replace(table, **rows | {"image": np.arange(len(row))}, frames=frames)


@pytest.mark.parametrize(("views", "rate"), [(1, 0.12), (6, 0.12), (6, 0.3)])
def test_a_good_part_is_held_at_the_target_rate_however_many_views_it_has(table, views, rate):
    parts = repeated(table, 100, views)
    scores = np.random.default_rng(0).permutation(np.linspace(0, 0.9, len(parts.image)))
    limits = choose_limits(parts, scores, OperatingPoint(review_rate=rate))
    assert 1 - (limits.thresholds.review / 0.9) ** views == pytest.approx(rate, abs=0.015)
    figures = forecast(parts, scores, limits)
    assert (
        figures["good_parts_held_up"] == (scores.reshape(-1, views) >= limits.thresholds.review).any(1).mean()
    )


@pytest.mark.parametrize(("images", "drawn_back"), [(40, True), (400, False)])
def test_odd_marks_on_a_few_images_do_not_push_the_threshold_among_the_cracks(table, images, drawn_back):
    scores = np.where(np.arange(images) < 0.3 * images, 0.9, 0.2)
    limits = choose_limits(repeated(table, images, 1), scores, OperatingPoint(), relief=1.2)
    assert limits.thresholds.review == pytest.approx(0.7 if drawn_back else 0.9, abs=0.01)


@pytest.mark.parametrize(("scratched", "limit"), [(0, 0.004), (3, 0.02), (12, 0.06)])
def test_a_few_bright_scratches_do_not_clear_a_line_as_bright_as_the_usual_crack(table, scratched, limit):
    """With none, the limit is a faint crack's. With so many that it would stop the line, it is their own."""
    cracks = [CrackLook(length_px=40, width_px=5, height=each) for each in (0.004, 0.004, 0.02, 0.03, 0.05)]
    parts = repeated(table, 40, 1)
    parts.lines[:] = NO_LINE, NO_LINE, 0.3, 0.1, 5
    parts.lines[:scratched, :2] = np.log(0.06 * np.sqrt(20 * 5))
    parts = replace(
        parts, flaws=Flaws(colour=(0.3, 0.6, 0.1), faint=0.004, examples=cracks), near=np.zeros(40, bool)
    )
    found = choose_limits(parts, np.zeros(40), OperatingPoint()).thresholds.fine_line
    assert np.exp(found) / np.sqrt(20 * 5) == pytest.approx(limit)


def test_checks_that_overrun_their_share_do_not_raise_the_threshold_for_cracks(table):
    scores = np.random.default_rng(0).permutation(np.linspace(0.1, 0.9, 400))

    def review(refused):
        parts = repeated(table, 400, 1)
        parts.frames[:refused] = [replace(frame, viewpoint=None) for frame in parts.frames[:refused]]
        return choose_limits(parts, scores, OperatingPoint()).thresholds.review

    assert review(0) < review(10) == pytest.approx(review(40), abs=0.015)


def test_only_a_check_that_refuses_too_many_good_parts_is_widened(table):
    parts, scores = repeated(table, 30, 1), np.linspace(0, 0.9, 30)
    assert not choose_limits(parts, scores, OperatingPoint()).widening
    one, six = (learn_views(repeated(table, 5, views))[0].usable.ranges["brightness"] for views in (1, 6))
    assert six[0] < one[0] < one[1] < six[1]
    first = parts.frames[0]
    parts.frames[0] = replace(
        first, measures=first.measures | {"brightness": 1.4 * first.measures["brightness"]}
    )
    limits = choose_limits(parts, scores, OperatingPoint())
    assert (list(limits.widening), limits.refused.any()) == (["brightness"], False)


@pytest.mark.parametrize("count", [15, 80])
@pytest.mark.parametrize(("name", "fault"), [("shadow", 0.2), ("sharpness", 0.007), ("pool", 3.0)])
def test_a_limit_stops_halfway_to_a_spoiled_frame_that_its_margin_would_take_in(table, name, fault, count):
    parts, away = repeated(table, count, 1), 1.0 if name == "pool" else -1.0
    cracked, nearest, *others = fault * np.array([2, 1 / 1.4, *[1 / 3.5] * (count - 2)]) ** away
    usual = parts.frames[0].measures

    def limit(spoiled):
        parts.frames[:] = [
            replace(frame, measures=usual | {name: value}, cracks=int(value == cracked), spoiled=spoiled)
            for frame, value in zip(parts.frames, [cracked, nearest, *others], strict=True)
        ]
        return learn_views(parts)[0].usable.ranges[name][int(away > 0)]

    assert away * (limit(()) - fault) > 0
    assert limit((usual | {name: fault},)) == pytest.approx((fault + nearest) / 2, rel=0.02)
    # Another check catches the first of these, and no limit could catch the second.
    assert limit((usual | {name: fault, "brightness": 0}, usual | {name: nearest})) == limit(())


def test_a_fault_that_only_grazes_a_check_does_not_narrow_it(table):
    parts = repeated(table, 15, 1)
    before = learn_views(parts)[0].usable.ranges
    parts.frames[:] = [
        replace(frame, spoiled=(frame.measures | {"brightness": 0.95 * frame.measures["brightness"]},))
        for frame in parts.frames
    ]
    assert learn_views(parts)[0].usable.ranges == before


@pytest.mark.parametrize(("finder", "share"), [(None, 0.5), ("network", 1), ("forest", 0)])
def test_the_network_and_the_forest_divide_the_rate_by_the_cracks_that_only_one_finds(table, finder, share):
    parts, rng = repeated(table, 1040, 1), np.random.default_rng(0)
    cracked = (np.arange(1040) < 40) & bool(finder)
    scores, odds = (
        np.where(cracked, 0.95 * (finder == name), rng.uniform(0, 0.9, 1040))
        for name in ("forest", "network")
    )
    frames = [replace(frame, cracks=int(own)) for frame, own in zip(parts.frames, cracked, strict=True)]
    rows = {"features": odds[:, None], "suspicion": odds, "crack": cracked - 1, "near": cracked}
    parts = replace(parts, **rows, frames=frames, names=["network_peak"])
    limits = choose_limits(parts, scores, OperatingPoint(review_rate=0.1))
    assert limits.called[~cracked].mean() == pytest.approx(0.1 * share, abs=0.01)


def test_the_level_3_chooses_the_operating_point(table, scores):
    curve = scores_of(table, scores)
    for rate in (0.1, 2):
        review = choose_limits(table, scores, OperatingPoint(false_calls=rate)).thresholds.review
        assert rate - 1 / len(table.frames) < curve.false_rate(review) <= rate
    thresholds = choose_limits(table, scores, OperatingPoint(detection=0.9)).thresholds
    assert 0.9 <= np.mean(curve.cracks >= thresholds.review) < 0.93
    assert thresholds.fail > thresholds.review
    with pytest.raises(DataError, match="no threshold finds 90%"):
        choose_limits(table, scores * (table.crack != 0), OperatingPoint(detection=0.9))


def test_a_model_that_would_pass_half_its_cracks_is_refused_and_the_papers_only_warns(
    fpi_data, table, monkeypatch
):
    # Trees that cannot tell cracks from marks disagree, so no score comes near certainty.
    guesses = Forest({}, np.random.default_rng(0).uniform(0, 0.6, len(table.label)))
    monkeypatch.setattr(train, "default_search", lambda *_: SEARCH)
    monkeypatch.setattr(train, "region_table", lambda *_: table)
    monkeypatch.setattr(train, "learn", lambda *_: (table, guesses))
    monkeypatch.setattr(train, "paper_search", lambda *_: None)
    monkeypatch.setattr(train, "paper_forest", lambda *_: guesses)
    with pytest.raises(
        DataError, match=r"(?s)would pass \d+% of parts with one crack.*add cracked specimens"
    ):
        train.train_fpi(load_fpi(fpi_data), 0, paper=False)
    assert train.train_fpi(load_fpi(fpi_data), 0, paper=True).summary[-1].startswith("Warning")


def test_the_challenge_draws_every_kind_and_shows_what_a_blind_model_passes(
    fpi_model, fpi_unseen, monkeypatch
):
    pipeline, plates = InspectionPipeline.load(fpi_model), load_fpi(fpi_unseen)
    seeing = run_challenge(pipeline, plates)
    assert list(seeing.figures["by_kind"]) == list(KINDS)
    assert len(seeing.passed) <= len(seeing.trials) // 8
    monkeypatch.setattr(pipeline.examiner.detector, "scores", lambda found: np.zeros(len(found.features)))
    blind = run_challenge(pipeline, replace(plates, samples=plates.samples[3:4]))
    assert len(blind.passed) > len(blind.trials) // 6  # the limit on lines still holds the brighter ones
    assert all((trial.crop is not None) == (trial.verdict == "pass") for trial in blind.trials)
    assert len(blind.summary) == 1 + len(blind.passed)


def test_without_a_sound_image_there_is_no_challenge(fpi_model, fpi_unseen):
    plates = load_fpi(fpi_unseen)
    challenge = run_challenge(InspectionPipeline.load(fpi_model), replace(plates, samples=plates.samples[:2]))
    assert not challenge.trials
    assert "no sound image" in challenge.summary[0]
