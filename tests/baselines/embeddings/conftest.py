import numpy as np
import pytest

from gym_walls.data.dataset import Dataset


@pytest.fixture
def from_paths():
    """Builds a reward-free dataset from a list of (steps + 1, 2) paths."""

    def build(paths, gamma=0.99, terminate=False):
        lengths = [len(path) - 1 for path in paths]
        rows = sum(lengths)
        ends = np.isin(np.arange(rows), np.cumsum(lengths) - 1)
        return Dataset(
            states=np.concatenate([path[:-1] for path in paths]),
            next_states=np.concatenate([path[1:] for path in paths]),
            actions=np.zeros(rows, int),
            rewards=np.zeros(rows),
            terminated=ends & terminate,
            truncated=ends & (not terminate),
            episode_ids=np.repeat(np.arange(len(paths)), lengths),
            timesteps=np.concatenate([np.arange(length) for length in lengths]),
            behavior_probs=np.full(rows, 1 / 360),
            target_probs=np.full(rows, 1 / 360),
            gamma=gamma,
        )

    return build


@pytest.fixture
def clocks(from_paths):
    """Builds a dataset whose state is (episode, time), so that any pair shows where it is from."""

    def build(lengths, **options):
        paths = [np.array([(e, t) for t in range(n + 1)], float) for e, n in enumerate(lengths)]
        return from_paths(paths, **options)

    return build


@pytest.fixture
def explained():
    """The share of each target's variance that a linear map of the features accounts for."""

    def share(features, targets):
        design = np.column_stack([features, np.ones(len(features))])
        misfit = targets - design @ np.linalg.lstsq(design, targets)[0]
        return 1 - misfit.var(axis=0) / targets.var(axis=0)

    return share
