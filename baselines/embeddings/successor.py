"""Successor features of (x, y): where a walker from each state will be, on discounted average."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from torch import Tensor

from gym_walls.arrays import Floats
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import UnsupportedData

from ..training import Batch, Columns, EmbeddingTrainer, Model


@dataclass(frozen=True, kw_only=True)
class SuccessorFeatures(EmbeddingTrainer):
    """Regress ψ(s) = (1 − γ) E[Σ γᵗ φ(sₜ)], where φ is the standardised position.

    ``targets="mc"`` never bootstraps. Steps after an episode's end count as the dataset's mean
    position, where φ is 0. ``"td"`` bootstraps from ψ(s'), and so can itself leak through walls.
    """

    name: ClassVar[str] = "successor"

    targets: Literal["mc", "td"] = "mc"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("targets", "mc", "td")
        if self.embedding_layers[-1] != 2:
            raise ValueError(
                f"embedding_layers must end in 2, for x and y, got {self.embedding_layers}"
            )

    def columns(self, data: Dataset) -> Columns:
        if data.gamma == 1:
            raise UnsupportedData("a discounted average position needs gamma below 1")
        spread = data.states.std(axis=0, dtype=np.float64)
        spread[spread == 0] = 1
        if self.targets == "mc":
            return {"known": future_offsets(data) / spread}
        return {"known": _step_offsets(data) / spread, "discounts": data.gamma * ~data.terminated}

    def loss(self, model: Model, batch: Batch) -> Tensor:
        target = batch.known
        if self.targets == "td":
            target = target + batch.discounts[:, None] * model.encoder(batch.next_states).detach()
        error: Tensor = target - model.encoder(batch.states)
        return (error**2).sum(dim=1)


def future_offsets(data: Dataset) -> Floats:
    """(n, 2) each row's discounted average position from there on, less the mean position."""
    return data.returns(_step_offsets(data), tail="zero")


def _step_offsets(data: Dataset) -> Floats:
    offsets: Floats = data.states - data.states.mean(axis=0, dtype=np.float64)
    return (1 - data.gamma) * offsets
