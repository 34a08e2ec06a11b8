"""From a row per run to a row per method, or per pair of methods."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd

from ..evaluation.quantities import DEFAULT_QUANTITY, quantity_named
from ..evaluation.quantity import Quantity
from .statistics import Interval, bootstrap_interval, paired_ratio

SETTING = ["task", "gamma", "episodes", "episode_length"]
STATUSES = ["ok", "diverged", "unsupported", "failed"]
FLAGS = ["privileged", "assumes_world"]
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


def quantity_of(table: pd.DataFrame) -> Quantity:
    """What the runs in a table estimate."""
    names = table.reindex(columns=["quantity"])["quantity"].astype(object)
    found = set(names.where(names.notna(), DEFAULT_QUANTITY)) or {DEFAULT_QUANTITY}
    if len(found) > 1:
        raise ValueError(f"the table mixes quantities, whose errors differ: {sorted(found)}")
    return quantity_named(found.pop())


def flags_of(runs: pd.DataFrame) -> dict[str, bool]:
    """Which advantages a method's runs had. A missing column or cell means none."""
    return {flag: flag in runs and bool(runs[flag].dropna().any()) for flag in FLAGS}


def errors_by_seed(runs: pd.DataFrame) -> pd.DataFrame:
    """One setting's errors as seeds × labels, with NaN for each run that has no score."""
    errors = runs[quantity_of(runs).error.name].where(runs["status"] == "ok")
    return runs.assign(error=errors).pivot(index="seed", columns="label", values="error")


def summary(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each task, data size and method of ``benchmark``'s table, best first.

    ``mean``, ``low``, ``high`` and ``median`` describe the error of the ``ok`` runs, out of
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
    quantity, parts = quantity_of(table), []
    for setting, rows in by_setting(table):
        part = pd.DataFrame(
            {**vars(setting), "label": label, **_describe(runs, quantity)}
            for label, runs in by_label(rows).items()
        )
        ranks = part["mean"].where(part["ok"] == part["runs"]).rank(method="min")
        part.insert(len(SETTING), "rank", ranks.astype("Int64"))
        parts.append(part.sort_values(["rank", "mean"], kind="stable"))
    return pd.concat(parts, ignore_index=True)


def paired_differences(table: pd.DataFrame) -> pd.DataFrame:
    """A row for each pair of methods in each setting, compared seed by seed.

    ``mean``, ``low`` and ``high`` describe first's error minus second's. ``ratio``, ``ratio_low``
    and ``ratio_high`` describe the geometric mean of first's over second's, on which ``p_value``
    and the verdict rest. ``n`` counts the seeds that both finished, out of ``seeds``. Past 12
    methods, each is compared with the best and with its neighbours in the ranking.
    """
    rows = []
    for setting, runs in by_setting(table):
        errors = errors_by_seed(runs)
        rows += [vars(setting) | compare(errors, *pair) for pair in _pairs(errors)]
    columns = ["first", "second", "mean", "low", "high", "ratio", "ratio_low", "ratio_high"]
    outcome = ["n", "seeds", "p_value", "distinguishable", "verdict"]
    return pd.DataFrame(rows, columns=[*SETTING, *columns, *outcome])


def compare(errors: pd.DataFrame, first: str, second: str) -> dict[str, Any]:
    """A row of ``paired_differences``, for two columns of ``errors_by_seed``."""
    both = errors[[first, second]].dropna()
    row = {"first": first, "second": second, "n": len(both), "seeds": len(errors)}
    if both.empty:
        return row | {"distinguishable": False, "verdict": "no seed that both finished"}
    difference = bootstrap_interval(both[first] - both[second])
    ratio = paired_ratio(both[first], both[second])
    verdict = ratio.verdict(first, second)
    if ratio.distinguishable and (ratio.mean - 1) * difference.mean < 0:
        verdict += (
            f" on a typical seed, but {first if difference.mean < 0 else second}'s mean is lower"
        )
    if len(both) < len(errors):
        verdict += f", on the {len(both)} of {len(errors)} seeds that both finished"
    return {
        **row,
        **vars(difference),
        "ratio": ratio.mean,
        "ratio_low": ratio.low,
        "ratio_high": ratio.high,
        "p_value": ratio.p_value,
        "distinguishable": ratio.distinguishable,
        "verdict": verdict,
    }


def _pairs(scores: pd.DataFrame) -> list[tuple[str, str]]:
    """Which columns of a seeds × methods table to compare, in the ranking's order."""
    means, lost = scores.mean().fillna(np.inf), scores.isna().any()
    order = sorted(scores.columns, key=lambda label: (lost[label], means[label]))
    scored = [label for label in order if means[label] < np.inf]
    among = pairwise(scored) if len(order) > MAX_METHODS_FOR_ALL_PAIRS else combinations(scored, 2)
    return list(dict.fromkeys([*((order[0], label) for label in order[1:]), *among]))


def _describe(runs: pd.DataFrame, quantity: Quantity) -> dict[str, Any]:
    ok = finished(runs)
    counts = {status: int((runs["status"] == status).sum()) for status in STATUSES}
    errors, nothing = ok[quantity.error.name], Interval(np.nan, np.nan, np.nan, 0)
    error = bootstrap_interval(errors, nonnegative=True) if len(ok) else nothing
    diagnostics = [metric.name for metric in quantity.diagnostics if metric.in_summary]
    lost = runs[runs["status"] != "ok"]
    return {
        **flags_of(runs),
        "mean": error.mean,
        "low": error.low,
        "high": error.high,
        "median": errors.median(),
        **ok.reindex(columns=[*diagnostics, "fit_seconds"]).mean(),
        "runs": len(runs),
        **counts,
        "divergence_rate": counts["diverged"] / len(runs),
        "causes": "; ".join(dict.fromkeys(map(str, lost["cause"]))),
    }
