import copy
import json
import pickle
import warnings
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import shapely
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env
from stable_baselines3.common.env_checker import check_env as check_env_for_sb3

from gym_walls import Layout, Zone
from gym_walls.envs import painting

ENDING = Layout(shapely.box(0, 0, 90, 60), zones=[Zone((70, 30), 12, 1, terminal=True)])
IDS = {
    spec.id: {} if spec.kwargs else {"layout": ENDING}
    for spec in gymnasium.registry.values()
    if str(spec.entry_point).startswith("gym_walls.")
}
HARD = {"heading_noise": 20, "reward_noise": 5, "observation": "rays"}
RECORDED = json.loads((Path(__file__).parent / "recorded_trajectories.json").read_bytes())


@pytest.mark.parametrize(
    "options",
    [{}, HARD | {"continuous": True}, {"observation": "pixels"}, {"observation": "features"}],
)
@pytest.mark.parametrize("env_id", IDS)
def test_both_checkers_pass_without_a_warning(env_id, options):
    env = gymnasium.make(env_id, render_mode="rgb_array", **options, **IDS[env_id])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)
        check_env_for_sb3(env, skip_render_check=False)


@pytest.mark.parametrize("env_id", IDS)
def test_an_id_keeps_its_recorded_behaviour(env_id):
    env = gymnasium.make(env_id, **IDS[env_id])
    seen, total = [env.reset(seed=7)[0].tolist()], 0.0
    for time in range(6000):
        state, reward, terminated, truncated, _ = env.step(time * time * 31 % 359)
        total += reward
        if terminated or truncated:
            seen += [state.tolist(), env.reset()[0].tolist()]
    assert {"states": seen[:12], "reward": total} == RECORDED[env_id]


def test_types_truncation_and_fresh_results():
    env = gymnasium.make("WallsSShape-v0")
    options = {"start": (50.0, 50.0), "minari_autoseed": False}
    state, info = env.reset(seed=0, options=options)
    assert options == {"start": (50.0, 50.0), "minari_autoseed": False}
    state[:], info["note"] = 0, 1
    for time in range(1, 2001):
        state, reward, terminated, truncated, info = env.step(180 * (1 - time % 2))
        assert (state.tolist(), state.dtype, info) == ([50 + 20 * (time % 2), 50], np.float32, {})
        assert (type(reward), terminated is False, truncated is (time == 2000)) == (float, 1, 1)
        state[:], info["note"] = 0, 1


@pytest.mark.parametrize("action", [90, np.int64(90), np.uint8(90), np.array(90)])
def test_integers_of_any_kind_are_the_same_action(action):
    env = gymnasium.make("WallsSShape-v0")
    env.reset(options={"start": (50, 50)})
    assert env.step(action)[0].tolist() == [50, 70]


@pytest.mark.parametrize("action", [-1, 360, 2**70, 1.0, np.array([1, 2]), None, "1"])
def test_other_actions_raise(action):
    env = gymnasium.make("WallsSShape-v0")
    env.reset(seed=0)
    with pytest.raises(ValueError, match="0 to 359"):
        env.step(action)


def test_continuous_actions_snap_to_the_nearest_heading():
    smooth, discrete = (gymnasium.make("WallsSShape-v0", continuous=c) for c in (True, False))
    smooth.reset(seed=0), discrete.reset(seed=0)
    rng = np.random.default_rng(0)
    for heading in range(360):
        angle = np.deg2rad(heading + rng.uniform(-0.49, 0.49))
        action = np.float32(10 ** rng.uniform(-2, 2) * np.array([np.cos(angle), np.sin(angle)]))
        np.testing.assert_array_equal(smooth.step(action)[0], discrete.step(heading)[0])
    for action in ([np.nan, 0], [np.inf, 0], [0, 0, 0], 3):
        with pytest.raises(ValueError, match="continuous actions"):
            smooth.step(action)


