"""The figures that one part of the speed benchmark collects, as numbers that can be stored."""

from dataclasses import dataclass, field
from math import inf
from typing import Any

from .measures import Cost

SCALES: dict[str, dict[str, float]] = {
    "s": {" s": 1, " ms": 1e-3, " µs": 1e-6},
    "/s": {" M/s": 1e6, " k/s": 1e3, "/s": 1},
}
TENFOLD_LIMIT = 12
LEAST_MEGABYTES = 1  # Less is lost in the allocator's own variation.


@dataclass
class Findings:
    """Rows for the page's three kinds of table, and the bounds that were missed.

    A row with a ``key`` can be quoted in the page's opening.
    """

    figures: list[dict[str, Any]] = field(default_factory=list)
    comparisons: list[dict[str, Any]] = field(default_factory=list)
    growth: list[dict[str, Any]] = field(default_factory=list)
    misses: list[str] = field(default_factory=list)

    def figure(self, what: str, value: float, unit: str = "", key: str = "") -> None:
        self.figures.append({"what": what, "value": float(value), "unit": unit, "key": key})

    def time(self, what: str, seconds: float, key: str = "") -> None:
        self.figure(what, seconds, "s", key)

    def rate(self, what: str, per_second: float, key: str = "") -> None:
        self.figure(what, per_second, "/s", key)

    def at_least(
        self, what: str, value: float, bound: float, unit: str = "×", key: str = ""
    ) -> None:
        self.figure(what, value, unit, key)
        self.expect(what, value, unit, least=bound)

    def at_most(
        self, what: str, value: float, bound: float, unit: str = "×", key: str = ""
    ) -> None:
        self.figure(what, value, unit, key)
        self.expect(what, value, unit, most=bound)

    def beside(
        self,
        what: str,
        ours: float,
        peer: str,
        theirs: float,
        least: float = 0,
        unit: str = "s",
        key: str = "",
    ) -> None:
        """Our seconds and a peer's, or two rates (``"/s"``). ``least`` bounds the speed-up."""
        speed = float(ours / theirs if unit == "/s" else theirs / ours)
        sides = {"ours": float(ours), "peer": peer, "theirs": float(theirs)}
        self.comparisons.append({"what": what, **sides, "speed": speed, "unit": unit, "key": key})
        self.expect(f"{what}: speed over {peer}", speed, "×", least=least)

    def tenfold(self, what: str, small: Cost, large: Cost) -> None:
        """The costs of some work and of ten times as much."""
        memory = max(large.megabytes, LEAST_MEGABYTES) / max(small.megabytes, LEAST_MEGABYTES)
        ratios = {"time": large.seconds / small.seconds, "memory": memory}
        self.growth.append({"what": what, "small": small.seconds, "large": large.seconds, **ratios})
        for name, ratio in ratios.items():
            self.expect(f"{what}, tenfold: {name}", ratio, "×", most=TENFOLD_LIMIT)

    def expect(
        self, what: str, value: float, unit: str, least: float = -inf, most: float = inf
    ) -> None:
        """Note a miss for the command to print. The page shows no bounds."""
        if not least <= value <= most:
            bound = shown(least if value < least else most, unit)
            self.misses.append(f"{what} is {shown(value, unit)}, past its bound of {bound}")


def shown(value: float, unit: str = "") -> str:
    """Three figures and the unit. Seconds and rates get a prefix."""
    scales = SCALES.get(unit, {unit: 1})
    name = next((name for name, scale in scales.items() if value >= scale), [*scales][-1])
    scaled = value / scales[name]
    return (f"{scaled:,.0f}" if abs(scaled) >= 100 else f"{scaled:.3g}") + name
