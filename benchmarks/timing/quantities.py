"""Each quantity's truth and scores, through Python and the command."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import shapely

from gym_walls import Drift, Layout, Task, Zone
from gym_walls.evaluation.quantities import QUANTITIES
from gym_walls.world.published import EPISODE_LENGTH

from .findings import Findings
from .layouts import new_layout
from .measures import best, command, cost

POLICY, LENGTH = Drift(45), f"--episode-length={EPISODE_LENGTH}"
ESTIMATES: dict[str, Any] = {
    "value": lambda states: np.zeros(len(states)),
    "q": lambda states, actions: np.zeros(len(states)),
    "return": 0.0,
    "ratio": lambda states: np.ones(len(states)),
    "successor": lambda states: np.zeros((len(states), 2)),
}


def measure(found: Findings, seed: int) -> None:
    tiny = Layout(shapely.box(0, 0, 30, 30), zones=[Zone((9, 9), 8, 1)])
    loading = Task(tiny, 0.5, POLICY)
    tasks = [Task(new_layout(seed, areas), policy=POLICY) for areas in (1, 10)]
    with TemporaryDirectory() as scratch:
        layout, policy = Path(scratch, "layout.json"), Path(scratch, "policy.py")
        tasks[0].layout.save(layout)
        policy.write_text(f"from gym_walls import Drift\npolicy = {POLICY!r}\n")
        flags = layout, "--policy", f"{policy}:policy", "--behavior=uniform", LENGTH
        states = command("states", *flags, "--out", Path(scratch, "states.csv"))
        found.time("`gym-walls states`", states.seconds)
        for name in QUANTITIES:
            options: dict[str, Any] = {"quantity": name, "behavior": "uniform"}
            loading.scorer(**options)
            costs = (cost(partial(task.scorer, **options)) for task in tasks)
            found.tenfold(f'`task.scorer(quantity="{name}")`, by area', *costs)
            score = partial(tasks[0].score, ESTIMATES[name], **options)
            found.time(f'`task.score(..., quantity="{name}")`, the truth known', best(score, 1))
            _answers(tasks[0].scorer(**options)).to_csv(file := Path(scratch, "a.csv"), index=False)
            timed = command("score", *flags, file, "--quantity", name)
            found.time(f"`gym-walls score --quantity {name}`, with its truth", timed.seconds)


def _answers(scorer: Any) -> pd.DataFrame:
    """A table of estimates that `gym-walls score` accepts."""
    if not len(scorer.states):
        return pd.DataFrame({"value": [0.0]})
    table = pd.DataFrame(scorer.states, columns=["x", "y"])
    if hasattr(scorer, "actions"):
        table["action"] = scorer.actions
    if scorer.values.ndim == 1:
        return table.assign(value=scorer.values)
    return table.join(pd.DataFrame(scorer.values).add_prefix("value_"))
