"""The weighted doubly robust estimator, with a cross-fitted model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from gym_walls.arrays import Floats, Ints, as_floats
from gym_walls.checks import whole_number
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import Diverged, assumes_world, fit_all, is_privileged
from gym_walls.world.layouts.layout import Layout

from .episodes import (
    ReturnEstimate,
    ReturnEstimator,
    by_episode,
    log_weights,
    require_two_episodes,
    weighted_sum,
)
from .target_actions import target_actions

MAX_FOLDS = 20  # each holds a copy of most of the data
_CHUNK_ROWS = 1024


def _fqe() -> Callable[..., Any]:
    from .fqe import FQE  # only this model needs torch

    return FQE()


@dataclass(frozen=True, kw_only=True)
class WDR(ReturnEstimator):
    """A model's value at the starts, plus weighted importance sampling of its TD errors.

    The model also supplies the rest of a return that truncation cut off. The bootstrap does not
    refit it, so the interval leaves out its error in that part. It is averaged over 16 quantiles of
    the target policy, from a random offset, which adds no bias.

    Args:
        model: Any evaluator of action values; by default ``FQE()``.
        folds: Each of this many parts of the episodes uses a model fitted to the other parts.
    """

    name: ClassVar[str] = "wdr"

    model: Callable[..., Any] = field(default_factory=_fqe)
    folds: int = 2

    def __post_init__(self) -> None:
        super().__post_init__()
        whole_number("folds", self.folds, 2, MAX_FOLDS)
        given: object = self.model
        if isinstance(given, type) or not callable(given) or getattr(given, "quantity", "q") != "q":
            raise TypeError(f"model must be an evaluator of action values, got {given!r}")

    @property
    def privileged(self) -> bool:
        return is_privileged(self.model)

    @property
    def assumes_world(self) -> bool:
        return assumes_world(self.model)

    def __call__(
        self, data: Dataset, seed: int = 0, *, layout: Layout | None = None
    ) -> ReturnEstimate:
        return self.fit_many([data], [seed], layout=layout)[0]

    def fit_many(
        self, datasets: Sequence[Dataset], seeds: Sequence[int], *, layout: Layout | None = None
    ) -> list[ReturnEstimate]:
        """An estimate for each dataset. All the models are fitted in one stack."""
        training: list[Dataset] = []
        runs, model_seeds = [], []
        for data, seed in zip(datasets, seeds, strict=True):
            require_two_episodes(data)
            folds = min(self.folds, data.episodes)
            fold_of_row = data.fold_ids(folds, seed)
            runs.append((data, seed, fold_of_row, slice(len(training), len(training) + folds)))
            training += [data.select(fold_of_row[data.episode_ends] != k) for k in range(folds)]
            model_seeds += [seed] * folds
        models = fit_all(self.model, training, model_seeds, layout)
        return [self._estimate(data, seed, folds, models[own]) for data, seed, folds, own in runs]

    def _estimate(
        self, data: Dataset, seed: int, fold_of_row: Ints, models: Sequence[Callable[..., Any]]
    ) -> ReturnEstimate:
        rng = np.random.default_rng([seed, 1])
        firsts = data.episode_ends - data.episode_lengths + 1
        errors, starts = np.array(data.rewards), np.empty(data.episodes)
        for fold, model in enumerate(models):
            rows = np.flatnonzero(fold_of_row == fold)
            going, own = rows[~data.terminated[rows]], fold_of_row[firsts] == fold
            errors[rows] -= _mean_values(model, data, rows, 0, data.actions[rows, None])
            later = _mean_values(model, data, going, 1, target_actions(data, going, 1, rng))
            errors[going] += data.gamma * later
            opening = target_actions(data, firsts[own], 0, rng)
            starts[own] = _mean_values(model, data, firsts[own], 0, opening)
        if not (np.isfinite(errors).all() and np.isfinite(starts).all()):
            raise Diverged("the model's action values are not finite")
        correction = weighted_sum(log_weights(data), by_episode(data, errors), data.gamma)
        return self._bootstrap(
            lambda counts: counts @ starts / data.episodes + correction(counts), data, seed
        )


def _mean_values(
    model: Callable[..., Any], data: Dataset, rows: Ints, ahead: int, actions: Any
) -> Floats:
    """(m,) the model's mean over (m, k) ``actions``, ``ahead`` steps after (m,) ``rows``."""
    means = np.empty(len(rows))
    for first in range(0, len(rows), _CHUNK_ROWS):
        part = slice(first, first + _CHUNK_ROWS)
        states = data.states_at(rows[part], ahead).repeat(actions.shape[1], axis=0)
        values = as_floats(model(states, actions[part].ravel().astype(np.int64)))
        means[part] = values.reshape(actions[part].shape).mean(axis=1)
    return means
