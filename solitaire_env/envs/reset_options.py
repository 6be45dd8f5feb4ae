"""The `options` of `reset` that select where an episode starts: their checks, and starting the games."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..core.batch import Batch
from ..core.step import Integers
from ..engine.checks import InputError, check_choice, is_sequence, to_numpy
from ..engine.deals import NO_DEAL, check_deal
from ..planning.simulator import check_game
from ..planning.states import Kind, States, check_is_states, load_states, state_arrays
from ..render.game import Game

EpisodeStart = int | Game | States
"""How an episode starts: a deal number, `NO_DEAL` for the next one drawn, a game, or one state."""

_START_KEYS = ("deal", "deck", "game", "states")


class StartOption(NamedTuple):
    """The reset option that selects the starting position. If there is none, the key is empty."""

    key: str
    value: Any


def start_option(options: Mapping[str, Any] | None, *also_known: str) -> StartOption:
    """Check the keys of `options`, and return the one that selects the starting position."""
    if options is None:
        return StartOption("", None)
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a dict, not {options!r}")
    for key in options:
        if not str(key).startswith("minari_"):  # Minari's DataCollector forwards its own options.
            check_choice("reset option", key, (*_START_KEYS, *also_known))
    given = [key for key in _START_KEYS if key in options]
    if not given:
        return StartOption("", None)
    if len(given) > 1:
        raise InputError(f"the reset options {' and '.join(given)} conflict; give only one")
    return StartOption(given[0], options[given[0]])


def check_start(batch: Batch, option: StartOption) -> EpisodeStart:
    """The start of one game of `batch`."""
    key, value = option
    if not key:
        return NO_DEAL
    if key == "deal":
        return check_deal(value)
    if key == "states":
        states = _as_states(value)
        _refuse_finished_states(batch, states)
        if len(states) != 1:
            raise InputError(f"the reset option 'states' has {len(states)} states for one game")
        return states
    game = Game(batch.rules, deck=value) if key == "deck" else value
    if not isinstance(game, Game):
        raise InputError(f"the reset option 'game' must be a Game, not {value!r}")
    if batch.is_finished(check_game(batch.rules, game)):
        raise InputError("cannot start from a finished game: no move is left that changes it")
    return game


def check_starts(batch: Batch, option: StartOption, slots: list[int]) -> list[EpisodeStart] | States:
    """The starts of the games in `slots`, from one value for all games of `batch` or one value for each."""
    key, value = option
    if key == "states":
        return _states_for_slots(batch, _as_states(value), slots)
    if key == "deck" or not is_sequence(value):
        return [check_start(batch, option)] * len(slots)
    if len(value) != len(batch):
        raise InputError(f"the reset option {key!r} has {len(value)} values for {len(batch)} games")
    if hasattr(value, "ndim"):
        value = to_numpy(value)
    return [check_start(batch, StartOption(key, value[slot])) for slot in slots]


def start_games(batch: Batch, slots: Integers, starts: Sequence[EpisodeStart] | States) -> None:
    """Begin an episode in each of `slots`, from starts that have been checked."""
    if slots.max(initial=-1) >= len(batch) or len(starts) != len(slots):
        raise InputError(f"this batch was made with {len(batch)} games, and their number cannot change")
    if isinstance(starts, States):
        load_states(batch, slots, starts)
        return
    # A slot that starts from a state gets deal 0 first, which draws nothing from its sequence of deals.
    batch.start(slots, [0 if isinstance(start, States) else start for start in starts])
    for index, start in enumerate(starts):
        if isinstance(start, States):
            load_states(batch, slots[index : index + 1], start)


def _as_states(value: Any) -> States:
    """A `States`, or a list of them, as one `States`."""
    if isinstance(value, list | tuple):
        return States.concatenate(value)
    return check_is_states(value)


def _states_for_slots(batch: Batch, states: States, slots: list[int]) -> States:
    if len(states) not in (1, len(batch)):
        raise InputError(f"the reset option 'states' has {len(states)} states for {len(batch)} games")
    chosen = states[slots] if len(states) > 1 else states[[0] * len(slots)]
    _refuse_finished_states(batch, chosen)
    return chosen


def _refuse_finished_states(batch: Batch, states: States) -> None:
    records, _ = state_arrays(Kind.of(batch.rules, batch.options), states)
    finished = records["terminated"]
    if finished.any():
        raise InputError(f"cannot start from a finished game: state {finished.argmax()} has terminated")
