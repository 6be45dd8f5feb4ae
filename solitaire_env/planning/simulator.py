"""`Simulator`: a stateless model of the environment, for planning."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..actions import check_actions, refusal
from ..board.checks import check_boards
from ..board.reading import read_positions
from ..core.batch import Batch
from ..core.episode import EPISODE, NO_ACTION
from ..core.observations import OBSERVATIONS
from ..core.options import EnvOptions, compile_setup, resolve_options
from ..core.step import Flags, Integers, Masks
from ..engine.cards import MAX_CARDS
from ..engine.checks import InputError, check_integer, check_integers, is_sequence
from ..engine.compiler import Records
from ..engine.deals import NO_DEAL, Cards, check_deals
from ..engine.game import game_arrays
from ..engine.moves import IllegalMoveError
from ..engine.position import POSITION
from ..engine.rules import Rules, action_moves, describe_rules
from ..render.game import Game
from ..spaces import spaces_for
from ..unpickling import Restorable, upgrade_simulator
from . import kernels
from .kernels import Seeds
from .packing import STATE, Keys, count_keys
from .states import Kind, States, check_is_states, load_states, state_arrays, states_of, states_with_own_keys

_LAST_SEED = 2**64 - 1


class Step(NamedTuple):
    """The result of `Simulator.step` or `Simulator.observe` for n states.

    Attributes:
        states: The n resulting states.
        observations: Shape (n, observation size), with the dtype of the observation space.
        masks: The action masks: int8, shape (n, number of actions).
        rewards: float64, shape (n,).
        terminated: bool, shape (n,).
    """

    states: States
    observations: NDArray[Any]
    masks: Masks
    rewards: NDArray[np.float64]
    terminated: Flags


class Simulator(Restorable):
    """Steps `States` exactly as the env would, but with no step limit and no autoreset.

    It keeps no state between calls, and no method changes its input. A method that takes states raises
    `ValueError` if they have other rules, `allow_repeats` or `perfect_information` than the simulator. The
    arguments, `observation_space` and `action_space` are those of `SolitaireEnv`.
    """

    def __init__(self, variant: str | Rules = "titan", **options: Any) -> None:
        self._compile(*resolve_options(variant, options))

    def _compile(self, rules: Rules, options: EnvOptions) -> None:
        self._options = options
        self._kind = Kind.of(rules, options)
        self._setups = compile_setup(rules, options)
        self._step_states = kernels.step_kernel_for(OBSERVATIONS[options.observation].write)
        self.observation_space, self.action_space = spaces_for(rules, options)
        self._width = self.observation_space.shape[0]
        self._dtype = self.observation_space.dtype
        self._action_count = int(self.action_space.n)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in ("_setups", "_step_states")}

    def __setstate__(self, state: Any) -> None:
        super().__setstate__(upgrade_simulator(state))
        self._compile(self._kind.rules, self._options)

    @property
    def rules(self) -> Rules:
        """The rules of the simulated games."""
        return self._kind.rules

    @property
    def options(self) -> EnvOptions:
        """The options for observations, rewards and the action mask."""
        return self._options

    def start(self, deals: ArrayLike) -> States:
        """Create the initial state of each deal number in a list, range or array."""
        numbers = check_deals(deals)
        records, keys = _new_arrays(len(numbers))
        kernels.deal_states(self._setups, _scratch(), numbers, records, keys)
        return states_of(self._kind, records, keys)

    def from_observations(self, boards: ArrayLike, seeds: ArrayLike) -> States:
        """Determinize `"board"` observations: keep the visible cards, and shuffle the unseen cards.

        An observation does not include the history, so the masks may allow more moves than the env's. An
        observation with perfect information keeps the order of its stock.

        Args:
            boards: Shape (n, observation size), or (observation size,) for one.
            seeds: One seed for each board. A single integer gives board i the seed `seeds + i`.
        """
        rows = np.atleast_2d(check_boards(boards))
        if rows.ndim > 2:
            raise InputError(f"expected one board or a list of them, not shape {rows.shape}")
        positions = read_positions(self.rules, rows)
        decks = np.zeros((len(rows), MAX_CARDS), np.int8)
        kernels.guess_decks(self._setups, rows, _check_seeds(seeds, len(rows)), decks)
        records, keys = self._begin(positions, decks)
        return states_of(self._kind, records, keys)

    def from_games(self, games: Game | Iterable[Game]) -> States:
        """Convert one `Game` or several to states, with their true stocks and deal numbers.

        A `Game` has no history, so the masks are those of an env that was reset to that game.
        """
        if isinstance(games, str) or not isinstance(games, Iterable):
            games = [games]
        games = list(games)
        positions = np.empty(len(games), POSITION)
        decks = np.empty((len(games), MAX_CARDS), np.int8)
        for row, game in enumerate(games):
            positions[row : row + 1], decks[row] = game_arrays(check_game(self.rules, game))
        records, keys = self._begin(positions, decks)
        records["deal"] = [NO_DEAL if game.deal is None else game.deal for game in games]
        return states_of(self._kind, records, keys)

    def redeal(self, states: States, seeds: ArrayLike) -> States:
        """Determinize states: keep the visible cards and the history, and shuffle the stock.

        The stock is sorted before it is shuffled, so the result does not depend on its true order. The new
        states have no deal numbers. `seeds` is as in `from_observations`.
        """
        records, keys = state_arrays(self._kind, states)
        kernels.redeal_states(self._setups, _scratch(), records, keys, _check_seeds(seeds, len(records)))
        return states_with_own_keys(self._kind, records, keys)

    def step(self, states: States, actions: ArrayLike) -> Step:
        """Play one action in each of n states.

        A masked action leaves its state unchanged, and its reward is 0. So does any action in a state that
        has terminated.

        Args:
            states: The n states to play from. To try several actions in one state, repeat the state, as in
                `states[[0, 0, 1]]`.
            actions: Integers of shape (n,), with the same meaning as in the env.

        Returns:
            The named tuple `(states, observations, masks, rewards, terminated)`, with n rows in each field.

        Raises:
            IllegalMoveError: If an action is masked and `on_illegal` is `"raise"`.
            ValueError: If an action is outside the action space.
        """
        records, keys = state_arrays(self._kind, states)
        checked = check_actions(actions, len(records), self._action_count)
        step, masked_row = self._advance(records, keys, checked)
        if masked_row >= 0 and self.options.on_illegal == "raise":
            action = checked[masked_row]
            reason = refusal(self._batch_of(states[masked_row]), 0, action)
            raise IllegalMoveError(f"action {action} for state {masked_row} is masked: {reason}")
        return step

    def observe(self, states: States) -> Step:
        """Compute the observations and masks of states, without playing a move. The rewards are 0."""
        records, keys = state_arrays(self._kind, states)
        step, _ = self._advance(records, keys, np.full(len(records), NO_ACTION))
        return step

    def keys(self, states: States) -> NDArray[np.uint64]:
        """Hash the visible position of each state, for a transposition table.

        The hash depends on the order of the columns, because actions refer to columns. It does not depend on
        the order of the stock or on the history.
        """
        records, keys = state_arrays(self._kind, states)
        hashes = np.empty(len(records), np.uint64)
        kernels.hash_states(self._setups, _scratch(), records, keys, hashes)
        return hashes

    def games(self, states: States) -> list[Game]:
        """Convert states to games, to print or draw them."""
        batch = self._batch_of(states)
        return [batch.game(slot) for slot in range(len(batch))]

    def moves(self, states: States) -> tuple[Any, ...]:
        """Look up the `Move` of each action, in the same form as a vector env's `moves`.

        With the menu observation, the tuple of a terminated state is empty.
        """
        if self.options.menu_size:
            return self._batch_of(states).menus()
        state_arrays(self._kind, states)  # This raises for states with other rules.
        return action_moves(self.rules)

    def _begin(self, positions: Records, decks: Cards) -> tuple[Records, Keys]:
        records, keys = _new_arrays(len(positions))
        kernels.begin_states(self._setups, _scratch(), positions, decks, records, keys)
        return records, keys

    def _advance(self, records: Records, keys: Keys, actions: Integers) -> tuple[Step, int]:
        """Step the states. Also return the first row whose action is masked, or −1."""
        size = len(records)
        new_records, new_keys = _new_arrays(size, count_keys(records))
        observations = np.empty((size, self._width), self._dtype)
        masks = np.empty((size, self._action_count), np.int8)
        rewards = np.empty(size)
        observation_scratch = np.zeros(1, OBSERVATIONS[self.options.observation].scratch)
        inputs = (self._setups, _scratch(), observation_scratch, records, keys, actions)
        outputs = (new_records, new_keys, observations, masks, rewards)
        keys_used, masked_row = self._step_states(*inputs, *outputs)
        states = states_of(self._kind, new_records, new_keys[:keys_used].copy())
        return Step(states, observations, masks, rewards, new_records["terminated"].copy()), masked_row

    def _batch_of(self, states: States) -> Batch:
        batch = Batch(self.rules, self.options, len(check_is_states(states)), None)
        load_states(batch, np.arange(len(batch)), states)
        return batch


def check_game(rules: Rules, game: object) -> Game:
    """Return `game`. Raise unless it is a `Game` with these rules."""
    if not isinstance(game, Game):
        raise InputError(f"expected a Game, not {type(game).__name__}")
    if game.rules != rules:
        theirs = describe_rules(game.rules)
        raise InputError(f"the game's rules ({theirs}) are not the environment's ({describe_rules(rules)})")
    return game


def _scratch() -> Records:
    """A scratch episode for one call. Each call has its own, so that threads can share a simulator."""
    return np.zeros(1, EPISODE)


def _new_arrays(size: int, old_keys: int = 0) -> tuple[Records, Keys]:
    """Allocate the records and keys of `size` states whose histories each grow by one position."""
    return np.zeros(size, STATE), np.zeros(old_keys + size, np.uint64)


def _check_seeds(seeds: Any, count: int) -> Seeds:
    if not is_sequence(seeds):
        first = np.uint64(check_integer("a seed", seeds, 0, _LAST_SEED))
        return first + np.arange(count, dtype=np.uint64)
    checked = check_integers("a seed", seeds, _LAST_SEED)
    if len(checked) != count:
        raise InputError(f"there are {len(checked):,} seeds for {count:,} states")
    return checked
