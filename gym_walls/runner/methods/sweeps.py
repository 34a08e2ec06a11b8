"""An evaluator at one setting, and at every combination of some hyper-parameters."""

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from itertools import islice, product
from typing import Any

from .discovery import load_evaluator
from .hyperparameters import Cell, as_cell, configure, name_of

MAX_SETTINGS = 10_000


@dataclass(eq=False)
class Method:
    """An evaluator at one setting, for which it can stand in."""

    evaluator: Any
    build: Callable[[], Any] = field(repr=False)  # makes it anew, so that a run's seed applies
    name: str
    parameters: dict[str, Cell]
    swept: tuple[str, ...]
    family: object = field(repr=False)  # shared by the settings of one sweep
    label: str = ""

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.evaluator(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name == "evaluator" or name.startswith("__"):  # asked for while copying or unpickling
            raise AttributeError(name)
        return getattr(self.evaluator, name)


def sweep(evaluator: Any, /, **values: Iterable[Any]) -> list[Method]:
    """An evaluator for each combination of ``values``, for ``benchmark``.

    ``evaluator`` is a class, a dataclass instance, a function with keyword arguments after
    ``(data, seed)``, or a name. ``**{"embedding.updates": [...]}`` reaches into a nested dataclass.
    """
    choices = {name: _choices(name, listed) for name, listed in values.items()}
    if not choices:
        raise ValueError("sweep needs a hyper-parameter to vary, such as learning_rate=[0.1, 0.01]")
    target = load_evaluator(evaluator) if isinstance(evaluator, str) else evaluator
    return variants(target, source_name(evaluator, target), {}, choices)


def variants(
    target: Any, name: str, fixed: Mapping[str, Any], choices: Mapping[str, list[Any]]
) -> list[Method]:
    """``target`` with the ``fixed`` values, at each combination of ``choices``."""
    if math.prod(map(len, choices.values())) > MAX_SETTINGS:
        raise ValueError(
            f"the values of {' × '.join(choices)} give {name} more settings than the limit of "
            f"{MAX_SETTINGS:,}"
        )
    methods, family = [], object()
    for chosen in product(*choices.values()):
        setting = dict(zip(choices, chosen, strict=True))
        build = partial(configure, target, {**fixed, **setting})
        cells = {key: as_cell(value) for key, value in setting.items()}
        methods.append(Method(build(), build, name, cells, tuple(cells), family))
    return methods


def source_name(source: Any, loaded: Any) -> str:
    """The name under which an evaluator was asked for, or else its own."""
    return source.rpartition(":")[2] if isinstance(source, str) else name_of(loaded)


def _choices(name: str, listed: Iterable[Any]) -> list[Any]:
    if isinstance(listed, str | bytes) or not isinstance(listed, Iterable):
        raise TypeError(f"sweep takes a list for each hyper-parameter: write {name}=[{listed!r}]")
    ordered = sorted(listed, key=repr) if isinstance(listed, set) else listed
    if not (choices := list(islice(ordered, MAX_SETTINGS + 1))):
        raise ValueError(f"sweep was given no values for {name}")
    return choices
