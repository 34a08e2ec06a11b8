"""The cost and the error of optimal values."""

from functools import partial

import numpy as np

from gym_walls import MAPS, Layout, Task, generate_layout
from gym_walls.oracle.optimal.optimum import Optimum
from gym_walls.oracle.optimal.problem import Problem
from gym_walls.oracle.visits import spread_over

from .measures import Findings, best, in_new_process, short

# Tiny solves first, so that loading compiled code is not counted.
READY = """
import shapely
from gym_walls import Layout, Task, Zone
tiny = Task(Layout(shapely.box(0, 0, 9, 9), zones=[Zone((1, 1), 1, 1)]), 0.5, heading_noise={0})
tiny.regret, tiny.optimal_error
task = Task("s-shape", heading_noise={0})
"""
NOISES = (5, 20, 60)


def cost(found: Findings, seed: int) -> None:
    uniform, _ = in_new_process(READY.format(0), "task.scorer()")
    for noise in (0, 20):
        seconds, _ = in_new_process(
            READY.format(noise),
            "task.optimal_return, task.optimal_error, task.optimal_value(task.evaluation_states())",
        )
        what = f"Optimal values with heading noise {noise}"
        found.at_most(f"{what}, over the uniform policy's truth", seconds / uniform, 10)
        found.time(f"{what}: solve, return, error and 16,384 states", seconds)

    def solve(areas: int) -> float:
        size = (400 * areas**0.5, 300 * areas**0.5)
        layout = generate_layout(seed, rooms=4 * areas, zones=2 * areas, size=size)
        return Optimum(Problem(layout, 0.99, 0)).expected_return  # a task would reuse its solution

    seconds = found.tenfold("area, for optimal values", partial(solve, 1), partial(solve, 10))
    found.time("Optimal return, a new layout of ten times the paper's area", seconds)
    task = Task("s-shape")
    policy, states = task.optimal_policy(), task.evaluation_states()
    found.rate("States through the optimal policy", len(states) / best(lambda: policy(states)))


def accuracy(found: Findings, seed: int) -> None:
    new = [
        generate_layout(seed + index, slant=20, pillars=2, zones=3, negative_zones=index % 2)
        for index in range(3)
    ]
    layouts = [*(Task(name).layout for name in MAPS), *new]
    shares, errors = zip(*((_share_earned(one), _error(one, 0)) for one in layouts), strict=True)
    where = "worst of the 3 maps and 3 new layouts"
    found.at_least(
        f"States where the optimal policy earns its value, {where}", min(shares), 99, "%"
    )
    found.figures.append((f"`optimal_error` over the range, {where}", f"{short(max(errors))}%"))
    for noise in NOISES:
        error = max(_error(one, noise) for one in layouts)
        found.at_most(f"`optimal_error` over the range, noise {noise}, {where}", error, 0.2, "%")


def _error(layout: Layout, noise: float) -> float:
    """``optimal_error`` in per cent of the value's range."""
    task = Task(layout, heading_noise=noise)
    values = task.optimal_value(spread_over(layout, layout.free_space, 512))
    return 100 * task.optimal_error / float(np.ptp(values))


def _share_earned(layout: Layout) -> float:
    """The per cent of states from which plain rollouts come within 0.2% of the optimal value."""
    task, states = Task(layout), spread_over(layout, layout.free_space, 256)
    earned = Task(layout, policy=task.optimal_policy()).rollout_value(states, 2).values
    return 100 * float(np.isclose(earned, task.optimal_value(states), rtol=2e-3).mean())
