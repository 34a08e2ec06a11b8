"""Worker processes: their time limit, their children and where they may be started."""

import dataclasses
import os
import subprocess
import sys
import time
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import psutil
import pytest

pytestmark = pytest.mark.filterwarnings("ignore::gym_walls.runner.benchmark.UnscoredRuns")


@dataclasses.dataclass
class Hangs:
    """Starts a child that would outlive it, and hangs on seed 1."""

    log: Path

    def __call__(self, data, seed):
        raise NotImplementedError

    def fit_many(self, datasets, seeds):
        with self.log.open("a") as log:
            print(subprocess.Popen(["sleep", "600"]).pid, file=log)
        if 1 in seeds:
            time.sleep(600)
        return [lambda states: np.zeros(len(states))] * len(seeds)


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_time_limit_costs_only_the_run_that_hangs_and_no_child_is_left(quick, tmp_path):
    table = quick([Hangs(tmp_path / "children")], seeds=2, workers=1, timeout=2)
    assert table.cause.tolist() == ["", "it passed the time limit of 2 s"]
    children = np.loadtxt(tmp_path / "children", int).tolist()
    assert len(children) == 3
    deadline = time.monotonic() + 30
    while any(map(is_running, children)):
        assert time.monotonic() < deadline
        time.sleep(0.01)


POOLS = """
import sys
sys.modules["psutil"] = None
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
import gym_walls

def square(x):
    return x * x

def pooled(data, seed):
    with ProcessPoolExecutor(1) as pool:
        raise gym_walls.UnsupportedData(sum(pool.map(square, [1, 2])))

def loaded(data, seed):
    from torch.utils.data import DataLoader
    raise gym_walls.UnsupportedData(sum(int(x) for x in DataLoader([2, 3], num_workers=1)))

def study(workers):
    task = gym_walls.Task(gym_walls.Layout.from_grid("..G"), 0.5)
    evaluators = [globals()[name] for name in sys.argv[1:]]
    print(*gym_walls.benchmark(evaluators, task, 1, 1, 1, workers=workers).cause, flush=True)

if __name__ == "__main__":
    study(1)
    del sys.argv[2:]
    study(0)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.map(study, [1])
"""


def test_pools_inside_and_around_a_study_need_neither_psutil_nor_pgrep(tmp_path):
    (tmp_path / "pools.py").write_text(POOLS)
    evaluators = ["pooled", "loaded"] if find_spec("torch") else ["pooled"]
    command, environment = [sys.executable, "pools.py", *evaluators], os.environ | {"PATH": ""}
    printed = subprocess.check_output(command, cwd=tmp_path, env=environment, timeout=600)
    assert printed.split() == [b"5"] * (len(evaluators) + 2)
