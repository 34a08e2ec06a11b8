"""Which runs a study holds and how they are grouped. Both follow from the settings alone."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import count, islice, product
from typing import Any

from ..checks import MAX_BYTES
from ..data.collection import state_bytes
from ..evaluation.contracts import assumes_world, is_privileged, is_stacked
from .cases import Case
from .methods.hyperparameters import with_values
from .methods.resolution import numbered
from .methods.sweeps import Method
from .settings import Settings

TRACK_ERROR = "relative_msve"  # which, unlike the MSVE, has one scale on all of a track's tasks
STEP_BYTES = 64  # of a dataset's other columns


@dataclass(frozen=True)
class RunGroup:
    """Runs of one method on one case, which differ only in their seeds."""

    case: Case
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

    def tuned(self, scores: Mapping[int, dict[str, float]], error: str) -> RunGroup:
        """With the setting that has the fewest trials without a score, and then the least error.

        That is the mean ``error``, or on a track the geometric mean of the relative error.
        """

        def loss(score: dict[str, float]) -> float:
            return math.log(max(score[TRACK_ERROR], 1e-300)) if self.case.track else score[error]

        losses: dict[Method, list[float]] = defaultdict(list)
        for trial in self.trials:
            losses[trial.method] += [loss(scores[run]) for run in trial.runs if scores[run]]
        return replace(self, method=min(losses, key=lambda m: (-len(losses[m]), sum(losses[m]))))

    def records(self) -> Iterator[dict[str, Any]]:
        """What the table says of each run but for its case and its outcome."""
        for run, seed in zip(self.runs, self.seeds, strict=True):
            yield {
                "run": run,
                "evaluator": self.method.name,
                "label": self.label,
                "method": self.method.label,
                "parameters": self.method.parameters,
                "seed": seed,
                "stack_size": len(self.runs),
                "privileged": is_privileged(self.method.evaluator),
                "assumes_world": assumes_world(self.method.evaluator),
                "tuning": self.tuning,
            }


def make_plan(settings: Settings) -> list[RunGroup]:
    """A group for each job, large ones first so that the small fill the gaps at the end."""
    families: dict[object, list[Method]] = defaultdict(list)
    tuned = any(section.tuning_seeds for section in settings.sections)
    for method in settings.methods:
        families[method.family if tuned and method.swept else method].append(method)
    labels = numbered(_label(family[0], tuned) for family in families.values())
    datasets = sum(len(section.cases) * len(section.seeds) for section in settings.sections)
    reported, tried, plan = count(), count(datasets * len(families)), list[RunGroup]()
    for section, (label, family) in product(
        settings.sections, zip(labels, families.values(), strict=True)
    ):
        seeds = section.tuning_seeds
        trials = tuple(
            RunGroup(case, method, method.label, seeds, tuple(islice(tried, len(seeds))), True)
            for method, case in product(family, section.tuning_cases)
            if tuned and method.swept
        )
        method = replace(family[0], label="", parameters=_fixed(family[0])) if trials else family[0]
        plan += trials
        for case in section.cases:
            runs = tuple(islice(reported, len(section.seeds)))
            plan.append(RunGroup(case, method, label, section.seeds, runs, trials=trials))
    parts = (group.split(_stack_size(group, settings.stack_size)) for group in plan)
    return sorted((group for part in parts for group in part), key=lambda group: -len(group.runs))


def _stack_size(group: RunGroup, most: int) -> int:
    """A worker holds all of a stack's datasets, so ``most`` is halved until they fit."""
    case, size = group.case, most if is_stacked(group.method.evaluator) else 1
    row_bytes = STEP_BYTES + state_bytes(case.task.world, case.task.policy)
    while size > 1 and size * case.episodes * case.episode_length * row_bytes > MAX_BYTES:
        size //= 2
    return size


def _label(method: Method, tuned: bool) -> str:
    remark = f"{' and '.join(method.swept)} tuned"
    return (
        with_values(method.name, _fixed(method), remark) if tuned and method.swept else method.label
    )


def _fixed(method: Method) -> dict[str, Any]:
    return {name: value for name, value in method.parameters.items() if name not in method.swept}
