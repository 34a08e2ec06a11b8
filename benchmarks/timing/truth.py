"""The oracle's speed, memory and error."""

from functools import partial

import numpy as np
from stable_baselines3 import PPO

from gym_walls import MAPS, EpsilonMix, GoalSeeking, Layout, Task, Uniform, generate_layout
from gym_walls.adapters.sb3 import WallsVecEnv, policy_from_model
from gym_walls.world.policies import Policy

from ..fine_solution import PATH as FINE_SOLUTION
from .measures import Findings, best, in_new_process, once, short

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
    seconds, peak = in_new_process(READY, "task.value(states)")
    task = Task("s-shape")
    states = task.evaluation_states()
    task.rollout_value(states[:1], 2)
    recipe = once(lambda: task.rollout_value(states[:RECIPE_STATES])) * len(states) / RECIPE_STATES
    found.at_least("Oracle (solve and 16,384 states) over the paper's recipe", recipe / seconds, 50)
    found.at_most("Oracle, peak memory of the process", peak, 500, " MB")
    found.time("Solve and 16,384 states", seconds)
    found.time(f"The paper's recipe for them, scaled up from {RECIPE_STATES} states", recipe)
    found.time("One state, once solved", best(lambda: task.value(states[:1])))
    found.time("`q_values` of one state", best(lambda: task.q_values(states[:1])))
    found.time("`oracle_error`", once(lambda: task.oracle_error))

    many = task.collect(500_000, 2).states
    asks = (partial(task.value, many[:count]) for count in (10**5, 10**6))
    found.time("A million states", found.tenfold("states (to a million)", *asks))

    def solve(areas: int) -> None:
        size = (400 * areas**0.5, 300 * areas**0.5)
        task = Task(generate_layout(seed, rooms=4 * areas, zones=2 * areas, size=size))
        task.value(task.collect(1, 1).states)

    seconds = found.tenfold("paper's area, rooms and zones", partial(solve, 1), partial(solve, 10))
    found.time("Solve, a new layout of ten times the paper's area", seconds)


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
        found.at_most(f"The truth under heading noise of 20°, over none: {name}", turned / plain, 2)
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
        found.at_most(
            f"Oracle's RMS error on {name}, against a five times finer mesh", error, 0.02, ""
        )
        found.figures.append((f"`oracle_error` on {name}", short(task.oracle_error)))
    shares = []
    for index in range(8):
        thickness, negative = 4 * (index % 2), index // 4
        options = {
            "slant": 20,
            "pillars": 2,
            "wall_thickness": thickness,
            "negative_zones": negative,
        }
        task = Task(generate_layout(seed + index, **options))  # type: ignore[arg-type]
        shares.append(task.oracle_error / float(np.ptp(task.value(task.evaluation_states()))))
    found.at_most(
        "`oracle_error` over the value's range, worst of 8 new layouts", 100 * max(shares), 0.2, "%"
    )
