"""The base class of learned embeddings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import Encode

from .model import Parts
from .network import Network
from .run import Run
from .trainer import Trainer


@dataclass(frozen=True, kw_only=True)
class EmbeddingTrainer(Trainer):
    """An embedding that needs only a ``loss(model, batch)``, which trains ``model.encoder``.

    ``model.encoder`` maps (..., 2) standardised states to (..., embedding_layers[-1]) features.
    """

    output: ClassVar[str] = "encoder"

    def initialize(self, inputs: int, rng: np.random.Generator) -> Parts:
        encoder = Network.random(inputs, self.embedding_layers, rng)
        return {"encoder": replace(encoder, scalar=False)}

    def __call__(self, data: Dataset, seed: int) -> Encode:
        return self.fit_many([data], [seed])[0]

    def fit_many(self, datasets: Sequence[Dataset], seeds: Sequence[int]) -> list[Encode]:
        """An ``encode`` per run, from (m, 2) states to (m, d) features."""
        self._check_job(datasets, seeds)
        jobs = zip(datasets, seeds, strict=True)
        runs = (Run(data, seed, self.columns(data), None, self.scaling) for data, seed in jobs)
        _, encoders = next(self._train(runs, [self.updates]))
        return list(encoders)
