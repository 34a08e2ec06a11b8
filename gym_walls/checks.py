"""Checks on the plain numbers that users pass in."""

import math
from numbers import Integral, Real

MAX_BYTES = 4_000_000_000  # of the arrays that one request makes


def whole_number(name: str, value: object, minimum: int = 1, maximum: float = math.inf) -> int:
    """``value`` as an int from ``minimum`` to ``maximum``, or an error that names it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise ValueError(f"{name} must be a whole number of at least {minimum}, got {value!r}")
    if int(value) > maximum:
        raise ValueError(f"{name} must be at most {maximum:,}, got {int(value):,}")
    return int(value)


def require_memory(what: str, size: int) -> None:
    """Refuse a request for ``what``, which takes ``size`` bytes, before any are allocated."""
    if size > MAX_BYTES:
        raise ValueError(
            f"{what} would take {-(-size // 10**9):,} GB, past the limit of {MAX_BYTES / 1e9:g} GB"
        )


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
