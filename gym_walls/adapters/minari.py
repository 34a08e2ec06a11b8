"""Datasets to and from Minari's local store, which ``MINARI_DATASETS_PATH`` can move."""

import os
import re
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import gymnasium
import numpy as np

try:
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import DATASET_ID_RE
    from minari.storage import get_dataset_path
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f'{error}: pip install "gym-walls[minari]"') from error

from ..data.collection import target_probs
from ..data.dataset import Dataset
from ..envs.common import action_space
from ..evaluation.task import PolicyChoice
from ..files import naming
from ..progress import track
from ..world.layouts.maps import LayoutSpec, resolve_layout
from ..world.policies import HEADINGS, N_ACTIONS, UNIFORM, Policy, action_probabilities, as_policy
from ..world.published import MAP_OF_ID

VERSION = 1
_STORE = "MINARI_DATASETS_PATH"
# What Minari has no place for goes into each episode's infos, which survive its filters and joins.
_INFO_KEY = "gym_walls"
_CARRIED = ("behavior_probs", "target_probs", "timesteps", "episode_ids")


def check_new_id(dataset_id: str) -> None:
    """Raise unless :func:`to_minari` can create a dataset with this id."""
    if not (DATASET_ID_RE.fullmatch(dataset_id) and re.search(r"-v\d+$", dataset_id)):
        raise ValueError(
            f"a Minari id looks like 'walls/s-shape-v0', version included, got {dataset_id!r}"
        )
    if (folder := get_dataset_path(dataset_id)).exists():
        raise ValueError(f"the Minari dataset {dataset_id!r} already exists, at {folder}")


def to_minari(data: Dataset, dataset_id: str, layout: LayoutSpec | None = None) -> Any:
    """Create a local ``MinariDataset``. With ``layout``, it can ``recover_environment()``."""
    check_new_id(dataset_id)
    source: dict[str, Any]
    if layout is None:
        anywhere = gymnasium.spaces.Box(-np.inf, np.inf, (2,), np.float32)
        source = {"observation_space": anywhere, "action_space": action_space(continuous=False)}
    else:
        source = {"env": _env_spec(layout)}
    episodes = track(range(data.episodes), "Writing episodes")
    try:
        with warnings.catch_warnings(), _absolute_store():
            warnings.filterwarnings("ignore", r"`\w+` is set to None|env_spec is None")
            return minari.create_dataset_from_buffers(
                dataset_id,
                (_episode_buffer(data, episode) for episode in episodes),
                description=f"Transitions from gym-walls, to be evaluated at gamma {data.gamma}.",
                **source,
            )
    except BaseException:
        # Half a dataset would load as a whole one, and its folder would block the next try.
        shutil.rmtree(get_dataset_path(dataset_id), ignore_errors=True)
        raise


def from_minari(
    dataset: Any,
    *,
    gamma: float | None = None,
    policy: PolicyChoice = None,
    behavior: PolicyChoice = None,
) -> Dataset:
    """A ``MinariDataset``, or the local one with that id, as a ``Dataset``. Nothing is downloaded.

    A dataset from :func:`to_minari` needs no arguments, and ``policy`` attaches its target policy
    again. Any other needs all three: the discount, the ``policy`` to evaluate, and the ``behavior``
    that chose the actions, each a policy or ``"uniform"``.
    """
    if isinstance(dataset, str):
        dataset = minari.load_dataset(dataset, download=False)
    with naming(dataset.id):
        if dataset.action_space != action_space(False) or dataset.observation_space.shape != (2,):
            raise ValueError(
                "expected (x, y) observations and Discrete(360) actions, "
                f"got {dataset.observation_space} and {dataset.action_space}"
            )
        episodes = list(track(dataset.iterate_episodes(), "Reading episodes", len(dataset)))
        if not episodes:
            raise ValueError("it has no episodes")
        columns, carried = _columns(episodes), _carried(episodes)
        if gamma is None:
            if carried is None or np.ptp(carried["gamma"]) > 0:
                raise ValueError("it does not record one discount: pass gamma=")
            gamma = carried["gamma"][0]

        if behavior is not None:
            if policy is None:
                raise ValueError("with behavior=, also pass the policy= to evaluate")
            unknown = np.ones(len(columns["actions"]))
            data = Dataset(**columns, behavior_probs=unknown, target_probs=unknown, gamma=gamma)
            return _under(data, as_policy(policy), as_policy(behavior, "behavior"))
        if carried is None:
            raise ValueError("it does not record action probabilities: pass behavior= and policy=")
        # Joined datasets repeat their episode ids, and are numbered afresh.
        repeats = len(np.unique(carried["episode_ids"])) != len(episodes)
        columns |= {key: carried[key] for key in _CARRIED if key != "episode_ids" or not repeats}
        data = Dataset(**columns, gamma=gamma)
        if policy is not None:
            return _attached(data, as_policy(policy))
        if dataset.spec.combined_datasets and not np.allclose(data.target_probs, 1 / N_ACTIONS):
            raise ValueError("its parts may have different target policies: pass policy= to check")
        return data


