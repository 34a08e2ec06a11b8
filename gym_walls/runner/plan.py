"""Which runs a study holds and how they are grouped. Both follow from the settings alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, islice, product
from typing import Any

from ..evaluation.contracts import assumes_world, is_privileged, is_stacked
from .methods.hyperparameters import with_values
from .methods.resolution import numbered
from .methods.sweeps import Method
from .settings import Settings


@dataclass(frozen=True)
class RunGroup:
    """Runs of one method on one task and data size, which differ only in their seeds."""

    task: str
    episodes: int
    episode_length: int
    method: Method
    label: str
    seeds: tuple[int, ...]
    runs: tuple[int, ...]
    tuning: bool = False
    trials: tuple[RunGroup, ...] = ()  # If there are any, the best of them gives the method.

    def split(self, size: int = 1) -> list[RunGroup]:
        return [
            replace(self, seeds=self.seeds[at : at + size], runs=self.runs[at : at + size])
            for at in range(0, len(self.runs), size)
        ]

    def tuned(self, errors: dict[int, float]) -> RunGroup:
        """With the setting that has the fewest trials without a score, and then the least error."""

        def rank(trial: RunGroup) -> tuple[int, float]:
            scores = [errors[run] for run in trial.runs if run in errors]
            return -len(scores), sum(scores)

        return replace(self, method=min(self.trials, key=rank).method)

    def records(self) -> Iterator[dict[str, Any]]:
        """What the table says of each run before its outcome is known."""
        for run, seed in zip(self.runs, self.seeds, strict=True):
            yield {
                "run": run,
                "task": self.task,
                "evaluator": self.method.name,
                "label": self.label,
                "method": self.method.label,
                "parameters": self.method.parameters,
                "seed": seed,
                "episodes": self.episodes,
                "episode_length": self.episode_length,
                "stack_size": len(self.runs),
                "privileged": is_privileged(self.method.evaluator),
                "assumes_world": assumes_world(self.method.evaluator),
                "tuning": self.tuning,
            }


def make_plan(settings: Settings) -> list[RunGroup]:
    """A group for each job, large ones first so that the small fill the gaps at the end."""
    families: dict[object, list[Method]] = defaultdict(list)
    for method in settings.methods:
        families[method.family if settings.tuning_seeds and method.swept else method].append(method)
    labels = numbered(_label(family[0], settings) for family in families.values())
    places = list(product(settings.tasks, settings.episodes, settings.episode_lengths))
    reported, tried = count(), count(len(places) * len(families) * len(settings.seeds))
    plan, seeds = list[RunGroup](), settings.tuning_seeds
    for place, (label, family) in product(places, zip(labels, families.values(), strict=True)):
        trials = tuple(
            RunGroup(*place, method, method.label, seeds, tuple(islice(tried, len(seeds))), True)
            for method in family
            if seeds and method.swept
        )
        method = replace(family[0], label="", parameters=_fixed(family[0])) if trials else family[0]
        runs = tuple(islice(reported, len(settings.seeds)))
        plan += *trials, RunGroup(*place, method, label, settings.seeds, runs, trials=trials)
    parts = (g.split(settings.stack_size if is_stacked(g.method.evaluator) else 1) for g in plan)
    return sorted((group for part in parts for group in part), key=lambda group: -len(group.runs))


def _label(method: Method, settings: Settings) -> str:
    tuned = with_values(method.name, _fixed(method), f"{' and '.join(method.swept)} tuned")
    return tuned if settings.tuning_seeds and method.swept else method.label


def _fixed(method: Method) -> dict[str, Any]:
    return {name: value for name, value in method.parameters.items() if name not in method.swept}
