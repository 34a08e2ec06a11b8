"""One task for each map, so that its true values are solved once in a process."""

from collections.abc import Iterable
from functools import cache

from gym_walls.evaluation.task import Task


@cache
def task_named(name: str, gamma: float | None = None) -> Task:
    return Task(name) if gamma is None else Task(name, gamma)


def tasks_named(names: Iterable[str]) -> dict[str, Task]:
    return {name: task_named(name) for name in names}
