"""A training algorithm for one run: its settings, and the methods that a subclass overrides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import inf
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from gym_walls.checks import number_between, whole_number
from gym_walls.data.dataset import Dataset

from .inputs import Scaling
from .model import Batch, Model, Parts
from .run import Columns, Run


@dataclass(frozen=True, kw_only=True)
class Algorithm(ABC):
    """Minibatch Adam on a loss, with the leakage paper's settings as defaults."""

    name: ClassVar[str]
    output: ClassVar[str]  # the part of the model that training returns

    updates: int = 40_000
    batch_size: int = 32
    learning_rate: float = 1e-3
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    averaging: float = 0.0  # return weights averaged over about this share of the latest updates
    embedding_layers: tuple[int, ...] = (20, 20, 20, 2)
    scaling: Scaling = "standard"
    components: int | None = 64  # larger observations are projected on this many principal ones
    device: str | torch.device = "cpu"
    compile: bool | None = None  # None: long jobs only, and uncompiled if compiling fails

    def __init_subclass__(cls) -> None:
        # A variant of TD must not appear in a table as "td".
        cls.name = vars(cls).get("name", cls.__name__)

    def __post_init__(self) -> None:
        self._require_count("updates", least=0)
        self._require_count("batch_size", least=1)
        self._require_between("learning_rate", 0, inf, "()")
        self._require_between("epsilon", 0, inf, "()")
        self._require_between("beta1", 0, 1, "[)")
        self._require_between("beta2", 0, 1, "[)")
        self._require_between("averaging", 0, 1)
        self._require_layers("embedding_layers")
        self._require_choice("scaling", "standard", "unit")
        self._require_choice("compile", None, True, False)
        if self.components is not None:
            self._require_count("components", least=2)
        object.__setattr__(self, "device", str(self.device))
        if str(self.device).partition(":")[0] not in ("cpu", "cuda"):
            raise ValueError(f"device must be 'cpu', 'cuda' or 'cuda:N', got {self.device!r}")

    @abstractmethod
    def initialize(self, inputs: int, rng: np.random.Generator) -> Parts:
        """The model's named parts, each a Network or an array, for ``inputs`` input features."""

    def columns(self, data: Dataset) -> Columns:
        """(n, ...) arrays whose rows join ``states`` and ``next_states`` in each minibatch."""
        return {}

    def sample(self, run: Run, rng: np.random.Generator, count: int) -> Columns:
        """``count`` rows as (count, ...) arrays, which are cut into consecutive minibatches."""
        return run.take(rng.integers(len(run.data), size=count))

    @abstractmethod
    def loss(self, model: Model, batch: Batch) -> Tensor:
        """One run's loss on one minibatch: a number, or (batch_size,) numbers to be averaged."""

    def after_update(self, model: Model, update: Tensor) -> None:  # noqa: B027
        """Assign to parts of ``model`` after update number ``update``, which counts from 1."""

    @property
    def has_hook(self) -> bool:
        return type(self).after_update is not Algorithm.after_update

    def _require_count(self, field: str, least: int) -> None:
        object.__setattr__(self, field, whole_number(field, getattr(self, field), least))

    def _require_between(self, field: str, low: float, high: float, ends: str = "[]") -> None:
        value = number_between(field, getattr(self, field), low, high, ends)
        object.__setattr__(self, field, value)

    def _require_choice(self, field: str, *choices: object) -> None:
        if (value := getattr(self, field)) not in choices:
            raise ValueError(f"{field} must be {' or '.join(map(repr, choices))}, got {value!r}")

    def _require_layers(self, field: str) -> None:
        sizes = getattr(self, field)
        if np.ndim(sizes) != 1 or not len(sizes):
            raise ValueError(f"{field} must be a list of layer sizes, got {sizes!r}")
        whole = tuple(whole_number(f"each of {field}", size) for size in sizes)
        object.__setattr__(self, field, whole)
