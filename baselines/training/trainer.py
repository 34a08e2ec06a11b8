"""What training a value function and training an embedding have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from numbers import Integral, Real
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from gym_walls.evaluation.dataset import Dataset

from .model import Batch, Model, Parts
from .run import Columns, Run, Snapshot
from .stack import LOT, Stack


@dataclass(frozen=True, kw_only=True)
class Trainer(ABC):
    """Minibatch Adam on many runs at once, with the leakage paper's settings as defaults.

    Subclass :class:`ValueTrainer` or :class:`EmbeddingTrainer`. Every method that a subclass
    overrides is written for one run, and the trainer stacks them.
    """

    name: ClassVar[str]
    output: ClassVar[str]  # the part of the model that training returns

    updates: int = 40_000
    batch_size: int = 32
    learning_rate: float = 1e-3
    beta1: float = 0.9
    beta2: float = 0.999
    epsilon: float = 1e-8
    embedding_layers: tuple[int, ...] = (20, 20, 20, 2)
    device: str = "cpu"
    compile: bool | None = None  # None: only for jobs that are long enough to repay it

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
        self._require_layers("embedding_layers")
        self._require_choice("compile", None, True, False)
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
        return type(self).after_update is not Trainer.after_update

    def _check_job(self, datasets: Sequence[Dataset], seeds: Sequence[int]) -> None:
        if len(datasets) != len(seeds):
            raise ValueError(f"got {len(datasets)} datasets but {len(seeds)} seeds")
        for seed in seeds:
            if not isinstance(seed, Integral) or seed < 0:
                raise ValueError(f"a seed must be a whole number from 0 up, got {seed!r}")
        if self.device != "cpu" and not torch.cuda.is_available():
            raise RuntimeError(
                f"device={self.device!r} needs a CUDA GPU and a CUDA build of torch, but torch "
                f"{torch.__version__} finds no GPU here; use device='cpu'"
            )

    def _train(
        self, runs: Sequence[Run], stops: Sequence[int]
    ) -> Iterator[tuple[int, list[Snapshot]]]:
        """Each run's output network after each number of updates in ``stops``."""
        groups: dict[int, list[Run]] = {}
        for run in runs:
            groups.setdefault(run.width, []).append(run)
        stacks = [(group, Stack(self, group)) for group in groups.values()]
        done = 0
        for stop in stops:
            snapshots = {}
            for group, stack in stacks:
                for start in range(done, stop, LOT):
                    stack.advance(min(LOT, stop - start))
                for run, model in zip(group, stack.models(), strict=True):
                    snapshots[run] = Snapshot(run.inputs, getattr(model, self.output))
            done = stop
            yield stop, [snapshots[run] for run in runs]

    def _require_count(self, field: str, least: int) -> None:
        value = getattr(self, field)
        if not _is_count(value, least):
            raise ValueError(f"{field} must be a whole number from {least} up, got {value!r}")

    def _require_between(self, field: str, low: float, high: float, ends: str = "[]") -> None:
        value = getattr(self, field)
        allowed = [edge for edge, end in zip((low, high), ends, strict=True) if end in "[]"]
        if not isinstance(value, Real) or not (low < float(value) < high or value in allowed):
            raise ValueError(f"{field} must be in {ends[0]}{low}, {high}{ends[1]}, got {value!r}")

    def _require_choice(self, field: str, *choices: object) -> None:
        if (value := getattr(self, field)) not in choices:
            raise ValueError(f"{field} must be {' or '.join(map(repr, choices))}, got {value!r}")

    def _require_layers(self, field: str) -> None:
        sizes = getattr(self, field)
        if np.ndim(sizes) != 1 or not len(sizes) or not all(_is_count(size, 1) for size in sizes):
            raise ValueError(f"{field} must be a list of positive layer sizes, got {sizes!r}")
        object.__setattr__(self, field, tuple(map(int, sizes)))


def _is_count(value: object, least: int) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool) and int(value) >= least
