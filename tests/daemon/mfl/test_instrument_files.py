"""Scans as an instrument writes them: in time, with an encoder and other channels."""

import io
import json
import signal
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from fluxglow.acceptance.recipe import Recipe
from fluxglow.domain.errors import UnusableImageError
from fluxglow.imaging.decode import decode
from fluxglow.imaging.layout import Columns, ScanLayout
from fluxglow_training.datasets.load import load_mfl
from fluxglow_training.mfl.tube.shapes import Shape
from fluxglow_training.simulate import mfl, tubes
from tests.daemon.mfl.tube.test_tube_examiner import codes, crack, pit, thinning
from tests.support.broker import wait_for

COLUMNS = {"readings": "Br_*", "position_mm": "Encoder", "wall_mm": "Wall", "ignore": ["Time"]}
LENGTH, LANDMARKS = 700, (100, 350, 600)
STEADY = np.arange(-30, LENGTH + 30, 0.25)


def export(places, *flaws, encoder=None, wall=None, seed=0, **others):
    rng = np.random.default_rng(seed)
    grid = tubes.render(rng, [*flaws, *tubes.landmarks(LANDMARKS)], places, length_mm=LENGTH)
    wall = (wall or (lambda mm: 1.0))(places) * tubes.WALL_MM * ((places > 0) & (places < LENGTH))
    table = {
        "Time": np.arange(len(places)) / 1000,
        "Encoder": (places if encoder is None else encoder).round(3),
    }
    table |= {f"Br_{number}": row for number, row in enumerate(grid, 1)}
    table["Wall"] = (wall + rng.normal(0, 0.03, len(places))).round(3)
    return pd.DataFrame(table | others).to_csv(index=False).encode()


def recipe(columns=COLUMNS):
    tube = {"length_mm": LENGTH, "landmarks_mm": LANDMARKS}
    return Recipe.model_validate(
        {"part_number": "HX", "limits": {"depth_percent": 40}, "tube": tube, "columns": columns}
    )


@pytest.fixture
def inspect(stored_tube_pipeline):
    return lambda data, columns=COLUMNS: stored_tube_pipeline.inspect(data, "scan.csv", recipe(columns))


def jerky():
    """A hand that speeds up and slows down, rests, and once pushes back."""
    steps = 0.25 * (1 + 0.7 * np.sin(np.arange(4000) / 90))
    steps[900:1300], steps[2000:2100] = 0, -0.2
    places = np.cumsum(steps) - 30
    return places[places < LENGTH + 30]


ROUTES = {
    "jerky": jerky(),
    "fine": np.arange(-30, LENGTH + 30, 0.09),
    "coarse": np.arange(-30, LENGTH + 30, 0.8),
    "backwards": STEADY[::-1] + 0.1,
    "there and back": np.r_[STEADY, STEADY[::-1]],
}


@pytest.mark.parametrize("route", ROUTES)
def test_any_pull_reads_as_a_steady_one(inspect, route):
    assert inspect(export(ROUTES[route])).reasons == []
    (steady,), (found,) = (
        inspect(export(each, pit(220, 0.6))).indications for each in (STEADY, ROUTES[route])
    )
    assert (found.doubt, found.position_mm) == (None, pytest.approx(220, abs=1.5))
    assert found.amplitude == pytest.approx(steady.amplitude, rel=0.1)


@pytest.mark.parametrize("fast", [(-30, LENGTH + 30), (210, 230)], ids=["all along", "briefly"])
def test_a_deep_crack_that_is_passed_too_fast_does_not_pass_as_a_shallow_one(inspect, fast):
    places = np.r_[
        np.arange(-30, fast[0], 0.25), np.arange(*fast, 1.2), np.arange(fast[1], LENGTH + 30, 0.25)
    ]
    shape = Shape("slot", 4, 0.05, 0.45 * tubes.WALL_MM, "inner")
    for at in 220 + np.arange(4) * 0.3:
        (found,) = inspect(export(places, tubes.Feature("crack", shape, at, 8))).indications
        assert (found.verdict, found.worst_depth_mm, bool(found.doubt)) == ("review", tubes.WALL_MM, True)
    assert inspect(export(places, pit(220, 0.15, size=6))).verdict == "pass"


