"""The page's tables, as Markdown. Every number and verdict is computed from the results."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from gym_walls.arrays import Floats
from gym_walls.study.statistics import bootstrap_interval, paired_ratio

from ..pages import comparison_cell, markdown, spread
from ..scale import FULL
from .claims import CLAIMS, SUPPORTED, Claim
from .experiments import ALL_MAPS, ALPHAS, LONG_RUN, METHODS, S_SHAPES, SHORT
from .results import TWICE, Results

NAMES = {
    "mc": "MC",
    "td": "TD",
    "td-successor": "TD + successor features",
    "td-proximity": "TD + time proximity",
    "td-oracle-embedding": "TD + oracle (privileged)",
    "mc-oracle-embedding": "MC + oracle (privileged)",
}
HEADINGS = {"msve": "MSVE", "leakage": "leakage"}


def verdicts(results: Results) -> str:
    def cell(claim: Claim, name: str) -> str:
        verdict = claim.verdict(results, name)
        return f"**{verdict}**" if verdict == SUPPORTED else verdict

    return _by_map("Claim", {f"{c.number}. {c.text}": c for c in CLAIMS}, cell)


def measures(results: Results) -> str:
    rows = {f"{claim.number}. {claim.measure}": claim for claim in CLAIMS}
    return _by_map("Measure", rows, lambda claim, name: comparison_cell(claim.test(results, name)))


def methods(results: Results, column: str) -> str:
    rows = {NAMES[label]: label for label in METHODS}
    return _by_map("Method", rows, lambda k, name: _mean(results.score(k, name, column), column))


def separation(results: Results) -> str:
    columns = [(name, column) for name in S_SHAPES for column in HEADINGS]
    rows = [
        [f"{alpha:g}", *(_mean(results.score(label, name, c), c) for name, c in columns)]
        for alpha, label in (ALPHAS | {1.0: "td-oracle-embedding"}).items()
    ]
    return markdown([["α", *(f"TD's {HEADINGS[c]}, {name}" for name, c in columns)], *rows])


def convergence(results: Results) -> str:
    stages = {
        "TD": "td",
        "TD, then LSTD on its last hidden layer": "td-exact-last-layer",
        f"TD, {LONG_RUN} times the updates": "td-long",
        "MC": "mc",
    }
    rows = {
        f"{title}: {heading}": (label, column)
        for column, heading in HEADINGS.items()
        for title, label in stages.items()
    }
    return _by_map("Mean", rows, lambda k, name: _mean(results.score(k[0], name, k[1]), k[1]))


def fixed_points(results: Results) -> str:
    rows = {
        f"Tiles {tiles} the walls: {solution}": (row, column)
        for row, tiles in enumerate(("straddle", "meet at"))
        for column, solution in enumerate(("best fit", "TD's fixed point"))
    }

    def cell(place: tuple[int, int], name: str) -> str:
        error = results.exhibits[f"{name}/fixed points"][place]
        return np.format_float_positional(error, precision=2, fractional=False, trim="-")

    return _by_map("MSVE", rows, cell)


def controls(results: Results) -> str:
    pairs = {
        "Successor features ÷ TD for twice as long": ("td-successor", TWICE),
        "Time proximity ÷ TD for twice as long": ("td-proximity", TWICE),
        "Random encoder ÷ plain TD": ("td-random", "td"),
        "Successor features: learned by TD ÷ by MC": ("td-successor-by-td", "td-successor"),
        "Time proximity: MLP ÷ distance classifier": ("td-proximity-mlp", "td-proximity"),
    }

    def cell(pair: tuple[str, str], name: str) -> str:
        return comparison_cell(paired_ratio(*(results.msve(label, name) for label in pair)))

    return _by_map("Ratio of MSVEs", pairs, cell)


def tails(results: Results) -> str:
    rows = {
        f"{length:,} steps, {tail} tail: {heading}": (label, column, length)
        for length in (SHORT, FULL)
        for column, heading in (("msve", "MSVE"), ("bias", "bias"))
        for label, tail in (("mc", "mean"), ("mc-zero-tail", "zero"))
    }

    def cell(row: tuple[str, str, int], name: str) -> str:
        label, column, length = row
        return _mean(results.score(label, name, column, length=length), column)

    return _by_map("Mean", rows, cell)


def _mean(values: Floats, column: str) -> str:
    return spread(bootstrap_interval(values, nonnegative=column == "msve"))


def _by_map(corner: str, rows: Mapping[str, Any], cell: Callable[[Any, str], str]) -> str:
    """A table with a column for each map, and a row for each title in ``rows``."""
    body = ([title, *(cell(row, name) for name in ALL_MAPS)] for title, row in rows.items())
    return markdown([[corner, *ALL_MAPS], *body])
