import numpy as np
import pytest

from gym_walls.evaluation.contracts import UnsupportedData
from gym_walls.evaluation.task import Task
from gym_walls_baselines.embeddings import SuccessorFeatures
from gym_walls_baselines.embeddings.successor import future_means

MEMORY = np.array([0.95, 0.5])


def autoregressive_paths(episodes, steps):
    """Stationary paths with unit variance, on which E[x after t steps] = MEMORY^t x."""
    rng = np.random.default_rng(0)
    paths = rng.normal(size=(episodes, steps + 1, 2))
    for t in range(steps):
        paths[:, t + 1] = MEMORY * paths[:, t] + np.sqrt(1 - MEMORY**2) * paths[:, t + 1]
    return paths


@pytest.mark.parametrize("terminate", [False, True])
def test_after_its_episode_the_agent_stays_in_the_final_state(from_paths, terminate):
    paths = [np.array([(0, 0), (4, 8), (8, 12)], float), np.array([(8, 4), (6, 8)], float)]
    means = future_means(from_paths(paths, gamma=0.5, terminate=terminate))
    np.testing.assert_allclose(means, [(3, 5), (6, 10), (7, 6)])


def test_no_target_leaves_its_room():
    data = Task("two-room-thin").collect(40, 50, seed=1000)
    sealed = data.states[:, 1] > 170
    assert sealed.any() and not sealed.all()
    np.testing.assert_array_equal(future_means(data)[:, 1] > 170, sealed)


def test_truncation_adds_no_bias_to_a_random_walk_in_open_space(from_paths):
    steps = np.random.default_rng(0).normal(size=(4000, 11, 2))
    data = from_paths(steps.cumsum(axis=1), gamma=0.9)
    slopes = (future_means(data) * data.states).sum(0) / (data.states**2).sum(0)
    np.testing.assert_allclose(slopes, 1, atol=0.02)


@pytest.mark.parametrize("targets", ["mc", "td"])
def test_learned_features_match_the_closed_form(from_paths, targets):
    gamma = 0.8
    data = from_paths(300 + 50 * autoregressive_paths(50, 1000), gamma)
    embedding = SuccessorFeatures(targets=targets, updates=700, batch_size=1024, learning_rate=2e-3)
    probes = np.random.default_rng(1).uniform(-1.5, 1.5, (200, 2))
    learned = embedding(data, 0)(300 + 50 * probes)
    expected = (1 - gamma) / (1 - gamma * MEMORY) * probes
    assert np.sqrt(np.mean((learned - expected) ** 2)) < 0.06


def test_what_cannot_be_learned_is_refused(clocks):
    with pytest.raises(UnsupportedData, match="gamma"):
        SuccessorFeatures(updates=1)(clocks([5], gamma=1, terminate=True), 0)
    with pytest.raises(ValueError, match="end in 2"):
        SuccessorFeatures(embedding_layers=(20, 3))
