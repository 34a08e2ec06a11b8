"""The base class of neural evaluators."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import Embedding, fit_all, is_privileged
from gym_walls.world.layouts.layout import Layout

from .embedding import EmbeddingTrainer
from .model import Parts
from .network import Network
from .run import Columns, Run, checked_columns
from .trainer import Trainer


class _InheritedPrivilege:
    """A property that is right on the class too, where a plain one would be truthy."""

    def __get__(self, instance: object, owner: type) -> bool:
        return is_privileged(getattr(instance or owner, "embedding", None))


@dataclass(frozen=True, kw_only=True)
class ValueTrainer(Trainer):
    """An evaluator that needs only a ``loss(model, batch)``, which trains ``model.value``.

    ``model.value`` maps (..., d) inputs to (...,) values. It is the embedding layers followed by
    the value layers, or only the value layers over a frozen ``embedding``. With ``checkpoints``
    above 0, a fit yields that many evenly spaced ``(updates, predict)`` pairs.
    """

    quantity: ClassVar[str] = "value"
    output: ClassVar[str] = "value"
    privileged = _InheritedPrivilege()

    value_layers: tuple[int, ...] = (30, 30, 1)
    embedding: Embedding | None = None
    checkpoints: int = 0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._require_count("checkpoints", least=0)
        self._require_layers("value_layers")
        if self.value_layers[-1] != 1:
            raise ValueError(f"value_layers must end in 1, got {self.value_layers}")
        given: object = self.embedding
        if given is not None and (isinstance(given, type) or not callable(given)):
            raise TypeError(
                "embedding must be a function (data, seed) -> encode, or an instance of an "
                f"embedding class, got {given!r}"
            )

    def initialize(self, inputs: int, rng: np.random.Generator) -> Parts:
        if self.embedding is not None:
            return {"value": Network.random(inputs, self.value_layers, rng)}
        encoder = Network.random(inputs, self.embedding_layers, rng)
        head = Network.random(self.embedding_layers[-1], self.value_layers, rng)
        return {"value": encoder.then(head)}

    def columns(self, data: Dataset) -> Columns:
        """``rewards``, importance ``ratios``, and ``discounts``: gamma, or 0 on termination."""
        discounts = data.gamma * ~data.terminated
        return {"rewards": data.rewards, "discounts": discounts, "ratios": data.ratios}

    def __call__(self, data: Dataset, seed: int, *, layout: Layout | None = None) -> Any:
        """``predict``, or with checkpoints an iterator of ``(updates, predict)``."""
        fitted = self.fit_many([data], [seed], layout=layout)
        if self.checkpoints:
            return ((updates, predictors[0]) for updates, predictors in fitted)
        return fitted[0]

    def fit_many(
        self, datasets: Sequence[Dataset], seeds: Sequence[int], *, layout: Layout | None = None
    ) -> Any:
        """A ``predict`` per run, or with checkpoints an iterator of ``(updates, [predict])``."""
        self._check_job(datasets, seeds)
        marks = max(self.checkpoints, 1)
        stops = sorted({-(-self.updates * mark // marks) for mark in range(1, marks + 1)})
        curve = self._train(self._prepare(datasets, seeds, layout), len(seeds), stops)
        return curve if self.checkpoints else next(curve)[1]

    def _prepare(
        self, datasets: Sequence[Dataset], seeds: Sequence[int], layout: Layout | None
    ) -> Iterator[Run]:
        columns: Iterable[Columns] = (
            checked_columns(self.columns(data), len(data), "columns()") for data in datasets
        )
        encoders = [None] * len(datasets)
        if self.embedding is not None:
            columns = list(columns)  # refuses unsupported data before an embedding is trained
            embedding = self.embedding
            if isinstance(embedding, EmbeddingTrainer) and embedding.device == "cpu":
                embedding = replace(embedding, device=self.device)
            encoders = fit_all(embedding, datasets, seeds, layout)
            if not all(map(callable, encoders)):
                raise TypeError("an embedding must return a function from states to features")
        jobs = zip(datasets, seeds, columns, encoders, strict=True)
        return (Run(*job, self.scaling, self.components) for job in jobs)
