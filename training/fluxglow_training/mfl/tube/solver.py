"""A nonlinear magnetostatic solver for a steel wall that is magnetised along its length.

x runs along the tube, y round it, and z into the wall from the probe's side. The unknown is the magnetic
potential at the nodes of a graded grid, less that of the applied field. It minimises the co-energy, which is
convex, so Newton's method with a line search converges. The steel is taken to be mirrored in x = 0 and
y = 0, so that a quarter of it is solved. Lengths are in mm and fields in kA/m.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh, get_lapack_funcs
from scipy.sparse.linalg import LinearOperator, cg

Floats = NDArray[np.floating[Any]]
Operator = Callable[[Floats], Floats]

SATURATION = 1600.0  # the magnetisation of carbon steel: 2 T
STEP_TOLERANCE = 0.25  # solving a Newton step more exactly saves no steps
MOST_STEPS = 60
MOST_ITERATIONS = 200  # of conjugate gradients in one step. Stopping early still gives a step downhill
SINGLE_PRECISION = 1e-3  # the least tolerance that steps in 32 bits, which are twice as quick, can reach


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


def _line(nodes: Floats, weights: Floats | float = 1.0) -> tuple[Floats, Floats]:
    """The stiffness and the lumped mass of one axis."""
    steps = np.diff(nodes)
    slope, cells = np.diff(np.eye(len(nodes)), axis=0) / steps[:, None], steps * weights
    return (slope.T * cells) @ slope, np.convolve(cells, [0.5, 0.5])


def _sound_wall(grid: Grid, layers: Floats, steel: Steel, precision: type[np.floating[Any]]) -> Operator:
    """Solves a Newton step exactly for a wall with no flaw, which makes it a good preconditioner.

    Such a wall is the same at every x and y, so their modes part it into one tridiagonal system each.
    The answer is 0 at the first and last x, where the potential is fixed.
    """
    field = np.array(steel.applied)
    across = 1 + layers * steel.permeability(field)
    along = across + layers * field * steel.softening(field)
    (x_stiffness, x_mass), (y_stiffness, y_mass) = _line(grid.x), _line(grid.y)
    x_values, x_modes = eigh(x_stiffness[1:-1, 1:-1], np.diag(x_mass[1:-1]))
    y_values, y_modes = eigh(y_stiffness, np.diag(y_mass))
    z_stiffness, _ = _line(grid.z, across * grid.girth)
    diagonal = (
        x_values[:, None, None] * _line(grid.z, along * grid.girth)[1]
        + y_values[:, None] * _line(grid.z, across / grid.girth)[1]
        + z_stiffness.diagonal()
    )
    beside = np.tile(np.append(z_stiffness.diagonal(1), 0), len(x_values) * len(y_values))[:-1]
    factors = [each.astype(precision) for each in get_lapack_funcs("pttrf")(diagonal.ravel(), beside)[:2]]
    substitute = get_lapack_funcs("pttrs", factors)
    x, y = np.pad(x_modes, ((1, 1), (0, 0))).astype(precision), y_modes.astype(precision)

    def potential_of(flux: Floats) -> Floats:
        modes = y.T @ (x.T @ flux.astype(precision, copy=False).reshape(len(x), -1)).reshape(diagonal.shape)
        modes = y @ substitute(*factors, modes.ravel())[0].reshape(diagonal.shape)
        return np.asarray(x @ modes.reshape(len(x_values), -1)).ravel()

    return potential_of


class _Problem:
    """The field lives on the grid's edges. Its square in a cell is the mean over the cell's edges.

    Edges and cells are stored flat, each at its first node, so that a neighbour is a fixed stride away and
    every operation is a sum of shifted arrays. Places past the grid's last edge or cell have no weight.
    """

    def __init__(self, grid: Grid, fill: Floats, steel: Steel) -> None:
        axes = grid.x, grid.y, grid.z
        self.steel, self.strides = steel, (len(grid.y) * len(grid.z), len(grid.z), 1)
        steps = np.array(np.meshgrid(*(np.append(np.diff(each), 0) for each in axes), indexing="ij"))
        girth = np.resize(np.append(grid.girth, 1), steps[0].size)
        steps = steps.reshape(3, -1)
        volumes = steps.prod(axis=0) * girth
        self.per_mm = np.divide(1, steps, out=np.zeros_like(steps), where=steps > 0)
        self.shares = np.array([np.ones_like(girth), girth**-2, np.ones_like(girth)]) / 4
        self.metal = volumes * np.pad(fill, (0, 1)).ravel()
        self.air = self.to_edges(self.shares * volumes)
        self.applied = steel.applied * np.eye(3, 1) * (steps > 0)

    def differences(self, nodes: Floats) -> Floats:
        edges = np.zeros((3, len(nodes)), nodes.dtype)
        for edge, stride in zip(edges, self.strides, strict=True):
            np.subtract(nodes[stride:], nodes[:-stride], out=edge[:-stride])
        return edges

    def to_nodes(self, edges: Floats) -> Floats:
        """The transpose of `differences`."""
        nodes = -edges.sum(axis=0)
        for edge, stride in zip(edges, self.strides, strict=True):
            nodes[stride:] += edge[:-stride]
        return np.asarray(nodes)

    def to_cells(self, edges: Floats) -> Floats:
        """For each axis, the sum over a cell's four edges along it. Overwrites `edges`."""
        for axis, edge in enumerate(edges):
            one, other = self.strides[axis - 1], self.strides[axis - 2]
            pairs = edge[:-one] + edge[one:]
            np.add(pairs[:-other], pairs[other:], out=edge[: -one - other])
        return edges

    def to_edges(self, cells: Floats) -> Floats:
        """The transpose of `to_cells`. Overwrites `cells`."""
        for axis, cell in enumerate(cells):
            one, other = self.strides[axis - 1], self.strides[axis - 2]
            pairs = cell.copy()
            pairs[one:] += cell[:-one]
            cell[:other] = pairs[:other]
            np.add(pairs[other:], pairs[:-other], out=cell[other:])
        return cells

    def dot(self, one: Floats, other: Floats) -> Floats:
        """The scalar product of two fields, in each cell."""
        return np.asarray(np.einsum("ij,ij->j", self.shares, self.to_cells(one * other)))

    def field(self, potential: Floats) -> "_Field":
        edges = self.applied - self.per_mm * self.differences(potential)
        cells = np.where(self.metal > 0, np.sqrt(self.dot(edges, edges)), self.steel.applied)
        in_air = np.vdot(self.air, (edges - self.applied) ** 2) / 2  # less a constant that would swamp it
        return _Field(potential, edges, cells, float(in_air + self.metal @ self.steel.coenergy(cells)))

    def damping(self, before: "_Field", after: "_Field", damping: Floats) -> Floats:
        """How much of each cell's saturation the last step predicted, from 0 to 1.

        Where the field turns or nearly vanishes, Newton's steps overshoot. Counting only this share of the
        softening there is a primal-dual method, which needs half as many.
        """
        old, new = before.cells, after.cells
        along = self.dot(before.edges, after.edges) / old
        secant, tangent = self.steel.permeability(old), damping * self.steel.softening(old) * old
        predicted = secant * new + tangent * (along - old) * along / new
        return np.asarray(np.clip(predicted / (self.steel.permeability(new) * new), 0, 1))

    def linearised(
        self, field: "_Field", damping: Floats, precision: type[np.floating[Any]]
    ) -> tuple[Floats, Operator]:
        """The flux that is out of balance at each node, and how a change of potential moves it."""
        secant = self.air + self.to_edges(self.shares * (self.metal * self.steel.permeability(field.cells)))
        tangent = self.shares * (damping * self.metal * self.steel.softening(field.cells) / field.cells)
        permeance, softening, along, shares = (
            each.astype(precision)
            for each in (secant * self.per_mm**2, tangent, field.edges * self.per_mm, self.shares)
        )

        def change(step: Floats) -> Floats:
            drops = self.differences(step)
            saturation = np.einsum("ij,ij->j", shares, self.to_cells(along * drops))
            drops *= permeance
            drops += along * self.to_edges(softening * saturation)
            return self.to_nodes(drops)

        return self.to_nodes(secant * field.edges * self.per_mm).astype(precision), change


