"""`Batch`: the core under the single env, the vector env, the SB3 env and evaluation."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import ArrayLike, NDArray

from ..engine._checks import InputError
from ..engine._deals import NO_DEAL
from ..engine._game import Game, game_arrays, game_from_arrays
from ..engine._memory import OwnsMemory
from ..engine._moves import IllegalMoveError
from ..engine._random import state_from
from ..engine._rulebook import action_table, rulebook
from ..engine._rules import Rules, describe_rules
from ._batch_kernels import (
    NO_ACTION,
    Flags,
    Integers,
    Records,
    View,
    deal_games,
    first_masked,
    first_outside,
    show_games,
    step_game,
    step_games,
    write_masks,
)
from ._board import board_space
from ._episode import EPISODE, SETUP, begin
from ._onehot import onehot_space
from ._options import EnvOptions, step_limit
from ._threads import in_threads

Start = int | Game
"""How an episode starts: a deal number, `NO_DEAL` for the next training deal, or a game in progress."""

_SCALAR_TYPES = tuple(map(np.dtype, (np.float64, bool, bool, np.int64, np.int64, bool, bool)))  # of a `View`
_SPACES = {"board": board_space, "onehot": onehot_space}


def observation_space(options: EnvOptions) -> Box:
    return _SPACES[options.observation](options.perfect_information)


class Batch(OwnsMemory):
    """Many games under one set of rules and options, stepped in one compiled call."""

    def __init__(self, rules: Rules, options: EnvOptions, size: int, max_episode_steps: int | None) -> None:
        self.rules, self.options = rules, options
        self.moves = action_table(rules)
        self.observation_space = observation_space(options)
        self.action_space = Discrete(len(self.moves))
        self._observation_layout = (self.observation_space.shape[0], self.observation_space.dtype)
        self._setups = np.zeros(1, SETUP)
        self._setups["rules"] = rulebook(rules)
        self._setups["step_limit"] = step_limit(max_episode_steps)
        self._setups["pay_progress"] = options.reward == "progress"
        self._setups["allow_repeats"] = options.allow_repeats
        self._setups["perfect_information"] = options.perfect_information
        self._episodes = np.zeros(size, EPISODE)
        self._episodes["stream"] = np.random.default_rng().integers(2**64, size=size, dtype=np.uint64)

    def __len__(self) -> int:
        return len(self._episodes)

    def seed(self, slot: int, seed: int) -> None:
        """Fix the series of training deals that a slot draws."""
        self._episodes["stream"][slot] = state_from(seed)

    def check_start(self, game: Game) -> None:
        """Raise unless an episode can start from `game`."""
        if game.rules != self.rules:
            theirs, ours = describe_rules(game.rules), describe_rules(self.rules)
            raise InputError(f"the game's rules ({theirs}) are not the environment's ({ours})")
        trial = np.zeros(1, EPISODE)
        self._begin(trial, game)
        if trial["terminated"][0]:
            raise InputError("cannot start from a finished game: no move is left that changes it")

    def start(self, slots: Integers, starts: Sequence[Start] | None = None) -> None:
        """Begin new episodes in `slots`, by default with their next training deals."""
        starts = starts or [NO_DEAL] * len(slots)
        deals = np.array([0 if isinstance(start, Game) else start for start in starts], np.int64)
        deal_games(self._setups, self._episodes, slots, deals)
        for index, start in enumerate(starts):
            if isinstance(start, Game):
                self._begin(self._episodes[slots[index] :][:1], start)

    def _begin(self, episodes: Records, game: Game) -> None:
        episodes["position"], episodes["deck"] = game_arrays(game)
        episodes["deal"] = NO_DEAL if game.deal is None else game.deal
        begin(self._setups[0], episodes[0])

    def drop(self, slots: Integers) -> Integers:
        """Remove some games, and fill their slots from the end. Returns where each game left used to be."""
        order, size = np.arange(len(self)), len(self) - len(slots)
        holes = slots[slots < size]
        order[holes] = np.delete(order, slots)[size - len(holes) :]
        self._episodes[holes] = self._episodes[order[holes]]
        self._episodes = self._episodes[:size]
        return order[:size]

    def new_view(self, old: View | None = None) -> View:
        """Room for what the games show. The observations and masks, which are large, may be `old` ones."""
        size, (width, dtype) = len(self._episodes), self._observation_layout
        return View(
            old.observations if old else np.empty((size, width), dtype),
            old.masks if old else np.empty((size, len(self.moves)), np.int8),
            *[np.empty(size, dtype) for dtype in _SCALAR_TYPES],
        )

    def show(self, view: View | None = None, slots: Integers | None = None) -> View:
        """Write the games, or only those in `slots`, into `view` or a new one."""
        view = view or self.new_view()
        show_games(self._setups, self._episodes, np.arange(len(self)) if slots is None else slots, view)
        return view

    def masks(self) -> Flags:
        masks = np.empty((len(self), len(self.moves)), np.int8)
        write_masks(self._setups, self._episodes, masks)
        return masks.view(np.bool_)

    def game(self, slot: int) -> Game:
        """A copy of the game in `slot`."""
        episodes = self._episodes[slot : slot + 1]
        deal = int(episodes["deal"][0])
        return game_from_arrays(
            self.rules, episodes["position"], episodes["deck"][0], None if deal == NO_DEAL else deal
        )

    def check_actions(self, actions: ArrayLike) -> Integers:
        """One action a game, each inside the action space, as `step` takes them."""
        given = np.asarray(actions)
        if given.shape != (len(self),):
            raise InputError(f"expected actions of shape ({len(self)},), one a game, not {given.shape}")
        if given.dtype.kind not in "iu":
            raise InputError(f"actions must be integers, not {given.dtype}")
        checked = given.astype(np.int64)
        if (slot := first_outside(checked, len(self.moves))) >= 0:
            raise InputError(f"action {given[slot]} for game {slot} is outside 0 to {len(self.moves) - 1}")
        return checked

    def step(self, actions: Integers, view: View, threads: int = 1) -> None:
        """Play checked actions, and write the result into `view`. A game that was over is dealt anew."""
        if self.options.on_illegal == "raise":
            self._refuse_masked(actions)
        if threads == 1:
            step_games(self._setups, self._episodes, actions, view, 0, len(self))
        else:
            in_threads(partial(step_games, self._setups, self._episodes, actions, view), len(self), threads)

    def step_alone(self, action: int) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        """`Env.step` for a batch of one, given a checked action. `NO_ACTION` only looks."""
        if self.options.on_illegal == "raise" and action != NO_ACTION:
            self._refuse_masked(np.array([action]))
        observation, mask = np.empty(*self._observation_layout), np.empty(len(self.moves), np.int8)
        reward, terminated, deal, cards, won, illegal = step_game(
            self._setups, self._episodes, action, observation, mask
        )
        info = {
            "action_mask": mask,
            "deal": deal,
            "foundation_cards": cards,
            "is_success": won,
            "illegal_action": illegal,
        }
        return observation, reward, terminated, False, info

    def first_masked(self, actions: Integers) -> int:
        """The first game in play whose checked action its mask does not offer, or −1."""
        return first_masked(self._setups, self._episodes, actions)

    def _refuse_masked(self, actions: Integers) -> None:
        slot = self.first_masked(actions)
        if slot >= 0:
            where = f" for game {slot}" if len(self) > 1 else ""
            raise IllegalMoveError(
                f"action {actions[slot]}{where} is masked: {self.refusal(slot, actions[slot])}"
            )

    def refusal(self, slot: int, action: int) -> str:
        """Why the mask of the game in `slot` does not offer `action`."""
        try:
            self.game(slot).play(self.moves[action])
        except IllegalMoveError as error:
            return str(error)
        return f"{self.moves[action]} returns to a position seen since the last deal"
