"""Time proximity: features from which the number of steps between two states can be told."""

from dataclasses import dataclass
from typing import ClassVar, Literal

import numpy as np
import torch
from torch import Tensor

from gym_walls.arrays import Ints
from gym_walls.data.dataset import Dataset

from ..training import Batch, Columns, EmbeddingTrainer, Model, Network, Parts, Run
from .pairs import draw_gaps, gap_probabilities, rows_elsewhere


@dataclass(frozen=True, kw_only=True)
class TimeProximity(EmbeddingTrainer):
    """The encoder of a classifier that tells how many steps apart two states are.

    Gaps are geometric with the dataset's discount. Only pairs that fit in an episode are drawn, so
    every label is true.

    Args:
        bins: The number of equally likely ranges of gaps.
        cross_share: The share of pairs that join two episodes, and count as the last bin.
        classifier: ``"distance"`` gives bin k the logit bₖ − ‖f(s) − f(s′)‖² / tₖ, as in free
            diffusion, so distances must come to match travel times in every direction. ``"mlp"`` is
            a network on both embedded states, under which a room is often flattened to a line.
        classifier_layers: The hidden layers of ``"mlp"``.
    """

    name: ClassVar[str] = "proximity"

    widen_to: int = 16
    bins: int = 16
    cross_share: float = 0.5
    classifier: Literal["distance", "mlp"] = "distance"
    classifier_layers: tuple[int, ...] = (30, 30)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_count("bins", least=2)
        self._require_between("cross_share", 0, 1, "[)")
        self._require_choice("classifier", "distance", "mlp")
        self._require_layers("classifier_layers")

    def gap_bins(self, data: Dataset) -> Ints:
        """(longest episode,) the bin, from 0, of each of the gaps 1, 2, ...

        The edges are quantiles of the gaps that fit in this dataset's episodes. With long episodes
        they are ln(1 − k / bins) / ln γ; with short ones that formula would leave bins empty.
        """
        probabilities = gap_probabilities(data, data.gamma)
        middles = probabilities.cumsum() - probabilities / 2
        return np.asarray(np.minimum(middles * self.bins, self.bins - 1), np.int64)

    def initialize(self, inputs: int, rng: np.random.Generator) -> Parts:
        parts = super().initialize(inputs, rng)
        if self.classifier == "mlp":
            sizes = (*self.classifier_layers, self.bins)
            return parts | {"head": Network.random(2 * self.feature_count(inputs), sizes, rng)}
        # Diffusion for a time t spreads a walker with log density −distance² / t − ln t.
        times = -np.log1p(-(np.arange(self.bins) + 0.5) / self.bins)
        return parts | {"log_times": np.log(times), "offsets": np.zeros(self.bins)}

    def columns(self, data: Dataset) -> Columns:
        return {"steps_left": data.steps_left}

    def sample(self, run: Run, rng: np.random.Generator, count: int) -> Columns:
        data, bin_of_gap = run.data, self.gap_bins(run.data)
        rows, gaps = draw_gaps(run.columns["steps_left"], len(bin_of_gap), data.gamma, rng, count)
        later, labels = rows.copy(), bin_of_gap.take(gaps - 1)
        if data.episodes > 1:
            crossing = np.flatnonzero(rng.random(count) < self.cross_share)
            later[crossing] = rows_elsewhere(data, rows[crossing], rng)
            gaps[crossing], labels[crossing] = 0, self.bins - 1
        pairs = np.stack([run.states(rows), run.states(later, gaps)], axis=1)
        return {"pairs": pairs, "labels": labels.astype(np.float32)}

    def loss(self, model: Model, batch: Batch) -> Tensor:
        first, second = model.encoder(batch.pairs.transpose(0, 1))
        if self.classifier == "mlp":
            logits = model.head(torch.cat([first, second], dim=1)).T
        else:
            squared = ((first - second) ** 2).sum(dim=1)
            logits = model.offsets[:, None] - (-model.log_times[:, None]).exp() * squared
        chosen = torch.arange(self.bins, device=logits.device)[:, None] == batch.labels
        loss: Tensor = -(logits.log_softmax(dim=0) * chosen).sum(dim=0)
        return loss
