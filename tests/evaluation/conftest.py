from functools import cache

import numpy as np
import pytest
from scipy.stats import qmc

from gym_walls.evaluation.score import Scorer
from gym_walls.evaluation.task import Task
from gym_walls.world.dynamics import dynamics_of
from gym_walls.world.policies import UNIFORM
from gym_walls.world.world import World


@pytest.fixture(scope="session")
def task_named():
    return cache(Task)


@pytest.fixture(scope="session")
def scorer_of():
    """Builds a scorer around a made-up value function, so that tests have closed forms."""

    def build(layout, value, *, count=8192, policy=UNIFORM, keep=None, oracle_error=0.0):
        x0, y0, x1, y1 = layout.bounds
        states = qmc.scale(qmc.Halton(2, rng=0).random(count), [x0, y0], [x1, y1])
        states = states[dynamics_of(layout).is_free(states)].astype(np.float32)
        return Scorer(
            world=World(layout),
            gamma=0.9,
            policy=policy,
            states=states if keep is None else states[keep(states)],
            value=lambda points: value(points.astype(float)),
            oracle_error=oracle_error,
        )

    return build


@pytest.fixture(scope="session")
def true_scorer():
    """Builds a task's scorer with the oracle's error given, since measuring it is slow."""

    def build(task):
        return Scorer(
            world=task.world,
            gamma=task.gamma,
            policy=task.policy,
            states=task.evaluation_states(),
            value=task.value,
            oracle_error=0.02
            * max((abs(zone.reward) / 30 for zone in task.layout.zones), default=0),
        )

    return build
