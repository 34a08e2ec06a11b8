"""The page's tables, as Markdown. Every number and verdict is computed from the results."""

from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np

from gym_walls.arrays import Floats
from gym_walls.study.statistics import Interval, bootstrap_interval, paired_difference
from gym_walls.study.tables import interval, number
from gym_walls.world.layouts.maps import MAPS

from ..pages import markdown
from ..shared_runs import SHARED_LENGTHS, SHARED_METHODS
from .claims import CLAIMS
from .experiments import ALPHAS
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


def claims(results: Results) -> str:
    rows = []
    for claim in CLAIMS:
        cells = [
            f"**{claim.verdict(results, name)}**<br>{_shown(claim.test(results, name))}"
            for name in MAPS
        ]
        rows.append([f"{claim.number}. {claim.text}", claim.measure, *cells])
    return _table(["Claim", "Measured as", *MAPS], rows)


def methods(results: Results, column: str) -> str:
    rows = [
        [NAMES[label], *(_mean(results.score(label, name, column), column) for name in MAPS)]
        for label in SHARED_METHODS
    ]
    return _table(["Method", *MAPS], rows)


def separation(results: Results) -> str:
    labels = ALPHAS | {1.0: "td-oracle-embedding"}
    rows = [
        [f"{alpha:g}", *(_mean(results.score(label, "s-shape", c), c) for c in ("msve", "leakage"))]
        for alpha, label in labels.items()
    ]
    return _table(["α", "TD's MSVE on s-shape", "Leakage"], rows)


def convergence(results: Results) -> str:
    stages = {
        f"TD, {results.updates:,} updates": "td",
        NAMES["td-exact-last-layer"]: "td-exact-last-layer",
        f"TD, {max(results.curves('td-long', MAPS[0])):,} updates": "td-long",
        f"MC, {results.updates:,} updates": "mc",
    }
    rows = [
        [title, heading, *(_mean(results.score(label, name, column), column) for name in MAPS)]
        for column, heading in (("msve", "MSVE"), ("leakage", "Leakage"))
        for title, label in stages.items()
    ]
    return _table(["Method", "Score", *MAPS], rows)


def change_with_training(results: Results) -> str:
    """In words, how much the long run changes TD's mean MSVE on each map."""
    shares = {
        name: results.score("td-long", name).mean() / results.score("td", name).mean() - 1
        for name in MAPS
    }
    return ", ".join(f"{share:+.0%} on {name}" for name, share in shares.items())


def fixed_points(results: Results) -> str:
    rows = [
        [
            tiles,
            solution,
            *(_two_figures(results.exhibits[f"{name}/fixed points"][row, column]) for name in MAPS),
        ]
        for row, tiles in enumerate(("straddle the walls", "meet at the walls"))
        for column, solution in enumerate(("best fit, MC's limit", "TD's fixed point"))
    ]
    return _table(["Tiles", "Solution", *MAPS], rows)


def controls(results: Results) -> str:
    labels = ("td-random", "td-successor", "td-successor-by-td", "td-proximity", "td-proximity-mlp")
    rows = [
        [NAMES[label], *(_mean(results.score(label, name), "msve") for name in MAPS)]
        for label in labels
    ]
    twice = [_mean(_twice(results, name), "msve") for name in MAPS]
    return _table(["MSVE", *MAPS], [*rows, [f"TD, {2 * results.updates:,} updates", *twice]])


def control_differences(results: Results) -> str:
    def versus(first: str, second: str) -> Callable[[str], tuple[Floats, Floats]]:
        def msve(label: str, name: str) -> Floats:
            return _twice(results, name) if label == "twice" else results.score(label, name)

        return lambda name: (msve(first, name), msve(second, name))

    return _differences(
        {
            "Random encoder − plain TD": versus("td-random", "td"),
            "Successor features − random encoder": versus("td-successor", "td-random"),
            "Time proximity − random encoder": versus("td-proximity", "td-random"),
            "Successor features − TD for twice as long": versus("td-successor", "twice"),
            "Time proximity − TD for twice as long": versus("td-proximity", "twice"),
            "Successor features: learned by TD − by MC": versus(
                "td-successor-by-td", "td-successor"
            ),
            "Time proximity: MLP − distance classifier": versus("td-proximity-mlp", "td-proximity"),
        }
    )


def tails(results: Results) -> str:
    rows = [
        [
            f"{length:,}",
            tail,
            heading,
            *(_mean(results.score(label, name, column, length=length), column) for name in MAPS),
        ]
        for length in SHARED_LENGTHS
        for column, heading in (("msve", "MSVE"), ("bias", "Bias"))
        for label, tail in (("mc", "mean"), ("mc-zero-tail", "zero"))
    ]
    return _table(["Steps", "Tail", "Score", *MAPS], rows)


def _two_figures(value: float) -> str:
    return np.format_float_positional(value, precision=2, fractional=False, trim="-")


def _twice(results: Results, name: str) -> Floats:
    return results.curves("td-long", name)[2 * results.updates]


def _differences(pairs: Mapping[str, Callable[[str], tuple[Floats, Floats]]]) -> str:
    def cell(first: Floats, second: Floats) -> str:
        difference = paired_difference(first, second)
        word = "lower" if difference.mean < 0 else "higher"
        return f"**{word if difference.distinguishable else 'not told apart'}**<br>" + _shown(
            difference
        )

    rows = [[title, *(cell(*pair(name)) for name in MAPS)] for title, pair in pairs.items()]
    return _table(["Difference in MSVE", *MAPS], rows)


def _mean(values: Floats, column: str) -> str:
    if column != "msve":
        return _shown(bootstrap_interval(values))
    median = number(float(np.median(values)))
    return f"{_shown(bootstrap_interval(values, nonnegative=True))}<br>median {median}"


def _shown(estimate: Interval) -> str:
    return f"{number(estimate.mean)} ({interval(estimate.low, estimate.high)})"


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return markdown([header, *rows])
