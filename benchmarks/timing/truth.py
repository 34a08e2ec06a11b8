"""The oracle's speed, memory and error."""

from functools import partial

import numpy as np
from stable_baselines3 import PPO

from gym_walls import MAPS, EpsilonMix, GoalSeeking, Layout, Task, Uniform, generate_layout
from gym_walls.adapters.sb3 import WallsVecEnv, policy_from_model
from gym_walls.world.policies import Policy

from ..fine_solution import PATH as FINE_SOLUTION
from .findings import Findings
from .layouts import new_layout
from .measures import CACHE, best, cost, once, repeated_cost, whole_process

# A tiny solve first, so that loading compiled code is not counted.
READY = """
import shapely
from gym_walls import Layout, Task
Task(Layout(shapely.box(0, 0, 9, 9)), 0.5).value([[1, 1]])
task = Task("s-shape")
states = task.evaluation_states()
"""
RECIPE_STATES = 256


def oracle(found: Findings, seed: int) -> None:
    task = Task("s-shape")
    states = task.evaluation_states()
    task.rollout_value(states[:1], 2), task.value(states[:1])  # fills the compile cache
    solved = whole_process("task.value(states)", READY)
    recipe = once(lambda: task.rollout_value(states[:RECIPE_STATES])) * len(states) / RECIPE_STATES
    what, peer = (
        f"Solve and {len(states):,} states",
        f"the paper's rollouts, scaled up from {RECIPE_STATES} states",
    )
    found.beside(what, solved.code_seconds, peer, recipe, 50)
    found.at_most("Peak memory of that process", solved.megabytes, 500, " MB")
    found.time("One state, once solved", best(lambda: task.value(states[:1])))
    found.time("`q_values` of one state", best(lambda: task.q_values(states[:1])))
    found.time("`oracle_error`", once(lambda: task.oracle_error))

    many = task.collect(500_000, 2).states
    asks = (cost(partial(task.value, many[:count])) for count in (10**5, 10**6))
    found.tenfold("100,000 states, once solved", *asks)

    def solve(areas: int) -> None:
        task = Task(new_layout(seed, areas))
        task.value(task.collect(1, 1).states)

    found.tenfold(
        "Solve a new layout, by area", *(repeated_cost(partial(solve, n)) for n in (1, 10))
    )


def policies(found: Findings, seed: int) -> None:
    del seed  # each is on s-shape
    seeker = GoalSeeking((300, 60), temperature=0)
    noisy: dict[str, Policy] = {
        "the uniform policy": Uniform(),
        "a smooth policy": GoalSeeking((300, 60), temperature=1),
        "a neural policy (untrained PPO)": policy_from_model(
            PPO("MlpPolicy", WallsVecEnv(1, "s-shape"), seed=0)
        ),
        "a deterministic policy": seeker,
        "that policy with ε = 0.05": EpsilonMix(seeker, 0.05),
    }
    Task(Layout.from_grid(".G"), 0.5, _compass(4)).value([[9, 9]])  # loads the graphs' kernels
    for name, policy in noisy.items():
        plain, turned = (
            once(Task("s-shape", 0.99, policy, heading_noise=n).scorer) for n in (0, 20)
        )
        found.time(name[0].upper() + name[1:], plain)
        found.at_most(f"Under heading noise of 20°, over none: {name}", turned / plain, 2)
    slight = once(Task("s-shape", 0.99, seeker, heading_noise=4).scorer)
    found.time("The deterministic policy under heading noise of 4°", slight)
    for count in (4, 8):
        task, name = Task("s-shape", policy=_compass(count)), f"{count} compass moves"
        first = once(partial(task.value, [[50, 50]]))
        found.time(f"{name}, the first value only", first)
        found.time(name, first + once(task.scorer))
        share = 100 * task.oracle_error / float(np.ptp(task.scorer().values))
        found.at_most(f"`oracle_error` over the value's range, {name}", share, 0.2, "%")


def _compass(count: int) -> Policy:
    row = (np.arange(360) % (360 // count) == 0) / count
    return lambda states: np.tile(row, (len(states), 1))


def accuracy(found: Findings, seed: int) -> None:
    for name in MAPS:
        task, fine = Task(name), np.load(FINE_SOLUTION)[name]
        error = float(np.sqrt(np.mean((task.value(fine[:, :2]) - fine[:, 2]) ** 2)))
        found.at_most(f"RMS error on {name}, against a five times finer mesh", error, 0.02, "")
        found.figure(f"`oracle_error` on {name}", task.oracle_error)
    calls = [(seed + index, 4 * (index % 2), index // 4) for index in range(8)]
    what = f"`oracle_error` over the value's range, worst of {len(calls)} new layouts"
    found.at_most(what, 100 * max(CACHE.results(_error_share, calls)), 0.2, "%", key="error")


def _error_share(seed: int, thickness: float, negative: int) -> float:
    task = Task(
        generate_layout(
            seed, slant=20, pillars=2, wall_thickness=thickness, negative_zones=negative
        )
    )
    return task.oracle_error / float(np.ptp(task.value(task.evaluation_states())))
