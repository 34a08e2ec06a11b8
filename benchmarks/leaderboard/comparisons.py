"""The record holder against its accuracy targets."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from gym_walls.world.layouts.maps import MAPS, SUITE

from ..shared_runs import SHARED_METHODS
from .runs import FULL, SHORT

RECORD_HOLDER = "learned-model"
CEILINGS = {"s-shape": 0.5, "two-room": 0.3, "u-shape": 0.5}
PRIVILEGED = ("mc-oracle-embedding", "td-oracle-embedding")


@dataclass(frozen=True)
class Comparison:
    """A mean MSVE and the most that it may be. Either is NaN if its method lost a run."""

    task: str
    episode_length: int
    msve: float
    limit: float
    rule: str

    @property
    def verdict(self) -> str:
        if np.isnan(self.limit) and not np.isnan(self.msve):
            return "not judged"
        return "met" if self.msve <= self.limit else "missed"


def compare(ranking: pd.DataFrame) -> Iterator[Comparison]:
    """Each target that ``ranking``, from ``summary``, has results for."""

    def means(task: str, length: int) -> "pd.Series[float]":
        rows = ranking[(ranking["task"] == task) & (ranking["episode_length"] == length)]
        return rows["mean"].where(rows["ok"] == rows["runs"]).set_axis(pd.Index(rows["label"]))

    def against(task: str, length: int, rivals: Sequence[str], divisor: int) -> Comparison:
        scores = means(task, length)
        finished = scores[list(rivals)].dropna()
        best = " or ".join(rivals) if finished.empty else finished.idxmin()
        limit = finished.min() / divisor
        return Comparison(task, length, scores[RECORD_HOLDER], limit, f"{best} ÷ {divisor}")

    for task in MAPS:
        yield Comparison(task, FULL, means(task, FULL)[RECORD_HOLDER], CEILINGS[task], "fixed")
    yield from (against(task, FULL, PRIVILEGED, 10) for task in MAPS)
    yield from (against(task, SHORT, SHARED_METHODS, 4) for task in MAPS)
    yield from (against(task, FULL, ["lstd"], 2) for task in SUITE if task in set(ranking["task"]))
