"""Simulates how often the report's intervals cover and its tests err, on skewed errors."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

from gym_walls.arrays import Floats
from gym_walls.runner.settings import FIRST_TUNING_SEED
from gym_walls.study.statistics import bootstrap_band, log_ratios, sign_flip_test, told_apart

SEEDS = (6, 10, 20)
GAP = 2  # between two methods' errors, for the test's power
RARITY, FAILURE = 10, 10
RARE_FAILURE = f"One run in {RARITY} is {FAILURE} times worse"


class Errors(NamedTuple):
    draw: Callable[[np.random.Generator, tuple[int, int]], Floats]
    mean: float
    mean_log: float


def lognormal(sigma: float) -> Errors:
    return Errors(lambda rng, shape: rng.lognormal(0, sigma, shape), np.exp(sigma**2 / 2), 0)


def _rare_failure(rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
    return rng.lognormal(0, 0.25, shape) * np.where(rng.random(shape) < 1 / RARITY, FAILURE, 1)


CASES = {
    **{f"Lognormal, σ = {sigma:g}": lognormal(sigma) for sigma in (0.25, 0.5, 1)},
    "A squared normal, often near 0": Errors(
        lambda rng, shape: rng.chisquare(1, shape), 1, np.log(2) + special.digamma(0.5)
    ),
    "Pareto, with tail index 3": Errors(lambda rng, shape: 1 + rng.pareto(3, shape), 1.5, 1 / 3),
    RARE_FAILURE: Errors(
        _rare_failure, (1 + (FAILURE - 1) / RARITY) * lognormal(0.25).mean, np.log(FAILURE) / RARITY
    ),
}


def simulate(case: str, seeds: int, trials: int) -> dict[str, float]:
    """The share of ``trials`` studies with each outcome. The methods' errors are independent."""
    errors, rng = CASES[case], np.random.default_rng(FIRST_TUNING_SEED)
    first, second = (errors.draw(rng, (seeds, trials)) for _ in range(2))
    steady = np.full_like(first, np.exp(errors.mean_log))

    def better(a: Floats, b: Floats) -> tuple[float, float]:
        """How often each of the two is called better."""
        mean, low, high, p_value = sign_flip_test(log_ratios(a, b))
        told = told_apart(low, high, p_value)
        return float(np.mean(told & (mean < 0))), float(np.mean(told & (mean > 0)))

    _, low, high = bootstrap_band(first, nonnegative=True)
    return {
        "coverage": float(np.mean((low <= errors.mean) & (errors.mean <= high))),
        "equal": sum(better(first, second)),
        "constant": sum(better(first, steady)),
        "power": better(first, GAP * second)[0],
    }
