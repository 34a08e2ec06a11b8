"""A run's named networks and arrays, to and from a flat list of tensors."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from types import SimpleNamespace
from typing import Any, TypeAlias

import torch
from torch import Tensor

from .network import Network

Parts: TypeAlias = dict[str, Any]
"""What ``initialize`` returns: by name, each a ``Network``, an array or a number."""
Model: TypeAlias = SimpleNamespace
"""One run's parts by attribute, each a ``Network`` or a tensor."""
Batch: TypeAlias = SimpleNamespace
"""One minibatch: by attribute, a (batch_size, ...) tensor for each column."""


def tensors_of(parts: Mapping[str, Any]) -> list[Tensor]:
    """Every tensor in ``parts``, in order."""
    return [
        tensor
        for part in parts.values()
        for tensor in (
            part.tensors if isinstance(part, Network) else [torch.as_tensor(part).float()]
        )
    ]


def model_from(template: Mapping[str, Any], tensors: Iterable[Tensor]) -> Model:
    """A model with the structure of ``template`` that holds ``tensors``."""
    supply = iter(tensors)
    return Model(
        **{
            name: replace(part, tensors=tuple(next(supply) for _ in part.tensors))
            if isinstance(part, Network)
            else next(supply)
            for name, part in template.items()
        }
    )
