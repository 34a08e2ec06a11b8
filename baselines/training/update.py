"""The one training step: a loss, its gradient and Adam, for a stack of runs at once."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from .algorithm import Algorithm
from .model import Batch, Parts, model_from, tensors_of


class Update:
    """One update of ``runs`` models shaped like ``template``, from minibatches of ``columns``.

    The algorithm's loss is written for one run and vmapped, so it cannot mix two runs. The weights
    of all runs lie in one flat tensor, which makes Adam a single pass.
    """

    def __init__(
        self, algorithm: Algorithm, template: Parts, runs: int, columns: Sequence[str]
    ) -> None:
        self._algorithm, self._template, self._columns = algorithm, template, columns
        self._shapes = [(runs, *tensor.shape) for tensor in tensors_of(template)]
        self._sizes = [runs * tensor.numel() for tensor in tensors_of(template)]
        self.signature = list(template), self._shapes, columns

    def unflatten(self, weights: Tensor) -> list[Tensor]:
        """A (runs, ...) view of ``weights`` for each of the model's tensors."""
        pieces = weights.split_with_sizes(self._sizes)
        return [piece.view(shape) for piece, shape in zip(pieces, self._shapes, strict=True)]

    def __call__(
        self,
        weights: Tensor,
        mean: Tensor,
        square: Tensor,
        cursor: Tensor,
        schedule: Tensor,
        *block: Tensor,
    ) -> None:
        """Update the flat ``weights`` and Adam's two moments in place, and move ``cursor`` on.

        ``cursor``, (1,), picks the row of ``schedule``, (updates, 3), and the minibatch of each
        column in ``block``, (runs, updates, batch_size, ...). So the same call, on the same memory,
        makes every update, which is what a CUDA graph needs.
        """
        batch = [column[:, cursor].squeeze(1) for column in block]
        with torch.enable_grad():
            tensors = [tensor.requires_grad_() for tensor in self.unflatten(weights.detach())]
            losses = torch.vmap(self._loss)(tensors, batch)
            if not losses.requires_grad:
                raise ValueError("loss() does not depend on the model: is all of it detached?")
            gradient = flatten(torch.autograd.grad(losses.sum(), tensors, materialize_grads=True))
        update, step_size, epsilon = schedule[cursor].squeeze(0).unbind()
        beta1, beta2 = self._algorithm.beta1, self._algorithm.beta2
        new_mean = beta1 * mean + (1 - beta1) * gradient
        new_square = beta2 * square + (1 - beta2) * gradient * gradient
        moved = weights - step_size * new_mean / (new_square.sqrt() + epsilon)
        if self._algorithm.has_hook:
            moved = flatten(torch.vmap(self._hook)(self.unflatten(moved), update.expand_as(losses)))
        mean.copy_(new_mean)
        square.copy_(new_square)
        weights.copy_(moved)
        cursor.add_(1)

    def _loss(self, tensors: list[Tensor], batch: list[Tensor]) -> Tensor:
        loss = self._algorithm.loss(
            model_from(self._template, tensors),
            Batch(**dict(zip(self._columns, batch, strict=True))),
        )
        rows = self._algorithm.batch_size
        if loss.shape not in [(), (rows,)]:
            raise ValueError(
                f"loss() must return one number, or one for each of the {rows} rows, "
                f"got shape {tuple(loss.shape)}"
            )
        return loss.mean()

    def _hook(self, tensors: list[Tensor], update: Tensor) -> list[Tensor]:
        model = model_from(self._template, tensors)
        hook: Callable[..., object] = self._algorithm.after_update
        if hook(model, update) is not None:
            raise ValueError("after_update() must assign to parts of the model, and return nothing")
        changed = tensors_of({name: getattr(model, name) for name in self._template})
        same_shapes = [new.shape for new in changed] == [old.shape for old in tensors]
        if not same_shapes or vars(model).keys() != self._template.keys():
            raise ValueError(
                f"after_update() may only replace {', '.join(self._template)}, keeping their "
                "shapes; declare any other part in initialize()"
            )
        return changed


def flatten(tensors: Sequence[Tensor]) -> Tensor:
    """The inverse of :meth:`Update.unflatten`."""
    return torch.cat([tensor.reshape(-1) for tensor in tensors])


def adam_schedule(algorithm: Algorithm, done: int, count: int) -> Tensor:
    """(count, 3): the number, step size and epsilon of each update after the first ``done``.

    Adam's bias corrections are folded in. The learning rate reaches the step as data, so one
    compiled step serves a whole sweep.
    """
    update = torch.arange(done + 1, done + count + 1, dtype=torch.float64)
    root = (1 - algorithm.beta2**update).sqrt()
    step_size = algorithm.learning_rate * root / (1 - algorithm.beta1**update)
    return torch.stack([update, step_size, algorithm.epsilon * root], dim=1).float()
