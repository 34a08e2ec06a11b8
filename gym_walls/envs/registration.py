"""The Gymnasium ids. String entry points keep ``import gym_walls`` light."""

import gymnasium

from ..world.published import EPISODE_LENGTH, MAP_OF_ID


def register_environments() -> None:
    """Register an id for each published map, and ``Walls-v0`` for any layout."""
    for env_id in (*MAP_OF_ID, "Walls-v0"):
        gymnasium.register(
            env_id,
            entry_point="gym_walls.envs.single:WallsEnv",
            vector_entry_point="gym_walls.envs.vector:WallsVectorEnv",
            kwargs={"layout": MAP_OF_ID[env_id]} if env_id in MAP_OF_ID else {},
            max_episode_steps=EPISODE_LENGTH,
            # The environment checks its own inputs and call order, at no cost per step.
            order_enforce=False,
            disable_env_checker=True,
        )
