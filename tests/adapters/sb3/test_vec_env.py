import copy

import gymnasium
import numpy as np
import pytest
import shapely
import torch
from stable_baselines3 import PPO, SAC
from stable_baselines3.common.vec_env import DummyVecEnv, VecMonitor, VecNormalize

from gym_walls import Layout, Zone
from gym_walls.adapters.sb3 import WallsVecEnv

ENDING = Layout(
    shapely.box(0, 0, 100, 80),
    [shapely.LineString([(50, 0), (55, 40)])],
    [Zone((80, 20), 15, 1 / 3, terminal=True), Zone((20, 60), 10, -2)],
)


def both(count=6, **options):
    options = {"layout": ENDING, "max_episode_steps": 4} | options
    reference = DummyVecEnv([lambda: gymnasium.make("Walls-v0", **options)] * count)
    return WallsVecEnv(count, **options), reference


def trace(env, steps=60):
    """Everything that an env returns, kept without copying."""
    env.action_space.seed(0)
    results = [env.reset()]
    for _ in range(steps):
        actions = np.array([env.action_space.sample() for _ in range(env.num_envs)])
        results.append(env.step(actions))
        for info in results[-1][3]:
            info.get("episode", {}).pop("t", None)  # wall-clock time
    return results


@pytest.mark.parametrize(
    "settings",
    [{}, {"continuous": True}, {"heading_noise": 30, "reward_noise": 2, "observation": "pixels"}],
)
@pytest.mark.parametrize("wrap", [lambda env: env, lambda env: VecNormalize(VecMonitor(env))])
def test_it_equals_dummy_vec_env_seed_for_seed(wrap, settings):
    envs = [wrap(env) for env in both(**settings)]
    for env in envs:
        env.seed(7)
    for _ in range(2):  # the second reset continues each env's random stream
        ours, theirs = map(trace, envs)
        np.testing.assert_equal(ours, theirs)
    assert [part.dtype for part in ours[1][:3]] == [part.dtype for part in theirs[1][:3]]
    endings = [info for *_, infos in ours[1:] for info in infos if "terminal_observation" in info]
    assert {info["TimeLimit.truncated"] for info in endings} == {False, True}


@pytest.mark.parametrize("options", [{"start": (5, 5)}, [{}, {"start": (5, 5)}, {"start": (9, 7)}]])
def test_options_apply_to_one_reset(options):
    envs = both(3)
    for env in envs:
        env.seed(1)
        env.set_options(options)
    first, theirs = (trace(env, 10) for env in envs)
    np.testing.assert_equal(first, theirs)
    np.testing.assert_equal(*(trace(env, 10) for env in envs))
    assert first[0][1].tolist() == [5, 5]


def test_editing_what_it_returns_changes_nothing_else():
    env, _ = both()
    env.seed(0)
    env.reset()
    untouched = copy.deepcopy(env)
    for action in range(0, 360, 30):
        result = env.step(np.full(6, action))
        np.testing.assert_equal(result, untouched.step(np.full(6, action)))
        for array in result[:3]:
            array.fill(1)
        result[3][0]["mine"] = True
        assert "mine" not in result[3][1]


def test_attributes_and_frames():
    env, reference = both(2, render_mode="rgb_array")
    for each in (env, reference):
        each.seed(0)
        each.reset()
    np.testing.assert_array_equal(env.render(), reference.render())
    np.testing.assert_equal(*(e.env_method("render", indices=1) for e in (env, reference)))
    assert env.get_attr("layout", indices=[1]) == [ENDING]
    assert not env.has_attr("action_masks")
    with pytest.raises(AttributeError, match="cannot set 'layout'"):
        env.set_attr("layout", "s-shape")
    with pytest.raises(ValueError, match="360"):
        env.step(np.array([0, 360]))


def test_ppo_learns_the_very_same_weights_on_either():
    models = [PPO("MlpPolicy", env, n_steps=32, seed=0, device="cpu").learn(256) for env in both(4)]
    torch.testing.assert_close(*(model.policy.state_dict() for model in models), rtol=0, atol=0)


def test_sac_stores_final_states_and_timeouts():
    env = WallsVecEnv(2, "s-shape", continuous=True, max_episode_steps=5)
    buffer = SAC("MlpPolicy", env, buffer_size=100, learning_starts=16).learn(20).replay_buffer
    assert buffer.timeouts[:10, 0].tolist() == [0, 0, 0, 0, 1] * 2
    moved = np.linalg.norm(buffer.next_observations - buffer.observations, axis=-1)[:10]
    assert set(moved.round(2).ravel()) <= {0, 20}


def test_unknown_options_and_new_settings_are_refused():
    env = WallsVecEnv(2, ENDING, heading_noise=3)
    assert env.get_attr("heading_noise") == [3, 3]
    with pytest.raises(AttributeError, match="cannot set 'heading_noise'"):
        env.heading_noise = 4
    env.set_options([{}, {"strat": (5, 5)}])
    with pytest.raises(ValueError, match="unknown reset option 'strat'"):
        env.reset()
