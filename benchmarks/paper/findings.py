"""The page's sentences about the results, each computed from them."""

from collections import Counter
from collections.abc import Sequence

from gym_walls.study.statistics import paired_ratio
from gym_walls.study.tables import number
from gym_walls.world.layouts.maps import MAPS, THIN_MAPS

from ..pages import direction, grouped, listed
from .claims import CLAIMS
from .results import Results


def ratios(results: Results, first: str, second: str, maps: Sequence[str], of: str) -> str:
    """As in "2.00 and 1.10 times MC's (higher on a; not told apart on b)"."""
    found = {n: paired_ratio(results.score(first, n), results.score(second, n)) for n in maps}
    verdicts = grouped({name: direction(ratio) for name, ratio in found.items()})
    return f"{listed(number(ratio.mean) for ratio in found.values())} times {of} ({verdicts})"


def tally(results: Results, maps: Sequence[str]) -> str:
    counts = Counter(claim.verdict(results, name) for claim in CLAIMS for name in maps)
    verdicts = dict.fromkeys(["holds", "reversed", "not shown", *counts])
    return "; ".join(f"{verdict}, {counts[verdict]}" for verdict in verdicts)


def holding_everywhere(results: Results) -> str:
    return listed(
        claim.number
        for claim in CLAIMS
        if all(claim.verdict(results, name) == "holds" for name in (*MAPS, *THIN_MAPS))
    )


def holding_only(results: Results, these: Sequence[str], others: Sequence[str]) -> str:
    """The claims that hold on a map of ``these`` and not on its counterpart in ``others``."""
    places = {
        claim.number: [
            name
            for name, other in zip(these, others, strict=True)
            if claim.verdict(results, name) == "holds" != claim.verdict(results, other)
        ]
        for claim in CLAIMS
    }
    return listed(f"{claim} ({', '.join(names)})" for claim, names in places.items() if names)
