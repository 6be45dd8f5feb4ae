"""Registration of the Gymnasium ids. Each variant has three: full action table, menu, and text."""

import gymnasium as gym

from ..core.options import MAX_EPISODE_STEPS, env_id
from ..engine.rules import VARIANTS
from .text.interface import EnvWithTextOptions, RegisteredTextInterface


def register_envs() -> None:
    for variant in VARIANTS:
        _register_array_env(env_id(variant), variant=variant)
    for variant in VARIANTS:
        _register_array_env(env_id(variant, menu=True), variant=variant, observation="menu", reward="shaped")
    for variant in VARIANTS:
        gym.register(
            env_id(variant).replace("-v", "Text-v"),
            entry_point=f"{EnvWithTextOptions.__module__}:{EnvWithTextOptions.__name__}",
            additional_wrappers=(RegisteredTextInterface.wrapper_spec(),),
            max_episode_steps=MAX_EPISODE_STEPS,
            kwargs={"variant": variant},
        )


def _register_array_env(name: str, **keywords: str) -> None:
    gym.register(
        name,
        entry_point="solitaire_env:SolitaireEnv",
        vector_entry_point="solitaire_env:SolitaireVectorEnv",
        max_episode_steps=MAX_EPISODE_STEPS,
        kwargs=keywords,
    )
