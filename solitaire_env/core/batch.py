"""`Batch`: the games of a single env, a vector env, an SB3 env or an evaluation. It trusts its arguments."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..engine.compiler import Records
from ..engine.deals import NO_DEAL, TRAINING_DEALS, state_from
from ..engine.game import game_arrays, game_from_arrays
from ..engine.moves import Move
from ..engine.rules import Rules, action_moves
from ..render.game import Game
from ..unpickling import upgrade_batch
from . import kernels
from .deal_pool import compile_pool
from .episode import EPISODE, NO_ACTION, begin
from .observations import OBSERVATIONS
from .options import EnvOptions, compile_setup
from .step import NEXT_STEP, OBSERVE, Flags, Integers, StepBuffers
from .threads import in_threads

Slots = Integers | slice
ALL = slice(None)

_BYTES = np.dtype((np.void, EPISODE.itemsize))  # NumPy copies raw bytes much faster than records.
_FLAG_AND_INFO_TYPES = tuple(map(np.dtype, (bool, bool, np.int64, np.int64, bool, bool)))


class Batch:
    """Many games under one set of rules and options, stepped in one compiled call.

    All methods but the steps reach the episodes through `read` and `write`, so that a subclass can keep them
    on a GPU.
    """

    def __init__(
        self,
        rules: Rules,
        options: EnvOptions,
        size: int,
        max_episode_steps: int | None,
        deals: Any = None,
        patience: int | None = None,
    ) -> None:
        self.rules = rules
        self.options = options
        self._limit = max_episode_steps
        self._patience = patience
        self._pool = compile_pool(TRAINING_DEALS if deals is None else deals)
        self._compile()
        self._episodes = np.zeros(size, EPISODE)
        self._episodes["deal_rng"] = np.random.default_rng().integers(2**64, size=size, dtype=np.uint64)

    def _compile(self) -> None:
        observation = OBSERVATIONS[self.options.observation]
        self.moves = action_moves(self.rules)
        self.setups = compile_setup(self.rules, self.options, self._limit, self._patience)
        self._kernels = kernels.kernels_for(observation.write)
        self._scratch = np.zeros(1, observation.scratch)
        _, highest = observation.bounds(self.setups.view(np.recarray)[0])
        self._observation_layout = (len(highest), highest.dtype)
        self.action_count = int(self.setups["action_count"][0])

    def __getstate__(self) -> dict[str, Any]:
        settings = {
            name: getattr(self, name) for name in ("rules", "options", "_limit", "_patience", "_pool")
        }
        return settings | {"_episodes": self.read()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The episodes are copied by field name, so that a pickle does not fix their layout."""
        state = upgrade_batch(state)
        stored = state["_episodes"]
        Batch.__init__(
            self, state["rules"], state["options"], len(stored), state["_limit"], None, state["_patience"]
        )
        self._pool = np.array(state.get("_pool", self._pool))
        self._episodes["last_action"] = NO_ACTION
        for name in set(stored.dtype.names) & set(EPISODE.names or ()):
            self._episodes[name] = stored[name]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copy the games. The lookup tables are never modified, so they are shared."""
        clone = object.__new__(type(self))
        vars(clone).update(vars(self))
        clone._episodes = copy.deepcopy(self._episodes)
        clone._scratch = copy.deepcopy(self._scratch)
        return clone

    def __len__(self) -> int:
        return len(self._episodes)

    def read(self, slots: Slots = ALL) -> Records:
        """The episodes in `slots`, which may be a copy. To change them, use `edit`."""
        if slots is ALL:
            return self._episodes
        return self._episodes.view(_BYTES)[slots].view(EPISODE)

    def write(self, slots: Slots, episodes: Records) -> None:
        self._episodes.view(_BYTES)[slots] = episodes.view(_BYTES)

    @contextmanager
    def edit(self, slots: Integers) -> Iterator[Records]:
        """Give the block the episodes in `slots`, which must be in ascending order, and store its changes."""
        chosen = ALL if len(slots) == len(self) else slots
        episodes = self.read(chosen)
        yield episodes
        self.write(chosen, episodes)

    def seed(self, seeds: dict[int, int]) -> None:
        """Seed the generators that draw the deal numbers of some slots."""
        slots = sorted(seeds)
        with self.edit(np.array(slots, np.int64)) as episodes:
            episodes["deal_rng"] = [state_from(seeds[slot]) for slot in slots]

    def start(self, slots: Integers, starts: Sequence[int | Game] | None = None) -> None:
        """Begin an episode in each of `slots`, from a game or a deal number. `NO_DEAL` draws a number."""
        if starts is None or len(starts) == 0:
            starts = [NO_DEAL] * len(slots)
        assert len(starts) == len(slots)
        deals = np.array([0 if isinstance(start, Game) else start for start in starts], np.int64)
        with self.edit(slots) as episodes:
            kernels.deal_games(self.setups, self._pool, episodes, deals)
            for index, start in enumerate(starts):
                if isinstance(start, Game):
                    self._begin(episodes[index : index + 1], start)

    def is_finished(self, game: Game) -> bool:
        """Whether an episode that started from `game` would have no allowed action."""
        trial = np.zeros(1, EPISODE)
        self._begin(trial, game)
        return bool(trial["terminated"][0])

    def _begin(self, episodes: Records, game: Game) -> None:
        episodes["position"], episodes["deck"] = game_arrays(game)
        episodes["deal"] = NO_DEAL if game.deal is None else game.deal
        begin(self.setups[0], episodes[0])

    def drop(self, slots: Integers) -> Integers:
        """Remove the games in `slots`, and fill the gaps with games from the end of the batch.

        Returns the previous slot of each remaining game.
        """
        order = np.arange(len(self))
        size = len(self) - len(slots)
        holes = slots[slots < size]
        remaining = np.delete(order, slots)
        order[holes] = remaining[size - len(holes) :]
        self.write(holes, self.read(order[holes]))
        self._episodes = self._episodes[:size]
        return order[:size]

    def new_buffers(self, old: StepBuffers | None = None, reward_type: DTypeLike = np.float64) -> StepBuffers:
        """Allocate the output arrays of a step. The large observations and masks are reused from `old`."""
        size = len(self._episodes)
        if old is None:
            width, dtype = self._observation_layout
            observations = np.empty((size, width), dtype)
            masks = np.empty((size, self.action_count), np.int8)
        else:
            observations, masks = old.observations, old.masks
        flags_and_info = [np.empty(size, dtype) for dtype in _FLAG_AND_INFO_TYPES]
        return StepBuffers(observations, masks, np.empty(size, reward_type), *flags_and_info)

    def observe(self, buffers: StepBuffers | None = None) -> StepBuffers:
        """Write the outputs of all games into `buffers`, or into new buffers."""
        if buffers is None:
            buffers = self.new_buffers()
        self.step(buffers.deal, buffers, OBSERVE)  # The actions are ignored, so any integers will do.
        return buffers

    def step(
        self,
        actions: Integers,
        buffers: StepBuffers,
        mode: int = NEXT_STEP,
        final: StepBuffers | None = None,
        threads: int = 1,
    ) -> None:
        """Play one action in each game, and write the results into `buffers`. `SAME_STEP` needs `final`."""
        step_games = self._kernels.step_games
        if final is None:
            final = buffers  # The kernel takes an argument of this type, but does not write to it.
        games = (self.setups, self._pool, self._episodes)
        arguments = (mode, actions, buffers, final)
        if threads == 1:
            step_games(*games, self._scratch, *arguments, 0, len(self))
            return

        def step_share(slots: slice) -> None:
            step_games(*games, np.zeros_like(self._scratch), *arguments, slots.start, slots.stop)

        in_threads(step_share, len(self), threads)

    def step_single(self, action: int) -> tuple[NDArray[Any], float, bool, bool, dict[str, Any]]:
        """`Env.step` for a batch of one game. With `NO_ACTION`, the game is observed and not changed."""
        observation = np.empty(*self._observation_layout)
        mask = np.empty(self.action_count, np.int8)
        reward, terminated, deal, cards, won, illegal = self._kernels.step_single(
            self.setups, self._episodes, self._scratch, action, observation, mask
        )
        info = {
            "action_mask": mask,
            "deal": deal,
            "foundation_cards": cards,
            "is_success": won,
            "illegal_action": illegal,
        }
        return observation, reward, terminated, False, info

    def masks(self, slots: Slots = ALL) -> Flags:
        episodes = self.read(slots)
        masks = np.empty((len(episodes), self.action_count), np.int8)
        kernels.write_masks(self.setups, episodes, masks)
        return masks.view(np.bool_)

    def game(self, slot: int) -> Game:
        """A copy of the game in `slot`."""
        episodes = self.read(only(slot))
        deal = int(episodes["deal"][0])
        return game_from_arrays(
            Game, self.rules, episodes["position"], episodes["deck"][0], None if deal == NO_DEAL else deal
        )

    def last_move(self, slot: int) -> Move | None:
        """The move that was last played in the episode in `slot`."""
        action = int(self.read(only(slot))["last_action"][0])
        return None if action == NO_ACTION else self.moves[action]

    def table_actions(self, actions: Integers) -> Integers:
        """Convert actions to indices into `moves`. A terminated game gives `NO_ACTION`."""
        found = np.empty(len(self), np.int64)
        kernels.find_table_actions(self.setups, self.read(), actions, found)
        return found

    def menus(self, slots: Slots = ALL) -> tuple[tuple[Move, ...], ...]:
        """For each game, the move in each row of its menu."""
        episodes = self.read(slots)
        found = np.empty((self.action_count, len(episodes)), np.int64)
        for row, actions in enumerate(found):
            kernels.find_table_actions(self.setups, episodes, np.full(len(episodes), row), actions)
        return tuple(
            tuple(self.moves[action] for action in menu if action != NO_ACTION) for menu in found.T.tolist()
        )

    def first_masked(self, actions: Integers) -> int:
        """The slot of the first unfinished game whose mask does not allow its action, or −1."""
        return kernels.first_masked(self.setups, self.read(), actions)


def only(slot: int) -> slice:
    return slice(slot, slot + 1)
