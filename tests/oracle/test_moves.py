import numpy as np
import pytest

from gym_walls import Drift, EpsilonMix, GoalSeeking, Task
from gym_walls.oracle.moves import Moves


@pytest.mark.parametrize("policy", [EpsilonMix(GoalSeeking((9, 9), 0), 0.3), Drift(30, 20)])
def test_draws_keep_likely_moves_and_stand_for_the_rest_without_bias(policy):
    dynamics = Task("s-shape").world.dynamics
    states = np.tile(np.float32([[285, 88]]), (256, 1))  # beside a wall, and a step from a zone
    every, drawn = Moves.of(dynamics, policy, states[:1]), Moves.of(dynamics, policy, states, 12)
    assert len(drawn.ends) <= 24 * len(states) < len(every.ends) * len(states)

    def totals(moves):
        heights = np.add.reduceat(moves.probabilities * moves.ends[:, 1], moves.firsts[:-1])
        return np.stack([moves.blocked, moves.moving_reward, heights])

    np.testing.assert_allclose(
        totals(drawn).mean(axis=1), totals(every)[:, 0], rtol=0.01, atol=2e-3
    )
    moving = np.add.reduceat(drawn.probabilities, drawn.firsts[:-1])
    np.testing.assert_allclose(moving + drawn.blocked, 1, atol=1e-9)
    likely = every.ends[every.probabilities > 1 / 12]
    assert all((drawn.ends == end).all(axis=1).sum() == len(states) for end in likely)
