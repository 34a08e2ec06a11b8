"""All that decides a study's numbers, but code: checked, and described for comparison."""

import json
import platform
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from itertools import islice
from os import PathLike
from typing import Any

from ..checks import whole_number
from ..data.collection import check_size
from ..evaluation.quantity import Quantity
from ..evaluation.task import Task
from ..world.layouts.layout import Layout
from ..world.policies import Uniform
from ..world.world import WorldOptions
from .execution.pickling import digest
from .methods.hyperparameters import Cell, as_cell, hyperparameters, with_values
from .methods.resolution import numbered
from .methods.sweeps import Method

FIRST_TUNING_SEED = 1000
MAX_RUNS = 1_000_000
_SCORING_PACKAGES = ("gym-walls", "numpy", "scipy", "shapely", "numba", "torch")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """``benchmark``'s arguments, less those that only say where the work is done and kept."""

    quantity: Quantity
    methods: list[Method]
    tasks: dict[str, Task]
    seeds: tuple[int, ...]
    tuning_seeds: tuple[int, ...]
    episodes: tuple[int, ...]
    episode_lengths: tuple[int, ...]
    behavior: Any
    weighting: Any
    stack_size: int

    def __post_init__(self) -> None:
        if shared := sorted(set(self.seeds) & set(self.tuning_seeds)):
            raise ValueError(f"seeds and tuning_seeds must not overlap, but both have {shared[0]}")
        if self.tuning_seeds and not any(method.swept for method in self.methods):
            raise ValueError("tuning_seeds choose among a sweep's settings, and nothing is swept")
        sizes = len(self.episodes) * len(self.episode_lengths)
        seeds = len(self.seeds) + len(self.tuning_seeds)
        if (runs := len(self.methods) * len(self.tasks) * sizes * seeds) > MAX_RUNS:
            raise ValueError(f"a study holds at most {MAX_RUNS:,} runs, and this has {runs:,}")
        for task in self.tasks.values():
            check_size(task.world, max(self.episodes), max(self.episode_lengths), task.policy)

    def header(self) -> dict[str, Any]:
        """What a study's folder records of these settings, as JSON."""
        versions = {"python": platform.python_version()}
        for package in (*_SCORING_PACKAGES, "gymnasium", "pandas"):
            with suppress(PackageNotFoundError):
                versions[package] = version(package)
        settings = {
            "evaluators": {
                method.label: {k: as_cell(v) for k, v in hyperparameters(method.evaluator).items()}
                for method in self.methods
            },
            "tasks": {
                label: {"layout": digest(task.layout.to_json().encode()), **_traits(task)}
                for label, task in self.tasks.items()
            },
            "seeds": self.seeds,
            "tuning_seeds": self.tuning_seeds,
            "episodes": self.episodes,
            "episode_length": self.episode_lengths,
            "behavior": _describe_policy(self.behavior),
            "weighting": _describe_policy(self.weighting),
            "stack_size": self.stack_size,
        }
        return {
            "settings": settings,
            "versions": versions,
            "quantity": self.quantity.name,
            "revisions": {metric.name: metric.revision for metric in self.quantity.metrics},
            "parameters": list(dict.fromkeys(name for m in self.methods for name in m.parameters)),
        }


def whole_numbers(name: str, values: Any, least: int) -> tuple[int, ...]:
    """One number or several, with none repeated: a repeat would count twice in every mean."""
    several = isinstance(values, Iterable) and not isinstance(values, str)
    listed = list(islice(values, MAX_RUNS + 1)) if several else [values]
    if len(listed) > MAX_RUNS:
        raise ValueError(f"too many {name}: a study holds at most {MAX_RUNS:,} runs")
    numbers = tuple(whole_number(name, value, least) for value in listed)
    if not numbers:
        raise ValueError(f"{name} is empty")
    if len(set(numbers)) < len(numbers):
        raise ValueError(f"{name} has {Counter(numbers).most_common(1)[0][0]} more than once")
    if max(numbers) >= 2**63:
        raise ValueError(f"{name} must be below 2**63, got {max(numbers)}")
    return numbers


def resolve_seeds(name: str, seeds: Any, first: int = 0) -> tuple[int, ...]:
    """The seeds listed, or that many from ``first`` up. Only tuning seeds may be None."""
    if seeds is None and first:
        return ()
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        seeds = range(first, first + whole_number(name, seeds, 1))
    return whole_numbers(name, seeds, 0)


def resolve_tasks(tasks: Any, world: WorldOptions) -> dict[str, Task]:
    """Tasks by label, which has the world's options and whatever else tells namesakes apart."""
    if unknown := world.keys() - WorldOptions.__annotations__:
        raise TypeError(f"benchmark() got an unexpected keyword argument {min(unknown)!r}")
    tasks = [tasks] if isinstance(tasks, str | PathLike | Layout | Task) else tasks
    given = list(tasks.values() if isinstance(tasks, dict) else tasks)
    if not given:
        raise ValueError("there are no tasks to run")
    if world and any(isinstance(task, Task) for task in given):
        raise ValueError(f"a Task has a world of its own: give {min(world)} to Task instead")
    ready = [task if isinstance(task, Task) else Task(task, **world) for task in given]
    labels = tasks if isinstance(tasks, dict) else [_task_label(task, ready) for task in ready]
    return dict(zip(numbered(map(str, labels)), ready, strict=True))


def describe_world(task: Task) -> dict[str, Cell]:
    return {name: as_cell(value) for name, value in task.world.options.items()}


def changes(stored: dict[str, Any], present: dict[str, Any]) -> list[str]:
    """Why a study with the ``present`` header may not continue the ``stored`` one."""
    shared = [p for p in _SCORING_PACKAGES if p in stored["versions"] and p in present["versions"]]
    before, now = (
        header["settings"]
        | {key: header[key] for key in ("quantity", "revisions")}
        | {package: header["versions"][package] for package in shared}
        for header in (stored, present)
    )
    return list(_differences(before, now))


def _differences(before: Any, now: Any, *path: str) -> Iterator[str]:
    if not (isinstance(before, dict) and isinstance(now, dict)):
        if (then := json.dumps(before)) != json.dumps(now):
            yield f"{' > '.join(path)} was {then} and is {json.dumps(now)}"
    elif list(before) != list(now):
        yield f"{' > '.join(path)} had {list(before)} and has {list(now)}"
    else:
        for key in before:
            yield from _differences(before[key], now[key], *path, key)


def _task_label(task: Task, everyone: list[Task]) -> str:
    namesakes = [_traits(other) for other in everyone if other.name == task.name]
    differing = {k: v for k, v in _traits(task).items() if any(t.get(k) != v for t in namesakes)}
    return with_values(task.name, differing | describe_world(task))


def _traits(task: Task) -> dict[str, Cell]:
    return {"gamma": task.gamma, "policy": _describe_policy(task.policy), **describe_world(task)}


def _describe_policy(policy: Any) -> Cell:
    return "uniform" if isinstance(policy, Uniform) else as_cell(policy)
