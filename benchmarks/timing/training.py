"""The cost of a TD update with the paper's network: a plain torch loop, and our trainer."""

import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import torch
from torch.nn import Linear, Sequential, Tanh

from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.task import Task
from gym_walls_baselines.neural.td import TD

from .measures import once

STACKS = (1, 20, 60)
PLAIN_UPDATES = 2000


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


def measure(updates: int = 40_000) -> dict[str, float]:
    """Microseconds per update and run (``_us``), and the one-off costs of compiling (``_seconds``).

    The trainer's times are of whole fits on one thread, with scaling and sampling. Compilation is
    timed in a fresh process with an empty disk cache, and in another that finds the cache filled.
    """
    task = Task("s-shape")
    datasets = [task.collect(seed=seed) for seed in range(max(STACKS))]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    plain_td(datasets[0], 10)
    plain = min(once(partial(plain_td, datasets[0], PLAIN_UPDATES)) for _ in range(3))
    torch.set_num_threads(threads)
    figures = {"plain_torch_us": 1e6 * plain / PLAIN_UPDATES}

    def per_update(td: TD, runs: int) -> float:
        seconds = once(partial(td.fit_many, datasets[:runs], range(runs)))
        return 1e6 * seconds / (runs * td.updates)

    for runs in STACKS:
        per_update(TD(updates=1, compile=True), runs)  # compiles
        figures[f"td_{runs}_us"] = per_update(TD(updates=updates, compile=True), runs)
    figures["td_20_uncompiled_us"] = per_update(TD(updates=PLAIN_UPDATES, compile=False), 20)
    with tempfile.TemporaryDirectory() as cache:
        for name in ("compile_seconds", "cached_compile_seconds"):
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                figures[name] = fresh.submit(_first_fit_seconds, cache).result()
    return figures


def _first_fit_seconds(cache: str) -> float:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
    data = Task("s-shape").collect(episodes=1)
    return once(partial(TD(updates=1, compile=True).fit_many, [data] * 20, range(20)))
