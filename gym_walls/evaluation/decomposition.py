"""Where linear TD's error comes from: the features, the fixed point, or the sample.

This is a diagnostic, not an evaluator: it reads the true values.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..arrays import Floats, Observations, States
from ..data.dataset import Dataset
from ..progress import track
from .contracts import Encode
from .fixed_point import LinearValue, Transitions, feature_matrix, fixed_point, gram_solver

_MOST_ROUNDS = 10


class KnownTask(Protocol):
    """The part of ``Task`` that the decomposition uses."""

    @property
    def gamma(self) -> float: ...

    def value(self, states: States, /) -> Floats: ...

    def evaluation_states(self) -> States: ...

    def evaluation_weights(self) -> Floats: ...

    def observe(self, positions: States, /) -> Observations: ...

    def collect_positions(
        self, *, episodes: int, episode_length: int, seed: int, behavior: Any
    ) -> Dataset: ...


@dataclass(frozen=True)
class Decomposition:
    """Three parts that add up to ``msve``, and the two value functions between them.

    ``approximation`` is the MSVE of ``best_fit``, and ``approximation + bias`` that of
    ``fixed_point``. ``noise`` is what finite data adds, on average over the datasets given: NaN
    with none, and negative if they were lucky.
    """

    approximation: float
    bias: float
    noise: float
    best_fit: LinearValue = field(repr=False)
    fixed_point: LinearValue = field(repr=False)

    @property
    def fixed_point_msve(self) -> float:
        return self.approximation + self.bias

    @property
    def msve(self) -> float:
        return self.fixed_point_msve + self.noise


def decompose(
    task: KnownTask,
    features: Encode,
    datasets: Dataset | Sequence[Dataset] = (),
    *,
    lam: float = 0.0,
    behavior: Any = None,
    episodes: int = 200,
    episode_length: int = 2000,
    seed: int = 1_000_000,
) -> Decomposition:
    """Split the error of LSTD(λ) on ``features``, a map from (n, ...) observations to (n, d).

    The infinite-data fixed point is integrated over ``episodes`` × ``episode_length`` fresh
    transitions. Their rewards are replaced by V(s) − γV(s′), which has the same expectation and
    none of the reward's noise, so features that can hold V give V exactly.

    Args:
        datasets: Those whose ``noise`` is measured.
        behavior: The policy that gathered off-policy datasets, on which the fixed point depends.
        episodes: More shrink the fixed point's sampling error. Each transition needs a true value,
            so lower it for a nearly deterministic policy.
        seed: Change it to see that sampling error.
    """
    datasets = [datasets] if isinstance(datasets, Dataset) else datasets
    if behavior is None and not all(data.on_policy for data in datasets):
        raise ValueError("off-policy data has another fixed point: pass its policy as behavior=")
    states, shares = task.evaluation_states(), task.evaluation_weights()
    seen, truth = task.observe(states), task.value(states)

    def msve(value: LinearValue) -> float:
        return float(np.sum(shares * (value(seen) - truth) ** 2))

    def at_positions(positions: States) -> Any:
        return features(task.observe(positions))

    collect = partial(task.collect_positions, episodes=episodes, episode_length=episode_length)
    # Cutting an episode cuts its traces, so stretches are kept a hundred times as long as those.
    rounds = int(np.clip(episode_length * (1 - task.gamma * lam) / 100, 1, _MOST_ROUNDS))
    seeds = np.random.SeedSequence(seed).generate_state(rounds).tolist()
    stretch = episode_length // rounds

    batch = _stretches(partial(collect, behavior=behavior), seeds, stretch)
    here = task.value(batch.states)
    there = np.append(here[1:], 0.0)
    there[~batch.continues] = task.value(batch.next_states[~batch.continues])
    batch = replace(batch, rewards=here - batch.discounts * there)
    limit = replace(fixed_point(at_positions, batch, lam=lam, ridge=1e-6), encode=features)

    # Fitted along the trajectories: on the scoring states, fine features would fit themselves.
    if behavior is not None:
        batch = _stretches(partial(collect, behavior=None), seeds, stretch)
        here = task.value(batch.states)
    design, offset = feature_matrix(at_positions, batch.states), limit.offset
    weights = gram_solver(design.T @ design, 1e-6)(design.T @ (here - offset))
    best = LinearValue(features, weights, offset)

    sampled = [msve(fixed_point(features, Transitions.of(data), lam=lam)) for data in datasets]
    noise = float(np.mean(sampled)) - msve(limit) if sampled else float("nan")
    return Decomposition(msve(best), msve(limit) - msve(best), noise, best, limit)


def _stretches(collect: Callable[..., Dataset], seeds: list[int], length: int) -> Transitions:
    """One dataset's worth of rows, from a dataset for each seed, every timestep equally likely.

    Whole episodes would be noisier: each stays in the region where it happened to start.
    """
    parts = []
    for turn, seed in enumerate(track(seeds, "Walking")):
        data = collect(seed=seed)
        kept = (data.timesteps // length + data.episode_ids + turn) % len(seeds) == 0
        whole = Transitions.of(data)
        parts.append(replace(whole, continues=whole.continues & np.roll(kept, -1))[kept])
    columns = zip(*(vars(part).values() for part in parts), strict=True)
    return Transitions(*map(np.concatenate, columns))
