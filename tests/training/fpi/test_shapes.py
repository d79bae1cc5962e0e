"""Which images teach a part's shape, and what is learnt from them."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from fluxglow.domain.errors import UnusableImageError
from fluxglow.methods.fpi.candidates import find_regions
from fluxglow.methods.fpi.identity import part_faults
from fluxglow.methods.fpi.regions import grey_of
from fluxglow.methods.fpi.settings import ContrastSearch
from fluxglow.methods.fpi.usual_light import dark_area
from fluxglow.methods.fpi.views import Views
from fluxglow_training.datasets.load import load_fpi
from fluxglow_training.datasets.samples import FpiDataset, FpiSample
from fluxglow_training.fpi.envelope import learn_views
from fluxglow_training.fpi.fixtures import outline_doubt, usual_light
from fluxglow_training.fpi.shapes import learn_viewpoints
from fluxglow_training.fpi.survey import survey
from fluxglow_training.fpi.table import region_table
from fluxglow_training.simulate.fpi_parts import DESIGNS, render_part

SEARCH = ContrastSearch(route="spots", polarity="bright", cell=2, least=1.5, revision=2)
SIZE = (420, 280)


def photograph(name, seed, pose=None):
    return render_part(
        np.random.default_rng(seed), DESIGNS[name], cracks=1, size=SIZE, distractors=5, pose=pose
    )


def sample(folder, name, seed, view=1, pose=None, change=lambda pixels: pixels):
    plate, path = photograph(name, seed, pose), folder / f"{name}-{seed}.png"
    pixels = change(plate.pixels)
    cv2.imwrite(str(path), pixels[..., ::-1] if pixels.ndim == 3 else pixels)
    return FpiSample(path, str(seed), lambda _: plate.mask, view)


def learnt(samples, search=SEARCH):
    table = region_table(FpiDataset(samples, None, search.polarity, simulated=True), search)
    return Views(learn_views(table)), table


def fault_of(views, pixels):
    seen = views.sight(pixels, 1)
    measures = seen.part.measures(pixels, find_regions(grey_of(pixels), SEARCH), 1)
    fault = next(part_faults(measures, seen.usable.ranges), None)
    return fault and fault.code


def test_plates_that_fill_the_frame_have_no_shape(fpi_data):
    assert [each.template for each in learn_viewpoints(load_fpi(fpi_data), SEARCH)] == [None]


def test_a_disc_is_found_at_any_angle_by_its_one_odd_hole(tmp_path):
    views, _ = learnt([sample(tmp_path, "disc", seed) for seed in range(8)])
    first, *others = (
        views.sight(photograph("disc", 20, (5, 3, turn)).pixels, 1) for turn in (0, 45, 100, -160)
    )
    turned = [(each.part.fit.motion.degrees - first.part.fit.motion.degrees) % 360 for each in others]
    assert turned == pytest.approx([45, 100, 200], abs=1)
    assert not any(each.identity_fault for each in others)


@pytest.mark.parametrize("named", [True, False])
def test_each_view_has_its_own_shape_whether_or_not_the_views_are_named(tmp_path, named):
    samples = [sample(tmp_path, "blade", seed) for seed in range(5)]
    views, _ = learnt(samples + [sample(tmp_path, "disc", seed, view=1 + named) for seed in range(5)])
    blade, disc = (photograph(name, 20, (0, 0, 0)).pixels for name in ("blade", "disc"))
    assert (views.sight(blade, 1).identity_fault, views.sight(disc, 2).identity_fault) == (None, None)
    if named:
        assert views.sight(disc, 1).identity_fault.parameters == {"shown": 2}
        with pytest.raises(UnusableImageError, match="not trained on view 3"):
            views.sight(disc, 3)
    else:
        assert views.sight(disc, 1).identity_fault is None


def test_one_part_that_was_put_in_backwards_does_not_make_that_usual(tmp_path):
    samples = [sample(tmp_path, "blade", seed) for seed in range(9)]
    views, table = learnt([*samples, sample(tmp_path, "blade", 9, pose=(0, 0, 180))])
    assert [frame.sample.specimen for frame in table.frames if frame.identity_fault] == ["9"]
    assert views.sight(photograph("blade", 20, (0, 0, 180)).pixels, 1).identity_fault.code == "part_turned"


def test_a_dark_part_on_an_unevenly_lit_white_table_is_learnt_too(tmp_path):
    def in_daylight(pixels):
        on_part = cv2.GaussianBlur((pixels[..., 2] > 220).astype(np.float32), (0, 0), 1)
        lamp = np.linspace(0.6, 1, SIZE[0])
        return ((230 - 90 * on_part) * lamp * (1 - 0.5 * (pixels[..., 1] > 1500))).astype(np.uint8)

    samples = [sample(tmp_path, "blade", seed, change=in_daylight) for seed in range(6)]
    views, table = learnt(samples, SEARCH.model_copy(update={"polarity": "dark"}))
    assert not table.viewpoints[0].template.shape.lighter
    blade, disc = (in_daylight(photograph(name, 20, (0, 0, 0)).pixels) for name in ("blade", "disc"))
    assert (views.sight(blade, 1).identity_fault, views.sight(disc, 1).identity_fault.code) == (
        None,
        "wrong_part",
    )


def test_parts_that_are_all_different_have_no_shape(tmp_path):
    samples = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        outline = DESIGNS["disc"].outline[::6] * rng.uniform(0.4, 1.1, 8)
        plate = render_part(rng, replace(DESIGNS["disc"], outline=outline, holes=()), cracks=0, size=SIZE)
        cv2.imwrite(str(tmp_path / f"{seed}.png"), plate.pixels)
        samples.append(FpiSample(tmp_path / f"{seed}.png", str(seed), lambda _, plate=plate: plate.mask))
    viewpoints = learn_viewpoints(FpiDataset(samples, None, "bright", simulated=True), SEARCH)
    assert [each.template for each in viewpoints] == [None]


def on_carousel(seed, narrowing=None, design="blade", down=0.8, alone=False):
    """Seen aslant, so that its tilt changes its length, and with its neighbours reaching into the frame."""
    rng, pixels = np.random.default_rng([seed, 1]), photograph(design, seed, (0, 0, 0)).pixels
    across = 0.7 * (narrowing or rng.uniform(0.95, 1.05))

    def placed(x):
        matrix = np.array([[across, 0, x - across * SIZE[0] / 2], [0, down, (1 - down) * SIZE[1] / 2]])
        return cv2.warpAffine(pixels, matrix, SIZE, borderMode=cv2.BORDER_REPLICATE)

    frame = placed(SIZE[0] / 2)
    if alone:
        return frame
    frame[:, :70], frame[:, -70:] = (
        placed(rng.uniform(-110, -60))[:, :70],
        placed(rng.uniform(480, 530))[:, -70:],
    )
    return frame


@pytest.fixture(scope="module")
def carousel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("carousel")
    for seed in range(12):
        cv2.imwrite(str(folder / f"{seed}.png"), on_carousel(seed)[..., ::-1])
    sound = np.zeros(SIZE[::-1], bool)
    return learnt([FpiSample(folder / f"{seed}.png", str(seed), lambda _: sound) for seed in range(12)])


def test_a_tilting_part_between_its_neighbours_has_one_outline(carousel):
    views, table = carousel
    (viewpoint,) = table.viewpoints
    assert viewpoint.template.shape.channel == 2  # blue, which the glow at its edges lacks
    short, long = (views.sight(on_carousel(20, narrowing), 1).part for narrowing in (0.96, 1.04))
    (across, _, _), (_, down, _) = long.placing.after(short.placing.inverse).matrix
    assert (across, down) == pytest.approx((1.04 / 0.96, 1), abs=0.015)
    assert max(short.mismatch, long.mismatch) < 0.005


def test_neither_another_part_nor_a_much_shorter_one_is_taken_for_a_tilt(carousel):
    views, _ = carousel
    assert views.sight(on_carousel(20, design="disc"), 1).identity_fault.code == "wrong_part"
    assert views.sight(short := on_carousel(20, 0.84), 1).identity_fault or fault_of(views, short)


def test_a_tilt_does_not_excuse_a_part_that_is_smaller_in_the_other_direction(carousel):
    def scale_is_wrong(pixels):
        seen = carousel[0].sight(pixels, 1)
        return seen.part.scale_error > seen.usable.ranges["scale_error"][1]

    assert not scale_is_wrong(on_carousel(20, 0.96))
    assert scale_is_wrong(on_carousel(20, 1, down=0.8 * 0.94))


def test_neighbours_put_no_outline_in_doubt_and_an_empty_hook_is_no_dark_area(carousel):
    views, table = carousel
    seen, alone = survey(table, 0, 1), on_carousel(3, alone=True)
    assert outline_doubt(table.viewpoints[0].template, seen) is None
    assert dark_area(alone, views.sight(alone, 1).part, usual_light(seen, in_doubt=False)) is None


def test_a_part_that_never_tilts_is_allowed_no_strain(plate_views):
    assert plate_views.sight(plate(20), 1).part.template.shape.stretches is None


def test_a_lamp_that_is_brightest_about_the_part_adds_no_surface_to_it(tmp_path):
    lamp = np.cos(np.linspace(-1.3, 1.3, SIZE[1]))[:, None, None]
    samples = [
        sample(tmp_path, "blade", seed, change=lambda pixels: (pixels * lamp).astype(np.uint16))
        for seed in range(8)
    ]
    assert survey(learnt(samples)[1], 0, 1).unoutlined < 0.01


def plate(seed, bore=20, centre=(130, 140), end=360):
    """With a bore, on a dark table. Its right-hand end curves away from the lamp."""
    rng, part = np.random.default_rng(seed), np.zeros(SIZE[::-1], np.uint8)
    cv2.rectangle(part, (50, 70), (end, 210), 1, -1)
    cv2.circle(part, centre, bore, 0, -1)
    shading = np.interp(np.arange(SIZE[0]), (270, 300), (110, 14))
    scene = np.roll(30 + part * shading, rng.integers(-8, 9, 2), (0, 1))
    scene[130:150, 200] += 100
    return (cv2.GaussianBlur(scene, (0, 0), 1) + rng.normal(0, 1.5, scene.shape)).astype(np.uint8)


@pytest.fixture(scope="module")
def plate_views(tmp_path_factory):
    folder, mask = tmp_path_factory.mktemp("plates"), np.zeros(SIZE[::-1], bool)
    mask[130:150, 199:202] = True
    for seed in range(6):
        cv2.imwrite(str(folder / f"{seed}.png"), plate(seed))
    return learnt([FpiSample(folder / f"{seed}.png", str(seed), lambda _: mask) for seed in range(6)])[0]


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({}, None),
        ({"end": 335}, "part_incomplete"),
        ({"bore": 17}, "hole_differs"),
        ({"bore": 23}, "hole_differs"),
        ({"centre": (133, 140)}, "hole_differs"),
    ],
)
def test_a_dim_end_and_the_size_and_place_of_a_bore_are_checked(plate_views, change, code):
    assert fault_of(plate_views, plate(20, **change)) == code


@pytest.mark.parametrize("beside", [0, 45], ids=["alone", "between others"])
def test_a_dim_end_is_surface_though_the_outline_leaves_it_out(tmp_path, beside):
    lamp, sound = np.cos(np.linspace(-0.7, 0.7, SIZE[1]))[:, None], np.zeros(SIZE[::-1], bool)
    for seed in range(6):
        pixels = plate(seed)
        pixels[:beside, 40:380] = pixels[SIZE[1] - beside :, 40:380] = 140
        cv2.imwrite(str(tmp_path / f"{seed}.png"), (pixels * lamp).astype(np.uint8))
    table = learnt([FpiSample(tmp_path / f"{seed}.png", str(seed), lambda _: sound) for seed in range(6)])[1]
    assert survey(table, 0, 1).unoutlined == pytest.approx(75 / 310, abs=0.05)  # of its length


def gear(degrees, keyway=True):
    """Its 20 teeth look the same at every 18 degrees, and only the keyway shows how it is turned."""
    corners, turn, middle = np.arange(80), np.exp(1j * np.radians(degrees)), complex(*SIZE) / 2 / SIZE[0]
    outline = np.where(corners % 4 > 1, 0.3, 0.26) * np.exp(2j * np.pi * corners / 80)
    part = np.zeros(SIZE[::-1], np.uint8)
    key = np.array([-5j, 37 - 5j, 37 + 5j, 5j]) / SIZE[0]
    bore = 32 / SIZE[0] * np.exp(2j * np.pi * corners / 80)
    for shape, level in [(outline, 110), (bore, 0), (key, 0)][: 2 + keyway]:
        points = 16 * SIZE[0] * (middle + turn * shape)
        cv2.fillPoly(
            part, [np.column_stack([points.real, points.imag]).astype(np.int32)], level, cv2.LINE_AA, 4
        )
    scene = 30.0 + part
    scene[130:150, 280] += 100
    noise = np.random.default_rng(0).normal(0, 1.5, scene.shape)
    return (cv2.GaussianBlur(scene, (0, 0), 1) + noise).astype(np.uint8)


def test_a_gear_is_turned_by_its_keyway_and_is_held_without_it(tmp_path):
    mask = np.zeros(SIZE[::-1], bool)
    mask[130:150, 279:282] = True
    for n in range(6):
        cv2.imwrite(str(tmp_path / f"{n}.png"), gear(61.3 * n))
    views, _ = learnt([FpiSample(tmp_path / f"{n}.png", str(n), lambda _: mask) for n in range(6)])
    first, *others = (views.sight(gear(turn), 1).part.fit.motion.degrees for turn in (0, 47.5, 200.4))
    assert [(each - first) % 360 for each in others] == pytest.approx([47.5, 200.4], abs=0.5)
    assert [fault_of(views, gear(100.5, keyway)) for keyway in (True, False)] == [None, "part_outline"]


def test_a_mark_on_a_dim_end_is_on_the_part(plate_views):
    part = plate_views.sight(plate(20), 1).part
    assert part.explains(np.array([330 + 140j, 395 + 140j])).tolist() == [False, True]
