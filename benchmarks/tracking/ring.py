"""Fixed step sizes, and IDBD, in the Black and White world."""

from typing import Any

import numpy as np

from gym_walls_baselines.tracking import BlackAndWhite, LogisticIDBD

LOOK_PROBABILITIES = (0.25, 0.5, 0.75)
STEP_SIZES = (0, 0.125, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, 3.5, 4, 4.5, 5, 5.5, 6, 7, 8, 11, 16)
WARMUP_LOOKS = 1000
FIRST_STEP_SIZES = (0.1, 16)
META_STEP = 1e-3
CHECKPOINTS = 50


def sweep_ring(world: BlackAndWhite, looks: int, seed: int) -> list[dict[str, Any]]:
    """A row for each step size, all on the same walk."""
    colours = world.colours(WARMUP_LOOKS + looks, seed)
    inputs = np.ones((len(colours), 1))
    return [
        {
            **vars(world),
            "seed": seed,
            "step_size": step_size,
            "loss": LogisticIDBD(step_size=step_size).learn(inputs, colours)[WARMUP_LOOKS:].mean(),
        }
        for step_size in STEP_SIZES
    ]


def adapt_on_ring(world: BlackAndWhite, looks: int, seed: int) -> list[dict[str, Any]]:
    """A row for each first step size and checkpoint, with the loss since the checkpoint before."""
    parts = np.split(world.colours(looks, seed), CHECKPOINTS)
    rows = []
    for first in FIRST_STEP_SIZES:
        learner = LogisticIDBD(step_size=first, meta_step=META_STEP)
        for done, part in enumerate(parts, start=1):
            loss = learner.learn(np.ones((len(part), 1)), part).mean()
            progress = {"looks": done * len(part), "step_size": learner.step_sizes[0], "loss": loss}
            rows.append({**vars(world), "seed": seed, "first": first, **progress})
    return rows
