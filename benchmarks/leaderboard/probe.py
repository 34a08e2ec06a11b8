"""Noticing that a baseline has changed, from its settings and its estimates on tiny datasets.

A digest of its source would also change with every edit that keeps its results.
"""

from functools import cache
from typing import Any

import numpy as np
import shapely

from gym_walls import Dataset, Drift, Layout, Task, UnsupportedData, Zone
from gym_walls.evaluation.contracts import fit_all
from gym_walls.runner.execution.isolation import isolated
from gym_walls.runner.methods.hyperparameters import as_cell, hyperparameters

from ..scale import in_every_stage

UPDATES = 40
# Shares of the largest estimate. Other instruction sets have moved estimates by up to 4e-4, and by
# 0.02 on pictures, many of which are equally far apart, so that rounding chooses the neighbours.
TOLERANCE, PIXEL_TOLERANCE = 2e-3, 0.1
LAYOUT = Layout(
    shapely.box(0, 0, 60, 40),
    [shapely.LineString([(0, 20), (40, 20)])],
    [Zone((15, 10), radius=8, reward=3), Zone((50, 32), radius=4, reward=10, terminal=True)],
)


def probe(baseline: Any) -> dict[str, Any]:
    """An evaluator's hyper-parameters, and what it estimates after a few updates."""
    brief = in_every_stage(baseline, "updates", lambda updates: min(updates, UPDATES))
    return {
        "settings": {name: as_cell(value) for name, value in hyperparameters(baseline).items()},
        "estimates": {name: _estimates(brief, data) for name, data in _datasets().items()},
    }


def differences(before: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """How two probes differ. A hyper-parameter or dataset that only one has is not compared."""
    found = [
        f"{name} was {value} and is {now['settings'][name]}"
        for name, value in before["settings"].items()
        if now["settings"].get(name, value) != value
    ]
    for name, estimates in now["estimates"].items():
        old, new = np.array(before["estimates"].get(name, estimates)), np.array(estimates)
        limit = (PIXEL_TOLERANCE if name == "pixel" else TOLERANCE) * np.abs(old).max(initial=0)
        if old.shape != new.shape or not (np.abs(old - new) <= limit).all():
            found.append(f"its estimates from {name} data differ")
    return found


@cache
def _datasets() -> dict[str, Dataset]:
    size: dict[str, Any] = {"episodes": 12, "episode_length": 40}
    return {
        "on-policy": Task(LAYOUT, 0.9).collect(**size),
        "noisy": Task(LAYOUT, 0.9, heading_noise=20, reward_noise=1).collect(**size),
        "off-policy": Task(LAYOUT, 0.9, Drift(200, 1)).collect(**size, behavior="uniform"),
        "short-horizon": Task(LAYOUT, 0.8, Drift(20, 0.3)).collect(**size, behavior="uniform"),
        "pixel": Task(LAYOUT, 0.9, observation="pixels", observation_size=16).collect(**size),
    }


def _estimates(baseline: Any, data: Dataset) -> list[float]:
    """None at all from data that it refuses."""
    rows = np.arange(0, len(data), 25)
    try:
        with isolated(0):
            (estimate,) = fit_all(baseline, [data], [0], LAYOUT)
    except UnsupportedData:
        return []
    if callable(estimate):
        actions = [data.actions[rows]] if baseline.quantity == "q" else []
        estimate = estimate(data.states_at(rows), *actions)
    return [float(f"{number:.6g}") for number in np.ravel(np.asarray(estimate, np.float64))]
