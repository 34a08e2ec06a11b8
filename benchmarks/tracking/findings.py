"""Turns raw rows into the page's figures and verdicts."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from gym_walls.runner.settings import FIRST_TUNING_SEED
from gym_walls.study.statistics import (
    ALPHA,
    Difference,
    Interval,
    bootstrap_interval,
    paired_difference,
)

from ..pages import direction, tally
from . import walls

CONVERGED_LOSS = float(np.log(2))


def compare(first: Any, second: Any) -> tuple[Difference | None, str]:
    """The paired difference of two (seeds,) losses, and how the first stands to the second."""
    difference = paired_difference(first, second) if np.isfinite([first, second]).all() else None
    return difference, direction(difference)


def win_rate(games: pd.DataFrame) -> Interval:
    """The share of games won, with a Clopper-Pearson interval that allows for shared opponents."""
    rate, by_seed = float(games["won"].mean()), games.groupby("seed")["won"].mean()
    variance = float(np.var(by_seed, ddof=1)) / len(by_seed) if len(by_seed) > 1 else 0
    # As many independent games as would give the variance seen between seeds.
    effective = min(len(games), rate * (1 - rate) / variance) if variance else len(games)
    won, lost = rate * effective, (1 - rate) * effective
    low = float(stats.beta.ppf(ALPHA / 2, won, lost + 1)) if won else 0.0
    high = float(stats.beta.isf(ALPHA / 2, won + 1, lost)) if lost else 1.0
    return Interval(rate, low, high, len(games))


def world_name(look: Any, coherent: Any) -> str:
    return f"look {look:g}" if coherent else "no coherence"


def _against_converged(losses: Any) -> dict[str, Any]:
    # The tolerance is for a step size of 0, whose loss differs from ln 2 by rounding alone.
    losses = np.where(np.isclose(losses, CONVERGED_LOSS, rtol=1e-9), CONVERGED_LOSS, losses)
    _, verdict = compare(losses, np.full(len(losses), CONVERGED_LOSS))
    return {"loss": bootstrap_interval(losses), "verdict": verdict}


def ring_findings(sweep: pd.DataFrame) -> list[dict[str, Any]]:
    """For each world, the step size that tuning chose and its loss on the reporting seeds."""
    findings = []
    for world, rows in sweep.groupby(["look", "coherent"], sort=False):
        tuning = rows["seed"] >= FIRST_TUNING_SEED
        best = rows[tuning].groupby("step_size")["loss"].mean().idxmin()
        losses = rows[~tuning & (rows["step_size"] == best)]["loss"]
        findings.append({"world": world_name(*world), "best": best, **_against_converged(losses)})
    return findings


def idbd_findings(idbd: pd.DataFrame) -> list[dict[str, Any]]:
    """For each world and first step size, the step size and loss over the run's second half."""
    findings = []
    late = idbd[idbd["looks"] > idbd["looks"].max() / 2]
    for (look, coherent, first), rows in late.groupby(["look", "coherent", "first"], sort=False):
        means = rows.groupby("seed")[["step_size", "loss"]].mean()
        world = {"world": world_name(look, coherent), "coherent": coherent, "first": first}
        settled = bootstrap_interval(means["step_size"], nonnegative=True)
        findings.append({**world, "settled": settled, **_against_converged(means["loss"])})
    return findings


def go_findings(games: pd.DataFrame) -> list[dict[str, Any]]:
    """For each feature set, the tracker's win rates and both players' experience."""
    findings: list[dict[str, Any]] = []
    for features, rows in games.groupby("features", sort=False):
        rate = win_rate(rows)
        findings.append(
            {
                "features": features,
                "both": rate,
                **{str(colour): win_rate(part) for colour, part in rows.groupby("colour")},
                "stronger": rate.low > 0.5,
                "weaker": rate.high < 0.5,
                "black_wins": (rows["won"] == (rows["colour"] == "Black")).mean(),
                "beats_random": rows["beats_random"].mean(),
                "tracker_moves": rows["tracker_moves"].mean(),
                "offline_moves": rows["offline_moves"].mean(),
                "largest_share": (rows["tracker_moves"] / rows["offline_moves"]).max(),
            }
        )
    return findings


def wall_findings(results: pd.DataFrame) -> list[dict[str, Any]]:
    """For each map and approximator, every method's error and how it stands to the fixed ones."""
    findings = []
    for (name, features), rows in results[~results["tuning"]].groupby(
        ["map", "features"], sort=False
    ):
        errors = rows.pivot(index="seed", columns="method", values="error")
        methods = {}
        for method, setting in rows.groupby("method")["setting"].first().items():
            column = errors[str(method)].to_numpy()
            diverged = int(np.isinf(column).sum())
            gain, verdict = compare(column, errors[walls.CONVERGED])
            methods[method] = {
                "setting": setting,
                "diverged": diverged,
                "error": None if diverged else bootstrap_interval(column, nonnegative=True),
                "less_converged": gain,
                walls.CONVERGED: verdict,
                walls.BEST_FIXED: compare(column, errors[walls.BEST_FIXED])[1],
            }
        findings.append({"map": name, "features": features, "methods": methods})
    return findings


def wall_tally(findings: list[dict[str, Any]], method: str, rival: str, network: bool) -> str:
    """How a method's error stands to a fixed solution's, with the network or else with tiles."""
    own = (found for found in findings if (found["features"] == walls.NETWORK) == network)
    outcomes = (found["methods"][method][rival] for found in own)
    return tally(outcomes, "maps", "on") if network else tally(outcomes, "cases")
