"""Heading noise: the heading taken is the action plus a discrete Gaussian offset."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.linalg import circulant

from ..arrays import Floats, Ints, States, frozen
from .policies import N_ACTIONS, Policy, action_probabilities

OFFSETS: Ints = frozen(np.arange(-179, 181))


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
    by_offset[by_offset < 1e-30] = 0  # products with subnormal numbers are very slow
    return frozen(circulant(by_offset).T)


@dataclass(frozen=True)
class NoisyHeadings:
    """The distribution of the heading taken, when ``policy`` chooses the action."""

    policy: Policy
    sigma: float

    def __call__(self, states: States) -> Floats:
        return action_probabilities(self.policy, states) @ heading_matrix(self.sigma)
