"""The training loop of one stack of runs."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

import numpy as np
import torch
from torch import Tensor

from .acceleration import Compiler, cuda_graph
from .algorithm import Algorithm
from .model import model_from, tensors_of
from .run import Run, Snapshot, checked_columns
from .update import Update, adam_schedule, flatten

BLOCK_UPDATES = 4000  # smaller blocks spend their time on cache misses
_BLOCK_BYTES = 2**21  # of one run's `states`
_AVERAGE_EVERY = 10  # updates


def updates_per_block(algorithm: Algorithm, run: Run) -> int:
    """How many minibatches are drawn at a time.

    Each block has its own generator, so a run's minibatches do not depend on the stack, the
    checkpoints or the number of updates.
    """
    if run.data.observation == "position":
        return BLOCK_UPDATES
    return min(max(_BLOCK_BYTES // (4 * run.width * algorithm.batch_size), 1), BLOCK_UPDATES)


@contextmanager
def _own_settings() -> Iterator[None]:
    """Gradients on, and one thread: more are slower here, and tie the bits to the core count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.inference_mode(False):
            yield
    finally:
        torch.set_num_threads(threads)


class Stack:
    """Runs with inputs of one width and blocks of one length, trained together."""

    @_own_settings()
    def __init__(
        self, algorithm: Algorithm, runs: Sequence[Run], compiler: Compiler | None
    ) -> None:
        self.runs, self._algorithm = runs, algorithm
        self._length = updates_per_block(algorithm, runs[0])
        self.done = 0
        models = [algorithm.initialize(run.width, self._rng(run, 0)) for run in runs]
        self._template = models[0]
        stacked = [torch.stack(same) for same in zip(*map(tensors_of, models), strict=True)]
        self._weights = flatten(stacked).detach().to(algorithm.device)
        self._average, self._averaged_at = self._weights.clone(), 0
        self._cursor = torch.zeros(1, dtype=torch.int64, device=algorithm.device)
        self._schedule = self._weights.new_empty(self._length, 3)
        self._block: dict[str, Tensor] = {}
        needed = min(self._length, algorithm.updates + 3)  # 3 warm a GPU up
        self._kept = self._length if compiler else needed
        self._draw_block()

        self._update = Update(algorithm, self._template, len(runs), list(self._block))
        moments = torch.zeros_like(self._weights), torch.zeros_like(self._weights)
        self._tensors = [
            self._weights,
            *moments,
            self._cursor,
            self._schedule,
            *self._block.values(),
        ]
        self._call: Callable[[], object] = partial(self._update, *self._tensors)
        if self._weights.is_cuda:
            self._call = cuda_graph(self._update, self._tensors)
        elif compiler:
            self._call = compiler(self._update, self._tensors)

    @_own_settings()
    def advance(self, count: int) -> None:
        """Make ``count`` more updates."""
        call, length, averaging = self._call, self._length, self._algorithm.averaging
        for done in range(self.done, self.done + count):
            if done % length == 0 and done > 0:
                self._draw_block()
            call()
            self.done = done + 1
            if averaging and self.done % _AVERAGE_EVERY == 0:
                self._averaged_weights(out=self._average)
                self._averaged_at = self.done

    def snapshots(self) -> list[Snapshot]:
        """Each run's output network, as it is now."""
        stacked = self._update.unflatten(self._averaged_weights().cpu())
        models = [model_from(self._template, tensors) for tensors in zip(*stacked, strict=True)]
        return [
            Snapshot(run.inputs, getattr(model, self._algorithm.output))
            for run, model in zip(self.runs, models, strict=True)
        ]

    def _averaged_weights(self, out: Tensor | None = None) -> Tensor:
        """A running mean whose memory grows with the run, so that it needs no planned end."""
        memory, news = self._algorithm.averaging * self.done, self.done - self._averaged_at
        if memory <= news:
            return self._weights if out is None else out.copy_(self._weights)
        return torch.lerp(self._average, self._weights, news / memory, out=out)

    def _rng(self, run: Run, number: int) -> np.random.Generator:
        stream = zlib.crc32(self._algorithm.output.encode())  # an embedding has its own
        return np.random.default_rng(np.random.SeedSequence(run.seed, spawn_key=(stream, number)))

    def _draw_block(self) -> None:
        """Refill the schedule, and a (runs, updates, batch_size, ...) tensor for each column."""
        size = self._algorithm.batch_size
        for index, run in enumerate(self.runs):
            drawn = self._algorithm.sample(
                run, self._rng(run, 1 + self.done // self._length), self._length * size
            )
            columns = checked_columns(drawn, self._length * size, "sample()")
            if self._block and columns.keys() != self._block.keys():
                raise ValueError(
                    f"sample() must always give the same columns, but gave {list(self._block)} "
                    f"and then {list(columns)}"
                )
            for name, rows in columns.items():
                batches = torch.from_numpy(np.require(rows, requirements=["C", "W"]))
                batches = batches.view(self._length, size, *rows.shape[1:])[: self._kept]
                if name not in self._block:
                    self._block[name] = self._weights.new_empty(
                        len(self.runs), *batches.shape, dtype=batches.dtype
                    )
                self._block[name][index] = batches
        self._schedule.copy_(adam_schedule(self._algorithm, self.done, self._length))
        self._cursor.zero_()