@pytest.mark.parametrize("route", ["jerky", "backwards"])
def test_a_brief_dropout_is_seen_before_resampling_smooths_it(inspect, route):
    places = ROUTES[route]
    line = np.abs(places - 220).argmin()
    table = pd.read_csv(io.BytesIO(export(places, crack(places[line], floor="slot", width=0.04))))
    table.loc[line - 1 : line + 1, ["Br_9", "Br_10"]] = tubes.ZERO
    (found,) = inspect(table.to_csv(index=False).encode()).indications
    assert (found.verdict, found.doubt) == ("review", "a sensor over it may have dropped out for a moment")


def test_an_encoder_may_count_coarsely_and_in_another_unit(inspect):
    data = export(STEADY, encoder=np.floor(STEADY) / 10)
    assert inspect(data.replace(b"Encoder", b"Encoder (cm)")).reasons == []
    assert inspect(data, COLUMNS | {"position_unit": 10}).reasons == []
    assert inspect(data).verdict == "review"


@pytest.mark.parametrize("lost", [2, 25, 40])
def test_a_gap_holds_the_tube(inspect, lost):
    finding = inspect(export(STEADY[abs(STEADY - 220) > lost / 2]))
    assert codes(finding) == ["encoder_gap"]
    assert finding.causes[0].parameters["length_mm"] == pytest.approx(lost, abs=0.6)


def test_a_flaw_that_passes_while_the_encoder_is_stalled_holds_the_tube(inspect):
    stalled = STEADY - np.clip(STEADY - 217, 0, 6)
    assert ("encoder_slipped", "part") in {
        (c.code, c.blames) for c in inspect(export(STEADY, pit(220), encoder=stalled)).causes
    }
    dead = inspect(export(STEADY, pit(220), encoder=STEADY * 0))
    assert ("encoder_unusable" in codes(dead), len(dead.indications)) == (True, 1)


@pytest.mark.parametrize(
    ("left", "verdict"), [(0.95, "pass"), (0.8, "pass"), (0.62, "review"), (0.5, "fail")]
)
def test_the_wall_channel_sizes_even_loss(inspect, left, verdict):
    finding = inspect(export(STEADY, wall=lambda mm: left))
    assert finding.verdict == verdict
    assert [(each.kind, each.depth_percent) for each in finding.indications] == [
        ("thinning", pytest.approx(100 * (1 - left), abs=2))
    ] * (left < 0.9)


def coil(reach_mm, wall=lambda mm: np.ones(len(mm))):
    """A wall channel that reads the mean of the steel within that reach, and so feels the tube's ends."""
    offsets = np.linspace(-reach_mm, reach_mm, 41)[:, None]
    return lambda mm: np.mean([wall(at) * ((at > 0) & (at < LENGTH)) for at in mm + offsets], axis=0)


@pytest.mark.parametrize("reach_mm", [0, 8, 22])
def test_a_coil_that_feels_the_ends_of_a_sound_tube_shows_no_loss(inspect, reach_mm):
    assert inspect(export(STEADY, wall=coil(reach_mm))).indications == []


@pytest.mark.parametrize("reach_mm", [0, 8])
@pytest.mark.parametrize("lost", [(0, 16), (8, 20), (LENGTH - 16, LENGTH)])
def test_a_loss_that_only_the_wall_channel_shows_near_an_end_holds_the_tube(inspect, reach_mm, lost):
    eroded = coil(reach_mm, lambda mm: 1 - 0.6 * ((lost[0] <= mm) & (mm <= lost[1])))
    finding = inspect(export(STEADY, wall=eroded))
    (found,) = (each for each in finding.indications if each.doubt)
    assert (finding.verdict, found.position_mm) == ("review", pytest.approx(np.mean(lost), abs=12))


def there_and_back(*flaws, wall=None):
    """Only the way back shows them. Each way has its own noise, zeros and lift-off."""
    back = export(STEADY[::-1], *flaws, wall=wall, seed=1)
    return export(STEADY) + back.partition(b"\n")[2]


