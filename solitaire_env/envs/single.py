"""The environment for one game."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from ..actions import check_batch_actions
from ..core.batch import Batch
from ..core.episode import NO_ACTION
from ..core.options import resolve_options
from ..engine.checks import check_integer
from ..engine.moves import Move
from ..engine.rules import Rules
from ..render.game import Game
from ..render.screen import METADATA, Frame, Screen, check_render_mode
from ..spaces import spaces_for
from .mask_warning import MaskWarning
from .owner import BatchOwner
from .reset_options import check_start, start_games, start_option


class SolitaireEnv(BatchOwner, gym.Env[NDArray[Any], Any]):
    """A Gymnasium environment for one game of solitaire. `gym.make` creates it and adds the time limit.

    Args:
        variant: A name in `VARIANTS`, or a `Rules`.
        deals: A range or list of the deal numbers that `reset` draws from. The default is `TRAINING_DEALS`.
        render_mode: None, `"ansi"`, `"rgb_array"` or `"human"`.
        **options: The fields of `EnvOptions`; `rules`, a `Rules` or a mapping of fields that replace the
            variant's; and `deal_when`, the field of `Rules`.

    Attributes:
        observation_space: A one-dimensional `Box`, whose size and dtype depend on the `observation` option.
        action_space: A `Discrete` space, with one action for each item of `moves`.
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
        rules, env_options = resolve_options(variant, options, "deals", "render_mode")
        self._batch = Batch(rules, env_options, 1, None, deals)
        self._mask_warning = MaskWarning(rules)
        self._screen = Screen()
        self._in_play = False
        self.render_mode = check_render_mode(render_mode)
        self.observation_space, self.action_space = spaces_for(rules, env_options)

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(state)
        self._mask_warning = MaskWarning(self.rules)

    @property
    def game(self) -> Game:
        """A copy of the current game. Playing moves on it does not affect the environment."""
        self._require_reset()
        return self._batch.game(0)

    @property
    def moves(self) -> tuple[Move, ...]:
        """The `Move` of each action. With the menu observation, it changes with every step."""
        if self._batch.options.menu_size:
            menu: tuple[Move, ...] = super().moves[0]
            return menu
        return self._batch.moves

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[Any], dict[str, Any]]:
        """Start a new game, by default a deal drawn from `deals`. The info has the keys that `step` returns.

        Args:
            seed: Seeds the sequence of deal numbers. It is not itself a deal number.
            options: At most one of `"deal"` (a deal number), `"deck"` (all cards in dealing order), `"game"`
                (an unfinished `Game` to continue) and `"states"` (a `States` of length one).
        """
        start = check_start(self._batch, start_option(options))
        if seed is not None:
            seed = check_integer("seed", seed, 0)
            self._batch.seed({0: seed})
        super().reset(seed=seed)
        start_games(self._batch, np.arange(1), [start])
        self._started = True
        observation, _, _, _, info = self._advance(NO_ACTION)
        return observation, info

    def step(self, action: Any) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        """Play one action.

        By default, a masked action leaves the game unchanged, and the env warns once if most are masked.

        Returns:
            `(observation, reward, terminated, truncated, info)`. The episode terminates when the mask allows
                no action, which includes a win. Only the time limit of `gym.make` truncates it. The info has
                the keys `action_mask` (int8, shape (number of actions,)), `deal`, `foundation_cards`,
                `is_success` and `illegal_action`.

        Raises:
            IllegalMoveError: If the action is masked and `on_illegal` is `"raise"`.
            gymnasium.error.ResetNeeded: If no game has started, or the game has terminated.
        """
        if not self._in_play:
            self._require_reset()
            raise ResetNeeded("the game is over; call reset() before the next step()")
        is_plainly_valid = type(action) in (int, np.int64) and 0 <= action < self._batch.action_count
        if not is_plainly_valid:  # The full check is slower, and accepts the scalars of other libraries.
            action = check_integer("an action", action, 0, self._batch.action_count - 1)
        if self._batch.options.on_illegal == "raise":
            check_batch_actions(self._batch, [action])
        return self._advance(int(action))

    def action_masks(self) -> NDArray[np.bool_]:
        """Return the current action mask for MaskablePPO: a bool array of shape (number of actions,)."""
        mask: NDArray[np.bool_] = super().action_masks()[0]
        return mask

    def render(self) -> Frame | None:
        """Render the game, and highlight the last move.

        `"ansi"` returns a string, and `"rgb_array"` a uint8 array of shape (848, 800, 3). `"human"` draws in
        the terminal or notebook.
        """
        return self._render_game(0, self.render_mode)

    def _advance(self, action: int) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        result = self._batch.step_single(action)
        _, _, terminated, _, info = result
        self._in_play = not terminated
        self._mask_warning.count(1, info["illegal_action"])
        if self.render_mode == "human":
            self.render()
        return result
