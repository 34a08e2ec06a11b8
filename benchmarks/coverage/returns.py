"""How often the off-policy estimators' intervals contain the true return."""

from typing import Any, NamedTuple

import pandas as pd

from gym_walls import GoalSeeking, Task

from ..scale import Scale, named

MAP, GOAL, STRENGTH = "two-room", (160, 135), 2
RUNS = {("pdis", "wpdis"): 100, ("wdr",): 20}  # wdr trains networks


class Case(NamedTuple):
    gamma: float
    episodes: int
    episode_length: int
    behavior: Any


CASES = (Case(0.9, 500, 100, None), Case(0.9, 500, 100, "uniform"), Case(0.99, 100, 500, "uniform"))


def run(scale: Scale) -> dict[Case, pd.DataFrame]:
    """For each case, each estimator's ``runs``, how many ``covered``, and their ``width``."""
    tasks = {case.gamma: Task(MAP, case.gamma, GoalSeeking(GOAL, STRENGTH)) for case in CASES}
    counts = {}
    for case in CASES[1:2] if scale.quick else CASES:
        table = pd.concat(
            scale.run(
                f"returns-{names[0]}",
                named(names),
                {MAP: tasks[case.gamma]},
                seeds=scale.seeds if scale.quick else seeds,
                episodes=case.episodes,
                episode_length=case.episode_length,
                behavior=case.behavior,
                quantity="return",
            ).table
            for names, seeds in RUNS.items()
        )
        widths = table["interval_width"] / tasks[case.gamma].expected_return
        runs = table.assign(held=table["covered"].eq(1), width=widths).groupby("label", sort=False)
        counts[case] = runs.agg(
            covered=("held", "sum"), runs=("held", "count"), width=("width", "median")
        )
    return counts
