import pickle

import gymnasium
import numpy as np
import pandas as pd
import pytest
import shapely
import torch
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import configure
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecMonitor, VecNormalize

from gym_walls import Layout, Zone
from gym_walls.adapters.sb3 import (
    CriticErrorCallback,
    WallsVecEnv,
    critic_from_model,
    policy_from_model,
    score_critic,
    task_from_model,
)

GAMMA = 0.6
ROOM = Layout(
    shapely.box(100, 50, 160, 100),
    [shapely.LineString([(130, 50), (132, 70)])],
    [Zone((145, 75), 14, 30)],
)
STATES = np.float32([[110, 60], [120, 90], [140, 60], [150, 80], [128, 76]])
# One zone covers the arena, so every policy's value is reward / (1 - gamma) everywhere.
PAYS_ALWAYS = Layout(shapely.box(100, 50, 140, 80), zones=[Zone((120, 65), 40, 30)])
SMALL = {"policy_kwargs": {"net_arch": [16]}, "gamma": GAMMA, "seed": 0, "device": "cpu"}
SETTINGS = {
    PPO: {"n_steps": 16, "n_epochs": 4, "batch_size": 128, "learning_rate": 0.02},
    A2C: {"learning_rate": 0.01},
    DQN: {"buffer_size": 2000, "learning_rate": 0.02, "exploration_final_eps": 0.3},
}


def build(algorithm, layout=ROOM, **normalize):
    env = VecMonitor(WallsVecEnv(8, layout))
    if normalize:
        env = VecNormalize(env, gamma=GAMMA, **normalize)
    return algorithm("MlpPolicy", env, **SMALL, **SETTINGS[algorithm])


@pytest.fixture(scope="module", params=[PPO, A2C, DQN])
def model(request):
    return build(request.param, clip_obs=1.0).learn(1500)


def act(model, states, deterministic):
    seen = model.get_vec_normalize_env().normalize_obs(states)
    return model.predict(seen, deterministic=deterministic)[0]


def test_true_values_match_rollouts_of_the_real_model(model):
    rollouts = 1500
    envs = gymnasium.make_vec("Walls-v0", len(STATES) * rollouts, layout=ROOM)
    states, _ = envs.reset(options={"start": np.repeat(STATES, rollouts, axis=0)})
    torch.manual_seed(0)
    returns = 0
    for time in range(18):
        states, rewards, *_ = envs.step(act(model, states, isinstance(model, DQN)))
        returns += GAMMA**time * rewards.reshape(-1, rollouts)
    assert np.ptp(returns.mean(axis=1)) > 2
    errors = task_from_model(model).value(STATES) - returns.mean(axis=1)
    assert (np.abs(errors) < 4 * returns.std(axis=1) / np.sqrt(rollouts) + 0.1).all()


def test_the_deterministic_policy_is_the_models(model):
    states = np.float32(np.random.default_rng(0).uniform((100, 50), (160, 100), (200, 2)))
    probabilities = policy_from_model(model, deterministic=True)(states)
    np.testing.assert_array_equal(probabilities[np.arange(200), act(model, states, True)], 1)


def test_dqn_explores_at_its_own_rate():
    model = build(DQN, norm_obs=True).learn(200)
    probabilities = policy_from_model(model, deterministic=False)(STATES[:1])[0]
    actions = np.array([act(model, STATES[0], False) for _ in range(1000)])
    assert probabilities.max() == pytest.approx(0.7 + 0.3 / 360)
    assert np.mean(actions == probabilities.argmax()) == pytest.approx(0.7, abs=0.06)


def test_the_critic_is_the_models_in_the_units_of_the_rewards(model):
    normalizer = model.get_vec_normalize_env()
    seen = torch.as_tensor(normalizer.normalize_obs(STATES))
    if isinstance(model, DQN):
        scaled = model.q_net(seen)[range(len(STATES)), act(model, STATES, True)]
    else:
        scaled = model.policy.predict_values(seen).ravel()
    expected = normalizer.unnormalize_reward(scaled.detach().numpy())
    np.testing.assert_allclose(critic_from_model(model)(STATES), expected, rtol=1e-5)


def test_a_trained_critic_scores_near_a_closed_form_behind_vec_normalize():
    model = build(PPO, PAYS_ALWAYS, norm_reward=True, clip_reward=100)
    model.get_env().ret_rms.update(np.tile([-20.0, 20], 10**6))  # a settled scale, far from 1
    model.learn(4000)
    score, truth = score_critic(model, weighting="uniform"), 30 / (1 - GAMMA)
    critic = critic_from_model(model)(task_from_model(model).evaluation_states("uniform"))
    assert score.msve == pytest.approx(np.mean((critic - truth) ** 2), rel=0.01, abs=0.01)
    assert score.msve < (0.05 * truth) ** 2