@pytest.mark.parametrize(
    ("start", "message"),
    [((50, 200), "in a wall"), ((0, 50), "outside"), ((np.nan, 5), "not finite"), ([1], "pair")],
)
def test_a_bad_start_is_named(start, message):
    with pytest.raises(ValueError, match=message):
        gymnasium.make("WallsSShape-v0").reset(options={"start": start})


def test_an_episode_must_be_running():
    env = gymnasium.make("Walls-v0", layout=ENDING)
    with pytest.raises(ResetNeeded):
        env.step(0)
    with pytest.raises(ValueError, match="terminal zone"):
        env.reset(options={"start": (70, 30)})
    env.reset(options={"start": (50, 30)})
    assert env.step(0)[1:4] == (1.0, True, False)
    with pytest.raises(ResetNeeded):
        env.step(0)


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize("options", [{}, HARD])
def test_a_copy_continues_identically(duplicate, options):
    env = gymnasium.make("WallsUShape-v0", render_mode="rgb_array", **options)
    env.reset(seed=3), env.step(10)
    twin = duplicate(env)
    for action in range(0, 360, 7):
        np.testing.assert_equal(twin.step(action), env.step(action))
    np.testing.assert_array_equal(twin.render(), env.render())
    np.testing.assert_equal(twin.reset(), env.reset())


def test_assigning_a_generator_decides_the_starts():
    starts = []
    for seed in (1, 2):
        env = gymnasium.make("WallsSShape-v0")
        env.reset(seed=seed)
        env.np_random = np.random.default_rng(5)
        starts.append(env.reset()[0])
    np.testing.assert_array_equal(*starts)


@pytest.mark.parametrize("make", [gymnasium.make, partial(gymnasium.make_vec, num_envs=3)])
class TestSingleAndVector:
    def test_an_unseeded_episode_replays_from_its_seed(self, make):
        env, again = (make("WallsSShape-v0", **HARD) for _ in range(2))
        np.testing.assert_equal(env.reset(), again.reset(seed=env.np_random_seed))
        action = env.action_space.sample()
        np.testing.assert_equal(env.step(action), again.step(action))

    def test_a_spec_is_json_and_makes_the_same_world(self, make, tmp_path):
        ENDING.save(tmp_path / "map.json")
        options = {"heading_noise": np.float32(2), "observation": "rays"}
        for layout in (ENDING, tmp_path / "map.json", "u-shape"):
            env = make("Walls-v0", layout=layout, observation_size=np.int64(4), **options)
            again = make(EnvSpec.from_json(env.spec.to_json()))
            assert again.unwrapped.world == env.unwrapped.world

    def test_settings_cannot_be_set_and_options_must_be_known(self, make):
        env = make("WallsSShape-v0").unwrapped
        names = ["layout", "world", "continuous", "observation_size", *HARD]
        for name in names + ["num_envs", "autoreset_mode"] * hasattr(env, "num_envs"):
            with pytest.raises(AttributeError, match=f"cannot set '{name}'"):
                setattr(env, name, getattr(env, name))
        with pytest.raises(ValueError, match="unknown reset option 'strat'"):
            env.reset(options={"strat": (50, 50)})
        with pytest.raises(TypeError, match="heading_nois"):
            make("WallsSShape-v0", heading_nois=1)


def test_a_frame_shows_walls_zones_trail_and_agent_with_y_up():
    env = gymnasium.make("WallsSShape-v0", render_mode="rgb_array")
    env.reset(options={"start": (200, 30)}), env.step(0)
    frame = env.render()

    def colour(x, y):
        return tuple(frame[int(304 - 1.92 * (y - 150)), int(400 + 1.92 * (x - 200))].tolist())

    assert (colour(50, 200), colour(50, 100)) == (painting.WALL, painting.FLOOR)
    assert colour(220, 30) == painting.AGENT
    assert np.argmax(colour(80, 240)) == 1 and np.argmax(colour(208, 30)) == 2
