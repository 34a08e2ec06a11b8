"""What training a value function and training an embedding have in common."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby, islice
from math import inf
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from gym_walls.checks import finite_number, whole_number
from gym_walls.data.dataset import Dataset
from gym_walls.progress import track

from .acceleration import missing_build_tool
from .model import Batch, Model, Parts
from .run import Columns, Run, Scaling, Snapshot
from .stack import Stack

COMPILE_FROM = 10_000  # updates; fewer finish uncompiled before a first compilation would
# The compiled step takes one of these numbers of runs. They fit in a core's cache, and jobs of any
# size share two compilations.
COMPILED_RUNS = (10, 20)
_UPDATES_PER_TICK = 1000  # of the progress bar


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
    averaging: float = 0.0  # return weights averaged over about this share of the latest updates
    embedding_layers: tuple[int, ...] = (20, 20, 20, 2)
    scaling: Scaling = "standard"
    device: str = "cpu"
    compile: bool | None = None  # None: from COMPILE_FROM updates up, where there is a compiler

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
            whole_number("seed", seed, 0)
        if self.device != "cpu" and not torch.cuda.is_available():
            raise RuntimeError(
                f"device={self.device!r} needs a CUDA GPU and a CUDA build of torch, but torch "
                f"{torch.__version__} finds no GPU here; use device='cpu'"
            )

    def _train(
        self, runs: Iterable[Run], stops: Sequence[int]
    ) -> Iterator[tuple[int, list[Snapshot]]]:
        """Each run's output network after each number of updates in ``stops``."""
        stacks: Iterable[Stack] = self._stacks(runs)
        if len(stops) > 1:  # otherwise each stack's tables are freed as it finishes
            stacks = list(stacks)
        for stop in stops:
            snapshots: list[Snapshot] = []
            for stack in stacks:
                first = len(snapshots) + 1
                label = f"{self.name}, runs {first} to {first + len(stack.runs) - 1}"
                for start in track(range(stack.done, stop, _UPDATES_PER_TICK), label):
                    stack.advance(min(_UPDATES_PER_TICK, stop - start))
                snapshots += stack.snapshots()
                del stack  # before the next one is built
            yield stop, snapshots

    def _stacks(self, runs: Iterable[Run]) -> Iterator[Stack]:
        sizes = COMPILED_RUNS if self._compiles() else ()
        for _, alike in groupby(runs, lambda run: run.width):
            while members := list(islice(alike, max(sizes, default=None))):
                yield Stack(self, members, next((n for n in sizes if n >= len(members)), None))

    def _compiles(self) -> bool:
        wanted = self.updates >= COMPILE_FROM if self.compile is None else self.compile
        if not wanted or self.device != "cpu":
            return False
        if missing := missing_build_tool():
            if self.compile:
                raise RuntimeError(f"compile=True needs {missing}")
            warnings.warn(
                f"training is several times slower without {missing}; install it, or pass "
                "compile=False to silence this",
                stacklevel=1,
            )
        return not missing

    def _require_count(self, field: str, least: int) -> None:
        object.__setattr__(self, field, whole_number(field, getattr(self, field), least))

    def _require_between(self, field: str, low: float, high: float, ends: str = "[]") -> None:
        value = finite_number(field, getattr(self, field))
        allowed = [edge for edge, end in zip((low, high), ends, strict=True) if end in "[]"]
        if not (low < value < high or value in allowed):
            raise ValueError(f"{field} must be in {ends[0]}{low}, {high}{ends[1]}, got {value!r}")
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
