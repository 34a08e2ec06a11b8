"""All the truth that a first score waits for, beside the release's, and its error."""

import math

import numpy as np

from gym_walls import EpsilonMix, GoalSeeking, Task
from gym_walls.arrays import Floats, States

from .findings import Findings
from .measures import Timed, on_all_cores, whole_process
from .released import RELEASE

GOAL, EPSILON, GAMMA = (300, 60), 0.05, 0.99
CHECKED_STATES, ROLLOUTS = 128, 4096
POLICIES = {
    "smooth": f"policy = GoalSeeking({GOAL}, 1)",
    "neural": """
from stable_baselines3 import PPO
from gym_walls.adapters.sb3 import WallsVecEnv, policy_from_model
policy = policy_from_model(PPO("MlpPolicy", WallsVecEnv(1, "s-shape"), seed=0))""",
    "ε-greedy": f"policy = EpsilonMix(GoalSeeking({GOAL}, 0), {EPSILON})",
}
# The tiny solve imports the oracle and loads its compiled code.
SETUP = """
import shapely
from gym_walls import EpsilonMix, GoalSeeking, Layout, Task, Zone
tiny = Layout(shapely.box(0, 0, 30, 30), zones=[Zone((9, 9), 8, 1)])
Task(tiny, 0.5).value([[1, 1]])
"""


def beside_release(found: Findings, seed: int) -> None:
    task = Task("s-shape", GAMMA, EpsilonMix(GoalSeeking(GOAL, 0), EPSILON))
    visits = task.collect(CHECKED_STATES, seed=seed).states.reshape(CHECKED_STATES, -1, 2)
    times = np.random.default_rng(seed).integers(visits.shape[1], size=CHECKED_STATES)
    states = visits[np.arange(CHECKED_STATES), times]
    ours, theirs = (_first_scores(states, released) for released in (False, True))
    for name, least in (("smooth", 3), ("neural", 3), ("ε-greedy", 15)):
        what, one, other = f"`task.scorer()`, {name} policy", ours[name], theirs[name]
        found.beside(what, one.code_seconds, RELEASE, other.code_seconds, least, key=name)
        found.beside("… as a whole process", one.seconds, RELEASE, other.seconds)
    ratio = ours["ε-greedy"].code_seconds / ours["smooth"].code_seconds
    found.at_most("Time for the ε-greedy policy, over the smooth one's", ratio, 2)

    calls = [(state, [seed, index]) for index, state in enumerate(states)]
    means, variances = np.transpose(on_all_cores(_mean_return, calls))
    squares = []
    for version, side in (("this version", ours), (RELEASE, theirs)):
        values, stated = side["ε-greedy"].result
        squares.append(errors := (values - means) ** 2 - variances)
        what = f"Squared error of the ε-greedy values against rollouts, {version}"
        found.figure(what, errors.mean())
        found.figure("… and its standard error", _standard_error(errors))
        found.figure("… and the square of that version's `oracle_error`", stated**2)
    excess = squares[0] - squares[1]
    found.at_most("The first less the second", excess.mean(), 2 * _standard_error(excess), "")
    found.figure("… and its standard error", _standard_error(excess))
    found.figure("Variance of the true value at those states", means.var())


def _first_scores(states: States, released: bool) -> dict[str, Timed]:
    """A new process for each policy. The ε-greedy one gives its values at (n, 2) states."""
    solve = f"task = Task('s-shape', {GAMMA}, policy); task.scorer()"
    # The release is slow on the real task, and a tiny one compiles all that it needs.
    compiling = "Task(tiny, 0.5, policy).scorer()" if released else solve
    whole_process(
        "\n".join(f"{p}\n{compiling}" for p in POLICIES.values()), SETUP, released=released
    )
    asks = {"ε-greedy": f"; result = task.value({states.tolist()}).tolist(), task.oracle_error"}
    return {
        name: whole_process(solve + asks.get(name, ""), SETUP + policy, released=released)
        for name, policy in POLICIES.items()
    }


def _mean_return(start: States, seed: list[int]) -> tuple[float, float]:
    """The mean of plain rollouts from a (2,) state, and its variance. No oracle is involved."""
    step, rng = Task("s-shape").world.dynamics.step, np.random.default_rng(seed)
    states, returns = np.tile(start, (ROLLOUTS, 1)), np.zeros(ROLLOUTS)
    for time in range(math.ceil(math.log(1e-5, GAMMA))):
        bearings = np.arctan2(GOAL[1] - states[:, 1], GOAL[0] - states[:, 0])
        actions = np.rint(np.degrees(bearings)).astype(np.int64) % 360
        exploring = np.flatnonzero(rng.random(ROLLOUTS) < EPSILON)
        actions[exploring] = rng.integers(360, size=len(exploring))
        states, rewards, _ = step(states, actions)  # nothing on s-shape terminates
        returns += GAMMA**time * rewards
    return float(returns.mean()), _standard_error(returns) ** 2


def _standard_error(values: Floats) -> float:
    return float(values.std(ddof=1) / math.sqrt(len(values)))
