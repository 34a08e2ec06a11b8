"""A dataset as a CSV file, for other languages."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ..arrays import Ints, Observations
from ..files import FilePath
from ..spreadsheet import write_blocks
from .dataset import Dataset
from .packed_rows import blocks


def write_csv(data: Dataset, path: FilePath, extra: Mapping[str, Ints] | None = None) -> None:
    """Write one row per transition, with flags as 0 and 1, and then any (n,) ``extra`` columns."""
    parts = blocks(len(data), data.states_at([0]).nbytes, "Writing the CSV")
    write_blocks((_table(data, rows, extra or {}) for rows in parts), path)


def _table(data: Dataset, rows: Ints, extra: Mapping[str, Ints]) -> pd.DataFrame:
    here, there = (observation_table(data.states_at(rows, ahead)) for ahead in (0, 1))
    if data.observation == "position":
        here.columns = there.columns = pd.Index(["x", "y"])
    before = {"episode_id": data.episode_ids[rows], "timestep": data.timesteps[rows]}
    between = {"action": data.actions[rows], "reward": data.rewards[rows]}
    after = {
        "terminated": data.terminated[rows].astype(np.int8),
        "truncated": data.truncated[rows].astype(np.int8),
        "behavior_prob": data.behavior_probs[rows],
        "target_prob": data.target_probs[rows],
        "gamma": data.gamma,
        **{name: column[rows] for name, column in extra.items()},
    }
    parts = (before, here, between, there.add_prefix("next_"), after)
    return pd.concat([pd.DataFrame(part) for part in parts], axis=1)


def observation_table(observations: Observations) -> pd.DataFrame:
    """(n, ...) observations as columns ``obs_0``, ``obs_1`` and so on; a picture row by row."""
    return pd.DataFrame(observations.reshape(len(observations), -1)).add_prefix("obs_")
