"""The vector environment that `gym.make_vec` creates."""

from collections.abc import Sequence
from functools import cached_property
from importlib.util import find_spec
from typing import Any

import numpy as np
from gymnasium.spaces import Space
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike

from ..core.batch import Batch
from ..core.options import MAX_EPISODE_STEPS, resolve_options
from ..core.step import Flags
from ..engine.checks import (
    InputError,
    MissingExtraError,
    check_choice,
    check_flag,
    check_integer,
    is_sequence,
    require_extra,
    to_numpy,
)
from ..engine.rules import Rules
from ..render.game import Game
from ..render.screen import METADATA, Frame, Screen, check_render_mode
from ..spaces import spaces_for
from ..unpickling import pop_stepper_settings
from .array_stepper import ArrayStepper
from .owner import check_batch_size
from .reset_options import check_starts, start_games, start_option
from .stepper import Stepper, StepResult
from .subenvs import SubEnvOwner

_OWN_KEYWORDS = ("autoreset_mode", "copy", "deals", "device", "num_threads", "patience", "render_mode")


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
        copy: If False, each step or reset overwrites the observations and masks that were returned before.
            With a `device`, a step overwrites all the tensors of the previous step.
        render_mode: None, `"ansi"`, `"rgb_array"`, or `"human"`, which shows the first game.
        **options: `rules`, `deal_when` and the fields of `EnvOptions`, as for `SolitaireEnv`.

    Attributes:
        device: The `torch.device` of the tensors. An env with NumPy arrays does not have this attribute.
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}
    _render_modes = (None, *METADATA["render_modes"])
    _how_to_reset = "the batch's reset(seed=..., options={'reset_mask': ...})"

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
        autoreset_mode = AutoresetMode(autoreset_mode)
        self.metadata = METADATA | {"autoreset_mode": autoreset_mode}
        self.num_envs = check_batch_size(num_envs)
        self.render_mode = check_render_mode(render_mode)
        self._screen = Screen()
        threads = min(check_integer("num_threads", num_threads, 1), self.num_envs)
        rules, env_options = resolve_options(variant, options, *_OWN_KEYWORDS)
        batch = Batch(rules, env_options, self.num_envs, max_episode_steps, deals, patience)
        self._stepper = _make_stepper(batch, autoreset_mode, threads, check_flag("copy", copy), device)
        self._batch = self._stepper.batch
        if device is not None:
            self.device = self._stepper.device
        self.single_observation_space, self.single_action_space = spaces_for(rules, env_options)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        if "_stepper" not in vars(self):
            self._stepper = _make_stepper(self._batch, *pop_stepper_settings(vars(self)))

    @property
    def autoreset_mode(self) -> AutoresetMode:
        """When a game that is over is reset."""
        return self._stepper.autoreset_mode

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
        option = start_option(options, "reset_mask")
        chosen = self._check_reset_mask(options)
        slots = np.flatnonzero(chosen)
        starts = check_starts(self._batch, option, slots.tolist())
        seeds = self._check_seeds(seed)
        self._batch.seed({slot: one_seed for slot, one_seed in seeds.items() if chosen[slot]})
        if seed is not None and not is_sequence(seed):
            super().reset(seed=seeds[0])
        start_games(self._batch, slots, starts)
        self._started = True
        result = self._stepper.observe(chosen)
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
        result = self._stepper.step(actions)
        if self.render_mode == "human":
            self.render()
        return result

    def action_masks(self) -> Any:
        """Return the current action masks: booleans of shape (num_envs, number of actions)."""
        self._require_reset()
        return self._stepper.masks()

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

    def _check_reset_mask(self, options: dict[str, Any] | None) -> Flags:
        """Which games to reset. The result is a copy, because the mask may be one of the env's outputs."""
        if options is None or options.get("reset_mask") is None:
            return np.ones(self.num_envs, np.bool_)
        chosen: Flags = to_numpy(options["reset_mask"]).copy()
        if chosen.dtype != np.bool_ or chosen.shape != (self.num_envs,):
            raise InputError(
                f"reset_mask must be {self.num_envs} booleans, not {chosen.dtype} {chosen.shape}"
            )
        if not chosen.all():
            self._require_reset()
        return chosen

    def _check_seeds(self, seed: Any) -> dict[int, int]:
        """The seed of each slot that gets one."""
        if seed is None:
            return {}
        if not is_sequence(seed):
            first = check_integer("seed", seed, 0)
            return {slot: first + slot for slot in range(self.num_envs)}
        if len(seed) != self.num_envs:
            raise InputError(f"there are {len(seed)} seeds for {self.num_envs} games")
        return {slot: check_integer("seed", one, 0) for slot, one in enumerate(seed) if one is not None}


def _make_stepper(
    batch: Batch, autoreset_mode: AutoresetMode, threads: int, copy: bool, device: Any
) -> Stepper:
    """Choose the stepper for `device`. Torch is imported only if there is a device."""
    if device is None:
        return ArrayStepper(batch, autoreset_mode, threads, copy)
    if str(device).startswith("cuda"):
        require_extra("cuda", "an env on a GPU", "torch")
    elif find_spec("torch") is None:
        raise MissingExtraError(f"device={device!r} needs torch: pip install torch")
    from .tensor_stepper import TensorStepper

    return TensorStepper(batch, autoreset_mode, threads, copy, device)
