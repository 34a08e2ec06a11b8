"""Heading noise: the heading taken is the action plus a discrete Gaussian offset."""

from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..arrays import Floats, Ints, States, as_floats, frozen
from .policies import N_ACTIONS, Policy, action_probabilities

OFFSETS: Ints = frozen(np.arange(-179, 181))
NEGLIGIBLE = 1e-14  # products of smaller probabilities can be subnormal, and so very slow


@lru_cache(maxsize=16)
def offset_probabilities(sigma: float) -> Floats:
    """(360,) the probability of each of ``OFFSETS``, for a positive ``sigma`` in degrees."""
    with np.errstate(over="ignore"):
        weights = np.exp(-0.5 * (OFFSETS / sigma) ** 2)
    return frozen(weights / weights.sum())


@lru_cache(maxsize=16)
def heading_matrix(sigma: float) -> Floats:
    """(360, 360) the probability that each action (row) takes each heading (column)."""
    by_offset = np.empty(N_ACTIONS)
    by_offset[OFFSETS % N_ACTIONS] = offset_probabilities(sigma)
    by_offset[by_offset < NEGLIGIBLE] = 0
    headings = np.arange(N_ACTIONS)
    return frozen(by_offset[(headings - headings[:, None]) % N_ACTIONS])


@dataclass(frozen=True)
class NoisyHeadings:
    """The distribution of the heading taken, when ``policy`` chooses the action."""

    policy: Policy
    sigma: float

    def __call__(self, states: States) -> Floats:
        # Single precision is twice as fast, and sums of positive terms lose nothing that matters.
        chosen = action_probabilities(self.policy, states).astype(np.float32)
        chosen[chosen < NEGLIGIBLE] = 0
        if np.count_nonzero(chosen) == len(chosen):  # one action a state: the same, far sooner
            return as_floats(self._matrix[chosen.argmax(axis=1)])
        # BLAS's threads and a neural policy's spin against each other: ten times slower in all.
        with _blas().limit(limits=1):
            return as_floats(chosen @ self._matrix)

    @cached_property
    def _matrix(self) -> NDArray[np.float32]:
        return heading_matrix(self.sigma).astype(np.float32)


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController  # here, as environments do not need it

    return ThreadpoolController().select(user_api="blas")
