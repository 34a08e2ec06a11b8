"""Train DDPG and TD3, and draw each critic's true bias over training and over the map.

python examples/ddpg_td3_critics.py [--quick] [--seed 0] [--out ddpg-td3-critics.png]
"""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
import torch
from matplotlib.figure import Figure
from stable_baselines3 import DDPG, TD3
from stable_baselines3.common.noise import NormalActionNoise
from stable_baselines3.common.vec_env import VecNormalize

from gym_walls import Layout, Zone
from gym_walls.adapters.sb3 import WallsVecEnv, critic_from_model, task_from_model
from gym_walls.plotting.maps import draw_field

WALL, GOAL = shapely.LineString([(0, 60), (100, 60)]), Zone((30, 90), 18, 1, terminal=True)
LAYOUT, GAMMA = Layout(shapely.box(0, 0, 160, 120), [WALL], [GOAL]), 0.9
RANDOM_STEPS = 4_000  # before the first update
CHECKPOINTS: tuple[int, ...] = (5_600, 7_200, 9_600, 14_400, 24_000, 40_000)


class Checkpoint(NamedTuple):
    steps: int
    bias: float
    regret: float
    states: np.ndarray  # (n, 2)
    errors: np.ndarray  # (n,) the critic's value less the true one, at the policy's action


def train(
    algorithm: type[TD3], layout: Layout, gamma: float, checkpoints: tuple[int, ...], seed: int
) -> Iterator[Checkpoint]:
    env = WallsVecEnv(16, layout, continuous=True, max_episode_steps=50)
    model = algorithm(
        "MlpPolicy",
        VecNormalize(env, norm_reward=False),
        gamma=gamma,
        learning_starts=RANDOM_STEPS,
        buffer_size=checkpoints[-1],
        batch_size=128,
        gradient_steps=4,
        tau=0.02,
        action_noise=NormalActionNoise(np.zeros(2), np.full(2, 0.3)),
        policy_kwargs={"net_arch": [64, 64]},
        seed=seed,
        device="cpu",
    )
    for steps in checkpoints:
        model.learn(steps - model.num_timesteps, reset_num_timesteps=False)
        task = task_from_model(model)
        scorer = task.action_scorer("start")  # episodes start all over the map
        score, estimates = scorer.evaluate(critic_from_model(model))
        print(
            f"{algorithm.__name__} after {steps:,} steps: bias {score.bias:+.3f}, "
            f"regret {task.regret:.3f}, oracle error {score.oracle_error:.4f}",
            flush=True,
        )
        yield Checkpoint(steps, score.bias, task.regret, scorer.states, estimates - scorer.values)


def draw(layout: Layout, runs: dict[str, list[Checkpoint]]) -> Figure:
    figure = Figure(figsize=(12, 5.4), dpi=100, layout="constrained")
    axes = figure.subplots(2, 3)
    for ax, field in zip(axes[:, 0], ("bias", "regret"), strict=True):
        for name, run in runs.items():
            ax.plot([c.steps for c in run], [getattr(c, field) for c in run], "o-", label=name)
        ax.axhline(0, color="grey", linewidth=0.8)
        ax.set(xlabel="steps", ylabel=field)
        ax.locator_params(nbins=5)
    axes[1, 0].legend()

    for column, index in ((1, 0), (2, -1)):
        shown = {name: run[index] for name, run in runs.items()}
        limit = max(np.quantile(np.abs(c.errors), 0.98) for c in shown.values())
        for ax, (name, c) in zip(axes[:, column], shown.items(), strict=True):
            image = draw_field(
                ax, layout, c.states, c.errors, cmap="RdBu_r", vmin=-limit, vmax=limit
            )
            ax.set_title(f"{name} after {c.steps:,} steps")
        figure.colorbar(image, ax=axes[:, column], shrink=0.7, label="critic − truth")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small room, in seconds")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", default="ddpg-td3-critics.png")
    options = parser.parse_args()
    torch.set_num_threads(1)  # the networks are too small to gain from more

    layout, gamma, checkpoints = LAYOUT, GAMMA, CHECKPOINTS
    if options.quick:
        layout = Layout(shapely.box(0, 0, 50, 30), zones=[Zone((45, 15), 20, 1, terminal=True)])
        gamma, checkpoints = 0.5, (RANDOM_STEPS + 640,)
    runs = {
        algorithm.__name__: list(train(algorithm, layout, gamma, checkpoints, options.seed))
        for algorithm in (DDPG, TD3)
    }
    draw(layout, runs).savefig(options.out)
    print(f"Wrote {options.out}")


if __name__ == "__main__":
    main()
