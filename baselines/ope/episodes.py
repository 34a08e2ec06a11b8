"""Importance-weighted sums over episodes, and their bootstrap intervals."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, TypeAlias

import numpy as np

from gym_walls.arrays import Floats
from gym_walls.checks import number_between, require_memory, whole_number
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import UnsupportedData

# (k, episodes) how often each episode is drawn in each of k samples -> (k,) estimates
Statistic: TypeAlias = Callable[[Floats], Floats]

NEGLIGIBLE_DISCOUNT = 0.01
MAX_RESAMPLES = 1_000_000
_BLOCK_NUMBERS = 2**22
_UNDERFLOW = 1e-200


class ReturnEstimate(NamedTuple):
    estimate: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class ReturnEstimator:
    """An estimator of the expected return, which gives ``(estimate, low, high)``.

    The interval is a percentile bootstrap over episodes, so it needs at least two. A terminated
    episode keeps its last weight.

    Args:
        confidence: The interval's nominal coverage.
        resamples: The size of the bootstrap.
    """

    quantity: ClassVar[str] = "return"

    confidence: float = 0.95
    resamples: int = 1000

    def __post_init__(self) -> None:
        number_between("confidence", self.confidence, 0, 1, "()")
        whole_number("resamples", self.resamples, 2, MAX_RESAMPLES)

    def _bootstrap(self, statistic: Statistic, data: Dataset, seed: int) -> ReturnEstimate:
        require_two_episodes(data)
        rng, episodes = np.random.default_rng(seed), data.episodes
        block = max(_BLOCK_NUMBERS // max(episodes, data.episode_lengths.max()), 1)
        sizes = np.diff([*range(0, self.resamples, block), self.resamples])
        even = np.full(episodes, 1 / episodes)
        estimates = np.concatenate(
            [statistic(rng.multinomial(episodes, even, size).astype(float)) for size in sizes]
        )
        low, high = np.quantile(estimates, [(1 - self.confidence) / 2, (1 + self.confidence) / 2])
        return ReturnEstimate(float(statistic(np.ones((1, episodes)))[0]), float(low), float(high))


def by_episode(data: Dataset, column: Floats) -> Floats:
    """(episodes, T) an (n,) column with a row for each episode, and 0 after its end."""
    lengths = data.episode_lengths
    shape = f"{data.episodes:,} episodes, padded to the longest one's {lengths.max():,} steps,"
    require_memory(shape, 8 * data.episodes * int(lengths.max()))
    table = np.zeros((data.episodes, lengths.max()))
    table[np.arange(lengths.max()) < lengths[:, None]] = column
    return table


def log_weights(data: Dataset) -> Floats:
    """(episodes, T) logs of the products of ratios up to each step, constant after the end."""
    with np.errstate(divide="ignore"):
        log_ratios = np.log(data.target_probs) - np.log(data.behavior_probs)
    return by_episode(data, log_ratios).cumsum(axis=1)


def weighted_sum(logs: Floats, signal: Floats, gamma: float) -> Statistic:
    """The discounted sum over steps of the weighted mean of (episodes, T) ``signal``.

    ``logs`` are the weights' logs. A step at which every weight is 0 adds nothing.
    """
    largest = logs.max(axis=0)
    reached = np.isfinite(largest)  # a leading run of steps, since a weight of 0 stays 0
    weights = np.exp(logs[:, reached] - largest[reached])
    terms = weights * signal[:, reached] * gamma ** np.flatnonzero(reached)

    def statistic(counts: Floats) -> Floats:
        totals = counts @ weights
        sums: Floats = (counts @ terms / np.maximum(totals, _UNDERFLOW)).sum(axis=1)
        # A sample that lacks the heaviest episodes needs weights relative to its own.
        for sample in np.flatnonzero((totals < _UNDERFLOW).any(axis=1)):
            drawn = counts[sample] > 0
            on_its_own = weighted_sum(logs[drawn], signal[drawn], gamma)
            sums[sample] = on_its_own(counts[None, sample, drawn])[0]
        return sums

    return statistic


def require_two_episodes(data: Dataset) -> None:
    if data.episodes < 2:
        raise UnsupportedData("an interval over episodes needs at least two of them")


def require_whole_horizon(data: Dataset, method: str) -> None:
    """Refuse data that stops, for the target policy, while later rewards still count."""
    cut = data.episode_lengths[~data.terminated[data.episode_ends]]
    if len(cut) and (rest := data.gamma ** cut.min()) > NEGLIGIBLE_DISCOUNT:
        raise UnsupportedData(
            f"{method} would leave out part of the return: an episode is cut off after "
            f"{cut.min()} steps, where the discount is still {rest:.2g}. Collect episodes that end "
            f"or reach a discount of {NEGLIGIBLE_DISCOUNT}, or use wdr"
        )
    lost = np.flatnonzero(np.isneginf(log_weights(data)).all(axis=0))
    if len(lost) and data.gamma ** lost[0] > NEGLIGIBLE_DISCOUNT:
        raise UnsupportedData(
            f"{method} would leave out part of the return: by step {lost[0] + 1}, every episode "
            "has taken an action that the target policy never takes. Use wdr"
        )
