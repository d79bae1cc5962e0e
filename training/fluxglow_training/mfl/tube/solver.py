"""A nonlinear magnetostatic solver for a steel wall that is magnetised along its length.

x runs along the tube, y round it, and z into the wall from the probe's side. The unknown is the magnetic
potential at the nodes of a graded grid, less that of the applied field. It minimises the co-energy, which is
convex, so Newton's method with a line search converges. The steel is taken to be mirrored in x = 0 and
y = 0, so that a quarter of it is solved. Lengths are in mm and fields in kA/m.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.linalg import eigh
from scipy.sparse.linalg import LinearOperator, cg, splu

Floats = NDArray[np.floating[Any]]

SATURATION = 1600.0  # the magnetisation of carbon steel: 2 T
STEP_TOLERANCE = 0.25  # solving a Newton step more exactly saves no steps
MOST_STEPS = 60


@dataclass(frozen=True)
class Steel:
    """Fröhlich's curve, M = Ms H / (H + knee), and the field that the probe's magnet applies."""

    applied: float
    knee: float

    def permeability(self, field: Floats) -> Floats:
        """B over H, relative to air and less 1."""
        return SATURATION / (field + self.knee)

    def softening(self, field: Floats) -> Floats:
        """The derivative of the permeability."""
        return -SATURATION / (field + self.knee) ** 2

    def coenergy(self, field: Floats) -> Floats:
        return np.asarray(SATURATION * (field - self.knee * np.log1p(field / self.knee)))


@dataclass(frozen=True)
class Grid:
    x: Floats
    y: Floats  # measured on the surface z = 0
    z: Floats
    curvature: float  # of that surface; 0 for a flat wall

    @property
    def girth(self) -> Floats:
        """How much longer each layer of cells is round the tube than the surface z = 0."""
        return 1 + self.curvature * (self.z[1:] + self.z[:-1]) / 2


def _slope(nodes: Floats) -> sparse.csr_array:
    steps = np.diff(nodes)
    return sparse.diags_array([-1 / steps, 1 / steps], offsets=[0, 1], shape=(len(steps), len(nodes))).tocsr()


def _mean(nodes: Floats) -> sparse.csr_array:
    return sparse.diags_array([0.5, 0.5], offsets=[0, 1], shape=(len(nodes) - 1, len(nodes))).tocsr()


def _kron(x: sparse.sparray, y: sparse.sparray, z: sparse.sparray) -> sparse.csr_array:
    return sparse.kron(sparse.kron(x, y, "coo"), z, "csr")


def _line(nodes: Floats, weights: Floats | float = 1.0) -> tuple[sparse.csr_array, Floats]:
    """The stiffness and the lumped mass of one axis."""
    cells, slope = np.diff(nodes) * weights, _slope(nodes)
    return slope.T @ sparse.diags_array(cells) @ slope, _mean(nodes).T @ cells


def _sound_wall(grid: Grid, layers: Floats, steel: Steel) -> LinearOperator:
    """Solves a Newton step exactly for a wall with no flaw, which makes it a good preconditioner.

    Such a wall is the same at every x and y, so their modes part it into one tridiagonal system each.
    """
    field = np.array(steel.applied)
    across = 1 + layers * steel.permeability(field)
    along = across + layers * field * steel.softening(field)
    (x_stiffness, x_mass), (y_stiffness, y_mass) = _line(grid.x), _line(grid.y)
    x_values, x_modes = eigh(x_stiffness.toarray()[1:-1, 1:-1], np.diag(x_mass[1:-1]))
    y_values, y_modes = eigh(y_stiffness.toarray(), np.diag(y_mass))
    z_stiffness, _ = _line(grid.z, across * grid.girth)
    diagonal = (
        x_values[:, None, None] * _line(grid.z, along * grid.girth)[1]
        + y_values[:, None] * _line(grid.z, across / grid.girth)[1]
    )
    modes = sparse.eye_array(len(x_values) * len(y_values))
    systems = sparse.kron(modes, z_stiffness, "csc") + sparse.diags_array(diagonal.ravel())
    factors = splu(systems.tocsc(), permc_spec="NATURAL", diag_pivot_thresh=0, relax=1, panel_size=1)

    def transformed(values: Floats, x: Floats, y: Floats) -> Floats:
        return np.asarray(y @ (x @ values.reshape(len(x), -1)).reshape(diagonal.shape)).ravel()

    return LinearOperator(
        systems.shape,
        lambda flux: transformed(factors.solve(transformed(flux, x_modes.T, y_modes.T)), x_modes, y_modes),
        dtype=np.float64,
    )


class _Problem:
    """The field lives on the grid's edges. Its square in a cell is the mean over the cell's edges."""

    def __init__(self, grid: Grid, fill: Floats, steel: Steel) -> None:
        axes, same = (grid.x, grid.y, grid.z), sparse.eye_array
        nx, ny, nz = map(len, axes)
        free = same(nx, format="csr")[:, 1:-1]  # the potential is 0 in the plane of symmetry, and far away
        self.gradient = sparse.vstack(
            [
                _kron(_slope(grid.x) @ free, same(ny), same(nz)),
                _kron(free, _slope(grid.y), same(nz)),
                _kron(free, same(ny), _slope(grid.z)),
            ],
            "csr",
        )
        x, y, z = map(_mean, axes)
        to_cells = sparse.hstack(
            [
                _kron(same(nx - 1), y, z),
                _kron(x, same(ny - 1), sparse.diags_array(grid.girth**-2) @ z),
                _kron(x, y, same(nz - 1)),
            ],
            "csr",
        )
        volumes = np.einsum("i,j,k->ijk", np.diff(grid.x), np.diff(grid.y), np.diff(grid.z) * grid.girth)
        metal = np.flatnonzero(fill)
        self.steel, self.to_metal, self.metal = steel, to_cells[metal], (volumes * fill).ravel()[metal]
        self.from_metal, self.divergence = self.to_metal.T.tocsr(), self.gradient.T.tocsr()
        self.air = to_cells.T @ volumes.ravel()
        self.applied = steel.applied * (np.arange(len(self.air)) < (nx - 1) * ny * nz)

    def fields(self, potential: Floats) -> tuple[Floats, Floats]:
        """Along each edge, and its strength in each cell of metal."""
        edges = self.applied - self.gradient @ potential
        return edges, np.sqrt(self.to_metal @ edges**2)

    def coenergy(self, potential: Floats) -> float:
        edges, cells = self.fields(potential)
        in_air = self.air @ (edges - self.applied) ** 2 / 2  # less a constant that would swamp it
        return float(in_air + self.metal @ self.steel.coenergy(cells))

    def trust(self, before: Floats, after: Floats, trust: Floats) -> Floats:
        """How much of each cell's saturation the last step foresaw, from 0 to 1.

        Where the field turns or nearly vanishes, Newton's steps overshoot. Counting only this share of the
        softening there is a primal-dual method, which needs half as many.
        """
        (old_edges, old), (new_edges, new) = self.fields(before), self.fields(after)
        along = self.to_metal @ (old_edges * new_edges) / old
        secant, tangent = self.steel.permeability(old), trust * self.steel.softening(old) * old
        foreseen = secant * new + tangent * (along - old) * along / new
        return np.asarray(np.clip(foreseen / (self.steel.permeability(new) * new), 0, 1))

    def linearised(self, potential: Floats, trust: Floats) -> tuple[Floats, LinearOperator]:
        """The flux that is out of balance at each node, and how a change of potential moves it."""
        edges, cells = self.fields(potential)
        permeance = self.air + self.from_metal @ (self.metal * self.steel.permeability(cells))
        softening = trust * self.metal * self.steel.softening(cells) / cells

        def change(step: Floats) -> Floats:
            slope = self.gradient @ step
            saturating = self.from_metal @ (softening * (self.to_metal @ (edges * slope)))
            return np.asarray(self.divergence @ (permeance * slope + edges * saturating))

        size = len(potential)
        return self.divergence @ (permeance * edges), LinearOperator((size, size), change, dtype=np.float64)


def solve(grid: Grid, fill: Floats, steel: Steel, tolerance: float) -> Floats:
    """The potential at every node. `fill` is the share of each cell that is steel.

    The flux that is out of balance falls to `tolerance` of what it is at the start.
    """
    problem, preconditioner = _Problem(grid, fill, steel), _sound_wall(grid, fill[-1, -1], steel)
    potential, first = np.zeros(preconditioner.shape[0]), None
    trust = np.ones_like(problem.metal)
    for _ in range(MOST_STEPS):
        imbalance, stiffness = problem.linearised(potential, trust)
        size = float(np.sqrt(abs(imbalance @ preconditioner(imbalance))))
        first = first or size
        if size <= tolerance * first:
            return np.pad(potential.reshape(-1, len(grid.y), len(grid.z)), ((1, 1), (0, 0), (0, 0)))
        step, _ = cg(stiffness, imbalance, rtol=STEP_TOLERANCE, M=preconditioner)
        before = problem.coenergy(potential)
        while problem.coenergy(potential + step) > before:
            step /= 2
        trust = problem.trust(potential, potential + step, trust)
        potential += step
    raise ArithmeticError(f"the field did not settle in {MOST_STEPS} steps")