@dataclass(frozen=True)
class _Field:
    potential: Floats
    edges: Floats  # the field along each edge
    cells: Floats  # its strength in each cell of metal
    coenergy: float


def solve(grid: Grid, fill: Floats, steel: Steel, tolerance: float) -> Floats:
    """The potential at every node. `fill` is the share of each cell that is steel.

    The flux that is out of balance falls to `tolerance` of what it is at the start.
    """
    precision = np.float32 if tolerance >= SINGLE_PRECISION else np.float64
    problem, preconditioner = _Problem(grid, fill, steel), _sound_wall(grid, fill[-1, -1], steel, precision)
    field, damping, first = problem.field(np.zeros_like(problem.metal)), np.ones_like(problem.metal), 0.0
    free = np.pad(np.ones(len(grid.x) - 2, precision), 1).repeat(problem.strides[0])

    def operator(function: Operator) -> LinearOperator:
        return LinearOperator((len(free),) * 2, function, dtype=precision)

    for _ in range(MOST_STEPS):
        imbalance, stiffness = problem.linearised(field, damping, precision)
        size = float(np.sqrt(abs(imbalance @ preconditioner(imbalance))))
        first = first or size
        if size <= tolerance * first:
            return field.potential.reshape(len(grid.x), len(grid.y), len(grid.z))
        step, _ = cg(
            operator(lambda step, stiffness=stiffness: free * stiffness(step)),  # type: ignore[misc]
            free * imbalance,
            rtol=STEP_TOLERANCE,
            maxiter=MOST_ITERATIONS,
            M=operator(preconditioner),
        )
        while (moved := problem.field(field.potential + step)).coenergy > field.coenergy:
            step /= 2
        field, damping = moved, problem.damping(field, moved, damping)
    raise ArithmeticError(f"the field did not settle in {MOST_STEPS} steps")
