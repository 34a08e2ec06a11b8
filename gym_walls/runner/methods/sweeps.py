"""One evaluator at every combination of some hyper-parameters."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from itertools import product
from typing import Any

from .discovery import load_evaluator
from .hyperparameters import configure, name_of


@dataclass(frozen=True, eq=False)
class Variant:
    """One setting of a sweep. It is an evaluator itself, and remembers what was swept."""

    evaluator: Any
    name: str
    parameters: Mapping[str, Any]
    family: object = field(repr=False)  # shared by the settings of one sweep

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.evaluator(*arguments, **keywords)

    def __getattr__(self, name: str) -> Any:
        if name == "evaluator" or name.startswith("__"):  # asked for while copying or unpickling
            raise AttributeError(name)
        return getattr(self.evaluator, name)


def sweep(evaluator: Any, /, **values: Iterable[Any]) -> list[Variant]:
    """An evaluator for each combination of ``values``, for :func:`benchmark`.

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
) -> list[Variant]:
    """``target`` with the ``fixed`` values, at each combination of ``choices``."""
    family = object()
    settings = [dict(zip(choices, chosen, strict=True)) for chosen in product(*choices.values())]
    return [Variant(configure(target, {**fixed, **one}), name, one, family) for one in settings]


def source_name(source: Any, loaded: Any) -> str:
    """The name under which an evaluator was asked for, or else its own."""
    return source.rpartition(":")[2] if isinstance(source, str) else name_of(loaded)


def _choices(name: str, listed: Iterable[Any]) -> list[Any]:
    if isinstance(listed, str | bytes) or not isinstance(listed, Iterable):
        raise TypeError(f"sweep takes a list for each hyper-parameter: write {name}=[{listed!r}]")
    choices = sorted(listed, key=repr) if isinstance(listed, set) else list(listed)
    if not choices:
        raise ValueError(f"sweep was given no values for {name}")
    return choices
