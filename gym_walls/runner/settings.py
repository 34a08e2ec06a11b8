"""All that decides a study's numbers: checked, and described so that a change is noticed."""

import json
import platform
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from itertools import islice
from os import PathLike
from typing import Any

from ..checks import whole_number
from ..evaluation.quantity import Quantity
from ..evaluation.task import Task
from ..world.layouts.layout import Layout
from ..world.policies import Uniform
from .fingerprint import fingerprint
from .methods.hyperparameters import as_cell, hyperparameters, with_values
from .methods.resolution import Method, numbered

FIRST_TUNING_SEED = 1000
MAX_RUNS = 1_000_000
_PACKAGES = ("gym-walls", "numpy", "scipy", "shapely", "numba", "torch", "gymnasium", "pandas")
# A new version of these cannot change a score.
_HARMLESS = ("python", "gymnasium", "pandas")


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

    def describe(self) -> dict[str, Any]:
        """The settings as JSON. Code and captured values enter through their fingerprints."""
        return {
            "evaluators": {method.label: _describe_method(method) for method in self.methods},
            "tasks": {
                label: {
                    "layout": fingerprint(task.layout.to_json()),
                    "gamma": task.gamma,
                    "policy": _describe_policy(task.policy),
                }
                for label, task in self.tasks.items()
            },
            "seeds": list(self.seeds),
            "tuning_seeds": list(self.tuning_seeds),
            "episodes": list(self.episodes),
            "episode_length": list(self.episode_lengths),
            "behavior": _describe_policy(self.behavior),
            "weighting": _describe_policy(self.weighting),
            "stack_size": self.stack_size,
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
    repeated, times = Counter(numbers).most_common(1)[0]
    if times > 1:
        raise ValueError(f"{name} has {repeated} more than once")
    return numbers


def resolve_seeds(name: str, seeds: Any, first: int = 0) -> tuple[int, ...]:
    """The seeds listed, or that many from ``first`` up."""
    if isinstance(seeds, str) or not isinstance(seeds, Iterable):
        seeds = range(first, first + whole_number(name, seeds, 1))
    listed = whole_numbers(name, seeds, 0)
    if max(listed) >= 2**63:
        raise ValueError(f"{name} must be below 2**63, got {max(listed)}")
    return listed


def resolve_tasks(tasks: Any) -> dict[str, Task]:
    """Tasks by label. Those that share a name are told apart by their discounts and policies."""
    if isinstance(tasks, str | PathLike | Layout | Task):
        tasks = [tasks]
    if isinstance(tasks, dict):
        resolved = [_as_task(task) for task in tasks.values()]
        labels = [str(label) for label in tasks]
    else:
        resolved = [_as_task(task) for task in tasks]
        labels = [_task_label(task, resolved) for task in resolved]
    if not resolved:
        raise ValueError("there are no tasks to run")
    return dict(zip(numbered(labels), resolved, strict=True))


def package_versions() -> dict[str, str]:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        try:
            versions[package] = version(package)
        except PackageNotFoundError:
            continue
    return versions


def changes(stored: dict[str, Any], present: dict[str, Any]) -> list[str]:
    """Why a study with the ``present`` header may not continue the ``stored`` one."""
    before, now = stored["versions"], present["versions"]
    upgrades = [
        f"{package} was {before[package]} and is {now[package]}"
        for package in before
        if package in now and package not in _HARMLESS and before[package] != now[package]
    ]
    return [*_differences(stored["settings"], present["settings"], ()), *upgrades]


def _differences(before: Any, now: Any, path: tuple[str, ...]) -> Iterator[str]:
    if json.dumps(before) == json.dumps(now):
        return
    place = " > ".join(path)
    if not (isinstance(before, dict) and isinstance(now, dict)):
        if path[-1] in ("fingerprint", "layout"):
            what = "layout" if path[-1] == "layout" else "code or values"
            yield f"the {what} of {' > '.join(path[:-1])} changed"
        else:
            yield f"{place} was {before} and is {now}"
    elif list(before) != list(now):
        yield f"{place} were {list(before)} and are {list(now)}"
    else:
        found = {key: list(_differences(before[key], now[key], (*path, key))) for key in before}
        vague = found.pop("fingerprint", [])
        yield from [line for lines in found.values() for line in lines] or vague


def _as_task(task: Any) -> Task:
    return task if isinstance(task, Task) else Task(task)


def _task_label(task: Task, everyone: list[Task]) -> str:
    namesakes = [_traits(other) for other in everyone if other.name == task.name]
    differing = {
        trait: value
        for trait, value in _traits(task).items()
        if any(other[trait] != value for other in namesakes)
    }
    return with_values(task.name, differing)


def _traits(task: Task) -> dict[str, Any]:
    return {
        "gamma": task.gamma,
        "policy": "uniform" if isinstance(task.policy, Uniform) else as_cell(task.policy),
    }


def _describe_method(method: Method) -> dict[str, Any]:
    values = {name: as_cell(value) for name, value in hyperparameters(method.evaluator).items()}
    return {
        "hyperparameters": values,
        "swept": list(method.swept),
        "fingerprint": fingerprint(method.evaluator),
    }


def _describe_policy(policy: Any) -> Any:
    if isinstance(policy, Uniform):
        return None
    if policy is None or isinstance(policy, str):
        return policy
    return {"name": as_cell(policy), "fingerprint": fingerprint(policy)}
