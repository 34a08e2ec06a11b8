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

    ``model.encoder`` maps (..., d) inputs to (..., embedding_layers[-1]) features. With more than
    two inputs, its last layer is widened to ``widen_to`` features, or to d if that is fewer.
    """

    output: ClassVar[str] = "encoder"

    widen_to: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_count("widen_to", least=0)

    def feature_count(self, inputs: int) -> int:
        """The size of the encoder's last layer."""
        return max(self.embedding_layers[-1], min(inputs, self.widen_to) if inputs > 2 else 0)

    def initialize(self, inputs: int, rng: np.random.Generator) -> Parts:
        sizes = (*self.embedding_layers[:-1], self.feature_count(inputs))
        encoder = Network.random(inputs, sizes, rng)
        return {"encoder": replace(encoder, scalar=False)}

    def __call__(self, data: Dataset, seed: int) -> Encode:
        return self.fit_many([data], [seed])[0]

    def fit_many(self, datasets: Sequence[Dataset], seeds: Sequence[int]) -> list[Encode]:
        """An ``encode`` per run, from (m, ...) observations to (m, d) features."""
        self._check_job(datasets, seeds)
        runs = (
            Run(data, seed, self.columns(data), None, self.scaling, self.components)
            for data, seed in zip(datasets, seeds, strict=True)
        )
        _, encoders = next(self._train(runs, len(seeds), [self.updates]))
        return list(encoders)
