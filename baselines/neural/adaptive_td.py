"""Adaptive TD: bootstrap only where Monte Carlo estimates find the result plausible."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from math import ceil
from typing import ClassVar, Literal

import numpy as np
import torch
from scipy.special import stdtrit
from torch import Tensor

from gym_walls.arrays import Floats
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import require_on_policy
from gym_walls.world.layouts.layout import Layout

from ..observations import Visits
from ..training import Batch, Columns, Model, Run, ValueTrainer
from ..training.run import Snapshot
from .mc import MC


@dataclass(frozen=True, kw_only=True)
class AdaptiveTD(ValueTrainer):
    """TD whose targets are checked against an ensemble of networks fitted to MC returns.

    The ``members`` give a Student-t prediction interval at each state, and a TD target outside its
    interval is replaced by the centre. Each member trains for ``member_share`` of ``updates``.

    That also rejects a target for holding a rare reward. With ``interval_at="next_state"`` only the
    bootstrap is judged: the interval is r + γ times the next state's.
    """

    name: ClassVar[str] = "adaptive-td"

    members: int = 2
    member_share: float = 1.0
    confidence: float = 0.7
    interval_at: Literal["state", "next_state"] = "state"
    averaging: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_count("members", least=2)
        self._require_between("member_share", 0, np.inf, "()")
        self._require_between("confidence", 0, 1, "[)")
        self._require_choice("interval_at", "state", "next_state")

    def columns(self, data: Dataset) -> Columns:
        require_on_policy(data, self.name)
        return {"rewards": data.rewards, "discounts": super().columns(data)["discounts"]}

    def loss(self, model: Model, batch: Batch) -> Tensor:
        target = batch.rewards + batch.discounts * model.value(batch.next_states).detach()
        trusted = (target - batch.centers).abs() <= batch.half_widths
        error: Tensor = torch.where(trusted, target, batch.centers) - model.value(batch.states)
        return error**2

    def _prepare(
        self, datasets: Sequence[Dataset], seeds: Sequence[int], layout: Layout | None
    ) -> Iterator[Run]:
        runs = list(super()._prepare(datasets, seeds, layout))
        shared = {field.name: getattr(self, field.name) for field in fields(ValueTrainer)}
        mc = replace(MC(**shared), updates=ceil(self.member_share * self.updates))
        members = (member for run in runs for member in self._members(mc, run))
        _, fitted = next(mc._train(members, len(runs) * self.members, [mc.updates]))
        for index, run in enumerate(runs):
            ensemble = fitted[index * self.members : (index + 1) * self.members]
            centers, half_widths = prediction_interval(
                self._targets(run, ensemble), self.confidence
            )
            yield run.with_columns(run.columns | {"centers": centers, "half_widths": half_widths})

    def _targets(self, run: Run, ensemble: Sequence[Snapshot]) -> Floats:
        """(members, n) what each member would take as each row's target."""
        visits = Visits(run.data)
        values = np.stack([predict(visits) for predict in ensemble])
        if self.interval_at == "state":
            return values[:, visits.of_row]
        later = values[:, visits.of_row + 1]
        targets: Floats = run.columns["rewards"] + run.columns["discounts"] * later
        return targets

    def _members(self, mc: MC, run: Run) -> Iterator[Run]:
        """The run's data with its returns, under a fresh seed for each member."""
        returns = mc.columns(run.data)
        for seed in np.random.SeedSequence(run.seed).generate_state(self.members, np.uint64):
            yield run.with_columns(returns, int(seed))


def prediction_interval(estimates: Floats, confidence: float) -> tuple[Floats, Floats]:
    """The (n,) centres and half-widths for one more draw like the (members, n) ``estimates``."""
    members = len(estimates)
    quantile = stdtrit(members - 1, (1 + confidence) / 2)
    spread = estimates.std(axis=0, ddof=1) * np.sqrt(1 + 1 / members)
    return estimates.mean(axis=0), quantile * spread
