"""The options of `reset`: which deal, deck or game an episode starts from."""

from collections.abc import Mapping
from typing import Any

from ..engine._checks import InputError, check_choice
from ..engine._deals import NO_DEAL, check_deal
from ..engine._game import Game
from ._batch import Batch, Start

_START_KEYS = ("deal", "deck", "game")


def start_option(options: Mapping[str, Any] | None, *also_known: str) -> tuple[str, Any]:
    """The one key of `options` that says where to start, and its value; `("", None)` if none does."""
    if options is None:
        return "", None
    if not isinstance(options, Mapping):
        raise InputError(f"options must be a dict, not {options!r}")
    for key in options:
        if not str(key).startswith("minari_"):  # Minari's DataCollector passes its own options on
            check_choice("reset option", key, (*_START_KEYS, *also_known))
    given = [key for key in _START_KEYS if key in options]
    if len(given) > 1:
        raise InputError(f"the reset options {' and '.join(given)} conflict; give only one")
    return (given[0], options[given[0]]) if given else ("", None)


def check_start(batch: Batch, key: str, value: Any) -> Start:
    if not key:
        return NO_DEAL
    if key == "deal":
        return check_deal(value)
    game = Game(batch.rules, deck=value) if key == "deck" else value
    if not isinstance(game, Game):
        raise InputError(f"the reset option 'game' must be a Game, not {value!r}")
    batch.check_start(game)
    return game
