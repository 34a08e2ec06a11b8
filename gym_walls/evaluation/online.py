"""Scores a learner on a stream of experience, at each state before it learns from that state."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..arrays import Floats, Ints, Observations, States, frozen
from ..checks import whole_number
from ..data.dataset import Dataset
from ..progress import track
from ..world.policies import Policy
from ..world.world import World
from .contracts import Diverged
from .predictions import ValueRange

ROWS_AT_ONCE = 1024


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Transition:
    """One step. ``state`` and ``next_state`` are observations, and the learner's to keep."""

    state: NDArray[Any]
    action: int
    reward: float
    next_state: NDArray[Any]
    terminated: bool
    truncated: bool
    gamma: float
    behavior_prob: float
    target_prob: float

    @property
    def discount(self) -> float:
        """The weight of the next state's value: 0 at termination, but ``gamma`` at truncation."""
        return 0.0 if self.terminated else self.gamma

    @property
    def ratio(self) -> float:
        """The importance ratio, target over behaviour."""
        return self.target_prob / self.behavior_prob


class Learner(Protocol):
    """All that an online learner has to be."""

    def predict(self, states: Observations, /) -> Any:
        """(n,) values at (n, ...) observations."""

    def update(self, transition: Transition, /) -> object:
        """Learn from one step."""


class Problem(Protocol):
    """The part of a ``Task`` that online scoring uses."""

    @property
    def world(self) -> World: ...

    @property
    def gamma(self) -> float: ...

    def value(self, states: ArrayLike) -> Floats: ...

    def collect(self, episodes: int, episode_length: int, seed: int, behavior: Any) -> Dataset: ...

    def collect_positions(
        self, episodes: int, episode_length: int, seed: int, behavior: Any
    ) -> Dataset: ...


@dataclass(frozen=True, eq=False, kw_only=True)
class OnlineScore:
    """``online_msve`` is the mean squared error over the scored steps, which the arrays list.

    It includes the cost of learning and the gain from adapting, so it is not a batch MSVE.
    """

    online_msve: float
    bias: float
    steps: Ints = field(repr=False)  # (n,) how many updates came before each prediction
    episode_ids: Ints = field(repr=False)  # (n,)
    states: States = field(repr=False)  # (n, 2) positions
    values: Floats = field(repr=False)  # (n,)
    predictions: Floats = field(repr=False)  # (n,)

    @property
    def by_episode(self) -> dict[int, float]:
        """The mean squared error in each episode that has a scored step: a learning curve."""
        ids, groups, counts = np.unique(self.episode_ids, return_inverse=True, return_counts=True)
        means = np.bincount(groups, (self.predictions - self.values) ** 2) / counts
        return dict(zip(ids.tolist(), means.tolist(), strict=True))


class Stream:
    """Experience, with the truth at its scored steps. Keep one to score several learners on it.

    The experience, in ``data``, is that of ``task.collect`` with the same arguments, and ``steps``
    lists the rows that are scored.

    Args:
        behavior: A policy or ``"uniform"``, to learn off-policy. Errors are then weighted by its
            visits, against the target policy's values.
        warmup: The episodes at the start that are learned from but not scored.
        every: Score a random one step in this many, and call ``predict`` only there. Raise it where
            true values are slow.
    """

    def __init__(
        self,
        task: Problem,
        *,
        episodes: int = 100,
        episode_length: int = 2000,
        seed: int = 0,
        behavior: Policy | Literal["uniform"] | None = None,
        warmup: int = 0,
        every: int = 1,
    ) -> None:
        if whole_number("warmup", warmup, 0) >= whole_number("episodes", episodes):
            raise ValueError(f"a warmup of {warmup} leaves none of {episodes} episodes to score")
        every = whole_number("every", every)
        self.data = task.collect(episodes, episode_length, seed, behavior)
        steps = np.flatnonzero(self.data.episode_ids >= warmup)
        # A fixed stride could fall in step with the episodes, and score only their first states.
        rng = np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(every,)))
        chosen = rng.choice(steps, -(-len(steps) // every), replace=False)
        self.steps: Ints = frozen(np.sort(chosen))
        walked = self.data
        if not task.world.shows_position:
            walked = task.collect_positions(episodes, episode_length, seed, behavior)
        self.states: States = frozen(walked.states[self.steps])
        self.values: Floats = frozen(task.value(self.states))
        self._range = ValueRange.of(task.world, task.gamma)

    def score(self, learner: Learner) -> OnlineScore:
        """Ask ``learner`` about each scored state, and only then show it the step from there."""
        _require_learner(learner)
        slots = {step: slot for slot, step in enumerate(self.steps.tolist())}
        predictions = np.empty(len(slots))
        for step, transition in enumerate(
            track(transitions(self.data), "Learning", len(self.data))
        ):
            if step in slots:
                slot = slots[step]
                try:
                    given = learner.predict(transition.state[None].copy())
                    (predictions[slot],) = self._range.checked(given, self.states[slot : slot + 1])
                except Diverged as error:
                    raise Diverged(f"after {step:,} updates, {error}") from error
            learner.update(transition)
        return self.score_values(predictions)

    def score_values(self, predictions: ArrayLike) -> OnlineScore:
        """Score (n,) predictions at ``states``, on trust that none saw its own step or later."""
        checked = self._range.checked(predictions, self.states)
        errors = checked - self.values
        return OnlineScore(
            online_msve=float(np.mean(errors**2)),
            bias=float(errors.mean()),
            steps=self.steps,
            episode_ids=frozen(self.data.episode_ids[self.steps]),
            states=self.states,
            values=self.values,
            predictions=frozen(checked),
        )


def score_online(task: Problem, learner: Learner, **options: Any) -> OnlineScore:
    """Train ``learner`` in place on one run of experience, and score it as it goes.

    The experience is ``task.collect(episodes, episode_length, seed, behavior)``, an episode at a
    time. The first ``warmup`` episodes are not scored, and of the rest one step in ``every`` is.
    """
    _require_learner(learner)
    return Stream(task, **options).score(learner)


def transitions(data: Dataset) -> Iterator[Transition]:
    """The rows of a dataset, in order."""
    for first in range(0, len(data), ROWS_AT_ONCE):
        rows = np.arange(first, min(first + ROWS_AT_ONCE, len(data)))
        ends = data.states_at(rows), data.states_at(rows, 1)
        for row, state, next_state in zip(rows.tolist(), *ends, strict=True):
            yield Transition(
                state=state,
                action=data.actions.item(row),
                reward=data.rewards.item(row),
                next_state=next_state,
                terminated=data.terminated.item(row),
                truncated=data.truncated.item(row),
                gamma=data.gamma,
                behavior_prob=data.behavior_probs.item(row),
                target_prob=data.target_probs.item(row),
            )


def _require_learner(learner: object) -> None:
    if isinstance(learner, type):
        raise TypeError(f"expected a learner, got its class: pass {learner.__name__}(...)")
    for method in ("predict", "update"):
        if not callable(getattr(learner, method, None)):
            raise TypeError(
                "an online learner needs predict(states) and update(transition), "
                f"but {type(learner).__name__} has no {method} method"
            )
