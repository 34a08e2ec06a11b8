"""The page's sentences about the results, each computed from them."""

from collections import Counter
from collections.abc import Sequence

from gym_walls.study.statistics import paired_ratio

from ..pages import direction, span, tally
from .claims import CLAIMS, CONTRADICTED, NOT_APPLICABLE, SUPPORTED
from .results import Results


def ratios(results: Results, first: str, second: str, maps: Sequence[str], of: str) -> str:
    """As in "1.10 to 2.00 times MC's (significantly higher on 2 of 3 maps)"."""
    found = [paired_ratio(results.msve(first, n), results.msve(second, n)) for n in maps]
    outcomes = tally(map(direction, found), "maps", "on")
    return f"{span(ratio.mean for ratio in found)} times {of} ({outcomes})"


def verdicts(results: Results, maps: Sequence[str]) -> str:
    counts = Counter(claim.verdict(results, name) for claim in CLAIMS for name in maps)
    return (
        f"Of {counts.total() - counts[NOT_APPLICABLE]} tests of a claim on a map, the paper is "
        f"supported in {counts[SUPPORTED]} and contradicted in {counts[CONTRADICTED] or 'none'}"
    )
