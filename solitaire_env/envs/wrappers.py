"""Wrappers for libraries that want the mask in another place."""

from typing import Any, SupportsFloat

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete

from ..engine.checks import InputError


class MaskInObservation(gym.Wrapper[dict[str, Any], Any, Any, Any], gym.utils.RecordConstructorArgs):
    """Make the observation a dict that holds the action mask too.

    The default keys are RLlib's. For Tianshou, pass `observation_key="obs", mask_key="mask"`.
    """

    def __init__(
        self, env: gym.Env[Any, Any], *, observation_key: str = "observations", mask_key: str = "action_mask"
    ) -> None:
        gym.utils.RecordConstructorArgs.__init__(self, observation_key=observation_key, mask_key=mask_key)
        gym.Wrapper.__init__(self, env)
        if observation_key == mask_key:
            raise InputError(f"the observation and the mask need different keys, not both {mask_key!r}")
        if not isinstance(env.action_space, Discrete):
            raise InputError(f"expected a single env with discrete actions, not {env.action_space}")
        self._keys = (observation_key, mask_key)
        mask_space = Box(0, 1, (int(env.action_space.n),), np.int8)
        self.observation_space = Dict({observation_key: env.observation_space, mask_key: mask_space})

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        observation, info = self.env.reset(seed=seed, options=options)
        return self._join(observation, info), info

    def step(self, action: Any) -> tuple[dict[str, Any], SupportsFloat, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        return self._join(observation, info), reward, terminated, truncated, info

    def _join(self, observation: Any, info: dict[str, Any]) -> dict[str, Any]:
        return dict(zip(self._keys, (observation, info["action_mask"].copy()), strict=True))
