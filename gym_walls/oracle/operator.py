"""A policy's step, projected onto a mesh. Every truth of that policy is solved with it."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numba
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, gcrotmk

from ..arrays import Floats, Ints, States
from ..progress import track
from ..world.dynamics import Dynamics
from ..world.policies import Policy, Uniform
from .basis import TERMS, basis_at, by_piece, expectation, gram_matrices, projection
from .detail import Sharpness, detailed_mesh
from .mesh import Mesh
from .moves import CHUNK, Moves, chunks

# More threads would only queue for the interpreter.
THREADS = min(4, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
BAND = 32 * CHUNK  # points; joining the whole matrix at once would double the peak memory
# A sharp policy needs many points a piece for its likely moves, and they share the unlikely ones.
DRAWS = 48


@dataclass(frozen=True)
class Operator:
    """The backup of a function on p pieces, with u = 3p unknowns.

    With b the probability of being blocked, fits are weighted by 1 − γ b. That makes solutions
    conserve reward, and the transposed operator conserve probability, up to quadrature error.
    """

    mesh: Mesh
    gamma: float
    bands: Sequence[sparse.csr_array]  # the rows of the (u, u) fit of Σ probability × F
    reward_bands: Sequence[sparse.csr_array]  # and of Σ probability × r G
    blocked_fit: Floats  # (u,) of b
    reward_fit: Floats  # (u,) of the reward from moves that are not blocked
    gram: Floats  # (p, 3, 3) the integrals of products of basis functions
    blocked_gram: Floats  # (p, 3, 3) the same, weighted by b

    @property
    def unknowns(self) -> int:
        return len(self.blocked_fit)

    def backup(self, f: Floats) -> Floats:
        """(u,) the discounted fit of Σ probability × F over the moves, from (u,) coefficients."""
        return np.concatenate([self.gamma * (band @ f) for band in self.bands])

    def reward_backup(self, g: Floats) -> Floats:
        """(u,) the same of r G."""
        return np.concatenate([self.gamma * (band @ g) for band in self.reward_bands])

    def arrivals(self, departures: Floats) -> Floats:
        """(u,) the moments of where moves end, from (u,) those of density × (1 − γ b)."""
        ends = np.cumsum([band.shape[0] for band in self.bands])
        parts = zip(self.bands, np.split(departures, ends[:-1]), strict=True)
        return np.asarray(np.sum([band.T @ part for band, part in parts], axis=0))

    @property
    def weighted_gram(self) -> Floats:
        return self.gram - self.gamma * self.blocked_gram

    def fit(self, function: Callable[[States], Floats], rule: int) -> Floats:
        """(d, u) fits of a function from (n, 2) states to (d, n) numbers, by a quadrature rule."""
        points, masses, pieces = self.mesh.quadrature(np.full(len(self.gram), rule))
        moments = []
        for chunk in whole_pieces(pieces, 8 * CHUNK):
            states = points[chunk].astype(np.float32)
            terms = masses[chunk, None] * basis_at(self.mesh, states, pieces[chunk])
            moments.append(by_piece(terms[:, :, None] * function(states).T[:, None], pieces[chunk]))
        fits = np.linalg.solve(self.weighted_gram, np.concatenate(moments))
        return np.asarray(fits.reshape(self.unknowns, -1).T)

    def solve(
        self, later: Callable[[Floats], Floats], sources: Floats, tolerance: float
    ) -> tuple[Floats, bool]:
        """(d, u) the x = source + later(x) of each of (d, u) sources, and whether all converged."""
        system = LinearOperator((self.unknowns,) * 2, lambda x: x - later(x), dtype=np.float64)
        recycled: list[Any] = []  # the slow modes, which every source shares
        options: Any = {"rtol": tolerance * (1 - self.gamma), "m": 30, "k": 10, "maxiter": 100}
        results = [
            gcrotmk(system, source, CU=recycled, **options)
            for source in (track(sources, "Solving each feature") if len(sources) > 1 else sources)
        ]
        solutions = np.array([solution for solution, _ in results])
        converged = not any(status for _, status in results) and bool(np.isfinite(solutions).all())
        return (solutions if converged else np.zeros_like(solutions)), converged


class Operators:
    """One policy's operators, built on demand.

    They take far more memory than their solutions, so only the latest policy's are kept.
    """

    _latest: ClassVar[WeakKeyDictionary["Operators", dict[Any, Operator]]] = WeakKeyDictionary()

    def __init__(self, dynamics: Dynamics, gamma: float, policy: Policy, sharp: Sharpness) -> None:
        self._arguments, self._sharp = (dynamics, gamma, policy), sharp

    def get(self, fineness: float, marked: Sequence[States] = ()) -> Operator:
        """The operator on :func:`detailed_mesh`'s mesh."""
        key = fineness, *(points.tobytes() for points in marked)
        built = self._latest.get(self, {})
        if key not in built:
            self._latest.clear()
            self._latest[self] = built
            mesh, rules = detailed_mesh(self._arguments[0], fineness, self._sharp, marked)
            draws = DRAWS if self._sharp.everywhere else None
            built[key] = _assembled(*self._arguments, mesh, rules, draws)
        return built[key]


def _assembled(
    dynamics: Dynamics, gamma: float, policy: Policy, mesh: Mesh, rules: Ints, draws: int | None
) -> Operator:
    points, masses, pieces = mesh.quadrature(rules)
    unknowns = TERMS * len(mesh.frames)

    def assemble(band: slice) -> tuple[sparse.csr_array, sparse.csr_array, Floats, Floats]:
        """Some pieces' rows of both backups, (rows, 2) fits of b and the reward, and Grams."""
        states, of_piece, areas = points[band].astype(np.float32), pieces[band], masses[band]
        blocked, reward = np.empty((2, len(states)))

        def moves_of(chunk: slice) -> Moves:
            moves = Moves.of(dynamics, policy, states[chunk], draws)
            blocked[chunk], reward[chunk] = moves.blocked, moves.moving_reward
            return moves

        later = expectation(mesh, map(moves_of, chunks(len(states))))
        basis = basis_at(mesh, states, of_piece)
        grams = np.stack([gram_matrices(basis, w, of_piece) for w in (areas, areas * blocked)])
        project = projection(basis, of_piece, areas, grams[0] - gamma * grams[1])
        fits = project @ np.column_stack([blocked, reward])
        return project @ later[:, :unknowns], project @ later[:, unknowns:], fits, grams

    work = list(whole_pieces(pieces, BAND))
    # A user's policy may not be safe across threads.
    with ThreadPoolExecutor(THREADS) as threads:
        spread = threads.map if isinstance(policy, Uniform) else map
        assembled = track(spread(assemble, work), "Solving for true values", len(work))
        bands, reward_bands, fits, grams = zip(*assembled, strict=True)
    joined = *np.concatenate(fits).T, *np.concatenate(grams, axis=1)
    return Operator(mesh, gamma, bands, reward_bands, *joined)


def whole_pieces(pieces: Ints, size: int) -> Iterator[slice]:
    """Chunks of about ``size`` of the (q,) quadrature points, which do not split a piece."""
    first = 0
    while first + size < len(pieces):
        last = int(np.searchsorted(pieces, pieces[first + size]))
        if last == first:  # one piece with more points than a chunk
            last = int(np.searchsorted(pieces, pieces[first], side="right"))
        yield slice(first, last)
        first = last
    if first < len(pieces):
        yield slice(first, len(pieces))
