"""Simulates how often the report's intervals cover and its verdicts err, on skewed errors."""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
import typer
from scipy import special

from gym_walls.arrays import Floats
from gym_walls.progress import track
from gym_walls.runner.settings import FIRST_TUNING_SEED
from gym_walls.study.statistics import bootstrap_band, log_ratios, sign_flip_test, told_apart

from .pages import markdown

SEEDS = (6, 10, 20)


class Errors(NamedTuple):
    draw: Callable[[np.random.Generator, tuple[int, int]], Floats]
    mean: float
    mean_log: float


def lognormal(sigma: float) -> Errors:
    return Errors(lambda rng, shape: rng.lognormal(0, sigma, shape), np.exp(sigma**2 / 2), 0)


def _rare_failure(rng: np.random.Generator, shape: tuple[int, int]) -> Floats:
    return rng.lognormal(0, 0.25, shape) * np.where(rng.random(shape) < 0.1, 10, 1)


CASES = {
    **{f"Lognormal, σ = {sigma:g}": lognormal(sigma) for sigma in (0.25, 0.5, 1)},
    "A squared normal, often near 0": Errors(
        lambda rng, shape: rng.chisquare(1, shape), 1, np.log(2) + special.digamma(0.5)
    ),
    "Pareto, with tail index 3": Errors(lambda rng, shape: 1 + rng.pareto(3, shape), 1.5, 1 / 3),
    "One run in ten is ten times worse": Errors(
        _rare_failure, 1.9 * lognormal(0.25).mean, 0.1 * np.log(10)
    ),
}


def simulate(errors: Errors, seeds: int, trials: int) -> dict[str, float]:
    """The share of ``trials`` studies with each outcome. The methods' errors are independent."""
    rng = np.random.default_rng(FIRST_TUNING_SEED)
    first, second = (errors.draw(rng, (seeds, trials)) for _ in range(2))
    steady = np.full_like(first, np.exp(errors.mean_log))

    def better(a: Floats, b: Floats) -> tuple[float, float]:
        """How often each of the two is called better."""
        mean, low, high, p_value = sign_flip_test(log_ratios(a, b))
        told = told_apart(low, high, p_value)
        return float(np.mean(told & (mean < 0))), float(np.mean(told & (mean > 0)))

    _, low, high = bootstrap_band(first, nonnegative=True)
    return {
        "Mean covered": float(np.mean((low <= errors.mean) & (errors.mean <= high))),
        "False alarms, alike": sum(better(first, second)),
        "False alarms, unlike": sum(better(first, steady)),
        "Twofold gap found": better(first, 2 * second)[0],
    }


def main(trials: Annotated[int, typer.Option(min=1, help="For each figure.")] = 10_000) -> None:
    """Print the table of docs/report.md: per cent of studies with 6, 10 and 20 seeds."""
    rows = []
    for name, errors in track(CASES.items(), "Simulating"):
        rates = [simulate(errors, seeds, trials) for seeds in SEEDS]
        rows.append([name, *(" / ".join(f"{100 * r[key]:.0f}" for r in rates) for key in rates[0])])
    typer.echo(markdown([["Errors", *rates[0]], *rows]))


if __name__ == "__main__":
    typer.run(main)
