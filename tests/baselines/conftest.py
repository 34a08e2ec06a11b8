import numpy as np
import pytest

from gym_walls.data.dataset import Dataset


def _chain(*episodes, gamma=0.5, cut=(), probs=None):
    """Episodes given as [cell, reward, cell, ..., cell]; cell k is the state (10 k, 5 k²).

    They terminate unless their position is in ``cut``. ``probs`` gives each row's behaviour and
    target probabilities.
    """
    rows = [
        (path[2 * t], path[2 * t + 1], path[2 * t + 2], number, t, 2 * t + 3 == len(path))
        for number, path in enumerate(episodes)
        for t in range(len(path) // 2)
    ]
    here, rewards, there, ids, times, last = map(np.array, zip(*rows, strict=True))
    behavior, target = np.array(probs or [(0.5, 0.5)] * len(rows)).T
    return Dataset(
        states=_cells(*here),
        actions=np.zeros(len(rows), int),
        rewards=rewards,
        next_states=_cells(*there),
        terminated=last & ~np.isin(ids, cut),
        truncated=last & np.isin(ids, cut),
        episode_ids=ids,
        timesteps=times,
        behavior_probs=behavior,
        target_probs=target,
        gamma=gamma,
    )


def _cells(*numbers):
    return np.array([(10 * k, 5 * k * k) for k in numbers], np.float32)


def _walk(seed, episodes=4, length=12, gamma=0.9, cut=(0, 2)):
    """Random cells and rewards, in episodes of random lengths."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, length + 1, episodes)
    return _chain(*[rng.uniform(0, 4, 2 * size + 1) for size in sizes], gamma=gamma, cut=cut)


@pytest.fixture
def chain():
    return _chain


@pytest.fixture
def cells():
    return _cells


@pytest.fixture
def walk():
    return _walk


@pytest.fixture
def small():
    """Settings that solve a chain of a few cells in a fraction of a second."""
    return {
        "updates": 400,
        "batch_size": 256,
        "learning_rate": 0.02,
        "averaging": 0.1,
        "embedding_layers": (8,),
        "value_layers": (12, 1),
    }
