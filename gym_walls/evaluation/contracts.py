"""What an evaluator and an embedding have to be.

An evaluator is any callable ``(data, seed) -> predict``. Four things are optional:

- It may yield ``(updates, predict)`` pairs in place of returning, which gives a learning curve.
- ``fit_many(datasets, seeds)`` trains several runs at once. It returns one ``predict`` per run, or
  yields ``(updates, [predict, ...])`` pairs.
- With ``privileged = True`` it is also given ``layout=``, and every table marks it.
- With ``assumes_world = True`` every table marks it as built on the rules of this kind of world.

An embedding is any callable ``(data, seed) -> encode``, which may be stacked or privileged too.
"""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

from ..arrays import Observations
from ..data.dataset import Dataset
from ..data.errors import UnsupportedData as UnsupportedData
from ..world.layouts.layout import Layout

Predict: TypeAlias = Callable[[Observations], Any]  # (n, ...) -> (n,) or (n, 1), NumPy or torch
Encode: TypeAlias = Callable[[Observations], Any]  # (n, ...) -> (n, d)
Evaluator: TypeAlias = Callable[..., Predict | Iterator[tuple[int, Predict]]]
Embedding: TypeAlias = Callable[..., Encode]


class Diverged(ValueError):
    """An estimate is not finite, or lies far outside what the rewards allow."""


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


def is_stacked(method: Any) -> bool:
    """Whether ``fit_many`` may stand in for calling an evaluator or embedding."""
    for kind in type(method).__mro__:
        if "fit_many" in vars(kind):
            return callable(method.fit_many)
        if "__call__" in vars(kind) and hasattr(type(method), "fit_many"):
            return False  # A subclass changed the call, which the inherited fit_many would skip.
    return hasattr(method, "fit_many")


def checkpoints(
    method: Any, datasets: Sequence[Dataset], seeds: Sequence[int], layout: Layout | None
) -> Iterator[tuple[int | None, list[Any]]]:
    """Fit ``method``, and yield (updates, a result for each run); None if it does not yield.

    A method that is not stacked takes one dataset.
    """
    extra = layout_argument(method, layout)
    stacked = is_stacked(method)
    if stacked:
        fitted = method.fit_many(list(datasets), list(seeds), **extra)
    else:
        (data,), (seed,) = datasets, seeds
        fitted = method(data, seed, **extra)
    for updates, result in _as_checkpoints(fitted):
        results = list(result) if stacked else [result]
        if len(results) != len(seeds):
            raise ValueError(f"fit_many gave {len(results)} results for {len(seeds)} runs")
        yield updates, results


def fit_all(
    method: Any, datasets: Sequence[Dataset], seeds: Sequence[int], layout: Layout | None
) -> list[Any]:
    """The final result of ``method`` on each dataset, from one stack if it can be stacked."""
    singly = [([data], [seed]) for data, seed in zip(datasets, seeds, strict=True)]
    groups = [(list(datasets), list(seeds))] if is_stacked(method) else singly
    finals = (deque(checkpoints(method, *group, layout), maxlen=1)[0] for group in groups)
    return [result for _, results in finals for result in results]


def final_result(fitted: Any) -> Any:
    """What an evaluator returned, or the last checkpoint of one that yields."""
    return deque(_as_checkpoints(fitted), maxlen=1)[0][1]


def _as_checkpoints(fitted: Any) -> Iterator[tuple[int | None, Any]]:
    if not isinstance(fitted, Iterator):
        yield None, fitted
        return
    checkpoint = None
    for checkpoint in fitted:
        if not isinstance(checkpoint, tuple | list) or len(checkpoint) != 2:
            raise ValueError("an evaluator that yields must yield (updates, predict) pairs")
        yield int(checkpoint[0]), checkpoint[1]
    if checkpoint is None:
        raise ValueError("the evaluator yielded no (updates, predict) pair")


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
