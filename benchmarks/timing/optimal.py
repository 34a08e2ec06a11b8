"""The cost and the error of optimal values."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely

from gym_walls import MAPS, GoalSeeking, Layout, Task, Zone, generate_layout
from gym_walls.oracle.optimal.exact_values import beam_search
from gym_walls.oracle.optimal.optimum import optimum_of
from gym_walls.oracle.visits import spread_over

from .findings import Findings
from .layouts import new_layout
from .measures import CACHE, best, command, cost, once

TIMED_NOISES, NOISES = (0, 5, 20), (5, 20, 60)
RUNGS = 10


def times(found: Findings, seed: int) -> None:
    tiny = Layout(shapely.box(0, 0, 9, 9), zones=[Zone((1, 1), 1, 1)])
    for noise in TIMED_NOISES:  # loads the compiled code
        _solve(Task(tiny, 0.5, heading_noise=noise))
    Task(tiny, 0.5).scorer()
    uniform = once(Task("s-shape").scorer)
    for noise in TIMED_NOISES:
        task, what = Task("s-shape", heading_noise=noise), f"Heading noise of {noise}°"
        seconds = once(partial(_solve, task))
        found.time(f"{what}: solve, return, error and the evaluation states", seconds)
        found.at_most(f"{what}: that time over the uniform policy's truth", seconds / uniform, 10)
        bound = 0.2 if noise else np.inf
        found.at_most(f"{what}: `optimal_error` over the range", _error(task), bound, "%")
        if not noise:
            _policies(found, task)
    tasks = [Task(new_layout(seed, areas)) for areas in (1, 10)]
    costs = (cost(partial(getattr, task, "optimal_return")) for task in tasks)
    found.tenfold("`optimal_return` on a new layout, by area", *costs)


def _solve(task: Task) -> object:
    return task.optimal_return, task.optimal_error, task.optimal_value(task.evaluation_states())


def _policies(found: Findings, task: Task) -> None:
    found.time("`regret` of the uniform policy, once that is solved", once(lambda: task.regret))
    policy, states = task.optimal_policy(), task.evaluation_states()
    found.rate("States through the optimal policy", len(states) / best(lambda: policy(states), 1))
    rungs, seeker = list[Task](), GoalSeeking((80, 240))
    found.time(f"`policy_ladder({RUNGS})`", once(lambda: rungs.extend(task.policy_ladder(RUNGS))))
    found.time("Its expected returns", once(lambda: [rung.expected_return for rung in rungs]))
    ratio = best(partial(rungs[RUNGS // 2].policy, states)) / best(partial(seeker, states))
    found.at_most("A call of a rung's policy, over one of `GoalSeeking`", ratio, 3)


def by_command(found: Findings, seed: int) -> None:
    with TemporaryDirectory() as scratch:
        new_layout(seed).save(layout := Path(scratch, "layout.json"))
        found.time("`gym-walls show --optimal`", command("show", layout, "--optimal").seconds)
        study = "--ladder 3 --quantity return --evaluator wpdis --episode-length 500"
        found.time(
            f"`gym-walls run {study}`", command("run", "--task", layout, *study.split()).seconds
        )


def accuracy(found: Findings, seed: int) -> None:
    # The timed part has the errors under noise on s-shape, which are slow to solve.
    places = [*MAPS, *range(seed, seed + 3)]
    noisy = CACHE.results(_noisy_error, [(p, noise) for noise in NOISES for p in places[1:4]])
    exact = CACHE.results(_exact_figures, [(place,) for place in places])
    earned, unbeaten, errors = zip(*exact, strict=True)
    where = "no noise, worst of the 3 maps and 3 new layouts"
    found.at_least(
        f"States where the optimal policy earns its value, {where}", min(earned), 99, "%"
    )
    found.at_least(f"States where a search gains under 0.2%, {where}", min(unbeaten), 99, "%")
    found.figure(f"`optimal_error` over the range, {where}", max(errors), "%")
    worst = np.reshape(noisy, (len(NOISES), -1)).max(axis=1)
    where = f"worst of {places[1]}, {places[2]} and a new layout"
    for noise, error in zip(NOISES, worst, strict=True):
        found.at_most(
            f"`optimal_error` over the range, noise of {noise}°, {where}", error, 0.2, "%"
        )


def _task(place: str | int, noise: float = 0) -> Task:
    """A task on a map, or on the new layout with this seed."""
    if isinstance(place, str):
        return Task(place, heading_noise=noise)
    layout = generate_layout(place, slant=20, pillars=2, zones=3, negative_zones=place % 2)
    return Task(layout, heading_noise=noise)


def _noisy_error(place: str | int, noise: float) -> float:
    return _error(_task(place, noise))


def _exact_figures(place: str | int) -> tuple[float, float, float]:
    task = _task(place)
    return _share_earned(task), _share_unbeaten(task), _error(task)


def _error(task: Task) -> float:
    """``optimal_error`` in per cent of the value's range."""
    values = task.optimal_value(spread_over(task.layout, task.layout.free_space, 512))
    return 100 * task.optimal_error / float(np.ptp(values))


def _share_earned(task: Task) -> float:
    """The per cent of states from which plain rollouts come within 0.2% of the optimal value."""
    states = spread_over(task.layout, task.layout.free_space, 256)
    earned = Task(task.layout, policy=task.optimal_policy()).rollout_value(states, 2).values
    return 100 * float(np.isclose(earned, task.optimal_value(states), rtol=2e-3).mean())


def _share_unbeaten(task: Task) -> float:
    """The per cent of states from which a beam search comes no more than 0.2% above that value."""
    states = spread_over(task.layout, task.layout.free_space, 4_096)
    estimate, values = optimum_of(task.world, task.gamma).estimates[-1], task.optimal_value(states)
    searched = [beam_search(estimate, *pair) for pair in zip(states, values, strict=True)]
    return 100 * float(np.isclose(values, searched, rtol=2e-3).mean())
