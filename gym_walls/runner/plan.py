"""Which runs a study holds and how they are stacked. Both follow from the settings alone."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import count, product
from typing import Any

from ..evaluation.contracts import assumes_world, is_privileged
from .execution.job import is_stacked
from .methods.hyperparameters import with_values
from .methods.resolution import Method, numbered
from .settings import Settings


@dataclass(frozen=True)
class Stack:
    """Runs of one method on one task and data size, which differ only in their seeds."""

    method: Method
    label: str
    task: str
    episodes: int
    episode_length: int
    seeds: tuple[int, ...]
    runs: tuple[int, ...]
    tuning: bool = False

    def split(self, size: int = 1) -> list[Stack]:
        return [
            replace(self, seeds=self.seeds[at : at + size], runs=self.runs[at : at + size])
            for at in range(0, len(self.runs), size)
        ]

    def records(self, settings: Settings) -> Iterator[dict[str, Any]]:
        """What the table says of each run before its outcome is known."""
        for run, seed in zip(self.runs, self.seeds, strict=True):
            yield {
                "run": run,
                "task": self.task,
                "gamma": settings.tasks[self.task].gamma,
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


@dataclass(frozen=True)
class Contest:
    """A sweep's settings on the tuning seeds, and the runs that the winner will make."""

    trials: list[Stack]
    final: Stack

    def undecided(self) -> Stack:
        method = self.final.method
        fixed = {k: v for k, v in method.parameters.items() if k not in method.swept}
        return replace(self.final, method=replace(method, label="", parameters=fixed))

    def decide(self, msve: dict[int, float]) -> Stack:
        """The final runs, for the setting with the fewest lost runs and then the least MSVE."""

        def rank(trial: Stack) -> tuple[int, float]:
            scores = [msve[run] for run in trial.runs if run in msve]
            return -len(scores), sum(scores)

        return replace(self.final, method=min(self.trials, key=rank).method)


@dataclass(frozen=True)
class Plan:
    """``fixed`` can start at once, and each contest's final runs when its trials are over."""

    fixed: list[Stack]
    contests: list[Contest]


def make_plan(settings: Settings) -> Plan:
    """Number the runs. Each entry spans all of its seeds, until :func:`in_stacks` cuts it up."""
    families: dict[int, list[Method]] = defaultdict(list)
    for method in settings.methods:
        tuned = settings.tuning_seeds and method.swept
        families[id(method.family if tuned else method)].append(method)
    labels = numbered(_family_label(family[0], settings) for family in families.values())
    sizes = list(product(settings.episodes, settings.episode_lengths))
    entries = list(product(settings.tasks, sizes, zip(labels, families.values(), strict=True)))
    reported, trial_runs = count(), count(len(entries) * len(settings.seeds))
    plan = Plan([], [])
    for task, size, (label, family) in entries:
        runs = tuple(next(reported) for _ in settings.seeds)
        final = Stack(family[0], label, task, *size, settings.seeds, runs)
        if settings.tuning_seeds and family[0].swept:
            trials = []
            for method in family:
                runs = tuple(next(trial_runs) for _ in settings.tuning_seeds)
                trials.append(
                    Stack(method, method.label, task, *size, settings.tuning_seeds, runs, True)
                )
            plan.fixed.extend(trials)
            plan.contests.append(Contest(trials, final))
        else:
            plan.fixed.append(final)
    return plan


def in_stacks(entries: list[Stack], stack_size: int) -> list[Stack]:
    """The stacks to run, large ones first so that the small fill the gaps at the end."""
    stacks = [
        stack
        for entry in entries
        for stack in entry.split(stack_size if is_stacked(entry.method.evaluator) else 1)
    ]
    return sorted(stacks, key=lambda stack: -len(stack.runs))


def _family_label(method: Method, settings: Settings) -> str:
    if not (settings.tuning_seeds and method.swept):
        return method.label
    fixed = {k: v for k, v in method.parameters.items() if k not in method.swept}
    return with_values(method.name, fixed, f"{' and '.join(method.swept)} tuned")
