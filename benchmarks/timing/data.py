"""Collecting, saving and loading datasets."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from gym_walls import Dataset, Drift, Task

from .findings import Findings
from .layouts import new_layout
from .measures import command, repeated_cost, whole_process
from .released import RELEASE

WORLDS: dict[str, tuple[dict[str, Any], int]] = {  # with the length of an episode
    "positions": ({}, 2000),
    "both noises": ({"heading_noise": 20, "reward_noise": 5}, 500),
    "a smooth policy": ({"policy": Drift(45)}, 500),
    "rays": ({"observation": "rays"}, 500),
    "features": ({"observation": "features"}, 200),
    "pixels": ({"observation": "pixels"}, 200),
}
COLLECTING = """
from gym_walls import GoalSeeking, Task
task = Task("s-shape", policy={policy})
task.collect(1, 1)
"""


def long_episode(found: Findings, seed: int) -> None:
    long, usual = (f"task.collect({size}, seed={seed})" for size in ("1, 400_000", "200, 2000"))
    for name, policy in (("uniform", None), ("smooth", "GoalSeeking((300, 60))")):
        setup = COLLECTING.format(policy=policy)
        one, many = whole_process(long, setup), whole_process(usual, setup)
        what = f"One episode of 400,000 steps, {name} policy"
        if policy is None:
            before = whole_process(long, setup, released=True)
            found.beside(what, one.code_seconds, RELEASE, before.code_seconds)
        else:
            found.time(what, one.code_seconds)
        what += ", over 200 × 2,000"
        found.at_most(f"{what}: time", one.code_seconds / many.code_seconds, 10)
        found.at_most(f"{what}: memory", one.code_megabytes / many.code_megabytes, 1.5)


def datasets(found: Findings, seed: int) -> None:
    layout = new_layout(seed)
    with TemporaryDirectory() as folder:
        path = Path(folder, "data.npz")
        for name, (options, length) in WORLDS.items():
            task, costs = Task(layout, **options), []
            task.collect(1, 1)  # loads the compiled code
            for episodes in (100, 1000):
                collect = partial(task.collect, episodes, length)
                steps = collect, partial(collect().save, path), partial(Dataset.load, path)
                costs.append([repeated_cost(step) for step in steps])
            for step, *pair in zip(("collect", "save", "load"), *costs, strict=True):
                found.tenfold(f"`{step}`, {name}, 100 × {length:,} steps", *pair)

        layout.save(file := Path(folder, "layout.json"))
        for suffix, *flags in (["npz", "--observation=rays", "--heading-noise=20"], ["csv"]):
            line = "collect", file, "--out", path.with_suffix(f".{suffix}"), "--episode-length=500"
            pair = [command(*line, *flags, "--episodes", n).cost for n in (100, 1000)]
            shown = " ".join(["gym-walls collect", *flags])
            found.tenfold(f"`{shown}` to `.{suffix}`, 100 × 500 steps", *pair)
