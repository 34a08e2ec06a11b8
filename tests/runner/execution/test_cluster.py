"""A real Dask scheduler and two workers on loopback."""

import importlib.util
import os
import signal
import threading
import time

import pandas as pd
import pytest

distributed = pytest.importorskip("distributed")

EVALUATOR = """
import functools, os, pathlib, time
import numpy as np
import only_on_the_client

@functools.cache
def level(seed):
    return only_on_the_client.shift(seed) + np.random.rand()

def mine(data, seed):
    folder = pathlib.Path({folder!r})
    if seed == 3 and not (folder / "go on").exists():
        (folder / f"held by {{os.getppid()}}").touch()
        while not (folder / "go on").exists():
            time.sleep(0.02)
    if seed == 5:
        os._exit(9)
    value = data.rewards.mean() + level(seed)
    return lambda states: np.full(len(states), value)
"""


@pytest.mark.filterwarnings("ignore::gym_walls.runner.benchmark.UnscoredRuns")
def test_a_cluster_gives_the_local_table_though_a_worker_is_killed(quick, tmp_path, monkeypatch):
    (tmp_path / "only_on_the_client.py").write_text("def shift(seed): return seed / 2")
    (tmp_path / "clustered.py").write_text(EVALUATOR.format(folder=str(tmp_path)))
    study = {"evaluators": [f"{tmp_path / 'clustered.py'}:mine"], "seeds": 8}
    loopback = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0}
    with (
        distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        workers, killed = set(client.run(os.getpid).values()), []
        monkeypatch.syspath_prepend(tmp_path)
        assert not any(client.run(importlib.util.find_spec, "only_on_the_client").values())

        def kill_the_worker_of_seed_3():
            while not (held := list(tmp_path.glob("held by *"))):
                time.sleep(0.02)
            killed.extend(workers & {int(held[0].name.split()[-1])})
            for worker in killed:
                os.kill(worker, signal.SIGKILL)
            (tmp_path / "go on").touch()

        threading.Thread(target=kill_the_worker_of_seed_3, daemon=True).start()
        remote = quick(**study, workers=None, cluster=cluster.scheduler_address)
        again = quick(**study | {"seeds": 2}, workers=None, cluster=client)
        assert client.status == "running"
    assert len(killed) == 1
    assert remote.status.tolist() == ["ok"] * 5 + ["failed"] + ["ok"] * 2
    assert again.msve.tolist() == remote.msve[:2].tolist()
    local = quick(**study, workers=1)
    times = ["fit_seconds", "predict_seconds"]
    pd.testing.assert_frame_equal(remote.drop(columns=times), local.drop(columns=times))
