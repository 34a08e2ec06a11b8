"""Stable-Baselines3: a native vector env, and the true error of a trained agent's critic."""

from importlib.util import find_spec

if find_spec("stable_baselines3") is None:
    raise ModuleNotFoundError('this needs Stable-Baselines3: pip install "gym-walls[sb3]"')

from .scoring import CriticErrorCallback, score_critic, task_from_model
from .snapshots import critic_from_model, policy_from_model
from .vec_env import WallsVecEnv

__all__ = [
    "CriticErrorCallback",
    "WallsVecEnv",
    "critic_from_model",
    "policy_from_model",
    "score_critic",
    "task_from_model",
]
