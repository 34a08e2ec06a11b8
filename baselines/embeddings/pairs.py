"""Pairs of states a geometric number of steps apart, and pairs from different episodes."""

import numpy as np

from gym_walls.arrays import Floats, Ints
from gym_walls.data.dataset import Dataset

LEAST_STOPPING = 1e-9  # stands in for 1 − γ when γ = 1, and makes the gaps uniform


def draw_gaps(
    steps_left: Ints, longest: int, discount: float, rng: np.random.Generator, count: int
) -> tuple[Ints, Ints]:
    """(count,) rows and gaps. Each pair within an episode has a probability in proportion to
    ``discount ** gap``, so none runs past an episode's end and none is cut short to fit.
    """
    rows, gaps = np.zeros(0, np.int64), np.zeros(0, np.int64)
    while len(rows) < count:
        tries = 5 * count // 4 + 64
        row = rng.integers(len(steps_left), size=tries)
        # The law is memoryless, so wrapping it round truncates it exactly.
        gap = (rng.geometric(max(1 - discount, LEAST_STOPPING), tries) - 1) % longest + 1
        fits = gap <= steps_left.take(row)
        rows, gaps = np.append(rows, row[fits]), np.append(gaps, gap[fits])
    return rows[:count], gaps[:count]


def gap_probabilities(data: Dataset, discount: float) -> Floats:
    """(longest episode,) how often :func:`draw_gaps` gives the gaps 1, 2, ..."""
    episodes_reaching = np.bincount(data.episode_lengths)[:0:-1].cumsum()
    pairs = episodes_reaching.cumsum()[::-1]
    weights: Floats = pairs * discount ** np.arange(len(pairs), dtype=np.float64)
    return weights / float(weights.sum())


def rows_elsewhere(data: Dataset, rows: Ints, rng: np.random.Generator) -> Ints:
    """For each of (m,) ``rows``, a row drawn uniformly from all the other episodes."""
    episode = np.searchsorted(data.episode_ends, rows)
    length = data.episode_lengths[episode]
    first = data.episode_ends[episode] + 1 - length
    others = rng.integers(len(data) - length)
    return np.where(others < first, others, others + length)
