"""The vector environment that `gym.make_vec` creates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from ..engine.checks import InputError, check_choice, check_flag, check_integer, is_sequence, to_numpy
from ..engine.rules import Rules
from ..render.game import Game
from ..render.screen import METADATA, Frame, Screen, check_render_mode
from .batch import Batch, Start
from .kernels import NO_ACTION, Flags, StepBuffers
from .options import MAX_EPISODE_STEPS, resolve_options
from .owner import check_start, joined_states, start_option
from .states import States
from .subenvs import SubEnvOwner


class SolitaireVectorEnv(SubEnvOwner, VectorEnv[Any, Any, Any]):
    """A Gymnasium vector environment that steps many games in one compiled call.

    Its results equal those of a `SyncVectorEnv` of single envs. `len(env)` is the number of games.

    Args:
        num_envs: The number of games.
        variant: A name in `VARIANTS`, or a `Rules`.
        autoreset_mode: A Gymnasium `AutoresetMode`, or its string value.
        max_episode_steps: The number of steps after which a game is truncated. None or −1 sets no limit.
        deals: A range or list of the deal numbers that resets draw from. The default is `TRAINING_DEALS`.
        num_threads: The number of threads that share a step. The results do not depend on it.
        copy: If False, each step overwrites the observations and masks that the previous step returned.
        render_mode: None, `"ansi"`, `"rgb_array"`, or `"human"`, which shows the first game.
        **options: `rules`, `deal_when` and the fields of `EnvOptions`, as for `SolitaireEnv`.
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    _how_to_reset = "the batch's reset(seed=..., options={'reset_mask': ...})"

    def __init__(
        self,
        num_envs: int = 1,
        variant: str | Rules = "titan",
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = MAX_EPISODE_STEPS,
        deals: Sequence[int] | None = None,
        num_threads: int = 1,
        copy: bool = True,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, (mode.value for mode in AutoresetMode))
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self.num_envs = check_integer("num_envs", num_envs, 1)
        self.render_mode = check_render_mode(render_mode)
        self._screen = Screen()
        self._threads = min(check_integer("num_threads", num_threads, 1), self.num_envs)
        settings = resolve_options(variant, options, "deals", "render_mode", "autoreset_mode", "num_threads")
        batch = Batch(*settings, self.num_envs, max_episode_steps, deals)
        self._batch = batch
        self._reused_buffers = None if check_flag("copy", copy) else batch.new_buffers()
        self._last_actions = np.full(self.num_envs, NO_ACTION)
        self._over = np.zeros(self.num_envs, np.bool_)
        self._everyone = np.ones(self.num_envs, np.bool_)
        self.single_observation_space = batch.observation_space
        self.single_action_space = batch.action_space
        self.observation_space = batch_space(batch.observation_space, self.num_envs)
        self.action_space = batch_space(batch.action_space, self.num_envs)

    def __len__(self) -> int:
        return self.num_envs

    @property
    def games(self) -> list[Game]:
        """Copies of the games being played."""
        self._require_reset()
        return [self._batch.game(slot) for slot in range(self.num_envs)]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Start new games.

        Args:
            seed: Seeds each env's sequence of deal numbers. An integer gives env i the seed `seed + i`. A
                sequence has one seed, or None, for each env.
            options: At most one of `"deal"`, `"deck"`, `"game"` and `"states"`, as for `SolitaireEnv.reset`.
                Each takes one value for all envs; all but `"deck"` also take one value for each env. In
                addition, `"reset_mask"`, a bool array of shape (num_envs,), selects the envs to reset.

        Returns:
            The observations, of shape (num_envs, observation size), and an info dict as from `step`.

        Raises:
            ValueError: If a seed or an option is invalid, or a given game is finished.
        """
        key, value = start_option(options, "reset_mask")
        chosen = self._check_reset_mask((options or {}).get("reset_mask"))
        slots = np.flatnonzero(chosen)
        starts = self._check_starts(key, value, slots.tolist())
        seeds = self._check_seeds(seed)
        for slot in slots.tolist():
            slot_seed = seeds[slot]
            if slot_seed is not None:
                self._batch.seed(slot, slot_seed)
        if seed is not None and not is_sequence(seed):
            super().reset(seed=seeds[0])
        self._batch.start(slots, starts)
        self._started = True
        self._over[slots] = False
        self._last_actions[slots] = NO_ACTION
        buffers = self._batch.observe(self._batch.new_buffers(self._reused_buffers))
        if self.render_mode == "human":
            self.render()
        return buffers.observations, self._info(buffers, None if chosen.all() else chosen)

    def step(
        self, actions: ArrayLike
    ) -> tuple[NDArray[Any], NDArray[np.float64], Flags, Flags, dict[str, Any]]:
        """Play one action in each game. Finished games are reset according to `autoreset_mode`.

        Args:
            actions: Integers of shape (num_envs,), as a list or a NumPy, torch or JAX array.

        Returns:
            `(observations, rewards, terminated, truncated, info)`. The observations have shape (num_envs,
                observation size), and the next three arrays have shape (num_envs,). The info has the keys of
                `SolitaireEnv.step`, each an array with one row for each env.

        Raises:
            ValueError: If the actions have the wrong shape or type, or are not in the action space.
            IllegalMoveError: If an action is masked and `on_illegal` is `"raise"`.
            gymnasium.error.ResetNeeded: Before the first reset, or if autoreset is disabled and a game is
                over.
        """
        self._require_reset()
        checked = self._batch.check_actions(actions)
        if self.autoreset_mode is AutoresetMode.DISABLED and self._over.any():
            raise ResetNeeded(f"game {self._over.argmax()} is over; reset it with options['reset_mask']")
        buffers = self._batch.new_buffers(self._reused_buffers)
        played = checked if self.render_mode is None else self._batch.table_actions(checked)
        self._batch.step(checked, buffers, self._threads)
        rewards = buffers.rewards
        terminated = buffers.terminated
        truncated = buffers.truncated
        if self.render_mode is not None:
            np.copyto(self._last_actions, played, where=~buffers.illegal_action)
            self._last_actions[self._over] = NO_ACTION
        self._over = terminated | truncated
        info = self._info(buffers)
        if self.autoreset_mode is AutoresetMode.SAME_STEP and self._over.any():
            rewards = rewards.copy()
            terminated = terminated.copy()
            truncated = truncated.copy()
            info |= self._restart(buffers)
        if self.render_mode == "human":
            self.render()
        return buffers.observations, rewards, terminated, truncated, info

    def render(self) -> tuple[Frame, ...] | None:
        """Return each game's frame, as from `SolitaireEnv.render`, or None if the mode has no frames."""
        self._require_reset()
        frames = []
        for slot in range(self.num_envs):
            frame = self._render_game(slot)
            if frame is None:
                return None
            frames.append(frame)
        return tuple(frames)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Call a method of each game, or read an attribute of each game.

        Args:
            name: The name of the method or attribute.
            *args: Positional arguments for the method.
            **kwargs: Keyword arguments for the method.

        Returns:
            One result for each game.
        """
        found = [getattr(env, name) for env in self.envs]
        return tuple(value(*args, **kwargs) if callable(value) else value for value in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return `call(name)`, as `SyncVectorEnv` does: the attribute `name` of each game."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of each game.

        Args:
            name: The name of the attribute.
            values: A list or tuple with one value for each game, or any other value, which all games get.

        Raises:
            ValueError: If the number of values is wrong, or the attribute is fixed, as the rules and options
                are.
        """
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"there are {len(values)} values of {name} for {self.num_envs} games")
        self._set_for_games(name, dict(enumerate(values)))

    def _render_game(self, slot: int) -> Frame | None:
        action = self._last_actions[slot]
        move = None if action == NO_ACTION else self._batch.moves[action]
        return self._screen.render(self.render_mode, self._batch.game(slot), move)

    def _check_render_mode(self, mode: Any) -> None:
        check_render_mode(mode)

    def _restart(self, buffers: StepBuffers) -> dict[str, Any]:
        """Reset the games that just ended, update `buffers`, and return their last observations and infos."""
        over = self._over
        self._over = np.zeros_like(self._over)
        slots = np.flatnonzero(over)
        observations = np.full(self.num_envs, None, object)
        for slot in slots:
            observations[slot] = buffers.observations[slot].copy()
        info = self._info(buffers, over)
        self._batch.start(slots)
        self._batch.observe(buffers, slots)
        self._last_actions[slots] = NO_ACTION
        return {"final_obs": observations, "_final_obs": over, "final_info": info, "_final_info": over.copy()}

    def _info(self, buffers: StepBuffers, only: Flags | None = None) -> dict[str, Any]:
        """The info in Gymnasium's vector format. The rows of games that are not in `only` are zero."""
        info = buffers.info()
        for key, values in tuple(info.items()):
            info[f"_{key}"] = (self._everyone if only is None else only).copy()
            if only is not None:
                info[key] = np.zeros_like(values)
                info[key][only] = values[only]
        return info

    def _check_reset_mask(self, mask: Any) -> Flags:
        if mask is None:
            return self._everyone
        chosen: Flags = to_numpy(mask)
        if chosen.dtype != np.bool_ or chosen.shape != (self.num_envs,):
            raise InputError(
                f"reset_mask must be {self.num_envs} booleans, not {chosen.dtype} {chosen.shape}"
            )
        if not chosen.all():
            self._require_reset()
        return chosen

    def _check_starts(self, key: str, value: Any, slots: list[int]) -> list[Start] | States:
        if key == "states":
            value = joined_states(value)
        if key == "states" and isinstance(value, States):
            if len(value) not in (1, self.num_envs):
                raise InputError(
                    f"the reset option 'states' has {len(value)} states for {self.num_envs} games"
                )
            chosen = value[slots if len(value) > 1 else [0] * len(slots)]
            self._batch.check_states(chosen)
            return chosen
        if key == "deck" or not is_sequence(value):
            return [check_start(self._batch, key, value)] * len(slots)
        if len(value) != self.num_envs:
            raise InputError(f"the reset option {key!r} has {len(value)} values for {self.num_envs} games")
        if hasattr(value, "ndim"):
            value = to_numpy(value)
        return [check_start(self._batch, key, value[slot]) for slot in slots]

    def _check_seeds(self, seed: Any) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not is_sequence(seed):
            first = check_integer("seed", seed, 0)
            return range(first, first + self.num_envs)
        if len(seed) != self.num_envs:
            raise InputError(f"there are {len(seed)} seeds for {self.num_envs} games")
        return [None if one is None else check_integer("seed", one, 0) for one in seed]
