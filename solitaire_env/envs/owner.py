"""The attributes and the `reset` options that the single env, the vector env and the SB3 env share."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np
import psutil
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded

from ..core.batch import Batch
from ..core.episode import EPISODE
from ..core.step import Flags, Integers
from ..engine.checks import InputError, check_choice, check_integer
from ..engine.deals import NO_DEAL, check_deal
from ..engine.rules import Rules
from ..planning.simulator import check_game
from ..planning.states import Kind, States, load_states, save_states, state_arrays
from ..render.game import Game
from ..render.screen import Frame, Screen
from ..unpickling import Restorable
from .spec import SerialisableSpec

Start = int | Game | States
"""How an episode starts: a deal number, `NO_DEAL` for the next one drawn, a game, or one state."""

_START_KEYS = ("deal", "deck", "game", "states")


class BatchOwner(Restorable):
    """An env that owns a `Batch`. Assigning to one of these attributes either takes effect or raises."""

    _batch: Batch
    _screen = Screen()  # An env that can draw in a notebook has its own.
    render_mode: str | None
    _started: float = False  # true after the first reset
    _spec: EnvSpec | None = None
    _np_random: np.random.Generator | None
    _np_random_seed: int | None

    @property
    def rules(self) -> Rules:
        """The rules of the env's games."""
        return self._batch.rules

    @property
    def moves(self) -> tuple[Any, ...]:
        """The `Move` of each action.

        With the full action table, this is one constant tuple for all games. With the menu observation, there
        is one tuple for each game, and it changes with every step.
        """
        if not self._batch.options.menu_size:
            return self._batch.moves
        self._require_reset()
        return self._batch.menus()

    @property
    def states(self) -> States:
        """Copies of the games with their histories, for a `Simulator` or a later reset."""
        self._require_reset()
        return save_states(self._batch)

    @property
    def spec(self) -> EnvSpec | None:
        """The spec that `gym.make` or `gym.make_vec` assigned, or None."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        # Storing it in `vars(self)` would make every attribute access of this env slower, in CPython 3.11.
        self._spec = SerialisableSpec.of(spec) if type(spec) is EnvSpec else spec

    @property
    def np_random(self) -> np.random.Generator:
        """Gymnasium's random generator. Assigning a generator also seeds the sequence of deal numbers."""
        return super().np_random  # type: ignore[misc, no-any-return]

    @np_random.setter
    def np_random(self, generator: np.random.Generator) -> None:
        self._batch.seed(dict(enumerate(generator.integers(2**63, size=len(self._batch)).tolist())))
        self._np_random = generator
        self._np_random_seed = -1

    def action_masks(self) -> Flags:
        """Return the current action masks, as a bool array of shape (num_envs, number of actions)."""
        self._require_reset()
        return self._batch.masks()

    def _render_game(self, slot: int, mode: str | None) -> Frame | None:
        self._require_reset()
        return self._screen.render(mode, self._batch.game(slot), self._batch.last_move(slot))

    def _require_reset(self) -> None:
        if not self._started:
            raise ResetNeeded("there is no game yet; call reset() first")


def start_option(options: Mapping[str, Any] | None, *also_known: str) -> tuple[str, Any]:
    """The key of `options` that selects the starting position and its value, or else `("", None)`."""
    if options is None:
        return "", None
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a dict, not {options!r}")
    for key in options:
        if not str(key).startswith("minari_"):  # Minari's DataCollector forwards its own options.
            check_choice("reset option", key, (*_START_KEYS, *also_known))
    given = [key for key in _START_KEYS if key in options]
    if len(given) > 1:
        raise InputError(f"the reset options {' and '.join(given)} conflict; give only one")
    return (given[0], options[given[0]]) if given else ("", None)


def joined_states(value: Any) -> Any:
    """A list of `States` as one `States`, and any other value unchanged."""
    return States.concatenate(value) if isinstance(value, list | tuple) else value


def check_start(batch: Batch, key: str, value: Any) -> Start:
    if not key:
        return NO_DEAL
    if key == "deal":
        return check_deal(value)
    if key == "states":
        value = joined_states(value)
        check_states(batch, value)
        if len(value) != 1:
            raise InputError(f"the reset option 'states' has {len(value)} states for one game")
        return cast(States, value)
    game = Game(batch.rules, deck=value) if key == "deck" else value
    if not isinstance(game, Game):
        raise InputError(f"the reset option 'game' must be a Game, not {value!r}")
    if batch.is_finished(check_game(batch.rules, game)):
        raise InputError("cannot start from a finished game: no move is left that changes it")
    return game


def check_states(batch: Batch, states: object) -> None:
    """Raise unless episodes can start from all of `states`."""
    finished = state_arrays(Kind.of(batch.rules, batch.options), states)[0]["terminated"]
    if finished.any():
        raise InputError(f"cannot start from a finished game: state {finished.argmax()} has terminated")


def start_games(batch: Batch, slots: Integers, starts: Sequence[Start] | States) -> None:
    """Begin an episode in each of `slots`, from starts that have been checked."""
    if slots.max(initial=-1) >= len(batch) or len(starts) != len(slots):
        raise InputError(f"this batch was made with {len(batch)} games, and their number cannot change")
    if isinstance(starts, States):
        load_states(batch, slots, starts)
        return
    batch.start(slots, [0 if isinstance(start, States) else start for start in starts])
    for index, start in enumerate(starts):
        if isinstance(start, States):
            load_states(batch, slots[index : index + 1], start)


def check_batch_size(num_envs: Any) -> int:
    """Return `num_envs`. Raise unless that many games fit in this machine's memory."""
    size = check_integer("num_envs", num_envs, 1)
    needed, installed = size * EPISODE.itemsize, psutil.virtual_memory().total
    if needed > installed:
        raise InputError(
            f"{size:,} games need at least {needed / 1e9:,.0f} GB of memory, and this machine has "
            f"{installed / 1e9:,.0f} GB; lower num_envs"
        )
    return size
