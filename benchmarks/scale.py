"""The size of a page's studies, and running methods at that size."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd

from gym_walls.evaluation.task import Task
from gym_walls.runner.methods.discovery import load_evaluator
from gym_walls.runner.methods.hyperparameters import configure, hyperparameters
from gym_walls.study.results import Study
from gym_walls.study.statistics import Ratio, paired_ratio

from .cache import Cache

FULL = 2000  # steps in an episode


@dataclass(frozen=True)
class Scale:
    """How large a study is, where it trains, and where it is kept."""

    cache: Cache
    quick: bool = False
    device: str = "cpu"
    seeds: range = range(20)
    episodes: int = 100

    @staticmethod
    def of(cache: Cache, quick: bool, device: str = "cpu", seeds: range = range(20)) -> "Scale":
        full = Scale(cache, quick, device, seeds)
        return replace(full, seeds=seeds[:2], episodes=4) if quick else full

    def resize(self, method: Any) -> Any:
        """An evaluator or embedding, or an evaluator's name, at this scale and on this device."""
        method = in_every_stage(method, "device", lambda _: self.device)
        return in_every_stage(method, "updates", lambda n: n // 8000 if self.quick else n)

    def run(
        self,
        name: str,
        methods: Mapping[str, Any],
        tasks: Mapping[str, Task],
        **settings: Any,
    ) -> Study:
        """The study of ``methods``, which are given at full size, by label.

        ``settings`` are ``benchmark``'s, and override this scale's.
        """
        sizes = {"seeds": self.seeds, "episodes": self.episodes, "episode_length": FULL}
        resized = {label: self.resize(method) for label, method in methods.items()}
        return self.cache.study(name, resized, tasks, device=self.device, **sizes | settings)


def in_every_stage(method: Any, parameter: str, change: Callable[[Any], Any]) -> Any:
    """A method, or its name, with ``parameter`` changed in it and in its embedding."""
    method = configure(load_evaluator(method) if isinstance(method, str) else method, {})
    values = hyperparameters(method)
    names = [name for name in values if name.rpartition(".")[2] == parameter]
    return configure(method, {name: change(values[name]) for name in names})


def named(evaluators: Iterable[str]) -> dict[str, Any]:
    return {name: name for name in evaluators}


def ratio_between(errors: pd.DataFrame, first: str, second: str) -> Ratio | None:
    """Two columns of seeds × labels compared; None if either lost a run, which may flatter it."""
    lost = errors[[first, second]].isna().any(axis=None)
    return None if lost else paired_ratio(errors[first], errors[second])
