"""Stepping and rendering, beside other environments."""

from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium
import numpy as np
from stable_baselines3.common.vec_env import DummyVecEnv

from gym_walls import generate_layout
from gym_walls.adapters.sb3 import WallsVecEnv

from .findings import Findings
from .measures import Cost, best, cost, from_peer

WALLS = "WallsSShape-v0"
NOISE = {"heading_noise": 20, "reward_noise": 5}


def stepping(found: Findings, seed: int) -> None:
    peers, beside = from_peer("environments.py"), partial(found.beside, unit="/s")
    cartpole = "CartPole-v1", _single_rate("CartPole-v1")
    native = "native vector CartPole", _vector_rate("CartPole-v1", 4096)
    rates = {count: _vector_rate(WALLS, count) for count in (1, 16, 4096, 100_000, 1_000_000)}
    single, grid = _single_rate(WALLS), "MiniGrid-FourRooms-v0"

    beside("Single env", single, *cartpole, 3, key="single")
    for peer in ("PointMaze_UMaze-v3", "RatInABox"):
        beside("Single env", single, peer, peers[peer])
    beside("Single env with both noises", _single_rate(WALLS, **NOISE), *cartpole, 2)
    for kind, peer in (("rays", grid), ("features", grid), ("pixels", "Minigrid pictures")):
        rate = _single_rate(WALLS, observation=kind)
        beside(f"Single env with {kind}", rate, peer, peers[peer], 5)
    beside("Frames of 800 × 608", _frame_rate(seed), "Minigrid, 608 × 608", peers["frames"], 2)

    beside("4,096 envs", rates[4096], *native, 3, key="vector")
    beside("4,096 envs", rates[4096], "gymnax PointRobot", peers["gymnax"])
    beside("4,096 envs with both noises", _vector_rate(WALLS, 4096, **NOISE), *native, 2)
    beside("256 envs", _vector_rate(WALLS, 256), "EnvPool PointMaze", peers["envpool"])
    for count in (1, 16, 4096):
        synchronous = _vector_rate(WALLS, count, vectorization_mode="sync")
        beside(f"Vector env of {count:,}", rates[count], "`SyncVectorEnv` of ours", synchronous, 1)
    for_sb3 = _rate(WallsVecEnv(256, "s-shape"), 256, 360)
    dummy = _rate(DummyVecEnv([partial(gymnasium.make, WALLS)] * 256), 256, 360)
    beside("`WallsVecEnv` of 256", for_sb3, "`DummyVecEnv` of ours", dummy, 20)

    _in_a_maze(found, seed, rates[4096])
    found.time("Single env, `reset()`", best(gymnasium.make(WALLS).reset))
    found.time("4,096 envs, `reset()`", best(gymnasium.make_vec(WALLS, 4096).reset))
    costs = (Cost(n / rates[n], cost(partial(_make_and_step, n)).megabytes) for n in (10**5, 10**6))
    found.tenfold("A step of 100,000 envs", *costs)


def _in_a_maze(found: Findings, seed: int, on_s_shape: float) -> None:
    maze = generate_layout(seed, rooms=135, size=(1200, 1000), door_width=30)
    where = f"a new maze of {len(maze.segments):,} segments"
    found.rate(f"Single env, {where}", _single_rate("Walls-v0", layout=maze))
    with_rays = _single_rate("Walls-v0", layout=maze, observation="rays")
    found.rate("Single env with rays, that maze", with_rays)
    many = _vector_rate("Walls-v0", 4096, layout=maze)
    found.rate("4,096 envs, that maze", many)
    found.at_least("4,096 envs, that maze over s-shape", many / on_s_shape, 0.25)


def _frame_rate(seed: int) -> float:
    env = gymnasium.make(WALLS, render_mode="rgb_array")
    env.reset(seed=seed)
    for _ in range(100):
        env.step(env.action_space.sample())
    return 1 / best(env.render)


def _single_rate(env_id: str, **options: Any) -> float:
    env: Any = gymnasium.make(env_id, **options)
    env.reset(seed=0)
    actions = np.random.default_rng(0).integers(env.action_space.n, size=20_000).tolist()

    def run() -> None:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return len(actions) / best(run)


def _vector_rate(env_id: str, count: int, **options: Any) -> float:
    envs: Any = gymnasium.make_vec(env_id, count, **options)
    steps = 5 if count > 16 and options.get("vectorization_mode") else None
    return _rate(envs, count, envs.single_action_space.n, steps)


def _rate(envs: Any, count: int, choices: int, steps: int | None = None) -> float:
    """Steps a second. Small envs run past the time limit, so that resets are counted."""
    steps = steps or (2001 if count <= 4096 else 10)
    actions = np.random.default_rng(0).integers(choices, size=(min(steps, 64), count))
    step: Callable[[Any], Any] = envs.step
    envs.reset()

    def run() -> None:
        for index in range(steps):
            step(actions[index % len(actions)])

    return count * steps / best(run)


def _make_and_step(count: int) -> None:
    envs = gymnasium.make_vec(WALLS, count)
    envs.reset()
    envs.step(np.zeros(count, dtype=np.int64))
