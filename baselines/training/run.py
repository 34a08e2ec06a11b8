"""One run's data, as the network reads it, and the function that the run leaves behind."""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray

from gym_walls.arrays import Floats, Ints, Observations, as_floats
from gym_walls.data.dataset import Dataset
from gym_walls.evaluation.contracts import Encode

from ..observations import Visits, in_chunks
from .inputs import Inputs, Scaling, Singles, fit_inputs
from .network import Network

Columns: TypeAlias = dict[str, NDArray[Any]]
"""By name, arrays with the same number of rows."""


class Run:
    """A dataset made ready for sampling, as ``sample`` sees it.

    ``data`` is the dataset, ``columns`` holds what the ``columns`` method returned, and
    ``inputs(states)`` turns any (m, ...) observations into (m, d) network inputs.
    """

    def __init__(
        self,
        data: Dataset,
        seed: int,
        columns: Mapping[str, ArrayLike],
        encode: Encode | None,
        scaling: Scaling = "standard",
        components: int | None = None,
    ) -> None:
        self.data, self.seed = data, seed
        self.columns = checked_columns(columns, len(data), "columns()")
        self._visits = Visits(data)
        self.inputs, self._table = fit_inputs(self._visits, encode, scaling, components)

    @property
    def width(self) -> int:
        """d, the number of network inputs."""
        return len(self.inputs.shift)

    def states(self, rows: Ints, ahead: int | Ints = 0) -> Singles:
        """(..., d) inputs for the states ``ahead`` steps after (...,) ``rows``.

        ``ahead`` may be at most ``data.steps_left[rows]``, which gives an episode's final state.
        """
        return self._inputs_at(self._visits.of_row.take(rows) + ahead)

    def take(self, rows: Ints) -> Columns:
        """``states``, ``next_states`` and every column, at (m,) ``rows``."""
        visits = self._visits.of_row.take(rows).astype(np.intp)
        return {
            "states": self._inputs_at(visits),
            "next_states": self._inputs_at(visits + 1),
            **{name: column.take(rows, axis=0) for name, column in self.columns.items()},
        }

    def with_columns(self, columns: Mapping[str, ArrayLike], seed: int | None = None) -> Run:
        """A run on the same inputs with other columns, and another seed if one is given."""
        other = copy(self)
        other.columns = checked_columns(columns, len(self.data), "columns()")
        other.seed = self.seed if seed is None else seed
        return other

    def _inputs_at(self, visits: Ints) -> Singles:
        if self._table is not None:
            return self._table.take(visits, axis=0)
        return self.inputs(self._visits[visits.ravel()]).reshape(*visits.shape, self.width)


class Snapshot:
    """A network as it was at one moment, as a function of (m, ...) observations. It pickles."""

    def __init__(self, inputs: Inputs, network: Network) -> None:
        self.inputs = inputs
        # Arrays, since multiprocessing would send tensors as handles to shared memory.
        self._arrays = [tensor.detach().cpu().numpy().copy() for tensor in network.tensors]
        self._structure = replace(network, tensors=())

    @property
    def network(self) -> Network:
        return replace(self._structure, tensors=tuple(map(torch.from_numpy, self._arrays)))

    def __call__(self, states: ArrayLike | Visits) -> Floats:
        return in_chunks(self._outputs, states, self.inputs.shape)

    def _outputs(self, states: Observations) -> Floats:
        return as_floats(self.network(torch.from_numpy(self.inputs(states))).contiguous())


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
