"""All the stored experiments as one table, from which figures are read seed by seed."""

from typing import Any

import numpy as np
import pandas as pd

from gym_walls.arrays import Floats
from gym_walls.study.results import StoredTask, Study

from ..scale import FULL

TWICE = "td-twice-as-long"


class Results:
    """The finished studies. Every array over seeds is in seed order, so any two pair up.

    A run with no score is an error here, since leaving it out would flatter its method.
    """

    def __init__(self, studies: list[Study], exhibits: dict[str, Any]) -> None:
        self._studies = studies
        self.exhibits = {key: np.array(values) for key, values in exhibits.items()}
        for study in self._studies:
            if len(lost := study.table[study.table.status != "ok"]):
                raise ValueError(
                    f"{len(lost)} runs in {study.folder} have no score ({lost.cause.iloc[0]})"
                )
        tables = [study.table.assign(study=index) for index, study in enumerate(self._studies)]
        table = pd.concat(tables, ignore_index=True).sort_values("seed", kind="stable")
        self._table = table.assign(map=table.task.str.split().str[0])

        main = self._studies[0]
        self.tasks: dict[str, StoredTask] = {
            name: task for study in studies for name, task in study.tasks.items()
        }
        self.gamma = float(main.table.gamma.iloc[0])
        self.gammas: list[float] = sorted(set(table.gamma))
        self.lengths: list[int] = sorted(set(table.episode_length))
        self.seeds: list[int] = sorted(set(table.seed))
        self.episodes = int(table.episodes.iloc[0])
        self.versions = main.versions
        self.runs = len(table)

    @property
    def updates(self) -> int:
        """In one stage of training: the long run has a checkpoint at each multiple of it."""
        return min(self.curves("td-long", "s-shape"))

    def score(self, label: str, name: str, column: str = "msve", **where: Any) -> Floats:
        """(seeds,) one column for a method on a map; ``where`` may set the length or gamma."""
        return np.asarray(self._runs(label, name, **where)[column], np.float64)

    def msve(self, label: str, name: str) -> Floats:
        """(seeds,) as ``score``, where ``TWICE`` is the long run after twice the usual updates."""
        if label == TWICE:
            return self.curves("td-long", name)[2 * self.updates]
        return self.score(label, name)

    def predictions(self, label: str, name: str) -> Floats:
        """(seeds, n) at the map's evaluation states."""
        runs = self._runs(label, name)
        stored = zip(runs.study, runs.run, strict=True)
        return np.array([self._studies[study].predictions(run) for study, run in stored], float)

    def errors(self, label: str, name: str) -> Floats:
        """(seeds, n) estimates minus true values."""
        return self.predictions(label, name) - self.tasks[name].values

    def leakage_profiles(self, label: str, name: str, **where: Any) -> tuple[Floats, Floats]:
        """(k,) depths from a wall, and (seeds, k) the share of its jump in value found there."""
        runs = self._runs(label, name, **where)
        stored = zip(runs.study, runs.run, strict=True)
        profiles = [self._studies[study].profiles(run) for study, run in stored]
        shares = [profile["leakage_profile"] for profile in profiles]
        return np.array(profiles[0]["leakage_depth"]), np.array(shares)

    def curves(self, label: str, name: str) -> dict[int, Floats]:
        """(seeds,) MSVEs by the number of updates."""
        runs = self._runs(label, name)
        curves = self._studies[runs.study.iloc[0]].curves
        wide = curves.pivot(index="run", columns="updates", values="msve").loc[runs.run]
        return {int(updates): wide[updates].to_numpy() for updates in wide.columns}

    def _runs(
        self, label: str, name: str, length: int = FULL, gamma: float | None = None
    ) -> pd.DataFrame:
        table, wanted = self._table, self.gamma if gamma is None else gamma
        runs = table[
            (table.label == label)
            & (table["map"] == name)
            & (table.episode_length == length)
            & (table.gamma == wanted)
        ]
        if runs.seed.tolist() != self.seeds:
            raise KeyError(f"{label} on {name} at {length} steps has seeds {runs.seed.tolist()}")
        return runs
