"""Per-decision importance sampling, plain and weighted."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy.special import ndtri, xlogy

from gym_walls.arrays import Floats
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

    Where the weights average less than 1, the data lacks some of the target's episodes. The
    interval is widened for those to get any reward that the data holds, so at long horizons it can
    span nearly all possible returns.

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
        found = self._bootstrap(lambda counts: counts @ (returns / data.episodes), data, seed)
        return _widened(found, data, self.confidence)


@dataclass(frozen=True, kw_only=True)
class WPDIS(ReturnEstimator):
    """PDIS with each step's weights normalised over the episodes: biased, and less variable.

    It widens its interval and refuses data as PDIS does.
    """

    name: ClassVar[str] = "wpdis"

    def __call__(self, data: Dataset, seed: int = 0) -> ReturnEstimate:
        require_whole_horizon(data, self.name)
        statistic = weighted_sum(log_weights(data), by_episode(data, data.rewards), data.gamma)
        return _widened(self._bootstrap(statistic, data, seed), data, self.confidence)


def _widened(found: ReturnEstimate, data: Dataset, confidence: float) -> ReturnEstimate:
    """``found``, with an interval that allows for the target's episodes that the data lacks.

    Each step's weights have an expectation of 1. What their mean falls short by, beyond its own
    sampling error, belongs to episodes too rare to have been drawn, which no resample holds. They
    may get anything from the least to the greatest reward in the data.
    """
    weights = np.exp(np.minimum(log_weights(data), np.log(data.episodes)))
    errors = weights.std(axis=0, ddof=1) / np.sqrt(data.episodes)
    lacking = np.maximum(1 - weights.mean(axis=0) - ndtri((1 + confidence) / 2) * errors, 0)
    discounts = data.gamma ** np.arange(len(lacking))
    share = np.average(lacking, weights=discounts)

    def upper_end(end: float, rewards: Floats) -> float:
        most = discounts.sum() * rewards.max(initial=0)
        return float(max(end, min(end + share * (most - min(end, 0)), most)))

    low, high = -upper_end(-found.low, -data.rewards), upper_end(found.high, data.rewards)
    return ReturnEstimate(found.estimate, low, high)
