"""TD with its last layer taken to convergence, to tell slow learning from a bad fixed point."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import Predict
from gym_walls_baselines.linear.lstd import LSTD
from gym_walls_baselines.neural.td import TD
from gym_walls_baselines.training import Network
from gym_walls_baselines.training.run import Snapshot


@dataclass(frozen=True, kw_only=True)
class ExactLastLayer:
    """Train ``td``, then solve for LSTD's fixed point on the network's last hidden layer."""

    td: TD = field(default=TD())

    def __call__(self, data: Dataset, seed: int) -> Predict:
        return self.fit_many([data], [seed])[0]

    def fit_many(self, datasets: Sequence[Dataset], seeds: Sequence[int]) -> list[Predict]:
        trained = self.td.fit_many(datasets, seeds)
        return [_solve(*run) for run in zip(trained, datasets, strict=True)]


def _solve(trained: Snapshot, data: Dataset) -> Predict:
    whole: Network = trained.network
    body = replace(whole, tensors=whole.tensors[:-2], squashed=whole.squashed[:-1], scalar=False)
    hidden = Snapshot(trained.inputs, body)
    return LSTD(features=lambda data, seed: hidden)(data)