@pytest.mark.parametrize(
    "shown",
    [
        lambda: there_and_back(wall=lambda mm: np.where(abs(mm - 220) < 20, 0.55, 1)),
        lambda: there_and_back(wall=lambda mm: 0.55),
        lambda: there_and_back(thinning(350, 0.46, 300)),
    ],
    ids=["the wall in one place", "the wall all along", "the sensors, weakly"],
)
def test_a_loss_that_only_a_second_pass_shows_holds_the_tube(inspect, shown):
    assert codes(inspect(shown())) == ["encoder_slipped"]
    assert inspect(there_and_back()).reasons == []


def test_a_pit_in_evenly_thinned_wall_has_the_depth_of_both(inspect):
    (alone,) = inspect(export(STEADY, pit(220, 0.25))).indications
    both = {
        each.kind: each for each in inspect(export(STEADY, pit(220, 0.25), wall=lambda mm: 0.75)).indications
    }
    assert both["pit"].depth_percent == pytest.approx(alone.depth_percent + 25, abs=2)


@pytest.mark.parametrize("factor", [0, 25.4])
def test_a_wall_channel_that_is_dead_or_in_another_unit_holds_the_tube(inspect, factor):
    assert inspect(export(STEADY, wall=lambda mm: factor)).verdict != "pass"


@pytest.mark.parametrize("blank", ["Wall", "Encoder"])
def test_a_blank_channel_holds_the_tube_and_hides_no_flaw(inspect, blank):
    sound, pitted = (inspect(export(STEADY, *flaws, **{blank: np.nan})) for flaws in ([], [pit(220, 0.8)]))
    assert (codes(sound), pitted.verdict) == (["readings_missing"], "fail")


def test_a_signal_that_only_a_second_component_shows_is_reported(inspect):
    def axial(*flaws):
        """Along the tube, the axial field is the Hilbert transform of the radial."""
        grid = tubes.render(
            np.random.default_rng(1), [*flaws, *tubes.landmarks(LANDMARKS)], STEADY, length_mm=LENGTH
        )
        field = np.fft.irfft(1j * np.fft.rfft(grid - 32768.0), len(STEADY)).round()
        return {f"Bz_{number}": row for number, row in enumerate(field)}

    columns, flaw = COLUMNS | {"axial": "Bz_*"}, pit(220, 0.5, size=2)
    assert inspect(export(STEADY, **axial()), columns).reasons == []
    assert [each.doubt for each in inspect(export(STEADY, flaw, **axial(flaw)), columns).indications] == [
        None
    ]
    (found,) = inspect(export(STEADY, **axial(flaw)), columns).indications
    assert (found.verdict, found.position_mm, found.y_px) == ("review", pytest.approx(220, abs=4), 8)


def test_an_unexplained_column_holds_the_tube_until_the_offered_table_is_pasted(inspect):
    sound, pitted = (inspect(export(STEADY, *flaws), None) for flaws in ([], [pit(220, 0.8)]))
    assert (codes(sound), pitted.verdict) == (["columns_unexplained"], "fail")
    offered = tomllib.loads(sound.causes[0].parameters["table"])["columns"]
    assert offered == COLUMNS
    assert codes(inspect(export(STEADY, Temp=STEADY * 0 + 20))) == ["columns_unexplained"]


def test_a_station_reads_a_held_file_again_once_its_columns_are_explained(station, tmp_path):
    own, data = tmp_path / "recipe.toml", export(STEADY)
    own.write_text(f'part_number = "HX"\ntube = {{ length_mm = {LENGTH}, landmarks_mm = {list(LANDMARKS)} }}')
    daemon = station(Path(__file__).parent / "tube/stored.zip", station={"recipe": str(own)}).start()
    (unexplained,) = daemon.inspect("R1C1", data).causes
    own.write_text(f"{unexplained.parameters['table']}\n{own.read_text()}")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: "reloaded" in daemon.log)
    again = [codes(daemon.inspect(part, data)) for part in ("R1C2", "R1C1", "R1C1")]
    assert again == [["repeated_picture"], [], ["repeated_picture"]]


def test_thousands_may_be_set_apart_by_spaces_that_do_not_break():
    lines = [f"32\xa0{700 + row};1\u202f00{row % 3},5;{row % 2}" for row in (3, 1, 4, 1, 5)]
    assert decode("\n".join(lines).encode()).pixels[0].tolist() == [32703, 1000.5, 1]


