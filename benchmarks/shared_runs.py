"""The runs of the paper's methods that the paper's page and the leaderboard both show.

They are defined here once, so whichever command comes second finds them done.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from gym_walls.evaluation.task import Task
from gym_walls.runner.benchmark import benchmark
from gym_walls.runner.methods.discovery import load_evaluator
from gym_walls.runner.methods.hyperparameters import configure, hyperparameters
from gym_walls.study.results import Study
from gym_walls.world.layouts.maps import MAPS

REPOSITORY = Path(__file__).resolve().parents[1]
RESULTS = REPOSITORY / "results"

SHARED_METHODS = (
    "mc",
    "td",
    "mc-oracle-embedding",
    "td-oracle-embedding",
    "td-successor",
    "td-proximity",
)
SHARED_LENGTHS = (250, 2000)


@dataclass(frozen=True)
class Scale:
    """How large a study is, and where it trains."""

    seeds: int = 20
    episodes: int = 100
    updates_divisor: int = 1  # every stage's number of updates is divided by this
    workers: int | None = None
    device: str = "cpu"

    @staticmethod
    def of(quick: bool, device: str = "cpu") -> "Scale":
        small = Scale(seeds=2, episodes=4, updates_divisor=8000, workers=0)
        return replace(small if quick else Scale(), device=device)

    def resize(self, method: Any) -> Any:
        """An evaluator or embedding, or an evaluator's name, at this scale and on this device."""
        method = configure(load_evaluator(method) if isinstance(method, str) else method, {})
        changes: dict[str, Any] = {}
        for name, value in hyperparameters(method).items():
            if name.rpartition(".")[2] == "updates":
                changes[name] = value // self.updates_divisor
            elif name.rpartition(".")[2] == "device":
                changes[name] = self.device
        return configure(method, changes)

    def run(
        self,
        folder: Path,
        methods: Mapping[str, Any],
        tasks: Any,
        lengths: Iterable[int],
        resume: bool,
    ) -> Study:
        """Run whatever ``folder`` lacks of ``methods``, which are given at full size, by label."""
        benchmark(
            {label: self.resize(method) for label, method in methods.items()},
            tasks,
            self.seeds,
            self.episodes,
            lengths,
            out=folder,
            resume=resume,
            report=False,
            workers=self.workers,
            device=self.device,
        )
        return Study.load(folder)


@cache
def paper_task(name: str) -> Task:
    """One task for each map, so that its true values are solved once."""
    return Task(name)


def shared_folder(root: Path, length: int) -> Path:
    return root / f"paper-methods-{length}"


def run_shared(
    root: Path, length: int, quick: bool = False, device: str = "cpu", resume: bool = True
) -> Study:
    """``SHARED_METHODS`` on the three maps, with episodes of ``length`` steps."""
    methods = {name: name for name in SHARED_METHODS}
    tasks = [paper_task(name) for name in MAPS]
    return Scale.of(quick, device).run(
        shared_folder(root, length), methods, tasks, [length], resume
    )
