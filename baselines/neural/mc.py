"""Monte Carlo regression: the control that cannot leak, since it never bootstraps."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from torch import Tensor

from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import require_on_policy

from ..training import Batch, Columns, Model, ValueTrainer


@dataclass(frozen=True, kw_only=True)
class MC(ValueTrainer):
    """Fit the value network to the discounted return from every visit.

    Where truncation cuts a return short, ``tail="mean"`` fills the rest from that episode's mean
    reward, and ``"zero"`` keeps the plain sum, which is biased towards 0.
    """

    name: ClassVar[str] = "mc"

    tail: Literal["mean", "zero"] = "mean"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("tail", "mean", "zero")

    def columns(self, data: Dataset) -> Columns:
        require_on_policy(data, self.name)
        return {"returns": data.returns(tail=self.tail)}

    def loss(self, model: Model, batch: Batch) -> Tensor:
        error: Tensor = batch.returns - model.value(batch.states)
        return error**2
