"""The page's tables, as Markdown. Every number and verdict is computed from the results."""

from collections.abc import Iterable, Sequence

import numpy as np

from gym_walls.arrays import Floats
from gym_walls.study.statistics import bootstrap_interval, paired_ratio
from gym_walls.study.tables import number

from ..pages import comparison_cell, markdown, spread
from ..shared_runs import FULL, PAPER_METHODS, SHORT
from .claims import CLAIMS
from .experiments import ALPHAS, S_SHAPES
from .results import Results

NAMES = {
    "mc": "MC",
    "td": "TD",
    "td-successor": "TD + successor features",
    "td-proximity": "TD + time proximity",
    "td-oracle-embedding": "TD + oracle (privileged)",
    "mc-oracle-embedding": "MC + oracle (privileged)",
    "td-random": "TD + random encoder",
    "td-successor-by-td": "TD + successor features learned by TD",
    "td-proximity-mlp": "TD + time proximity, MLP classifier",
    "td-exact-last-layer": "TD, then the exact fixed point on its last hidden layer",
}
HEADINGS = {"msve": "MSVE", "leakage": "leakage"}


def claims(results: Results, maps: Sequence[str]) -> str:
    rows = []
    for claim in CLAIMS:
        cells = [
            f"**{claim.verdict(results, name)}**<br>{spread(claim.test(results, name))}"
            for name in maps
        ]
        rows.append([f"{claim.number}. {claim.text}", claim.measure, *cells])
    return _table(["Claim", "Measured as", *maps], rows)


def methods(results: Results, maps: Sequence[str], column: str) -> str:
    rows = [
        [NAMES[label], *(_mean(results.score(label, name, column), column) for name in maps)]
        for label in PAPER_METHODS
    ]
    return _table(["Method", *maps], rows)


def separation(results: Results) -> str:
    columns = [(name, column) for name in S_SHAPES for column in HEADINGS]
    rows = [
        [f"{alpha:g}", *(_mean(results.score(label, name, c), c) for name, c in columns)]
        for alpha, label in (ALPHAS | {1.0: "td-oracle-embedding"}).items()
    ]
    return _table(["α", *(f"TD's {HEADINGS[c]}, {name}" for name, c in columns)], rows)


def convergence(results: Results, maps: Sequence[str]) -> str:
    stages = {
        f"TD, {results.updates:,} updates": "td",
        NAMES["td-exact-last-layer"]: "td-exact-last-layer",
        f"TD, {max(results.curves('td-long', maps[0])):,} updates": "td-long",
        f"MC, {results.updates:,} updates": "mc",
    }
    rows = [
        [title, heading, *(_mean(results.score(label, name, column), column) for name in maps)]
        for column, heading in HEADINGS.items()
        for title, label in stages.items()
    ]
    return _table(["Method", "Score", *maps], rows)


def fixed_points(results: Results, maps: Sequence[str]) -> str:
    rows = [
        [
            tiles,
            solution,
            *(_two_figures(results.exhibits[f"{name}/fixed points"][row, column]) for name in maps),
        ]
        for row, tiles in enumerate(("straddle the walls", "meet at the walls"))
        for column, solution in enumerate(("best fit, MC's limit", "TD's fixed point"))
    ]
    return _table(["Tiles", "Solution", *maps], rows)


def controls(results: Results, maps: Sequence[str]) -> str:
    labels = ("td-random", "td-successor", "td-successor-by-td", "td-proximity", "td-proximity-mlp")
    rows = [
        [NAMES[label], *(_mean(results.score(label, name), "msve") for name in maps)]
        for label in labels
    ]
    twice = [_mean(_twice(results, name), "msve") for name in maps]
    return _table(["MSVE", *maps], [*rows, [f"TD, {2 * results.updates:,} updates", *twice]])


def control_ratios(results: Results, maps: Sequence[str]) -> str:
    def msve(label: str, name: str) -> Floats:
        return _twice(results, name) if label == "twice" else results.score(label, name)

    pairs = {
        "Random encoder ÷ plain TD": ("td-random", "td"),
        "Successor features ÷ random encoder": ("td-successor", "td-random"),
        "Time proximity ÷ random encoder": ("td-proximity", "td-random"),
        "Successor features ÷ TD for twice as long": ("td-successor", "twice"),
        "Time proximity ÷ TD for twice as long": ("td-proximity", "twice"),
        "Successor features: learned by TD ÷ by MC": ("td-successor-by-td", "td-successor"),
        "Time proximity: MLP ÷ distance classifier": ("td-proximity-mlp", "td-proximity"),
    }
    rows = [
        [title, *(comparison_cell(paired_ratio(msve(a, name), msve(b, name))) for name in maps)]
        for title, (a, b) in pairs.items()
    ]
    return _table(["Ratio of MSVEs", *maps], rows)


def tails(results: Results, maps: Sequence[str]) -> str:
    rows = [
        [
            f"{length:,}",
            tail,
            heading,
            *(_mean(results.score(label, name, column, length=length), column) for name in maps),
        ]
        for length in (SHORT, FULL)
        for column, heading in (("msve", "MSVE"), ("bias", "Bias"))
        for label, tail in (("mc", "mean"), ("mc-zero-tail", "zero"))
    ]
    return _table(["Steps", "Tail", "Score", *maps], rows)


def _two_figures(value: float) -> str:
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def _twice(results: Results, name: str) -> Floats:
    return results.curves("td-long", name)[2 * results.updates]


def _mean(values: Floats, column: str) -> str:
    if column != "msve":
        return spread(bootstrap_interval(values))
    median = number(float(np.median(values)))
    return f"{spread(bootstrap_interval(values, nonnegative=True))}<br>median {median}"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return markdown([header, *rows])
