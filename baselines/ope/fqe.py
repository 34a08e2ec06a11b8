"""Fitted Q evaluation, with the heading as an input of the network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import ArrayLike
from scipy.signal import lfilter
from torch import Tensor

from gym_walls.arrays import Floats, Observations, as_observations
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import UnsupportedData
from gym_walls.world.layouts.layout import Layout
from gym_walls.world.policies import HEADINGS, N_ACTIONS

from ..observations import flat, in_chunks
from ..training import Batch, Columns, Model, Network, Parts, Run, ValueTrainer
from ..training.run import Snapshot
from .target_actions import SAMPLES, target_actions

# (360, 2) each action as inputs. They are small, since one step changes a scaled state little.
_HEADING_INPUTS = (0.2 * HEADINGS).astype(np.float32)
_FIRST_LAYER_GAIN = 3  # steep first units find walls and the edges of zones sooner
_PRIORITY_DECAY = 0.7  # for each step between a transition and an unusual reward


@dataclass(frozen=True, kw_only=True)
class FQE(ValueTrainer):
    """Move each q(s, a) towards r + γ q̄(s', a'), with a' drawn from the target policy.

    The network reads the observation and the heading's (cos, sin), and a' is one of 16 evenly
    spaced quantiles of the policy. q is the sinh of the output, in a unit taken from the rewards,
    because a good target can earn a hundred times what the behaviour does.

    Args:
        learning_rate: It falls linearly to 0, so a checkpoint does not equal a shorter run.
        value_layers: The whole network: ``embedding_layers`` is unused.
        target_rate: How far the target network q̄ moves towards q after each update. At 1, values
            at long horizons can come out far too low.
        focus: A row's weight in the fit is 1 − ``focus`` + ``focus`` × its importance ratio.
        prioritized: The share of rows drawn near unusual rewards. Weights undo the bias.
    """

    name: ClassVar[str] = "fqe"
    quantity: ClassVar[str] = "q"

    updates: int = 10_000
    batch_size: int = 128
    learning_rate: float = 0.01
    value_layers: tuple[int, ...] = (24, 24, 24, 24, 1)
    target_rate: float = 0.1
    focus: float = 0.9
    prioritized: float = 0.25

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_between("target_rate", 0, 1, "(]")
        self._require_between("focus", 0, 1, "[)")
        self._require_between("prioritized", 0, 1, "[)")

    def initialize(self, inputs: int, rng: np.random.Generator) -> Parts:
        network = Network.random(inputs + 2, self.value_layers, rng)
        network.tensors[0].mul_(_FIRST_LAYER_GAIN)
        # As a part, the number of updates is not compiled in.
        return {"value": network, "target": network, "previous": network, "updates": self.updates}

    def columns(self, data: Dataset) -> Columns:
        priorities = 1 - self.prioritized + self.prioritized * _priorities(data.rewards)
        return {
            "rewards": data.rewards / _value_scale(data),
            "discounts": data.gamma * ~data.terminated,
            "frequencies": priorities * (1 - self.focus + self.focus * data.ratios),
            "weights": 1 / priorities,
            "actions": data.actions,
            "next_actions": target_actions(data, np.arange(len(data)), 1, np.random.default_rng(0)),
        }

    def sample(self, run: Run, rng: np.random.Generator, count: int) -> Columns:
        frequencies = run.columns["frequencies"].astype(np.float64)
        draws = rng.multinomial(count, frequencies / frequencies.sum())
        rows = rng.permutation(np.arange(len(draws)).repeat(draws))
        next_actions = run.columns["next_actions"][rows, rng.integers(0, SAMPLES, count)]
        return {
            "states": _paired(run.states(rows), run.columns["actions"][rows]),
            "next_states": _paired(run.states(rows, 1), next_actions),
            **{name: run.columns[name][rows] for name in ("rewards", "discounts", "weights")},
        }

    def loss(self, model: Model, batch: Batch) -> Tensor:
        target = batch.rewards + batch.discounts * model.target(batch.next_states).detach().sinh()
        loss: Tensor = batch.weights * (target - model.value(batch.states).sinh()) ** 2
        return loss

    def after_update(self, model: Model, update: Tensor) -> None:
        kept = 1 - (update - 1) / model.updates  # the share of Adam's step
        model.value = model.previous = model.previous.toward(model.value, kept)
        model.target = model.target.toward(model.value, self.target_rate)

    def fit_many(
        self, datasets: Sequence[Dataset], seeds: Sequence[int], *, layout: Layout | None = None
    ) -> Any:
        def predictors(snapshots: list[Snapshot]) -> list[ActionValues]:
            return list(map(ActionValues, snapshots, map(_value_scale, datasets)))

        fitted = super().fit_many(datasets, seeds, layout=layout)
        if self.checkpoints:
            return ((updates, predictors(snapshots)) for updates, snapshots in fitted)
        return predictors(fitted)


@dataclass(frozen=True)
class ActionValues:
    """A trained network, as a function from (m, ...) observations and (m,) actions to (m,)."""

    snapshot: Snapshot
    scale: float

    def __call__(self, states: Observations, actions: ArrayLike) -> Floats:
        actions, network = np.asarray(actions), self.snapshot.network
        if actions.shape != (len(states),) or not np.isin(actions, range(N_ACTIONS)).all():
            raise ValueError(f"actions must be {len(states)} whole numbers, 0 to {N_ACTIONS - 1}")
        # A state is often repeated for each action, and a picture's inputs are costly.
        states, fresh = as_observations(states), np.ones(len(states), dtype=bool)
        fresh[1:] = flat(states[1:] != states[:-1]).any(axis=1)
        inputs = self.snapshot.inputs(states[fresh]).take(fresh.cumsum() - 1, axis=0)
        pairs = _paired(inputs, actions.astype(np.intp))
        values = in_chunks(lambda part: network(torch.tensor(part)).numpy(), pairs, pairs.shape[1:])
        return np.asarray(self.scale * np.sinh(values, dtype=np.float64))


def _paired(inputs: Any, actions: Any) -> Any:
    """(m, d + 2) network inputs, from (m, d) those of the states and (m,) actions."""
    return np.concatenate([inputs, _HEADING_INPUTS.take(actions, axis=0)], axis=1)


def _value_scale(data: Dataset) -> float:
    """About the size of a return, if rewards were independent. It is the network's unit."""
    stopping = np.mean(1 - data.gamma * ~data.terminated)
    if stopping == 0:
        raise UnsupportedData("gamma is 1 and no episode terminates, so the data fixes no value")
    return float(abs(data.rewards.mean()) / stopping + data.rewards.std() / stopping**0.5) or 1.0


def _priorities(rewards: Floats) -> Floats:
    """(n,) with mean 1: how far the rewards in and around each row are from the median."""
    unusual = np.abs(rewards - np.median(rewards))
    if not unusual.any():
        return np.ones(len(rewards))
    earlier, later = (lfilter([1], [1, -_PRIORITY_DECAY], unusual[::way])[::way] for way in (1, -1))
    nearby = earlier + later - unusual
    return np.asarray(nearby / nearby.mean())
