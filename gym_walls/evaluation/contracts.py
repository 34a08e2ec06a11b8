"""What an evaluator and an embedding have to be.

An evaluator is any callable ``(data, seed) -> predict``. Three things are optional:

- It may yield ``(updates, predict)`` pairs in place of returning, which gives a learning curve.
- ``fit_many(datasets, seeds)`` trains several runs at once. It returns one ``predict`` per run, or
  yields ``(updates, [predict, ...])`` pairs.
- With ``privileged = True`` it is also given ``layout=``, and every table marks it.

An embedding is any callable ``(data, seed) -> encode``, with the last two options too.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from ..arrays import Observations
from ..data.dataset import Dataset
from ..world.layouts.layout import Layout

Predict: TypeAlias = Callable[[Observations], Any]  # (n, ...) -> (n,) or (n, 1), NumPy or torch
Encode: TypeAlias = Callable[[Observations], Any]  # (n, ...) -> (n, d)
Evaluator: TypeAlias = Callable[..., Predict | Iterator[tuple[int, Predict]]]
Embedding: TypeAlias = Callable[..., Encode]


class UnsupportedData(ValueError):
    """The evaluator cannot estimate the target policy's value from this kind of data."""


class Diverged(ValueError):
    """An estimate is not finite."""


def is_privileged(method: object) -> bool:
    """Whether an evaluator or embedding asks to see the layout."""
    return bool(getattr(method, "privileged", False))


def assumes_world(method: object) -> bool:
    """Whether an evaluator is built on the rules of this kind of world, and so is not general."""
    return bool(getattr(method, "assumes_world", False))


def layout_argument(method: object, layout: Layout | None) -> dict[str, Layout]:
    """The keyword arguments that ``method`` is owed: the layout if it is privileged, else none."""
    if not is_privileged(method):
        return {}
    if layout is None:
        raise TypeError(f"{type(method).__name__} is privileged: call it with layout=task.layout")
    return {"layout": layout}


def fit_all(
    method: Callable[..., Any],
    datasets: Sequence[Dataset],
    seeds: Sequence[int],
    layout: Layout | None,
) -> Any:
    """Fit ``method`` to each dataset, stacked if it can be, and return what ``fit_many`` would."""
    extra = layout_argument(method, layout)
    if hasattr(method, "fit_many"):
        return method.fit_many(datasets, seeds, **extra)
    return [method(data, seed, **extra) for data, seed in zip(datasets, seeds, strict=True)]


def require_positions(data: Dataset, method: str) -> None:
    """Refuse other observations on behalf of a method that needs (x, y)."""
    if data.observation != "position":
        raise UnsupportedData(f"{method} needs (x, y) positions, not {data.observation}")


def require_on_policy(data: Dataset, method: str) -> None:
    """Refuse off-policy data on behalf of a method that has no correction for it."""
    if not data.on_policy:
        raise UnsupportedData(
            f"{method} cannot correct for data gathered under another policy; "
            "it would estimate the behaviour policy's value"
        )
