"""Solves the Bellman equation on a mesh, by Galerkin projection onto piecewise linear functions.

With b(s) the probability of being blocked, and m(s) the sum of probability × (reward + γ × next
value) over the moves that are not,

    V(s) = (b r(s) + m(s)) / (1 − γ b) = F(s) + r(s) G(s).

Weighting the projection by 1 − γ b makes the solution conserve reward, up to quadrature error.
"""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, gcrotmk

from ..arrays import Bools, Floats, Ints, States
from ..progress import track
from ..world.dynamics import Dynamics
from ..world.policies import Policy, Uniform
from .basis import TERMS, expectation, expected_values, projection
from .detail import detailed_mesh
from .mesh import Mesh
from .moves import CHUNK, Moves

# More threads would only queue for the interpreter.
THREADS = min(4, numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]
# A move is likely if its discounted probability is above the first of these or, counting the tries
# after blocked steps too, above the second.
LIKELY, CRAMPED = 1 / 32, 1 / 8
BAND = 32  # chunks a band; joining the whole matrix at once would double the peak memory


class Process(NamedTuple):
    """A Markov reward process. ``policy`` gives the headings that are taken, noise included."""

    dynamics: Dynamics
    gamma: float
    policy: Policy
    bonus: Callable[[States], Floats] | None = None  # paid at each state on acting, as entropy is

    def expected_reward(self, states: States, moves: Moves) -> Floats:
        """(n,) all that a step from (n, 2) states pays, but for the zones' reward when blocked."""
        return moves.moving_reward + (0.0 if self.bonus is None else self.bonus(states))


@dataclass(frozen=True)
class Solution:
    """An approximate value function on a mesh."""

    mesh: Mesh
    coefficients: Floats  # (6 × pieces,)
    converged: bool

    def expected(self, moves: Moves) -> Floats:
        """(n,) each state's Σ probability × value at the move's end."""
        return expected_values(self.mesh, self.coefficients, moves)


class Backup:
    """One exact step from (n, 2) live states, over k solutions."""

    def __init__(self, process: Process, solutions: Sequence[Solution], states: States) -> None:
        dynamics, gamma, policy, _ = process
        self.moves = moves = Moves.of(dynamics, policy, states)
        self._solutions, self._here = solutions, Moves.certain(states, dynamics.payoff(states)[0])
        leaving = 1 - gamma * moves.blocked
        # (n,) the discount on a move, which allows for the blocked steps before it
        self.discounts: Floats = gamma / leaving
        with np.errstate(divide="ignore"):  # (n,) the probability above which a move is likely
            self.likely: Floats = np.minimum(LIKELY, CRAMPED * leaving) / gamma
        paid = (
            moves.blocked * self._here.rewards + process.expected_reward(states, moves)
        ) / leaving
        later = np.reshape([solution.expected(moves) for solution in solutions], (-1, len(states)))
        self.values: Floats = paid + self.discounts * later  # (k, n)

    @property
    def has_likely_move(self) -> Bools:
        return self.moves.likeliest > self.likely

    @property
    def residuals(self) -> Floats:
        """(k, n) the Bellman residuals: ``values`` less each solution's own."""
        own: Floats = np.array([solution.expected(self._here) for solution in self._solutions])
        return self.values - own


def solve(
    process: Process, fineness: float, least_rule: int = 0, marked: Sequence[States] = ()
) -> Solution:
    """Solve on :func:`detailed_mesh`'s mesh, with at least that quadrature rule."""
    dynamics, gamma, policy, _ = process
    mesh, rules = detailed_mesh(dynamics, fineness, marked)
    points, masses, pieces = mesh.quadrature(np.maximum(rules, least_rule))
    unknowns = TERMS * len(mesh.frames)
    chunks = list(_whole_pieces(pieces))

    def assemble(band: list[slice]) -> tuple[sparse.csr_array, Floats]:
        """Some pieces' rows of the backup, and their (rows, 2) fits of G and the moves' reward."""
        rows, fits = [], []
        for chunk in band:
            states = points[chunk].astype(np.float32)
            moves = Moves.of(dynamics, policy, states)
            leaving = 1 - gamma * moves.blocked
            project = projection(mesh, states, pieces[chunk], masses[chunk], leaving)
            rows.append(project @ expectation(mesh, moves))
            fits.append(
                project @ np.column_stack([moves.blocked, process.expected_reward(states, moves)])
            )
        return sparse.vstack(rows, format="csr"), np.concatenate(fits)

    work = [chunks[first : first + BAND] for first in range(0, len(chunks), BAND)]
    # A user's policy may not be safe across threads.
    with ThreadPoolExecutor(THREADS) as threads:
        spread = threads.map if isinstance(policy, Uniform) else map
        assembled = track(spread(assemble, work), "Solving for true values", len(work))
        bands, fits = zip(*assembled, strict=True)

    def later(f: Floats, g: Floats) -> Floats:
        both = np.concatenate([f, g])
        return np.concatenate([gamma * (band @ both) for band in bands])

    (g, reward), zeros = np.concatenate(fits).T, np.zeros(unknowns)
    system = LinearOperator((unknowns, unknowns), lambda f: f - later(f, zeros), dtype=np.float64)
    paid = reward + later(zeros, g)
    f, status = gcrotmk(system, paid, rtol=1e-5 * (1 - gamma), atol=0, m=30, k=10, maxiter=100)
    converged = status == 0 and bool(np.isfinite(f).all())
    return Solution(mesh, np.concatenate([f if converged else zeros, g]), converged)


def _whole_pieces(pieces: Ints) -> Iterator[slice]:
    """Chunks of the (q,) quadrature points that do not split a piece."""
    first = 0
    while first + CHUNK < len(pieces):
        last = int(np.searchsorted(pieces, pieces[first + CHUNK]))
        if last == first:  # one piece with more points than a chunk
            last = int(np.searchsorted(pieces, pieces[first], side="right"))
        yield slice(first, last)
        first = last
    if first < len(pieces):
        yield slice(first, len(pieces))
