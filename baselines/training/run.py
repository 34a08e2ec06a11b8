"""One run's data, as the network reads it, and the function that the run leaves behind."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from gym_walls.arrays import Floats, Ints, States, as_floats, as_states
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import Encode

from .network import Network

Columns: TypeAlias = dict[str, NDArray[Any]]
Singles: TypeAlias = NDArray[np.float32]
Scaling: TypeAlias = Literal["standard", "unit"]

_ROWS_AT_ONCE = 4096  # of a prediction, so that the hidden layers stay in the cache


@dataclass(frozen=True, eq=False)
class Inputs:
    """Turns (m, 2) states into (m, d) network inputs: any frozen embedding, then standardising."""

    encode: Encode | None
    mean: Floats  # (d,)
    scale: Floats  # (d,)

    def __call__(self, states: ArrayLike) -> Singles:
        return self.standardize(_features(self.encode, as_states(states)))

    def standardize(self, features: Floats) -> Singles:
        """(d, m) features as (m, d) inputs."""
        with np.errstate(all="ignore"):  # a diverged embedding shows as a diverged run
            scaled = (features - self.mean[:, None]) / self.scale[:, None]
            return scaled.T.astype(np.float32, order="C")


class Run:
    """A dataset made ready for sampling, as ``Trainer.sample`` sees it.

    ``data`` is the dataset, ``columns`` holds what ``Trainer.columns`` returned, and
    ``inputs(states)`` turns any (m, 2) states into (m, d) network inputs.
    """

    def __init__(
        self,
        data: Dataset,
        seed: int,
        columns: Mapping[str, ArrayLike],
        encode: Encode | None,
        scaling: Scaling = "standard",
    ) -> None:
        self.data, self.seed = data, seed
        self.columns = checked_columns(columns, len(data), "columns()")
        # Each state is encoded and stored once: an episode's rows, then its final state.
        ends = data.episode_ends
        visited = np.insert(data.states, ends + 1, data.next_states[ends], axis=0)
        episode = np.repeat(np.arange(data.episodes), data.episode_lengths)
        self._position = (np.arange(len(data)) + episode).astype(np.int32)
        features = _features(encode, visited)
        with np.errstate(all="ignore"):
            span = np.ptp(features, axis=1)
            shift, scale = features.min(axis=1), span
            if scaling == "standard":
                shift, scale = features.mean(axis=1), features.std(axis=1)
            self.inputs = Inputs(encode, shift, np.where(span == 0, 1.0, scale))
        self._visited = self.inputs.standardize(features)

    @property
    def width(self) -> int:
        """d, the number of network inputs."""
        return len(self.inputs.mean)

    def states(self, rows: Ints, ahead: int | Ints = 0) -> Singles:
        """(..., d) inputs for the states ``ahead`` steps after (...,) ``rows``.

        ``ahead`` may be at most ``data.steps_left[rows]``, which gives an episode's final state.
        """
        return self._visited.take(self._position.take(rows) + ahead, axis=0)

    def take(self, rows: Ints) -> Columns:
        """``states``, ``next_states`` and every column, at (m,) ``rows``."""
        position = self._position.take(rows).astype(np.intp)
        return {
            "states": self._visited.take(position, axis=0),
            "next_states": self._visited[1:].take(position, axis=0),
            **{name: column.take(rows, axis=0) for name, column in self.columns.items()},
        }

    def with_columns(self, columns: Mapping[str, ArrayLike], seed: int | None = None) -> Run:
        """A run on the same inputs with other columns, and another seed if one is given."""
        other = copy(self)
        other.columns = checked_columns(columns, len(self.data), "columns()")
        other.seed = self.seed if seed is None else seed
        return other


class Snapshot:
    """A network as it was at one moment, as a function of (m, 2) states. It pickles."""

    def __init__(self, inputs: Inputs, network: Network) -> None:
        self.inputs = inputs
        # Arrays, since multiprocessing would send tensors as handles to shared memory.
        self._arrays = [tensor.detach().cpu().numpy().copy() for tensor in network.tensors]
        self._structure = replace(network, tensors=())

    @property
    def network(self) -> Network:
        return replace(self._structure, tensors=tuple(map(torch.from_numpy, self._arrays)))

    def __call__(self, states: ArrayLike) -> Floats:
        blocks = torch.split(torch.from_numpy(self.inputs(states)), _ROWS_AT_ONCE)
        return as_floats(torch.cat(list(map(self.network, blocks))))


def checked_columns(columns: Mapping[str, ArrayLike], rows: int, source: str) -> Columns:
    """``columns`` as arrays of ``rows`` rows each, with floats in single precision."""
    arrays = {name: np.asarray(column) for name, column in columns.items()}
    for name, array in arrays.items():
        if array.shape[:1] != (rows,) or array.dtype.kind not in "biuf":
            raise ValueError(
                f"{source} must give {rows} rows of numbers, "
                f"but {name!r} has shape {array.shape} and dtype {array.dtype}"
            )
    with np.errstate(over="ignore"):  # which shows as a diverged run
        return {
            name: array.astype(np.float32, copy=False) if array.dtype.kind == "f" else array
            for name, array in arrays.items()
        }


def _features(encode: Encode | None, states: States) -> Floats:
    """(d, m): features first, since NumPy is slow along a short last axis."""
    features = states if encode is None else as_floats(encode(states))
    if features.ndim != 2 or len(features) != len(states) or features.shape[1] == 0:
        raise ValueError(
            f"an embedding must turn {states.shape} states into ({len(states)}, d) features, "
            f"got shape {features.shape}"
        )
    return features.T.astype(np.float64, order="C")
