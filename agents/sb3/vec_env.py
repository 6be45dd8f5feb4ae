"""The batched environment with the interface of an SB3 `VecEnv`."""

import time
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common.vec_env.base_vec_env import VecEnv, VecEnvIndices, VecEnvStepReturn

from solitaire_env import Rules
from solitaire_env.actions import check_batch_actions
from solitaire_env.core.batch import Batch
from solitaire_env.core.options import MAX_EPISODE_STEPS, resolve_options
from solitaire_env.core.step import SAME_STEP, StepBuffers
from solitaire_env.engine.checks import check_choice, check_flag, check_integer
from solitaire_env.envs.mask_warning import MaskWarning
from solitaire_env.envs.owner import check_batch_size
from solitaire_env.envs.reset_options import check_start, start_games, start_option
from solitaire_env.envs.subenvs import SubEnv, SubEnvOwner
from solitaire_env.render.screen import METADATA
from solitaire_env.spaces import spaces_for

from ..storage.upgrade import HasAddedAttributes


class SolitaireVecEnv(HasAddedAttributes, SubEnvOwner, VecEnv):
    """An SB3 `VecEnv` that steps all its games in one compiled call.

    Its results, infos and per-game attributes equal those of `make_vec_env` over single envs. A game that
    ends is reset in the same step.

    Args:
        variant: A name in `VARIANTS`, or a `Rules`.
        num_envs: The number of games.
        max_episode_steps: The number of steps after which a game is truncated. None or −1 sets no limit.
        patience: The number of consecutive steps without progress after which a game terminates as lost, as
            for `SolitaireVectorEnv`.
        deals: A range or list of the deal numbers that resets draw from. The default is `TRAINING_DEALS`.
        render_mode: None or `"rgb_array"`.
        step_infos: If False, a game's info is empty until its last step, which makes a step faster.
        **options: `rules`, `deal_when` and the fields of `EnvOptions`, as for `SolitaireEnv`.
    """

    _render_modes = (None, "rgb_array")
    _how_to_reset = "the VecEnv's seed(), set_options() and reset()"

    def __init__(
        self,
        variant: str | Rules = "titan",
        num_envs: int = 1,
        *,
        max_episode_steps: int | None = MAX_EPISODE_STEPS,
        patience: int | None = None,
        deals: Sequence[int] | None = None,
        render_mode: str | None = None,
        step_infos: bool = True,
        **options: Any,
    ) -> None:
        check_choice("render_mode", render_mode, self._render_modes)
        self._step_infos = check_flag("step_infos", step_infos)
        num_envs = check_batch_size(num_envs)
        rules, env_options = resolve_options(
            variant, options, "deals", "patience", "render_mode", "step_infos"
        )
        self._batch = Batch(rules, env_options, num_envs, max_episode_steps, deals, patience)
        self._mask_warning = MaskWarning(rules)
        self._returns = np.zeros(num_envs)
        self._lengths = np.zeros(num_envs, np.int64)
        self.render_mode = render_mode
        super().__init__(num_envs, *spaces_for(rules, env_options))
        self.metadata["render_fps"] = METADATA["render_fps"]

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        self._mask_warning = MaskWarning(self.rules)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """Set the seeds for the next `reset`, and return them. Game i gets the seed `seed + i`."""
        return super().seed(None if seed is None else check_integer("seed", seed, 0))

    def reset(self) -> NDArray[Any]:
        """Start all games as `seed` and `set_options` have set. Their infos are in `reset_infos`."""
        starts = [check_start(self._batch, start_option(options)) for options in self._options]
        self._batch.seed({slot: seed for slot, seed in enumerate(self._seeds) if seed is not None})
        start_games(self._batch, np.arange(self.num_envs), starts)
        self._reset_seeds()
        self._reset_options()
        self._returns[:] = 0
        self._lengths[:] = 0
        self._started = True
        self._reset_time = time.monotonic()
        buffers = self._batch.observe()
        self.reset_infos = [_info(buffers, slot) for slot in range(self.num_envs)]
        return buffers.observations

    def step_async(self, actions: NDArray[Any]) -> None:
        """Check the actions, of shape (num_envs,), and keep them for `step_wait`."""
        self._require_reset()
        self._actions = check_batch_actions(self._batch, actions)

    def step_wait(self) -> VecEnvStepReturn:
        """Play the actions of `step_async`. Return the observations, rewards, ends and infos of all games.

        A game that ends is reset, and its info also has `terminal_observation` and the `episode` statistics.
        """
        buffers = self._batch.new_buffers()  # SB3 still uses the arrays of the previous step.
        final = self._batch.new_buffers()
        self._batch.step(self._actions, buffers, SAME_STEP, final)
        self._mask_warning.count(self.num_envs, int(np.count_nonzero(buffers.illegal_action)))
        rewards = buffers.rewards.astype(np.float32)
        dones = buffers.terminated | buffers.truncated
        self._returns += buffers.rewards
        self._lengths += 1
        infos = _infos_in_play(buffers) if self._step_infos else [{} for _ in range(self.num_envs)]
        for slot in np.flatnonzero(dones).tolist():
            infos[slot] = self._final_info(final, slot, truncated=not buffers.terminated[slot])
            self.reset_infos[slot] = _info(buffers, slot)
            self._returns[slot] = 0
            self._lengths[slot] = 0
        return buffers.observations, rewards, dones, infos

    def get_images(self) -> list[Any]:
        """An RGB image of each game, of shape (height, width, 3)."""
        return [self._render_game(slot, "rgb_array") for slot in range(self.num_envs)]

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        """An attribute of each game in `indices`, such as `game` or `rules`. None selects all games."""
        return [getattr(SubEnv(self, slot), attr_name) for slot in self._slots(indices)]

    def has_attr(self, attr_name: str) -> bool:
        """Whether the games have this attribute."""
        return hasattr(SubEnv, attr_name) or super().has_attr(attr_name)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        """Set an attribute of each game in `indices`, or of all. The rules and options cannot change."""
        self._set_for_games(attr_name, dict.fromkeys(self._slots(indices), value))

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        """Call a method, such as `action_masks`, of each game in `indices`, and return the results."""
        if method_name == "action_masks":  # MaskablePPO asks at every step, so this takes one compiled call.
            masks = self.action_masks()
            if indices is not None:
                masks = masks[self._slots(indices)]
            return list(masks)
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(
        self, wrapper_class: type[gym.Wrapper[Any, Any, Any, Any]], indices: VecEnvIndices = None
    ) -> list[bool]:
        """For each game, True only for `Monitor`, because this env reports the same episode statistics."""
        return [wrapper_class.__name__ == "Monitor" for _ in self._get_indices(indices)]

    def close(self) -> None:
        """Do nothing, because the env holds no resources."""

    def _slots(self, indices: VecEnvIndices) -> list[int]:
        """The slots that SB3's `indices` name. A negative index counts from the end."""
        return [range(self.num_envs)[index] for index in self._get_indices(indices)]

    def _final_info(self, final: StepBuffers, slot: int, *, truncated: bool) -> dict[str, Any]:
        seconds = time.monotonic() - self._reset_time
        return _info(final, slot) | {
            "terminal_observation": final.observations[slot].copy(),
            "TimeLimit.truncated": truncated,
            "episode": {"r": float(self._returns[slot]), "l": int(self._lengths[slot]), "t": seconds},
        }


def _infos_in_play(buffers: StepBuffers) -> list[dict[str, Any]]:
    """The info that each game has if its episode continues. The masks are views of `buffers`."""
    scalars = (buffers.deal.tolist(), buffers.foundation_cards.tolist(), buffers.illegal_action.tolist())
    return [
        {
            "action_mask": mask,
            "deal": deal,
            "foundation_cards": cards,
            "is_success": False,
            "illegal_action": illegal,
            "TimeLimit.truncated": False,
        }
        for mask, deal, cards, illegal in zip(buffers.masks, *scalars, strict=True)
    ]


def _info(buffers: StepBuffers, slot: int) -> dict[str, Any]:
    """One game's info, as the single env gives it."""
    info = {}
    for key, rows in buffers.info().items():
        info[key] = rows[slot].copy() if key == "action_mask" else rows.item(slot)
    return info
