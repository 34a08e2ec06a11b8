"""What training a value function and training an embedding have in common."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice

import torch

from gym_walls.checks import whole_number
from gym_walls.data.dataset import Dataset
from gym_walls.progress import track

from .acceleration import CompilationFailed
from .algorithm import Algorithm
from .run import Run, Snapshot
from .stack import Stack, updates_per_block

COMPILE_FROM = 10_000  # updates; fewer finish uncompiled before a first compilation would
# The compiled step takes one of these numbers of runs. They fit in a core's cache, and jobs of any
# size share two compilations.
COMPILED_RUNS = (10, 20)
_UPDATES_PER_TICK = 1000  # of the progress bar
_compilation_failures: list[str] = []  # in this process


@dataclass(frozen=True, kw_only=True)
class Trainer(Algorithm):
    """Trains many runs of an algorithm at once.

    Subclass :class:`ValueTrainer` or :class:`EmbeddingTrainer`. Every method that a subclass
    overrides is written for one run, and the trainer stacks them.
    """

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
        wanted = self.updates >= COMPILE_FROM if self.compile is None else self.compile
        for _, alike in groupby(runs, lambda run: (run.width, updates_per_block(self, run))):
            if wanted and self.device == "cpu":
                yield from self._compiled_stacks(alike)
            else:
                yield Stack(self, list(alike), None)

    def _compiled_stacks(self, runs: Iterator[Run]) -> Iterator[Stack]:
        while members := list(islice(runs, max(COMPILED_RUNS))):
            try:
                yield Stack(self, members, min(n for n in COMPILED_RUNS if n >= len(members)))
            except CompilationFailed as failure:
                if self.compile:
                    raise
                _warn_once(failure)
                break
        if members:  # compiling failed
            yield Stack(self, list(chain(members, runs)), None)


def _warn_once(failure: CompilationFailed) -> None:
    _compilation_failures.append(str(failure))
    if len(_compilation_failures) == 1:
        warnings.warn(
            f"training uncompiled, which is several times slower: {failure}", stacklevel=1
        )
