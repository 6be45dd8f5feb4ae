"""The Gymnasium ids: one for each variant."""

import gymnasium as gym

from ..engine.rules import VARIANTS
from .options import MAX_EPISODE_STEPS, env_id


def register_envs() -> None:
    for variant in VARIANTS:
        gym.register(
            env_id(variant),
            entry_point="solitaire_env:SolitaireEnv",
            vector_entry_point="solitaire_env:SolitaireVectorEnv",
            max_episode_steps=MAX_EPISODE_STEPS,
            kwargs={"variant": variant},
        )
