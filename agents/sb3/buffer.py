"""A rollout buffer for wide masks."""

import numpy as np
from gymnasium.spaces import Discrete
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from stable_baselines3.common.buffers import RolloutBuffer


class ByteMaskBuffer(MaskableRolloutBuffer):
    """Keeps masks as bytes, a quarter of the usual size. Pass it as MaskablePPO's `rollout_buffer_class`."""

    def reset(self) -> None:
        assert isinstance(self.action_space, Discrete)
        self.mask_dims = int(self.action_space.n)
        self.action_masks = np.ones((self.buffer_size, self.n_envs, self.mask_dims), np.bool_)
        RolloutBuffer.reset(self)
