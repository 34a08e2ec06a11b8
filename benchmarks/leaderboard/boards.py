"""The leaderboard's tables, as rows of text. Each takes rows of ``summary``'s ranking."""

from typing import Any

import numpy as np
import pandas as pd

from gym_walls.study.ranking import flags_of
from gym_walls.study.statistics import bootstrap_interval
from gym_walls.study.tables import LOST_MARK, interval, marked, number

from .runs import FORM_NAMES, FORMS

Rows = list[list[str]]


def scores(ranking: pd.DataFrame, tasks: list[str]) -> Rows:
    """A row for each method, best first: its mean MSVE and interval on each task."""
    lowest = ranking[ranking["rank"] == 1].groupby("task")["mean"].min()
    rows = [["Evaluator", *tasks]]
    for name, results in _ranked(ranking):
        by_task = {row["task"]: row for row in results.to_dict("records")}
        rows.append([name, *(_score(by_task[task], lowest.get(task)) for task in tasks)])
    return rows


def diagnoses(ranking: pd.DataFrame, tasks: list[str]) -> Rows:
    """Each method's leakage on each task."""
    rows = [["Evaluator", *(f"Leakage, {task}" for task in tasks)]]
    for name, results in _ranked(ranking):
        leakage = results.set_index("task")["leakage"]
        rows.append([name, *(_leakage(leakage[task]) for task in tasks)])
    return rows


def overall(ranking: pd.DataFrame, table: pd.DataFrame) -> Rows:
    """Each method across tasks, whose values differ in scale; ``table`` has a row for each run."""
    rows = [["Evaluator", "Relative MSVE (%)", "95% interval", "Best on", "Leakage"]]
    for name, results in _ranked(ranking):
        runs = table[table["label"] == results["label"].iloc[0]]
        by_seed = 100 * runs.groupby("seed")["relative_msve"].mean().dropna()
        cells = ["–", "–"]
        if len(by_seed):
            mean = bootstrap_interval(by_seed, nonnegative=True)
            mark = LOST_MARK * bool((runs["status"] != "ok").any())
            cells = [number(mean.mean) + mark, interval(mean.low, mean.high)]
        wins = f"{(results['rank'] == 1).sum()} of {len(results)}"
        rows.append([name, *cells, wins, _leakage(results["leakage"].mean())])
    return rows


def _ranked(ranking: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """Marked names and rows, by mean relative MSVE; a method that lost a run comes last."""

    def place(results: pd.DataFrame) -> tuple[bool, float]:
        lost = bool((results["ok"] < results["runs"]).any())
        return lost, float(np.nan_to_num(results["relative_msve"].mean(), nan=np.inf))

    by_place = sorted((rows for _, rows in ranking.groupby("label")), key=place)
    return [(marked(_name(rows["label"].iloc[0]), flags_of(rows)), rows) for rows in by_place]


def _name(label: str) -> str:
    """Each form of a method that is shown in two says which it is."""
    for method, forms in FORMS.items():
        if label in forms:
            return f"`{method}`, {FORM_NAMES[forms.index(label)]} weights"
    return f"`{label}`"


def _score(result: dict[Any, Any], lowest: float | None) -> str:
    if not result["ok"]:
        return "–"
    mean = number(result["mean"])
    if result["ok"] < result["runs"]:
        mean += LOST_MARK
    elif result["mean"] == lowest:
        mean = f"**{mean}**"
    if np.isnan(result["low"]):
        return mean
    return f"{mean} ({interval(result['low'], result['high'])})"


def _leakage(share: float) -> str:
    return number(share, decimals=3)
