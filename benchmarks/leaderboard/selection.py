"""Choosing among a ladder of policies from one behaviour's data."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import typer

from gym_walls import Task, benchmark
from gym_walls.study.ranking import FLAGS

from .records import as_columns, read_if_current, shipped_baselines, write

FOLDER = Path(__file__).parent / "selection_results"
VALUE_BASELINES = ("td", "td-lambda", "tdrc", "v-trace", "lstd", "balanced-lstd", "learned-model")
TOLERANCE = 1e-3  # of the best policy's return
_STUDY: dict[str, Any] = {"quantity": "return", "behavior": "uniform"}
_SCORES = ("estimated_return", "true_return", "return_error", "covered", "interval_width")
_COLUMNS = ("task", "seed", "dataset", *_SCORES, *FLAGS, "status", "cause")


@dataclass(frozen=True)
class Ladder:
    layout: str = "two-room"
    gamma: float = 0.9
    rungs: int = 6
    episodes: int = 400
    episode_length: int = 50
    seeds: int = 10

    @cached_property
    def tasks(self) -> list[Task]:
        return Task(self.layout, self.gamma).policy_ladder(self.rungs)

    @cached_property
    def returns(self) -> list[float]:
        return [task.expected_return for task in self.tasks]


def estimators() -> dict[str, Any]:
    """The baselines that are made for off-policy evaluation, and ``VALUE_BASELINES``."""
    values = {name: b for name, b in shipped_baselines("value").items() if name in VALUE_BASELINES}
    return shipped_baselines("return", "ratio", "q") | values


def update(path: Path, baseline: Any, ladder: Ladder, workers: int | None) -> None:
    """Run a baseline on the ladder, unless its file has current results."""
    stored = read_if_current(path, baseline)
    if stored.get("ladder") != repr(ladder) or not np.allclose(
        stored["returns"], ladder.returns, rtol=0, atol=TOLERANCE * max(ladder.returns)
    ):
        typer.echo(f"Running {path.stem} on the ladder", err=True)
        data = ladder.tasks, ladder.seeds, ladder.episodes, ladder.episode_length
        runs = benchmark({path.stem: baseline}, *data, **_STUDY, workers=workers)
        stored |= {"ladder": repr(ladder), "returns": ladder.returns}
        stored["runs"] = as_columns(runs, _COLUMNS)
    write(stored, path)


def stored_runs(path: Path, ladder: Ladder) -> pd.DataFrame:
    runs = pd.DataFrame(json.loads(path.read_bytes())["runs"]).astype(dict.fromkeys(_SCORES, float))
    size = {"episodes": ladder.episodes, "episode_length": ladder.episode_length}
    return runs.assign(label=path.stem, world=ladder.layout, gamma=ladder.gamma, **size, **_STUDY)