def test_snapshots_outlast_training_use_and_pickling():
    model = build(PPO, norm_obs=True).learn(128)
    snapshots = [policy_from_model(model), critic_from_model(model)]
    stored = pickle.dumps(snapshots)
    before = [snapshot(STATES) for snapshot in snapshots]
    model.learn(256)
    assert not np.allclose(policy_from_model(model)(STATES), before[0])
    assert len(pickle.dumps(snapshots)) == len(stored)
    for each in (snapshots, pickle.loads(stored)):
        np.testing.assert_equal([snapshot(STATES) for snapshot in each], before)


def test_a_loaded_model_never_goes_without_its_statistics(model, tmp_path):
    model.save(tmp_path / "model")
    model.get_vec_normalize_env().save(tmp_path / "statistics")
    loaded = type(model).load(tmp_path / "model", device="cpu")
    with pytest.raises(ValueError, match="pass vec_normalize="):
        policy_from_model(loaded)

    normalizer = VecNormalize.load(tmp_path / "statistics", WallsVecEnv(1, ROOM))
    normalizer.training = normalizer.norm_reward = False  # as Stable-Baselines3's manual advises
    with pytest.raises(ValueError, match="pass norm_reward="):
        critic_from_model(loaded, vec_normalize=normalizer)
    critic = critic_from_model(loaded, vec_normalize=normalizer, norm_reward=True)
    np.testing.assert_array_equal(critic(STATES), critic_from_model(model)(STATES))

    with pytest.raises(ValueError, match="pass layout="):
        task_from_model(loaded, vec_normalize=normalizer)
    with pytest.raises(ValueError, match="not the one that the model observes"):
        task_from_model(loaded, "s-shape", vec_normalize=normalizer)
    assert task_from_model(loaded, ROOM, vec_normalize=normalizer).gamma == GAMMA


def test_a_model_moved_to_a_plain_env_still_asks_for_its_statistics(model, tmp_path):
    model.save(tmp_path / "model")
    for force_reset in (True, False):
        loaded = type(model).load(tmp_path / "model", WallsVecEnv(2, ROOM), force_reset=force_reset)
        with pytest.raises(ValueError, match="may have been trained behind VecNormalize"):
            policy_from_model(loaded)


def test_a_plain_model_needs_no_options_when_loaded_or_on_an_ordinary_env(tmp_path):
    model = A2C("MlpPolicy", gymnasium.make("Walls-v0", layout=ROOM), **SMALL).learn(10)
    assert task_from_model(model).layout == ROOM
    model.save(tmp_path / "model")
    values = model.policy.predict_values(torch.as_tensor(STATES)).detach().ravel()
    np.testing.assert_allclose(critic_from_model(A2C.load(tmp_path / "model"))(STATES), values)


@pytest.mark.parametrize(
    ("kind", "observation", "normalize"),
    [
        ("CnnPolicy", "pixels", {"norm_obs": False}),
        ("MlpPolicy", "pixels", {}),
        ("MlpPolicy", "rays", {}),
        ("MlpPolicy", np.sqrt, {}),
    ],
)
def test_an_agent_is_read_in_its_own_world_and_on_its_own_inputs(
    kind, observation, normalize, tmp_path
):
    world = {"observation": observation, "heading_noise": 30, "reward_noise": 1}
    normalizer = VecNormalize(WallsVecEnv(4, ROOM, **world), **normalize)
    model = A2C(kind, normalizer, **SMALL).learn(60)
    task = task_from_model(model)
    assert task.world.options == world
    seen = task.observe(STATES)
    inputs, _ = model.policy.obs_to_tensor(normalizer.normalize_obs(seen))
    with torch.no_grad():
        probabilities = model.policy.get_distribution(inputs).distribution.probs
        values = normalizer.unnormalize_reward(model.policy.predict_values(inputs).numpy()[:, 0])
    np.testing.assert_allclose(task.policy(STATES), probabilities, rtol=1e-5)
    np.testing.assert_allclose(critic_from_model(model)(seen), values, rtol=1e-5)

    model.save(tmp_path / "model")
    loaded = A2C.load(tmp_path / "model", device="cpu")
    again = task_from_model(loaded, ROOM, vec_normalize=normalizer, **world)
    np.testing.assert_array_equal(again.policy(STATES), task.policy(STATES))
    for layout, noise in ((None, {}), (ROOM, {"heading_noise": 30})):
        with pytest.raises(ValueError, match="layout="):
            policy_from_model(loaded, layout, vec_normalize=normalizer, **noise)
    with pytest.raises(ValueError, match="made with heading_noise=30"):
        task_from_model(loaded, ROOM, vec_normalize=normalizer, observation=observation)


