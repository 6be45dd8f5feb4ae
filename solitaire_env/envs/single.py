"""The environment for one game."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from ..engine.checks import check_integer
from ..engine.moves import Move
from ..engine.rules import Rules
from ..render.game import Game
from ..render.screen import METADATA, Frame, Screen, check_render_mode
from .batch import Batch
from .kernels import NO_ACTION
from .options import resolve_options
from .owner import BatchOwner, check_start, start_option


class SolitaireEnv(BatchOwner, gym.Env[NDArray[Any], Any]):
    """One game of solitaire. `gym.make` builds it and adds the time limit.

    Args:
        variant: A variant's name or a `Rules`.
        deals: A range or list of the deal numbers that resets draw from. The default is `TRAINING_DEALS`.
        render_mode: None, `"ansi"`, `"rgb_array"` or `"human"`.
        options: `rules`, `deal_when` and the fields of `EnvOptions`.
    """

    metadata = METADATA

    def __init__(
        self,
        variant: str | Rules = "titan",
        *,
        deals: Sequence[int] | None = None,
        render_mode: str | None = None,
        **options: Any,
    ) -> None:
        self._batch = Batch(*resolve_options(variant, options, "deals", "render_mode"), 1, None, deals)
        self._screen = Screen()
        self._last_action = NO_ACTION
        self._in_play = False
        self.render_mode = check_render_mode(render_mode)
        self.observation_space, self.action_space = self._batch.observation_space, self._batch.action_space

    @property
    def game(self) -> Game:
        """The game being played, as a copy: moves tried on it leave the environment alone."""
        self._require_reset()
        return self._batch.game(0)

    @property
    def moves(self) -> tuple[Move, ...]:
        """The `Move` that each action is. With a menu, that changes with every step."""
        return super().moves[0] if self._batch.options.menu_size else self._batch.moves

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Start the next deal drawn, or the `"deal"`, `"deck"`, `"game"` or `"states"` in `options`."""
        start = check_start(self._batch, *start_option(options))
        if seed is not None:
            seed = check_integer("seed", seed, 0)
            self._batch.seed(0, seed)
        super().reset(seed=seed)
        self._batch.start(np.arange(1), [start])
        self._started = True
        observation, *_, info = self._advance(NO_ACTION)
        return observation, info

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        if not self._in_play:
            self._require_reset()
            raise ResetNeeded("the game is over; call reset() before the next step()")
        if type(action) not in (int, np.int64) or not 0 <= action < self._batch.action_count:
            action = check_integer("an action", action, 0, self._batch.action_count - 1)
        return self._advance(int(action))

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are allowed now, in the form that MaskablePPO asks for."""
        mask: NDArray[np.bool_] = super().action_masks()[0]
        return mask

    def render(self) -> Frame | None:
        return self._screen.render(
            self.render_mode,
            self.game,
            None if self._last_action == NO_ACTION else self._batch.moves[self._last_action],
        )

    def _advance(self, action: int) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        result, played = self._batch.step_alone(action)
        _, _, terminated, _, info = result
        self._in_play = not terminated
        if not info["illegal_action"]:
            self._last_action = played
        if self.render_mode == "human":
            self.render()
        return result
