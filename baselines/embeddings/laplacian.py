"""A learned Laplacian representation: the proto-value functions, as a network."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch
from torch import Tensor

from gym_walls.data.dataset import Dataset

from ..training import Batch, Columns, EmbeddingTrainer, Model, Run
from .pairs import draw_gaps


@dataclass(frozen=True, kw_only=True)
class Laplacian(EmbeddingTrainer):
    """Features that span the smoothest non-constant eigenfunctions of the walk's Laplacian.

    They fit 1 + f(s)·f(s′), by least squares, to how much likelier s′ is to follow s than to be
    drawn at random. For a reversible walk, such as the uniform policy's, the best fit spans the
    leading eigenfunctions, in no particular order. It is not among the leakage paper's methods.

    Args:
        horizon: The mean of the geometric gaps between s and s′.
    """

    name: ClassVar[str] = "laplacian"

    embedding_layers: tuple[int, ...] = (32, 32, 32, 16)
    horizon: float = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_between("horizon", 1, np.inf, "[)")
        self._require_count("batch_size", least=2)

    def columns(self, data: Dataset) -> Columns:
        return {"steps_left": data.steps_left}

    def sample(self, run: Run, rng: np.random.Generator, count: int) -> Columns:
        longest, discount = int(run.data.episode_lengths.max()), 1 - 1 / self.horizon
        rows, gaps = draw_gaps(run.columns["steps_left"], longest, discount, rng, count)
        return {"pairs": np.stack([run.states(rows), run.states(rows, gaps)], axis=1)}

    def loss(self, model: Model, batch: Batch) -> Tensor:
        first, second = model.encoder(batch.pairs.transpose(0, 1))
        ratios = 1 + first @ second.T
        # The other rows of the minibatch serve as the states drawn at random.
        own = torch.eye(self.batch_size, device=ratios.device)
        loss: Tensor = (1 - own) * ratios**2 / (self.batch_size - 1) - 2 * own * ratios
        return loss.sum(dim=0)
