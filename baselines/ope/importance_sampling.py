"""Per-decision importance sampling, plain and weighted."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import xlogy

from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import Diverged

from .episodes import (
    ReturnEstimate,
    ReturnEstimator,
    by_episode,
    log_weights,
    require_whole_horizon,
    weighted_sum,
)


@dataclass(frozen=True, kw_only=True)
class PDIS(ReturnEstimator):
    """Weight each reward by the product of the importance ratios up to it. It is unbiased.

    Raises:
        UnsupportedData: If an episode is truncated while γ^T is above 0.01, which is under 44 steps
            at γ = 0.9 and 459 at γ = 0.99; or if every episode has by then taken an action that the
            target never takes.
    """

    name: ClassVar[str] = "pdis"

    def __call__(self, data: Dataset, seed: int = 0) -> ReturnEstimate:
        require_whole_horizon(data, self.name)
        rewards = by_episode(data, data.rewards)
        with np.errstate(all="ignore"):
            logs = log_weights(data) + xlogy(np.arange(rewards.shape[1]), data.gamma)
            returns = (np.sign(rewards) * np.exp(logs + np.log(np.abs(rewards)))).sum(axis=1)
        if not np.isfinite(returns).all():
            raise Diverged("an importance-weighted return is too large for a float")
        return self._bootstrap(lambda counts: counts @ (returns / data.episodes), data, seed)


@dataclass(frozen=True, kw_only=True)
class WPDIS(ReturnEstimator):
    """PDIS with each step's weights normalised over the episodes: biased, and less variable.

    It refuses the data that PDIS does.
    """

    name: ClassVar[str] = "wpdis"

    def __call__(self, data: Dataset, seed: int = 0) -> ReturnEstimate:
        require_whole_horizon(data, self.name)
        statistic = weighted_sum(log_weights(data), by_episode(data, data.rewards), data.gamma)
        return self._bootstrap(statistic, data, seed)
