"""The training loop of one stack of runs."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
import torch
from torch import Tensor

from .acceleration import compiled, cuda_graph
from .model import model_from, tensors_of
from .run import Run, Snapshot, checked_columns
from .step import Step, adam_schedule, flatten

if TYPE_CHECKING:
    from .trainer import Trainer

# Minibatches are drawn for this many updates at a time, each lot from its own generator. So they
# do not depend on the stack, the checkpoints or the number of updates. Smaller lots spend their
# time on cache misses.
LOT = 4000
_AVERAGE_EVERY = 10  # updates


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
    """Runs with inputs of one width, trained together.

    With ``compiled_size``, the step is compiled for that many runs, and copies fill the spare
    places.
    """

    @_own_settings()
    def __init__(self, trainer: Trainer, runs: Sequence[Run], compiled_size: int | None) -> None:
        self.runs, self._trainer = runs, trainer
        self._size = compiled_size or len(runs)
        self.done = 0
        models = [trainer.initialize(run.width, self._rng(run, 0)) for run in runs]
        models += models[-1:] * (self._size - len(runs))
        self._template = models[0]
        stacked = [torch.stack(same) for same in zip(*map(tensors_of, models), strict=True)]
        self._weights = flatten(stacked).detach().to(trainer.device)
        self._average, self._averaged_at = self._weights.clone(), 0
        self._cursor = torch.zeros(1, dtype=torch.int64, device=trainer.device)
        self._schedule = self._weights.new_empty(LOT, 3)
        self._lot: dict[str, Tensor] = {}
        self._kept = LOT if compiled_size else min(LOT, trainer.updates + 3)  # 3 warm a GPU up
        self._draw_lot()

        self._step = Step(trainer, self._template, self._size, list(self._lot))
        moments = torch.zeros_like(self._weights), torch.zeros_like(self._weights)
        self._tensors = [self._weights, *moments, self._cursor, self._schedule, *self._lot.values()]
        self._update: Callable[[], object] = partial(self._step, *self._tensors)
        if self._weights.is_cuda:
            self._update = cuda_graph(self._step, self._tensors)
        elif compiled_size:
            self._update = compiled(self._step, self._tensors)

    @_own_settings()
    def advance(self, count: int) -> None:
        """Make ``count`` more updates."""
        for _ in range(count):
            if self.done % LOT == 0 and self.done > 0:
                self._draw_lot()
            self._update()
            self.done += 1
            if self._trainer.averaging and self.done % _AVERAGE_EVERY == 0:
                self._average, self._averaged_at = self._averaged_weights().clone(), self.done

    def snapshots(self) -> list[Snapshot]:
        """Each run's output network, as it is now."""
        stacked = self._step.unflatten(self._averaged_weights().cpu())
        models = [model_from(self._template, tensors) for tensors in zip(*stacked, strict=True)]
        return [
            Snapshot(run.inputs, getattr(model, self._trainer.output))
            for run, model in zip(self.runs, models, strict=False)
        ]

    def _averaged_weights(self) -> Tensor:
        """A running mean whose memory grows with the run, so that it needs no planned end."""
        memory, news = self._trainer.averaging * self.done, self.done - self._averaged_at
        return self._weights if memory <= news else self._average.lerp(self._weights, news / memory)

    def _rng(self, run: Run, number: int) -> np.random.Generator:
        stream = zlib.crc32(self._trainer.output.encode())  # an embedding's differs from its user's
        return np.random.default_rng(np.random.SeedSequence(run.seed, spawn_key=(stream, number)))

    def _draw_lot(self) -> None:
        """Refill the schedule, and a (runs, LOT, batch_size, ...) tensor for each column."""
        size = self._trainer.batch_size
        for index, run in enumerate(self.runs):
            drawn = self._trainer.sample(run, self._rng(run, 1 + self.done // LOT), LOT * size)
            columns = checked_columns(drawn, LOT * size, "sample()")
            if self._lot and columns.keys() != self._lot.keys():
                raise ValueError(
                    f"sample() must always give the same columns, but gave {list(self._lot)} "
                    f"and then {list(columns)}"
                )
            for name, rows in columns.items():
                batches = torch.from_numpy(np.require(rows, requirements=["C", "W"]))
                batches = batches.view(LOT, size, *rows.shape[1:])[: self._kept]
                if name not in self._lot:
                    self._lot[name] = torch.stack([batches] * self._size).to(self._trainer.device)
                self._lot[name][index] = batches
        self._schedule.copy_(adam_schedule(self._trainer, self.done, LOT))
        self._cursor.zero_()
