"""The loss that TD descends on a reversible chain, and the bounds on where it ends.

The chain's true values are 0, so an estimate is its own error.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gym_walls.arrays import Floats

from .chain import PinnedChain


class ErrorBounds(NamedTuple):
    """μ norms: the best possible error, and Tsitsiklis and Van Roy's two ceilings on TD's."""

    best: float
    sharp: float  # best / √(1 − γ²)
    loose: float  # best / (1 − γ)


def mu_norm(chain: PinnedChain, values: ArrayLike) -> float:
    """The root of Σ μ(s) v(s)², for (states,) values."""
    return math.sqrt(chain.stationary @ chain.as_values(values) ** 2)


def dirichlet_norm(chain: PinnedChain, values: ArrayLike) -> float:
    """The root of ½ Σ μ(s) P(s, s′) (v(s′) − v(s))², for (states,) values."""
    errors = chain.as_values(values)
    return math.sqrt(np.sum(_flows(chain) * np.subtract.outer(errors, errors) ** 2) / 2)


def mixed_loss(chain: PinnedChain, values: ArrayLike) -> float:
    """γ‖v‖²_Dir + (1 − γ)‖v‖²_μ, for (states,) values."""
    flatness, accuracy = dirichlet_norm(chain, values) ** 2, mu_norm(chain, values) ** 2
    return chain.gamma * flatness + (1 - chain.gamma) * accuracy


def minimise_mixed_loss(chain: PinnedChain) -> Floats:
    """(states,) the estimate with the least mixed loss among those with v(0) = α."""
    mu, flows = chain.stationary, _flows(chain)
    if mu[-1] < np.finfo(np.float64).tiny:
        raise ValueError(f"at p = {chain.p}, μ underflows within {chain.states} states: use fewer")
    edges = (flows + flows.T) / 2
    hessian = chain.gamma * (np.diag(edges.sum(axis=1)) - edges) + (1 - chain.gamma) * np.diag(mu)
    free_rows = hessian[1:] / mu[1:, None]  # μ spans many orders of magnitude
    return np.append(chain.alpha, np.linalg.solve(free_rows[:, 1:], -chain.alpha * free_rows[:, 0]))


def error_bounds(chain: PinnedChain) -> ErrorBounds:
    """The limits between which the μ norm of TD's error has to lie."""
    best = mu_norm(chain, chain.best_fit)
    return ErrorBounds(best, best / math.sqrt(1 - chain.gamma**2), best / (1 - chain.gamma))


def _flows(chain: PinnedChain) -> Floats:
    """(states, states) μ(s) P(s, s′)."""
    return chain.stationary[:, None] * chain.transitions
