"""The training loop of one stack of runs."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from .model import Model, model_from, tensors_of
from .run import Run, checked_columns
from .step import Step, adam_schedule, flatten

if TYPE_CHECKING:
    from .trainer import Trainer

# Minibatches are drawn for this many updates at a time, each lot from its own generator. So they
# do not depend on the stack, the checkpoints or the number of updates.
LOT = 500


class Stack:
    """Runs with inputs of one width, trained together."""

    def __init__(self, trainer: Trainer, runs: Sequence[Run]) -> None:
        self._trainer, self._runs = trainer, runs
        self._done = 0
        models = [trainer.initialize(run.width, self._rng(run, 0)) for run in runs]
        self._template = models[0]
        stacked = [torch.stack(same) for same in zip(*map(tensors_of, models), strict=True)]
        weights = flatten(stacked).to(trainer.device)
        self._state = (weights, torch.zeros_like(weights), torch.zeros_like(weights))
        self._lot = self._draw_lot()
        self._step = Step(trainer, self._template, len(runs), list(self._lot))
        self._run_step: Callable[..., None] = self._step

    def advance(self, count: int) -> None:
        """Make ``count`` more updates."""
        target = self._done + count
        with _one_thread():
            while self._done < target:
                first = self._done % LOT
                if first == 0 and self._done > 0:
                    self._lot = self._draw_lot()
                size = min(LOT - first, target - self._done)
                schedule = adam_schedule(self._trainer, self._done, size).to(self._trainer.device)
                batches = [column[first : first + size].unbind() for column in self._lot.values()]
                for arguments in zip(schedule.unbind(), *batches, strict=True):
                    self._run_step(*self._state, *arguments)
                self._done += size

    def models(self) -> list[Model]:
        """Each run's model, as views that later updates change."""
        stacked = self._step.unflatten(self._state[0])
        return [model_from(self._template, tensors) for tensors in zip(*stacked, strict=True)]

    def _rng(self, run: Run, number: int) -> np.random.Generator:
        stream = zlib.crc32(self._trainer.output.encode())  # an embedding's differs from its user's
        return np.random.default_rng(np.random.SeedSequence(run.seed, spawn_key=(stream, number)))

    def _draw_lot(self) -> dict[str, Tensor]:
        """The next minibatches, as a (LOT, runs, ..., batch_size) tensor per column."""
        size = self._trainer.batch_size
        lot: dict[str, Tensor] = {}
        for index, run in enumerate(self._runs):
            drawn = self._trainer.sample(run, self._rng(run, 1 + self._done // LOT), LOT * size)
            for name, rows in checked_columns(drawn, LOT * size, "sample()").items():
                batches = np.moveaxis(rows.reshape(LOT, size, *rows.shape[1:]), 1, -1)
                if index == 0:
                    shape = (LOT, len(self._runs), *batches.shape[1:])
                    lot[name] = torch.from_numpy(np.empty(shape, batches.dtype))
                np.copyto(lot[name].numpy()[:, index], batches)
        return {name: column.to(self._trainer.device) for name, column in lot.items()}


@contextmanager
def _one_thread() -> Iterator[None]:
    """Threads only slow such small products down, and would tie the bits to the core count."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
