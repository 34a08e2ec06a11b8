"""MC and TD with the initial weights of ``torch.nn.Linear``, as an alternative to ours."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from gym_walls_baselines import MC, TD
from gym_walls_baselines.training import Network, Parts, ValueTrainer


@dataclass(frozen=True, kw_only=True)
class LinearStart(ValueTrainer):
    """Weights and biases drawn as ``torch.nn.Linear`` draws them."""

    def initialize(self, inputs: int, rng: np.random.Generator) -> Parts:
        network = super().initialize(inputs, rng)["value"]
        assert isinstance(network, Network)
        tensors = tuple(
            torch.tensor(rng.uniform(-1, 1, shape) / weight.shape[1] ** 0.5, dtype=torch.float32)
            for weight in network.tensors[::2]
            for shape in (weight.shape, len(weight))
        )
        return {"value": replace(network, tensors=tensors)}


class MCLinearStart(LinearStart, MC): ...


class TDLinearStart(LinearStart, TD): ...
