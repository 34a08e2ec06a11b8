from dataclasses import replace

import gymnasium
import minari
import numpy as np
import pytest
import shapely
from minari.data_collector import EpisodeBuffer

from gym_walls import Drift, GoalSeeking, Layout, Task, Zone
from gym_walls.adapters import minari as adapter
from gym_walls.adapters.minari import from_minari, to_minari
from gym_walls.data.columns import COLUMNS

ENDING = Layout(
    shapely.box(0, 0, 100, 80),
    [shapely.LineString([(50, 0), (55.1, 40)])],
    [Zone((80, 20), 12, 1 / 3, terminal=True), Zone((20, 60), 10, -2)],
)
pytestmark = pytest.mark.filterwarnings("ignore:.*is (set to )?None:UserWarning")


@pytest.fixture(autouse=True)
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "store"))
    return tmp_path / "store"


def assert_same(first, second):
    for name in (*COLUMNS, "gamma"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name), err_msg=name)


def foreign(data, env="WallsSShape-v0", **spaces):
    """The same episodes as another tool would store them: no discount, no probabilities."""
    episodes = [data.select([episode]) for episode in range(data.episodes)]
    buffers = [
        EpisodeBuffer(
            observations=[episode.states[0], *episode.next_states],
            actions=list(episode.actions),
            rewards=list(episode.rewards),
            terminations=list(episode.terminated),
            truncations=[False] * len(episode),
        )
        for episode in episodes
    ]
    return minari.create_dataset_from_buffers("foreign-v0", buffers, env=env, **spaces)


def test_a_round_trip_loses_nothing():
    policy = Drift(30, 1)
    data = Task(ENDING, 0.93, policy).collect(12, 30, behavior="uniform").select(range(1, 12, 2))
    assert data.terminated.any() and data.truncated.any()
    to_minari(data, "walls/ending-v0")
    assert_same(from_minari("walls/ending-v0"), data)
    assert from_minari("walls/ending-v0", policy=policy).policy is policy
    assert from_minari("walls/ending-v0", gamma=0.5).gamma == 0.5
    with pytest.raises(ValueError, match="not the target policy"):
        from_minari("walls/ending-v0", policy="uniform")


@pytest.mark.parametrize(
    ("layout", "env_id"), [("u-shape", "WallsUShape-v0"), (ENDING, "Walls-v0")]
)
def test_minari_replays_the_episodes_in_the_environment_that_it_recovers(layout, env_id):
    data = Task(layout).collect(3, 40)
    to_minari(data, "replay-v0", layout)
    dataset = minari.load_dataset("replay-v0")
    env = dataset.recover_environment()
    assert (env.spec.id, dataset.total_steps) == (env_id, len(data))
    for episode in dataset:
        env.reset(options={"start": episode.observations[0]})
        for time, action in enumerate(episode.actions):
            state, reward, terminated, _, _ = env.step(action)
            np.testing.assert_array_equal(state, episode.observations[time + 1])
            assert (reward, terminated) == (episode.rewards[time], episode.terminations[time])


def test_filtered_and_joined_datasets():
    data = Task("s-shape", 0.9).collect(3, 5)
    first = to_minari(data, "first-v0", "s-shape")
    assert_same(from_minari(first.filter_episodes(lambda e: e.id != 1)), data.select([0, 2]))
    twice = from_minari(minari.combine_datasets([first, first], "twice-v0"))
    assert (twice.episodes, twice.gamma) == (6, 0.9)

    other = to_minari(Task("s-shape", 0.8, Drift()).collect(1, 5), "other-v0", "s-shape")
    mixed = minari.combine_datasets([first, other], "mixed-v0")
    with pytest.raises(ValueError, match="pass gamma="):
        from_minari(mixed)
    with pytest.raises(ValueError, match="different target policies"):
        from_minari(mixed, gamma=0.9)


def test_nothing_is_assumed_about_a_foreign_dataset():
    target, behavior = Drift(90), GoalSeeking((200, 150), 2)
    data = Task("s-shape", 0.8, target).collect(10, 200, behavior=behavior)
    dataset = foreign(data)
    for options, message in [
        ({}, "pass gamma="),
        ({"gamma": 0.8}, "pass behavior= and policy="),
        ({"gamma": 0.8, "behavior": behavior}, "also pass the policy="),
        ({"gamma": 0.8, "behavior": Drift(), "policy": target}, "cannot have been drawn"),
        ({"gamma": 0.8, "behavior": "random", "policy": target}, "a policy or 'uniform'"),
    ]:
        with pytest.raises(ValueError, match=f"foreign-v0: .*{message}"):
            from_minari(dataset, **options)
    imported = from_minari(dataset, gamma=0.8, policy=target, behavior=behavior)
    np.testing.assert_allclose(imported.ratios, data.ratios, rtol=1e-12)
    assert_same(replace(imported, behavior_probs=data.behavior_probs), data)


def test_a_behaviour_that_does_not_cover_the_target_is_refused():
    greedy = GoalSeeking((200, 150), 0)
    dataset = foreign(Task("s-shape", policy=greedy).collect(1, 5))
    with pytest.raises(ValueError, match="never takes action"):
        from_minari(dataset, gamma=0.9, policy="uniform", behavior=greedy)


