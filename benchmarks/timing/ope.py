"""Fitted Q evaluation beside d3rlpy's. Only the times need an idle machine, so they are apart."""

import json
import subprocess
from collections.abc import Sequence
from functools import cache
from time import process_time
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from gym_walls import GoalSeeking, Task
from gym_walls.evaluation.contracts import fit_all
from gym_walls.runner.execution.isolation import isolated
from gym_walls_baselines import FQE, LSTD, TD, BalancedLSTD

from ..options import REPOSITORY
from .findings import Findings
from .measures import CACHE, OPE_PEERS

EXAMPLE = REPOSITORY / "examples" / "d3rlpy_fqe.py"
PEER, SEEDS = "d3rlpy's FQE", range(5)
DEFAULT, SHORTER = "`fqe`", "`fqe`, 5,000 updates"
METHODS = {
    DEFAULT: FQE(),
    SHORTER: FQE(updates=5000, compile=True),
    "`td`": TD(),
    "`lstd`": LSTD(),
    "`balanced-lstd`": BalancedLSTD(),
}


@cache
def _task() -> Task:
    return Task("two-room", 0.9, GoalSeeking((160, 135), 2))


def trial(method: Any, seeds: Sequence[int]) -> tuple[float, float]:
    """The mean MSVE, and the CPU seconds of fitting for each run on one thread."""
    datasets = [_task().collect(100, 500, seed, behavior="uniform") for seed in seeds]
    with threadpool_limits(1), isolated(0):
        start = process_time()
        fits = fit_all(method, datasets, seeds, None)
        seconds = process_time() - start
    return float(np.mean([_task().score(fit).msve for fit in fits])), seconds / len(seeds)


def times(found: Findings, seed: int) -> None:
    del seed  # the task is fixed
    _, theirs = _peer_trial(SEEDS[0])
    FQE(updates=1, compile=True)(_task().collect(1), 0)  # compiles
    for name in (DEFAULT, SHORTER):
        found.beside(name, trial(METHODS[name], SEEDS[:1])[1], PEER, theirs, 10)


def errors(found: Findings, seed: int) -> None:
    del seed
    recipe = EXAMPLE.read_text(), (REPOSITORY / "benchmarks/peers/ope-requirements.txt").read_text()
    theirs = np.mean(CACHE.results(_peer_error, [(seed, recipe) for seed in SEEDS]))
    ours = dict(zip(METHODS, CACHE.results(_error, [(name,) for name in METHODS]), strict=True))
    for name, error in {**ours, PEER: theirs}.items():
        found.figure(f"{name}: MSVE", error)
    for name, most in ((DEFAULT, 0.5), (SHORTER, 1)):
        found.at_most(f"{name}: MSVE over d3rlpy's", ours[name] / theirs, most)


def _error(name: str) -> float:
    return trial(METHODS[name], SEEDS)[0]


def _peer_error(seed: int, recipe: object) -> float:
    del recipe  # It only makes a stored result stale when the peer's code changes.
    return _peer_trial(seed)[0]


def _peer_trial(seed: int) -> tuple[float, float]:
    line = [str(OPE_PEERS), "-m", "benchmarks.peers.d3rlpy_trial", str(seed)]
    printed = subprocess.run(line, cwd=REPOSITORY, stdout=subprocess.PIPE, text=True, check=True)
    error, seconds = json.loads(printed.stdout.splitlines()[-1])
    return error, seconds
