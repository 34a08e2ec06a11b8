"""Densities of a policy's states on a mesh, from the transpose of its values' operator.

A density is held as (u,) coefficients. Its moments are its integrals against the basis functions.
"""

from collections.abc import Callable

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import sparse

from ..arrays import Floats, States
from ..progress import track
from ..world.layouts.layout import Layout
from .basis import TERMS, basis_at, expectation
from .mesh import Mesh
from .moves import Moves
from .operator import Operator

TOLERANCE = 1e-7
KRYLOV_STEPS, MOST_KRYLOV_STEPS = 32, 1_024  # between checks for convergence, and in all


class NotConverged(ValueError):
    """A density could not be solved."""


def discounted_density(layout: Layout, operator: Operator) -> Floats:
    """(u,) the coefficients of (1 − γ) Σ γ^t p_t."""
    source = (1 - operator.gamma) * start_moments(layout, operator.mesh)
    (departures,), converged = operator.solve(
        lambda moments: operator.gamma * operator.arrivals(moments), source[None], TOLERANCE
    )
    if not converged:
        raise NotConverged("the occupancy did not converge: try a lower gamma")
    return np.asarray(_blocks(np.linalg.inv(operator.weighted_gram)) @ departures)


def episode_density(
    operator: Operator,
    first: Floats,
    steps: int,
    decay: float = 1.0,
    tolerance: float = 100 * TOLERANCE,
    most_products: int = MOST_KRYLOV_STEPS,
) -> tuple[Floats, Floats]:
    """(u,) the coefficients of Σ decay^t p_t over t < ``steps``, and those of the next term.

    ``first`` holds the (u,) moments of p_0.
    """
    # In an orthonormal basis a step is nearly a contraction, so powers of its projection are safe.
    root = np.linalg.cholesky(operator.gram)
    inverse = np.linalg.inv(root)
    from_moments, to_coefficients = _blocks(inverse), _blocks(inverse.mT)
    departing, staying = _blocks(operator.weighted_gram), _blocks(operator.blocked_gram)

    def step(vector: Floats) -> Floats:
        density = to_coefficients @ vector
        moments = operator.arrivals(departing @ density) + staying @ density
        return np.asarray(decay * (from_moments @ moments))

    total, last = _power_sum(step, from_moments @ first, steps, tolerance, most_products)
    return to_coefficients @ total, to_coefficients @ last


def integral(operator: Operator, density: Floats) -> float:
    """The total of a density with (u,) coefficients."""
    return float(np.sum(operator.gram[:, 0] * density.reshape(-1, TERMS)))


def point_moments(mesh: Mesh, states: States, weights: Floats) -> Floats:
    """(u,) the moments of (n,) weights at (n, 2) free states."""
    rows = expectation(mesh, [Moves.certain(states, np.zeros(len(states)))])
    return np.asarray(weights @ rows)[: TERMS * len(mesh.frames)]


def start_moments(layout: Layout, mesh: Mesh) -> Floats:
    """(u,) exact, since a linear function's mean over a region is its value at the centroid."""
    parts = np.asarray(shapely.convex_hull(shapely.multipoints(mesh.quads)))
    tree = shapely.STRtree(parts)
    touched = np.sort(tree.query(layout.start_region, predicate="intersects"))
    cut = np.setdiff1d(touched, tree.query(layout.start_region, predicate="covers"))
    parts[cut] = shapely.intersection(parts[cut], layout.start_region)
    touched = touched[shapely.area(parts[touched]) > 0]
    areas, pieces = shapely.area(parts[touched]), mesh.piece_of_quad[touched]
    centroids = shapely.get_coordinates(shapely.centroid(parts[touched])).astype(np.float32)
    moments = np.zeros((len(mesh.frames), TERMS))
    np.add.at(moments, pieces, areas[:, None] / areas.sum() * basis_at(mesh, centroids, pieces))
    return moments.ravel()


def _power_sum(
    step: Callable[[Floats], Floats], first: Floats, steps: int, tolerance: float, most: int
) -> tuple[Floats, Floats]:
    """(u,) Σ step^t(first) over t < ``steps``, and step^steps(first), by Arnoldi's method.

    It needs a few times √steps products, where plain iteration needs one for each step.
    """
    most = min(steps + 1, most, len(first))
    basis, hessenberg = np.zeros((most + 1, len(first))), np.zeros((most + 1, most))
    norm, before = np.linalg.norm(first), np.zeros((2, most))
    basis[0] = first / norm
    for size in track(range(1, most + 1), "Finding the density of visits"):
        vector = step(basis[size - 1])
        for _ in range(2):  # once is not enough in floating point
            overlaps = basis[:size] @ vector
            vector -= overlaps @ basis[:size]
            hessenberg[:size, size - 1] += overlaps
        hessenberg[size, size - 1] = left = np.linalg.norm(vector)
        exact = left < 1e-12 or size in (steps + 1, len(first))
        if exact or size % KRYLOV_STEPS == 0:
            # The extra last column of this matrix's powers accumulates the sum.
            small = np.eye(size + 1)
            small[:size, :size], small[0, size] = hessenberg[:size, :size], 1
            both = np.zeros((2, most))
            both[:, :size] = np.linalg.matrix_power(small, steps)[:size, [size, 0]].T
            if exact or np.linalg.norm(both - before) < tolerance * np.linalg.norm(both):
                total, last = norm * both[:, :size] @ basis[:size]
                return total, last
            before = both
        basis[size] = vector / left
    raise NotConverged(f"the density of {steps:,}-step episodes did not converge: try shorter ones")


def _blocks(matrices: NDArray[np.floating]) -> sparse.bsr_array:
    """(3p, 3p) with (p, 3, 3) matrices on its diagonal."""
    rows = np.arange(len(matrices) + 1)
    return sparse.bsr_array((np.ascontiguousarray(matrices), rows[:-1], rows))
