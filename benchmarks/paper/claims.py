"""The paper's claims, each as two figures of which the first is larger if the claim is true."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from gym_walls.arrays import Bools, Floats
from gym_walls.evaluation.wall_geometry import wall_distances
from gym_walls.study.statistics import Difference, log_ratios, paired_difference, paired_ratio

from .results import Results

REACH_IN_STEPS = 2
SUPPORTED, CONTRADICTED, INCONCLUSIVE, NOT_APPLICABLE = (
    "supported",
    "contradicted",
    "inconclusive",
    "n/a",
)

Sides = tuple[Floats, Floats]  # (seeds,) each


@dataclass(frozen=True)
class Claim:
    """``sides(results, map)`` are compared by their ratio if they are squared errors.

    A claim with a ``premise`` is judged only on the maps where that one is supported.
    """

    number: str
    text: str
    measure: str
    sides: Callable[[Results, str], Sides]
    by_ratio: bool = False
    premise: "Claim | None" = None
    needs_discounts: bool = False

    def margins(self, results: Results, name: str) -> Floats:
        """(seeds,) positive where the claim is true."""
        first, second = self.sides(results, name)
        return (
            log_ratios(first[:, None], second[:, None])[:, 0] if self.by_ratio else first - second
        )

    @cache  # noqa: B019  (the claims live as long as the process)
    def test(self, results: Results, name: str) -> Difference:
        return (paired_ratio if self.by_ratio else paired_difference)(*self.sides(results, name))

    def verdict(self, results: Results, name: str) -> str:
        if self.premise and self.premise.verdict(results, name) != SUPPORTED:
            return NOT_APPLICABLE
        found = self.test(results, name)
        if not found.distinguishable:
            return INCONCLUSIVE
        return SUPPORTED if found.mean > found.null else CONTRADICTED


def unrewarded_estimate(results: Results, label: str, name: str) -> Floats:
    """(seeds,) a method's mean estimate in the corridor or room with no reward."""
    return _mean(results, name, results.predictions(label, name), _unrewarded(results, name))


def _higher(first: str, second: str, column: str = "msve") -> Callable[[Results, str], Sides]:
    return lambda results, name: (
        results.score(first, name, column),
        results.score(second, name, column),
    )


def _unrewarded(results: Results, name: str) -> Bools:
    task = results.tasks[name]
    walls = sorted(wall.centroid.y for wall in task.layout.walls)
    rewarded = np.searchsorted(walls, [zone.center[1] for zone in task.layout.zones])
    return ~np.isin(np.searchsorted(walls, task.states[:, 1]), rewarded)


def _by_a_wall(results: Results, name: str) -> Bools:
    task = results.tasks[name]
    return wall_distances(task.layout, task.states) <= task.layout.step_length


def _over_estimate(results: Results, name: str) -> Sides:
    return _above_zero(_mean(results, name, results.errors("td", name), _unrewarded(results, name)))


def _under_estimate(results: Results, name: str) -> Sides:
    rewarded = ~_unrewarded(results, name)
    return _above_zero(-_mean(results, name, results.errors("td", name), rewarded))


def _mc_at_walls(results: Results, name: str) -> Sides:
    squared, near = results.errors("mc", name) ** 2, _by_a_wall(results, name)
    return _mean(results, name, squared, near), _mean(results, name, squared, ~near)


def _further_than_mc(results: Results, name: str) -> Sides:
    deep = _unrewarded(results, name) & ~_by_a_wall(results, name)
    td, mc = (_mean(results, name, results.errors(label, name), deep) for label in ("td", "mc"))
    return td, mc


def _most_leakage_removed(results: Results, name: str) -> Sides:
    plain, left = _higher("td", "td-oracle-embedding", "leakage")(results, name)
    return plain / 2, left


def _further_with_gamma(results: Results, name: str) -> Sides:
    def reach(gamma: float) -> Floats:
        depths, shares = results.leakage_profiles("td", name, gamma=gamma)
        depth = REACH_IN_STEPS * results.tasks[name].layout.step_length
        return np.array([np.interp(depth, depths, profile, right=np.nan) for profile in shares])

    return reach(results.gammas[-1]), reach(results.gammas[0])


def _above_zero(values: Floats) -> Sides:
    return values, np.zeros_like(values)


def _mean(results: Results, name: str, values: Floats, where: Bools) -> Floats:
    """(seeds,) the weighted mean of (seeds, n) ``values`` over some of the evaluation states."""
    return np.asarray(np.average(values, axis=1, weights=results.tasks[name].weights * where))


_TD_LEAKS = Claim(
    "2e",
    "TD carries part of the jump at a wall to its low side",
    "TD's leakage",
    lambda results, name: _above_zero(results.score("td", name, "leakage")),
)
CLAIMS = (
    Claim("1", "TD's MSVE is above MC's", "MSVE: TD ÷ MC", _higher("td", "mc"), by_ratio=True),
    Claim(
        "2a",
        "TD over-estimates the corridor or room with no reward",
        "TD − truth, in the unrewarded part",
        _over_estimate,
    ),
    Claim(
        "2b",
        "TD under-estimates the rewarded ones",
        "Truth − TD, in the rewarded parts",
        _under_estimate,
    ),
    Claim(
        "2c",
        "MC's error is concentrated at the walls",
        "MC's squared error: within a step of a wall ÷ elsewhere",
        _mc_at_walls,
        by_ratio=True,
    ),
    Claim(
        "2d",
        "Away from the walls, TD over-estimates more than MC",
        "TD − MC, in the unrewarded part and over a step from a wall",
        _further_than_mc,
    ),
    _TD_LEAKS,
    Claim("2f", "TD leaks more than MC", "Leakage: TD − MC", _higher("td", "mc", "leakage")),
    Claim(
        "3a",
        "The oracle embedding lowers TD's error",
        "MSVE: TD ÷ TD with the oracle",
        _higher("td", "td-oracle-embedding"),
        by_ratio=True,
    ),
    Claim(
        "3b",
        "It removes most of the leakage",
        "Leakage: half of TD's − TD's with the oracle",
        _most_leakage_removed,
        premise=_TD_LEAKS,
    ),
    Claim(
        "4",
        "Successor features lower TD's error",
        "MSVE: TD ÷ TD with successor features",
        _higher("td", "td-successor"),
        by_ratio=True,
    ),
    Claim(
        "5",
        "Time proximity lowers TD's error",
        "MSVE: TD ÷ TD with time proximity",
        _higher("td", "td-proximity"),
        by_ratio=True,
    ),
    Claim(
        "6",
        "Leakage reaches further as γ nears 1",
        f"TD's leakage {REACH_IN_STEPS} steps from a wall: highest γ − lowest",
        _further_with_gamma,
        needs_discounts=True,
    ),
)
