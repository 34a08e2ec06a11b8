"""A batch of transitions: all that an evaluator sees."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, fields
from functools import cached_property, partial
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats, Ints, States, as_floats, frozen
from ..compiled import kernel
from ..world.policies import N_ACTIONS, Policy, action_probabilities, as_policy

COLUMNS: dict[str, type[np.generic]] = {
    "states": np.float32,
    "actions": np.int64,
    "rewards": np.float64,
    "next_states": np.float32,
    "terminated": np.bool_,
    "truncated": np.bool_,
    "episode_ids": np.int64,
    "timesteps": np.int64,
    "behavior_probs": np.float64,
    "target_probs": np.float64,
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset:
    """Flat, read-only arrays with one row per transition, episodes in order.

    ``states`` and ``next_states`` are (n, 2), and the rest (n,). The last row of each episode, and
    no other, is ``terminated`` or ``truncated``. ``behavior_probs`` and ``target_probs`` are the
    chances of the action taken. ``policy`` is the target policy; files do not keep it.
    """

    states: States
    actions: Ints
    rewards: Floats
    next_states: States
    terminated: Bools
    truncated: Bools
    episode_ids: Ints
    timesteps: Ints
    behavior_probs: Floats
    target_probs: Floats
    gamma: float
    policy: Policy | None = field(default=None)
    observation: str = "position"

    def __post_init__(self) -> None:
        rows = np.size(self.rewards)
        if rows == 0:
            raise ValueError("a dataset needs at least one transition")
        for name, dtype in COLUMNS.items():
            shape = (rows, 2) if name.endswith("states") else (rows,)
            object.__setattr__(self, name, _column(name, getattr(self, name), dtype, shape))
        object.__setattr__(self, "gamma", float(self.gamma))
        if not 0 <= self.gamma <= 1:
            raise ValueError(f"gamma must be between 0 and 1, got {self.gamma}")
        self._check_rows()

    def _check_rows(self) -> None:
        ends = self.terminated | self.truncated
        jumps = self.next_states[:-1] != self.states[1:]
        faults = {
            f"actions must be 0 to {N_ACTIONS - 1}": (self.actions < 0)
            | (self.actions >= N_ACTIONS),
            "behavior_probs must be above 0 and at most 1": (self.behavior_probs <= 0)
            | (self.behavior_probs > 1),
            "target_probs must be 0 to 1": (self.target_probs < 0) | (self.target_probs > 1),
            "terminated or truncated must be set on each episode's last row, and only there": ends
            != np.append(np.diff(self.episode_ids) != 0, True),
            "next_states must equal the following row's states within an episode": ~ends[:-1]
            & (jumps[:, 0] | jumps[:, 1]),
        }
        for rule, broken in faults.items():
            if broken.any():
                raise ValueError(f"{rule} (row {broken.argmax()})")

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        return f"Dataset({len(self)} transitions, {self.episodes} episodes, gamma={self.gamma})"

    def __reduce__(self) -> tuple[Callable[[], Dataset], tuple[()]]:
        # Going through the constructor keeps copies read-only.
        return partial(Dataset, **{f.name: getattr(self, f.name) for f in fields(self)}), ()

    @cached_property
    def episode_ends(self) -> Ints:
        """(episodes,) the last row of each episode."""
        return frozen(np.flatnonzero(self.terminated | self.truncated))

    @property
    def episodes(self) -> int:
        return len(self.episode_ends)

    @property
    def episode_lengths(self) -> Ints:
        """(episodes,) the number of rows in each episode."""
        return np.diff(self.episode_ends, prepend=-1)

    @property
    def steps_left(self) -> Ints:
        """(n,) the transitions from each row to its episode's end, that row's included."""
        left: Ints = np.repeat(self.episode_ends, self.episode_lengths) - np.arange(len(self)) + 1
        return left

    @property
    def ratios(self) -> Floats:
        """(n,) importance ratios, target over behaviour."""
        return self.target_probs / self.behavior_probs

    @property
    def on_policy(self) -> bool:
        return bool(np.allclose(self.ratios, 1.0, rtol=0, atol=1e-6))

    def action_probabilities(self, states: States) -> Floats:
        """(m, 360) the target policy at any (m, 2) states."""
        if self.policy is None and not np.allclose(self.target_probs, 1 / N_ACTIONS):
            raise ValueError(
                "this dataset's target policy is not uniform, and files do not keep policies: "
                "attach it with dataclasses.replace(data, policy=...)"
            )
        return action_probabilities(as_policy(self.policy), states)

    def returns(
        self, signal: ArrayLike | None = None, *, tail: Literal["mean", "zero"] = "mean"
    ) -> Floats:
        """Discounted sums of ``signal``, (n,) or (n, d) and by default the rewards, from each row.

        Truncation cuts a sum short. ``tail="mean"`` fills the rest as if every later step paid the
        dataset's mean signal and ended at the dataset's rate; ``"zero"`` leaves it out.
        """
        if tail not in ("mean", "zero"):
            raise ValueError(f"tail must be 'mean' or 'zero', got {tail!r}")
        values = self.rewards if signal is None else as_floats(signal)
        if values.ndim not in (1, 2) or len(values) != len(self):
            raise ValueError(f"signal must have {len(self)} rows, got shape {values.shape}")
        columns = np.array(values.reshape(len(self), -1))
        if tail == "mean" and (cut := self.truncated & ~self.terminated).any():
            stopping = 1 - self.gamma * (1 - self.terminated.mean())
            if stopping == 0:
                raise ValueError("with gamma = 1 and no termination, returns have no finite tail")
            columns[cut] += self.gamma * columns.mean(axis=0) / stopping
        carry = np.where(self.terminated | self.truncated, 0.0, self.gamma)
        accumulate_backwards(columns, carry)
        return columns.reshape(values.shape)

    def pairs(self, rows: ArrayLike, gaps: ArrayLike) -> tuple[States, States, Bools]:
        """The states at (m,) ``rows``, those ``gaps`` >= 1 steps later, and which pairs exist.

        Where the episode ends first, the later state is its final one and the flag is False.
        """
        rows, gaps = np.asarray(rows), np.asarray(gaps)
        if (gaps < 1).any():
            raise ValueError("gaps must be at least 1")
        left = self.steps_left[rows]
        return self.states[rows], self.next_states[rows + np.minimum(gaps, left) - 1], gaps <= left

    def select(self, episodes: ArrayLike) -> Dataset:
        """The episodes at the given positions (indices or a mask), in their present order."""
        chosen = np.zeros(self.episodes, dtype=bool)
        chosen[np.asarray(episodes)] = True
        rows = np.repeat(chosen, self.episode_lengths)
        columns: dict[str, Any] = {name: getattr(self, name)[rows] for name in COLUMNS}
        columns["episode_ids"] = np.repeat(np.flatnonzero(chosen), self.episode_lengths[chosen])
        return Dataset(**columns, gamma=self.gamma, policy=self.policy)

    def fold_ids(self, folds: int, seed: int = 0) -> Ints:
        """(n,) each row's fold, when whole episodes are dealt at random into ``folds`` parts."""
        if not 2 <= folds <= self.episodes:
            raise ValueError(f"cannot split {self.episodes} episodes into {folds} folds")
        dealt = np.random.default_rng(seed).permutation(self.episodes) % folds
        return np.repeat(dealt, self.episode_lengths)

    def split(self, folds: int, seed: int = 0) -> list[tuple[Dataset, Dataset]]:
        """(training, held-out) datasets for cross-validation over whole episodes."""
        dealt = self.fold_ids(folds, seed)[self.episode_ends]
        return [(self.select(dealt != fold), self.select(dealt == fold)) for fold in range(folds)]

    def save(self, path: str | PathLike[str]) -> None:
        """Write a versioned ``.npz`` file, with no pickle in it."""
        from .dataset_file import write_npz

        write_npz(self, path)

    @staticmethod
    def load(path: str | PathLike[str]) -> Dataset:
        """Read a file written by :meth:`save`."""
        from .dataset_file import read_npz

        return read_npz(path)


def _column(name: str, values: ArrayLike, dtype: type[np.generic], shape: tuple[int, ...]) -> Any:
    given = np.asarray(values)
    if given.dtype.kind not in "biuf":
        raise ValueError(f"{name} must hold numbers, got dtype {given.dtype}")
    if given.shape != shape:
        raise ValueError(f"{name} must have shape {shape}, got {given.shape}")
    with np.errstate(all="ignore"):
        column = given.astype(dtype, copy=False)
    if column.dtype.kind == "f":
        if not np.isfinite(column).all():
            raise ValueError(
                f"{name} is not finite (row {np.argwhere(~np.isfinite(column))[0, 0]})"
            )
    elif column is not given and (column != given).any():
        raise ValueError(
            f"{name} must hold {column.dtype} values (row {(column != given).argmax()})"
        )
    return frozen(column)


@kernel
def accumulate_backwards(columns: Floats, carry: Floats) -> None:
    """In place, add to each row of (n, d) columns its (n,) carry times the next row's result."""
    for row in range(len(columns) - 2, -1, -1):
        for column in range(columns.shape[1]):
            columns[row, column] += carry[row] * columns[row + 1, column]