def test_a_critic_of_pictures_is_scored_against_a_closed_form():
    env = make_vec_env("Walls-v0", 2, env_kwargs={"layout": PAYS_ALWAYS, "observation": "pixels"})
    model = A2C("MlpPolicy", env, **SMALL)
    model.policy.value_net.weight.data[:], model.policy.value_net.bias.data[:] = 0, 70
    assert score_critic(model, weighting="uniform").msve == pytest.approx((75 - 70) ** 2, rel=0.01)


def test_a_model_reloaded_behind_other_statistics_or_none_is_refused(tmp_path):
    build(A2C, norm_obs=True).learn(80).save(tmp_path / "scaled")
    build(A2C).learn(80).save(tmp_path / "plain")
    fresh, used = VecNormalize(WallsVecEnv(8, ROOM)), build(A2C, norm_obs=True).learn(160).env
    for name, env in (("scaled", fresh), ("plain", used)):
        with pytest.raises(ValueError, match="its present VecNormalize"):
            critic_from_model(A2C.load(tmp_path / name, env))
    with pytest.raises(ValueError, match="has seen no step"):
        critic_from_model(A2C.load(tmp_path / "scaled"), vec_normalize=fresh)
    wrapped = gymnasium.wrappers.NormalizeObservation(gymnasium.make("Walls-v0", layout=ROOM))
    A2C("MlpPolicy", wrapped, **SMALL).save(tmp_path / "wrapped")
    with pytest.raises(ValueError, match="wrapper of observations"):
        critic_from_model(A2C.load(tmp_path / "wrapped"))


@pytest.mark.parametrize("normalize", [{}, {"norm_obs": True}, {"norm_obs": False}])
def test_a_dqn_needs_no_options_only_if_it_was_trained_plain(normalize):
    model = build(DQN, **normalize).learn(96)
    model.set_env(WallsVecEnv(8, ROOM), force_reset=False)
    if normalize:
        with pytest.raises(ValueError, match="may have been trained behind"):
            critic_from_model(model)
    else:
        values = model.q_net(torch.as_tensor(STATES)).detach().amax(dim=1)
        np.testing.assert_allclose(critic_from_model(model)(STATES), values)


def test_the_world_that_is_scored_is_the_one_that_is_stepped():
    env = make_vec_env("Walls-v0", 2, env_kwargs={"layout": ROOM})
    env.set_attr("layout", PAYS_ALWAYS)  # reaches only the outermost wrapper
    assert task_from_model(A2C("MlpPolicy", env, **SMALL)).layout == ROOM
    mixed = DummyVecEnv(
        [lambda s=s: gymnasium.make("Walls-v0", layout=ROOM, heading_noise=s) for s in (0, 9)]
    )
    with pytest.raises(ValueError, match="different worlds"):
        task_from_model(A2C("MlpPolicy", mixed, **SMALL))


def test_what_would_be_misread_is_refused_by_name():
    def behind(wrapper):
        env = make_vec_env(lambda: wrapper(gymnasium.make("WallsSShape-v0")))
        return A2C("MlpPolicy", env, **SMALL)

    for model, message in [
        (A2C("MlpPolicy", VecFrameStack(WallsVecEnv(1, ROOM), 1), **SMALL), "VecFrameStack"),
        (behind(gymnasium.wrappers.NormalizeObservation), "NormalizeObservation"),
        (behind(lambda env: gymnasium.wrappers.MaxAndSkipObservation(env, 4)), "MaxAndSkip"),
        (behind(gymnasium.wrappers.NormalizeReward), "NormalizeReward"),
        (behind(lambda env: gymnasium.wrappers.ClipReward(env, 0, 1)), "ClipReward"),
    ]:
        with pytest.raises(ValueError, match=message):
            score_critic(model)


def test_the_callback_logs_true_errors_and_leaves_training_as_it_was(tmp_path):
    plain = build(PPO, PAYS_ALWAYS, norm_obs=True).learn(384)
    watched, callback = (
        build(PPO, PAYS_ALWAYS, norm_obs=True),
        CriticErrorCallback(every=200, weighting="uniform"),
    )
    watched.set_logger(configure(str(tmp_path), ["csv"]))
    watched.learn(384, callback=callback)
    torch.testing.assert_close(
        watched.policy.state_dict(), plain.policy.state_dict(), rtol=0, atol=0
    )
    log = pd.read_csv(tmp_path / "progress.csv").dropna(subset="critic/msve")
    assert log["time/total_timesteps"].tolist() == [0, 256, 384]
    np.testing.assert_allclose(log["critic/msve"], [score.msve for _, score in callback.history])
    values = critic_from_model(plain)(task_from_model(plain).evaluation_states("uniform"))
    assert log["critic/bias"].iloc[-1] == pytest.approx(values.mean() - 30 / (1 - GAMMA), abs=0.05)
