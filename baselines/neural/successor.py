"""Successor features as the thing to estimate: ψ(s) = E Σ γᵗ φ(Sₜ), where φ is the observation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike
from torch import Tensor

from gym_walls.arrays import Floats, as_floats
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import UnsupportedData, require_on_policy

from ..embeddings.successor import Targets, successor_columns, successor_loss
from ..observations import Visits, flat
from ..training import Batch, Columns, Model, Network, Parts, Run
from ..training.inputs import Inputs, fit_inputs
from ..training.run import Snapshot
from ..training.trainer import Trainer


@dataclass(frozen=True)
class SuccessorEstimate:
    """Maps (m, ...) observations to (m, d) discounted sums, in the observation's own units."""

    means: Snapshot  # discounted means of the standardised observation
    standardised: Inputs
    gamma: float

    def __call__(self, states: ArrayLike) -> Floats:
        means = self.standardised.shift + self.standardised.scale * self.means(states)
        return as_floats(means / (1 - self.gamma))


@dataclass(frozen=True, kw_only=True)
class SuccessorEvaluator(Trainer):
    """The successor embedding's network and loss, with an output for each observed number."""

    quantity: ClassVar[str] = "successor"
    output: ClassVar[str] = "encoder"
    targets: ClassVar[Targets]

    averaging: float = 0.1

    def initialize(self, inputs: int, rng: np.random.Generator) -> Parts:
        network = Network.random(inputs, (*self.embedding_layers[:-1], inputs), rng)
        return {"encoder": replace(network, scalar=False)}

    def columns(self, data: Dataset) -> Columns:
        visits = Visits(data)
        features = as_floats(flat(visits[:]))
        features[visits.of_row[data.terminated] + 1] = 0  # nothing is counted after termination
        visited = as_floats(self._standardised(data).scaled(features))
        return successor_columns(data, visited, self.targets)

    def loss(self, model: Model, batch: Batch) -> Tensor:
        return successor_loss(model, batch, self.targets)

    def __call__(self, data: Dataset, seed: int) -> SuccessorEstimate:
        return self.fit_many([data], [seed])[0]

    def fit_many(
        self, datasets: Sequence[Dataset], seeds: Sequence[int]
    ) -> list[SuccessorEstimate]:
        """A ``predict`` per run."""
        self._check_job(datasets, seeds)
        scalings = [self._standardised(data) for data in datasets]
        runs = (
            Run(data, seed, self.columns(data), None, self.scaling)
            for data, seed in zip(datasets, seeds, strict=True)
        )
        _, networks = next(self._train(runs, len(seeds), [self.updates]))
        gammas = [data.gamma for data in datasets]
        return [SuccessorEstimate(*run) for run in zip(networks, scalings, gammas, strict=True)]

    def _standardised(self, data: Dataset) -> Inputs:
        visits = Visits(data)
        if self.components is not None and visits.size > self.components:
            raise UnsupportedData(
                f"{self.name} needs an output for each of the observation's {visits.size:,} "
                f"numbers, and components allows {self.components}: None allows any number"
            )
        return fit_inputs(visits, None, "standard", None)[0]


@dataclass(frozen=True, kw_only=True)
class SuccessorMC(SuccessorEvaluator):
    """Regress on sampled sums. After truncation, the agent counts as staying where it was."""

    name: ClassVar[str] = "successor-mc"
    targets: ClassVar[Targets] = "mc"

    def columns(self, data: Dataset) -> Columns:
        require_on_policy(data, self.name)
        return super().columns(data)


@dataclass(frozen=True, kw_only=True)
class SuccessorTD(SuccessorEvaluator):
    """Move ψ(s) towards φ(s) + γ ψ(s'), with each error weighted by its importance ratio."""

    name: ClassVar[str] = "successor-td"
    targets: ClassVar[Targets] = "td"

    def columns(self, data: Dataset) -> Columns:
        return super().columns(data) | {"ratios": data.ratios}

    def loss(self, model: Model, batch: Batch) -> Tensor:
        loss: Tensor = batch.ratios * super().loss(model, batch)
        return loss
