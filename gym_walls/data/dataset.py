"""A batch of transitions: all that an evaluator sees."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Bools, Floats, Ints, Observations, as_floats, frozen
from ..checks import number_between
from ..compiled import kernel
from ..files import FilePath, naming
from ..world.observations import KINDS
from ..world.policies import N_ACTIONS, UNIFORM, Policy, action_probabilities, as_policy
from .columns import STATE_COLUMNS, STEP_COLUMNS, checked_column, packed_states
from .dataset_file import read_npz, write_npz
from .errors import UnsupportedData
from .packed_rows import PackedRows
from .recorded_policy import RecordedPolicy


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dataset:
    """Flat, read-only arrays with one row per transition, episodes in order.

    Each observation is stored once, packed. ``states`` and ``next_states`` are built on first use
    and then kept, and ``dataclasses.replace`` builds both. ``states_at``, ``pairs``, ``select`` and
    ``save`` do not.

    Attributes:
        states: (n, ...) float32 or uint8 observations before the step; by default (n, 2) positions.
        actions: (n,) the headings chosen, 0 to 359, before any noise.
        rewards: (n,) what each step paid.
        next_states: (n, ...) the observations after the step.
        terminated: (n,) set on an episode's last row if it ended in a terminal zone.
        truncated: (n,) set on an episode's last row if it was cut off.
        episode_ids: (n,) each row's episode.
        timesteps: (n,) each row's step in its episode.
        behavior_probs: (n,) the behaviour's probability of the action taken.
        target_probs: (n,) the target policy's.
        gamma: The discount.
        policy: The target policy, or None if that is uniform.
        observation: ``"position"``, ``"rays"``, ``"features"``, ``"pixels"`` or ``"function"``.
    """

    states: Observations
    actions: Ints
    rewards: Floats
    next_states: Observations
    terminated: Bools
    truncated: Bools
    episode_ids: Ints
    timesteps: Ints
    behavior_probs: Floats
    target_probs: Floats
    gamma: float
    policy: Policy | None = None
    observation: str = "position"

    def __post_init__(self) -> None:
        rows, attributes = np.size(self.rewards), vars(self)
        if rows == 0:
            raise ValueError("a dataset needs at least one transition")
        for name, dtype in STEP_COLUMNS.items():
            attributes[name] = frozen(checked_column(name, attributes[name], dtype, (rows,)))
        attributes["gamma"] = number_between("gamma", float(self.gamma), 0, 1)
        if self.observation not in KINDS:
            raise ValueError(f"observation must be one of {KINDS}, got {self.observation!r}")
        self._check_rows()
        self._check_policy()
        states, next_states = (attributes.pop(name) for name in STATE_COLUMNS)
        if not isinstance(states, PackedRows):
            states = packed_states(states, next_states, self.episode_ends, self.observation)
        self._visited: PackedRows  # each episode's T + 1 states
        attributes["_visited"] = states

    if not TYPE_CHECKING:  # or a type checker would accept any attribute

        def __getattr__(self, name: str) -> Observations:
            if name not in STATE_COLUMNS:
                raise AttributeError(f"'Dataset' object has no attribute {name!r}")
            column = frozen(self.states_at(slice(None), STATE_COLUMNS.index(name)))
            return vars(self).setdefault(name, column)

    def _check_rows(self) -> None:
        ends = self.terminated | self.truncated
        faults = {
            f"actions must be 0 to {N_ACTIONS - 1}": (self.actions < 0)
            | (self.actions >= N_ACTIONS),
            "behavior_probs must be above 0 and at most 1": (self.behavior_probs <= 0)
            | (self.behavior_probs > 1),
            "target_probs must be 0 to 1": (self.target_probs < 0) | (self.target_probs > 1),
            "terminated or truncated must be set on each episode's last row, and only there": ends
            != np.append(np.diff(self.episode_ids) != 0, True),
        }
        for rule, broken in faults.items():
            if broken.any():
                raise ValueError(f"{rule} (row {broken.argmax()})")

    def _check_policy(self) -> None:
        if isinstance(self.policy, RecordedPolicy):
            if self.policy.table.count != len(self) + self.episodes:
                raise ValueError("the recorded target policy does not match the dataset's states")
        elif self.observation != "position" and as_policy(self.policy) is not UNIFORM:
            raise ValueError("a policy is a function of positions, and this dataset holds none")

    def __len__(self) -> int:
        return len(self.rewards)

    def __repr__(self) -> str:
        kind = "" if self.observation == "position" else f", observation={self.observation!r}"
        size = f"{len(self)} transitions, {self.episodes} episodes"
        return f"Dataset({size}, gamma={self.gamma}{kind})"

    def __reduce__(self) -> tuple[Callable[[], Dataset], tuple[()]]:
        # Going through the constructor keeps copies read-only.
        return partial(Dataset, **self._arguments()), ()

    def _arguments(self) -> dict[str, Any]:
        """The constructor's arguments, with the states still packed."""
        names = (*STEP_COLUMNS, "gamma", "policy", "observation")
        states = dict.fromkeys(STATE_COLUMNS, self._visited)
        return states | {name: getattr(self, name) for name in names}

    @cached_property
    def episode_ends(self) -> Ints:
        """(episodes,) the last row of each episode."""
        return frozen(np.flatnonzero(self.terminated | self.truncated))

    @property
    def episodes(self) -> int:
        """The number of episodes."""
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
        """Whether every importance ratio is 1."""
        return bool(np.allclose(self.ratios, 1.0, rtol=0, atol=1e-6))

    @property
    def state_shape(self) -> tuple[int, ...]:
        """The shape of one observation."""
        return self._visited.shape

    def states_at(self, rows: ArrayLike | slice, ahead: ArrayLike = 0) -> Observations:
        """(m, ...) fresh copies of the states ``ahead`` steps after (m,) ``rows``.

        ``ahead=1`` gives the rows' next states, and ``steps_left`` their episodes' final ones.
        """
        return self._visited.take(self._places(rows, ahead))

    def target_probabilities(self, rows: ArrayLike | slice, ahead: ArrayLike = 0) -> Floats:
        """(m, 360) the target policy at ``states_at(rows, ahead)``."""
        places = np.ravel(self._places(rows, ahead))
        if isinstance(self.policy, RecordedPolicy):
            recorded = self.policy.table.take(places).astype(np.float64)
            recorded /= recorded.sum(axis=1, keepdims=True)
            return recorded
        return self.action_probabilities(self._visited.take(places))

    def action_probabilities(self, states: Observations) -> Floats:
        """(m, 360) the target policy at any (m, 2) positions. A uniform one takes observations.

        Raises:
            UnsupportedData: For any other policy, if the states are not positions.
        """
        if self._policy_is_lost:
            raise UnsupportedData(
                "this dataset's target policy is not uniform, and files do not keep policies: "
                "attach it with dataclasses.replace(data, policy=...)"
            )
        return action_probabilities(as_policy(self.policy), states)

    @cached_property
    def _policy_is_lost(self) -> bool:
        return self.policy is None and not np.allclose(self.target_probs, 1 / N_ACTIONS)

    @cached_property
    def _place_of_row(self) -> Ints:
        return np.arange(len(self)) + np.repeat(np.arange(self.episodes), self.episode_lengths)

    def _places(self, rows: Any, ahead: ArrayLike) -> Ints:
        """Where the states ``ahead`` steps after ``rows`` are stored."""
        places, steps = self._place_of_row[rows], np.asarray(ahead)
        later: Ints = places + steps
        if ((steps < 0) | (steps > 1)).any():
            finals = self._place_of_row[self.episode_ends] + 1
            if (steps < 0).any() or (later > finals[finals.searchsorted(places)]).any():
                raise ValueError("ahead must be from 0 to the row's steps_left")
        return later

    def returns(
        self,
        signal: ArrayLike | None = None,
        *,
        tail: Literal["mean", "zero"] = "mean",
        of: Literal["target", "behavior"] = "target",
        gamma: float | None = None,
    ) -> Floats:
        """Discounted sums from each row to the end of its episode.

        Args:
            signal: (n,) or (n, d) what is summed; by default the rewards.
            tail: ``"zero"`` leaves out what truncation cut off. ``"mean"`` fills it from that
                episode alone, so that nothing passes between rooms: each later step pays its mean
                signal, and never terminates. T steps cover only 1 − γ^T of the horizon, so the mean
                gets that weight and the median the rest. Otherwise one reward in a short episode
                would be extrapolated over the whole horizon.
            of: Off-policy data holds only the behaviour's returns, which ``"behavior"`` asks for.
            gamma: Another discount than the dataset's.

        Raises:
            UnsupportedData: If the target's returns are asked of off-policy data.
        """
        if tail not in ("mean", "zero"):
            raise ValueError(f"tail must be 'mean' or 'zero', got {tail!r}")
        if of not in ("target", "behavior"):
            raise ValueError(f"of must be 'target' or 'behavior', got {of!r}")
        if of == "target" and not self.on_policy:
            raise UnsupportedData(
                "this data was gathered under another policy, so its returns are not the target "
                "policy's: pass of='behavior' for the behaviour policy's returns"
            )
        gamma = self.gamma if gamma is None else number_between("gamma", gamma, 0, 1)
        values = self.rewards if signal is None else as_floats(signal)
        if values.ndim not in (1, 2) or len(values) != len(self):
            raise ValueError(f"signal must have {len(self)} rows, got shape {values.shape}")
        columns = np.array(values.reshape(len(self), -1))
        cut = ~self.terminated[self.episode_ends]
        if tail == "mean" and cut.any():
            if gamma == 1:
                raise ValueError("with gamma = 1 a cut-off return has no finite tail: use 'zero'")
            ends, lengths = self.episode_ends[cut], self.episode_lengths[cut]
            columns[ends] += gamma / (1 - gamma) * _later_signal(columns, ends, lengths, gamma)
        accumulate_backwards(columns, np.where(self.terminated | self.truncated, 0.0, gamma))
        return columns.reshape(values.shape)

    def pairs(self, rows: ArrayLike, gaps: ArrayLike) -> tuple[Observations, Observations, Bools]:
        """The states at (m,) ``rows``, those ``gaps`` >= 1 steps later, and which pairs exist.

        Where the episode ends first, the later state is its final one and the flag is False.
        """
        rows, gaps = np.asarray(rows), np.asarray(gaps)
        if (gaps < 1).any():
            raise ValueError("gaps must be at least 1")
        left = self.steps_left[rows]
        return self.states_at(rows), self.states_at(rows, np.minimum(gaps, left)), gaps <= left

    def select(self, episodes: ArrayLike) -> Dataset:
        """The episodes at the given positions (indices or a mask), in their present order."""
        chosen = np.zeros(self.episodes, dtype=bool)
        chosen[np.asarray(episodes)] = True
        if not chosen.any():
            raise ValueError("a dataset needs at least one transition")
        rows = np.repeat(chosen, self.episode_lengths)
        places = np.flatnonzero(np.repeat(chosen, self.episode_lengths + 1))
        parts = self._arguments() | {name: getattr(self, name)[rows] for name in STEP_COLUMNS}
        parts |= dict.fromkeys(STATE_COLUMNS, self._visited.select(places))
        parts["episode_ids"] = np.repeat(np.flatnonzero(chosen), self.episode_lengths[chosen])
        if isinstance(self.policy, RecordedPolicy):
            parts["policy"] = RecordedPolicy(self.policy.table.select(places))
        return Dataset(**parts)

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

    def save(self, path: FilePath) -> None:
        """Write a versioned ``.npz`` file, with no pickle in it."""
        write_npz(self._arguments(), self._place_of_row, path)

    @staticmethod
    def load(path: FilePath) -> Dataset:
        """Read and check a file that ``save``, or ``numpy.savez`` in the same format, wrote."""
        with naming(path):
            return Dataset(**read_npz(path))


def _later_signal(signal: Floats, ends: Ints, lengths: Ints, gamma: float) -> Floats:
    """(m, d) what each step after (m,) cut-off episodes is taken to pay, from (n, d) ``signal``.

    An episode of T steps has seen only 1 - γ^T of the discounted horizon. Its mean gets that
    weight and its median the rest, or a few rewarding steps would be extrapolated over all of it.
    """
    later = np.empty((len(ends), signal.shape[1]))
    for length in np.unique(lengths):
        chosen = lengths == length
        episodes, unseen = signal[ends[chosen, None] - np.arange(length)], gamma**length
        later[chosen] = (1 - unseen) * episodes.mean(axis=1) + unseen * np.median(episodes, axis=1)
    return later


@kernel
def accumulate_backwards(columns: Floats, carry: Floats) -> None:
    """In place, add to each row of (n, d) columns its (n,) carry times the next row's result."""
    for row in range(len(columns) - 2, -1, -1):
        for column in range(columns.shape[1]):
            columns[row, column] += carry[row] * columns[row + 1, column]
