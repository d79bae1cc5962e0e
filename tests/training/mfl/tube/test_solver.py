import math

import numpy as np
import pytest

from fluxglow_training.mfl.tube import library
from fluxglow_training.mfl.tube.leakage import MILLITESLA, Leakage, solve_bore
from fluxglow_training.mfl.tube.shapes import FLOORS, Shape, Wall
from fluxglow_training.mfl.tube.solver import SATURATION, Steel
from fluxglow_training.simulate.mfl import normal_field
from fluxglow_training.simulate.tubes import RIG

FLAT, TUBE = Wall(2.0, 80, curved=False), Wall(2.0, 45, curved=True)
STEEL = Steel(15, 1)
ALONG, ROUND = np.arange(-8, 8, 0.2), np.arange(0, 8.0)


def read(shape, wall=FLAT, steel=STEEL, refinement=0.6):
    field = Leakage(shape, wall, solve_bore(shape, wall, steel, refinement))
    return field.radial(ALONG, ROUND / wall.circumference, 0.6)


def misfit(field, expected):
    return np.linalg.norm(field - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize(("side", "height"), [("inner", 0.6), ("outer", 1.6)])
def test_in_a_huge_field_a_slot_is_two_charged_faces(side, height):
    """No flaw can turn the magnetisation then, and the field is known in closed form."""
    solved = read(Shape("slot", 5, 1, 1, side), steel=Steel(1e6, 1), refinement=1.3)
    exact = MILLITESLA * SATURATION * normal_field(ALONG, ROUND[:, None], height, 5, 1, 1)
    assert misfit(solved, exact) < 0.04


def test_in_a_huge_field_a_groove_is_two_charged_rings():
    solved = read(Shape("slot", math.inf, 3, 1), TUBE, Steel(1e6, 1), 1)[0]
    radii, angles = TUBE.radius + np.arange(1.025, 2, 0.05), np.linspace(0, 2 * np.pi, 400, endpoint=False)
    x, radius, angle = np.meshgrid(ALONG, radii, angles, indexing="ij")
    outwards, sideways = radius * np.cos(angle) - (TUBE.radius - 0.6), radius * np.sin(angle)
    faces = sum(s * outwards / ((x + s * 1.5) ** 2 + outwards**2 + sideways**2) ** 1.5 for s in (1, -1))
    exact = MILLITESLA * SATURATION * (faces * radius).sum(axis=(1, 2)) * 0.05 / 400 / 2
    assert misfit(solved, exact) < 0.02


def test_a_wide_tube_reads_as_a_flat_wall_and_a_narrow_one_does_not():
    pit = Shape("flat pit", 4, 4, 1)
    flat = read(pit, Wall(2, 400, curved=False))
    assert misfit(read(pit, Wall(2, 400, curved=True)), flat) < 0.05 < 0.1 < misfit(read(pit, TUBE), flat)


def test_saturation_makes_the_leakage_grow_faster_than_the_magnetisation():
    weak, strong = (read(Shape("round pit", 4, 4, 1), steel=Steel(field, 1)).max() for field in (10, 20))
    assert strong > 1.6 * weak  # the magnetisation grows by 5%


def test_a_finer_grid_changes_little():
    crack = Shape("thumbnail", 6, 0.1, 1)
    assert misfit(read(crack, refinement=1), read(crack, refinement=1.5)) < 0.04


@pytest.mark.parametrize("floor", FLOORS)
def test_a_deeper_flaw_of_any_shape_leaks_more(floor):
    shallow, through = (read(Shape(floor, 4, 2, depth), refinement=0.5) for depth in (0.8, 2.0))
    assert through.max() > 1.5 * shallow.max() > 0
    assert shallow[0].argmax() < shallow[0].argmin()


def test_the_cache_spares_the_solver_and_survives_damage(tmp_path, monkeypatch):
    solves = []
    monkeypatch.setattr(library, "solve_bore", lambda *given: solves.append(1) or solve_bore(*given))

    def field(depth):
        (solved,) = library.solve_all([Shape("dish", 3, 3, depth)], RIG, 0.5, tmp_path)
        return solved.radial(ALONG, np.zeros(1), 0.5)

    first = field(1)
    np.testing.assert_array_equal(field(1), first)
    assert len(solves) == 1
    (kept,) = tmp_path.iterdir()
    kept.write_bytes(kept.read_bytes()[:500])
    np.testing.assert_array_equal(field(1), first)
    assert field(1.5).max() > first.max()
    assert len(solves) == 3
