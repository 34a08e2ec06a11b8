import numpy as np
import pytest
import torch
from scipy import special, stats

from gym_walls import Drift, EpsilonMix, GoalSeeking, Task, Uniform
from gym_walls.world.policies import HEADINGS, action_probabilities, sample_actions

STATES = np.float32([[10, 10], [50, 90]])


def uniform(states):
    return np.full((len(states), 360), 1 / 360)


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        (lambda s: uniform(s)[0], "shape"),
        (lambda s: uniform(s)[:, :4], "shape"),
        (lambda s: 1.01 * uniform(s), "do not sum to 1"),
        (lambda s: uniform(s) * np.nan, "not finite"),
        (lambda s: uniform(s) + 0.01 * (-1) ** np.arange(360), "negative"),
    ],
)
def test_bad_probabilities_raise_wherever_they_are_used(policy, message):
    task = Task("two-room", policy=policy)
    for use in (lambda: task.collect(1, 2), lambda: task.value(STATES)):
        with pytest.raises(ValueError, match=message):
            use()


def test_a_torch_policy_works_and_cannot_move_the_agent():
    def policy(states):
        states[:] = 0
        return torch.ones(len(states), 360, requires_grad=True).softmax(dim=1)

    states = STATES.copy()
    np.testing.assert_allclose(action_probabilities(policy, states).sum(axis=1), 1, rtol=1e-12)
    np.testing.assert_array_equal(states, STATES)


def test_ready_policies_have_the_von_mises_mean():
    pull = special.i1(2) / special.i0(2)
    np.testing.assert_allclose(Drift(90, 2)(STATES) @ HEADINGS, [[0, pull]] * 2, atol=1e-9)
    seeking = GoalSeeking((50, 10), temperature=0.5)
    np.testing.assert_allclose(seeking(STATES) @ HEADINGS, [[pull, 0], [0, -pull]], atol=1e-9)
    greedy = EpsilonMix(GoalSeeking((50, 10), temperature=0), 0.36)(STATES)
    np.testing.assert_allclose([greedy[0, 0], greedy[1, 270], greedy[0, 1]], [0.641, 0.641, 0.001])


@pytest.mark.parametrize("policy", [Uniform(), Drift(30, 1)])
def test_actions_follow_the_probabilities(policy):
    states = np.zeros((40_000, 2), dtype=np.float32)
    actions, probs = sample_actions(policy, states, np.random.default_rng(0))
    chances = action_probabilities(policy, states[:1])[0]
    np.testing.assert_allclose(probs, chances[actions])
    assert stats.chisquare(np.bincount(actions, minlength=360), 40_000 * chances).pvalue > 1e-3


def test_a_policy_that_changes_is_refused_and_not_scored_against_stale_truth():
    network = {"heading": 0}
    task = Task("two-room", 0.5, lambda states: Drift(network["heading"])(states))
    task.value(STATES)
    network["heading"] = 1
    for use in (task.value, task.q_values, task.score, lambda _: task.collect(1, 1)):
        with pytest.raises(ValueError, match="have changed"):
            use(STATES)
