"""Successor features: what the agent will observe from each state on, on discounted average."""

from dataclasses import dataclass
from typing import ClassVar, Literal, TypeAlias

import numpy as np
from torch import Tensor

from gym_walls.arrays import Bools, Floats, as_floats
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import UnsupportedData

from ..observations import Visits, flat
from ..training import Batch, Columns, EmbeddingTrainer, Model
from ..training.inputs import fit_inputs

Targets: TypeAlias = Literal["mc", "td"]


@dataclass(frozen=True, kw_only=True)
class SuccessorFeatures(EmbeddingTrainer):
    """Regress ψ(s) = (1 − γ) E[Σ γᵗ φ(sₜ)], where φ is the standardised observation.

    The factor 1 − γ keeps the targets of order 1, and γ must be under 1. An observation of more
    than ``widen_to`` numbers is reduced to that many principal components.

    Args:
        targets: ``"mc"`` never bootstraps. After an episode's end the agent counts as staying in
            its final state, so nothing comes from another room, and truncation acts as a shorter
            horizon. ``"td"`` bootstraps from ψ(s′), and so can itself leak through walls.
    """

    name: ClassVar[str] = "successor"

    widen_to: int = 16
    targets: Targets = "mc"

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_choice("targets", "mc", "td")
        if self.embedding_layers[-1] != 2:
            raise ValueError(
                f"embedding_layers must end in 2, for x and y, got {self.embedding_layers}"
            )

    def columns(self, data: Dataset) -> Columns:
        visits = Visits(data)
        count = self.feature_count(min(visits.size, self.components or visits.size))
        features, table = fit_inputs(visits, None, "standard", count)
        visited = as_floats(features(visits) if table is None else table)
        return successor_columns(data, visited, self.targets)

    def loss(self, model: Model, batch: Batch) -> Tensor:
        return successor_loss(model, batch, self.targets)


def successor_columns(data: Dataset, visited: Floats, targets: Targets) -> Columns:
    """What :func:`successor_loss` reads, for the (visits, d) features of each visited state."""
    if data.gamma == 1:
        raise UnsupportedData("a discounted average needs gamma below 1")
    if targets == "mc":
        return {"known": future_means(data, visited)}
    known = _terms(data, visited, final=data.terminated)
    return {"known": known, "discounts": data.gamma * ~data.terminated}


def successor_loss(model: Model, batch: Batch, targets: Targets) -> Tensor:
    """(batch_size,) the squared distance of ``model.encoder`` from each row's target."""
    target = batch.known
    if targets == "td":
        target = target + batch.discounts[:, None] * model.encoder(batch.next_states).detach()
    error: Tensor = target - model.encoder(batch.states)
    return (error**2).sum(dim=1)


def future_means(data: Dataset, visited: Floats | None = None) -> Floats:
    """(n, d) the discounted mean of some features, from each row on.

    ``visited``, (visits, d), holds them in the order of :class:`Visits`, and is by default the
    observations themselves.
    """
    if visited is None:
        visited = as_floats(flat(Visits(data)[:]))
    terms = _terms(data, visited, final=data.terminated | data.truncated)
    return data.returns(terms, tail="zero", of="behavior")


def _terms(data: Dataset, visited: Floats, final: Bools) -> Floats:
    """(n, d) each row's term of the mean. A ``final`` row's includes staying in its next state."""
    visits = Visits(data).of_row
    staying = final[:, None] * visited[visits + 1]
    return np.asarray((1 - data.gamma) * visited[visits] + data.gamma * staying)
