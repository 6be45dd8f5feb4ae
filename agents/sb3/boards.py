"""What a policy on the `"board"` observation learns about the rules from SB3's spaces and from the boards."""

from functools import cache
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from solitaire_env import VARIANTS, EnvOptions, Rules
from solitaire_env.board.layout import HEIGHTS, UNSEEN, Bytes
from solitaire_env.engine.cards import FOUNDATIONS
from solitaire_env.engine.checks import InputError
from solitaire_env.engine.rules import action_moves
from solitaire_env.spaces import spaces_for

BOARD_SPACES = [spaces_for(Rules(), EnvOptions(perfect_information=flag))[0] for flag in (False, True)]

_RanksGroup = tuple[Rules, NDArray[np.intp]]
"""The rules for one pack length, and the rows of a batch that have that length."""


def group_by_ranks(rules: Rules, boards: Bytes) -> list[_RanksGroup]:
    """Group boards by pack length. The features depend on it, but the spaces do not show it."""
    # The heights of the piles, the top ranks of the foundations and the stock's size add up to all the cards.
    ranks = boards[:, HEIGHTS:UNSEEN].sum(axis=1) // FOUNDATIONS
    lengths = np.unique(ranks).tolist()
    return [(_with_ranks(rules, length), np.flatnonzero(ranks == length)) for length in lengths]


@cache
def _with_ranks(rules: Rules, ranks: int) -> Rules:
    """With one opening row, the rules accept the boards of every variant. No feature depends on the rows."""
    return Rules.of(rules, ranks=ranks, opening_rows=1)


def rules_for(action_space: spaces.Space[Any], given: str | Rules | None) -> Rules:
    """The given rules, or else the first variant with these actions.

    If variants have the same actions, the first allows every move that the others allow, and the env's mask
    removes the rest.
    """
    possible = VARIANTS.values() if given is None else [Rules.of(given)]
    for rules in possible:
        if action_space == spaces.Discrete(len(action_moves(rules))):
            return rules
    raise InputError(
        f"the actions, {action_space}, need the env's own rules: policy_kwargs={{'rules': rules}}"
    )
