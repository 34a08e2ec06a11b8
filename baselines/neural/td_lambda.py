"""TD with λ-returns and n-step returns, in the forward view."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import require_on_policy

from ..training import Columns, Run
from .td import TD


@dataclass(frozen=True, kw_only=True)
class TDLambda(TD):
    """Move each value towards its λ-return, cut off after ``steps`` steps if that is given.

    ``lam=0`` is TD, and ``lam=1, steps=n`` is n-step TD. The return's rewards are summed exactly.
    Its bootstrap is a weighted mean over later states, of which each update draws one by its
    weight: the expected update is the λ-return's, at the cost of one-step TD.
    """

    name: ClassVar[str] = "td-lambda"

    lam: float = 0.9
    steps: int | None = None
    averaging: float = 0.1

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_between("lam", 0, 1)
        if self.steps is not None:
            self._require_count("steps", least=1)

    def columns(self, data: Dataset) -> Columns:
        if self.correction == "importance" and self.lam > 0 and self.steps != 1:
            require_on_policy(data, self.name)
        decay = data.gamma * self.lam
        rewards = data.returns(tail="zero", of="behavior", gamma=decay)
        horizons = np.minimum(data.steps_left, self.steps or len(data))
        cut = np.flatnonzero(horizons < data.steps_left)
        rewards[cut] -= decay ** horizons[cut] * rewards[cut + horizons[cut]]
        return super().columns(data) | {"rewards": rewards, "horizons": horizons.astype(np.int32)}

    def sample(self, run: Run, rng: np.random.Generator, count: int) -> Columns:
        rows = rng.integers(len(run.data), size=count)
        ahead = run.columns["horizons"][rows]
        if self.lam < 1:
            ahead = np.minimum(ahead, rng.geometric(1 - self.lam, count))
        last_discounts = run.columns["discounts"][rows + ahead - 1]
        return {
            "states": run.states(rows),
            "next_states": run.states(rows, ahead),
            "rewards": run.columns["rewards"][rows],
            "discounts": run.data.gamma ** (ahead - 1) * last_discounts,
            "ratios": run.columns["ratios"][rows],
        }
