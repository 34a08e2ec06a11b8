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
from gymnasium.envs.registration import EnvSpec

try:
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_dataset import DATASET_ID_RE
    from minari.storage import get_dataset_path
except ModuleNotFoundError as error:
    raise ModuleNotFoundError(f'{error}: pip install "gym-walls[minari]"') from error

from ..data.collection import target_probs
from ..data.dataset import Dataset
from ..data.provenance import require_one_step_length, require_steps_of, strays_from
from ..data.recorded_policy import RecordedPolicy
from ..envs.common import PASSIVE_WRAPPERS, action_space, plain_values
from ..evaluation.quantity import PolicyChoice
from ..evaluation.task import Task
from ..files import naming
from ..progress import track
from ..world.layouts.maps import LayoutSpec, resolve_layout
from ..world.observations import KINDS
from ..world.policies import N_ACTIONS, UNIFORM, Policy, as_policy
from ..world.published import MAP_OF_ID
from ..world.world import World, WorldOptions

VERSIONS = (1, 2)  # 1 holds positions, and 2 adds other observations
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


def to_minari(
    data: Dataset, dataset_id: str, layout: Task | World | LayoutSpec | None = None
) -> Any:
    """Create a local ``MinariDataset``.

    Args:
        layout: The task, its world or, for a plain world, its layout. With it the dataset can
            ``recover_environment()``, unless the observation is a function. Data that this world
            cannot have produced is refused.
    """
    check_new_id(dataset_id)
    source: dict[str, Any] = {
        "observation_space": _any_states(data),
        "action_space": action_space(False),
    }
    if layout is not None:
        world = layout.world if isinstance(layout, Task) else layout
        world = world if isinstance(world, World) else World(resolve_layout(world))
        with naming("the data is not from the world given (pass its Task)"):
            require_steps_of(world, data)
        if not callable(world.observation):
            source = {"env": _env_spec(world)}
    episodes = track(range(data.episodes), "Writing episodes")
    try:
        with warnings.catch_warnings(), _absolute_store():
            warnings.filterwarnings("ignore", r"`\w+` is set to None|env_spec is None")
            return minari.create_dataset_from_buffers(
                dataset_id,
                (_episode_buffer(data, episode) for episode in episodes),
                description=f"Transitions from gym-walls, to be evaluated at gamma {data.gamma}.",
                jpeg_encoding=False,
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

    A dataset from ``to_minari`` needs no arguments. Any other needs all three, and must have
    ``Discrete(360)`` actions and come from one of our envs or have (x, y) observations. On other
    observations, both policies must be ``"uniform"``.

    Args:
        gamma: The discount.
        policy: The policy to evaluate, or ``"uniform"``.
        behavior: The policy that chose the actions, or ``"uniform"``. It is refused if it gives a
            recorded action no probability, or if the actions clearly stray from its mean heading.
            That catches gross mistakes only.

    Raises:
        ValueError: For data recorded behind any wrapper but a monitor, recorder, checker or time
            limit. If the env spec is ours, every move, reward and termination must be that world's.
            With no spec, all moves must have one length.
    """
    if isinstance(dataset, str):
        dataset = minari.load_dataset(dataset, download=False)
    with naming(dataset.id):
        if dataset.action_space != action_space(False) or not dataset.observation_space.shape:
            raise ValueError(
                "expected array observations and Discrete(360) actions, "
                f"got {dataset.observation_space} and {dataset.action_space}"
            )
        world = _world_of(dataset.env_spec)
        episodes = list(track(dataset.iterate_episodes(), "Reading episodes", len(dataset)))
        if not episodes:
            raise ValueError("it has no episodes")
        columns, carried = _columns(episodes), _carried(episodes)
        if gamma is None:
            if carried is None or np.ptp(carried["gamma"]) > 0:
                raise ValueError("it does not record one discount: pass gamma=")
            gamma = carried["gamma"][0]
        if carried is not None:
            kind = carried["observation"]
        else:
            kind = "position" if world is None else world.sensor.kind
        unknown = np.ones(len(columns["actions"]))
        columns |= {"behavior_probs": unknown, "target_probs": unknown}
        if behavior is None and carried is not None:
            # Joined datasets repeat their episode ids, and are numbered afresh.
            repeats = len(np.unique(carried["episode_ids"])) != len(episodes)
            columns |= {k: carried[k] for k in _CARRIED if k != "episode_ids" or not repeats}
            columns["policy"] = carried["policy"]
        data = Dataset(**columns, gamma=gamma, observation=kind)
        if carried is None and world is not None:
            require_steps_of(world, data)
        elif carried is None and dataset.env_spec is None:
            require_one_step_length(data)

        if behavior is not None:
            if policy is None:
                raise ValueError("with behavior=, also pass the policy= to evaluate")
            return _under(data, as_policy(policy), as_policy(behavior, "behavior"))
        if carried is None:
            raise ValueError("it does not record action probabilities: pass behavior= and policy=")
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


def _any_states(data: Dataset) -> gymnasium.spaces.Box:
    dtype = data.states_at(0).dtype
    low, high = (0, 255) if dtype == np.uint8 else (-np.inf, np.inf)
    return gymnasium.spaces.Box(low, high, data.state_shape, dtype.type)


def _env_spec(world: World) -> EnvSpec:
    spec, layout = gymnasium.spec("Walls-v0"), world.layout.to_json()
    for env_id, name in MAP_OF_ID.items():
        if world.layout == resolve_layout(name):
            spec, layout = gymnasium.spec(env_id), name
    return replace(spec, kwargs={"layout": layout, **plain_values(world.options)})


def _world_of(spec: EnvSpec | None) -> World | None:
    """The world that a dataset was recorded in, if it is ours and nothing stood in between."""
    if spec is None:
        return None
    for wrapper in spec.additional_wrappers:
        if wrapper.name not in PASSIVE_WRAPPERS:
            raise ValueError(
                f"it was recorded behind {wrapper.name}, which may have changed its observations, "
                "actions, rewards or episodes: put the DataCollector inside that wrapper"
            )
    if not str(spec.entry_point).startswith("gym_walls."):
        return None
    options = {k: v for k, v in spec.kwargs.items() if k in WorldOptions.__annotations__}
    try:
        layout = resolve_layout(spec.kwargs["layout"])
    except ValueError:
        if options:
            raise
        return None  # a layout file on another machine
    return World(layout, **options)


def _episode_buffer(data: Dataset, episode: int) -> Any:
    rows = np.arange(
        data.episode_ends[episode - 1] + 1 if episode else 0, data.episode_ends[episode] + 1
    )
    times = np.arange(len(rows) + 1)
    # Infos line up with observations, so the first entry belongs to the reset and is a filler.
    carried = {name: np.insert(getattr(data, name)[rows], 0, -1) for name in _CARRIED}
    constants = {"gamma": data.gamma, "version": np.int8(1)}
    if data.observation != "position":
        constants |= {"version": np.int8(2), "observation": np.int8(KINDS.index(data.observation))}
    carried |= {name: np.full(len(times), value) for name, value in constants.items()}
    if isinstance(data.policy, RecordedPolicy):
        carried["target_policy"] = data.target_probabilities(rows[0], times).astype(np.float32)
    return EpisodeBuffer(
        id=episode,
        observations=data.states_at(rows[0], times),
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
    """What :func:`to_minari` put in the infos, if every episode has it."""
    infos: list[Any] = [(episode.infos or {}).get(_INFO_KEY) for episode in episodes]
    if not all(infos):
        return None
    for info in infos:
        if (version := info["version"][0]) not in VERSIONS:
            raise ValueError(f"version is {version}, but this gym-walls reads versions 1 and 2")
    kinds = {int(info.get("observation", [0])[0]) for info in infos}
    recorded = [info["target_policy"] for info in infos if "target_policy" in info]
    if len(kinds) > 1 or not kinds <= set(range(len(KINDS))) or 0 < len(recorded) < len(infos):
        raise ValueError("its episodes do not share one kind of observation and target policy")
    columns = {k: np.concatenate([info[k][1:] for info in infos]) for k in (*_CARRIED, "gamma")}
    policy = RecordedPolicy.from_array(np.concatenate(recorded)) if recorded else None
    return {**columns, "observation": KINDS[kinds.pop()], "policy": policy}


def _action_probs(data: Dataset, policy: Policy, covered_by: Policy = UNIFORM) -> Any:
    if data.observation == "position":
        return target_probs(policy, covered_by, data.states, data.actions)
    if policy is not UNIFORM:
        raise ValueError(
            "a policy is a function of positions, and it holds none: only 'uniform' fits"
        )
    return np.full(len(data), 1 / N_ACTIONS)


def _attached(data: Dataset, policy: Policy) -> Dataset:
    if not np.allclose(_action_probs(data, policy), data.target_probs, rtol=1e-3, atol=1e-9):
        raise ValueError(
            "policy is not the target policy that it records: to evaluate another, pass behavior="
        )
    return replace(data, policy=None if policy is UNIFORM else policy)


def _under(data: Dataset, policy: Policy, behavior: Policy) -> Dataset:
    """``data`` with the probabilities that two policies give its actions."""
    behavior_probs = _action_probs(data, behavior)
    if behavior_probs.min() == 0 or strays_from(behavior, data):
        raise ValueError("its actions cannot have been drawn from the behavior= given")
    target_probs = behavior_probs if policy is behavior else _action_probs(data, policy, behavior)
    return replace(
        data,
        behavior_probs=behavior_probs,
        target_probs=target_probs,
        policy=None if policy is UNIFORM else policy,
    )
