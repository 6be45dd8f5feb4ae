"""`Batch`: the shared core of the single env, the vector env, the SB3 env and evaluation."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..engine.checks import InputError, to_numpy
from ..engine.compiled_rules import action_moves
from ..engine.compiler import Records
from ..engine.deals import NO_DEAL, TRAINING_DEALS
from ..engine.game import game_arrays, game_from_arrays
from ..engine.moves import IllegalMoveError, Move
from ..engine.random import state_from
from ..engine.rules import Rules, describe_rules
from ..features.candidates import Candidates, candidates_among
from ..render.game import Game
from ..unpickling import Restorable
from . import kernels
from .episode import EPISODE, begin
from .kernels import NO_ACTION, Flags, Integers
from .kernels import StepBuffers as StepBuffers
from .observations import OBSERVATIONS
from .options import EnvOptions, compile_setup, spaces_for
from .packing import unpack_all
from .pool import compile_pool
from .states import Kind, States, pack_episodes, state_arrays
from .threads import in_threads

Start = int | Game | States
"""How an episode starts: a deal number, `NO_DEAL` for the next one drawn, a game, or one state."""

_SCALAR_TYPES = tuple(map(np.dtype, (np.float64, bool, bool, np.int64, np.int64, bool, bool)))


class Batch(Restorable):
    """Many games under one set of rules and options, stepped in one compiled call."""

    def __init__(
        self, rules: Rules, options: EnvOptions, size: int, max_episode_steps: int | None, deals: Any = None
    ) -> None:
        self.rules = rules
        self.options = options
        self._pool = compile_pool(TRAINING_DEALS if deals is None else deals)
        self.observation_space, self.action_space = spaces_for(rules, options)
        self._episodes = np.zeros(size, EPISODE)
        self._episodes["deal_rng"] = np.random.default_rng().integers(2**64, size=size, dtype=np.uint64)
        self._compile(max_episode_steps)

    def _compile(self, max_episode_steps: int | None) -> None:
        self.moves = action_moves(self.rules)
        self._limit = max_episode_steps
        self._setups = compile_setup(self.rules, self.options, max_episode_steps)
        self._kernels = kernels.kernels_for(OBSERVATIONS[self.options.observation].write)
        self._observation_layout = (self.observation_space.shape[0], self.observation_space.dtype)
        self.action_count = int(self.action_space.n)

    def __getstate__(self) -> dict[str, Any]:
        return {
            key: value for key, value in vars(self).items() if key not in ("moves", "_setups", "_kernels")
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_pool" not in state:  # This is a pickle of 1.0.0. Its episodes also lack the last fields.
            self._limit = self._setups["step_limit"][0]
            self._pool = compile_pool(TRAINING_DEALS)
            old = self._episodes
            self._episodes = np.zeros(len(self), EPISODE)
            self._episodes[list(old.dtype.names or ())] = old
        self._compile(self._limit)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Batch":
        """Copy the games and the spaces. The lookup tables are never modified, so they are shared."""
        clone = Batch.__new__(Batch)
        vars(clone).update(vars(self), _episodes=self._episodes.copy())
        clone.observation_space = copy.deepcopy(self.observation_space, memo)
        clone.action_space = copy.deepcopy(self.action_space, memo)
        return clone

    def __len__(self) -> int:
        return len(self._episodes)

    def view(self, slot: int) -> "Batch":
        """A batch that contains only the game in `slot`, and shares its memory with this batch."""
        view = Batch.__new__(Batch)
        vars(view).update(vars(self), _episodes=self._episodes[slot : slot + 1])
        return view

    def seed(self, slot: int, seed: int) -> None:
        """Seed the generator that draws the deal numbers of `slot`."""
        self._episodes["deal_rng"][slot] = state_from(seed)

    def check_start(self, game: Game) -> None:
        """Raise unless an episode can start from `game`."""
        check_game(self.rules, game)
        trial = np.zeros(1, EPISODE)
        self._begin(trial, game)
        if trial["terminated"][0]:
            raise InputError("cannot start from a finished game: no move is left that changes it")

    def check_states(self, states: object) -> None:
        """Raise unless episodes can start from all of `states`."""
        finished = state_arrays(Kind.of(self.rules, self.options), states)[0]["terminated"]
        if finished.any():
            raise InputError(f"cannot start from a finished game: state {finished.argmax()} has terminated")

    def start(self, slots: Integers, starts: Sequence[Start] | States | None = None) -> None:
        """Begin new episodes in `slots`. By default, each slot draws its next deal number."""
        if slots.max(initial=-1) >= len(self) or (starts and len(starts) != len(slots)):
            raise InputError(f"this batch was made with {len(self)} games, and their number cannot change")
        if isinstance(starts, States):
            assert len(starts) == len(slots)
            arrays = state_arrays(Kind.of(self.rules, self.options), starts)
            unpack_all(self._setups, *arrays, self._episodes, slots)
            return
        starts = starts or [NO_DEAL] * len(slots)
        deals = np.array([0 if isinstance(start, Game | States) else start for start in starts], np.int64)
        kernels.deal_games(self._setups, self._episodes, self._pool, slots, deals)
        for index, start in enumerate(starts):
            if isinstance(start, Game):
                self._begin(self._episodes[slots[index] :][:1], start)
            elif isinstance(start, States):
                self.start(slots[index : index + 1], start)

    def _begin(self, episodes: Records, game: Game) -> None:
        episodes["position"], episodes["deck"] = game_arrays(game)
        episodes["deal"] = NO_DEAL if game.deal is None else game.deal
        begin(self._setups[0], episodes[0])

    def drop(self, slots: Integers) -> Integers:
        """Remove the games in `slots`, and fill the gaps with games from the end of the batch.

        Returns the previous slot of each remaining game.
        """
        order = np.arange(len(self))
        size = len(self) - len(slots)
        holes = slots[slots < size]
        order[holes] = np.delete(order, slots)[size - len(holes) :]
        self._episodes[holes] = self._episodes[order[holes]]
        self._episodes = self._episodes[:size]
        return order[:size]

    def new_buffers(self, old: StepBuffers | None = None, *, masks: bool = True) -> StepBuffers:
        """Allocate the output arrays of a step. The large observations and masks are reused from `old`.

        If `masks` is False, the mask array has zero width, and the kernels do not write it.
        """
        size = len(self._episodes)
        (width, dtype) = self._observation_layout
        return StepBuffers(
            old.observations if old else np.empty((size, width), dtype),
            old.masks if old else np.empty((size, self.action_count if masks else 0), np.int8),
            *[np.empty(size, dtype) for dtype in _SCALAR_TYPES],
        )

    def observe(self, buffers: StepBuffers | None = None, slots: Integers | None = None) -> StepBuffers:
        """Write the outputs of all games, or of those in `slots`, into `buffers` or into new buffers."""
        buffers = buffers or self.new_buffers()
        self._kernels.observe_games(
            self._setups, self._episodes, np.arange(len(self)) if slots is None else slots, buffers
        )
        return buffers

    def masks(self) -> Flags:
        masks = np.empty((len(self), self.action_count), np.int8)
        kernels.write_masks(self._setups, self._episodes, masks)
        return masks.view(np.bool_)

    def candidates(self) -> Candidates:
        """The result of `find_candidates` for these games, computed without writing observations or masks."""
        episodes = self._episodes
        return candidates_among(
            self.rules, episodes["position"].copy(), episodes["allowed"], episodes["allowed_count"]
        )

    def game(self, slot: int) -> Game:
        """A copy of the game in `slot`."""
        episodes = self._episodes[slot : slot + 1]
        deal = int(episodes["deal"][0])
        return game_from_arrays(
            Game, self.rules, episodes["position"], episodes["deck"][0], None if deal == NO_DEAL else deal
        )

    def states(self) -> States:
        return pack_episodes(Kind.of(self.rules, self.options), self._episodes)

    def table_actions(self, actions: Integers) -> Integers:
        """Convert validated actions to indices into `moves`. A terminated game gives `NO_ACTION`."""
        found = np.empty(len(self), np.int64)
        kernels.find_table_actions(self._setups, self._episodes, actions, found)
        return found

    def menus(self) -> tuple[tuple[Move, ...], ...]:
        """For each game, the move in each row of its menu."""
        rows = [self.table_actions(np.full(len(self), row)).tolist() for row in range(self.action_count)]
        return tuple(
            tuple(self.moves[action] for action in menu if action != NO_ACTION)
            for menu in zip(*rows, strict=True)
        )

    def check_actions(self, actions: ArrayLike) -> Integers:
        return check_actions(actions, len(self), self.action_count)

    def step(self, actions: Integers, buffers: StepBuffers, threads: int = 1) -> None:
        """Play validated actions, and write the results into `buffers`. A game that was over is reset."""
        if self.options.on_illegal == "raise":
            self._raise_if_masked(actions)
        if threads == 1:
            self._kernels.step_games(self._setups, self._episodes, self._pool, actions, buffers, 0, len(self))
        else:
            in_threads(
                partial(self._kernels.step_games, self._setups, self._episodes, self._pool, actions, buffers),
                len(self),
                threads,
            )

    def step_single(self, action: int) -> tuple[tuple[NDArray[Any], float, bool, bool, dict[str, Any]], int]:
        """Step a batch of one game. Returns the result of `Env.step`, and the move's index in `moves`.

        With `NO_ACTION`, the game is observed and not changed.
        """
        if self.options.on_illegal == "raise" and action != NO_ACTION:
            self._raise_if_masked(np.array([action]))
        observation = np.empty(*self._observation_layout)
        mask = np.empty(self.action_count, np.int8)
        reward, terminated, deal, cards, won, illegal, played = self._kernels.step_game(
            self._setups, self._episodes, action, observation, mask
        )
        info = {
            "action_mask": mask,
            "deal": deal,
            "foundation_cards": cards,
            "is_success": won,
            "illegal_action": illegal,
        }
        return (observation, reward, terminated, False, info), played

    def first_masked(self, actions: Integers) -> int:
        """The slot of the first unfinished game whose mask does not allow its action, or −1."""
        return kernels.first_masked(self._setups, self._episodes, actions)

    def _raise_if_masked(self, actions: Integers) -> None:
        slot = self.first_masked(actions)
        if slot >= 0:
            where = f" for game {slot}" if len(self) > 1 else ""
            raise IllegalMoveError(
                f"action {actions[slot]}{where} is masked: {self.refusal(slot, actions[slot])}"
            )

    def refusal(self, slot: int, action: int) -> str:
        """Why the mask of the game in `slot` does not allow `action`."""
        try:
            self.game(slot).play(self.moves[action])
        except IllegalMoveError as error:
            return str(error)
        return f"{self.moves[action]} returns to a position seen since the last deal"


def check_game(rules: Rules, game: object) -> Game:
    """Return `game`. Raise unless it is a `Game` with these rules."""
    if not isinstance(game, Game):
        raise InputError(f"expected a Game, not {type(game).__name__}")
    if game.rules != rules:
        theirs = describe_rules(game.rules)
        raise InputError(f"the game's rules ({theirs}) are not the environment's ({describe_rules(rules)})")
    return game


def check_actions(actions: ArrayLike, games: int, limit: int) -> Integers:
    """Return the actions as an int64 array. Raise unless each game has one action, from 0 to `limit` − 1."""
    given = to_numpy(actions)
    if given.shape != (games,):
        raise InputError(f"expected actions of shape ({games},), one for each game, not {given.shape}")
    if games and given.dtype.kind not in "iu":
        raise InputError(f"actions must be integers, not {given.dtype}")
    checked = given.astype(np.int64)
    wrapped = checked.view(np.uint64)  # A negative action becomes huge, so one comparison is enough.
    if games:
        slot = wrapped.argmax()
        if wrapped[slot] >= limit:
            raise InputError(f"action {given[slot]} for game {slot} is outside 0 to {limit - 1}")
    return checked
