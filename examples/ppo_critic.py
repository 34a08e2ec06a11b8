"""Train PPO until it clearly beats the random policy, then draw its critic beside the truth.

python examples/ppo_critic.py [--quick] [--out ppo-critic.png]
"""

import argparse

import shapely
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

import gym_walls
from gym_walls.adapters.sb3 import WallsVecEnv, critic_from_model, task_from_model
from gym_walls.plotting.maps import comparison_figure

GAMMA = 0.99
EPISODE_LENGTH = 200  # short episodes bring PPO back to every part of the map
MARGIN = 5  # how many times the random policy's return counts as clearly better
ROUND, MAX_ROUNDS = 32_768, 30


def mean_return(task: gym_walls.Task) -> float:
    """The mean undiscounted return of the task's policy, over fresh episodes."""
    data = task.collect(episodes=200, episode_length=EPISODE_LENGTH)
    return float(data.rewards.sum() / data.episodes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a small room, in seconds")
    parser.add_argument("--out", default="ppo-critic.png")
    options = parser.parse_args()
    torch.set_num_threads(1)  # the networks are too small to gain from more

    layout = gym_walls.Task("s-shape").layout
    gamma, margin, steps = GAMMA, MARGIN, ROUND
    if options.quick:
        wall, zone = shapely.LineString([(0, 40), (50, 40)]), gym_walls.Zone((25, 25), 10, 30)
        layout = gym_walls.Layout(shapely.box(0, 0, 90, 70), [wall], [zone])
        gamma, margin, steps = 0.8, 2, ROUND // 4

    env = VecNormalize(WallsVecEnv(64, layout, max_episode_steps=EPISODE_LENGTH), gamma=gamma)
    model = PPO(
        "MlpPolicy",
        env,
        gamma=gamma,
        n_steps=64,
        batch_size=512,
        n_epochs=4,
        learning_rate=3e-3,
        ent_coef=0.01,
        seed=0,
        device="cpu",
    )
    random_return = mean_return(gym_walls.Task(layout, gamma))
    for _ in range(MAX_ROUNDS):
        model.learn(steps, reset_num_timesteps=False)
        task = task_from_model(model)
        ppo_return = mean_return(task)
        print(f"{model.num_timesteps:,} steps: return {ppo_return:.0f}, random {random_return:.0f}")
        if ppo_return > margin * random_return:
            break
    else:
        raise SystemExit(f"PPO did not reach {margin} times the random policy's return")

    # The policy seldom leaves the zones, so states from everywhere make a fuller picture.
    print("Solving for the true values of PPO's policy")
    critic = critic_from_model(model)
    states, weights = task.evaluation_states("uniform"), task.evaluation_weights("uniform")
    truth, estimate = task.value(states), critic(states)
    comparison_figure(layout, states, truth, {"PPO's critic": estimate}, weights).savefig(
        options.out
    )
    print(f"MSVE over the whole map {weights @ (estimate - truth) ** 2:.4g}; wrote {options.out}")


if __name__ == "__main__":
    main()
