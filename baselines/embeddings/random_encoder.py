"""The control for learned embeddings: the same network, frozen as it was initialised."""

from dataclasses import dataclass, field
from typing import ClassVar

from torch import Tensor

from ..training import Batch, EmbeddingTrainer, Model


@dataclass(frozen=True, kw_only=True)
class RandomEncoder(EmbeddingTrainer):
    """An untrained encoder. What it gains comes from freezing and standardising, not learning."""

    name: ClassVar[str] = "random"

    updates: int = field(default=0, init=False)
    widen_to: int = 16

    def loss(self, model: Model, batch: Batch) -> Tensor:
        """Never minimised: there are no updates."""
        features: Tensor = model.encoder(batch.states)
        return 0 * features.sum()
