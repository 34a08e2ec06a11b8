"""The methods, and the observations on which they are run."""

from dataclasses import dataclass

import pandas as pd

from gym_walls.evaluation.task import Task
from gym_walls_baselines import TD

from ..scale import FULL, Scale, named

PIXEL_LENGTH = 500  # pictures take far more memory and time
CONTROL = "td-twice-as-long"
EMBEDDINGS = ("td-successor", "td-proximity", "td-laplacian")
METHODS = named(["mc", "td"]) | {CONTROL: TD(updates=2 * TD.updates)} | named(EMBEDDINGS)


@dataclass(frozen=True)
class Condition:
    observation: str
    map: str
    length: int

    def __str__(self) -> str:
        return f"{self.observation} ({self.map}, {self.length:,} steps)"


CONDITIONS = (
    *(
        Condition(observation, name, FULL)
        for name in ("s-shape-thin", "two-room-thin")
        for observation in ("position", "rays", "features")
    ),
    *(
        Condition(observation, "s-shape-thin", PIXEL_LENGTH)
        for observation in ("position", "pixels")
    ),
)


def run(scale: Scale) -> dict[Condition, pd.DataFrame]:
    """Each condition's rows of the results table."""
    conditions = [c for c in CONDITIONS if not scale.quick or c.map == CONDITIONS[0].map]
    runs: dict[Condition, pd.DataFrame] = {}
    for length in (FULL, PIXEL_LENGTH):
        group = [condition for condition in conditions if condition.length == length]
        tasks = {str(c): Task(c.map, observation=c.observation) for c in group}
        table = scale.run("observations", METHODS, tasks, episode_length=length).table
        runs |= {condition: table[table["task"] == str(condition)] for condition in group}
    return runs