@contextmanager
def _absolute_store() -> Iterator[None]:
    """Minari fails to write to a store whose path is relative."""
    given = os.environ.get(_STORE)
    if given is not None:
        os.environ[_STORE] = str(get_dataset_path().absolute())
    try:
        yield
    finally:
        if given is not None:
            os.environ[_STORE] = given


def _env_spec(spec: LayoutSpec) -> gymnasium.envs.registration.EnvSpec:
    layout = resolve_layout(spec)
    for env_id, name in MAP_OF_ID.items():
        if layout == resolve_layout(name):
            return gymnasium.spec(env_id)
    return replace(gymnasium.spec("Walls-v0"), kwargs={"layout": layout.to_json()})


def _episode_buffer(data: Dataset, episode: int) -> Any:
    last = data.episode_ends[episode]
    rows = slice(data.episode_ends[episode - 1] + 1 if episode else 0, last + 1)
    # Infos line up with observations, so the first entry belongs to the reset and is a filler.
    carried = {name: np.insert(getattr(data, name)[rows], 0, -1) for name in _CARRIED}
    length = rows.stop - rows.start + 1
    carried |= {"gamma": np.full(length, data.gamma), "version": np.full(length, VERSION, np.int8)}
    return EpisodeBuffer(
        id=episode,
        observations=np.vstack([data.states[rows], data.next_states[last]]),
        actions=data.actions[rows],
        rewards=data.rewards[rows],
        terminations=data.terminated[rows],
        truncations=data.truncated[rows],
        infos={_INFO_KEY: carried},
    )


def _columns(episodes: list[Any]) -> dict[str, Any]:
    lengths = [len(episode.rewards) for episode in episodes]
    for episode, length in zip(episodes, lengths, strict=True):
        if length == 0 or len(episode.observations) != length + 1:
            raise ValueError(
                f"episode {episode.id} has {length} rewards and {len(episode.observations)} "
                "observations, where T >= 1 steps need T + 1"
            )
    terminated = np.concatenate([episode.terminations for episode in episodes]).astype(bool)
    truncated = np.concatenate([episode.truncations for episode in episodes]).astype(bool)
    ends = np.cumsum(lengths) - 1
    truncated[ends] |= ~terminated[ends]  # a recording that just stops was cut short
    return {
        "states": np.concatenate([episode.observations[:-1] for episode in episodes]),
        "next_states": np.concatenate([episode.observations[1:] for episode in episodes]),
        "actions": np.concatenate([episode.actions for episode in episodes]),
        "rewards": np.concatenate([episode.rewards for episode in episodes]),
        "terminated": terminated,
        "truncated": truncated,
        "episode_ids": np.repeat(np.arange(len(episodes)), lengths),
        "timesteps": np.concatenate([np.arange(length) for length in lengths]),
    }


def _carried(episodes: list[Any]) -> dict[str, Any] | None:
    """The (n,) columns that :func:`to_minari` put in the infos, if every episode has them."""
    infos: list[Any] = [(episode.infos or {}).get(_INFO_KEY) for episode in episodes]
    if not all(infos):
        return None
    for info in infos:
        if (version := info["version"][0]) != VERSION:
            raise ValueError(f"version is {version}, but this gym-walls reads version {VERSION}")
    return {key: np.concatenate([info[key][1:] for info in infos]) for key in (*_CARRIED, "gamma")}


def _chances(data: Dataset, policy: Policy, covered_by: Policy = UNIFORM) -> Any:
    return target_probs(policy, covered_by, data.states, data.actions)


def _attached(data: Dataset, policy: Policy) -> Dataset:
    if not np.allclose(_chances(data, policy), data.target_probs, rtol=1e-3, atol=1e-9):
        raise ValueError(
            "policy is not the target policy that it records: to evaluate another, pass behavior="
        )
    return replace(data, policy=None if policy is UNIFORM else policy)


def _under(data: Dataset, policy: Policy, behavior: Policy) -> Dataset:
    """``data`` with the chances that two policies give its actions."""
    behavior_probs = _chances(data, behavior)
    if behavior_probs.min() == 0 or _strays_from(data, behavior):
        raise ValueError("its actions cannot have been drawn from the behavior= given")
    target_probs = behavior_probs if policy is behavior else _chances(data, policy, behavior)
    return replace(
        data,
        behavior_probs=behavior_probs,
        target_probs=target_probs,
        policy=None if policy is UNIFORM else policy,
    )


def _strays_from(data: Dataset, behavior: Policy) -> bool:
    """Whether the headings taken drift away from those expected, overall or in or out.

    Under the true behaviour each sum is a martingale whose steps span at most 2, so by Azuma's
    inequality the chance of a false alarm is below one in a million.
    """
    surprises = HEADINGS[data.actions]
    for rows in np.array_split(np.arange(len(data)), len(data) // 4096 + 1):
        surprises[rows] -= action_probabilities(behavior, data.states[rows]) @ HEADINGS
    sides = np.sign(data.states - data.states[data.timesteps == 0].mean(axis=0))
    weights = np.column_stack([np.ones(len(data)), sides])
    return bool(np.abs(weights.T @ surprises).max() > 6 * np.sqrt(len(data)))
