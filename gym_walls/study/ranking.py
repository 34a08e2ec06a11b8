"""From a row per run to a row per method, or per pair of methods."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from .statistics import Interval, bootstrap_interval, paired_difference

SETTING = ["task", "gamma", "episodes", "episode_length"]
STATUSES = ["ok", "diverged", "unsupported", "failed"]
MAX_METHODS_FOR_ALL_PAIRS = 12


@dataclass(frozen=True)
class Setting:
    """One task and data size: methods are compared only within it."""

    task: str
    gamma: float
    episodes: int
    episode_length: int

    @property
    def data(self) -> str:
        return f"{self.episodes:,} × {self.episode_length:,}"


def by_setting(table: pd.DataFrame) -> Iterator[tuple[Setting, pd.DataFrame]]:
    """Each setting with its rows, in order of first appearance."""
    for key, rows in table.groupby(SETTING, sort=False, dropna=False):
        fields: Any = key
        yield Setting(*fields), rows


def by_label(table: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Each method's rows, in order of first appearance."""
    return {str(label): rows for label, rows in table.groupby("label", sort=False, dropna=False)}


def finished(runs: pd.DataFrame) -> pd.DataFrame:
    return runs[runs["status"] == "ok"]


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each task, data size and method of ``benchmark``'s table, best first.

    ``mean``, ``low``, ``high`` and ``median`` describe the MSVE of the ``ok`` runs, out of
    ``runs``. A method that lost any run has no ``rank`` and comes after those that lost none,
    because the runs that survive may flatter it.
    """
    if table.empty:
        raise ValueError("the table has no runs to summarise")
    if (repeated := table.duplicated([*SETTING, "label", "seed"])).any():
        row = table[repeated].iloc[0]
        raise ValueError(
            f"the table has seed {row['seed']} of {row['label']!r} on {row['task']!r} twice; "
            "give the runs of different studies different labels"
        )
    parts = []
    for setting, rows in by_setting(table):
        part = pd.DataFrame(
            {**vars(setting), "label": label, **_describe(runs)}
            for label, runs in by_label(rows).items()
        )
        ranks = part["mean"].where(part["ok"] == part["runs"]).rank(method="min")
        part.insert(len(SETTING), "rank", ranks.astype("Int64"))
        parts.append(part.sort_values(["rank", "mean"], kind="stable"))
    return pd.concat(parts, ignore_index=True)


def paired_differences(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each pair of methods in each setting: first's MSVE minus second's, seed by seed.

    ``n`` counts the seeds that both finished, out of ``seeds``. Past 12 methods, each is compared
    with the best and with its neighbours in the ranking.
    """
    rows = []
    for setting, runs in by_setting(table):
        scores = runs.assign(msve=runs["msve"].where(runs["status"] == "ok")).pivot(
            index="seed", columns="label", values="msve"
        )
        for first, second in _pairs(scores):
            names = {"first": first, "second": second, "seeds": len(scores)}
            rows.append(vars(setting) | names | _compare(scores, first, second))
    columns = ["first", "second", "mean", "low", "high", "n", "seeds", "p_value"]
    return pd.DataFrame(rows, columns=[*SETTING, *columns, "distinguishable", "verdict"])


def _pairs(scores: pd.DataFrame) -> list[tuple[str, str]]:
    """Which columns of a seeds × methods table to compare, in the ranking's order."""
    means, lost = scores.mean().fillna(np.inf), scores.isna().any()
    order = sorted(scores.columns, key=lambda label: (lost[label], means[label]))
    scored = [label for label in order if means[label] < np.inf]
    among = pairwise(scored) if len(order) > MAX_METHODS_FOR_ALL_PAIRS else combinations(scored, 2)
    return list(dict.fromkeys([*((order[0], label) for label in order[1:]), *among]))


def _compare(scores: pd.DataFrame, first: str, second: str) -> dict[str, Any]:
    both = scores[[first, second]].dropna()
    if both.empty:
        return {"n": 0, "distinguishable": False, "verdict": "no seed that both finished"}
    difference = paired_difference(both[first], both[second])
    verdict = difference.verdict(first, second)
    if len(both) < len(scores):
        verdict += f", on the {len(both)} of {len(scores)} seeds that both finished"
    return vars(difference) | {"distinguishable": difference.distinguishable, "verdict": verdict}


def _describe(runs: pd.DataFrame) -> dict[str, Any]:
    ok = finished(runs)
    counts = {status: int((runs["status"] == status).sum()) for status in STATUSES}
    nothing = Interval(np.nan, np.nan, np.nan, 0)
    msve = bootstrap_interval(ok["msve"], nonnegative=True) if len(ok) else nothing
    diagnoses = ["relative_msve", "bias", "dirichlet", "mixed_loss", "leakage", "fit_seconds"]
    lost = runs[runs["status"] != "ok"]
    return {
        "privileged": bool(runs["privileged"].any()),
        "mean": msve.mean,
        "low": msve.low,
        "high": msve.high,
        "median": ok["msve"].median(),
        **ok.reindex(columns=diagnoses).mean(),
        "runs": len(runs),
        **counts,
        "divergence_rate": counts["diverged"] / len(runs),
        "causes": "; ".join(dict.fromkeys(map(str, lost["cause"]))),
    }
