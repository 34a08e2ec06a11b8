"""The paper's estimator: the mean discounted return of plain rollouts."""

import math
from typing import NamedTuple

import numpy as np

from ..arrays import Floats, States
from ..checks import whole_number
from ..progress import track
from ..world.policies import Policy
from ..world.walks import walk
from ..world.world import World

NEGLIGIBLE = 1e-5  # rollouts stop when the discount has fallen this low
BATCH = 8_192


class Estimate(NamedTuple):
    """(n,) values and their standard errors."""

    values: Floats
    standard_errors: Floats


def rollout_values(
    world: World,
    gamma: float,
    policy: Policy,
    states: States,
    rollouts: int,
    seed: int,
) -> Estimate:
    """Average ``rollouts`` returns from each of (n, 2) free states."""
    rollouts = whole_number("rollouts", rollouts, 2)
    rng = np.random.default_rng(seed)
    horizon = math.ceil(math.log(NEGLIGIBLE) / math.log(gamma)) if gamma > 0 else 1
    sums, squares = np.zeros((2, len(states)))
    total = len(states) * rollouts
    for first in track(range(0, total, BATCH), "Rolling out"):
        rows = np.arange(first, min(first + BATCH, total)) // rollouts
        returns = np.zeros(len(rows))
        for time, step in enumerate(walk(world, policy, states[rows], horizon, rng)):
            paid = np.flatnonzero(step.rewards != 0)
            returns[step.walkers[paid]] += gamma**time * step.rewards[paid]
        np.add.at(sums, rows, returns)
        np.add.at(squares, rows, returns**2)
    live = np.where(world.dynamics.payoff(states)[1], 0.0, 1.0)
    variances = np.maximum(squares - sums**2 / rollouts, 0) / (rollouts - 1)
    return Estimate(live * sums / rollouts, live * np.sqrt(variances / rollouts))
