"""Data, scores, evaluators and whole studies."""

from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from gym_walls import Dataset, Task, generate_layout
from gym_walls.arrays import Floats, States
from gym_walls.evaluation.contracts import layout_argument
from gym_walls.study.report import write_report

from .measures import Findings, best, in_new_process, once

STUDY_IMPORTS = """
import gym_walls.oracle.oracle
from gym_walls import benchmark
def nothing(data, seed):
    return lambda states: 0 * states[:, 0]
"""


def data(found: Findings, seed: int) -> None:
    task = Task(generate_layout(seed))
    with TemporaryDirectory() as folder:
        path = Path(folder, "data.npz")
        for episodes, length in ((10, 100), (100, 2000), (1000, 2000)):
            dataset, size = task.collect(episodes, length), f"{episodes:,} × {length:,} steps"
            found.time(f"`collect`, {size}", best(partial(task.collect, episodes, length), 1))
            found.time(f"`save`, {size}", best(partial(dataset.save, path), 1))
            found.time(f"`load`, {size}", best(partial(Dataset.load, path), 1))
    found.tenfold("data (to 2 million steps)", *(partial(task.collect, n) for n in (100, 1000)))
    found.time("`score`, once the truth is known", best(lambda: task.score(_zeros)))


def evaluators(found: Findings, seed: int) -> None:
    task = Task(generate_layout(seed))
    small, usual = task.collect(100, 200), task.collect(100, 2000)
    for entry in entry_points(group="gym_walls.evaluators"):
        evaluator = entry.load()()
        fit = partial(evaluator, seed=0, **layout_argument(evaluator, task.layout))
        with threadpool_limits(1):
            fit(small)  # may compile
            tenth, whole = once(partial(fit, small)), once(partial(fit, usual))
        found.time(f"`{entry.name}`, 100 × 200 steps", tenth)
        found.time(f"`{entry.name}`, 100 × 2,000 steps", whole)
        if entry.name == "learned-model":
            found.at_most("`learned-model`, one fit on one core", whole, 5, " s")


def study(found: Findings, seed: int) -> None:
    del seed  # the target names the three maps
    with TemporaryDirectory() as folder:
        run = f"benchmark([nothing], seeds=20, out={folder!r}, report=False)"
        seconds, _ = in_new_process(STUDY_IMPORTS, run)
        what = "A study of 3 maps × 20 seeds, a run, with the truth and starting workers"
        found.at_most(what, seconds / 60, 0.1, " s")
        found.time("That study, with an evaluator that does nothing, after imports", seconds)
        found.time("Its report", once(partial(write_report, Path(folder))))


def _zeros(states: States) -> Floats:
    return np.zeros(len(states))
