"""Successor features learned by TD and by Monte Carlo, against the true ones."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gym_walls.arrays import Floats
from gym_walls.evaluation.leakage import LeakageGauge
from gym_walls.evaluation.wall_geometry import nearest_visible
from gym_walls.plotting.maps import ErrorMap, error_maps_figure
from gym_walls.study.escaping import escape_markdown
from gym_walls.study.ranking import errors_by_seed, summary
from gym_walls.study.results import StoredTask, Study
from gym_walls.study.statistics import bootstrap_interval
from gym_walls.study.tables import lost_run_notes, number
from gym_walls.world.layouts.maps import MAPS, THIN_MAPS

from ..pages import comparison_cell, direction, spread, tally
from ..scale import Scale, named, ratio_between
from ..tasks import tasks_named

MC, TD = METHODS = "successor-mc", "successor-td"
ACROSS = 1  # every wall is horizontal, so y is the feature that differs most between its sides
DRAWN = ("two-room", "two-room-thin", "s-shape", "s-shape-thin")
CROSSINGS = 400


def run(scale: Scale) -> Study:
    maps = tasks_named(DRAWN[:2] if scale.quick else (*MAPS, *THIN_MAPS))
    return scale.run("successors", named(METHODS), maps, quantity="successor")


def gauge_of(task: StoredTask) -> LeakageGauge:
    """The value score's leakage measure, applied to the successor feature of y."""
    truth = task.values[:, ACROSS]
    gauge = LeakageGauge.build(
        task.layout,
        task.states,
        task.weights,
        truth,
        lambda points: truth[nearest_visible(task.layout, points, task.states)],
        oracle_error=0,
        max_crossings=CROSSINGS,
    )
    assert gauge, "every published map has a wall between unequal successor features"
    return gauge


def leakage(study: Study) -> pd.DataFrame:
    """The task, label and leakage of each run that has a score."""
    gauges = {name: gauge_of(task) for name, task in study.tasks.items()}
    rows = [
        (name, label, gauges[name].measure(errors)[0])
        for name in gauges
        for label in METHODS
        for errors in _errors(study, name, label)
    ]
    return pd.DataFrame(rows, columns=["task", "label", "leakage"])


def findings(table: pd.DataFrame, leaks: pd.DataFrame) -> dict[str, Any]:
    """The page's sentences and table."""
    errors = {str(name): errors_by_seed(runs) for name, runs in table.groupby("task", sort=False)}
    ratios = {name: ratio_between(found, TD, MC) for name, found in errors.items()}
    relative = table.pivot_table("relative_mse", "task", "label")
    shares = (100 * leaks.set_index(["task", "label"])["leakage"]).sort_index()
    header = ["Map", "Relative MSE: MC", "TD", "MSE: TD ÷ MC", "Leakage: MC", "TD"]
    rows = [
        [
            name,
            *(number(100 * relative[label][name]) for label in METHODS),
            comparison_cell(ratio),
            *(spread(bootstrap_interval(shares[name, label])) for label in METHODS),
        ]
        for name, ratio in ratios.items()
    ]
    thin = shares[shares.index.get_level_values("task").isin(THIN_MAPS)]
    return {
        "tally": tally(map(direction, ratios.values()), "maps", "on"),
        "thin_leakage": thin.groupby("label").mean(),
        "table": [header, *rows],
        "notes": [escape_markdown(note) for note in lost_run_notes(table, summary(table))],
    }


def figure(study: Study) -> Figure:
    """Each method's signed error, averaged over the seeds."""
    maps = {
        f"{label}, {name}": ErrorMap(
            study.tasks[name].layout,
            study.tasks[name].states,
            np.mean(_errors(study, name, label), 0),
        )
        for label in METHODS
        for name in DRAWN
        if name in study.tasks
    }
    return error_maps_figure(maps, "mean error in the successor feature of y")


def _errors(study: Study, name: str, label: str) -> list[Floats]:
    """The (n,) errors in the feature of y, for each of a method's runs that has a score."""
    runs = study.table.query("task == @name and label == @label")["run"]
    found = (study.predictions(run) for run in runs)
    return [(each - study.tasks[name].values)[:, ACROSS] for each in found if each is not None]
