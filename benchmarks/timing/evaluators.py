"""One fit of each registered evaluator, and the memory of a study on pictures."""

import sys
import time
from contextlib import suppress
from functools import partial
from importlib.metadata import entry_points
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from threadpoolctl import threadpool_limits

from gym_walls import Task
from gym_walls.evaluation.contracts import fit_all
from gym_walls.runner.execution.isolation import isolated
from gym_walls.runner.methods.discovery import ENTRY_POINT_GROUP
from gym_walls_baselines import TD

from .findings import Findings
from .layouts import new_layout
from .measures import cost, on_all_cores, repeated_cost

REGISTERED = {entry.name: entry for entry in entry_points(group=ENTRY_POINT_GROUP)}
# Training for longer takes no more memory.
PIXEL_STUDY = """
import sys
from gym_walls import Task, benchmark
from gym_walls_baselines import TD
task = Task("s-shape", observation="pixels")
table = benchmark([TD(updates=1000)], [task], 10, 100, 500, out=sys.argv[1], workers=2)
assert (table.status == "ok").all()
"""


def fits(found: Findings, seed: int) -> None:
    task = Task(new_layout(seed))
    small, usual = task.collect(100, 200), task.collect(100, 2000)
    on_all_cores(_fit, [(name, task, small) for name in REGISTERED])  # fills the compile caches
    with threadpool_limits(1), isolated(0):
        _fit("td", task, small)  # loads what every neural evaluator needs
        for name in REGISTERED:
            costs = [repeated_cost(partial(_fit, name, task, data)) for data in (small, usual)]
            found.tenfold(f"`{name}`, 100 × 200 steps", *costs)
            if name == "learned-model":
                found.expect("`learned-model`, one fit", costs[1].seconds, "s", most=5)


def _fit(name: str, task: Task, data: Any) -> None:
    fit_all(REGISTERED[name].load()(), [data], [0], task.layout)


def pixels(found: Findings, seed: int) -> None:
    with TemporaryDirectory() as folder:
        peak = _peak_of_all_processes([sys.executable, "-c", PIXEL_STUDY, folder])
    what = "A study of `TD`, 10 seeds × 100 × 500 steps on 2 workers: peak over all processes"
    found.at_most(what, peak / 1e9, 2, " GB")
    task = Task(new_layout(seed), observation="pixels")

    def fit(episodes: int) -> None:
        TD(updates=10, compile=False)(task.collect(episodes, 500), 0)

    fit(1)
    found.tenfold(
        "50,000 pictures, collected and fitted", *(cost(partial(fit, n)) for n in (100, 1000))
    )


def _peak_of_all_processes(command: list[str]) -> int:
    """The most resident bytes at once, over a command and its descendants, sampled every 20 ms."""
    process, peak = psutil.Popen(command), 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            family = [process, *process.children(recursive=True)]
            peak = max(peak, sum(member.memory_info().rss for member in family))
        time.sleep(0.02)
    if process.returncode:
        raise RuntimeError(f"the study failed with status {process.returncode}")
    return peak
