"""Checks on the plain numbers that users pass in."""

import math
from numbers import Integral, Real


def whole_number(name: str, value: object, minimum: int = 1) -> int:
    """``value`` as an int of at least ``minimum``, or an error that names it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, got {value!r}")
    return int(value)


def finite_number(name: str, value: object) -> float:
    """``value`` as a finite float, or an error that names it."""
    if isinstance(value, bool) or not isinstance(value, Real) or not math.isfinite(value):
        raise ValueError(f"{name} must be a finite number, got {value!r}")
    return float(value)


def number_between(
    name: str, value: object, low: float, high: float = math.inf, ends: str = "[]"
) -> float:
    """``value`` as a finite float in a range, whose ``ends`` are closed "[]" or open "()"."""
    number = finite_number(name, value)
    above, below = ends[0] == "(", ends[1] == ")"
    if not low <= number <= high or (above and number == low) or (below and number == high):
        rule = f"{'above' if above else 'at least'} {low:g}"
        if high < math.inf:
            rule += f" and {'below' if below else 'at most'} {high:g}"
            rule = rule if above or below else f"between {low:g} and {high:g}"
        raise ValueError(f"{name} must be {rule}, got {value!r}")
    return number


def finite_point(name: str, value: object) -> tuple[float, float]:
    """``value`` as a finite (x, y) pair, or an error that names it."""
    try:
        x, y = value  # type: ignore[misc]
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a pair (x, y), got {value!r}") from None
    return finite_number(name, x), finite_number(name, y)  # type: ignore[has-type]
