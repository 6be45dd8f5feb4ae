"""The engine's `build_key` as a table, which is faster in the loops that visit every card of a position."""

from types import SimpleNamespace
from typing import cast

import numpy as np

from ..engine.cards import PACK_SIZE
from ..engine.compiled_rules import CompiledRules
from ..engine.compiler import inline
from ..engine.compiler.intrinsics import unsigned
from ..engine.legality import build_key


def _keys_of_all_cards(alternate_colours: bool) -> list[int]:
    rules = cast(CompiledRules, SimpleNamespace(alternate_colours=alternate_colours))
    return [build_key(rules, card) for card in range(PACK_SIZE + 1)]


_KEYS = np.array([_keys_of_all_cards(False), _keys_of_all_cards(True)], np.int8)


@inline
def key_of(rules: CompiledRules, card: int) -> int:
    """The build key of a card, or 0 for `NO_CARD`."""
    return int(np.int64(_KEYS[unsigned(rules.alternate_colours), unsigned(card)]))
