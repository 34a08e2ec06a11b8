"""What training a value function and training an embedding have in common."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, pairwise

import torch

from gym_walls.checks import whole_number
from gym_walls.data.dataset import Dataset
from gym_walls.progress import track

from .acceleration import CompilationFailed, Compiler
from .algorithm import Algorithm
from .run import Run, Snapshot
from .stack import Stack, updates_per_block

COMPILE_FROM = 10_000  # updates; fewer finish uncompiled before a first compilation would
_UPDATES_PER_TICK = 1000  # of the progress bar
_compilation_failures: list[str] = []  # in this process


@dataclass(frozen=True, kw_only=True)
class Trainer(Algorithm):
    """Trains many runs of an algorithm at once.

    Subclass :class:`ValueTrainer` or :class:`EmbeddingTrainer`. Every method that a subclass
    overrides is written for one run, and the trainer compiles or stacks them.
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
        self, runs: Iterable[Run], count: int, stops: Sequence[int]
    ) -> Iterator[tuple[int, list[Snapshot]]]:
        """The output networks of ``count`` runs, after each number of updates in ``stops``."""
        stacks: Iterable[Stack] = self._stacks(runs)
        if len(stops) > 1:  # otherwise each stack's tables are freed as it finishes
            stacks = list(stacks)
        for start, stop in pairwise([0, *stops]):
            snapshots: list[Snapshot] = []
            ticks = range(start, stop, _UPDATES_PER_TICK)
            for _ in track(_advanced(stacks, ticks, snapshots), self.name, count * len(ticks)):
                pass
            yield stop, snapshots

    def _stacks(self, runs: Iterable[Run]) -> Iterator[Stack]:
        """Compiled runs train one at a time, since a single run fits in a core's cache."""
        wanted = self.updates >= COMPILE_FROM if self.compile is None else self.compile
        waiting, compiler = iter(runs), Compiler()
        for run in waiting if wanted and self.device == "cpu" else ():
            try:
                yield Stack(self, [run], compiler)
            except CompilationFailed as failure:
                if self.compile:
                    raise
                _warn_once(failure)
                waiting = chain([run], waiting)
                break
        for _, alike in groupby(waiting, lambda run: (run.width, updates_per_block(self, run))):
            yield Stack(self, list(alike), None)


def _advanced(stacks: Iterable[Stack], ticks: range, snapshots: list[Snapshot]) -> Iterator[Run]:
    """Train each stack to the ticks' end and add its snapshots. Yields each run at each tick."""
    for stack in stacks:
        for tick in ticks:
            stack.advance(min(ticks.step, ticks.stop - tick))
            yield from stack.runs
        snapshots += stack.snapshots()
        del stack  # before the next one is built


def _warn_once(failure: CompilationFailed) -> None:
    _compilation_failures.append(str(failure))
    if len(_compilation_failures) == 1:
        warnings.warn(
            f"training uncompiled, which is several times slower: {failure}", stacklevel=1
        )
