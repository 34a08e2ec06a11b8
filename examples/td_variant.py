"""Write a new TD variant on the trainer, and compare it with TD.

python examples/td_variant.py [--quick]
"""

import argparse
from dataclasses import dataclass

import numpy as np
from torch import Tensor

import gym_walls
from gym_walls_baselines import TD
from gym_walls_baselines.training import Batch, Model, Network, Parts, ValueTrainer


@dataclass(frozen=True, kw_only=True)
class TDC(ValueTrainer):
    """TD with a gradient correction, in which a second network learns the expected TD error."""

    correction_weight: float = 1.0  # 0 is TD

    def initialize(self, inputs: int, rng: np.random.Generator) -> Parts:
        parts = super().initialize(inputs, rng)
        return parts | {"expected_error": Network.random(inputs, self.value_layers, rng)}

    def loss(self, model: Model, batch: Batch) -> Tensor:
        later = batch.discounts * model.value(batch.next_states)
        error = batch.rewards + later.detach() - model.value(batch.states)
        expected = model.expected_error(batch.states)
        correction = 2 * self.correction_weight * expected.detach() * later
        losses: Tensor = batch.ratios * (error**2 + correction + (error.detach() - expected) ** 2)
        return losses


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a few updates, in seconds")
    quick = parser.parse_args().quick
    updates = 200 if quick else 40_000
    table = gym_walls.benchmark(
        [TD(updates=updates), *gym_walls.sweep(TDC(updates=updates), correction_weight=[0.1, 1.0])],
        tasks=["two-room"],
        seeds=2 if quick else 10,
        episodes=10 if quick else 100,
        workers=0 if quick else None,
    )
    if (table.status == "failed").any():
        raise SystemExit(table.cause.max())
    methods = table.groupby(["evaluator", "correction_weight"], dropna=False)
    print(methods.msve.agg(["mean", "median"]).round(2))


if __name__ == "__main__":
    main()
