"""The environment for one game."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from ..engine.checks import check_integer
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
        render_mode: None, `"ansi"`, `"rgb_array"` or `"human"`.
        options: `rules`, `deal_when` and the fields of `EnvOptions`.
    """

    metadata = METADATA

    def __init__(
        self, variant: str | Rules = "titan", *, render_mode: str | None = None, **options: Any
    ) -> None:
        self._batch = Batch(*resolve_options(variant, options), size=1, max_episode_steps=None)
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

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Start the next training deal, or the `"deal"`, `"deck"` or `"game"` in `options`."""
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
        if type(action) not in (int, np.int64) or not 0 <= action < len(self.moves):
            action = check_integer("an action", action, 0, len(self.moves) - 1)
        return self._advance(int(action))

    def action_masks(self) -> NDArray[np.bool_]:
        """Which actions are allowed now, in the form that MaskablePPO asks for."""
        mask: NDArray[np.bool_] = super().action_masks()[0]
        return mask

    def render(self) -> Frame | None:
        return self._screen.render(
            self.render_mode,
            self.game,
            None if self._last_action == NO_ACTION else self.moves[self._last_action],
        )

    def _advance(self, action: int) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        result = _, _, terminated, _, info = self._batch.step_alone(action)
        self._in_play = not terminated
        if not info["illegal_action"]:
            self._last_action = action
        if self.render_mode == "human":
            self.render()
        return result
