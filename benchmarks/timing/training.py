"""TD with the paper's network: our trainer, a plain torch loop, JAX and the release."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import torch
from torch.nn import Linear, Sequential, Tanh

from gym_walls import Dataset, Task
from gym_walls_baselines import TD

from ..options import REPOSITORY
from .findings import Findings
from .measures import PEERS, Timed, once, whole_process
from .released import RELEASE

MANY, MOST, FEW_UPDATES = 20, 60, 2000
JAX, PLAIN = "JAX, jitted and vmapped", "a plain torch loop"
FIT = """
from gym_walls import Dataset
from gym_walls_baselines import TD
TD().fit_many([Dataset.load(path) for path in {paths}], range({runs}))
"""
JAX_FIT = """
import runpy
fit = runpy.run_path({script!r})["fitting"]({paths}, {updates}, {rows_last})
fit()
"""
SWEEP = """
from gym_walls import Dataset
from gym_walls_baselines import TDRC
for regularization in (0.5, 2, 10, 30.0):
    TDRC(regularization=regularization, updates=1, compile=True)(Dataset.load({path!r}), 0)
"""


def whole_processes(found: Findings, seed: int) -> None:
    with TemporaryDirectory() as scratch:
        paths = _saved_datasets(Path(scratch), seed, MANY)

        def fit(runs: int, released: bool = False) -> float:
            code, caches = FIT.format(paths=paths[:runs], runs=runs), Path(scratch, str(released))
            return whole_process(code, caches=caches, released=released, one_core=True).seconds

        jax = min(timed.seconds for timed in _jax(paths[:1], TD.updates))
        for state, least in (("cold", 0.5), ("warm", 1)):
            what, ours = f"One `TD()` fit, {state}", fit(1)
            found.beside(what, ours, JAX, jax, least, key=f"fit-{state}")
            found.beside(what, ours, RELEASE, fit(1, released=True))
        jax = min(timed.seconds for timed in _jax(paths, TD.updates))
        found.beside(f"{MANY} fits, warm", fit(MANY), JAX, jax, 2, key="twenty-fits")


def td_updates(found: Findings, seed: int) -> None:
    torch.set_num_threads(1)
    with TemporaryDirectory() as scratch:
        paths = _saved_datasets(Path(scratch), seed, MOST)
        datasets = [Dataset.load(path) for path in paths]
        whole_process(SWEEP.format(path=paths[0]), caches=Path(scratch))
        programs = len(list(Path(scratch, "torch", "gym-walls").glob("*.pt")))
        found.at_most("Compilations for four values of TDRC's `regularization`", programs, 1, "")
        jax = min(t.code_seconds for t in _jax(paths, FEW_UPDATES, "fit()")) / (MOST * FEW_UPDATES)
    plain = min(once(partial(plain_td, datasets[0], FEW_UPDATES)) for _ in range(2)) / FEW_UPDATES

    def per_update(td: TD, runs: int) -> float:
        return once(partial(td.fit_many, datasets[:runs], range(runs))) / (runs * td.updates)

    per_update(TD(updates=1, compile=True), 1)  # compiles
    ours = per_update(TD(), MOST)
    found.beside(f"A stack of {MOST}", ours, JAX, jax, 2)
    found.beside(f"A stack of {MOST}", ours, PLAIN, plain, 50, key="updates")
    found.beside(f"A stack of {MANY}", per_update(TD(), MANY), PLAIN, plain, 15)
    found.beside("A single run", per_update(TD(), 1), PLAIN, plain)
    uncompiled = per_update(TD(updates=FEW_UPDATES, compile=False), MANY)
    found.beside(f"A stack of {MANY}, uncompiled", uncompiled, PLAIN, plain)


def plain_td(data: Dataset, updates: int) -> None:
    """TD as most people would write it, for one seed."""
    network = Sequential(
        *(Linear(2, 20), Tanh(), Linear(20, 20), Tanh(), Linear(20, 20), Tanh(), Linear(20, 2)),
        *(Linear(2, 30), Tanh(), Linear(30, 30), Tanh(), Linear(30, 1)),
    )
    optimizer = torch.optim.Adam(network.parameters(), lr=1e-3)
    mean, spread = data.states.mean(axis=0), data.states.std(axis=0)
    states = torch.tensor((data.states - mean) / spread)
    next_states = torch.tensor((data.next_states - mean) / spread)
    rewards = torch.tensor(data.rewards, dtype=torch.float32)
    for _ in range(updates):
        rows = torch.randint(len(data), (32,))
        with torch.no_grad():
            target = rewards[rows] + data.gamma * network(next_states[rows]).squeeze(1)
        loss = torch.nn.functional.mse_loss(network(states[rows]).squeeze(1), target)
        optimizer.zero_grad()
        loss.backward()  # type: ignore[no-untyped-call]
        optimizer.step()


def _saved_datasets(folder: Path, seed: int, count: int) -> list[str]:
    task, paths = Task("s-shape"), [str(folder / f"{run}.npz") for run in range(count)]
    for run, path in enumerate(paths):
        task.collect(seed=seed + run).save(path)
    return paths


def _jax(paths: list[str], updates: int, then: str = "") -> list[Timed]:
    """A process on one core for each layout of a minibatch. It fits once, before ``then``."""
    job = {"script": str(REPOSITORY / "benchmarks/peers/jax_td.py"), "paths": paths}
    fits = (JAX_FIT.format(**job, updates=updates, rows_last=last) for last in (False, True))
    return [whole_process(then, fit, python=PEERS, one_core=True) for fit in fits]
