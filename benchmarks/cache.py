"""Stored results, which are reused while the code behind them holds and redone when it changes."""

import hashlib
import json
import math
import shutil
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import as_completed
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from gym_walls.evaluation.task import Task
from gym_walls.files import write_text
from gym_walls.progress import track
from gym_walls.runner.benchmark import benchmark
from gym_walls.runner.execution.job import Job
from gym_walls.runner.execution.workers import available_cores, local_pool
from gym_walls.runner.methods.hyperparameters import hyperparameters
from gym_walls.study.results import Study

from .sources import code_behind


@dataclass(frozen=True)
class Cache:
    """``workers`` is as in ``benchmark``: by default one for each core, and with 0 no other."""

    root: Path
    workers: int | None = None

    def study(
        self, name: str, evaluators: Mapping[str, Any], tasks: Mapping[str, Task], **settings: Any
    ) -> Study:
        """``benchmark``'s study, of which only the missing runs are made.

        If the evaluators, the tasks or any code that they import has changed, the runner checks the
        stored runs, and all are redone if any would now differ. Studies of other sizes are kept.
        """
        folder = self.root / "studies" / f"{name}-{_digest(settings)}"
        stamp, inputs = folder / "inputs.txt", _digest(_inputs(evaluators, tasks)).encode()
        if stamp.exists() and stamp.read_bytes() == inputs:
            return Study.load(folder)

        typer.echo(f"Running the study {name}", err=True)
        stamp.unlink(missing_ok=True)
        settings |= {"out": folder, "resume": True, "report": False, "workers": self.workers}
        run = partial(benchmark, evaluators, dict(tasks), **settings)
        try:
            table = run()
        except ValueError as error:
            if not str(error).startswith("cannot resume"):
                raise
            typer.echo("Its stored runs are stale, so they are redone", err=True)
            shutil.rmtree(folder)
            table = run()
        if not (table["status"] == "failed").any():  # those are tried again next time
            stamp.write_bytes(inputs)
        return Study.load(folder)

    def results(self, function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> list[Any]:
        """Each ``function(*call)`` as JSON reads it back. Arguments count by their ``repr``.

        Missing ones run side by side, and each is stored as it finishes. One is redone if the
        function's module, or any of ours that it imports, has changed.
        """
        name, code = function.__name__, _digest(code_behind(function.__module__))
        jobs = [
            _Call(function, call, code, self.root / "calls" / f"{name}-{_digest(call)}.json")
            for call in calls
        ]
        if missing := [job for job in jobs if not job.is_stored()]:
            typer.echo(f"Running {len(missing)} of {len(jobs)} calls of {name}", err=True)
            workers = available_cores() if self.workers is None else self.workers
            with local_pool(workers, len(missing)) as pool:
                running = [pool.submit(job) for job in missing]
                for finished in track(as_completed(running), name, len(running)):
                    finished.result()
        return [json.loads(job.path.read_bytes())["result"] for job in jobs]

    def rows(
        self, experiment: Callable[..., list[dict[str, Any]]], calls: Iterable[tuple[Any, ...]]
    ) -> pd.DataFrame:
        """The rows that ``experiment(*call)`` gives for each call."""
        return pd.DataFrame([row for rows in self.results(experiment, calls) for row in rows])


@dataclass(frozen=True)
class _Call:
    """A job for the runner's workers, which stores its own result."""

    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    code: str
    path: Path
    seconds: float = math.inf

    def is_stored(self) -> bool:
        with suppress(FileNotFoundError, ValueError):  # a damaged file is redone too
            return bool(json.loads(self.path.read_bytes())["code"] == self.code)
        return False

    def run(self) -> None:
        result = self.function(*self.arguments)
        write_text(json.dumps({"code": self.code, "result": result}), self.path)


def _inputs(evaluators: Mapping[str, Any], tasks: Mapping[str, Task]) -> list[Any]:
    """All that a study's results follow from, but for its sizes."""
    parts = [part for e in evaluators.values() for part in (e, *hyperparameters(e).values())]
    modules = {part.__module__ for part in (Task, Job, *parts) if callable(part)}
    worlds = [(task.layout.to_json(), task.world.options) for task in tasks.values()]
    return [evaluators, tasks, worlds, *map(code_behind, sorted(modules))]


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
