"""The cost and the measured error of the truths that off-policy evaluation needs."""

from dataclasses import replace
from functools import partial

import numpy as np

from gym_walls import Drift, EpsilonMix, GoalSeeking, Task, generate_layout
from gym_walls.oracle.visits import spread_over

from .findings import Findings
from .measures import once

POSITIONS = 4_096


def measure(found: Findings, seed: int) -> None:
    layout = generate_layout(seed, slant=20, pillars=2, start_in_one_room=True)
    layout = replace(layout, zones=[replace(layout.zones[0], terminal=True), *layout.zones[1:]])
    seeker = GoalSeeking((300, 60), temperature=0)
    tasks = {
        "a smooth policy": Task("s-shape", 0.99, GoalSeeking((300, 60), 2)),
        "a new layout with noise and termination": Task(layout, 0.99, Drift(45), heading_noise=20),
        "an ε-greedy policy": Task("s-shape", 0.9, EpsilonMix(seeker, 0.3)),
        "a deterministic policy": Task("s-shape", 0.9, seeker),
    }
    for name, task in tasks.items():
        states = spread_over(task.layout, task.layout.free_space, POSITIONS)
        value_range = np.ptp(task.value(states))
        seconds = {
            "Occupancy": once(partial(task.occupancy, states)),
            "Its ratio to uniform data": once(partial(task.occupancy_ratio, states, "uniform")),
            "Successor features": once(partial(task.successor_features, states)),
        }
        for truth, spent in seconds.items():
            found.time(f"{truth}, {name}", spent)
        ratio = task.scorer(quantity="ratio", behavior="uniform")
        successor = task.scorer("start", quantity="successor")
        shares = {
            "the expected return": task.expected_return_error / value_range,
            "the occupancy": task.occupancy_error / np.ptp(task.occupancy(states[:1024])),
            "the ratio": ratio.oracle_error / np.ptp(ratio.values),
            "successor features": successor.oracle_error / np.ptp(successor.values, axis=0).min(),
        }
        for truth, share in shares.items():
            found.at_most(f"Error over range of {truth}, {name}", 100 * share, 0.5, "%")
