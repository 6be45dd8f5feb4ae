"""The Gymnasium ids: for each variant, one with the full actions and one with the menu."""

import gymnasium as gym

from ..engine.rules import VARIANTS
from .options import MAX_EPISODE_STEPS, env_id

_MENU = {"observation": "menu", "reward": "shaped"}


def register_envs() -> None:
    for options in ({}, _MENU):
        for variant in VARIANTS:
            gym.register(
                env_id(variant, menu=options is _MENU),
                entry_point="solitaire_env:SolitaireEnv",
                vector_entry_point="solitaire_env:SolitaireVectorEnv",
                max_episode_steps=MAX_EPISODE_STEPS,
                kwargs={"variant": variant, **options},
            )
