"""Stored results, which are reused while the code behind them holds and redone when it changes."""

import hashlib
import json
import shutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import typer

from gym_walls.evaluation.task import Task
from gym_walls.files import replacing
from gym_walls.progress import track
from gym_walls.runner.benchmark import benchmark
from gym_walls.study.results import Study

from .sources import code_behind


@dataclass(frozen=True)
class Cache:
    root: Path

    def study(
        self,
        name: str,
        evaluators: Mapping[str, Any],
        tasks: Mapping[str, Task],
        workers: int | None = None,
        **settings: Any,
    ) -> Study:
        """``benchmark``'s study, of which only the missing runs are made.

        All of it is redone if a fixed estimate now scores differently, or if the runner finds that
        an evaluator would now predict differently. Studies of other sizes are kept.
        """
        typer.echo(f"Study: {name}", err=True)
        place = self.root / "studies" / f"{name}-{_digest(settings)}"
        folder = place / _digest([_reference_scores(task) for task in tasks.values()])
        options = {"out": folder, "resume": True, "report": False, "workers": workers}
        run = partial(benchmark, evaluators, dict(tasks), **options, **settings)
        for other in set(place.glob("*")) - {folder}:
            _discard(other, "the true values or the scores changed")
        try:
            run()
        except ValueError as error:
            if not str(error).startswith("cannot resume"):
                raise
            _discard(folder, str(error))
            run()
        return Study.load(folder)

    def result(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """``function(*arguments)`` as JSON reads it back. Arguments count by their ``repr``.

        It is redone if the function's module, or any of ours that it imports, has changed.
        """
        path = self.root / "calls" / f"{function.__name__}-{_digest(arguments)}.json"
        code = _digest(code_behind(function.__module__))
        with suppress(FileNotFoundError, ValueError):  # a damaged file is redone too
            stored = json.loads(path.read_bytes())
            if stored["code"] == code:
                return stored["result"]
        text = json.dumps({"code": code, "result": function(*arguments)})
        with replacing(path) as stream:
            stream.write(text.encode())
        return json.loads(text)["result"]

    def rows(
        self, experiment: Callable[..., list[dict[str, Any]]], calls: Iterable[tuple[Any, ...]]
    ) -> pd.DataFrame:
        """The rows that ``experiment(*call)`` gives for each call, each stored as it finishes."""
        calls = track(list(calls), experiment.__name__.replace("_", " "))
        return pd.DataFrame([row for call in calls for row in self.result(experiment, *call)])


def _reference_scores(task: Task) -> list[str]:
    """The scores of an arbitrary estimate, which change if the truth or a definition does."""
    score = task.score(lambda seen: seen.reshape(len(seen), -1).mean(axis=1) % 1)
    profiles = (value for profile in score.profiles().values() for value in profile)
    return [f"{value:z.4f}" for value in (*score.scalars().values(), *profiles)]


def _discard(folder: Path, reason: str) -> None:
    typer.echo(f"Redoing its runs: {reason}", err=True)
    shutil.rmtree(folder)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
