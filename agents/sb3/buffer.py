"""A rollout buffer for large action masks."""

import numpy as np
from gymnasium import spaces
from sb3_contrib.common.maskable.buffers import MaskableRolloutBuffer
from stable_baselines3.common.buffers import RolloutBuffer


class ByteMaskBuffer(MaskableRolloutBuffer):
    """A rollout buffer that stores action masks as bytes, in a quarter of the memory of the stock buffer.

    Pass the class as MaskablePPO's `rollout_buffer_class`. It takes the arguments of `MaskableRolloutBuffer`,
    and needs a `Discrete` action space.
    """

    def reset(self) -> None:
        """Empty the buffer for the next rollout."""
        assert isinstance(self.action_space, spaces.Discrete)
        self.mask_dims = int(self.action_space.n)
        self.action_masks = np.ones((self.buffer_size, self.n_envs, self.mask_dims), np.bool_)
        RolloutBuffer.reset(self)
