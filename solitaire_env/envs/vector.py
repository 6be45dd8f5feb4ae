"""The vector environment that `gym.make_vec` creates."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
from gymnasium.error import ResetNeeded
from gymnasium.spaces import Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from ..core.batch import Batch
from ..core.options import MAX_EPISODE_STEPS, resolve_options
from ..core.step import NEXT_STEP, NO_RESET, SAME_STEP, Flags, StepBuffers
from ..engine.checks import (
    InputError,
    check_choice,
    check_flag,
    check_integer,
    is_sequence,
    require_extra,
    to_numpy,
)
from ..engine.rules import Rules
from ..planning.states import States
from ..render.game import Game
from ..render.screen import METADATA, Frame, Screen, check_render_mode
from ..spaces import check_batch_actions, spaces_for
from . import owner
from .owner import Start, check_batch_size
from .subenvs import SubEnvOwner

STEP_MODES = {
    AutoresetMode.NEXT_STEP: NEXT_STEP,
    AutoresetMode.SAME_STEP: SAME_STEP,
    AutoresetMode.DISABLED: NO_RESET,
}
StepResult = tuple[Any, Any, Any, Any, dict[str, Any]]


class SolitaireVectorEnv(SubEnvOwner, VectorEnv[Any, Any, Any]):
    """A Gymnasium vector environment that steps many games in one compiled call.

    Its results equal those of a `SyncVectorEnv` of single envs. `len(env)` is the number of games.

    Args:
        num_envs: The number of games.
        variant: A name in `VARIANTS`, or a `Rules`.
        autoreset_mode: A Gymnasium `AutoresetMode`, or its string value.
        max_episode_steps: The number of steps after which a game is truncated. None or −1 sets no limit.
        patience: The number of consecutive steps without progress after which a game terminates as lost, or
            None for no limit. A step makes progress if it deals a row, or if the sum of the `"shaped"`
            rewards since the last row reaches a new maximum. It saves training time on games that are stuck.
        deals: A range or list of the deal numbers that resets draw from. The default is `TRAINING_DEALS`.
        device: None for NumPy arrays, or a torch device for tensors. With `"cuda"`, the games are stepped on
            that GPU. With any other device, they are stepped on the CPU.
        num_threads: The number of threads that share a step on the CPU. The results do not depend on it.
        copy: If False, each step overwrites the observations and masks that the previous step returned.
            With a `device`, it overwrites all the tensors.
        render_mode: None, `"ansi"`, `"rgb_array"`, or `"human"`, which shows the first game.
        **options: `rules`, `deal_when` and the fields of `EnvOptions`, as for `SolitaireEnv`.
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    _render_modes = (None, *METADATA["render_modes"])
    _how_to_reset = "the batch's reset(seed=..., options={'reset_mask': ...})"

    def __new__(cls, *args: Any, device: Any = None, **kwargs: Any) -> Self:
        """With a `device`, create the subclass for tensors. Only that subclass needs torch."""
        if device is None or cls is not SolitaireVectorEnv:
            return super().__new__(cls)
        require_extra("cuda", "device=", "torch")
        from .tensor import TensorEnv

        return TensorEnv.__new__(TensorEnv)  # type: ignore[return-value]

    def __init__(
        self,
        num_envs: int = 1,
        variant: str | Rules = "titan",
        *,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = MAX_EPISODE_STEPS,
        patience: int | None = None,
        deals: Sequence[int] | None = None,
        device: Any = None,
        num_threads: int = 1,
        copy: bool = True,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(autoreset_mode, AutoresetMode):
            check_choice("autoreset_mode", autoreset_mode, (mode.value for mode in AutoresetMode))
        self.autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": self.autoreset_mode}
        self.num_envs = check_batch_size(num_envs)
        self.render_mode = check_render_mode(render_mode)
        self._screen = Screen()
        self._threads = min(check_integer("num_threads", num_threads, 1), self.num_envs)
        own = ("patience", "deals", "device", "render_mode", "autoreset_mode", "num_threads")
        settings = resolve_options(variant, options, *own)
        self._batch = Batch(*settings, self.num_envs, max_episode_steps, deals, patience)
        self._everyone = np.ones(self.num_envs, np.bool_)
        self.single_observation_space, self.single_action_space = spaces_for(*settings)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._prepare_outputs(device, check_flag("copy", copy))

    @cached_property
    def observation_space(self) -> Space[Any]:  # type: ignore[override]
        """The space of a batch of observations. It is created on first use, because its bounds are large."""
        return batch_space(self.single_observation_space, self.num_envs)

    def __len__(self) -> int:
        return self.num_envs

    @property
    def games(self) -> list[Game]:
        """Copies of the games being played."""
        self._require_reset()
        return [self._batch.game(slot) for slot in range(self.num_envs)]

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        """Start new games, and return their observations and an info dict as from `step`.

        Args:
            seed: Seeds each env's sequence of deal numbers. An integer gives env i the seed `seed + i`. A
                sequence has one seed, or None, for each env.
            options: At most one of `"deal"`, `"deck"`, `"game"` and `"states"`, as for `SolitaireEnv.reset`.
                Each takes one value for all envs; all but `"deck"` also take one value for each env. In
                addition, `"reset_mask"`, a bool array of shape (num_envs,), selects the envs to reset.
        """
        key, value = owner.start_option(options, "reset_mask")
        chosen = self._check_reset_mask((options or {}).get("reset_mask"))
        slots = np.flatnonzero(chosen)
        starts = self._check_starts(key, value, slots.tolist())
        seeds = self._check_seeds(seed)
        self._batch.seed({slot: one for slot in slots.tolist() if (one := seeds[slot]) is not None})
        if seed is not None and not is_sequence(seed):
            super().reset(seed=seeds[0])
        owner.start_games(self._batch, slots, starts)
        self._started = True
        result = self._observe(None if chosen.all() else chosen)
        if self.render_mode == "human":
            self.render()
        return result

    def step(self, actions: ArrayLike) -> StepResult:
        """Play one action in each game. Finished games are reset according to `autoreset_mode`.

        With a `device`, a step does not wait for the values of its tensors. An action that is out of range
        therefore counts as a masked action, and without autoreset a game that is over stays as it is.

        Args:
            actions: Integers of shape (num_envs,), as a list or a NumPy, torch or JAX array.

        Returns:
            `(observations, rewards, terminated, truncated, info)`. The observations have shape (num_envs,
                observation size), and the next three arrays have shape (num_envs,). The info has the keys of
                `SolitaireEnv.step`, each an array with one row for each env.

        Raises:
            IllegalMoveError: If an action is masked and `on_illegal` is `"raise"`.
            gymnasium.error.ResetNeeded: Before the first reset, or if autoreset is disabled and a game is
                over.
        """
        self._require_reset()
        result = self._advance(actions)
        if self.render_mode == "human":
            self.render()
        return result

    def render(self) -> tuple[Frame, ...] | None:
        """Return each game's frame, as from `SolitaireEnv.render`, or None if the mode has no frames."""
        frames = []
        for slot in range(self.num_envs):
            frame = self._render_game(slot, self.render_mode)
            if frame is None:
                return None
            frames.append(frame)
        return tuple(frames)

    def call(self, name: str, *args: Any, **kwargs: Any) -> tuple[Any, ...]:
        """For each game, the result of its method `name`, or the value of its attribute `name`."""
        found = [getattr(env, name) for env in self.envs]
        return tuple(value(*args, **kwargs) if callable(value) else value for value in found)

    def get_attr(self, name: str) -> tuple[Any, ...]:
        """Return `call(name)`, as `SyncVectorEnv` does: the attribute `name` of each game."""
        return self.call(name)

    def set_attr(self, name: str, values: Any) -> None:
        """Set an attribute of each game. The rules and the options cannot change.

        A list or tuple has one value for each game, and all games get any other value.
        """
        if not isinstance(values, list | tuple):
            values = [values] * self.num_envs
        if len(values) != self.num_envs:
            raise InputError(f"there are {len(values)} values of {name} for {self.num_envs} games")
        self._set_for_games(name, dict(enumerate(values)))

    def _prepare_outputs(self, device: Any, copy: bool) -> None:
        if device is not None:
            raise InputError("a subclass of SolitaireVectorEnv cannot take a device; wrap the env instead")
        self._reused_buffers = None if copy else self._batch.new_buffers()

    def _observe(self, only: Flags | None) -> tuple[Any, dict[str, Any]]:
        buffers = self._batch.observe(self._batch.new_buffers(self._reused_buffers))
        return buffers.observations, self._info(buffers, only)

    def _advance(self, actions: Any) -> StepResult:
        batch = self._batch
        mode = STEP_MODES[self.autoreset_mode]
        checked = check_batch_actions(batch, actions)
        if mode == NO_RESET and (over := batch.read()["terminated"] | batch.read()["truncated"]).any():
            raise ResetNeeded(f"game {over.argmax()} is over; reset it with options['reset_mask']")
        buffers = batch.new_buffers(self._reused_buffers)
        final = batch.new_buffers() if mode == SAME_STEP else None
        batch.step(checked, buffers, mode, final, self._threads)
        info = self._info(buffers)
        if final and (ended := buffers.terminated | buffers.truncated).any():
            observations = np.full(self.num_envs, None, object)
            for slot in np.flatnonzero(ended):
                observations[slot] = final.observations[slot].copy()
            info |= {"final_obs": observations, "_final_obs": ended}
            info |= {"final_info": self._info(final, ended), "_final_info": ended.copy()}
        return buffers.observations, buffers.rewards, buffers.terminated, buffers.truncated, info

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
            value = owner.joined_states(value)
        if key == "states" and isinstance(value, States):
            if len(value) not in (1, self.num_envs):
                raise InputError(
                    f"the reset option 'states' has {len(value)} states for {self.num_envs} games"
                )
            chosen = value[slots if len(value) > 1 else [0] * len(slots)]
            owner.check_states(self._batch, chosen)
            return chosen
        if key == "deck" or not is_sequence(value):
            return [owner.check_start(self._batch, key, value)] * len(slots)
        if len(value) != self.num_envs:
            raise InputError(f"the reset option {key!r} has {len(value)} values for {self.num_envs} games")
        if hasattr(value, "ndim"):
            value = to_numpy(value)
        return [owner.check_start(self._batch, key, value[slot]) for slot in slots]

    def _check_seeds(self, seed: Any) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not is_sequence(seed):
            first = check_integer("seed", seed, 0)
            return range(first, first + self.num_envs)
        if len(seed) != self.num_envs:
            raise InputError(f"there are {len(seed)} seeds for {self.num_envs} games")
        return [None if one is None else check_integer("seed", one, 0) for one in seed]
