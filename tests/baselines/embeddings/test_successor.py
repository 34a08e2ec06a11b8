import numpy as np
import pytest

from gym_walls.evaluation.contracts import UnsupportedData
from gym_walls_baselines.embeddings import SuccessorFeatures
from gym_walls_baselines.embeddings.successor import future_offsets

MEMORY = np.array([0.95, 0.5])


def autoregressive_paths(episodes, steps):
    """Stationary paths with unit variance, on which E[x after t steps] = MEMORY^t x."""
    rng = np.random.default_rng(0)
    paths = rng.normal(size=(episodes, steps + 1, 2))
    for t in range(steps):
        paths[:, t + 1] = MEMORY * paths[:, t] + np.sqrt(1 - MEMORY**2) * paths[:, t + 1]
    return paths


@pytest.mark.parametrize("terminate", [False, True])
def test_steps_after_the_end_count_as_the_mean_position(from_paths, terminate):
    paths = [np.array([(0, 0), (4, 8), (9, 9)], float), np.array([(8, 4), (7, 7)], float)]
    offsets = future_offsets(from_paths(paths, gamma=0.5, terminate=terminate))
    np.testing.assert_allclose(offsets, [(-2, -1), (0, 2), (2, 0)])  # the mean is (4, 4)


def test_truncation_weights_step_t_by_one_minus_t_over_the_length(from_paths):
    length, gamma = 10, 0.9
    data = from_paths(autoregressive_paths(4000, length), gamma)
    slopes = (future_offsets(data) * data.states).sum(0) / (data.states**2).sum(0)
    t = np.arange(length)[:, None]
    expected = (1 - gamma) * ((gamma * MEMORY) ** t * (1 - t / length)).sum(0)
    np.testing.assert_allclose(slopes, expected, rtol=0.02)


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