def test_another_action_space_is_refused():
    env = gymnasium.make("WallsSShape-v0", continuous=True)
    dataset = foreign(Task("s-shape").collect(1, 5), env)
    with pytest.raises(ValueError, match=r"Discrete\(360\) actions, got .*Box"):
        from_minari(dataset, gamma=0.9, policy="uniform", behavior="uniform")


def test_a_bad_or_taken_id_changes_nothing(store):
    data = Task("s-shape").collect(2, 5)
    for dataset_id in ("no-version", "../outside-v0", "/outside-v0", "two words-v0"):
        with pytest.raises(ValueError, match="a Minari id looks like"):
            to_minari(data, dataset_id)
    assert not list(store.parent.rglob("*"))
    to_minari(data, "taken-v0")
    with pytest.raises(ValueError, match="already exists"):
        to_minari(data.select([0]), "taken-v0")
    assert_same(from_minari("taken-v0"), data)
    with pytest.raises(FileNotFoundError):
        from_minari("absent-v0")


def test_an_interrupted_export_does_not_block_the_next(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    data = Task("s-shape").collect(2, 5)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(adapter, "_episode_buffer", interrupt)
        to_minari(data, "again-v0")
    assert to_minari(data, "again-v0").total_steps == 10


def test_the_store_may_be_a_relative_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MINARI_DATASETS_PATH", "here")
    data = Task("s-shape").collect(2, 5)
    to_minari(data, "relative-v0")
    assert (tmp_path / "here" / "relative-v0").is_dir()
    assert_same(from_minari("relative-v0"), data)


@pytest.mark.parametrize(
    "observation", ["pixels", "rays", lambda p: np.uint8(np.tile(p[:, None], (1, 32, 16)))]
)
def test_observations_and_their_world_make_the_round_trip(observation):
    task = Task(ENDING, 0.9, GoalSeeking((9, 9)), observation=observation, heading_noise=10)
    data = task.collect(3, 20, behavior="uniform")
    dataset = to_minari(data, "seen-v0", task)
    again = from_minari("seen-v0")
    assert_same(again, data)
    assert (again.observation, again.states.dtype) == (data.observation, data.states.dtype)
    np.testing.assert_allclose(
        *(d.target_probabilities(slice(None), 1) for d in (again, data)), rtol=1e-6
    )
    if not callable(observation):
        assert dataset.recover_environment().unwrapped.world == task.world


@pytest.mark.parametrize(
    "options", [{"heading_noise": 9}, {"reward_noise": 1}, {"observation": "rays"}]
)
def test_a_layout_alone_does_not_stand_for_a_harder_world(options):
    task = Task("s-shape", **options)
    data = task.collect(2, 50)
    with pytest.raises(ValueError, match="pass its Task"):
        to_minari(data, "plain-v0", task.layout)
    dataset = foreign(data, gymnasium.make("WallsSShape-v0", **options))
    assert_same(from_minari(dataset, gamma=0.99, policy="uniform", behavior="uniform"), data)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("wrapper", "behind ClipReward"),
        ("scaled", "not a move of this world"),
        ("rewards", "does not pay"),
        ("reset", "not a move of this world"),
        ("reset and no spec", "not a move of the usual length"),
    ],
)
def test_steps_that_are_not_raw_moves_are_refused(fault, message):
    data, source = Task("s-shape").collect(2, 20), {"env": gymnasium.make("WallsSShape-v0")}
    if fault == "wrapper":
        source["env"] = gymnasium.wrappers.ClipReward(source["env"], 0, 1)
    elif fault == "scaled":
        data = replace(data, states=data.states / 100, next_states=data.next_states / 100)
    elif fault == "rewards":
        data = replace(data, rewards=data.rewards + 1)
    else:
        last = data.timesteps[:, None] == 19
        data = replace(data, next_states=np.where(last, np.float32(33), data.next_states))
    if fault.endswith("no spec"):
        env = source["env"]
        source = {
            "env": None,
            "observation_space": env.observation_space,
            "action_space": env.action_space,
        }
    with pytest.raises(ValueError, match=message):
        from_minari(foreign(data, **source), gamma=0.9, policy="uniform", behavior="uniform")


def test_a_later_version_is_refused(monkeypatch):
    dataset = to_minari(Task("s-shape", observation="rays").collect(1, 5), "later-v0")
    monkeypatch.setattr(adapter, "VERSIONS", (1,))
    with pytest.raises(ValueError, match="version is 2"):
        from_minari(dataset)


def test_version_one_as_it_is_stored_opens():
    carried = {
        "version": [1, 1, 1],
        "gamma": [0.9, 0.9, 0.9],
        "behavior_probs": [-1, 0.5, 0.25],
        "target_probs": [-1, 0.125, 1],
        "timesteps": [-1, 0, 1],
        "episode_ids": [-1, 4, 4],
    }
    episode = EpisodeBuffer(
        observations=np.float32([[5, 5], [25, 5], [25, 25]]),
        actions=[0, 90],
        rewards=[0, 30],
        terminations=[False, False],
        truncations=[False, True],
        infos={"gym_walls": carried},
    )
    data = from_minari(minari.create_dataset_from_buffers("v1-v0", [episode], "WallsSShape-v0"))
    assert (data.gamma, data.ratios.tolist(), data.episode_ids.tolist()) == (0.9, [0.25, 4], [4, 4])
