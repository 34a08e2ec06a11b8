"""Semi-gradient TD(0) on minibatches."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
from torch import Tensor

from gym_walls.data.dataset import Dataset

from ..training import Batch, Columns, Model, ValueTrainer


@dataclass(frozen=True, kw_only=True)
class TD(ValueTrainer):
    """Move each value towards r + γ v(s'). It bootstraps at truncation, but not at termination.

    Each error is weighted by its importance ratio. With ``correction="none"`` it is not, and on
    off-policy data the estimate is of the behaviour policy's value.
    """

    name: ClassVar[str] = "td"

    correction: Literal["importance", "none"] = "importance"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("correction", "importance", "none")

    def columns(self, data: Dataset) -> Columns:
        columns = super().columns(data)
        return columns | {"ratios": np.ones(len(data))} if self.correction == "none" else columns

    def target(self, model: Model, batch: Batch) -> Tensor:
        """(batch_size,) what each state's value is moved towards."""
        target: Tensor = batch.rewards + batch.discounts * model.value(batch.next_states)
        return target

    def loss(self, model: Model, batch: Batch) -> Tensor:
        error = self.target(model, batch).detach() - model.value(batch.states)
        loss: Tensor = batch.ratios * error**2
        return loss