def test_a_channel_that_the_table_names_must_be_there(inspect):
    assert "column_missing" in codes(
        inspect(export(STEADY).replace(b"Wall", b"Time2"), COLUMNS | {"ignore": "Time*"})
    )


def test_a_file_that_is_cut_short_or_has_a_blank_sensor_still_shows_its_flaw(inspect):
    data = export(STEADY, pit(220, 0.8))
    for spoilt in (data[: len(data) // 2], export(STEADY, pit(220, 0.8), Br_20=STEADY * np.nan)):
        finding = inspect(spoilt)
        assert "readings_missing" in codes(finding)
        assert finding.indications[0].position_mm == pytest.approx(220, abs=2)


def test_the_result_says_how_to_read_the_file_again(inspect, stored_tube_pipeline):
    data = export(ROUTES["jerky"])
    (scene,) = inspect(data).scenes
    assert (
        decode(data, layout=stored_tube_pipeline.model.manifest.layout.of(scene)).pixels.shape[::-1]
        == scene.size_px
    )


def test_a_window_model_follows_the_encoder_too(mfl_pipeline):
    grid = mfl.render(np.random.default_rng(0), [mfl.Slot(150, 40, 6, 0.7, 1.1)], 300)
    lines = np.r_[np.arange(100), [99] * 50, np.arange(100, 300)]
    table = pd.DataFrame(grid.T[lines]).add_prefix("S").assign(x=lines / 4 + 0.02 * np.sin(lines))
    own = Recipe.model_validate({"part_number": "HX", "columns": {"position_mm": "x"}})
    finding = mfl_pipeline.inspect(table.to_csv(index=False).encode(), "scan.csv", own)
    assert codes(finding) == ["rejectable_indication"]
    assert (finding.indications[0].x_px, finding.indications[0].depth_mm) == (
        150,
        pytest.approx(1.1, abs=0.15),
    )


def test_a_label_counts_the_lines_of_its_file(tmp_path):
    places = ROUTES["jerky"]
    (tmp_path / "scan.csv").write_bytes(export(places))
    (tmp_path / "labels.csv").write_text(
        f"image,specimen,kind,x_px\nscan.csv,Tube-3,pit,{np.argmax(places > 500)}\nscan.csv,tube-3,pit,3\n"
    )
    table = "".join(f"{key} = {json.dumps(value)}\n" for key, value in COLUMNS.items())
    (tmp_path / "dataset.toml").write_text(f"mm_per_px = 0.25\n[columns]\n{table}")
    (sample,) = load_mfl(tmp_path).samples
    assert sample.flaws[0].x_px == pytest.approx((500 - places[0]) / 0.25, abs=2)


def test_two_series_are_refused_until_one_is_chosen():
    values = np.random.default_rng(0).integers(0, 999, (20, 24))
    names = [f"B{axis}{number}" for number in range(8) for axis in "xyz"]
    data = pd.DataFrame(values, columns=names).to_csv(index=False).encode()
    with pytest.raises(UnusableImageError, match=r"'Bx\*', 'By\*', 'Bz\*'.*readings = \"Bz\*\""):
        decode(data)
    frame = decode(data, layout=ScanLayout(columns=Columns(readings="bz*", ignore="*")))
    np.testing.assert_array_equal(frame.pixels, values[:, 2::3].T)


def test_named_sensors_are_taken_by_number_whatever_their_order_in_the_file():
    table = pd.DataFrame(np.random.default_rng(0).integers(0, 999, (20, 12))).add_prefix("Hall-")
    data = table[sorted(table)].to_csv(index=False).encode()
    frame = decode(data, layout=ScanLayout(columns=Columns(readings="Hall*")))
    np.testing.assert_array_equal(frame.pixels, table.T)


def test_a_measured_logger_file(reference_data):
    data = (reference_data("mfl-logger") / "data3.csv").read_bytes()
    offered = tomllib.loads(decode(data).causes[0].parameters["table"])["columns"]
    assert (offered["readings"], offered["position_mm"]) == ("Sensor*", "Shaft Encoder(cm)")
    frame = decode(data, layout=ScanLayout().with_columns(Columns.model_validate(offered), 4.0))
    assert frame.pixels.shape == (32, pytest.approx(32_483 / 4, abs=2))
    assert [cause.code for cause in frame.causes] == ["encoder_gap"]
