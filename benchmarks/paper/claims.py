"""The paper's claims, each as a difference that is positive, seed by seed, if the claim is true."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from gym_walls.arrays import Bools, Floats
from gym_walls.evaluation.wall_geometry import wall_distances
from gym_walls.study.statistics import Difference, paired_difference

from .results import Results

# The heights between which each map's corridor or room has no zone.
UNREWARDED = {"s-shape": (100, 200), "two-room": (170, 300), "u-shape": (100, 200)}
REACH_IN_STEPS = 2


@dataclass(frozen=True)
class Claim:
    """``margin(results, map)`` gives (seeds,) values of ``measure``.

    A claim with a ``premise`` is judged only on the maps where that one holds.
    """

    number: str
    text: str
    measure: str
    margin: Callable[[Results, str], Floats]
    premise: "Claim | None" = None

    def test(self, results: Results, name: str) -> Difference:
        margins = self.margin(results, name)
        return paired_difference(margins, np.zeros_like(margins))

    def verdict(self, results: Results, name: str) -> str:
        if self.premise and self.premise.verdict(results, name) != "holds":
            return f"moot without {self.premise.number}"
        margin = self.test(results, name)
        if not margin.distinguishable:
            return "not shown"
        return "holds" if margin.mean > 0 else "reversed"


def _lower_msve(better: str, worse: str) -> Callable[[Results, str], Floats]:
    return lambda results, name: results.score(worse, name) - results.score(better, name)


def _unrewarded(results: Results, name: str) -> Bools:
    heights, (low, high) = results.tasks[name].states[:, 1], UNREWARDED[name]
    return (low < heights) & (heights < high)


def _by_a_wall(results: Results, name: str) -> Bools:
    task = results.tasks[name]
    return wall_distances(task.layout, task.states) <= task.layout.step_length


def _over_estimate(results: Results, name: str) -> Floats:
    return _mean(results.errors("td", name), _unrewarded(results, name))


def _under_estimate(results: Results, name: str) -> Floats:
    return -_mean(results.errors("td", name), ~_unrewarded(results, name))


def _mc_at_walls(results: Results, name: str) -> Floats:
    squared, near = results.errors("mc", name) ** 2, _by_a_wall(results, name)
    return _mean(squared, near) - _mean(squared, ~near)


def _further_than_mc(results: Results, name: str) -> Floats:
    deep = _unrewarded(results, name) & ~_by_a_wall(results, name)
    return _mean(results.errors("td", name) - results.errors("mc", name), deep)


def _most_leakage_removed(results: Results, name: str) -> Floats:
    left = results.score("td-oracle-embedding", name, "leakage")
    return results.score("td", name, "leakage") / 2 - left


def _further_with_gamma(results: Results, name: str) -> Floats:
    def reach(gamma: float) -> Floats:
        depths, shares = results.leakage_profiles("td", name, gamma=gamma)
        depth = REACH_IN_STEPS * results.tasks[name].layout.step_length
        return np.array([np.interp(depth, depths, profile) for profile in shares])

    return reach(results.gammas[-1]) - reach(results.gammas[0])


def _mean(values: Floats, where: Bools) -> Floats:
    return np.asarray(values[:, where].mean(axis=1))


_TD_LEAKS = Claim(
    "2e",
    "TD's error is leakage, and not only a shifted or shrunken estimate",
    "TD's leakage",
    lambda results, name: results.score("td", name, "leakage"),
)
CLAIMS = (
    Claim("1", "TD's MSVE is above MC's", "MSVE: TD − MC", _lower_msve("mc", "td")),
    Claim(
        "2a",
        "TD over-estimates the corridor or room with no reward",
        "mean of estimate − truth there",
        _over_estimate,
    ),
    Claim(
        "2b",
        "TD under-estimates the rewarded ones",
        "mean of truth − estimate there",
        _under_estimate,
    ),
    Claim(
        "2c",
        "MC's error is concentrated at the walls",
        "MC's squared error: within a step of a wall − elsewhere",
        _mc_at_walls,
    ),
    Claim(
        "2d",
        "Away from the walls, TD over-estimates more than MC",
        "estimate in the unrewarded part, over a step from a wall: TD − MC",
        _further_than_mc,
    ),
    _TD_LEAKS,
    Claim(
        "3a",
        "The oracle embedding lowers TD's error",
        "MSVE: TD − TD with it",
        _lower_msve("td-oracle-embedding", "td"),
    ),
    Claim(
        "3b",
        "It removes most of the leakage",
        "leakage: half of TD's − TD's with it",
        _most_leakage_removed,
        premise=_TD_LEAKS,
    ),
    Claim(
        "4",
        "Successor features lower TD's error",
        "MSVE: TD − TD with them",
        _lower_msve("td-successor", "td"),
    ),
    Claim(
        "5",
        "Time proximity lowers TD's error",
        "MSVE: TD − TD with it",
        _lower_msve("td-proximity", "td"),
    ),
    Claim(
        "6",
        "Leakage reaches further as γ nears 1",
        f"TD's leakage {REACH_IN_STEPS} steps from a wall: highest γ − lowest",
        _further_with_gamma,
    ),
)
