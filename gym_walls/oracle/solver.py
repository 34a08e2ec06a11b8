"""Solves the Bellman equation on a mesh, by Galerkin projection onto piecewise linear functions.

With b(s) the chance of being blocked and m(s) the expected worth of the steps that are not,

    V(s) = (b r(s) + m(s)) / (1 − γ b),

and landing at s is worth r(s) + γ V(s) = f(s) + r(s) g(s), where f = γ m / (1 − γ b) and
g = 1 / (1 − γ b). The reward r jumps at a zone's edge, but f and g do not, so the mesh holds those.
Weighting the projection by 1 − γ b makes the solution conserve reward, up to quadrature error.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numba
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, gcrotmk

from ..arrays import Floats, Ints, States
from ..progress import track
from ..world.dynamics import Dynamics
from ..world.policies import UNIFORM, Policy
from .detail import detailed_mesh
from .landings import CHUNK, TERMS, Landings
from .mesh import Mesh

# More threads would only queue for the interpreter.
THREADS = min(4, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
BAND = 32  # chunks a band; joining the whole matrix at once would double the peak memory


@dataclass(frozen=True)
class Solution:
    """The functions f and g on a mesh."""

    mesh: Mesh
    coefficients: Floats  # (6 × pieces,) f's, then g's
    converged: bool

    def onward_worth(self, landings: Landings) -> Floats:
        """(n,) the expected worth of each state's onward steps."""
        worth: Floats = landings.expectation(self.mesh) @ self.coefficients
        return worth


def solve(dynamics: Dynamics, gamma: float, policy: Policy, fineness: float) -> Solution:
    """Solve on a mesh whose cells are 1 / ``fineness`` of the usual size."""
    mesh, rules = detailed_mesh(dynamics, fineness)
    points, masses, pieces = mesh.quadrature(rules)
    unknowns = TERMS * len(mesh.frames)
    # Chunks hold whole pieces.
    firsts = np.unique(np.searchsorted(pieces, pieces[::CHUNK]))
    chunks = [slice(*span) for span in zip(firsts, [*firsts[1:], len(pieces)], strict=True)]

    def assemble(band: list[slice]) -> tuple[sparse.csr_array, Floats]:
        """Some pieces' rows of the backup, and their (rows, 2) fits of g and the final reward."""
        rows, fits = [], []
        for chunk in band:
            states = points[chunk].astype(np.float32)
            landings = Landings.of(dynamics, policy, states)
            leaving = 1 - gamma * landings.stay
            project = _projection(mesh, states, pieces[chunk], masses[chunk], leaving)
            rows.append(project @ landings.expectation(mesh))
            fits.append(project @ np.column_stack([np.ones(len(states)), landings.final_reward]))
        return sparse.vstack(rows, format="csr"), np.concatenate(fits)

    work = [chunks[first : first + BAND] for first in range(0, len(chunks), BAND)]
    # A user's policy may not be safe across threads.
    with ThreadPoolExecutor(THREADS) as threads:
        assembled = threads.map(assemble, work) if policy is UNIFORM else map(assemble, work)
        bands, fits = zip(*track(assembled, "Solving for true values", len(work)), strict=True)

    def backup(f: Floats, g: Floats) -> Floats:
        both = np.concatenate([f, g])
        return np.concatenate([gamma * (band @ both) for band in bands])

    (g, final_reward), zeros = np.concatenate(fits).T, np.zeros(unknowns)
    paid = backup(zeros, g) + gamma * final_reward
    system = LinearOperator((unknowns, unknowns), lambda f: f - backup(f, zeros), dtype=np.float64)
    f, status = gcrotmk(system, paid, rtol=1e-5 * (1 - gamma), atol=0, m=30, k=10, maxiter=100)
    converged = status == 0 and bool(np.isfinite(f).all())
    return Solution(mesh, np.concatenate([f if converged else zeros, g]), converged)


def _projection(
    mesh: Mesh, points: States, pieces: Ints, masses: Floats, leaving: Floats
) -> sparse.csr_array:
    """(3 × pieces, q) takes h at q points to the fit of h / leaving, weighted by ``leaving``."""
    frames = mesh.frames[pieces]
    basis = np.column_stack([np.ones(len(points)), (points - frames[:, :2]) * frames[:, 2:]])
    local = pieces - pieces[0]
    firsts = np.searchsorted(local, np.arange(local[-1] + 1))
    gram = np.add.reduceat(
        (masses * leaving)[:, None, None] * basis[:, :, None] * basis[:, None], firsts
    )
    gram += gram[:, :1, :1] * np.diag([0, 1e-7, 1e-7])  # a sliver has no slope across it
    weights = np.einsum("qij,qj->qi", np.linalg.inv(gram)[local], masses[:, None] * basis)
    rows = TERMS * local[:, None] + np.arange(TERMS)
    columns = np.arange(0, rows.size + 1, TERMS, dtype=np.int32)
    return sparse.csc_array((weights.ravel(), rows.ravel().astype(np.int32), columns)).tocsr()
